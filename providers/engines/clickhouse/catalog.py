"""The catalog of one database, from its system tables."""

import re
from collections.abc import Mapping, Sequence

from agent.catalog.tables import MAX_NAMES, CatalogWarning, Column, Index, Table
from providers.core.catalogs import NO_TABLES, Details, Listings, Record, Source
from providers.core.errors import Refused
from providers.engines.clickhouse.dialect import DIALECT, MERGING, UNSEEN, literal, spelled
from providers.engines.clickhouse.masking import MASKING
from providers.engines.clickhouse.values import bare_type
from providers.sql.tokens import neighbours, tokenize

OWN_TABLES = "database = currentDatabase() AND NOT startsWith(name, '.inner')"
# Masking cannot see what fills the last two, so it takes them for views that it cannot trace.
_KINDS = {"View": "view", "MaterializedView": "materialized view", "Dictionary": "dictionary view"}
# So it does a table that is a table function, and one that shows the rows of anything but stored tables.
_IS_FUNCTION = r"engine_full = '' AND as_select = '' AND match(create_table_query, '\\) AS \\w+\\(')"
_MERGES_ELSEWHERE = "engine = 'Merge' AND NOT startsWith(engine_full, concat('Merge(''', database, ''','))"
_INDIRECT = f"""SELECT database AS schema, name AS table, 0 AS position FROM system.tables
WHERE {OWN_TABLES} AND (({_IS_FUNCTION}) OR ({_MERGES_ELSEWHERE}) OR name IN (SELECT holder
  FROM ({MASKING.heirs_query}) WHERE member IN (
    SELECT name FROM system.tables WHERE database = currentDatabase() AND (({_IS_FUNCTION})
    OR engine IN ('View', 'MaterializedView', 'Dictionary', 'Distributed', 'Buffer', 'Alias', 'Merge')))))"""
# The engines of the tables whose rows another shows. A materialized view names its target after TO.
_BEHIND = rf"""WITH own AS (SELECT * FROM system.tables WHERE database = currentDatabase())
SELECT b.database AS schema, a.holder AS table, 0 AS position, b.engine AS engine FROM (
    SELECT holder, member FROM ({MASKING.heirs_query}) WHERE holder IN (
        SELECT name FROM own WHERE match(engine_full, concat('\\W', regexpQuoteMeta(currentDatabase()), '\\W')))
    UNION ALL SELECT name, extract(create_table_query, concat(
        '^CREATE MATERIALIZED VIEW \\S+ TO ', regexpQuoteMeta(currentDatabase()), '\\.(\\w+) '))
    FROM own WHERE engine = 'MaterializedView') a
JOIN own b ON a.member = b.name"""
_SHOWS_OTHERS = ("Distributed", "Buffer", "Alias", "Merge", "MaterializedView", "View")
_INDEX = re.compile(r"\bINDEX (\w+|`[^`]+`) (.+?) TYPE (\w+)")


