"""Opens a run: everything that is checked and fixed before its workflow exists."""

import asyncio
import contextlib
import math
import secrets
from collections.abc import Sequence

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import WorkflowAlreadyStartedError

from agent.records.ledger import Ledger
from agent.records.spec import Actor, Further, RunSpec, Thread, ThreadStep, run_id_for
from agent.records.turns import ProbeRequest, ProbeVerdict, Tier
from agent.run.effects import CONVERSATION_KEY
from agent.run.greetings import is_greeting
from agent.run.prompts import classification, conversation
from agent.run.routing import LEFT_OPEN, is_about_the_data
from agent.run.template import Template
from agent.run.threads import following
from agent.sql.scripts import statements_of
from agent.sql.text import FIRST_LEXICON
from agent.templates import ASKABLE, CHECKUP, REFRESH, REVIEW, TEMPLATES
from agent.templates.client import CLIENT
from agent.templates.questions import INVESTIGATION
from api.directory import Directory, Listed
from api.errors import ApiError, reaching_temporal
from api.runs.ledgers import Runs
from api.runs.sharing import FOLLOWED_BY, FollowedBy, Sharing
from api.runs.showing import Showing
from api.schemas import AcceptedRun, Classified, StartCheckup, StartReview, StartRun, with_chosen_workflow
from api.throttle import Throttle
from runtime.admission import Admission, ceilings_of
from runtime.clock import now_ms
from runtime.housekeeping import STARTING_MS, reconcile
from runtime.saved import SavedAnswer
from runtime.settings import Settings
from runtime.store import Store
from runtime.stored import StoredConversation
from workflows.errands import Classify, ProbeModel

_PROBE_S = 60
_CLASSIFY_S = 20
_LONGEST_OPEN_MS = 7 * 86_400_000
_ASKED = {"mode", "workflow_type", "objective", "connection", "tier", "auto_execute", "statement", "recipe", "deep"}
_TITLE_CHARS = 80


