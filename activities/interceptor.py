"""What every activity gets: heartbeats, cancellation only when it is meant, and failures that hold no secret."""

import asyncio
import logging
from typing import Any

from pydantic_core import to_json
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from agent.run.effects import MAX_PAYLOAD_BYTES, TAKE_TURN, TooLarge
from runtime.logs import log
from runtime.store.backends import StoreUnavailable

HEARTBEAT_S = 0.8
"""A cancellation reaches an activity with the reply to its heartbeat, so this bounds how long one takes."""
_SLOWEST_HEARTBEAT_S = 2.0
_HEARTBEATS_A_SECOND = 20


def heartbeat_s(activity_type: str, running: int) -> float:
    """Each heartbeat is a write to Temporal's database, so a busy worker sends fewer for its model turns.

    A read keeps its pace, since the database works on until the read hears that it is cancelled.
    """
    paced_s = min(max(HEARTBEAT_S, running / _HEARTBEATS_A_SECOND), _SLOWEST_HEARTBEAT_S)
    return paced_s if activity_type == TAKE_TURN.name else HEARTBEAT_S


class GuardedActivities(Interceptor):
    def __init__(self) -> None:
        self._running: set[asyncio.Future[Any]] = set()

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Guard(next, self._running)


class _Guard(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, running: set[asyncio.Future[Any]]) -> None:
        super().__init__(next)
        self._running = running

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        work = asyncio.ensure_future(self.next.execute_activity(input))
        self._running.add(work)
        work.add_done_callback(self._running.discard)
        while not work.done():
            try:
                await asyncio.wait([work], timeout=heartbeat_s(activity.info().activity_type, len(self._running)))
            except asyncio.CancelledError:
                # An attempt that Temporal merely lost track of runs on, so that its successor finds it settled.
                details = activity.cancellation_details()
                if details is None or details.cancel_requested or details.worker_shutdown:
                    work.cancel()
            if not work.done() and not activity.info().is_local:
                activity.heartbeat()
        try:
            # Temporal would refuse it, and for a local activity try the workflow task again for ever.
            if len(to_json(work.result())) > MAX_PAYLOAD_BYTES:
                raise ApplicationError("The result is too large.", type=TooLarge.__name__, non_retryable=True)
            return work.result()
        except StoreUnavailable:
            raise ApplicationError("The step store did not answer.", type="StoreUnavailable") from None
        except ApplicationError:
            raise
        except Exception as error:
            log(logging.ERROR, "an activity failed", error=error)
            # An exception's text lands in history, even under a codec.
            raise ApplicationError("See the worker's log.", type=type(error).__name__, non_retryable=True) from None
