"""A checkup that Temporal's clock starts every minute, through all the faults."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import httpx
from temporalio.client import Client
from temporalio.service import RPCError

from evals.faults.cluster import NAMESPACE
from evals.rig.processes import wait_until
from evals.rig.product import Api, Json
from runtime.clock import now_ms

_NAME, _EVERY_MS = "by-the-clock", 60_000
_MARGIN_MS = 10_000
_PATIENCE_S = 150


@dataclass(frozen=True)
class Firings:
    due: int
    """How many minutes began while the schedule stood."""
    skipped: int
    """How many of them began while the last checkup was still open, as it can be through an outage."""
    results: list[Json]


def schedule_checkup(api: Api, temporal_address: str) -> Callable[[], Firings]:
    """Returns what removes the schedule again, once it has been due and has caught up."""
    wait_until(_is_mid_minute, "middle of a minute")
    body = {"name": _NAME, "everySeconds": _EVERY_MS // 1000, "checkup": "target"}
    first_minute = api.request("POST", "/schedules", json=body).raise_for_status().json()["createdAtMs"] // _EVERY_MS

    def firings() -> Firings:
        due = now_ms() // _EVERY_MS - first_minute
        listed = api.request("GET", "/checkups", params={"schedule": _NAME})
        return Firings(due, asyncio.run(_skipped(temporal_address)), listed.raise_for_status().json()["checkups"])

    def caught_up() -> bool:
        with contextlib.suppress(httpx.HTTPError, RPCError):
            return 0 < (found := firings()).due <= len(found.results) + found.skipped and _is_mid_minute()
        return False

    def remove() -> Firings:
        with contextlib.suppress(TimeoutError):  # the check says what is missing
            wait_until(caught_up, "scheduled checkup", _PATIENCE_S)
        found = firings()
        api.request("DELETE", f"/schedules/{_NAME}").raise_for_status()
        return found

    return remove


async def _skipped(address: str) -> int:
    client = await Client.connect(address, namespace=NAMESPACE)
    own = [client.get_schedule_handle(one.id) async for one in await client.list_schedules() if one.id.endswith(_NAME)]
    return sum([(await handle.describe()).info.num_actions_skipped_overlap for handle in own])


def _is_mid_minute() -> bool:
    """Near a minute's start, it is unclear whether the schedule stood in time for it."""
    return now_ms() % _EVERY_MS < _EVERY_MS - _MARGIN_MS
