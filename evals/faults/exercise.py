"""Sends the waves of runs, strikes in the middle of each, and gathers the evidence."""

import asyncio
import contextlib
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from evals.faults.checks import executions, probes_sent, rollout_violations, schedule_violations, violations
from evals.faults.client import Client, Seen
from evals.faults.cluster import NAMESPACE, Cluster, Process
from evals.faults.plan import ROLLOUT, STRUCK_SLEEP_S, Kind, PlannedRun, Wave, waves_of
from evals.faults.schedule import Firings, schedule_checkup
from evals.faults.takeover import Kill, runs_handed_over, takeovers_ms
from evals.rig import model
from evals.rig.processes import wait_until
from evals.rig.product import Json
from runtime.clock import now_ms


@dataclass(frozen=True)
class Findings:
    seen: list[Seen]
    executed: Counter[str]
    probes: dict[str, Counter[str]]
    violations: list[tuple[str, str]]
    struck: Counter[tuple[str, Kind]]
    """The faults that came as planned, each with its moment."""
    takeovers_ms: list[int]
    firings: Firings
    crossed: int
    """How many runs both releases worked on."""
    loads: list[float]

    def events(self, kind: str) -> list[Json]:
        return [event for seen in self.seen for event in (seen.record or {}).get("events", ()) if event["kind"] == kind]


