"""A small seeded fault run, and proof that each of its checks can fail. Time bounds are left to the command."""

import asyncio
import copy
from dataclasses import replace

import asyncpg
import pytest

from evals.faults.checks import executions, probes_sent, rollout_violations, schedule_violations, violations
from evals.faults.exercise import Exercise
from evals.faults.plan import FAULTS, KINDS, ROLLOUT, waves_of


@pytest.fixture(scope="module")
def findings(cluster):
    return Exercise(cluster, seed=7, within_s=900).run(2 * len(FAULTS), FAULTS)


def test_every_promise_holds_through_every_fault(findings):
    assert findings.violations == []
    assert {fault for fault, _ in findings.struck} == set(FAULTS)
    assert {kind for _, kind in findings.struck} == set(KINDS)
    assert len(findings.events("run-finished")) == 2 * len(FAULTS)
    assert "indeterminate" in [event["refusal"]["class"] for event in findings.events("tool-refused")]
    assert findings.takeovers_ms and findings.events("model-failed")


def test_a_seed_fixes_the_plan():
    assert waves_of(1, 20, FAULTS) == waves_of(1, 20, FAULTS) != waves_of(2, 20, FAULTS)


def test_a_rollout_comes_first_and_four_dead_workers_meet_every_kind_of_run():
    waves = waves_of(1, 20, [*FAULTS, ROLLOUT, *["worker"] * 3])
    assert waves[0].fault == ROLLOUT
    assert sorted(wave.struck.kind for wave in waves if wave.fault == "worker") == sorted(KINDS)


def checker(findings, is_wanted):
    """A run that is wanted, and what gives the promises that it would break with other evidence."""
    seen = next(seen for seen in findings.seen if not seen.was_cancelled and is_wanted(seen))

    def broken(executed=findings.executed, probes=findings.probes, **changes):
        return {promise for promise, _ in violations(replace(seen, **changes), executed, probes)}

    return seen, broken


def test_each_check_can_fail(findings):
    seen, broken = checker(findings, lambda seen: seen.events("tool-completed"))
    prefix, rewritten = seen.plan.prefix, copy.deepcopy(seen.record)
    rewritten["events"][0]["atMs"] += 1

    assert "no statement runs twice" in broken({**findings.executed, f"{prefix}0": 2}) & broken({})
    assert broken({f"{prefix}{n}": 1 for n in range(9)}) == {"no budget is exceeded"}
    for changes in ({"lines": seen.lines[1:]}, {"lines": [seen.lines[0], *seen.lines]}, {"record": rewritten}):
        assert broken(**changes) == {"no stream has a gap or a repeat"}
    assert broken(lines=seen.lines[:-1]) == {"every acknowledged run ends"}
    assert broken(left_running=True) == {"nothing is left running"}
    assert broken(run_ids=[seen.run_ids[0], "arun_b"]) == {"a repeated start gives the same run"}


def test_the_check_of_probes_can_fail(findings):
    def was_probed(seen):
        return any(review.get("probes") and not review.get("reason") for review in seen.events("statement-reviewed"))

    _, broken = checker(findings, was_probed)
    doubled = {run_id: sent + sent for run_id, sent in findings.probes.items()}
    assert broken(probes=doubled) == broken(probes={}) == {"no probe runs twice"}


def test_the_check_of_answers_can_fail(findings):
    seen, broken = checker(findings, lambda seen: seen.events("input-given") and seen.events("tool-invoked"))
    without = seen.record | {"events": [event for event in seen.record["events"] if event["kind"] != "input-given"]}
    untold = replace(seen.script, requests=[{"messages": [{"role": "tool", "content": "Nothing."}]}])
    assert "no answer of a person is lost" in broken(record=without) & broken(script=untold)


def test_the_check_of_children_can_fail(findings):
    seen, broken = checker(findings, lambda seen: seen.children)
    unfinished = [line for line in seen.lines if line.get("event", {}).get("kind") != "delegate-finished"]
    assert "a child runs once, and ends" in broken(children={}) & broken(lines=unfinished)


def test_the_checks_of_a_schedule_and_of_a_rollout_can_fail(findings):
    firings = findings.firings
    for results in (firings.results[1:], [*firings.results, firings.results[0]]):
        assert list(schedule_violations(replace(firings, results=results), findings.probes))
    assert list(schedule_violations(firings, {firings.results[0]["runId"]: {"SELECT count(*) FROM parcels": 2}}))

    cut_off = [
        s for s in findings.seen if any(e["refusal"]["class"] == "indeterminate" for e in s.events("tool-refused"))
    ]
    assert not list(rollout_violations([], crossed=1))
    assert list(rollout_violations([], crossed=0)) and list(rollout_violations(cut_off, crossed=1))


def test_the_servers_log_counts_a_probe_as_often_as_it_was_sent(cluster):
    probe = "/* dbsleuth run=arun_twice */ SELECT count(*) FROM scans"
    for _ in range(2):
        asyncio.run(send(cluster.target.url(database="parcels"), probe))
    assert probes_sent(cluster.target.log.read_text())["arun_twice"] == {probe: 2}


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
