"""A small seeded fault run, and proof that each of its checks can fail. Time bounds are left to the command."""

import asyncio
import copy
from dataclasses import replace

import asyncpg
import pytest

from evals.faults.checks import executions, violations
from evals.faults.exercise import Exercise
from evals.faults.plan import FAULTS, waves_of


@pytest.fixture(scope="module")
def findings(cluster):
    return Exercise(cluster, seed=7, within_s=900).run(2 * len(FAULTS), FAULTS)


def test_every_promise_holds_through_every_fault(findings):
    assert findings.violations == []
    assert set(findings.struck) == set(FAULTS)
    assert len(findings.events("run-finished")) == 2 * len(FAULTS)
    assert "indeterminate" in [event["refusal"]["class"] for event in findings.events("tool-refused")]
    assert findings.takeovers_ms and findings.events("model-failed")


def test_a_seed_fixes_the_plan():
    assert waves_of(1, 20, FAULTS) == waves_of(1, 20, FAULTS) != waves_of(2, 20, FAULTS)


def test_each_check_can_fail(findings):
    seen = next(seen for seen in findings.seen if any(e["kind"] == "tool-completed" for e in seen.record["events"]))
    prefix, rewritten = seen.plan.prefix, copy.deepcopy(seen.record)
    rewritten["events"][0]["atMs"] += 1

    def broken(executed=findings.executed, **changes):
        return {promise for promise, _ in violations(replace(seen, **changes), executed)}

    assert "no statement runs twice" in broken({**findings.executed, f"{prefix}0": 2}) & broken({})
    assert broken({f"{prefix}{n}": 1 for n in range(9)}) == {"no budget is exceeded"}
    for changes in ({"lines": seen.lines[1:]}, {"lines": [seen.lines[0], *seen.lines]}, {"record": rewritten}):
        assert broken(**changes) == {"no stream has a gap or a repeat"}
    assert broken(lines=seen.lines[:-1]) == {"every acknowledged run ends"}
    assert broken(left_running=True) == {"nothing is left running"}
    assert broken(run_ids=["arun_a", "arun_b"]) == {"a repeated start gives the same run"}


def test_the_servers_log_counts_a_statement_as_often_as_it_was_sent(cluster):
    sent = "SELECT\n'mark-999999-0' FROM parcels WHERE 1 / (id - 1) > 0"
    for _ in range(2):
        with pytest.raises(asyncpg.DivisionByZeroError):
            asyncio.run(send(cluster.target.url(database="parcels"), sent))
    assert executions(cluster.target.log.read_text())["mark-999999-0"] == 2


async def send(url, statement):
    connection = await asyncpg.connect(url)
    try:
        await connection.fetch(statement)
    finally:
        await connection.close()
