"""Builds a worker: which workflows, which activities, and their clients."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import timedelta
from importlib.metadata import version
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.database.catalog import CatalogActivities
from activities.database.databases import Databases
from activities.database.hidden_steps import HiddenStepActivities
from activities.database.reach import ReachActivities
from activities.evaluation import evaluation_activities
from activities.interceptor import GuardedActivities
from activities.llm.activities import ModelActivities
from activities.stored_work import StoredWorkActivities
from activities.telemetry.interceptor import Telemetry
from agent.templates import TEMPLATES, tool_schemas
from runtime.admission import ceilings_of
from runtime.connections import Connections
from runtime.errors import SetupError
from runtime.housekeeping import keep_house
from runtime.logs import log
from runtime.settings import Settings
from runtime.store import Store, open_store
from runtime.temporal import can_search_by, connect, describe_namespace, refusal_of, register_search_attributes
from workflows import evaluation
from workflows.deployment import SEARCH_ATTRIBUTES, Deployment
from workflows.errands import CheckConnection, Classify, FindHidden, ProbeModel, Replay
from workflows.run import RunWorkflow

WORKFLOWS = (RunWorkflow, ProbeModel, Classify, CheckConnection, FindHidden, Replay, *evaluation.WORKFLOWS)
# `agent` is kept pure by an import rule and replay tests. Importing it again for each run would cost 40 ms.
WORKFLOW_RUNNER = SandboxedWorkflowRunner(
    SandboxRestrictions.default.with_passthrough_modules("agent", "workflows", "pydantic", "pydantic_core")
)
_SETTLING_S = 2
_REMINDER_S = 10
_NO_ANSWER = "Temporal does not answer; check TEMPORAL_ADDRESS and TEMPORAL_TLS"


def _drain(settings: Settings) -> timedelta:
    """Long enough for any statement in flight, since one that is cut off can never be sent again."""
    statements_s = [ceilings_of(settings, name, None).statement_timeout_ms / 1000 for name in TEMPLATES]
    return timedelta(seconds=max(settings.shutdown.drain, max(statements_s) + _SETTLING_S))


def _served_queues(settings: Settings) -> list[str]:
    known = dict.fromkeys([settings.temporal.task_queue, *settings.own_queues.values()])
    for name in settings.temporal.worker_queues:
        if name not in known:
            raise SetupError(f'The configuration has no task queue "{name}"; choose from {", ".join(known)}.')
    return [name for name in known if name in (settings.temporal.worker_queues or known)]


@contextlib.asynccontextmanager
async def build_workers(
    client: Client, settings: Settings, store: Store, model: ModelActivities, deployment: Deployment
) -> AsyncIterator[list[Worker]]:
    """One for each task queue that is served. Only the main queue carries workflows and model turns."""
    queues = _served_queues(settings)
    elsewhere = {name: queue for name, queue in settings.own_queues.items() if queue not in queues}
    databases = Databases(Connections(settings, store.steps), elsewhere)
    catalog = CatalogActivities(databases, store.steps, model.context_tokens)
    stored = StoredWorkActivities(settings, store, databases.parser)
    activities: list[Callable[..., Any]] = [
        *(model.take_turn, model.probe_model, model.choose),
        *(catalog.capture, catalog.judge_draft, catalog.save_term, catalog.check_connection),
        ReachActivities(databases, store.steps, settings.limits.list_rows).reach,
        HiddenStepActivities(databases, store.steps).find_hidden,
        *(stored.check_figures, stored.judge_claims),
        *(stored.check_chart, stored.resolve_table, stored.survey, stored.index_hold, stored.close_run),
        *(stored.plan_checkup, stored.gather_findings, stored.compare_rows, stored.adopt_steps),
        *evaluation_activities(client, settings, store, databases),
    ]
    interceptors = [deployment, Telemetry(settings), GuardedActivities()]
    workflow.logger.workflow_info_on_message = False
    try:
        await databases.children.start_one()
        yield [
            Worker(
                client,
                task_queue=queue,
                workflows=WORKFLOWS if queue == settings.temporal.task_queue else (),
                activities=activities,
                interceptors=interceptors,
                build_id=version("dbsleuth"),  # or the SDK makes one by reading the code of every imported module
                workflow_runner=WORKFLOW_RUNNER,
                max_concurrent_activities=1_000,
                # How soon another worker takes over a dead one's runs, and how soon a cancellation is heard.
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
                max_heartbeat_throttle_interval=timedelta(milliseconds=500),
                graceful_shutdown_timeout=_drain(settings),
            )
            for queue in queues
        ]
    finally:
        await databases.close()


async def run_worker(settings: Settings, variables: Mapping[str, str]) -> None:
    """Works until SIGTERM or SIGINT, then lets running steps finish."""
    stopping = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    store = await open_store(settings)
    try:
        await work_until(stopping, settings, variables, store)
    finally:
        await store.close()


async def work_until(
    stopping: asyncio.Event, settings: Settings, variables: Mapping[str, str], store: Store, *, warm_model: bool = True
) -> None:
    """Without `warm_model`, the model's library is imported only when a request needs it."""
    async with contextlib.AsyncExitStack() as stack:
        model = ModelActivities(settings.llm, store.steps, tool_schemas())
        stack.push_async_callback(model.close)
        if settings.llm.configured and warm_model:
            asyncio.get_running_loop().run_in_executor(None, model.warm_up)
        if (client := await _connected(settings, variables, stopping)) is None:
            return
        deployment = Deployment(settings.own_queues, await _find_search_attributes(client))
        stack.callback(asyncio.create_task(_follow_search_attributes(client, deployment)).cancel)
        workers = await stack.enter_async_context(build_workers(client, settings, store, model, deployment))
        stack.callback(asyncio.create_task(keep_house(client, store, settings)).cancel)
        if settings.telemetry.metrics:
            from runtime.telemetry.probes import worker_port

            await stack.enter_async_context(worker_port(settings.telemetry, client, store, stopping.is_set))
        async with asyncio.TaskGroup() as running:
            for worker in workers:
                running.create_task(_work(worker, stopping))


