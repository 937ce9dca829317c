"""What a seed decides: each run's script, when it starts, and which fault strikes in the middle of which statement."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from evals.rig import model

FAULTS = ("worker", "api", "temporal", "store", "database", "model", "cancel")
BUDGET = {"turns": 7, "statements": 3, "deadline": "300s", "statement_timeout": "8s"}
MARKER = re.compile(r"'(mark-\d+-\d+)'")
_STRUCK_SLEEP_S = 6
_WAVE_S = 6


@dataclass(frozen=True)
class PlannedRun:
    number: int
    delay_s: float
    sleeps_s: tuple[float, ...]
    """How long each of its statements takes. Some runs ask for more statements and turns than they may have."""
    thinks_s: float
    reattaches_at: int
    """The entry after which its client hangs up and goes to the other replica, whatever else happens."""

    @property
    def prefix(self) -> str:
        return f"mark-{self.number}-"

    def steps(self) -> list[model.Step]:
        # A literal, since the guard sends bare names to the server too, as parameters of its own queries.
        reads = [
            model.query(f"SELECT '{self.prefix}{n}' AS mark, count(*) AS parcels FROM parcels, pg_sleep({sleep_s})")
            for n, sleep_s in enumerate(self.sleeps_s)
        ]
        steps: list[model.Step] = [*reads, _report]
        return [model.after(self.thinks_s, step) for step in steps]


def _report(request: model.Request) -> model.Reply:
    if not (results := model.artifacts(request)):
        return model.Reply("Nothing could be read.")
    return model.call("compose_report", claims=[{"claim": "There are 50 parcels.", "evidence": model.citing(*results)}])


@dataclass(frozen=True)
class Wave:
    """The fault strikes while the first statement of `struck` runs, with the `others` starting around it."""

    fault: str
    outage_s: float
    struck: PlannedRun
    others: tuple[PlannedRun, ...]


def waves_of(seed: int, runs: int, faults: Sequence[str]) -> list[Wave]:
    chance = random.Random(seed)

    def ordinary(number: int) -> PlannedRun:
        statements = (2, 1, 9, 3, 2, 5, 1, 2)[number % 8]
        sleeps_s = tuple(round(chance.uniform(0, 0.6), 2) for _ in range(statements))
        return PlannedRun(number, chance.uniform(0, _WAVE_S), sleeps_s, chance.uniform(0, 0.5), chance.randint(1, 8))

    waves = []
    for position, fault in enumerate(chance.sample(faults, len(faults))):
        first, *rest = range(position, runs, len(faults))
        struck = PlannedRun(first, chance.uniform(0, _WAVE_S / 3), (_STRUCK_SLEEP_S, 0), 0, 2)
        waves.append(Wave(fault, chance.uniform(1, 3), struck, tuple(map(ordinary, rest))))
    return waves
