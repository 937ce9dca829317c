"""What a review promises whatever the statement: honest gaps, masks, row security, and probes that stay light."""

import re
from dataclasses import replace

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.catalog.tables import Catalog, Table
from agent.records.reports import Evidence
from agent.records.results import Limits, Result
from evals.reviews import reviewed
from providers.engines.mssql import guard
from providers.engines.mssql.dialect import DIALECT as TSQL
from providers.masking import Policy, restricted
from providers.registry import spec_of
from providers.review import Probed, Refusal, review
from providers.review.case import Case, Language
from providers.review.examination import examine
from tests.providers.harness import discover
from tests.providers.review.shop import TODAY, script
from tests.providers.review.twins import LINES, PHRASES, TWINS

HARNESSES = {harness.name: harness for harness in discover()}
FANNED = f"SELECT sum(o.total) FROM {LINES}"


@pytest.fixture
def database(connect, parser, children):
    """`database(engine, script)` gives a function from a statement to its review and probes."""

    def database(engine, setup, mask=()):
        url = setup if engine is None else HARNESSES[engine].load(setup)
        provider = restricted(connect(url), Policy(mask=mask), spec_of(url), children)

        async def examined(sql):
            return await reviewed(provider, spec_of(url).dialect, parser, sql, TODAY)

        examined.provider, examined.url, examined.dialect = provider, url, spec_of(url).dialect
        return examined

    return database


def codes(found):
    return [doubt.code for doubt in found.doubts]


async def test_what_is_not_understood_is_never_clear(database):
    shop = database("duckdb", script(True))
    for sql, reason in {
        "SELECT FROM WHERE": "could not be parsed",
        "DELETE FROM orders": "could not be parsed",
        "SELECT 1; SELECT 2": "could not be parsed",
        "SELECT count(*) FROM information_schema.tables": "does not describe tables",
        "SELECT sum(nothing) FROM orders": "could not be traced",
        "PIVOT orders ON status USING sum(total)": "could not be parsed",
        "SELECT sum(total) FROM orders USING SAMPLE 5": "sample",
        "SELECT count(*) FROM customers c JOIN (orders o JOIN payments p ON p.order_id = o.id) ON true": "brackets",
        "SELECT " + "(" * 500 + "1" + ")" * 500: "could not be parsed",
    }.items():
        found, _ = await shop(sql)
        assert found.status == "unreviewed" and reason in found.reason, (sql, found)


async def test_a_double_quoted_word_is_a_string_only_where_no_name_is_likely(database):
    shop = database("sqlite", script(True))
    for sql in (
        'SELECT "totl" FROM orders',
        'SELECT "totl" AS amount FROM orders',
        'SELECT sum("totl") FROM orders',
        'SELECT sum(id * "totl") FROM orders',
        'SELECT count(DISTINCT "stats") FROM orders',
        'SELECT count(*) FROM orders GROUP BY "stats"',
        'SELECT id FROM orders ORDER BY "totl" DESC',
        'SELECT id FROM orders WHERE "stats" = "paid"',
        "SELECT id FROM orders WHERE lower(\"stats\") = 'paid'",
        'SELECT id FROM orders WHERE "totl" IS NULL',
        'SELECT id FROM orders WHERE id > 1 AND "is_open"',
        'SELECT CASE WHEN "is_open" THEN 1 ELSE 0 END FROM orders',
        'SELECT CASE WHEN id > 1 THEN 0 ELSE abs("amount") END FROM orders',
        'SELECT sum(CASE WHEN id > 1 THEN "amount" ELSE 0 END) FROM orders',
        'SELECT avg(coalesce(id, "amount")) FROM orders',
        'SELECT id FROM orders WHERE id < "totl"',
        'SELECT id || "statsu" FROM orders',
        'SELECT "totl" AS amount FROM orders UNION ALL SELECT id FROM payments',
    ):
        found, _ = await shop(sql)
        assert found.status == "unreviewed" and "could not be traced" in found.reason, (sql, found)
    for sql in (
        'SELECT id FROM orders WHERE status = "paid" OR status IN ("open", "lost") OR status LIKE "p%"',
        'SELECT id FROM orders WHERE "paid" = status',
        'SELECT sum(CASE WHEN status = "paid" THEN 1 ELSE 0 END), sum(status = "open") FROM orders',
        'SELECT sum(CASE status WHEN "paid" THEN 1 ELSE "0" END) FROM orders',
        'SELECT id, CASE status WHEN "paid" THEN "done" ELSE coalesce(status, "none") || "!" END FROM orders',
        "SELECT strftime(\"%Y\", '2024-01-01'), id FROM orders",
        'SELECT "orders" AS kind, count(*) FROM orders UNION ALL SELECT "payments" AS kind, count(*) FROM payments',
    ):
        found, _ = await shop(sql)
        assert found.status != "unreviewed", (sql, found)


