"""What plans have in common, whichever engine made them."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from agent.records.results import Cell, Limits, Result, exact_cell, row_bytes

_STEP_CHARS = 400


def access_of(scans: bool, seeks: bool) -> Literal["full-scan", "index", "mixed", "unknown"]:
    if scans:
        return "mixed" if seeks else "full-scan"
    return "index" if seeks else "unknown"


def walked(node: Any, children: str, depth: int = 0) -> Iterator[tuple[int, Any]]:
    """Each step of a plan in JSON, with its depth. `children` is the key of the steps beneath one."""
    yield depth, node
    for child in node.get(children, ()):
        yield from walked(child, children, depth + 1)


def plan_rows(fields: tuple[str, ...], steps: Sequence[tuple[int, str, *tuple[Cell, ...]]], limits: Limits) -> Result:
    """Steps, each a depth, a description and any estimates, as an indented tree that fits the limits."""
    rows = [
        ("· " * depth + (text if len(text) <= _STEP_CHARS else text[:_STEP_CHARS] + "…"), *estimates)
        for depth, text, *estimates in steps
    ]
    return plan_table(fields, rows, limits)


def plan_table(fields: tuple[str, ...], steps: Sequence[Sequence[object]], limits: Limits) -> Result:
    """The leading steps that fit the limits. The summary is still of the whole plan."""
    rows = [tuple(map(exact_cell, step)) for step in steps[: limits.max_rows]]
    size = sum(map(row_bytes, rows))
    while size > limits.max_bytes:
        size -= row_bytes(rows.pop())
    partial = f"Partial: the first {len(rows)} of {len(steps)} steps." if len(rows) < len(steps) else ""
    return Result(fields, tuple(rows), note=partial)
