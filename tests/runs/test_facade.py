import json
import re
import sqlite3
from contextlib import closing

import pytest

from api.routes import ENDPOINTS
from evals.rig.model import Reply, passes_the_probe, query, report
from tests.runs.estate import BY_COUNTRY, ORDERS, Gate

GOOD = {"mode": "agent", "objective": "How many?", "connectionId": "shop"}


@pytest.fixture(scope="module")
def finished(estate):
    return estate.run("shop", query(ORDERS), report("There are 1800 orders."))


@pytest.mark.parametrize("endpoint", ENDPOINTS, ids=lambda endpoint: f"{endpoint.method} {endpoint.path}")
def test_every_route_needs_a_token_and_a_run_is_its_owners_alone(estate, finished, endpoint):
    def path(run_id):
        return re.sub(
            r"\{\w+\}", "x", endpoint.path.replace("{runId}", run_id).replace("{correlationId}", finished.artifact())
        )

    assert estate.request(endpoint.method, path(finished.id), None).status_code == 401
    assert (
        estate.request(endpoint.method, path(finished.id), headers={"authorization": "Bearer wrong"}).status_code == 401
    )
    if "{runId}" in endpoint.path:
        cases = [(finished.id, "other"), (finished.id, "root"), ("arun_unknown", "analyst"), ("x' OR '1", "analyst")]
        answers = [estate.request(endpoint.method, path(run_id), user) for run_id, user in cases]
        assert {(answer.status_code, answer.text) for answer in answers} == {(404, '{"error":"There is no such run."}')}


@pytest.mark.parametrize(
    "change",
    [
        {"mode": "write"},
        {"objective": " "},
        {"objective": "x" * 4001},
        {"objective": "\ud800"},
        {"workflowType": "checkup"},
        {"autoExecute": True},
        {"autoExecute": "yes", "workflowType": "data-analysis"},
        {"connection_id": "shop"},
        {"connectionId": "secret"},
        {"connectionId": "documents"},
        {"tier": "huge"},
    ],
    ids=ascii,
)
def test_a_bad_start_is_refused_before_a_run_exists(estate, change):
    answer = estate.request("POST", "/runs", "other", content=json.dumps(GOOD | change))
    assert answer.status_code == 400
    assert answer.json()["error"]
    assert estate.request("GET", "/runs", "other").json() == {"conversations": [], "nextCursor": None}


def test_a_body_over_the_limit_is_refused_however_it_is_sent(estate):
    body = json.dumps(GOOD | {"objective": "x" * 66_000}).encode()
    assert estate.request("POST", "/runs", content=body).status_code == 413
    assert estate.request("POST", "/runs", content=iter([body[:40_000], body[40_000:]])).status_code == 413


def test_connections_follow_roles_and_hold_no_address(estate):
    listed = estate.request("GET", "/connections")
    by_id = {connection["id"]: connection for connection in listed.json()["connections"]}
    assert "secret" not in by_id
    assert "secret" in estate.request("GET", "/connections", "root").text
    assert by_id["documents"]["workflows"] == ["operations", "checkup"]
    assert "127.0.0.1" not in listed.text
    body = {"name": "mine", "settings": {"url": "/etc/passwd"}}
    assert estate.request("POST", "/connections", "root", json=body).status_code == 403


def test_a_stream_reattaches_from_any_seq(estate):
    gate = Gate()
    run = estate.start("shop", query(ORDERS), gate.holding(report()))
    run.until("tool-completed")
    joined = run.lines(after=3)
    first = next(joined)
    gate.opened.set()
    rest, whole = [first, *joined], list(run.lines())
    assert [line["seq"] for line in whole] == list(range(1, len(whole) + 1))
    assert rest == whole[3:]
    assert list(run.lines(after=len(whole))) == []
    events = run.request(
        "GET", "/stream", headers={"accept": "text/event-stream", "last-event-id": str(len(whole) - 1)}
    )
    assert events.text == f"id: {len(whole)}\ndata: {json.dumps(whole[-1], separators=(',', ':'))}\n\n"


