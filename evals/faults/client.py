"""A careful client: it repeats a start under one key, and re-attaches to a stream wherever it broke off."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import httpx

from evals.faults.cluster import Cluster
from evals.faults.plan import PlannedRun
from evals.rig.model import Script
from evals.rig.product import Api, Json, Run

_RETRY_S = 0.3
_STOPPING_S = 2


@dataclass
class Seen:
    """All that one client saw of its run."""

    plan: PlannedRun
    script: Script
    child_script: Script
    run_ids: list[str] = field(default_factory=list)
    """One for each acknowledged start. Every start is made at least twice."""
    lines: list[Json] = field(default_factory=list)
    attachments: int = 0
    left_running: bool = False
    record: Json | None = None
    was_cancelled: bool = False
    answers: list[str] = field(default_factory=list)
    """The requests for input whose answer the server acknowledged."""
    children: dict[str, Json | None] = field(default_factory=dict)
    """The record of each run that it delegated to."""

    def events(self, kind: str) -> list[Json]:
        return [line["event"] for line in self.lines if line.get("event", {}).get("kind") == kind]

    @property
    def family(self) -> list[str]:
        """Its own id and its children's."""
        return [*self.run_ids[:1], *(event["runId"] for event in self.events("question-delegated"))]

    @property
    def ending(self) -> Json | None:
        return next(iter(self.events("run-finished")), None)


class Client:
    def __init__(self, cluster: Cluster, seen: Seen, is_late: Callable[[], bool]) -> None:
        self._cluster, self.seen, self._is_late = cluster, seen, is_late
        self._turns = itertools.count(seen.plan.number)
        self.may_answer = threading.Event()
        """The person of a run that is to be struck says nothing until it has been."""
        if not seen.plan.is_struck:
            self.may_answer.set()

    def _attempts(self) -> Iterator[Api]:
        """Yields the replicas in turn, until the exercise's time is up."""
        while not self._is_late():
            yield self._cluster.apis[next(self._turns) % len(self._cluster.apis)]
            time.sleep(_RETRY_S)

    def _ask(self, method: str, path: str, **options: object) -> Json | None:
        """Only an outage is tried again. Any other refusal is a finding."""
        for api in self._attempts():
            with contextlib.suppress(httpx.TransportError):
                if (response := api.request(method, path, "analyst", **options)).status_code != 503:
                    answer: Json = response.raise_for_status().json()
                    return answer
        return None

    def start(self) -> None:
        seen = self.seen
        body = {"mode": "agent", "objective": f"How many parcels? {seen.script.marker}", "connectionId": "target"}
        extra: Json = {"wait": {"interactive": True}, "child": {"connectionIds": ["depot"]}}
        body |= extra.get(seen.plan.kind, {})
        if opened := self._ask("POST", "/runs", json=body, headers={"Idempotency-Key": seen.script.marker}):
            seen.run_ids.append(opened["runId"])

    def cancel(self) -> None:
        self.seen.was_cancelled = True
        self._ask("DELETE", f"/runs/{self.seen.run_ids[0]}")

    def _answer(self, request_id: str) -> None:
        while not (self.may_answer.wait(_RETRY_S) or self._is_late()):
            pass
        body = {"requestId": request_id, "text": self.seen.plan.answer}
        try:
            if self._ask("POST", f"/runs/{self.seen.run_ids[0]}/input", json=body):
                self.seen.answers.append(request_id)
        except httpx.HTTPStatusError as error:
            if error.response.status_code != 409:  # it has ended, or took an answer whose acknowledgement was lost
                raise

    def _record(self, run_id: str) -> Json | None:
        return (self._ask("GET", f"/runs/{run_id}") or {}).get("record")

    def see_through(self) -> None:
        seen = self.seen
        time.sleep(seen.plan.delay_s)
        self.start()
        self.start()
        for api in self._attempts() if seen.run_ids else ():
            self._follow(api)
            if seen.ending:
                seen.left_running = self._is_still_running()
                seen.record = self._record(seen.run_ids[0])
                seen.children = {run_id: self._record(run_id) for run_id in seen.family[1:]}
                return

    def _follow(self, api: Api) -> None:
        seen, had = self.seen, len(self.seen.lines)
        try:
            for line in Run(api, seen.run_ids[0], seen.script).lines(seen.lines[-1]["seq"] if had else 0):
                if "seq" in line:
                    seen.lines.append(line)
                if line.get("event", {}).get("kind") == "input-requested":
                    self._answer(line["event"]["requestId"])
                if line.get("seq") == seen.plan.reattaches_at or self._is_late():
                    break
        except httpx.TransportError:
            pass
        except httpx.HTTPStatusError as error:
            if error.response.status_code != 503:
                raise
        seen.attachments += len(seen.lines) > had

    def _is_still_running(self) -> bool:
        """Whether a read is still running after its run ended. False while the database is down."""
        for wait_s in (0, _STOPPING_S):
            time.sleep(wait_s)
            try:
                if not any(map(self._cluster.busy_sessions, (self.seen.plan.prefix, *self.seen.family))):
                    return False
            except AssertionError:
                return False
        return True
