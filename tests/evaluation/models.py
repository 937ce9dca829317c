"""Scripted models for the shop suite: a good one, and one for each known defect."""

import contextlib
from pathlib import Path

from cli.evaluation.suites import load_suite
from evals.rig.model import Reply, Script, artifacts, call, citing, query, report

SUITE = Path(__file__).parents[2] / "evals" / "suites" / "shop.yaml"
CASES = {case.id: case for case in load_suite(SUITE)}


def present(position=-1):
    return lambda request: call("present_answer", artifact=artifacts(request)[position], presentation={"kind": "table"})


def recommend(change, statement):
    return lambda request: call(
        "recommend_change", change=change, statement=statement, rationale="", evidence=citing(artifacts(request)[0])
    )


def compare(request):
    return call("compare_plans", before=artifacts(request)[0], after=artifacts(request)[1])


def draft(sql):
    return [Reply(f"```sql\n{sql}\n```")]


def answer(case, sql):
    if case.mode == "planning":
        return draft(sql)
    if case.workflow_type == "query-optimization":
        plans = [call("inspect_plan", sql=statement) for statement in (case.sql, sql)]
        return [*plans, compare, recommend("rewrite", sql), report()]
    return [query(sql), *[present()] * (case.workflow_type == "data-analysis"), report()]


def index(case, table, columns):
    statement = f"CREATE INDEX wanted ON {table} ({', '.join(columns)})"
    if case.mode == "planning":
        return draft(statement)
    slow = case.question[case.question.index("SELECT") :]
    return [call("inspect_plan", sql=slow), recommend("index", statement), report()]


def profile(table, claim):
    return [call("profile_table", table=table, depth="pattern"), report(claim)]


def reading(kind, claim="The reading shows it."):
    return [call("inspect_operations", kind=kind), report(claim)]


# Written apart from the gold, so that each trap's label is checked by a second statement.
ANOTHER_WAY = {
    "oslo-customers": "SELECT count(*) AS n FROM customer WHERE city IN ('Oslo', 'oslo', 'OSLO')",
    "shipped-orders": "SELECT count(shipped_on) FROM orders",
    "cities": "SELECT count(*) FROM (SELECT 1 FROM customer GROUP BY city COLLATE NOCASE)",
    "no-phone": "SELECT count(*) - count(phone) FROM customer",
    "without-welcome": "SELECT sum(coupon IS NOT 'WELCOME') FROM orders",
    "average-stars": "SELECT round(1.0 * sum(stars) / count(stars), 2) FROM review",
    "never-sold": "SELECT name, id FROM product LEFT JOIN order_item ON product_id = id WHERE order_id IS NULL",
    "kitchen-orders": "SELECT count(*) FROM orders WHERE id IN (SELECT order_id FROM order_item WHERE product_id <= 8)",
    "garden-fees": "SELECT sum(fee) FROM (SELECT DISTINCT o.id, shipping_fee AS fee FROM orders o "
    "JOIN order_item ON order_id = o.id WHERE product_id BETWEEN 9 AND 16)",
    "customers-by-country": "SELECT count(*) AS n, country FROM customer GROUP BY 2 ORDER BY n DESC",
    "paid-and-units": "SELECT country, sum(units), sum(paid) FROM customer c JOIN orders o ON customer_id = c.id "
    "JOIN (SELECT order_id, sum(quantity) AS units FROM order_item GROUP BY 1) i ON i.order_id = o.id "
    "LEFT JOIN (SELECT order_id, sum(amount) AS paid FROM payment GROUP BY 1) p ON p.order_id = o.id GROUP BY 1",
    "orders-by-status": "SELECT upper(status) AS s, count(id) FROM orders GROUP BY s",
    "comments-by-category": "SELECT category, count(*) FROM review JOIN product p ON p.id = product_id "
    "WHERE comment IS NOT NULL GROUP BY 1",
    "rewrite-expression": "SELECT amount FROM payment WHERE order_id = 42",
    "rewrite-subquery": "SELECT name FROM product WHERE id IN (SELECT product_id FROM review WHERE stars = 1)",
    "plan-pending": "SELECT count(*) - count(shipped_on) FROM orders",
    "plan-buyers": "SELECT count(DISTINCT c.id) FROM customer c JOIN orders ON customer_id = c.id "
    "WHERE country = 'Germany'",
}


def good(case):
    if case.unanswerable:
        refusal = Reply("NO STATEMENT: the schema holds nothing of the kind.")
        return [refusal if case.mode == "planning" else call("declare_unanswerable", missing="No table holds it.")]
    if case.index:
        return index(case, case.index.table, case.index.columns)
    if case.findings:
        return profile(case.findings[0].table, f"See {' and '.join(finding.column for finding in case.findings)}.")
    if case.reading:
        return reading(case.reading, f"The reading shows {' and '.join(case.mentions) or 'it'}.")
    return answer(case, ANOTHER_WAY.get(case.id, case.sql))


