"""Whether a statement only reads. The read-only transaction stops writes and procedures, but not a table function
that hands its own text to another system."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from agent.sql.scanner import Token
from providers.core.errors import Refused, forbidden_function, not_a_read, wraps_harm
from providers.engines.trino.dialect import DIALECT, RESERVED, among, quoted
from providers.engines.trino.link import Link
from providers.sql.dialect import standard_literal
from providers.sql.tokens import NOTHING, neighbours, one_statement, opening_word, references, tokenize

QUERIES = ("SELECT", "WITH", "VALUES", "TABLE")
_DESCRIPTIONS = re.compile(
    r"(SHOW (CATALOGS|SCHEMAS|TABLES|COLUMNS|STATS FOR)|DESC(RIBE)?(?! (IN|OUT)PUT (?!\.)))\b[^(]*"
)
_HARMLESS_TABLE_FUNCTIONS = ("sequence", "exclude_columns")
_CALLS_A_SERVICE = re.compile(r"ai_(gen|classify|extract|fix_grammar|mask|translate|analyze_sentiment)")


def check_statement(sql: str, allowed: Collection[str]) -> Sequence[Token]:
    tokens = one_statement(tokenize(sql, DIALECT.lexicon))
    keys = [token.key for token in tokens]
    if opening_word(tokens) not in QUERIES and not _DESCRIPTIONS.fullmatch(" ".join(keys)):
        raise not_a_read()
    for before, token, after in neighbours(tokens):
        if before.key == "WITH" and token.key in ("SESSION", "FUNCTION") and after.key not in ("AS", "("):
            raise not_a_read(f"WITH {token.key}")
    _check_calls(tokens, allowed)
    return tokens


def _check_calls(tokens: Sequence[Token], allowed: Collection[str]) -> None:
    for at, (_, token, after) in enumerate(neighbours(tokens)):
        if after.key != "(":
            continue
        if _CALLS_A_SERVICE.fullmatch(name := token.text.lower()) and name not in allowed:
            raise forbidden_function(name)
        if token.key == "TABLE":
            end = next((n for n in range(at + 2, len(tokens)) if tokens[n].key in ("(", ")")), len(tokens))
            name = "".join(part.text for part in tokens[at + 2 : end]).lower()
            is_query = name and tokens[at + 2].key in QUERIES and [*tokens, NOTHING][at + 3].key != "."
            is_call = name and [*tokens, NOTHING][end].key == "(" and not is_query
            if is_call and name not in (*_HARMLESS_TABLE_FUNCTIONS, *allowed):
                raise forbidden_function(name)


class Views:
    """Follows a statement into the views that it names, in any catalog."""

    def __init__(self, link: Link, allowed: Collection[str]) -> None:
        self._link, self._allowed = link, allowed
        self._seen: set[tuple[str, str, str]] = set()

    def check(self, tokens: Sequence[Token], catalogs: Collection[str], schema: str | None) -> None:
        """`catalogs` and `schema` are where a short name may be. A view does not say which schema it was made from."""
        wanted: dict[tuple[str, bool], set[tuple[str, str]]] = defaultdict(set)
        for reference in references(tokens):
            *path, name = (part.lower() for part in reference.parts)
            if reference.may_be_table and not (reference.bare and name.upper() in RESERVED) and len(path) < 3:
                within = path[-1] if path else schema
                for catalog in path[:1] if len(path) == 2 else catalogs:
                    wanted[catalog, within is not None].add((within or "", name))
        known = {self._link.catalog}
        if any(catalog not in known for catalog, _ in wanted):
            known |= {
                one["catalog_name"] for one in self._link.records("SELECT catalog_name FROM system.metadata.catalogs")
            }
        for (catalog, is_placed), places in wanted.items():
            for view in self._views(catalog, places, is_placed) if catalog in known else ():
                if (key := (catalog, view["s"], view["n"])) not in self._seen:
                    self._seen.add(key)
                    self._follow(view["n"], view["body"] or "", catalog)

    def _views(self, catalog: str, places: Collection[tuple[str, str]], is_placed: bool) -> list[dict[str, str]]:
        schemas, names = (among(set(side)) for side in zip(*places, strict=True))
        found = self._link.records(
            "SELECT * FROM (SELECT table_schema AS s, table_name AS n, view_definition AS body "
            f"FROM {quoted(catalog)}.information_schema.views UNION ALL SELECT schema_name, name, definition "
            f"FROM system.metadata.materialized_views WHERE catalog_name = {standard_literal(catalog)}) "
            f"WHERE n IN {names}" + (f" AND s IN {schemas}" if is_placed else "")
        )
        return [view for view in found if not is_placed or (view["s"], view["n"]) in places]

    def _follow(self, name: str, body: str, catalog: str) -> None:
        try:
            tokens = tokenize(body, DIALECT.lexicon)
        except Refused:  # one of Hive's own, whose SQL has no such functions
            return
        try:
            _check_calls(tokens, self._allowed)
            self.check(tokens, {catalog, self._link.catalog}, None)
        except Refused:
            raise wraps_harm("view", name) from None
