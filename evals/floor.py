"""The least that a durable run can take: a workflow with a run's ten activities, which do nothing but the model's wait.

It holds none of dbsleuth's code, and nobody watches it.
"""

import asyncio
import secrets
import time
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

_QUEUE = "floor"


@activity.defn
async def wait(seconds: float) -> None:
    await asyncio.sleep(seconds)


@workflow.defn
class Bare:
    @workflow.run
    async def run(self, waits_s: list[float]) -> None:
        for seconds in waits_s:
            await workflow.execute_activity(wait, seconds, start_to_close_timeout=timedelta(minutes=1))


async def bare_times(address: str, turns: int, think_s: float, at_once: int, rounds: int) -> list[float]:
    """Each run's seconds. As in ours, one activity comes before each turn."""
    client = await Client.connect(address)

    async def timed(think_s: float) -> float:
        began = time.monotonic()
        await client.execute_workflow(Bare.run, [0, think_s] * turns, id=secrets.token_hex(8), task_queue=_QUEUE)
        return time.monotonic() - began

    runner = UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue=_QUEUE, workflows=[Bare], activities=[wait], workflow_runner=runner):
        await timed(0)
        return [took for _ in range(rounds) for took in await asyncio.gather(*(timed(think_s) for _ in range(at_once)))]
