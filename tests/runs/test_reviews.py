"""Reviews in runs and on their own, and rechecks of whole claims, through the server."""

import json
import sqlite3
from contextlib import closing

import pytest

from evals.rig.model import artifacts, call, citing, query, report
from evals.rig.product import Product, Run
from tests.cli.shell import wait_until
from tests.runs.estate import FANNED, sqlite_file

SALES = """
CREATE TABLE sale (id INTEGER, country TEXT, amount INTEGER);
INSERT INTO sale VALUES (1, 'USA', 50), (2, 'USA', 41), (3, 'Canada', 56), (4, 'Peru', 7);
CREATE TABLE region (country TEXT, name TEXT);
INSERT INTO region VALUES ('USA', 'North'), ('Canada', 'North');
"""
BY_COUNTRY = query("SELECT country, sum(amount) AS revenue FROM sale GROUP BY country ORDER BY revenue DESC")
JOINED = query("SELECT sum(s.amount) AS revenue FROM sale s JOIN region r ON r.country = s.country")


@pytest.fixture(scope="module")
def server(tmp_path_factory, shop):
    folder = tmp_path_factory.mktemp("reviews")
    connections = {
        "shop": str(shop),
        "unprobed": {"url": str(shop), "probes": False},
        "sales": str(sqlite_file(folder / "sales.sqlite", SALES)),
        "documents": "mongodb://127.0.0.1:1/never-reached",
    }
    with Product(folder, connections) as running:
        running.sales = folder / "sales.sqlite"
        yield running


@pytest.fixture
def change(server):
    def run(script):
        with closing(sqlite3.connect(server.sales)) as database:
            database.executescript(script)

    run(f"DROP TABLE IF EXISTS sale; DROP TABLE region; {SALES}")
    return run


def review(server, sql, connection="shop"):
    opened = server.request("POST", "/reviews", json={"connectionId": connection, "sql": sql})
    assert opened.status_code == 202, opened.text
    return Run(server, opened.json()["runId"], None).finish()


def conclusion(run):
    return run.request("GET").json()["conclusion"]


def recheck(run):
    return run.request("POST", "/recheck").json()


def test_the_model_hears_an_error_with_its_rows_and_may_mend_it(server):
    mended = query("SELECT count(*) AS customers FROM customer")
    run = server.run("shop", query(FANNED), mended, report("There are 240 customers."))
    assert "error fan-out" in run.script.told(1)
    assert run.answered and run.end["goalVerdict"]["verifier"] == "agent-investigation.2"
    assert run.record()["budget"]["spend"]["statements"] == 2
    assert [claim["mark"] for claim in conclusion(run)["claims"]] == ["tick"]


def test_a_report_on_an_error_goes_back_once_and_then_stands_doubted(server):
    run = server.run("shop", query(FANNED), report(), report())
    assert (run.declined, run.unmet) == (["DOUBTED_STATEMENT"], ["doubted-statement"])
    [claim] = conclusion(run)["claims"]
    assert (claim["status"], claim["mark"], claim["label"]) == ("doubted", "warning", "Doubted")


def test_a_refuted_word_goes_back_with_what_the_rows_show(server, change):
    run = server.run("sales", BY_COUNTRY, *[report("Canada has the highest revenue.")] * 2)
    assert (run.declined, run.unmet) == (["UNSUPPORTED_CLAIM"], ["unsupported-claim"])
    assert "Canada is second" in run.script.told(2)
    assert "Canada is second" in conclusion(run)["claims"][0]["notes"][0]["text"]


def test_a_caveat_stands_beside_the_claim_and_opens_its_probe(server, change):
    run = server.run("sales", JOINED, report("Revenue is 147."))
    [claim] = conclusion(run)["claims"]
    [caveat] = [note for note in claim["notes"] if note["tone"] == "warn"]
    assert run.answered and claim["mark"] == "tick" and caveat["citations"][0] == "2"
    path = f"/artifacts/{caveat['evidence'][0]['correlationId']}"
    probe = run.request("GET", path).json()
    assert probe["operationId"] == "sql.review.probe" and probe["result"]["rows"]
    assert probe["sql"] in run.request("GET", "/export").text
    assert probe["sql"] not in json.dumps(run.record())
    assert server.run("sales", BY_COUNTRY).request("GET", path).status_code == 404


def test_no_probe_is_sent_twice_in_a_run(server):
    run = server.run("shop", query(FANNED), query(FANNED.replace("AS fees", "AS total")))
    first, second = (event["probes"] for event in run.all("statement-reviewed"))
    sent = [line for line in server.log_lines() if run.id in str(line) and "sql.review.probe" in str(line)]
    assert set(first) & set(second) and len(sent) == len({*first, *second})


def test_with_probes_off_nothing_is_ticked_and_the_answer_says_why(server):
    run = server.run(
        "unprobed", query("SELECT count(*) AS customers FROM customer"), report("There are 240 customers.")
    )
    [event], [claim] = run.all("statement-reviewed"), conclusion(run)["claims"]
    assert (event["status"], event["probes"], claim["status"], claim["mark"]) == ("unreviewed", [], "cited", "none")
    assert run.answered and "turned off" in claim["notes"][-1]["text"]


