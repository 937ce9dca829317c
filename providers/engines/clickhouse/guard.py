"""Whether a statement only reads this server's own tables. `readonly` is the layer beneath."""

import re
from collections.abc import Collection, Iterator, Sequence

from agent.sql.scanner import Token
from providers.core.catalogs import Source
from providers.core.errors import (
    Refused,
    forbidden_function,
    holds_credentials,
    not_a_read,
    unreadable_function,
    wraps_harm,
)
from providers.engines.clickhouse.dialect import DIALECT, KEYWORDS, literal, quoted
from providers.sql.tokens import NOTHING, neighbours, one_statement, opening_word, references, tokenize

QUERIES = ("SELECT", "WITH", "FROM")
_DESCRIPTIONS = re.compile(
    r"SHOW (TABLES( FROM \w*)?|DATABASES)(( NOT)? I?LIKE )?|(DESC|DESCRIBE)( TABLE)? \w*( \. \w*)?"
)
# These read a file, call a service, write to Keeper or the log, or show a secret.
_HARMFUL_FUNCTIONS = re.compile(
    r"(?i:file|sleep(EachRow)?|catboostEvaluate|addressTo\w+|logTrace|generateSerialID|getClientHTTPHeader"
    r"|showCertificate|getServerSetting|viewExplain)|ai[A-Z]\w*"
)
# These make rows from their arguments alone. The server lists the others, so one that it gains is refused too.
_HARMLESS_TABLE_FUNCTIONS = re.compile(
    r"(numbers|zeros)(_mt)?|generate_?series|generaterandom|primes|(sqlstandard)?values|view|null|format"
)
# Of the functions named like those that take a function first, the usual ones that do not.
_TAKES_A_FUNCTION = re.compile(r"array(?!(Join|StringConcat|Concat|Element|Slice)$).+|map(?!Contains$).+")
_ALSO_SETTINGS = frozenset({"FINAL", "FORMAT", "LIMIT", "OFFSET", "ORDER", "SELECT"})
_AFTER_A_NAME = (KEYWORDS | {"ASC", "DESC", "NULLS", "REGEXP"}) - _ALSO_SETTINGS
_BEFORE_A_NAME = frozenset(
    {"AS", "SELECT", "DISTINCT", "FROM", "JOIN", "ON", "WHERE", "HAVING", "BY", "AND", "OR", "NOT"}
)
_TAKES_FROM = frozenset({"trim", "ltrim", "rtrim", "extract", "substring", "substr", "overlay", "overlayutf8"})
_OPERATORS = frozenset({"AS", "AND", "OR", "NOT", "IN", "IS", "LIKE", "ILIKE", "BETWEEN"})
_CREDENTIALS = frozenset({"users", "named_collections", "zookeeper"})


def check_statement(sql: str, allowed: Collection[str]) -> Sequence[Token]:
    tokens = one_statement(tokenize(sql, DIALECT.lexicon))
    if opening_word(tokens) not in QUERIES and not _DESCRIPTIONS.fullmatch(" ".join(token.key for token in tokens)):
        raise not_a_read()
    _check_clauses(tokens, allowed)
    return tokens


