"""The activity that reaches a database, at most once for each step."""

import asyncio
import contextlib
from dataclasses import replace

from temporalio import activity

from activities.database.allowance import Allowance
from activities.database.computing import computed_facts, load_sources
from activities.database.databases import ConnectionChanged, Database, Databases
from activities.database.failures import failed_step, is_about_a_column
from activities.database.listing import fetch_list
from activities.database.reads import Fetched, fetch
from activities.database.reviewing import Reviewer
from activities.telemetry.audit import audit
from agent.catalog.hints import column_hint
from agent.records.reads import (
    Completed,
    ComputeRead,
    DatabaseError,
    Denied,
    DigestRead,
    Indeterminate,
    Outcome,
    ProbeRead,
    StatementRead,
    Summary,
    Unresolvable,
)
from agent.records.results import Limits
from agent.run.effects import REACH, ReachRequest
from agent.run.endings import connection_message
from agent.run.fence import shown_result
from agent.sql.facts import unparsed
from providers import computing
from providers.core.errors import ProviderError, Refused, StatementFailed, Unreachable
from runtime.clock import now_ms
from runtime.store.backends import StoreUnavailable
from runtime.store.steps import StepStore
from runtime.stored import StoredStep

_STOPPING_MS = 1_000
_PARSER_WAIT_MS = 3_000
_BRIEFLY_MS = 600_000
_SETTLE_ATTEMPTS = 20
_LEDGER_NAME_CHARS = 8_000
_SAMPLE_ROWS, _SAMPLE = 10, "These are only its first rows. A claim may give their count."
_LONG_ROWS = 100
"""A limit below this is taken to be what the question asked for."""


