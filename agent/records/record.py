"""A ledger in the two forms that leave a workflow: whole, and folded for a client."""

from typing import TypeVar

from pydantic import Field

from agent.records.events import BaseEvent, Event, Status
from agent.records.frozen import Frozen
from agent.records.ledger import Entry, Ledger, Spend
from agent.records.spec import Actor, Ceilings, Mode, RunSpec, Thread, WorkflowType
from agent.records.turns import Tier

Kind = TypeVar("Kind", bound=BaseEvent)


class RunResult(Frozen):
    """What a run's workflow returns, so that a finished run is readable with no worker up."""

    spec: RunSpec
    entries: tuple[Entry, ...]

    def ledger(self) -> Ledger:
        return Ledger(self.spec, self.entries)


class Budget(Frozen):
    ceilings: Ceilings
    spend: Spend


class RunRecord(Frozen):
    run_id: str
    mode: Mode
    workflow_type: WorkflowType
    auto_execute: bool
    status: Status
    paused: bool
    waiting: bool = False
    """Its newest `input-requested` has no answer yet."""
    actor: Actor
    connection_id: str
    objective: str
    created_at_ms: int
    updated_at_ms: int
    events: tuple[Event, ...]
    thread: Thread
    budget: Budget
    tier: Tier | None = None
    workflow_source: str | None = None
    workflow_reading: str | None = None
    statement: str | None = None
    shows_rows: bool | None = None
    deep: bool = Field(default=False, exclude_if=lambda is_deep: not is_deep)
    """A checkup that reads whole tables, not samples."""
    connection_ids: tuple[str, ...] | None = None
    """Its further connections."""
    parent_id: str | None = None
    saved_as: str | None = None
    """The saved answer that it refreshes."""


def record_of(ledger: Ledger) -> RunRecord:
    spec = ledger.spec
    return RunRecord(
        **{name: getattr(spec, name) for name in RunRecord.model_fields if name in RunSpec.model_fields},
        status=ledger.status,
        paused=ledger.paused,
        waiting=ledger.waiting,
        connection_id=spec.connection.id,
        connection_ids=spec.further and tuple(further.connection.id for further in spec.further),
        saved_as=spec.recipe.name if spec.recipe else None,
        updated_at_ms=ledger.updated_at_ms,
        events=tuple(ledger.events),
        budget=Budget(ceilings=spec.ceilings, spend=ledger.spend()),
    )


def all_of(record: RunRecord, kind: type[Kind]) -> list[Kind]:
    return [event for event in record.events if isinstance(event, kind)]


def last_of(record: RunRecord, kind: type[Kind]) -> Kind | None:
    return next(reversed(all_of(record, kind)), None)