class Starter:
    def __init__(
        self,
        client: Client,
        settings: Settings,
        store: Store,
        runs: Runs,
        directory: Directory,
        throttle: Throttle,
        showing: Showing,
        sharing: Sharing,
    ) -> None:
        self._client, self._settings, self._store = client, settings, store
        self._runs, self._directory, self._throttle = runs, directory, throttle
        self._showing, self._sharing = showing, sharing
        self._probes: dict[str, asyncio.Task[ProbeVerdict]] = {}
        self._admission = Admission(settings.limits, store.runs)

    async def start(self, body: StartRun, actor: Actor, idempotency_key: str | None = None) -> AcceptedRun:
        may_present = body.workflow_type == "auto" or TEMPLATES[body.workflow_type].presents_answer
        if body.auto_execute and not (body.mode == "agent" and may_present):
            raise ApiError(400, "autoExecute needs agent mode and the data-analysis workflow; leave it out.")
        connection = await self._directory.find(body.connection_id, actor)
        run_id = _run_id(actor, idempotency_key)
        if body.workflow_type == "auto":
            body = await self._choose_workflow(body, connection, actor, run_id if idempotency_key else None)
        if body.mode == "agent" and body.workflow_type not in connection.info.workflows:
            raise ApiError(
                400,
                f"{connection.engine.label} takes no statement from a model; use plan mode or the operations workflow.",
                reason="engine-unsupported",
            )
        if body.connection_ids and body.mode != "agent":
            raise ApiError(400, "connectionIds needs agent mode, since a plan runs nothing; leave it out.")
        thread, inherited = await self._thread(run_id, body.previous_run_id, connection, actor)
        asked = {name: getattr(body, name) for name in StartRun.model_fields if name in RunSpec.model_fields}
        spec = RunSpec(
            **asked,
            run_id=run_id,
            actor=actor,
            connection=connection.ref,
            engine=connection.engine,
            policy=connection.policy,
            ceilings=ceilings_of(self._settings, body.workflow_type, body.tier),
            thread=thread,
            further=await self._further([*inherited, *(body.connection_ids or ())], connection, actor),
            created_at_ms=now_ms(),
            local_only=self._settings.llm.provider == "local",
            may_time=(body.interactive and connection.may_time) or None,
            # What is saved is told to the model in every user's runs.
            may_remember=(body.interactive and connection.has_knowledge and actor.role == "admin") or None,
        )
        return await self._open(
            spec, probe=body.mode == "agent" and not is_greeting(body.objective), keyed=bool(idempotency_key)
        )

    async def start_checkup(self, body: StartCheckup, actor: Actor, idempotency_key: str | None = None) -> AcceptedRun:
        connection = await self._directory.find(body.connection_id, actor)
        spec = self._without_a_model(CHECKUP, connection, actor, idempotency_key).model_copy(update={"deep": body.deep})
        return await self._open(spec, probe=False, keyed=bool(idempotency_key))

    async def start_review(self, body: StartReview, actor: Actor, idempotency_key: str | None = None) -> AcceptedRun:
        connection = await self._directory.find(body.connection_id, actor)
        if not connection.info.runs_statements:
            message = f"{connection.engine.label} takes no SQL, so there is nothing to review; choose another database."
            raise ApiError(400, message, reason="engine-unsupported")
        found = statements_of(body.sql.removeprefix("\ufeff"), connection.engine.lexicon or FIRST_LEXICON)
        if not found:
            raise ApiError(400, "sql holds no statement; send one SELECT.")
        sql = found[0].sql if len(found) == 1 else body.sql  # the guard says what is wrong with several
        title = " ".join(sql.split())
        objective = f"{'Run' if body.rows else 'Review'} {title[:_TITLE_CHARS]}{'…' if title[_TITLE_CHARS:] else ''}"
        asked = {"statement": sql, "objective": objective, "shows_rows": body.rows or None}
        spec = self._without_a_model(REVIEW, connection, actor, idempotency_key).model_copy(update=asked)
        return await self._open(spec, probe=False, keyed=bool(idempotency_key))

    async def start_refresh(self, saved: SavedAnswer, actor: Actor, idempotency_key: str | None) -> AcceptedRun:
        connection = await self._directory.find(saved.connection_id, actor)
        further = await self._further(saved.connection_ids, connection, actor)
        asked = {"objective": saved.question, "recipe": saved.recipe, "further": further}
        spec = self._without_a_model(REFRESH, connection, actor, idempotency_key).model_copy(update=asked)
        return await self._open(spec, probe=False, keyed=bool(idempotency_key))

    async def _further(self, ids: Sequence[str], own: Listed, actor: Actor) -> tuple[Further, ...] | None:
        others = [name for name in dict.fromkeys(ids) if name != own.ref.id]
        return tuple([(await self._directory.find(name, actor)).as_further for name in others]) or None

    async def start_for_client(self, connection: Listed, actor: Actor) -> str:
        spec = self._without_a_model(CLIENT, connection, actor, None)
        return (await self._open(spec, probe=False, keyed=False)).run_id

    def _without_a_model(self, template: Template, connection: Listed, actor: Actor, key: str | None) -> RunSpec:
        run_id = _run_id(actor, key)
        return RunSpec(
            run_id=run_id,
            mode="agent",
            workflow_type=template.name,
            objective=template.objective,
            actor=actor,
            connection=connection.ref,
            engine=connection.engine,
            policy=connection.policy,
            ceilings=ceilings_of(self._settings, template.name, None),
            thread=Thread(thread_id=run_id),
            created_at_ms=now_ms(),
        )

    async def classify(self, objective: str, actor: Actor) -> Classified:
        self._throttle.admit(actor, "classifications")
        settings, choice = self._settings, None
        if settings.enabled and settings.llm.configured and not is_greeting(objective):
            with contextlib.suppress(ApiError):
                within_s = _CLASSIFY_S * settings.llm.slowness
                choice = (await self._runs.errand(Classify.run, classification(objective, ASKABLE), within_s)).choice
        outcome = "classified" if choice else "unclassified"
        return Classified.model_validate({"workflow_type": choice or INVESTIGATION.name, "outcome": outcome})

    async def _choose_workflow(
        self, body: StartRun, connection: Listed, actor: Actor, keyed_id: str | None
    ) -> StartRun:
        """A repeated start keeps the first one's choice, since the model might now choose differently."""
        if body.mode == "agent" and not connection.info.runs_statements:
            return with_chosen_workflow(body, None)
        if is_about_the_data(body.objective) and not body.auto_execute:
            chosen = {"workflow_type": INVESTIGATION.name, "workflow_source": "inferred", "workflow_reading": LEFT_OPEN}
            return body.model_copy(update=chosen)
        earlier = await self._existing(keyed_id, actor) if keyed_id else None
        if earlier is None:
            classified = await self.classify(body.objective, actor)
            # A twin of this request may have opened the run while the model was choosing.
            earlier = await self._existing(keyed_id, actor) if keyed_id else None
        if earlier is not None:
            classified = Classified(workflow_type=earlier.spec.workflow_type, outcome="classified")
        return with_chosen_workflow(body, classified)

    async def _open(self, spec: RunSpec, *, probe: bool, keyed: bool) -> AcceptedRun:
        if not self._settings.enabled:
            raise ApiError(503, "An operator has switched dbsleuth off.", reason="OPERATOR_DISABLED")
        if keyed and (earlier := await self._earlier(spec)):
            return earlier
        if probe and self._settings.llm.configured:
            await self._require_capable(spec.tier)
        accepted = await self._accepted(Ledger(spec))
        await self._admit(spec)
        if spec.thread.steps:
            told = StoredConversation(text=accepted.thread.text, shown=conversation(accepted.thread.text))
            await self._store.steps.put(spec.run_id, CONVERSATION_KEY, told, now_ms() + _LONGEST_OPEN_MS)
            if await self._store.shares.has(first := spec.thread.steps[0].run_id):
                until_ms = now_ms() + self._settings.retention.history * 1000
                await self._store.steps.put(first, FOLLOWED_BY + spec.run_id, FollowedBy(run_id=spec.run_id), until_ms)
        try:
            await self._runs.start(spec)
        except WorkflowAlreadyStartedError:
            if earlier := await self._earlier(spec):
                return earlier
            raise ApiError(409, "The run of this Idempotency-Key was erased; use a new key.") from None
        except ApiError:
            # Another replica may have acknowledged the same key. Housekeeping drops the row if no run comes of it.
            if not keyed:
                await self._store.runs.forget(spec.run_id)
            raise
        return accepted

    async def _existing(self, run_id: str, actor: Actor) -> Ledger | None:
        if (described := await self._runs.find(run_id, actor)) is None:
            return None
        if described.status != WorkflowExecutionStatus.RUNNING:
            return await self._runs.ledger_of(described)
        with reaching_temporal():
            return Ledger(await self._runs.spec(run_id))

    async def _earlier(self, spec: RunSpec) -> AcceptedRun | None:
        if (ledger := await self._existing(spec.run_id, spec.actor)) is None:
            return None
        if ledger.spec.model_dump(include=_ASKED) != spec.model_dump(include=_ASKED):
            raise ApiError(409, "This Idempotency-Key was used for another request; use a new key.")
        await self._admission.index(ledger.spec)  # the first answer may have been lost after the start went through
        if ledger.ending:
            await self._store.runs.finish(spec.run_id, ledger.status, ledger.answered)
        return await self._accepted(ledger)

    async def _accepted(self, ledger: Ledger) -> AcceptedRun:
        spec = ledger.spec
        fixed = {name: getattr(spec, name) for name in AcceptedRun.model_fields if name not in ("status", "thread")}
        return AcceptedRun(**fixed, status=ledger.status, thread=await self._showing.thread(spec.thread, spec.actor))

    async def _require_capable(self, tier: Tier | None) -> None:
        """Refuses only a model that is shown to be incapable. The probe is repeated until it has passed once."""
        identity = self._settings.llm.identity(tier)
        probe = self._probes.get(identity)
        if probe is None or (probe.done() and probe.result().outcome != "capable"):
            probe = self._probes[identity] = asyncio.create_task(self.probe(tier))
        verdict = await asyncio.shield(probe)
        if verdict.outcome == "incapable":
            raise ApiError(422, verdict.error, missing=verdict.missing, disproved=verdict.disproved)

    async def probe(self, tier: Tier | None) -> ProbeVerdict:
        try:
            within_s = _PROBE_S * self._settings.llm.slowness
            return await self._runs.errand(ProbeModel.run, ProbeRequest(tier=tier), within_s)
        except ApiError as error:
            return ProbeVerdict(outcome="unknown", error=str(error))

    async def _admit(self, spec: RunSpec) -> None:
        wait, limits = await self._admission.admit(spec), self._settings.limits
        if wait and wait.is_full:  # some may have ended without saying so
            with reaching_temporal():
                settled = await self._store.runs.open_runs(spec.actor.session_id, now_ms() - STARTING_MS)
                await reconcile(self._client, self._store, self._settings, settled)
            wait = await self._admission.admit(spec)
        if wait:
            wait_s = math.ceil(wait.duration_ms / 1000)
            message = f"You can start {limits.runs_per_minute} runs a minute; wait {wait_s} s."
            if wait.is_full:
                message = f"You have {limits.open_runs_per_user} open runs; wait for one to end, or cancel one."
            raise ApiError(429, message, {"Retry-After": str(wait_s)})

    async def _thread(
        self, run_id: str, previous_id: str | None, connection: Listed, actor: Actor
    ) -> tuple[Thread, list[str]]:
        """If the earlier conversation cannot be continued, the question is still asked, in a new one.

        A follow-up is told what the earlier run found, so it keeps that run's further connections, and their masks.
        """
        if previous_id is None:
            return Thread(thread_id=run_id), []
        if not self._settings.conversations:
            return Thread(thread_id=run_id, declined="disabled"), []
        try:
            described = await self._sharing.readable(previous_id, actor)
            is_open = described.status == WorkflowExecutionStatus.RUNNING
            previous = None if is_open else (await self._runs.ledger_of(described)).spec
        except ApiError as error:
            return Thread(thread_id=run_id, declined="unavailable" if error.status == 404 else "error"), []
        is_usable = previous and not previous.parent_id and await self._sharing.may_use_connections(previous, actor)
        if previous is None or previous.connection != connection.ref or not is_usable:
            return Thread(thread_id=run_id, declined="unavailable"), []
        further = [one.connection.id for one in previous.further or ()]
        if previous.actor.session_id != actor.session_id:
            return Thread(thread_id=run_id, steps=(ThreadStep(run_id=previous_id, objective=""),)), further
        asked = [*await self._store.runs.questions(actor.session_id, previous.thread.thread_id)]
        later = set(asked[asked.index(previous_id) + 1 :]) - {run_id} if previous_id in asked else ()
        return following(previous).model_copy(update={"later_steps": len(later) or None}), further


def _run_id(actor: Actor, idempotency_key: str | None) -> str:
    return run_id_for(actor, idempotency_key) if idempotency_key else f"arun_{secrets.token_hex(12)}"
