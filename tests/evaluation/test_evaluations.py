"""Evaluations on the shared server."""

import json
import threading

import pytest

from agent.evaluation.cases import Case
from agent.records.record import RunRecord
from cli.evaluation.adding import case_from
from evals.rig.model import Reply, after, artifacts, call, citing, query, report
from evals.suites.histories import histories
from tests.evaluation.driving import (
    COUNT,
    dbsleuth,
    evaluate,
    eventually,
    finished,
    outcomes,
    read,
    script_of,
    scripted,
    start,
)
from tests.evaluation.models import CASES, good

NOBODY = "SELECT name FROM customer WHERE id < 0"


def test_a_true_claim_that_answers_another_question_lowers_the_ticks_precision(product):
    kinds = "SELECT count(DISTINCT category) AS categories FROM product"
    steps = query(kinds), report("There are 4 categories.")
    found = evaluate(product, [scripted(product, *steps, sql=kinds), scripted(product, *steps), scripted(product)])
    assert outcomes(found) == ["right", "wrong", "right"]
    assert [found["score"][name] for name in ("ticked", "tickedRight", "tickPrecision")] == [2, 1, 0.5]


def test_a_tick_counts_on_any_statement_that_gives_the_gold_and_on_no_other(product):
    kinds = "SELECT count(DISTINCT category) AS categories FROM product"

    def case(second, claim):
        def reporting(request):
            said = zip(("The result shows it.", claim), artifacts(request)[-2:], strict=True)
            return call("compose_report", claims=[{"claim": text, "evidence": citing(name)} for text, name in said])

        return scripted(product, query(kinds), query(second), reporting, sql=kinds)

    again = case(f"{kinds} AS p", "There are 4 categories.")
    aside = case("SELECT count(*) AS products FROM product", "There are 30 products.")
    found = evaluate(product, [again, aside])
    assert [(result["outcome"], result["ticked"]) for result in found["results"]] == [("right", True), ("right", False)]


def test_what_is_not_the_models_fault_is_not_a_wrong_answer(product):
    cases = [
        scripted(product, Reply("Slow down.", status=429, headers=(("retry-after", "3000"),))),
        scripted(product, query(COUNT), Reply("No.", status=401)),
        scripted(product, sql="SELECT missing FROM customer"),
        scripted(product, sql="DELETE FROM customer"),
        scripted(product, sql="SELECT id FROM orders"),
        scripted(product, sql=None),
        scripted(product, query(NOBODY), report(), report(), sql=NOBODY),
    ]
    found = evaluate(product, cases)
    expected = ["rate-limited", "outage", "gold-failed", "gold-failed", "gold-too-large", "unlabelled", "right"]
    assert outcomes(found) == expected
    assert [found["score"][name] for name in ("scored", "passed", "accuracy")] == [1, 1, 1]
    assert found["score"]["shortfalls"] == {"empty-evidence": 1}


async def test_a_case_is_its_owners_run_and_history_holds_no_gold(product):
    gold = "SELECT email AS gold_column FROM customer WHERE id = 77"
    case = scripted(product, query("SELECT email FROM customer WHERE id = 77"), report(), sql=gold)
    found = evaluate(product, [case])
    evaluation, run = f"/evaluations/{found['evaluationId']}", f"/runs/{found['results'][0]['runId']}"
    assert outcomes(found) == ["right"]
    assert product.request("GET", run).json()["record"]["objective"] == case["question"]
    for user in ("other", "root"):
        asked = [("GET", run), ("GET", evaluation), ("DELETE", evaluation), ("POST", f"{evaluation}/erase")]
        assert {product.request(*request, user).status_code for request in asked} == {404}
        assert found["evaluationId"] not in product.request("GET", "/evaluations", user).text
    kept = [*await histories(product, found["evaluationId"]), *await histories(product, found["results"][0]["runId"])]
    written = b"".join(event.SerializeToString() for history in kept for event in history.events)
    assert found["evaluationId"].encode() in written
    assert b"gold_column" not in written and b"customer77@" not in written
    assert "gold_column" not in json.dumps(script_of(product, case).requests)
    assert product.request("POST", f"{evaluation}/erase").status_code == 200
    assert product.request("GET", evaluation).status_code == 404