async def _work(worker: Worker, stopping: asyncio.Event) -> None:
    async with worker:
        log(logging.INFO, "worker started", task_queue=worker.task_queue)
        await stopping.wait()
        log(logging.INFO, "worker draining", task_queue=worker.task_queue)


async def _find_search_attributes(client: Client) -> bool:
    """Registers those that are missing, and gives the server a moment to learn of them."""
    try:
        if await can_search_by(client, SEARCH_ATTRIBUTES):
            return True
        await register_search_attributes(client, SEARCH_ATTRIBUTES)
        for _ in range(20):
            if await can_search_by(client, SEARCH_ATTRIBUTES):
                return True
            await asyncio.sleep(0.1)
    except RPCError as error:
        message = "runs will have no search attributes until these are added to the namespace, as Keyword"
        log(logging.WARNING, message, names=SEARCH_ATTRIBUTES, status=error.status.name)
    return False


async def _follow_search_attributes(client: Client, deployment: Deployment) -> None:
    """An operator may add or remove them at any time."""
    while True:
        await asyncio.sleep(60 if deployment.has_search_attributes else 10)
        with contextlib.suppress(RPCError):
            deployment.has_search_attributes = await can_search_by(client, SEARCH_ATTRIBUTES)


async def _connected(settings: Settings, variables: Mapping[str, str], stopping: asyncio.Event) -> Client | None:
    """Waits for a Temporal that is not up yet, but not for one that refuses our settings."""
    reminded, namespace = time.monotonic(), ""
    while not stopping.is_set():
        try:
            client = await connect(settings, variables)
            namespace = client.namespace
            await describe_namespace(client)
            return client
        except (RPCError, RuntimeError) as error:
            # A server that has only just started may not know its own default namespace yet.
            if namespace != "default" and (refusal := refusal_of(error, namespace)):
                raise refusal from None
            if time.monotonic() - reminded > _REMINDER_S:
                reminded = time.monotonic()
                log(logging.WARNING, str(refusal_of(error, namespace) or _NO_ANSWER))
            await asyncio.sleep(0.05)
    return None
