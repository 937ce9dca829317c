"""What judging a claim takes and gives."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, field_validator

from agent.records.frozen import Frozen
from agent.records.results import Result
from agent.sql.facts import StatementFacts

Status = Literal["checked", "cited", "unsupported", "doubted"]
"""The judge gives the first three. `doubted` comes from the review of a statement behind the claim."""

_KINDS = {"cell": "value", "sum": "total", "avg": "mean", "average": "mean", "percent": "share", "percentage": "share"}
_KINDS |= {"growth": "change", "max": "highest", "maximum": "highest", "min": "lowest", "minimum": "lowest"}


class Fact(Frozen):
    """Something to compute from a cited result. Its phrase replaces `{1}`, `{2}` and so on in the claim."""

    kind: Literal["value", "total", "mean", "share", "change", "rank", "highest", "lowest", "trend", "count"]
    column: str = Field(default="", max_length=200)
    """It may be left out where the result has one column of numbers."""
    row: str | None = Field(default=None, max_length=200)
    """A cell that names the row."""
    since: str | None = Field(default=None, max_length=200)
    """The row that a change or a trend starts from."""
    where: str | None = Field(default=None, max_length=200)
    """What a counted row's cell must be, such as `> 100`."""

    model_config = Frozen.model_config | {"coerce_numbers_to_str": True}

    @field_validator("kind", mode="before")
    @classmethod
    def _by_any_name(cls, kind: object) -> object:
        return _KINDS.get(name := kind.strip().lower(), name) if isinstance(kind, str) else kind

    @field_validator("column", mode="before")
    @classmethod
    def _null_is_absent(cls, column: object) -> object:
        return "" if column is None else column


class Figure(Frozen):
    text: str
    """As the claim spells it."""
    status: Literal["found", "derived", "unsupported"]
    basis: str | None = None
    """Where it was found or how it was derived, in our words and with no value from the result."""


class Judgement(Frozen):
    claim: str
    """The sentence as people read it, with each fact's phrase written in."""
    status: Status
    figures: tuple[Figure, ...] = ()
    note: str | None = None
    """What the rows do show, or why there is no tick. It may quote a few cells."""


@dataclass(frozen=True)
class Cited:
    result: Result
    sql: str | None = None
    """The statement that a model wrote to get the result. None where the server composed it."""
    facts: StatementFacts | None = None
    """What the parser found in `sql`. Without them, a statement's result is no evidence."""
    total_rows: int | None = None
    """The size of a list, of which `result` holds only the first rows."""
    drops_rows: bool = False
    """Its review found that it loses rows, as an inner join loses the agent who has no tickets."""