def test_concurrency_is_bounded_and_cancelling_keeps_finished_cases(product):
    gate = threading.Event()
    cases = [scripted(product), *(scripted(product, after(gate.wait, query(COUNT))) for _ in range(4))]
    try:
        evaluation_id = start(product, cases, concurrency=2)
        eventually(lambda: all(script_of(product, case).requests for case in cases[:3]))
        assert start(product, cases, concurrency=2) == evaluation_id
        assert read(product, evaluation_id)["score"]["right"] == 1
        assert product.request("POST", f"/evaluations/{evaluation_id}/erase").status_code == 409
        product.request("DELETE", f"/evaluations/{evaluation_id}").raise_for_status()
        found = finished(product, evaluation_id)
    finally:
        gate.set()
    assert (found["status"], outcomes(found)) == ("cancelled", ["right", "cancelled", "cancelled"])
    assert not any(script_of(product, case).requests for case in cases[3:])


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ({}, "exactly one of cases and uploadId"),
        ({"uploadId": "upload_" + "0" * 24}, "upload the suite again"),
        ({"cases": [{"id": "a", "db": "nowhere", "question": "?"}]}, '"nowhere" is none of your connections'),
        ({"cases": [{"id": "a", "db": "shop", "question": "?"}] * 2}, '2 cases have the id "a"'),
        ({"cases": [{"id": "a", "db": "shop", "question": "?", "gold": "x"}]}, "cases.0.gold is not a field"),
    ],
)
def test_a_bad_request_says_why(product, body, told):
    response = product.request("POST", "/evaluations", json={"suite": "bad"} | body)
    assert response.status_code == 400
    assert told in response.json()["error"]


def test_an_upload_is_its_owners_and_must_be_whole(product):
    first, second = scripted(product), scripted(product)
    upload = {"uploadId": product.request("POST", "/suites", json={"cases": [first]}).json()["uploadId"]}
    body = {"suite": first["id"]} | upload
    assert product.request("POST", "/evaluations", "other", json=body).status_code == 400
    product.request("POST", "/suites", json={"cases": [scripted(product)], "offset": 2} | upload)
    assert product.request("POST", "/evaluations", json=body).status_code == 400
    for _ in range(2):
        product.request("POST", "/suites", json={"cases": [second], "offset": 1} | upload)
    started = product.request("POST", "/evaluations", json=body).json()
    assert outcomes(finished(product, started["evaluationId"])) == ["right"] * 3


def test_a_good_run_becomes_a_case_that_catches_a_regression(product, tmp_path):
    suite, saved = tmp_path / "regression.yaml", tmp_path / "before.json"
    run = product.run("shop", query(COUNT), report())
    assert dbsleuth(product, "eval", "add", run.id, suite).returncode == 0
    saved.write_text(dbsleuth(product, "eval", "--json", suite).stdout)
    assert json.loads(saved.read_text())["right"] == 1
    run.script.steps = [query("SELECT count(*) FROM orders"), report()]
    worse = dbsleuth(product, "eval", suite, "--min-accuracy", "0.5")
    assert worse.returncode == 1
    assert "0 of 1 scored" in worse.stdout and "Dropped" in worse.stdout
    newest = json.loads(dbsleuth(product, "eval", "list", "--suite", "regression", "--json").stdout)["evaluations"][0]
    compared = dbsleuth(product, "eval", "compare", saved, newest["evaluationId"]).stdout
    assert compared.split()[:5] == ["worse", run.id, "right", "->", "wrong"]


@pytest.mark.parametrize("name", ["paid-by-method", "margin", "index-email", "constant-column", "disk", "plan-units"])
def test_each_kind_of_run_gives_its_kind_of_label(product, name):
    case = CASES[name]
    run = product.run("shop", *good(case), mode=case.mode, workflowType=case.workflow_type)
    added = Case(**case_from(RunRecord.model_validate(run.record()), name, None) | {"question": case.question})
    assert (added.digest, added.mode, added.workflow_type) == (case.digest, case.mode, case.workflow_type)


def test_a_run_that_did_not_answer_is_no_case(product):
    refused = dbsleuth(product, "eval", "add", product.run("shop", Reply("No idea.")).id)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "has not answered" in refused.stderr
