"""One catalog's tables, or one schema's, and what their connector estimates."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from agent.catalog.tables import MAX_NAMES, Column, ColumnEstimate, Table, TableEstimate
from providers.core.catalogs import Record, grouped
from providers.core.errors import EngineError, Refused
from providers.engines.trino.dialect import DIALECT, RESERVED, spelled
from providers.engines.trino.link import Link
from providers.sql.dialect import standard_literal
from providers.sql.tokens import neighbours, references, tokenize

MOST_ESTIMATED = 25


def _within(link: Link, column: str) -> str:
    return f"{column} = {standard_literal(link.schema)}" if link.schema else f"{column} <> 'information_schema'"


def _spelling(link: Link, schema: str, name: str) -> str:
    return spelled(name) if schema == link.schema else f"{spelled(schema)}.{spelled(name)}"


def tables(link: Link) -> Iterator[Table]:
    here, catalog = _within(link, "table_schema"), f"catalog_name = {standard_literal(link.catalog)}"
    columns = link.records(
        "SELECT table_schema, table_name, column_name, data_type, is_nullable, comment, ordinal_position "
        f"FROM information_schema.columns WHERE {here}"
    )
    listed = link.records(
        f"SELECT table_schema, table_name, 'view' AS kind, view_definition AS text FROM information_schema.views "
        f"WHERE {here} "
        "UNION ALL SELECT schema_name, name, 'materialized view', definition FROM system.metadata.materialized_views "
        f"WHERE {catalog} AND {_within(link, 'schema_name')} "
        "UNION ALL SELECT schema_name, table_name, 'comment', comment FROM system.metadata.table_comments "
        f"WHERE {catalog} AND {_within(link, 'schema_name')} AND comment IS NOT NULL"
    )
    by_table, details = (grouped(records, "table_schema", "table_name") for records in (columns, listed))
    repeated = {name for name, count in Counter(name for _, name in by_table).items() if count > 1}
    for (schema, name), own in sorted(by_table.items()):
        texts = {record["kind"]: record["text"] or "" for record in details[schema, name]}
        kind = next((kind for kind in ("materialized view", "view") if kind in texts), "table")
        definition = texts.get(kind, "")
        yield Table(
            name,
            _spelling(link, schema, name),
            schema,
            kind,
            tuple(map(_column, sorted(own, key=lambda record: record["ordinal_position"]))),
            comment=texts.get("comment", ""),
            definition=_traceable(definition, repeated),
            catalog=link.catalog,
        )


def _traceable(definition: str, repeated: set[str]) -> str:
    """A view's text as masks can follow it. Empty where a bare name could be in either of two schemas, since Trino does
    not tell which one the view was made from."""
    try:
        tokens = tokenize(definition, DIALECT.lexicon)
    except Refused:
        return ""
    if any(one.may_be_table and len(one.parts) == 1 and one.parts[0].lower() in repeated for one in references(tokens)):
        return ""
    # Trino stores `email AS address` as a line `email address`, and masks distrust an alias written so.
    for before, column, alias in reversed(list(neighbours(tokens))):
        is_pair = all(t.is_identifier and t.key not in RESERVED | {"ASC", "DESC"} for t in (column, alias))
        if is_pair and before.key in ("SELECT", "DISTINCT", ",") and definition.startswith("\n", alias.end):
            definition = definition[: alias.start] + "AS " + definition[alias.start :]
    return definition


def _column(record: Record) -> Column:
    name = record["column_name"]
    return Column(name, spelled(name), record["data_type"], record["is_nullable"] == "YES", record["comment"] or "")


def estimates(link: Link, schema: str | None = None) -> Iterator[tuple[str, str, TableEstimate]]:
    """Each table's schema, name and estimate. Each takes a statement, so only the first few are asked for."""
    enough, named = link.seconds_left / 2, f" AND table_schema = {standard_literal(schema.lower())}" if schema else ""
    listed = link.records(
        f"SELECT table_schema, table_name FROM information_schema.tables WHERE {_within(link, 'table_schema')}{named} "
        f"AND table_type = 'BASE TABLE' ORDER BY 1, 2 LIMIT {MAX_NAMES}"
    )
    for number, (within, name) in enumerate(record.values() for record in listed):
        spelling, stats = _spelling(link, within, name), []
        if number < MOST_ESTIMATED and link.seconds_left > enough:
            with contextlib.suppress(EngineError):
                stats = link.records(f"SHOW STATS FOR {spelling}")
        columns = tuple(
            ColumnEstimate(one["column_name"], one["nulls_fraction"], _whole(one["distinct_values_count"]))
            for one in stats
            if one["column_name"] and (one["nulls_fraction"], one["distinct_values_count"]) != (None, None)
        )
        yield within, name, TableEstimate(spelling, _whole(stats[-1]["row_count"]) if stats else None, columns)


def _whole(estimate: object) -> int | None:
    return round(estimate) if isinstance(estimate, int | float) else None
