"""Which worker took over a run, and how long its work lay idle, read from Temporal's own history."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client


@dataclass(frozen=True)
class Kill:
    pid: int
    at_ms: int


async def takeovers_ms(address: str, namespace: str, run_ids: Iterable[str], kills: Sequence[Kill]) -> list[int]:
    client, found = await Client.connect(address, namespace=namespace), list[int]()
    for run_id in run_ids if kills else ():
        events = (await client.get_workflow_handle(run_id).fetch_history()).events
        found += [waited for kill in kills for waited in _waits_ms(events, kill)]
    return found


async def runs_handed_over(address: str, namespace: str, run_ids: Iterable[str], old_pids: Collection[int]) -> int:
    """How many runs had workflow tasks completed both by one of those workers and by another."""
    client, count = await Client.connect(address, namespace=namespace), 0
    for run_id in run_ids:
        events = (await client.get_workflow_handle(run_id).fetch_history()).events
        workers = {event.workflow_task_completed_event_attributes.identity for event in events} - {""}
        count += {int(identity.partition("@")[0]) in old_pids for identity in workers} == {True, False}
    return count


def _waits_ms(events: Sequence[HistoryEvent], kill: Kill) -> Iterator[int]:
    """Measured on tasks that were due at the kill and whose last attempt began after it, on another worker."""
    due_ms: dict[int, int] = {}
    held_a_workflow_task = False
    for event in events:
        at_ms = due_ms[event.event_id] = event.event_time.ToMilliseconds()
        if event.HasField("activity_task_started_event_attributes"):
            scheduled = event.activity_task_started_event_attributes.scheduled_event_id
        elif event.HasField("workflow_task_started_event_attributes"):
            started = event.workflow_task_started_event_attributes
            if held_a_workflow_task and due_ms[started.scheduled_event_id] > kill.at_ms:
                yield at_ms - kill.at_ms
            held_a_workflow_task = started.identity.startswith(f"{kill.pid}@")
            scheduled = started.scheduled_event_id
        else:
            held_a_workflow_task &= not event.HasField("workflow_task_completed_event_attributes")
            continue
        if due_ms[scheduled] <= kill.at_ms < at_ms:
            yield at_ms - kill.at_ms