def _check_clauses(tokens: Sequence[Token], allowed: Collection[str]) -> None:
    for at, (before, token, after) in enumerate(neighbours(tokens)):
        earlier, later = tokens[at - 2] if at > 1 else NOTHING, tokens[at + 2] if at + 2 < len(tokens) else NOTHING
        is_field = before.key == "." and earlier.is_identifier
        if (token.key == "INTO" and not is_field) or (token.key, after.key) == ("PARALLEL", "WITH"):
            raise not_a_read()
        is_statement = after.key == "(" or (after.is_identifier and after.key not in _OPERATORS)
        if before.key == "(" and token.key in ("EXPLAIN", "DESCRIBE", "DESC", "SHOW") and is_statement:
            raise not_a_read(f"{token.key} as a subquery")
        if token.key == "SETTINGS" and after.is_identifier and not _is_name(earlier, before, after, later):
            raise Refused(
                "NON_READ_STATEMENT", "SETTINGS could lift a limit. Leave it out, or quote it if it is a name."
            )
        if (token.key, after.key) == ("WITH", "TOTALS") and later.key not in ("AS", "("):  # or it names a CTE
            raise Refused("MALFORMED_STATEMENT", "WITH TOTALS gives a row outside the result. Use WITH ROLLUP.")
        is_last_pair = later is NOTHING and after.is_identifier and after.key not in _AFTER_A_NAME - {"NULL", "VALUES"}
        if token.key == "FORMAT" and is_last_pair and before.key not in ("SELECT", "FROM", "JOIN", "AS", ",", "."):
            raise Refused("MALFORMED_STATEMENT", "Rows come in one format. Send the statement without FORMAT.")
        # As a table function it can run the expressions in a string, so only the text function is admitted.
        if token.is_identifier and token.text.lower() == "format" and after.key == "(" and "format" not in allowed:
            is_pattern = later.kind == "string" and "{" in later.text
            if not is_pattern or [one.key for one in tokens[at + 3 : at + 4]] != [","]:
                raise forbidden_function("format")
    if any(token.kind == "string" for token in _sources(tokens)):
        raise _names_a_file()
    for name in (*_calls(tokens), *_passed(tokens)):
        if _HARMFUL_FUNCTIONS.fullmatch(name) and name.lower() not in allowed:
            raise forbidden_function(name)
    for reference in references(tokens):
        if reference.parts[0] == "system" and _CREDENTIALS & set(reference.parts[1:2]):
            raise holds_credentials(".".join(reference.parts[:2]))


def _names_a_file() -> Refused:
    return Refused("NON_READ_STATEMENT", "A path or a URL cannot stand for a table. Read one of the schema's tables.")


def _sources(tokens: Sequence[Token]) -> Iterator[Token]:
    """The first token of each table in a FROM clause."""
    levels = ["query"]  # for each open bracket: whether it is a query, its FROM clause, or a call that takes FROM
    is_next = False
    for at, (before, token, _) in enumerate(neighbours(tokens)):
        if is_next and token.key != "(":
            yield token
        is_next = is_next and token.key == "("
        is_word = before.key not in (".", "AS")
        if token.key in ("(", "["):
            levels.append("call" if before.is_identifier and before.text.lower() in _TAKES_FROM else "query")
        elif token.key in (")", "]"):
            levels = levels[:-1] or levels
        elif token.key == "FROM" and levels[-1] != "call":
            if not (before.key == "DISTINCT" and tokens[at - 2].key in ("IS", "NOT")):
                levels[-1], is_next = "from", True
        elif is_word and (token.key == "SELECT" or (token.key == "BY" and before.key in ("GROUP", "ORDER"))):
            levels[-1] = "query"
        else:
            is_next = token.key == "JOIN" or (token.key == "," and levels[-1] == "from")


def _is_name(earlier: Token, before: Token, after: Token, later: Token) -> bool:
    """Whether the word SETTINGS between these is a table or a column. A setting needs no value: `SETTINGS final`."""
    if after.key in _AFTER_A_NAME:
        return later.key != "=" or after.key == "END"
    if (after.key, later.key) == ("ORDER", "BY") or (after.key in ("LIMIT", "OFFSET") and later.kind == "number"):
        return True
    # FROM and JOIN can be names too.
    is_operand = earlier.kind != "symbol" or earlier.key in (")", "]", "*", "")
    is_source = before.key in ("FROM", "JOIN") and is_operand and earlier.key not in _BEFORE_A_NAME
    return later.key != "=" and (is_source or before.key == ".")


def _calls(tokens: Sequence[Token]) -> set[str]:
    return {token.text for _, token, after in neighbours(tokens) if token.is_identifier and after.key == "("}


def _passed(tokens: Sequence[Token]) -> Iterator[str]:
    """Names that may be functions without their brackets, as in `* APPLY f` and `arrayMap(f, a)`."""
    for at, (before, token, after) in enumerate(neighbours(tokens)):
        opener = next((earlier.text for earlier in reversed(tokens[max(0, at - 8) : at]) if earlier.key != "("), "")
        is_first = before.key == "(" and after.key in (",", ")", "AS")
        is_lambda = is_first and _TAKES_A_FUNCTION.match(opener) and not _is_only_argument(tokens, at)
        if token.is_identifier and (opener.upper() == "APPLY" or is_lambda):
            yield token.text