class ReachActivities:
    def __init__(self, databases: Databases, steps: StepStore, list_rows: int = Limits.max_rows) -> None:
        self._databases, self._steps, self._list_rows = databases, steps, list_rows
        self._reviewer = Reviewer(databases, steps, self._once)

    @activity.defn(name=REACH.name)
    async def reach(self, request: ReachRequest) -> Outcome:
        began_ms = now_ms()
        step = await self._once(request)
        review = await self._reviewer.review(request, step, now_ms() - began_ms)
        if request.scope:
            await self._steps.expire(request.scope, now_ms() + _BRIEFLY_MS)
        return step.outcome.model_copy(update={"review": review}) if review else step.outcome

    async def _once(self, request: ReachRequest) -> StoredStep:
        scope = request.scope or request.caller.run_id
        held_until_ms = now_ms() + request.limits.timeout_ms + _STOPPING_MS
        if taken := await self._steps.lock(scope, request.key, StoredStep, held_until_ms):
            return taken.payload or await self._wait_out(scope, request, taken.held_until_ms)
        allowance = Allowance(request.limits)
        try:
            step = await self._execute(request, allowance)
        except BaseException:
            step = StoredStep(outcome=Indeterminate(elapsed_ms=allowance.elapsed_ms))
            _audit(request, step)
            with contextlib.suppress(StoreUnavailable):
                await self._steps.settle(scope, request.key, step)
            raise
        _audit(request, step)
        return await self._settle(scope, request.key, step)

    async def _wait_out(self, scope: str, request: ReachRequest, held_until_ms: int) -> StoredStep:
        """Another attempt sent the read. If it has not settled by its own timeout, nobody will know what came of it."""
        while now_ms() < held_until_ms:
            await asyncio.sleep(0.2)
            if step := await self._steps.get(scope, request.key, StoredStep):
                return step
        lost = StoredStep(outcome=Indeterminate(elapsed_ms=request.limits.timeout_ms))
        _audit(request, lost)
        return await self._steps.settle(scope, request.key, lost)

    async def _settle(self, scope: str, key: str, step: StoredStep) -> StoredStep:
        """The read cannot be made again, so its result is held through a short outage of the store."""
        for _ in range(_SETTLE_ATTEMPTS):
            try:
                return await self._steps.settle(scope, key, step)
            except StoreUnavailable:
                await asyncio.sleep(0.5)
        raise StoreUnavailable

    async def _execute(self, request: ReachRequest, allowance: Allowance) -> StoredStep:
        try:
            database = await self._databases.open(request.caller)
            fetched = await self._fetch(request, database, allowance)
        except ConnectionChanged as error:
            return StoredStep(outcome=Unresolvable(message=str(error)))
        except Refused as refusal:
            return StoredStep(
                outcome=Denied(reason_code=refusal.code, advice=refusal.advice, elapsed_ms=allowance.elapsed_ms)
            )
        except Unreachable as error:
            failed = DatabaseError(
                message=connection_message(str(error), request.caller.role),
                elapsed_ms=allowance.elapsed_ms,
                unreachable=True,
                unsent=error.unsent or None,
            )
            return StoredStep(outcome=failed, shown="The database could not be reached just now.")
        except StatementFailed as error:
            elapsed_ms = allowance.elapsed_ms
            return failed_step(error, elapsed_ms, await self._hint(request, error, allowance))
        return await self._completed(request, database, fetched, allowance.elapsed_ms)

    async def _hint(self, request: ReachRequest, error: StatementFailed, allowance: Allowance) -> str:
        if isinstance(request.read, StatementRead) and is_about_a_column(error):
            with contextlib.suppress(ProviderError):
                catalog = await (await self._databases.open(request.caller)).provider.catalog(allowance.left())
                if not catalog.truncated:
                    return await asyncio.to_thread(column_hint, catalog.tables, request.read.sql, str(error))
        return ""

    async def _fetch(self, request: ReachRequest, database: Database, allowance: Allowance) -> Fetched:
        read = request.read
        if isinstance(read, StatementRead) and read.whole:
            return await fetch_list(database, request, read, allowance, self._steps, self._list_rows)
        if not (isinstance(read, ComputeRead | ProbeRead) and read.sources):
            return await fetch(database, read, allowance)
        sources = await load_sources(self._steps, request.scope or request.caller.run_id, read.sources)
        results = {name: source.result for name, source in sources.items()}
        return Fetched(await computing.compute(self._databases.children, results, read.sql, allowance.left()))

    async def _completed(self, request: ReachRequest, database: Database, done: Fetched, elapsed_ms: int) -> StoredStep:
        result = replace(done.result, elapsed_ms=elapsed_ms)
        if sum(map(len, result.fields)) > _LEDGER_NAME_CHARS:
            advice = "The result has too many columns, or too long names. Select fewer, with short aliases."
            return StoredStep(outcome=Denied(reason_code="RESULT_TOO_WIDE", advice=advice, elapsed_ms=elapsed_ms))
        outcome = Completed(
            summary=Summary(
                row_count=len(result.rows),
                column_names=result.fields,
                elapsed_ms=elapsed_ms,
                total_rows=done.total_rows,
            ),
            plan=done.plan.summary if done.plan else None,
            cheap=done.plan.cheap if done.plan else None,
            profile=done.profile,
            proof=done.proof,
        )
        if done.checked:
            return StoredStep(outcome=outcome, result=result, checked=done.checked)
        shown = replace(result, rows=result.rows[:_SAMPLE_ROWS], note=_SAMPLE) if done.total_rows else result
        step = StoredStep(outcome=outcome, result=result, shown=shown_result(shown))
        read, parser = request.read, self._databases.parser
        if isinstance(read, ProbeRead | DigestRead):
            return StoredStep(outcome=outcome, result=result, sql=read.sql, digest=done.digest)
        if not isinstance(read, StatementRead | ComputeRead) or not database.dialect:
            return step
        # The rows cannot be read again, so they are stored within the activity's time even if the parser is busy.
        facts = None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout((request.limits.timeout_ms - elapsed_ms + _PARSER_WAIT_MS) / 1000):
                if isinstance(read, ComputeRead):
                    sources = await load_sources(self._steps, request.scope or request.caller.run_id, read.sources)
                    facts = await computed_facts(parser, read.sql, result, sources)
                else:
                    facts = await parser.facts(read.sql, database.dialect, result, rows=done.total_rows)
        if facts is None and isinstance(read, ComputeRead):  # parsed later, it would inherit nothing
            facts = unparsed(len(result.fields))
        constants = facts.constants(result.fields) if facts else result.fields
        rows = done.total_rows or len(result.rows)
        if facts and rows >= _LONG_ROWS and any(limit.is_outermost and limit.rows == rows for limit in facts.limits):
            outcome = outcome.model_copy(update={"summary": outcome.summary.model_copy(update={"is_cut": True})})
        return step.model_copy(update={"outcome": outcome, "sql": read.sql, "facts": facts, "constants": constants})


def _audit(request: ReachRequest, step: StoredStep) -> None:
    outcome = step.outcome
    summary = outcome.summary if isinstance(outcome, Completed) else outcome
    audit(
        request.caller,
        request.read.operation,
        outcome.kind,
        step_id=request.key,
        replay=request.scope,
        reason_code=outcome.reason_code if isinstance(outcome, Denied) else None,
        rows=summary.row_count if isinstance(summary, Summary) else None,
        elapsed_ms=None if isinstance(summary, Unresolvable) else summary.elapsed_ms,
    )