class ClickhouseListings(Listings):
    def tables(self, name: str | None) -> str:
        named = "" if name is None else f" AND lowerUTF8(name) = lowerUTF8({literal(name)})"
        return (
            "SELECT database AS schema, name AS table, engine, comment, sorting_key, partition_key, as_select, "
            f"create_table_query FROM system.tables WHERE {OWN_TABLES}{named} ORDER BY name LIMIT {MAX_NAMES}"
        )

    def listings(self, tables: Sequence[Record], is_everything: bool) -> Mapping[str, str]:
        names = [record["table"] for record in tables]
        some = "" if is_everything else f" AND table BETWEEN {literal(min(names))} AND {literal(max(names))}"
        return {
            "columns": "SELECT database AS schema, table, position, name, type, comment FROM system.columns "
            f"WHERE database = currentDatabase() AND default_kind != 'EPHEMERAL'{some}",
            "indirect": _INDIRECT,
            "behind": _BEHIND,
        }

    def digest(self, source: Source, statements: Sequence[str]) -> object:
        return [source.records(f"SELECT count(), sum(sipHash64(tuple(*))) FROM ({sql})") for sql in statements]

    def table(self, record: Record, details: Details) -> Table:
        """It has no primary key in the usual sense: ClickHouse's only orders rows, and is not unique."""
        engine, key = record["engine"], _terms(record["sorting_key"])
        indexes = [Index("sorting key", key, method="sparse")] if key else []
        if partition := _terms(record["partition_key"]):
            indexes.append(Index("partition key", partition, method="partition"))
        for name, terms, method in _INDEX.findall(re.sub(r"'(?:[^'\\]|\\.)*'", "''", record["create_table_query"])):
            indexes.append(Index(name.strip("`"), _terms(terms), method=method))
        stored_as = _stored_as(record, details)
        is_merged = MERGING.search(stored_as)
        merging = f"{stored_as}: rows with one sorting key repeat until they are merged; read it with FINAL."
        columns = tuple(map(_column, details["columns"]))
        return Table(
            record["table"],
            spelled(record["table"]),
            record["schema"],
            _KINDS.get(engine, "indirect view" if details["indirect"] else "table"),
            columns,
            indexes=tuple(indexes),
            comment=f"{merging if is_merged else ''} {record['comment']}".strip(),
            definition=_in_order(record["as_select"], columns) if engine == "View" else "",
            stored_as=stored_as,
        )

    def warnings(self, source: Source, is_empty: bool) -> tuple[CatalogWarning, ...]:
        return (NO_TABLES,) if is_empty else ()


def _stored_as(record: Record, details: Details) -> str:
    """The engine that holds the rows."""
    engine: str = record["engine"]
    if engine == "View" or (engine not in _SHOWS_OTHERS and not details["indirect"]):
        return engine
    own = re.search(r"\) ENGINE = (\w+)", record["create_table_query"]) if engine == "MaterializedView" else None
    engines: set[str] = {own[1]} if own else {one["engine"] for one in details["behind"]}
    is_mixed = len(engines) > 1 and any(map(MERGING.search, engines))
    return UNSEEN if not engines or is_mixed or engines & set(_SHOWS_OTHERS) else min(engines)


def _column(record: Record) -> Column:
    kind = bare_type(record["type"])
    is_enum = kind.startswith("Enum")
    labels = tuple(re.sub(r"\\(.)", r"\1", label) for label in re.findall(r"'((?:[^'\\]|\\.)*)'", kind) if is_enum)
    nullable = bool(
        re.match(r"(LowCardinality\(|SimpleAggregateFunction\(\w+, )?Nullable|Dynamic|Variant", record["type"])
    )
    shown = kind.partition("(")[0] if is_enum else kind  # a mask hides labels, so the type must not repeat them
    return Column(record["name"], spelled(record["name"]), shown, nullable, record["comment"], labels)


def _in_order(query: str, columns: Sequence[Column]) -> str:
    """A view takes its query's outputs by name, and masks and reviews take them by position."""
    names = [column.name for column in columns]
    try:
        outputs = _outputs(query)
    except Refused:  # nor can it be traced
        return query
    pairs = zip(outputs, names, strict=False)
    if any(output in names and output != name.rpartition(".")[2] and output != name for output, name in pairs):
        return f"SELECT {', '.join(column.spelling for column in columns)} FROM ({query})"
    return query


def _outputs(query: str) -> list[str]:
    """The last word of each item of the first select list, up to any `*`."""
    outputs: list[str] = []
    depth = 0
    for before, token, _ in neighbours(tokenize(query.lstrip("( "), DIALECT.lexicon)):
        depth += (token.key in ("(", "[")) - (token.key in (")", "]"))
        if outputs and (depth < 0 or (not depth and token.key in ("FROM", "UNION", "WHERE"))):
            break
        if not depth and token.key == "*" and before.key in ("SELECT", "DISTINCT", ",", "."):
            return outputs[:-1]
        if not depth and token.key == ("," if outputs else "SELECT"):
            outputs.append("")
        elif outputs:
            outputs[-1] = token.text
    return outputs


def _terms(key: str) -> tuple[str, ...]:
    """A key's expressions, split at the commas outside brackets."""
    terms, depth = [""], 0
    for character in re.sub(r"^(?:tuple)?\((.*)\)$", r"\1", key):
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            terms.append("")
        else:
            terms[-1] += character
    return tuple(term.strip(" `") for term in terms if term)
