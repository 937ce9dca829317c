"""What happens when a schedule fires."""

import logging

from temporalio import activity

from activities.evaluation.alarms import announce_checkup
from activities.evaluation.opening import NotAllowed, Opener
from agent.evaluation import plans
from agent.evaluation.checkups import checkup_result, marks_of
from agent.templates import CHECKUP
from runtime.evaluations import EvaluationStore
from runtime.logs import log


class ScheduleActivities:
    def __init__(self, store: EvaluationStore, opener: Opener) -> None:
        self._store, self._opener = store, opener

    @activity.defn(name=plans.FIRE_SCHEDULE.name)
    async def fire(self, firing: plans.Firing) -> plans.Fired:
        if (standing := await self._store.schedule(firing.schedule_id)) is None:
            return plans.Fired()
        if standing.plan:
            evaluation_id, cases = plans.derived_id("eval", firing.key), await self._store.cases(firing.schedule_id)
            evaluation = await self._store.open(evaluation_id, standing.plan, cases, standing.name)
            return plans.Fired(evaluation=plans.progress_of(evaluation, standing.plan))
        run_id, owner = plans.derived_id("arun", firing.key), standing.owner
        try:
            opening = await self._opener.open(run_id, owner, standing.target, CHECKUP.name, CHECKUP.objective)
        except NotAllowed as refusal:
            user = owner.actor.session_id
            log(logging.ERROR, "a scheduled checkup did not start", user=user, schedule=standing.name, why=str(refusal))
            return plans.Fired()
        return plans.Fired(**dict(opening))

    @activity.defn(name=plans.KEEP_CHECKUP.name)
    async def keep_checkup(self, firing: plans.Firing) -> None:
        standing = await self._store.schedule(firing.schedule_id)
        ledger = await self._opener.ledger(plans.derived_id("arun", firing.key))
        if standing is None or ledger is None:
            return
        user = standing.owner.actor.session_id
        earlier = (
            marks
            for other, marks in await self._store.checkups(user)
            if (other.schedule, other.connection_id, other.answered) == (standing.name, standing.target, True)
            and other.run_id != ledger.spec.run_id
        )
        result = checkup_result(ledger, standing.name, next(earlier, None))
        await self._store.keep_checkup(user, result, marks_of(ledger))
        announce_checkup(user, result)
