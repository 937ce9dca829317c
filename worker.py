"""Builds a worker: which workflows, which activities, and their clients."""

import asyncio
import contextlib
import logging
import signal
from collections.abc import AsyncIterator, Mapping
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.databases import Databases
from activities.evaluation import evaluation_activities
from activities.grounding import GroundingActivities
from activities.interceptor import GuardedActivities
from activities.model import ModelActivities
from activities.reach import ReachActivities
from activities.stored_work import StoredWorkActivities
from agent.templates import tool_schemas
from runtime.connections import Connections
from runtime.housekeeping import keep_house
from runtime.logs import log
from runtime.settings import Settings
from runtime.store import Store, open_store
from runtime.temporal import connect
from workflows import evaluation
from workflows.errands import CheckConnection, Classify, ProbeModel, Replay
from workflows.run import RunWorkflow

WORKFLOWS = (RunWorkflow, ProbeModel, Classify, CheckConnection, Replay, *evaluation.WORKFLOWS)
# `agent` is kept pure by an import rule and replay tests. Importing it again for each run would cost 40 ms.
WORKFLOW_RUNNER = SandboxedWorkflowRunner(
    SandboxRestrictions.default.with_passthrough_modules("agent", "workflows", "pydantic", "pydantic_core")
)
_DRAIN = timedelta(seconds=12)


@contextlib.asynccontextmanager
async def build_worker(
    client: Client, settings: Settings, store: Store, model: ModelActivities
) -> AsyncIterator[Worker]:
    databases = Databases(Connections(settings, store.steps))
    grounding = GroundingActivities(databases, store.steps, model.context_tokens)
    stored = StoredWorkActivities(settings, store)
    workflow.logger.workflow_info_on_message = False
    try:
        yield Worker(
            client,
            task_queue=settings.temporal.task_queue,
            workflows=WORKFLOWS,
            activities=[
                *(model.take_turn, model.probe_model, model.choose),
                *(grounding.capture, grounding.judge_draft, grounding.check_connection),
                ReachActivities(databases, store.steps).reach,
                *(stored.check_figures, stored.check_chart, stored.resolve_table, stored.survey, stored.close_run),
                *evaluation_activities(client, settings, store, databases),
            ],
            interceptors=[GuardedActivities()],
            workflow_runner=WORKFLOW_RUNNER,
            max_concurrent_activities=1_000,
            # How soon another worker takes over a dead one's runs, and how soon a cancellation is heard.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
            max_heartbeat_throttle_interval=timedelta(milliseconds=500),
            graceful_shutdown_timeout=_DRAIN,
        )
    finally:
        await databases.close()


async def run_worker(settings: Settings, variables: Mapping[str, str]) -> None:
    """Works until SIGTERM or SIGINT, then lets running steps finish."""
    stopping = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    async with contextlib.AsyncExitStack() as stack:
        store = await open_store(settings)
        stack.push_async_callback(store.close)
        model = ModelActivities(settings.llm, store.steps, tool_schemas())
        stack.push_async_callback(model.close)
        if settings.llm.configured:
            loop.run_in_executor(None, model.warm_up)
        if (client := await _connected(settings, variables, stopping)) is None:
            return
        worker = await stack.enter_async_context(build_worker(client, settings, store, model))
        stack.callback(asyncio.create_task(keep_house(client, store, settings)).cancel)
        async with worker:
            log(logging.INFO, "worker started", task_queue=settings.temporal.task_queue)
            await stopping.wait()


async def _connected(settings: Settings, variables: Mapping[str, str], stopping: asyncio.Event) -> Client | None:
    attempts = 0
    while not stopping.is_set():
        try:
            return await connect(settings, variables)
        except RuntimeError:
            if (attempts := attempts + 1) % 100 == 0:
                log(logging.WARNING, "Temporal does not answer; check TEMPORAL_ADDRESS")
            await asyncio.sleep(0.1)
    return None