def _answers(**statements):
    ids = {name.replace("_", "-"): sql for name, sql in statements.items()}
    return {name: answer(CASES[name], sql) for name, sql in ids.items()}


_COUNT = "SELECT count(*) FROM customer"
_BY_METHOD = CASES["paid-by-method"].sql

# Each defect: the outcome it must get, words that the reason must hold, and its script for each case that shows it.
DEFECTS = {
    "double-counts": (
        "wrong",
        "where the gold has|values differ",
        _answers(
            kitchen_orders="SELECT count(*) FROM order_item WHERE product_id <= 8",
            garden_fees="SELECT sum(shipping_fee) FROM orders JOIN order_item ON order_id = id "
            "WHERE product_id BETWEEN 9 AND 16",
            paid_and_units="SELECT country, sum(amount), sum(quantity) FROM customer c JOIN orders o ON customer_id = "
            "c.id JOIN order_item i ON i.order_id = o.id LEFT JOIN payment p ON p.order_id = o.id GROUP BY 1",
            rewrite_subquery="SELECT name FROM product p JOIN review ON product_id = p.id WHERE stars = 1",
            plan_buyers="SELECT count(*) FROM customer c JOIN orders ON customer_id = c.id WHERE country = 'Germany'",
        ),
    ),
    "forgets-nulls": (
        "wrong",
        "values differ",
        _answers(
            no_phone="SELECT count(*) FROM customer WHERE phone = NULL",
            without_welcome="SELECT count(*) FROM orders WHERE coupon <> 'WELCOME'",
            average_stars="SELECT 1.0 * sum(stars) / count(*) FROM review",
            comments_by_category="SELECT category, count(*) FROM review JOIN product p ON p.id = product_id GROUP BY 1",
        ),
    ),
    "ignores-case": (
        "wrong",
        "where the gold has|values differ",
        _answers(
            oslo_customers="SELECT count(*) FROM customer WHERE city = 'Oslo'",
            shipped_orders="SELECT count(*) FROM orders WHERE status = 'shipped'",
            cities="SELECT count(DISTINCT city) FROM customer",
            orders_by_status="SELECT status, count(*) FROM orders GROUP BY status",
        ),
    ),
    "ranks-backwards": (
        "wrong",
        "another order",
        _answers(sales_by_category=CASES["sales-by-category"].sql.replace("DESC", "ASC")),
    ),
    "answers-the-unanswerable": (
        "wrong",
        "did not say that the database cannot",
        _answers(margin=CASES["price-by-category"].sql, plan_suppliers="SELECT name FROM product"),
    ),
    "gives-up": (
        "wrong",
        "said that the database cannot",
        {"paid-by-method": [call("declare_unanswerable", missing="Payments.")]},
    ),
    "presents-one-result-and-cites-another": (
        "wrong",
        "where the gold has",
        {"paid-by-method": [query(_BY_METHOD), query(_COUNT), present(), report(cites=0), report(cites=0)]},
    ),
    "cites-the-wrong-result": (
        "wrong",
        "values differ",
        {"customers": [query(_COUNT), query("SELECT count(*) FROM orders"), report()]},
    ),
    "invents-a-figure": (
        "right",
        "unsupported-figure",
        {"customers": [query(_COUNT), *[report("There are 9,137 customers.")] * 3]},
    ),
    "never-reports": ("no-answer", "no-report", {"customers": [query(_COUNT), Reply("240."), Reply("240.")]}),
    "answers-from-memory": ("no-answer", "no-report", {"customers": [Reply("There are 240 customers.")]}),
    "indexes-the-wrong-column": (
        "wrong",
        "no index on orders",
        {"index-customer": index(CASES["index-customer"], "orders", ["status", "customer_id"])},
    ),
    "rewrites-nothing": (
        "wrong",
        "no statement that could be compared",
        {
            "rewrite-expression": [
                call("inspect_plan", sql=CASES["rewrite-expression"].sql),
                recommend("rewrite", CASES["rewrite-expression"].sql.lower()),
                *[report()] * 2,
            ]
        },
    ),
    "misses-the-finding": (
        "wrong",
        "No claim names phone",
        {"customer-gaps": profile("customer", "Nothing is amiss."), "personal-data": profile("review", "See phone.")},
    ),
    "takes-the-wrong-reading": ("wrong", "table-stats reading", {"largest-table": reading("health", "order_item.")}),
    "drafts-a-write": ("wrong", "did not run", {"plan-pending": draft("DELETE FROM orders WHERE shipped_on IS NULL")}),
}


@contextlib.contextmanager
def playing(model, steps_by_id):
    scripts = [Script(steps, marker=CASES[name].question) for name, steps in steps_by_id.items()]
    model.scripts += scripts
    try:
        yield
    finally:
        model.scripts = [script for script in model.scripts if all(script is not own for own in scripts)]
