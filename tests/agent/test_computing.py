"""Statements over a run's stored results."""

from decimal import Decimal

import pytest

from agent.records.results import Limits, Result
from evals.rig.model import artifacts, call, query, report
from providers.core.errors import Refused
from providers.engines.duckdb.results import read
from tests.runs.estate import FANNED

COUNTRIES = "SELECT country, count(*) AS n FROM customer GROUP BY country ORDER BY n DESC"


def compute(sql):
    """`{0}` is the run's first result."""
    return lambda request: call("compute", sql=sql.format(*artifacts(request)))


def codes(run):
    return [doubt["code"] for doubt in run.all("statement-reviewed")[-1]["doubts"]]


def test_a_computation_is_reviewed_and_citable(in_process):
    total = compute("SELECT sum(n) AS customers FROM {0}")
    run = in_process.run("shop", query(COUNTRIES), total, report("There are 240 customers."))
    assert run.answered and run.ledger.claims[0].status == "checked"
    assert [review["status"] for review in run.all("statement-reviewed")] == ["clear", "clear"]


def test_a_join_of_results_that_repeats_rows_is_doubted(in_process):
    cities = query("SELECT DISTINCT country, city FROM customer")
    joined = compute("SELECT sum(a.n) AS customers FROM {0} a JOIN {1} b ON a.country = b.country")
    assert "fan-out" in codes(in_process.run("shop", query(COUNTRIES), cities, joined))


@pytest.mark.parametrize(
    ("sql", "errors"),
    [
        ("SELECT count(*) AS customers FROM {0}", ["counted-groups"]),
        (
            "SELECT count(*) AS customers FROM (SELECT country, sum(customers) AS customers FROM {0} GROUP BY 1)",
            ["counted-groups"],
        ),
        ("SELECT count(*) AS countries FROM {0}", []),
        ("SELECT count(*) AS countries FROM {0}, range(999)", ["fan-out"]),
        ("SELECT count(*) AS pairs FROM {0} a, {0} b", []),
        ("SELECT count(*) AS countries FROM {0}, (SELECT max(customers) AS most FROM {0}) AS top", []),
        (
            "SELECT sum(customers) AS customers FROM (SELECT * FROM {0} UNION ALL SELECT * FROM {0} AS again)",
            ["fan-out"],
        ),
        ("SELECT country FROM {0} WHERE customers > 50 UNION ALL SELECT country FROM {0} WHERE customers < 50", []),
        (
            "SELECT country FROM {0} WHERE country LIKE 'N%' UNION ALL SELECT country FROM {0} WHERE country NOT "
            "LIKE 'N%'",
            [],
        ),
        (
            "(SELECT country FROM {0} ORDER BY country LIMIT 1) UNION ALL (SELECT country FROM {0} ORDER BY country "
            "DESC LIMIT 1)",
            [],
        ),
    ],
)
def test_a_figure_that_only_the_statements_shape_makes_is_an_error(in_process, sql, errors):
    run = in_process.run("shop", query(COUNTRIES.replace(" n", " customers")), compute(sql))
    doubts = run.all("statement-reviewed")[1]["doubts"]
    assert [doubt["code"] for doubt in doubts if doubt["severity"] == "error"] == errors


def test_an_error_is_inherited_through_any_number_of_computations(in_process):
    steps = query(FANNED), compute("SELECT fees * 2 AS twice FROM {0}"), compute("SELECT twice FROM {1}")
    run = in_process.run("shop", *steps, report(), report())
    assert (run.unmet, run.ledger.claims[0].status, codes(run)) == (["doubted-statement"], "doubted", ["fan-out"])


@pytest.mark.parametrize(
    "source",
    [
        "SELECT country, count(*) FILTER (WHERE id <= 4) AS n FROM customer GROUP BY country",
        "SELECT count(*) AS n FROM (SELECT id FROM customer ORDER BY id LIMIT 4)",
    ],
)
def test_a_total_of_a_column_that_covers_some_rows_gets_no_tick(in_process, source):
    steps = query(source), compute("SELECT sum(n) AS customers FROM {0}")
    run = in_process.run("shop", *steps, *[report("There are 4 customers.")] * 3)
    assert run.ledger.claims[0].status == "cited"