class Exercise:
    def __init__(self, cluster: Cluster, seed: int, within_s: float, say: Callable[[str], object] = print) -> None:
        self._cluster, self._seed, self._say = cluster, seed, say
        self._deadline, self._chance = time.monotonic() + within_s, random.Random(seed)
        self._seen: list[Seen] = []
        self._following: list[Future[None]] = []
        self._kills: list[Kill] = []
        self._struck = Counter[tuple[str, Kind]]()
        self._model_is_down = False
        self._rolled_out: list[Seen] = []

    def run(self, runs: int, faults: Sequence[str]) -> Findings:
        """With `ROLLOUT` among the faults, the cluster must have been started on an earlier release."""
        cluster, loads = self._cluster, []
        first_pids = [worker.popen.pid for worker in cluster.workers]
        remove_schedule = schedule_checkup(cluster.apis[0], cluster.address)
        with ThreadPoolExecutor(runs) as self._pool:
            try:
                for wave in waves_of(self._seed, runs, faults):
                    (self._roll_out if wave.fault == ROLLOUT else self._strike)(wave)
                    loads.append(os.getloadavg()[0])
                for client in self._following:
                    client.result()
            finally:
                self._deadline = 0
        firings, log = remove_schedule(), cluster.target.log.read_text()
        executed, probes = executions(log), probes_sent(log)
        broken = [
            (promise, f"run {seen.plan.number} {seen.run_ids[:1]}: {how}")
            for seen in self._seen
            for promise, how in violations(seen, executed, probes)
        ]
        broken += schedule_violations(firings, probes)
        crossed = asyncio.run(runs_handed_over(cluster.address, NAMESPACE, _ids(self._rolled_out), first_pids))
        broken += rollout_violations(self._rolled_out, crossed) if ROLLOUT in faults else ()
        if sessions := cluster.busy_sessions():
            broken.append(("nothing is left running", f"{len(sessions)} sessions are busy at the end"))
        waits = asyncio.run(takeovers_ms(cluster.address, NAMESPACE, _ids(self._seen), self._kills))
        return Findings(self._seen, executed, probes, broken, self._struck, waits, firings, crossed, loads)

    def _send(self, plan: PlannedRun, held_until: threading.Event | None = None) -> tuple[Client, Future[None]]:
        """Starts the run. The model keeps back its second turn until the event, if there is one."""
        play = self._cluster.model.play
        child_script = play(*map(self._fallible, plan.child_steps()))
        steps = plan.steps(child_script.marker)
        if held_until:
            steps[1] = model.after(held_until.wait, steps[1])
        self._seen.append(seen := Seen(plan, play(*map(self._fallible, steps)), child_script))
        client = Client(self._cluster, seen, lambda: time.monotonic() > self._deadline)
        self._following.append(ended := self._pool.submit(client.see_through))
        return client, ended

    def _fallible(self, step: model.Step) -> model.Step:
        def hang_up() -> None:
            raise ConnectionAbortedError

        def reply(request: model.Request) -> model.Reply:
            if self._model_is_down:
                broken_off = model.Reply("The answer is", before_end=hang_up)
                return self._chance.choice([model.Reply(status=503), model.Reply(status=429), broken_off])
            return step(request) if callable(step) else step

        return reply

    def _await_moment(self, wave: Wave, seen: Seen, ended: Future[None]) -> Process | None:
        """Returns the worker that has the struck run's work, or None if the run ended before its moment was seen."""
        cluster, kind = self._cluster, wave.struck.kind

        def worker() -> Process | None:
            if not seen.run_ids:
                return None
            if kind == "wait":
                return cluster.worker_that_began(seen.run_ids[0]) if seen.events("input-requested") else None
            if kind == "probe":
                return cluster.worker_sleeping_in(seen.run_ids[0], without=wave.struck.prefix)
            return cluster.worker_sleeping_in(wave.struck.prefix)

        found = wait_until(lambda: worker() or ended.done(), kind, self._deadline - time.monotonic())
        if not isinstance(found, Process):
            self._say(f"{wave.fault}: the {kind} of run {wave.struck.number} was never seen")
            return None
        self._say(f"{wave.fault}: strikes during the {kind} of run {wave.struck.number}")
        self._struck[wave.fault, kind] += 1
        return found

    def _roll_out(self, wave: Wave) -> None:
        """As the runbook says: migrate, then replace the API replicas and the workers, one at a time.

        Half of the runs are open throughout. The other half begin while a worker of each release is running.
        """
        cluster, done, half = self._cluster, threading.Event(), len(wave.others) // 2
        try:
            held = [self._send(plan, done)[0].seen for plan in wave.others[:half]]
            wait_until(lambda: all(len(seen.script.requests) > 1 for seen in held), "held turns")
            cluster.migrate(cluster.variables)
            for replica in cluster.replicas:
                cluster.replace(replica)
            client, ended = self._send(wave.struck)
            first = self._await_moment(wave, client.seen, ended) or cluster.workers[0]
            cluster.replace(first)
            for plan in wave.others[half:]:
                self._send(plan)
            time.sleep(max((plan.delay_s for plan in wave.others[half:]), default=0))
            cluster.replace(next(worker for worker in cluster.workers if worker is not first))
        finally:
            done.set()
        for following in self._following:
            following.result()
        self._rolled_out = [*self._seen]

    def _strike(self, wave: Wave) -> None:
        """Returns with everything running again, so that one fault is measured at a time."""
        cluster, (client, ended) = self._cluster, self._send(wave.struck)
        for plan in wave.others:
            self._send(plan)
        if (worker := self._await_moment(wave, client.seen, ended)) is None:
            return

        def cycle(stop: Callable[[], object], start: Callable[[], object], outage_s: float = wave.outage_s) -> None:
            stop()
            client.may_answer.set()
            time.sleep(outage_s)
            start()

        match wave.fault:
            case "worker":
                worker.kill()
                self._kills.append(Kill(worker.popen.pid, now_ms()))
                client.may_answer.set()
                ended.result()  # so that it is the other worker that takes over
                worker.start()
            case "api":
                cycle((replica := self._chance.choice(cluster.replicas)).kill, replica.start)
            case "temporal":
                cycle(cluster.temporal.kill, cluster.temporal.start)
                cluster.wait_for_temporal()
            case "store":  # it comes back only after the statement has its result to store
                cycle(cluster.store.stop, cluster.store.start, STRUCK_SLEEP_S + wave.outage_s)
            case "database":
                cycle(cluster.target.stop, cluster.target.start)
            case "model":
                scripts = (client.seen.script, client.seen.child_script)
                self._model_is_down, asked = True, sum(len(script.requests) for script in scripts)
                client.may_answer.set()
                with contextlib.suppress(TimeoutError):
                    wait_until(lambda: sum(len(script.requests) for script in scripts) > asked, "model request", 60)
                time.sleep(wave.outage_s)
                self._model_is_down = False
            case "cancel":
                client.cancel()
                client.may_answer.set()
        for process in (*cluster.workers, *cluster.replicas):
            process.wait_until_ready()
        ended.result()


def _ids(runs: Sequence[Seen]) -> list[str]:
    return [run_id for seen in runs for run_id in seen.family]
