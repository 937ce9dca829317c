"""The facts that a model needs beside the schema, and their wording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from agent.catalog.tables import Table
from agent.run.fence import fence, one_line

HEADING = "For writing SQL; none of this can be cited:"
_SIZED_TABLES = 40
_VALUE_BYTES = 1_200


@dataclass(frozen=True)
class SampledColumn:
    table: str
    column: str
    kind: Literal["range", "all", "some"]
    values: tuple[str, ...]

    @property
    def text(self) -> str:
        if self.kind == "range":
            return f"{self.table}.{self.column}: {' to '.join(self.values)}"
        labels = ", ".join("'" + value.replace("'", "''") + "'" for value in self.values)
        return f"{self.table}.{self.column}: {labels}{', and perhaps others' * (self.kind == 'some')}"


@dataclass(frozen=True)
class Briefing:
    version: str
    rows: Mapping[str, int] = field(default_factory=dict)
    """Estimates, by the table's spelling."""
    columns: tuple[SampledColumn, ...] = ()

    @property
    def told(self) -> tuple[SampledColumn, ...]:
        """The columns that there is room for, dates first."""
        kept, room = [], _VALUE_BYTES
        for column in sorted(self.columns, key=lambda column: column.kind != "range"):
            if len(column.text) <= room:
                kept.append(column)
                room -= len(column.text)
        return tuple(kept)


def briefing_text(briefing: Briefing, tables: Sequence[Table]) -> str:
    """Sorted, so that two questions begin with the same text and a model can reuse what it has read."""
    sized = sorted(table.spelling for table in tables[:_SIZED_TABLES] if table.spelling in briefing.rows)
    sizes = [f"{spelling} {briefing.rows[spelling]}" for spelling in sized]
    lines = [
        f"Version: {briefing.version.splitlines()[0][:80]}" if briefing.version else "",
        f"Estimated rows: {', '.join(sizes)}" if sizes else "",
        *sorted(column.text for column in briefing.told),
    ]
    body = "\n".join(map(one_line, filter(None, lines)))
    return f"{HEADING}\n{fence(body)}" if body else ""
