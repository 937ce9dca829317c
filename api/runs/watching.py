"""Follows open runs for streams: one watcher for each run, however many clients watch it."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from temporalio.api.enums.v1 import EventType
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowHistoryEventFilterType

from agent.records.ledger import Ledger
from agent.records.record import RunResult
from agent.records.spec import Actor
from api.errors import ApiError, reaching_temporal
from api.runs.committed import Committed
from api.runs.ledgers import Runs
from api.runs.sharing import Sharing
from api.runs.showing import Showing
from runtime.store.backends import StoreUnavailable
from runtime.store.steps import StepStore
from runtime.transcripts import LIVE_PROSE, Prose

KEEP_ALIVE_S = 15
_PROSE_POLL_S = 0.1
_RETRY_S = 0.5


class Watch:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.prose: tuple[str, str] = ("", "")
        """The attempt that is writing, and its text so far."""
        self.clients = 0
        self.gone = False
        self.changed = asyncio.Event()
        self.task: asyncio.Task[None] | None = None

    def announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()


class Watchers:
    def __init__(self, client: Client, runs: Runs, steps: StepStore, showing: Showing, sharing: Sharing) -> None:
        self._sharing = sharing
        self._client, self._runs, self._steps, self._showing = client, runs, steps, showing
        self._watches: dict[str, Watch] = {}
        self._prose_task: asyncio.Task[None] | None = None

    async def open(self, run_id: str, actor: Actor, after: int = 0) -> AsyncGenerator[dict[str, Any], None]:
        """The stream's lines. Whether the actor may see the run is settled before this returns."""
        watch = self._watches.get(run_id)
        if watch is None or watch.ledger.spec.actor.session_id != actor.session_id:
            described = await self._sharing.readable(run_id, actor)
            if described.status == WorkflowExecutionStatus.RUNNING:
                with reaching_temporal():
                    watch = Watch(Ledger(await self._runs.spec(run_id)))
            else:
                watch = Watch(await self._runs.ledger_of(described))
        return self._lines(watch, after, actor)

    async def _lines(self, watch: Watch, seq: int, reader: Actor) -> AsyncGenerator[dict[str, Any], None]:
        with self._joined(watch) as watch:
            turn, written = "", 0
            while True:
                changed, is_over = watch.changed, watch.ledger.ending is not None or watch.gone
                attempt, text = watch.prose
                fresh = text[written if attempt == turn else 0 :]
                turn, written = attempt, len(text)
                lines = [entry.wire() for entry in await self._showing.entries(watch.ledger, seq, reader)]
                if not await self._sharing.is_still_open(watch.ledger.spec, reader):
                    return
                if fresh and not is_over:
                    yield {"kind": "delta", "text": fresh, "turn": attempt}
                for line in lines:
                    seq = line["seq"]
                    yield line
                if is_over:
                    return
                try:
                    await asyncio.wait_for(changed.wait(), KEEP_ALIVE_S)
                except TimeoutError:
                    yield {"kind": "keep-alive"}

    @contextlib.contextmanager
    def _joined(self, watch: Watch) -> Iterator[Watch]:
        if watch.ledger.ending is not None:
            yield watch
            return
        run_id = watch.ledger.spec.run_id
        watch = self._watches.setdefault(run_id, watch)
        if not watch.clients:
            watch.task = asyncio.create_task(self._follow(watch))
        if self._prose_task is None or self._prose_task.done():
            self._prose_task = asyncio.create_task(self._follow_prose())
        watch.clients += 1
        try:
            yield watch
        finally:
            watch.clients -= 1
            if not watch.clients and watch.task:
                watch.task.cancel()
                del self._watches[run_id]

    async def _follow(self, watch: Watch) -> None:
        try:
            while watch.ledger.ending is None and not watch.gone:
                following = asyncio.create_task(self._follow_steps(watch))
                try:
                    await self._await_ending(watch)
                except ApiError as error:
                    watch.gone = error.status == 404
                    await asyncio.sleep(_RETRY_S)
                except StoreUnavailable:
                    await asyncio.sleep(_RETRY_S)
                finally:
                    following.cancel()
        finally:
            watch.gone = watch.gone or bool(watch.clients)
            watch.announce()

    async def _await_ending(self, watch: Watch) -> None:
        """Has a poll of its own, so that the answer never waits out a pause between polls for steps."""
        spec, closing = watch.ledger.spec, WorkflowHistoryEventFilterType.CLOSE_EVENT
        events = self._runs.handle(spec.run_id).fetch_history_events(wait_new_event=True, event_filter_type=closing)
        with reaching_temporal():
            async for event in events:
                if event.event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
                    payloads = event.workflow_execution_completed_event_attributes.result.payloads
                    watch.ledger.extend((await self._client.data_converter.decode(payloads, [RunResult]))[0].entries)
                    return
        # It was terminated, or reset into a new execution.
        ended = await self._runs.ledger(spec.run_id, spec.actor)
        watch.ledger.extend(ended.entries if ended.ending else ())
        if ended.ending and not watch.ledger.ending:
            watch.ledger.record(ended.ending, ended.ending.at_ms)

    async def _follow_steps(self, watch: Watch) -> None:
        while True:
            try:
                return await self._ask_as_history_grows(watch)
            except ApiError:
                await asyncio.sleep(_RETRY_S)

    async def _ask_as_history_grows(self, watch: Watch) -> None:
        """Long-polls history to learn when to query for new entries. The poll needs no worker and adds no event."""
        run_id, committed = watch.ledger.spec.run_id, Committed()
        history = self._runs.handle(run_id).fetch_history_events(wait_new_event=True)
        while history.current_page is None or history.next_page_token:
            with reaching_temporal():
                await history.fetch_next_page()
            for event in (page := history.current_page or ()):
                committed.note(event)
            if any(event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED for event in page):
                watch.ledger.extend(committed.of(await self._runs.entries_after(run_id, len(watch.ledger.entries))))
                watch.announce()
            # Steps come in bursts, and one poll and one query serve a burst. A busy server waits for longer ones.
            await asyncio.sleep(min(0.08 + 0.02 * len(self._watches), 1))

    async def _follow_prose(self) -> None:
        while self._watches:
            await asyncio.sleep(_PROSE_POLL_S)
            with contextlib.suppress(StoreUnavailable):
                for run_id, live in (await self._steps.across(list(self._watches), LIVE_PROSE, Prose)).items():
                    if (watch := self._watches.get(run_id)) and watch.prose != (live.turn, live.text):
                        watch.prose = (live.turn, live.text)
                        watch.announce()