async def test_a_refused_probe_leaves_the_review_open_and_is_not_sent_again(database, parser):
    shop, sent = database("sqlite", script(True)), []
    catalog = await shop.provider.catalog(Limits())

    async def refuse(sql):
        sent.append(sql)
        return Refusal("The budget is spent.")

    found = await review(FANNED, catalog, shop.dialect, None, refuse, TODAY, parser)
    assert (found.status, found.reason, len(sent)) == ("unreviewed", "The budget is spent.", len(set(sent)))
    found = await review(f"{FANNED} WHERE o.freight = NULL", catalog, shop.dialect, None, refuse, TODAY, parser)
    assert (found.status, found.reason) == ("doubted", "The budget is spent.")


async def test_keys_settle_a_statement_with_no_probe_and_the_same_statement_sends_the_same_probes(database):
    sql = f"SELECT o.status, sum(l.quantity) FROM {LINES} GROUP BY o.status ORDER BY 2 DESC, 1 LIMIT 1"
    found, probes = await database("duckdb", script(True))(sql)
    assert (found.status, probes) == ("clear", [])
    keyless = database("duckdb", script(False))
    found, probes = await keyless(sql)
    assert found.status == "clear" and probes and probes == (await keyless(sql))[1]


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
async def test_probes_pass_the_masks_and_quote_nothing_masked(database, engine):
    shop = database(engine, script(True), mask=("customers.email", "customers.id", "customers.credit"))
    joined = "customers c JOIN orders o ON o.customer_id = c.id"
    for sql, expected in {
        f"SELECT count(c.email) FROM {joined}": ["fan-out", "rows-dropped"],
        f"SELECT c.name, sum(o.total) FROM {joined} GROUP BY c.name": ["rows-dropped", "rows-dropped", "merged-groups"],
        "SELECT count(*) FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)": ["null-trap"],
        "SELECT count(*) FROM customers a JOIN customers b ON a.email = b.email": ["rows-dropped"],
        FANNED: ["fan-out"],
    }.items():
        found, _ = await shop(sql)
        assert (codes(found), found.reason) == (expected, None), sql
        assert "example.org" not in str(found)
    found, _ = await shop("SELECT sum(total) FROM sales")
    assert (found.status, found.reason) == ("unreviewed", "Whether the view sales repeats rows could not be examined.")


async def test_files_are_reviewed_without_keys(database, tmp_path):
    (tmp_path / "Order List.csv").write_text("Order No,Total\n1,10\n2,10\n2,10\n")
    (tmp_path / "items.csv").write_text("Order No,Item\n1,pen\n2,ink\n3,pad\n3,nib\n")
    files = database(None, str(tmp_path))
    items, orders = sorted((await files.provider.catalog(Limits())).tables, key=lambda table: table.name.lower())
    join = f"{orders.spelling} JOIN {items.spelling} USING ({items.columns[0].spelling})"
    assert "fan-out" not in codes((await files(f"SELECT sum(total) FROM {join}"))[0])  # equal rows are not repeats
    assert (await files(f"SELECT sum(a.total) FROM {orders.spelling} a, {items.spelling}"))[0].errors[
        0
    ].code == "fan-out"


async def test_row_security_is_stated_where_it_applies_to_the_login(database):
    shop = database(
        "postgres",
        """CREATE TABLE sale AS SELECT generate_series(1, 9) AS id; CREATE TABLE free AS SELECT 1 AS id;
        CREATE VIEW as_owner AS SELECT id FROM sale;
        CREATE VIEW as_login WITH (security_invoker = on) AS SELECT id FROM sale;
        CREATE VIEW above AS SELECT id FROM as_login""",
    )
    before = await shop.provider.catalog(Limits())
    HARNESSES["postgres"].execute(shop.url, "ALTER TABLE sale ENABLE ROW LEVEL SECURITY")
    for name, rows in {"sale": 0, "as_login": 0, "above": 0, "as_owner": 9, "free": 1}.items():
        sql = f"SELECT count(*) FROM {name}"
        assert (await shop.provider.read(sql, Limits())).rows == ((rows,),)
        assert codes((await shop(sql))[0]) == ([] if rows else ["rows-hidden"]), name
    assert (await shop.provider.catalog(Limits())).fingerprint != before.fingerprint


def test_a_catalog_without_row_security_keeps_its_released_fingerprint():
    assert Catalog((Table("t", "t"),)).fingerprint == "e05f0d4bd49d"


