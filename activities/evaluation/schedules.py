"""What happens when a schedule fires."""

import logging

from temporalio import activity

from activities.evaluation.notifying import Notifier
from activities.evaluation.opening import NotAllowed, Opener
from agent.evaluation import plans
from agent.evaluation.checkups import checkup_result, findings_by_digest
from agent.evaluation.records import CheckupResult
from agent.records.conclusion import conclusion_of
from agent.records.ledger import Ledger
from agent.records.record import record_of
from agent.records.spec import owner_key
from agent.records.words import counted
from agent.templates import CHECKUP, REFRESH
from agent.templates.refresh import claim_marks
from runtime.clock import now_ms
from runtime.evaluations import EvaluationStore
from runtime.logs import log
from runtime.saved import SavedAnswers
from runtime.store.steps import StepStore


class ScheduleActivities:
    def __init__(self, store: EvaluationStore, steps: StepStore, opener: Opener, notifier: Notifier) -> None:
        self._store, self._steps, self._opener, self._notifier = store, steps, opener, notifier

    @activity.defn(name=plans.FIRE_SCHEDULE.name)
    async def fire(self, firing: plans.Firing) -> plans.Fired:
        if (schedule := await self._store.schedule(firing.schedule_id)) is None:
            return plans.Fired()
        if schedule.plan:
            evaluation_id, cases = plans.derived_id("eval", firing.key), await self._store.cases(firing.schedule_id)
            evaluation = await self._store.open(evaluation_id, schedule.plan, cases, schedule.name)
            return plans.Fired(evaluation=plans.progress_of(evaluation, schedule.plan))
        run_id, owner = plans.derived_id("arun", firing.key), schedule.owner
        try:
            opening = await self._open(schedule, run_id)
        except NotAllowed as refusal:
            user = owner.actor.session_id
            log(logging.ERROR, "a scheduled run did not start", user=user, schedule=schedule.name, why=str(refusal))
            failed = CheckupResult(
                run_id=run_id,
                schedule=schedule.name,
                connection_id=schedule.target,
                created_at_ms=now_ms(),
                status="failed",
                message=f"It could not start. {refusal}",
                started=False,
                dropped=True,
            )
            await self._store.keep_checkup(user, failed, ())
            _announce(user, failed)
            await self._notifier.send(schedule, run_id, str(failed.message), path="/trends")
            return plans.Fired()
        return plans.Fired(**dict(opening))

    async def _open(self, schedule: plans.Standing, run_id: str) -> plans.Opening:
        owner = schedule.owner
        if not schedule.refreshes:
            return await self._opener.open(run_id, owner, schedule.target, CHECKUP.name, CHECKUP.objective)
        if (saved := await SavedAnswers(self._steps, owner.actor.session_id).find(schedule.target)) is None:
            raise NotAllowed("Its saved answer was removed.")
        return await self._opener.open(run_id, owner, saved.connection_id, REFRESH.name, saved.question, saved=saved)

    async def _keep_refresh(self, schedule: plans.Standing, ledger: Ledger) -> None:
        answers, run_id = SavedAnswers(self._steps, schedule.owner.actor.session_id), ledger.spec.run_id
        if (saved := await answers.find(schedule.target)) is None or ledger.status == "cancelled":
            return
        marks, verdict = claim_marks(ledger), ledger.ending and ledger.ending.goal_verdict
        shown = conclusion_of(record_of(ledger)).claims
        changed = [claim for claim, mark in zip(shown, marks, strict=True) if mark not in saved.marks]
        is_whole = ledger.status == "succeeded" and not (verdict and "read-failed" in (verdict.unmet or ()))
        if changed or not is_whole:
            what = (
                f"{len(changed)} of its {counted(len(marks), 'claim')} changed"
                if is_whole
                else "it could not be refreshed"
            )
            values = [
                " ".join(
                    [f"{c.label}: {c.claim}" if c.label else c.claim, *(n.text for n in c.notes if n.tone != "plain")]
                )
                for c in changed
            ]
            await self._notifier.send(
                schedule, run_id, f"Saved answer {saved.name}: {what}.", values, f"/runs/{run_id}"
            )
        await answers.refreshed(saved.name, run_id, marks if is_whole else None)

    @activity.defn(name=plans.KEEP_CHECKUP.name)
    async def keep_checkup(self, firing: plans.Firing) -> None:
        schedule = await self._store.schedule(firing.schedule_id)
        ledger = await self._opener.ledger(plans.derived_id("arun", firing.key))
        if schedule is None or ledger is None:
            return
        if schedule.refreshes:
            await self._keep_refresh(schedule, ledger)
            return
        user = schedule.owner.actor.session_id
        earlier = (
            digests
            for other, digests in await self._store.checkups(user)
            if (other.schedule, other.connection_id, other.answered) == (schedule.name, schedule.target, True)
            and other.run_id != ledger.spec.run_id
        )
        result = checkup_result(ledger, schedule.name, known := next(earlier, None))
        await self._store.keep_checkup(user, result, list(findings_by_digest(ledger)))
        _announce(user, result)
        if result.dropped:
            news = counted(result.new_findings, "new finding") if result.answered else "it failed"
            values = [
                claim.claim for digest, claim in findings_by_digest(ledger).items() if digest not in (known or ())
            ]
            summary = f"Checkup of {schedule.target}: {news}."
            await self._notifier.send(schedule, result.run_id, summary, values, f"/runs/{result.run_id}")


def _announce(user: str, result: CheckupResult) -> None:
    from runtime.telemetry import metrics

    labels = (owner_key(user)[:8], result.schedule)
    metrics.CHECKUP_DROP.labels(*labels).set(result.dropped)
    if result.answered:
        metrics.FINDINGS.labels(*labels).set(result.findings)
    if result.dropped:
        fields = result.model_dump(exclude={"message", "created_at_ms", "dropped"}, by_alias=False)
        log(logging.ERROR, "a scheduled checkup has new findings, or failed", user=user, **fields)
