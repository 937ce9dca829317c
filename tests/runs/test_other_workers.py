"""The shared server's API, with runs whose worker is in this process: it has a template or a release of its own."""

import asyncio
import contextlib
import json
import secrets
from dataclasses import replace

import pytest
from temporalio import activity, workflow
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from activities.interceptor import GuardedActivities, heartbeat_s
from agent.records import events as e
from agent.records.ledger import Ledger
from agent.records.spec import RunSpec, owner_key
from agent.run import effects as fx
from agent.run import endings
from agent.templates import TEMPLATES
from evals.rig.product import Run
from tests.agent.test_folds import SPEC
from tests.released.test_replay import replay
from tests.runs.test_history import temporal_of
from tests.support.templates import ASKING
from worker import WORKFLOW_RUNNER
from workflows.effects import HEARTBEAT_TIMEOUT, TASK_TIMEOUT
from workflows.run import RunWorkflow


@activity.defn(name=fx.CLOSE_RUN.name)
async def close_run(closing: fx.Closing) -> None:
    pass


@activity.defn(name=fx.INDEX_HOLD.name)
async def index_hold(holding: fx.Holding) -> None:
    pass


@activity.defn(name=fx.SURVEY.name)
async def vast_survey(request: fx.SurveyRequest) -> fx.Survey:
    return fx.Survey(observations=(), tables=("t" * 3_000_000,), table_count=1)


class OwnWorker:
    """One run on a task queue of its own."""

    def __init__(self, product, client):
        self.client, self.run = client, Run(product, f"arun_{secrets.token_hex(8)}", None)

    def working(self, definition=RunWorkflow, runner=WORKFLOW_RUNNER):
        return Worker(
            self.client,
            task_queue=self.run.id,
            workflows=[definition],
            activities=[close_run, index_hold, vast_survey],
            interceptors=[GuardedActivities()],
            workflow_runner=runner,
        )

    async def start(self, workflow_type):
        return await self.client.start_workflow(
            "Run",
            SPEC.model_copy(update={"run_id": self.run.id, "workflow_type": workflow_type}),
            id=self.run.id,
            task_queue=self.run.id,
            task_timeout=TASK_TIMEOUT,
            memo={"owner": owner_key("analyst")},
        )

    async def answer(self, user="analyst", **body):
        return (await asyncio.to_thread(self.run.request, "POST", "/input", json=body, user=user)).status_code


@pytest.fixture
async def own(product, monkeypatch):
    monkeypatch.setitem(TEMPLATES, ASKING.name, ASKING)
    return OwnWorker(product, await temporal_of(product))


async def test_a_run_waits_for_its_owners_answer_across_a_restart(own):
    async with own.working():
        handle = await own.start(ASKING.name)
        asked = await asyncio.to_thread(own.run.until, "input-requested")
        assert (asked["purpose"], asked["choices"]) == ("question", ["invoiced", "paid"])
        first = asked["requestId"]
        assert [await own.answer(user, requestId=first, text="paid") for user in ("other", "root")] == [404, 404]
        assert await own.answer(requestId="another", text="paid") == 409
        for wrong in ({}, {"text": " "}, {"approved": True}, {"text": "paid", "approved": True}):
            assert await own.answer(requestId=first, **wrong) == 400
    async with own.working():
        twice = await asyncio.gather(*(own.answer(requestId=first, text="paid") for _ in range(2)))
        assert sorted(twice) == [200, 409]
        second = (await asyncio.to_thread(own.run.record))["events"][-1]["requestId"]
        assert await own.answer(requestId=second, approved=False) == 200
        run = await asyncio.to_thread(own.run.finish)
        await handle.result()
    assert await own.answer(requestId=second, approved=True) == 409
    assert run.all("closing-statement")[0]["text"] == "paid: False"
    requests, answers = run.all("input-requested"), run.all("input-given")
    assert [(given["requestId"], given["actor"]["sessionId"]) for given in answers] == [
        (first, "analyst"),
        (second, "analyst"),
    ]
    waited = sum(given["atMs"] - request["atMs"] for request, given in zip(requests, answers, strict=True))
    assert run.record()["budget"]["spend"]["elapsedMs"] == run.end["atMs"] - run.events[0]["atMs"] - waited
    replayed, _ = await replay(await handle.fetch_history())
    assert replayed == await handle.result()


async def test_a_waiting_run_can_be_cancelled(own):
    async with own.working():
        await own.start(ASKING.name)
        await asyncio.to_thread(own.run.until, "input-requested")
        await asyncio.to_thread(own.run.request, "DELETE")
        assert (await asyncio.to_thread(own.run.finish)).end["status"] == "cancelled"


async def record_without_end(run, template):
    while True:
        run.record(e.ClosingStatement(text="\x01é" * 1_000))


async def ask_for_too_much(run, template):
    await run.perform(fx.SURVEY, fx.SurveyRequest(run_id=run.spec.run_id, keys={}), "A vast reply")


