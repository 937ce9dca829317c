"""What a seed decides: each run's script, when it starts, and which fault strikes at which moment of which run."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from evals.rig import model

Kind = Literal["statement", "probe", "wait", "child"]
"""What sets a run apart, which is also the moment at which a fault strikes it."""

FAULTS = ("worker", "api", "temporal", "store", "database", "model", "cancel")
ROLLOUT = "rollout"
KINDS: tuple[Kind, ...] = ("statement", "probe", "wait", "child")
BUDGET = {"turns": 7, "statements": 3, "deadline": "300s", "statement_timeout": "8s"}
MARKER = re.compile(r"'(mark-\d+-\d+)'")
STRUCK_SLEEP_S = 6
_WAVE_S = 6


@dataclass(frozen=True)
class PlannedRun:
    number: int
    kind: Kind
    delay_s: float
    sleeps_s: tuple[float, ...]
    """How long each of its statements takes. Some runs ask for more statements and turns than they may have."""
    thinks_s: float
    reattaches_at: int
    """The entry after which its client hangs up and goes to the other replica, whatever else happens."""
    is_struck: bool = False

    @property
    def prefix(self) -> str:
        return f"mark-{self.number}-"

    @property
    def answer(self) -> str:
        """What its person says, if asked."""
        return f"Those of depot {self.number}."

    def steps(self, child_marker: str) -> list[model.Step]:
        """The question that it delegates holds `child_marker`."""
        if self.kind == "child":
            return self._paced(model.call("delegate", connection="depot", question=f"How many? {child_marker}"))
        asking = [model.call("ask_user", question="Which parcels?")] if self.kind == "wait" else []
        return self._paced(*asking, *self._reads())

    def child_steps(self) -> list[model.Step]:
        return self._paced(*self._reads())

    def _reads(self) -> list[model.Reply]:
        # A literal, since the guard sends bare names to the server too, as parameters of its own queries.
        statements = [
            f"SELECT '{self.prefix}{n}' AS mark, count(*) AS parcels FROM parcels, pg_sleep({sleep_s})"
            for n, sleep_s in enumerate(self.sleeps_s)
        ]
        if self.kind == "probe":
            scans = "slow_scans" if self.is_struck else "scans"
            statements[0] = (
                f"SELECT '{self.prefix}0' AS mark, sum(p.id) AS total "
                f"FROM parcels p JOIN {scans} s ON s.parcel_id = p.id"
            )
        return [model.query(sql) for sql in statements]

    def _paced(self, *calls: model.Reply) -> list[model.Step]:
        steps: list[model.Step] = [*calls, _report]
        return [model.after(self.thinks_s, step) for step in steps]


def _report(request: model.Request) -> model.Reply:
    if not (results := model.artifacts(request)):
        return model.Reply("Nothing could be read.")
    claim = {"claim": "There are 50 parcels.", "evidence": model.citing(results[-1])}
    return model.call("compose_report", claims=[claim])


@dataclass(frozen=True)
class Wave:
    """The fault strikes `struck` at the moment of its kind, with the `others` starting around it."""

    fault: str
    outage_s: float
    struck: PlannedRun
    others: tuple[PlannedRun, ...]


def waves_of(seed: int, runs: int, faults: Sequence[str]) -> list[Wave]:
    """A rollout comes first. Each time that a fault comes again, it strikes the next kind of run."""
    chance = random.Random(seed)

    def ordinary(number: int, kinds: Sequence[Kind]) -> PlannedRun:
        statements = chance.choice((2, 1, 9, 3, 2, 5, 1, 2))
        sleeps_s = tuple(round(chance.uniform(0, 0.6), 2) for _ in range(statements))
        delay_s, thinks_s = chance.uniform(0, _WAVE_S), chance.uniform(0, 0.5)
        return PlannedRun(number, chance.choice(kinds), delay_s, sleeps_s, thinks_s, chance.randint(1, 8))

    next_kind = Counter({fault: chance.randrange(len(KINDS)) for fault in FAULTS if fault != "worker"})
    waves = []
    for position, fault in enumerate(sorted(chance.sample(faults, len(faults)), key=lambda name: name != ROLLOUT)):
        first, *rest = range(position, runs, len(faults))
        kinds = KINDS[:2] if fault == ROLLOUT else KINDS  # an old release may be unable to ask or to delegate
        struck = replace(
            ordinary(first, [KINDS[next_kind[fault] % len(KINDS)]]),
            delay_s=chance.uniform(0, _WAVE_S / 3),
            sleeps_s=(STRUCK_SLEEP_S, 0),
            thinks_s=0,
            is_struck=True,
        )
        next_kind[fault] += 1
        waves.append(Wave(fault, chance.uniform(1, 3), struck, tuple(ordinary(number, kinds) for number in rest)))
    return waves