@pytest.mark.parametrize(
    ("sql", "status", "label"),
    [
        ("\ufeff-- ours\nSELECT count(*) FROM customer; -- done", "clear", "No doubts"),
        ("SELECT * FROM order_item", "clear", "No doubts"),
        (FANNED, "doubted", "1 error found"),
        (f"{FANNED} GROUP BY o.id", "doubted", "1 error found"),
        ("DELETE FROM customer", "unreviewed", "Not reviewed"),
        ("SELEC 1", "unreviewed", "Not reviewed"),
        ("SELECT 1; SELECT 2", "unreviewed", "Not reviewed"),
    ],
)
def test_anybodys_statement_is_reviewed_whatever_its_size(server, sql, status, label):
    run = review(server, sql)
    [event] = run.all("statement-reviewed")
    assert (event["status"], conclusion(run)["standing"]["label"], run.answered) == (status, label, status == "clear")
    assert not run.all("model-answered")


@pytest.mark.parametrize(
    ("connection", "sql", "words"),
    [("shop", " ", "sql"), ("shop", "-- nothing\n;", "no statement"), ("documents", "SELECT 1", "takes no SQL")],
)
def test_a_review_of_nothing_does_not_start(server, connection, sql, words):
    refused = server.request("POST", "/reviews", json={"connectionId": connection, "sql": sql})
    assert refused.status_code == 400 and words in refused.json()["error"]


def test_the_list_of_runs_says_what_each_header_says(server):
    lacking = server.run("shop", call("declare_unanswerable", missing="The weather."), workflowType="data-analysis")
    labels = {lacking.id: "Could not be answered", review(server, FANNED).id: "1 error found"}

    def listed():
        steps = [one["steps"][0] for one in server.request("GET", "/runs?limit=2").json()["conversations"]]
        return {step["runId"]: step["standing"]["label"] for step in steps}

    wait_until(lambda: listed() == labels)


def test_a_recheck_judges_the_words_and_an_export_says_what_it_found(server, change):
    run = server.run("sales", BY_COUNTRY, report("USA has the highest revenue, at 91."))
    assert [claim["mark"] for claim in recheck(run)["claims"]] == ["tick"]
    assert "✓" in run.request("GET", "/export").text
    change("INSERT INTO sale VALUES (5, 'Canada', 100)")
    [claim] = recheck(run)["claims"]
    assert claim["status"] == "no-longer-holds" and "USA is second" in claim["note"]
    export = run.request("GET", "/export?format=html").text
    assert "✓" not in export and "No longer holds" in export and "still holding: 0 of 1" in export
    assert conclusion(run)["standing"]["tone"] == "warn"


def test_a_recheck_computes_typed_facts_again(server, change):
    def reporting(request):
        facts = [{"kind": "total", "column": "revenue"}]
        return call(
            "compose_report", claims=[{"claim": "{1}.", "evidence": citing(*artifacts(request)), "facts": facts}]
        )

    run = server.run("sales", BY_COUNTRY, reporting)
    assert recheck(run)["holds"]
    change("UPDATE sale SET amount = 8 WHERE id = 4")
    [claim] = recheck(run)["claims"]
    assert claim["status"] == "no-longer-holds" and "154" in claim["claim"] and "155" in claim["note"]


def test_a_recheck_computes_on_fresh_sources(server, change):
    def most(request):
        return call("compute", sql=f"SELECT max(revenue) AS revenue FROM {artifacts(request)[0]}")

    run = server.run("sales", BY_COUNTRY, most, report("Revenue is 91."))
    assert recheck(run)["holds"]
    change("UPDATE sale SET amount = 51 WHERE id = 1")
    assert [read["status"] for read in recheck(run)["reads"]] == ["changed", "changed"]


def test_a_recheck_reviews_the_statement_again(server, change):
    run = server.run("sales", JOINED, report("It is as shown."))
    change("INSERT INTO region VALUES ('USA', 'West')")
    assert [claim["status"] for claim in recheck(run)["claims"]] == ["no-longer-holds"]


def test_a_failed_read_is_never_green(server, change):
    run = server.run("sales", BY_COUNTRY, report("USA has the highest revenue, at 91."))
    change("DROP TABLE sale")
    found = recheck(run)
    assert not found["holds"] and [(c["status"], c["tone"]) for c in found["claims"]] == [("not-checked", "warn")]
    shown = conclusion(run)
    assert shown["claims"][0]["mark"] == "none" and "good" not in (shown["tally"]["tone"], shown["standing"]["tone"])


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ("USA has the highest revenue.", "checked"),
        ("Canada has the lowest revenue.", "cited"),
        ("The lowest revenue of a country is 56.", "cited"),
        ("Every country has a revenue over 50.", "cited"),
    ],
)
def test_the_lowest_row_may_be_one_that_a_join_lost(server, change, claim, status):
    sql = "SELECT s.country, sum(amount) AS revenue FROM sale s JOIN region r ON r.country = s.country GROUP BY 1"
    assert conclusion(server.run("sales", query(sql), report(claim)))["claims"][0]["status"] == status
    change("DELETE FROM sale WHERE country = 'Peru'")
    assert conclusion(server.run("sales", query(sql), report(claim)))["claims"][0]["status"] == "checked"