async def send_too_much(run, template):
    await run.perform(fx.SURVEY, fx.SurveyRequest(run_id="r" * 3_000_000, keys={}), "A vast request")


@pytest.mark.parametrize("source", [record_without_end, ask_for_too_much, send_too_much])
async def test_what_would_pass_temporals_payload_limit_ends_the_run_with_a_message(own, source):
    TEMPLATES[ASKING.name] = replace(ASKING, source=source)
    async with own.working():
        handle = await own.start(ASKING.name)
        result = await asyncio.wait_for(handle.result(), 30)
        assert await handle.query("entries_after", 0) == result["entries"]
    assert own.run.finish().end["message"] == endings.TOO_LARGE.message


SUMMARY = {"rowCount": 1, "columnNames": ["n"], "elapsedMs": 1}
ARTIFACT = {"correlationId": "r1", "runId": "arun_1", "operationId": "sql.probe", "summary": SUMMARY}
CLAIM = {
    "claim": "There are 7.",
    "evidence": [{"source": "artifact", "correlationId": "r1"}, {"source": "oracle"}],
    "figures": [{"text": "7", "status": "contradicted"}],
}
NEWER_EVENTS = [
    {"kind": "run-started", "mode": "agent"},
    {"kind": "weather-changed", "to": "rain"},
    {"kind": "notice-sent", "notice": "take-an-umbrella"},
    {"kind": "statement-drafted", "stepId": "s", "sql": "SELECT 1"},
    {"kind": "tool-invoked", "stepId": "s", "tool": "probe", "operationId": "sql.probe", "read": {"kind": "probe"}},
    {"kind": "tool-completed", "stepId": "s", "artifact": ARTIFACT},
    {"kind": "report-composed", "claims": [CLAIM]},
]
NEWER_ENDING = {
    "kind": "run-finished",
    "status": "succeeded",
    "stopReason": "rained-off",
    "goalVerdict": {"outcome": "unanswered", "verifier": "later.1", "unmet": ["too-wet"]},
}


@workflow.defn(name="Run")
class NewerRun:
    """Records what a later release might, and ends when it is resumed."""

    def __init__(self):
        self.entries, self.resumed = [], False

    def add(self, kind, event=None):
        now = {"atMs": workflow.time_ns() // 1_000_000}
        self.entries.append({"kind": kind, "seq": len(self.entries) + 1} | ({"event": event | now} if event else now))

    @workflow.run
    async def run(self, spec: RunSpec) -> dict:
        self.entries.append(Ledger(spec).entries[0].wire())
        self.add("handed-to-a-colleague")
        for event in NEWER_EVENTS:
            self.add("event", event)
        await workflow.wait_condition(lambda: self.resumed)
        self.add("event", {"kind": "weather-changed", "to": "sun"})
        self.add("event", NEWER_ENDING)
        return {"spec": spec.wire(), "entries": self.entries}

    @workflow.signal
    def resume(self) -> None:
        self.resumed = True

    @workflow.query
    def entries_after(self, seq: int) -> list:
        return self.entries[seq:]


async def test_a_stream_goes_on_past_what_a_newer_worker_recorded(own):
    def watch():
        with contextlib.closing(own.run.lines()) as lines:
            for line in lines:
                if line.get("event", {}).get("kind") == "report-composed":  # so far, all came from a query
                    assert own.run.request("POST", "/resume").status_code == 200
                if "seq" in line:
                    yield line

    async with own.working(NewerRun, UnsandboxedWorkflowRunner()):
        await own.start("a-later-template")
        lines = await asyncio.to_thread(list, watch())
    assert [line["seq"] for line in lines] == list(range(1, 12))
    assert lines == list(own.run.lines())
    run = own.run.finish()
    assert [line["seq"] for line in lines[1:] if line["event"]["kind"] == "unknown"] == [2, 4, 5, 10]
    assert (run.end["goalVerdict"]["outcome"], run.unmet, run.end.get("stopReason")) == ("unanswered", [], None)
    assert run.all("report-composed")[0]["claims"][0]["figures"] == [{"text": "7", "status": "unsupported"}]
    record = run.record()
    assert (record["events"], record["budget"]["spend"]["statements"]) == (run.events, 1)
    exported = run.request("GET", "/export", params={"format": "markdown"})
    assert (exported.status_code, "There are" in exported.text) == (200, True)
    assert run.request("GET", "/artifacts/r1").status_code == 404
    assert "rain" not in json.dumps(lines)


def test_a_busy_worker_heartbeats_less_for_turns_but_never_for_reads_and_well_within_the_timeout():
    alone, busiest = heartbeat_s("take_turn", 1), heartbeat_s("take_turn", 1_000)
    assert alone == heartbeat_s("reach_database", 1_000) < busiest < HEARTBEAT_TIMEOUT.total_seconds() / 2
