"""The steps of an evaluation. Cases, gold statements and results stay in the step store."""

import logging

from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities.evaluation.judging import Judge
from activities.evaluation.notifying import Notifier
from activities.evaluation.opening import NotAllowed, Opener
from agent.evaluation import plans
from agent.evaluation.records import Change, Evaluation
from agent.evaluation.scoreboard import change_of
from agent.evaluation.scoring import Judgement, result_of
from agent.records.spec import owner_key
from runtime.evaluations import EvaluationStore, schedule_id
from runtime.logs import log
from runtime.store.backends import StoreUnavailable

_LOOKED_BACK = 20
_INTERNAL = Judgement("internal", "The run was erased or terminated, or could not be scored; see the log.")


def _run_id(ref: plans.CaseRef) -> str:
    return plans.derived_id("arun", ref.evaluation_id, ref.position)


class CaseActivities:
    def __init__(self, store: EvaluationStore, opener: Opener, judge: Judge, notifier: Notifier) -> None:
        self._store, self._opener, self._judge, self._notifier = store, opener, judge, notifier

    @activity.defn(name=plans.OPEN_CASE.name)
    async def open_case(self, ref: plans.CaseRef) -> plans.Opening:
        if await self._store.has_result(ref.evaluation_id, ref.position):
            return plans.Opening()
        plan, case = await self._store.plan(ref.evaluation_id), await self._store.case(ref.evaluation_id, ref.position)
        try:
            return await self._opener.open(
                _run_id(ref),
                plan.owner,
                plan.connections[case.db],
                case.workflow_type,
                case.objective,
                case.mode,
                plan.tier,
            )
        except NotAllowed as refusal:
            result = result_of(ref.position, case, Judgement("not-started", str(refusal)))
            await self._store.keep_result(ref.evaluation_id, result)
            return plans.Opening()

    @activity.defn(name=plans.SCORE_CASE.name)
    async def score_case(self, ref: plans.CaseRef) -> None:
        if await self._store.has_result(ref.evaluation_id, ref.position):
            return
        case, ledger = await self._store.case(ref.evaluation_id, ref.position), await self._opener.ledger(_run_id(ref))
        try:
            judgement = await self._judge.judge(case, ledger) if ledger else _INTERNAL
        except (StoreUnavailable, ApplicationError):
            raise
        except Exception as error:  # one case must not cost the others their results
            log(logging.ERROR, "a case could not be scored", error=error, run_id=_run_id(ref))
            judgement = _INTERNAL
        await self._store.keep_result(ref.evaluation_id, result_of(ref.position, case, judgement, ledger))
        await self._judge.release(_run_id(ref))

    @activity.defn(name=plans.FINISH_EVALUATION.name)
    async def finish(self, finish: plans.Finish) -> None:
        user = (await self._store.plan(finish.evaluation_id)).owner.actor.session_id
        if (evaluation := await self._store.find(user, finish.evaluation_id)) is None:
            return
        succeeded = finish.status == "succeeded"
        change = await self._change(user, evaluation) if succeeded else None
        closed = await self._store.close(user, evaluation, finish.status, change=change)
        if succeeded:
            _announce(user, closed)
        if (
            change
            and change.drop
            and (schedule := await self._store.schedule(schedule_id(user, closed.schedule or "")))
        ):
            counts = (
                f"right {change.right_before} to {change.right_after}, passed {change.passed_before} to "
                f"{change.passed_after}"
            )
            summary = f"The evaluation's score fell: {counts}, of {change.compared} cases."
            await self._notifier.send(schedule, closed.evaluation_id, summary, path="/trends")

    async def _change(self, user: str, evaluation: Evaluation) -> Change | None:
        """Compares with the last finished evaluation of this suite and schedule that has a scored case in common."""
        results = await self._store.results(evaluation.evaluation_id)
        earlier = [
            other
            for other in await self._store.newest_first(user)
            if (other.suite, other.schedule, other.status) == (evaluation.suite, evaluation.schedule, "succeeded")
            and other.created_at_ms < evaluation.created_at_ms
            and other.score.scored
        ]
        for other in earlier[:_LOOKED_BACK]:
            if change := change_of(other.evaluation_id, await self._store.results(other.evaluation_id), results):
                return change
        return None


def _announce(user: str, evaluation: Evaluation) -> None:
    """Puts the result in the log and the gauges, where an alert can see a drop."""
    from runtime.telemetry import metrics

    score, change = evaluation.score, evaluation.change
    labels = (owner_key(user)[:8], evaluation.suite, evaluation.schedule or "")
    fields = {"user": user, **evaluation.model_dump(include={"evaluation_id", "suite", "schedule"}, by_alias=False)}
    metrics.SCORED.labels(*labels).set(score.scored / score.cases)
    if score.accuracy is None:
        log(logging.WARNING, "an evaluation scored no case", outcomes=score.outcomes, **fields)
        return
    metrics.ACCURACY.labels(*labels).set(score.accuracy)
    metrics.DROP.labels(*labels).set(change.drop if change else 0)
    if change and change.drop:
        log(logging.ERROR, "an evaluation's score dropped", **fields, **change.model_dump(by_alias=False))
    else:
        log(logging.INFO, "an evaluation finished", right=score.right, scored=score.scored, **fields)
