"""The limits on what goes into a database and what comes out."""

from collections.abc import Iterable, Sequence

from agent.results import Cell, Limits, Result, distinct_names, exact_cell, row_bytes
from providers.errors import Refused, too_many_bytes, too_many_rows

MAX_STATEMENT_BYTES = 64 * 1024


def admit(sql: str) -> None:
    """Refuses text that no engine should be handed."""
    if len(sql.encode(errors="replace")) > MAX_STATEMENT_BYTES:
        raise Refused("STATEMENT_TOO_LARGE", "The statement is over 64 KiB. Write a shorter one.")
    if "\0" in sql or any("\ud800" <= character <= "\udfff" for character in sql):
        raise Refused("MALFORMED_STATEMENT", "The statement holds a character that is not text.")


def bounded_result(
    names: Sequence[str], types: Sequence[str], rows: Iterable[Sequence[object]], limits: Limits
) -> Result:
    """Reads at most one row past the limits, and refuses rather than truncates."""
    kept: list[tuple[Cell, ...]] = []
    size = 0
    for row in rows:
        if len(kept) == limits.max_rows:
            raise too_many_rows(limits.max_rows)
        kept.append(tuple(map(exact_cell, row)))
        size += row_bytes(kept[-1])
        if size > limits.max_bytes:
            raise too_many_bytes(limits.max_bytes)
    return Result(distinct_names(names), tuple(kept), tuple(types))
