"""Reads and catalogs as the step store holds them, and the check of a report's figures against them."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from pydantic import ConfigDict

from agent.catalog.briefing import SampledColumn
from agent.catalog.tables import INCOMPLETE, Catalog, Table
from agent.claims.types import Cited, Judgement
from agent.records.findings import Checked
from agent.records.frozen import Frozen
from agent.records.proofs import Digest
from agent.records.reads import Completed, Outcome
from agent.records.results import Result
from agent.records.reviews import ROWS_DROPPED, ProbedReview
from agent.run.effects import CAPTURE_KEY, Captured, ClaimSources
from agent.sql.facts import StatementFacts
from runtime.store.steps import StepStore

CATALOG_KEY = "inventory"


class StoredStep(Frozen):
    """What came of one read, under its step id."""

    model_config = ConfigDict(alias_generator=None)  # a result's fields are stored in snake case

    outcome: Outcome
    result: Result | None = None
    shown: str | None = None
    """The text that a model is given for the step."""
    engine_message: str | None = None
    """Why it failed, in the engine's words, which may quote rows."""
    sql: str | None = None
    facts: StatementFacts | None = None
    """Absent from a statement that 0.1.0 stored, or that was stored while the parser was busy."""
    constants: tuple[str, ...] | None = None
    """The fields that do not come from the data, for a 0.1.0 replica, which reads no facts."""
    checked: Checked | None = None
    """What a checkup's rules made of it."""
    digest: Digest | None = None

    @property
    def total_rows(self) -> int | None:
        return self.outcome.summary.total_rows if isinstance(self.outcome, Completed) else None


class StoredSchema(Frozen):
    """The part of the catalog that a run's model is shown, under `CAPTURE_KEY`."""

    outcome: Captured
    shown: str
    sampled: tuple[SampledColumn, ...] | None = None
    """The values in `shown`, for a mask that is added later."""


class StoredConversation(Frozen):
    """What a follow-up is told of the runs before it, under `CONVERSATION_KEY`."""

    text: str
    shown: str


class StoredTable(NamedTuple):
    name: str
    spelling: str
    schema: str
    kind: str
    width: int
    partitions: tuple[str, ...]


class StoredCatalog(Frozen):
    """The name of every table, under `CATALOG_KEY`. Partitions are named too, since a statement may use one."""

    tables: tuple[StoredTable, ...]
    truncated: bool

    @classmethod
    def of(cls, catalog: Catalog) -> Self:
        tables = (
            StoredTable(t.name, t.spelling, t.schema, t.kind, len(t.columns), t.partitions) for t in catalog.tables
        )
        return cls(tables=tuple(tables), truncated=catalog.truncated)


def review_key(step: str) -> str:
    return f"review/{step}"


async def copy_step(steps: StepStore, source: str, target: str, step: str, expires_at_ms: int | None) -> bool:
    """Gives another run a step with its review and probes. False if its rows are no longer held."""
    review = await steps.get(source, review_key(step), ProbedReview)
    for key in (step, *(review.probes if review else ())):
        if stored := await steps.get(source, key, StoredStep):
            await steps.put(target, key, stored, expires_at_ms)
        elif key == step:
            return False
    if review:
        await steps.put(target, review_key(step), review, expires_at_ms)
    return True


async def load_tables(steps: StepStore, run_id: str) -> tuple[Table, ...] | None:
    """The run's tables, without their columns."""
    if (stored := await steps.get(run_id, CATALOG_KEY, StoredCatalog)) is None:
        return None
    return tuple(Table(t.name, t.spelling, t.schema, t.kind, partitions=t.partitions) for t in stored.tables)


async def load_result(steps: StepStore, scope: str, key: str) -> Result | None:
    step = await steps.get(scope, key, StoredStep)
    return step.result if step else None


async def load_checked(steps: StepStore, scope: str, key: str) -> Checked | None:
    step = await steps.get(scope, key, StoredStep)
    return step.checked if step else None


async def load_engine_message(steps: StepStore, scope: str, key: str) -> str | None:
    step = await steps.get(scope, key, StoredStep)
    return step.engine_message if step else None


async def load_cited(steps: StepStore, scope: str, key: str) -> Cited | None:
    """A stored step as evidence for a figure. The schema stands as its tables and their widths."""
    if key == CAPTURE_KEY:
        if (catalog := await steps.get(scope, CATALOG_KEY, StoredCatalog)) is None:
            return None
        rows = tuple((table.spelling, table.width) for table in catalog.tables)
        return Cited(Result(("table", "columns"), rows, note=INCOMPLETE if catalog.truncated else ""))
    step = await steps.get(scope, key, StoredStep)
    if step is None or step.result is None:
        return None
    review = await steps.get(scope, review_key(key), ProbedReview)
    drops_rows = review is not None and any(doubt.code == ROWS_DROPPED for doubt in review.doubts)
    return Cited(step.result, step.sql, step.facts, step.total_rows, drops_rows)


async def judge_claims(
    claims: Sequence[ClaimSources], cited: Mapping[str, Cited | None], objective: str
) -> tuple[Judgement, ...]:
    """Runs off the event loop, since a long report over large results takes a while."""
    from agent.claims.judge import judge
    from agent.claims.relevance import on_the_question

    def check(claim: ClaimSources) -> Judgement:
        return judge(claim.claim, [found for key in claim.keys if (found := cited.get(key))], objective, claim.facts)

    return await asyncio.to_thread(
        lambda: on_the_question([*map(check, claims)], filter(None, cited.values()), objective)
    )
