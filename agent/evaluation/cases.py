"""A question, and what a right answer to it is."""

import hashlib
import json
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from agent.records.frozen import Frozen
from agent.records.readings import ReadingKind
from agent.records.spec import MAX_OBJECTIVE_CHARS, Mode
from agent.templates import AskedWorkflow

MAX_CASES = 10_000
MAX_CASE_BYTES = 48 * 1024

_NO_NUL = r"^[^\x00]*$"
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=_NO_NUL)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=16_000, pattern=_NO_NUL)]


class Written(Frozen):
    """A misspelt field would silently change what is right, so it is refused."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True)


class ExpectedIndex(Written):
    table: Label
    columns: tuple[Label, ...] = Field(min_length=1, max_length=16)


class ExpectedFinding(Written):
    table: Label
    column: Label
    code: Literal["high_null", "constant", "low_cardinality", "suspected_pii", "fk_unindexed"]


class Case(Written):
    id: Label
    db: Label
    question: Text
    hint: Text | None = None
    mode: Mode = "agent"
    workflow: AskedWorkflow | None = None
    sql: Text | None = None
    alt_sql: tuple[Text, ...] = Field(default=(), max_length=20)
    ordered: bool | None = None
    tolerance: float | None = Field(default=None, ge=0, lt=1)
    unanswerable: bool = False
    index: ExpectedIndex | None = None
    findings: tuple[ExpectedFinding, ...] = Field(default=(), max_length=20)
    reading: ReadingKind | None = None
    mentions: tuple[Label, ...] = Field(default=(), max_length=20)
    category: Label | None = None

    @property
    def objective(self) -> str:
        return f"{self.question}\n{self.hint}" if self.hint else self.question

    @property
    def workflow_type(self) -> AskedWorkflow:
        """The workflow that the case names, or else the one that can deliver what the case expects."""
        return self.workflow or next(iter(self._needs().values()), "investigation")

    @property
    def is_labelled(self) -> bool:
        return bool(self.sql or self.mentions or self._needs())

    @property
    def digest(self) -> str:
        """Equal for two cases with the same question and expectations, whatever their mode or workflow."""
        content = self.model_dump_json(exclude={"id", "category", "mode", "workflow"}, exclude_defaults=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @property
    def default_id(self) -> str:
        """The id of a case written without one. Moving the case or correcting its label does not change it."""
        asked = repr((self.db, self.question, self.mode, self.workflow))
        return f"case-{hashlib.sha256(asked.encode()).hexdigest()[:8]}"

    def _needs(self) -> dict[str, AskedWorkflow]:
        needs: dict[str, AskedWorkflow] = {
            "unanswerable": "data-analysis",
            "index": "query-optimization",
            "findings": "database-assessment",
            "reading": "operations",
        }
        return {field: workflow for field, workflow in needs.items() if getattr(self, field)}

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if len(self.objective) > MAX_OBJECTIVE_CHARS:
            raise ValueError(f"question and hint are over {MAX_OBJECTIVE_CHARS:,} characters together; shorten them")
        if len(json.dumps(self.wire())) > MAX_CASE_BYTES:
            raise ValueError("the case is over 48 KiB; shorten its statements")
        if self.alt_sql and not self.sql:
            raise ValueError("alt_sql lists alternatives to sql; add sql")
        if self.unanswerable and self.sql:
            raise ValueError("an unanswerable question has no sql; remove one of the two")
        if self.sql and self.workflow_type == "operations":
            raise ValueError("the operations workflow runs no statement; expect a reading or mentions instead of sql")
        for field, workflow in self._needs().items():
            if self.mode == "planning" and field in ("findings", "reading"):
                raise ValueError(f"plan mode reads nothing, so it cannot meet {field}; use sql or mentions")
            if self.mode == "agent" and self.workflow_type != workflow:
                raise ValueError(
                    f"only the {workflow} workflow can meet {field}, and this case runs {self.workflow_type}"
                )
        return self


def shuffled(cases: Sequence[Case], seed: int) -> list[Case]:
    return sorted(cases, key=lambda case: hashlib.sha256(f"{seed}/{case.id}".encode()).digest())


def sampled(cases: Sequence[Case], size: int | None, seed: int, skip: int = 0) -> list[Case]:
    """A slice of one fixed shuffle, in the suite's order. Slices of one seed that do not overlap share no case."""
    taken = {case.id for case in shuffled(cases, seed)[skip:][:size]}
    return [case for case in cases if case.id in taken]