def test_a_follow_up_carries_the_last_report_or_declines(estate, finished):
    second = estate.run("shop", query(BY_COUNTRY), report(), previousRunId=finished.id)
    assert "Found: There are 1800 orders." in second.script.told(0)
    assert second.record()["thread"]["threadId"] == finished.id
    for connection, user, previous in (
        ("hostile", "analyst", finished.id),
        ("shop", "root", finished.id),
        ("shop", "analyst", "?"),
    ):
        declined = estate.run(connection, Reply("So."), user=user, previousRunId=previous)
        assert declined.record()["thread"]["declined"] == "unavailable"
        assert "1800 orders" not in declined.script.told(0)


def test_history_pages_hold_each_conversation_once(estate):
    first, second, third = (estate.run("shop", Reply("So.")).id for _ in range(3))
    later = estate.run("shop", query(ORDERS), report(), previousRunId=first).id
    page = estate.request("GET", "/runs", params={"limit": 2}).json()
    following = estate.request("GET", "/runs", params={"limit": 1, "cursor": page["nextCursor"]}).json()
    listed = [
        [(s["runId"], s["answered"]) for s in c["steps"]] for c in page["conversations"] + following["conversations"]
    ]
    assert listed == [[(first, False), (later, True)], [(third, False)], [(second, False)]]


def test_a_repeated_start_gives_the_same_run(estate):
    keyed = {"headers": {"idempotency-key": "once"}}
    ids = {estate.request("POST", "/runs", json=GOOD, **keyed).json()["runId"] for _ in range(2)}
    assert len(ids) == 1
    assert estate.request("POST", "/runs", json=GOOD | {"objective": "Another?"}, **keyed).status_code == 409
    assert estate.request("POST", "/runs", "root", json=GOOD, **keyed).json()["runId"] not in ids


def test_a_light_checkup_is_not_passed_off_as_a_deep_one(estate):
    keyed, body = {"headers": {"idempotency-key": "checkup"}}, {"connectionId": "shop"}
    assert estate.request("POST", "/checkups", "root", json=body, **keyed).status_code == 202
    assert estate.request("POST", "/checkups", "root", json=body | {"deep": True}, **keyed).status_code == 409


@pytest.mark.parametrize(
    ("reply", "expected"),
    [(Reply("operations"), ["operations", "classified"]), (Reply(status=500), ["investigation", "unclassified"])],
)
def test_classification_never_fails(estate, reply, expected):
    estate.model.otherwise = lambda _: reply
    try:
        assert (
            list(estate.request("POST", "/classify", json={"objective": "Who is blocked?"}).json().values()) == expected
        )
    finally:
        estate.model.otherwise = passes_the_probe


def test_a_recheck_shows_what_changed(estate):
    run = estate.run("changing", query("SELECT sum(n) AS total FROM t"), report("The total is 12."))
    assert run.request("POST", "/recheck").json()["holds"]
    with closing(sqlite3.connect(estate.folder / "changing.sqlite")) as database, database:
        database.execute("INSERT INTO t VALUES (30)")
    rechecked = run.request("POST", "/recheck").json()
    assert (rechecked["holds"], rechecked["claims"][0]["status"]) == (False, "no-longer-holds")
    assert (rechecked["reads"][0]["rowsRemoved"], rechecked["reads"][0]["rowsAdded"]) == (
        [{"total": 12}],
        [{"total": 42}],
    )
    assert len(run.script.requests) == 2
    assert run.request("GET", f"/artifacts/{run.artifact()}").json()["result"]["rows"] == [{"total": 12}]


def test_what_was_sent_is_what_the_model_received(finished):
    sent = finished.request("GET", "/sent").json()["requests"]
    assert [[m.get("content") for m in request["messages"]] for request in sent] == [
        [m.get("content") for m in request["messages"]] for request in finished.script.requests
    ]


def test_an_erased_run_is_gone_with_its_results(estate):
    gate = Gate()
    run = estate.start("shop", query(ORDERS), gate.holding(report()))
    gate.await_arrival()
    assert run.request("POST", "/erase").status_code == 409
    gate.opened.set()
    assert run.finish().request("POST", "/erase").status_code == 200
    assert run.request("GET").status_code == 404
    assert run.id not in estate.request("GET", "/runs").text
    with closing(sqlite3.connect(estate.data / "steps.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM steps WHERE scope = ?", [run.id]).fetchone() == (0,)