def _is_only_argument(tokens: Sequence[Token], at: int) -> bool:
    return tokens[at - 2].key != "(" and [token.key for token in tokens[at + 1 : at + 2]] == [")"]


class Objects:
    """Follows a statement into the views, functions, computed columns and Merge tables that it names."""

    def __init__(self, source: Source, database: str, allowed: Collection[str]) -> None:
        self._source, self._database, self._allowed = source, database, allowed
        self._seen: set[tuple[str, str, str]] = set()

    def check(self, tokens: Sequence[Token]) -> None:
        calls, places = _calls(tokens), set()
        for reference in references(tokens):
            if reference.may_be_table:
                places |= {(self._database, reference.parts[0]), (reference.parts * 2)[:2]}
            if self._database == "system" and reference.parts[0] in _CREDENTIALS:
                raise holds_credentials(reference.parts[0])
        refusable = {name.lower() for name in calls if not _HARMLESS_TABLE_FUNCTIONS.fullmatch(name.lower())}
        added = {name for name in (*calls, *_passed(tokens)) if name.lower() not in self._allowed}
        databases, names = _listed({place for place, _ in places}), _listed({name for _, name in places})
        for found in self._source.records(
            "SELECT 'table function' AS kind, '' AS place, name, '' AS body FROM system.table_functions "
            f"WHERE lower(name) IN {_listed(refusable - set(self._allowed))} "
            "UNION ALL SELECT 'function', '', name, create_query FROM system.functions "
            f"WHERE origin != 'System' AND name IN {_listed(added)} "
            "UNION ALL SELECT 'view', database, name, as_select FROM system.tables "
            f"WHERE database IN {databases} AND name IN {names} AND engine = 'View' "
            "UNION ALL SELECT 'table', database, table, arrayStringConcat(groupArray(default_expression), ', ') "
            f"FROM system.columns WHERE database IN {databases} AND table IN {names} AND default_expression != '' "
            "GROUP BY database, table UNION ALL SELECT 'members', database, name, engine_full FROM system.tables "
            f"WHERE database IN {databases} AND name IN {names} AND engine IN ('Merge', 'Buffer', 'Alias') "
            "UNION ALL SELECT 'files', name, '', '' FROM system.databases "
            f"WHERE name IN {databases} AND engine IN ('Filesystem', 'S3', 'HDFS', 'URL')"
        ):
            kind, place, name = found["kind"], found["place"], found["name"]
            if kind == "table function":
                raise forbidden_function(name)
            if kind == "function" and not found["body"].startswith("CREATE FUNCTION"):
                raise unreadable_function(name)
            if kind == "files" and any(place == within != table for within, table in places):
                raise _names_a_file()
            if (kind, place, name) not in self._seen and (kind == "function" or (place, name) in places):
                self._seen.add((kind, place, name))
                if kind == "members":
                    self._follow("table", name, self._members(place, found["body"]))
                else:
                    self._follow(kind, name, found["body"])

    def _members(self, database: str, engine: str) -> str:
        """A FROM clause of the tables whose rows it shows. Its arguments are a database and a name, or patterns."""
        tokens = tokenize(engine, DIALECT.lexicon)
        written = [engine[one.start : one.end] for one in tokens if one.kind == "string"][:2]
        *_, within, name = literal(database), *(written or ["''"])
        in_place = f"match(database, {within})" if "REGEXP" in (one.key for one in tokens) else f"database = {within}"
        is_named = f"match(name, {name})" if tokens[0].text == "Merge" else f"name = {name}"
        members = self._source.records(f"SELECT database, name FROM system.tables WHERE {in_place} AND {is_named}")
        return "FROM " + ", ".join(f"{quoted(one['database'])}.{quoted(one['name'])}" for one in members)

    def _follow(self, kind: str, name: str, body: str) -> None:
        try:
            tokens = [token for token in tokenize(body, DIALECT.lexicon) if token.key != "SETTINGS"]  # the owner's own
            _check_clauses(tokens, self._allowed)
            self.check(tokens)
        except Refused:
            raise wraps_harm(kind, name) from None


def _listed(names: Collection[str]) -> str:
    return f"({', '.join(map(literal, ['', *sorted(names)]))})"