async def test_a_statement_that_reads_little_has_probes_that_read_little(database):
    shop = database(
        "postgres",
        """CREATE TABLE sale AS SELECT n AS id, n / 4 AS basket_id, 'kind ' || n % 50000 AS kind,
            nullif(n % 9, 0) AS amount, 'note' AS note, timestamp '2020-01-01' + n * interval '9 min' AS sold_at
            FROM generate_series(1, 200000) n;
        CREATE TABLE basket AS SELECT n AS id, 5 AS total FROM generate_series(0, 50000) n;
        ALTER TABLE basket ADD PRIMARY KEY (id);
        ALTER TABLE sale ADD PRIMARY KEY (id), ADD FOREIGN KEY (basket_id) REFERENCES basket;
        CREATE INDEX ON sale (kind); CREATE INDEX ON sale (basket_id); ANALYZE;
        CREATE VIEW basket_sums AS SELECT b.id, sum(b.total) AS total FROM basket b
            JOIN sale s ON s.basket_id = b.id GROUP BY b.id""",
    )
    whole = (await shop.provider.explain("SELECT count(note) FROM sale", Limits())).summary.estimated_cost
    for sql in (
        "SELECT sum(amount) FROM sale WHERE kind = 'kind 7' AND note = 'note' AND amount <> 3",
        "SELECT sum(b.total) FROM basket b JOIN sale s ON s.basket_id = b.id WHERE b.id = 5",
        "SELECT total FROM basket_sums WHERE id = 5",
        "SELECT id FROM sale WHERE amount <> 3 AND note = 'note' ORDER BY id DESC LIMIT 5",
        "SELECT kind FROM sale ORDER BY kind LIMIT 5",
    ):
        found, probes = await shop(sql)
        costs = [(await shop.provider.explain(probe, Limits())).summary.estimated_cost for probe in probes]
        assert found.reason is None and 0 < sum(costs) < whole * (1.5 if "LIMIT" in sql else 0.2), (sql, probes)


async def test_sql_server_is_sent_text_that_its_guard_takes(database, parser):
    """No server compiles these. Each probe is checked as text, then run as DuckDB's SQL for its answers."""
    shop = database("duckdb", script(False))
    catalog = await shop.provider.catalog(Limits())

    async def send(sql):
        guard.check_statement(sql, frozenset())
        assert not re.search(r'\bLIMIT\b|OVER \(\)|"|\bTRUE\b|GROUP BY \d', sql), sql
        tree = sqlglot.parse_one(sql.replace("COLLATE Latin1_General_100_BIN2", ""), "tsql")
        for select in tree.find_all(sqlglot.exp.Select):
            assert not select.args.get("order") or select.args.get("limit") or select.args.get("offset"), sql
        for call in tree.find_all(sqlglot.exp.AggFunc):
            assert not call.find(sqlglot.exp.Select), sql
        for division in list(tree.find_all(sqlglot.exp.Div)):
            division.replace(sqlglot.exp.IntDiv(this=division.this, expression=division.expression))
        return Probed(
            await shop.provider.read(tree.sql("duckdb"), Limits()), Evidence(source="artifact", correlation_id="p")
        )

    for twin in (twin for twin in TWINS if "mssql" in twin.engines):
        sql = twin.wrong.format(**PHRASES["mssql"])
        if limit := re.fullmatch(r"SELECT (.*) LIMIT (\d+)", sql):
            sql = (
                f"SELECT TOP {limit[2]} {limit[1]}"
                if "UNION" not in sql
                else sql.replace("LIMIT 2", "OFFSET 0 ROWS FETCH NEXT 2 ROWS ONLY")
            )
        found = await review(sql, catalog, TSQL, None, send, TODAY, parser)
        assert twin.doubt.split()[1] in codes(found) and found.reason is None, (sql, found)

    secured = Catalog(tuple(replace(table, row_security=table.name == "orders") for table in catalog.tables))
    found = await review("SELECT count(*) FROM sales", secured, TSQL, Result(("n",), ((1,),)), send, TODAY, parser)
    assert codes(found) == ["rows-hidden"]


async def test_no_mix_of_clauses_breaks_a_check_or_its_probe(database):
    shop = database("sqlite", script(False))
    catalog, statements = await shop.provider.catalog(Limits()), []
    choices = (
        ["sum(o.total)", "count(*) AS orders", "avg(x.id / o.total)", "DISTINCT o.status", "max(o.status), o.id", "*"],
        ["FROM orders o", "FROM (SELECT * FROM orders LIMIT 50) o"],
        ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"],
        [
            "customers x ON x.id = o.customer_id",
            "payments x USING (id)",
            "(SELECT 1 AS id UNION SELECT 2) x ON x.id < o.id",
        ],
        [
            "",
            "WHERE x.id <> 2",
            "WHERE o.status = 'Open' OR o.id > 9 AND x.id = 1",
            "WHERE o.placed_at <= '2025-01-03'",
            "WHERE o.id NOT IN (SELECT referrer_id FROM customers c WHERE c.id = x.id)",
        ],
        ["", "GROUP BY x.id", "GROUP BY substr(o.placed_at, 1, 7) HAVING count(*) < 9"],
        ["", "ORDER BY 1 DESC LIMIT 2 OFFSET 1", "LIMIT 1"],
    )

    @settings(max_examples=80, derandomize=True, deadline=None, database=None)
    @given(st.tuples(*map(st.sampled_from, choices)))
    def draw(parts):
        statements.append("SELECT " + " ".join(parts))

    draw()
    for sql in statements:
        outcome = examine(Case(sql, catalog.tables, frozenset(), Language.of(shop.dialect), None, TODAY))
        assert not outcome.gaps, sql
        for probe in outcome.probes:
            assert len((await shop.provider.read(probe.sql, Limits())).rows[0]) == len(probe.measures)