@pytest.mark.parametrize(
    ("source", "sql", "claim", "status"),
    [
        ("SELECT DISTINCT price FROM product", "SELECT avg(price) AS price", "The average price is over 1.", "cited"),
        ("SELECT id, price FROM product", "SELECT avg(price) AS price", "The average price is over 1.", "checked"),
        (COUNTRIES, "SELECT avg(n) AS customers", "There are 48 customers on average.", "cited"),
        (COUNTRIES, "SELECT avg(n) AS customers", "There are 48 customers per country on average.", "checked"),
    ],
)
def test_a_mean_of_a_result_says_what_it_is_taken_over(in_process, source, sql, claim, status):
    run = in_process.run("shop", query(source), compute(f"{sql} FROM {{0}}"), report(claim))
    assert run.ledger.claims[0].status == status


def test_a_total_of_a_cut_off_result_gets_no_tick(in_process):
    steps = query("SELECT id FROM customer ORDER BY id LIMIT 4"), compute("SELECT count(*) AS customers FROM {0}")
    run = in_process.run("shop", *steps, *[report("There are 4 customers.")] * 3)
    assert run.ledger.claims[0].status != "checked" and codes(run) == ["cut-off"]


@pytest.mark.parametrize(
    ("source", "sql"),
    [
        (COUNTRIES, "SELECT 4242 AS total FROM {0} LIMIT 1"),
        (COUNTRIES, "SELECT 4242 AS total -- {0}"),
        ("SELECT id, 4242 AS total FROM product", "SELECT max(total) AS total FROM {0}"),
        ("SELECT id, 4242 AS total FROM product", "SELECT * FROM {0} WHERE id = 1"),
        ("SELECT id, 4242 AS total FROM product", 'SELECT t.total FROM "{0}" t WHERE id = 1'),
    ],
)
def test_a_typed_in_constant_is_no_evidence(in_process, source, sql):
    run = in_process.run("shop", query(source), compute(sql), *[report("The total is 4242.")] * 3)
    assert len(run.all("tool-completed")) == 2 and run.ledger.claims[0].status == "unsupported"


def test_a_statement_that_went_to_the_database_by_mistake_can_still_be_computed(in_process):
    sql = "SELECT max(n) AS most FROM {0}"
    run = in_process.run("shop", query(COUNTRIES), lambda r: query(sql.format(*artifacts(r))), compute(sql), report())
    assert len(run.all("tool-refused")) == 1 and len(run.all("tool-completed")) == 2


def test_it_needs_a_result_and_is_unknown_to_a_released_run(in_process):
    assert in_process.run("shop", call("compute", sql="SELECT * FROM customer")).declined == ["NO_RESULT_NAMED"]
    assert in_process.run("shop", call("compute", sql="SELECT 1"), logic=1).declined == ["UNKNOWN_TOOL"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_text('{file}')",
        "SELECT * FROM '{file}'",
        "COPY r1 TO '{file}'",
        "SELECT * FROM duckdb_settings()",
        "SELECT current_setting('home_directory')",
        "SELECT * FROM information_schema.tables",
        "DELETE FROM r1",
        "SELECT 1; SELECT 2",
    ],
)
def test_only_the_results_can_be_read(tmp_path, sql):
    (file := tmp_path / "own.csv").write_text("a\n1\n")
    with pytest.raises(Refused):
        read({"r1": Result(("n",), ((1,),))}, sql.format(file=file), Limits(5_000))
    assert file.read_text() == "a\n1\n"


def test_values_keep_their_meaning():
    rows = (("0.10", "007", "2024-01-31", "9007199254740993"), ("0.20", "010", "2024-03-01", "1"), (None,) * 4)
    source = Result(("price", "code", "day", "big"), rows, column_types=("numeric", "text", "date", "bigint"))
    sql = "SELECT sum(price), min(code), max(day) - min(day), sum(big) FROM r1"
    [(price, code, days, big)] = read({"r1": source}, sql, Limits(5_000)).rows
    assert (Decimal(price), code, days, int(big)) == (Decimal("0.3"), "007", 30, 9007199254740994)
