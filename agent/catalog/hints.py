"""Where a column really is, for a model whose statement named it in the wrong table or spelled it wrongly."""

import difflib
import re
from collections.abc import Sequence

from agent.catalog.tables import Table

_NAMED = re.compile(
    r"""\bcolumn(?: name| named| reference)?:? (?:"([^"]+)"|'([^']+)'|([\w.]+)\b(?= does not exist)|(?<=: )(.+))""",
    re.IGNORECASE,
)
_LISTED = 4


def column_hint(tables: Sequence[Table], sql: str, error: str) -> str:
    """Empty unless the engine's error names a column."""
    if not (found := _NAMED.search(error.strip().partition("\n")[0])):
        return ""
    name = next(filter(None, found.groups())).rpartition(".")[2][:200]
    written = set(re.findall(r"\w+", sql.lower()))
    used = [table for table in tables if set(re.findall(r"\w+", table.name.lower())) <= written]
    holders = [table for table in tables if any(column.name.lower() == name.lower() for column in table.columns)]
    if inside := [table for table in holders if table in used]:
        return f"{name} is a column of {_names(inside)}. Qualify it with that table's name or alias."
    if holders:
        joins = [f" {join}." for table in holders[:_LISTED] for join in _joins(table, used)][:1]
        return f"{name} is a column of {_names(holders)}, which the statement does not read.{''.join(joins)}"
    # A table that the statement reads comes last, so that it wins where two have the name.
    spelled = {c.name.lower(): f"{t.spelling}.{c.spelling}" for t in (*tables, *used) for c in t.columns}
    near = [spelled[match] for match in difflib.get_close_matches(name.lower(), spelled, n=_LISTED, cutoff=0.6)]
    return f"No table has a column {name}." + (f" The nearest are {', '.join(near)}." if near else "")


def _names(tables: Sequence[Table]) -> str:
    return " and of ".join(table.spelling for table in tables[:_LISTED])


def _joins(holder: Table, used: Sequence[Table]) -> list[str]:
    pairs = [pair for table in used for pair in ((holder, table), (table, holder))]
    return [
        "It joins on "
        + " AND ".join(
            f"{child.spelling}.{own} = {parent.spelling}.{other}"
            for own, other in zip(key.columns, key.target_columns, strict=False)
        )
        for child, parent in pairs
        for key in child.foreign_keys
        if key.target == parent.spelling and key.target_columns
    ]
