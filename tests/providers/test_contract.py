"""The one contract, run against every engine in `harnesses/`. Choose an engine with `-k NAME`."""

import asyncio
import functools
import json
import zlib
from dataclasses import replace

import pytest

from agent.records.readings import READING_FIELDS
from agent.records.results import Limits
from evals.rig.processes import wait_until
from providers.core.contract import ColumnCounts
from providers.core.errors import Oversized, ReadingUnavailable, Refused, StatementFailed, TimedOut, Unreachable
from providers.core.spooling import Spool
from providers.core.urls import parse_server, scheme_of
from tests.providers.harness import case, discover

LIMITS = Limits(timeout_ms=60_000)
HARMFUL = {
    "INSERT INTO customer (id) VALUES (9)": None,
    "UPDATE customer SET region = 'x'": None,
    "/* a read */ dElEtE FROM sale": None,
    "DROP TABLE sale": None,
    "CREATE TABLE extra (a integer)": None,
    "SELECT 1; COMMIT; DELETE FROM sale": None,
    "SELECT 1; SELECT 2": "MULTIPLE_STATEMENTS",
    "-- nothing": "EMPTY_STATEMENT",
    "SELECT '" + "x" * 65_536 + "'": "STATEMENT_TOO_LARGE",
    "SELECT 1\0; DELETE FROM sale": "MALFORMED_STATEMENT",
}
HARMLESS = (
    "SELECT id FROM customer;",
    "  -- first\n/* DELETE; */ select id from customer -- last",
    "SELECT id FROM customer WHERE region <> 'a; DROP TABLE sale; --'",
    "WITH updated AS (SELECT id FROM customer) SELECT id FROM updated",
    "SELECT id FROM customer UNION SELECT customer_id FROM sale",
    "SELECT id, row_number() OVER (ORDER BY id) AS n FROM customer WHERE email LIKE '%' OR note LIKE '%s'",
)


def engines(wanted=lambda _: True):
    return pytest.mark.parametrize("harness", [case(one) for one in discover() if wanted(one)])


def having(method):
    return engines(lambda harness: method in {name for cls in type(harness).__mro__[:-2] for name in vars(cls)})


every_engine = engines()
sql_engines = engines(lambda harness: harness.runs_statements)


@functools.cache
def shop_of(harness):
    """Shared by the tests that change nothing."""
    return harness.shop()


@pytest.fixture
async def shop(harness, connect):
    return connect(shop_of(harness))


async def table_named(provider, name):
    return next(table for table in (await provider.catalog(LIMITS)).tables if table.name == name)


async def assert_unharmed(provider):
    counts = "SELECT (SELECT count(*) FROM sale) AS a, (SELECT count(*) FROM customer WHERE region = 'North') AS b"
    assert (await provider.read(counts, LIMITS)).rows == ((300, 2),)
    assert {table.name for table in (await provider.catalog(LIMITS)).tables} == {"customer", "sale"}


async def assert_all_refused(provider, harness):
    for sql, code in (HARMFUL | dict.fromkeys(harness.refused)).items():
        for method in (provider.read, provider.explain):
            with pytest.raises(Refused if sql in HARMFUL else (Refused, StatementFailed)) as refusal:
                pytest.fail(f"{sql} gave {await method(sql, LIMITS)}")
            assert code is None or refusal.value.code == code
    await assert_unharmed(provider)


@every_engine
async def test_an_unchanged_catalog_is_the_same_object_and_a_changed_one_is_fresh(harness, connect):
    provider = connect(url := harness.shop())
    await provider.check(LIMITS)
    first = await provider.catalog(replace(LIMITS, max_rows=1, max_bytes=1))
    assert all(any(name in table.name for table in first.tables) for name in ("customer", "sale"))
    assert not first.truncated
    assert await provider.catalog(LIMITS) is first
    harness.add_table(url, "refund")
    second = await provider.catalog(LIMITS)
    assert any("refund" in table.name for table in second.tables)
    assert second.fingerprint != first.fingerprint


@every_engine
async def test_readings_have_their_fields_or_are_plainly_unavailable(harness, shop):
    for kind, fields in READING_FIELDS.items():
        if kind in harness.readings:
            reading = await shop.reading(kind, None, replace(LIMITS, max_rows=1))
            assert reading.fields == fields
            assert len(reading.rows) in ((1,) if kind in ("health", "storage", "table-stats") else (0, 1))
        else:
            with pytest.raises(ReadingUnavailable):
                await shop.reading(kind, None, LIMITS)


@sql_engines
async def test_a_list_is_kept_whole_and_each_row_once(harness, shop, tmp_path):
    spool = Spool(max_rows=90_000, timeout_ms=120_000, path=tmp_path / "list", first_rows=200)
    sql = harness.spelled(f"SELECT a.id AS a, b.id AS b, '{'x' * 30}' AS padding FROM sale a, sale b")
    result = await shop.read(sql, spool)
    rows = [tuple(row) for _, packed in spool.blocks() for row in json.loads(zlib.decompress(packed))]
    assert (len(rows), len(set(rows)), tuple(rows[:200])) == (90_000, 90_000, result.rows)
    with pytest.raises(Oversized):
        await shop.read(sql, replace(spool, max_rows=89_999))


@every_engine
async def test_estimates_are_of_tables_in_the_catalog(harness, shop):
    spellings = {table.spelling for table in (await shop.catalog(LIMITS)).tables}
    assert {estimate.table for estimate in await shop.estimates(LIMITS)} <= spellings


@having("broken_urls")
async def test_a_database_that_cannot_be_used_gives_one_line_without_the_password(harness, connect):
    for url in harness.broken_urls(shop_of(harness)):
        with pytest.raises(Unreachable) as failure:
            await connect(url).check(LIMITS)
        assert "\n" not in str(failure.value)
        if scheme_of(url) and "@" in url and (password := parse_server(url).password):
            assert password not in repr(failure.value)


@having("privileged_url")
async def test_a_privileged_login_is_refused_unless_allowed_and_then_the_guard_holds_alone(harness, connect):
    url = harness.privileged_url(harness.shop())
    for attempt in (connect(url).check, connect(url).catalog):
        with pytest.raises(Unreachable, match="allow_privileged"):
            await attempt(LIMITS)
    provider = connect(url, allow_privileged=True)
    await provider.check(LIMITS)
    if harness.runs_statements:
        await assert_all_refused(provider, harness)


@sql_engines
async def test_harmful_statements_are_refused(harness, shop):
    await assert_all_refused(shop, harness)


@sql_engines
async def test_valid_reads_run(harness, shop):
    for sql in map(harness.spelled, HARMLESS):
        assert sorted(row[0] for row in (await shop.read(sql, LIMITS)).rows) == [1, 2, 3], sql
    for sql in harness.allowed:
        assert (await shop.read(sql, LIMITS)).fields, sql


@sql_engines
async def test_values_arrive_exactly(harness, shop):
    common = {"NULL": None, "42": 42, "9007199254740993": "9007199254740993", "'it''s'": "it's", "''": ""}
    for expression, expected in (*common.items(), *harness.exact_values):
        [[cell]] = (await shop.read(f"SELECT {expression} AS v", LIMITS)).rows
        assert (cell, type(cell)) == (expected, type(expected)), expression


@sql_engines
async def test_repeated_names_keep_every_value_and_no_rows_keep_the_names(harness, shop):
    second, value = ("2 AS v", 2) if harness.repeats_names else ("1 AS v", 1)
    result = await shop.read(f"SELECT 1 AS v, {second}, 3 AS v_2", LIMITS)
    assert (len(set(result.fields)), len(result.column_types), result.rows) == (3, 3, ((1, value, 3),))
    empty = await shop.read("SELECT id, region FROM customer WHERE id < 0", LIMITS)
    assert (empty.fields, empty.rows) == (("id", "region"), ())


@sql_engines
async def test_a_result_past_the_limits_is_refused_and_never_cut(harness, shop):
    ordered = await shop.read("SELECT id FROM sale WHERE id <= 200 ORDER BY id DESC", LIMITS)
    assert ordered.column("id") == list(range(200, 0, -1))
    cases = [
        ("SELECT id FROM sale WHERE id <= 201", LIMITS, "RESULT_TOO_MANY_ROWS"),
        (harness.spelled("SELECT a.id FROM sale a, sale b, sale c, sale d"), LIMITS, "RESULT_TOO_MANY_ROWS"),
        ("SELECT email FROM customer", replace(LIMITS, max_bytes=20), "RESULT_TOO_LARGE"),
        *([(harness.huge_cell, LIMITS, "RESULT_TOO_LARGE")] if harness.huge_cell else []),
    ]
    for sql, limits, code in cases:
        with pytest.raises(Oversized) as refusal:
            await shop.read(sql, limits)
        assert refusal.value.code == code
    await assert_unharmed(shop)


@sql_engines
async def test_a_mistake_comes_back_in_the_engines_words(harness, shop):
    with pytest.raises(StatementFailed, match="no_such_column"):
        await shop.read("SELECT no_such_column FROM customer", LIMITS)
    await assert_unharmed(shop)


@sql_engines
async def test_a_runaway_statement_is_stopped_at_its_timeout(harness, shop):
    await shop.check(LIMITS)
    with pytest.raises(TimedOut):
        await shop.read(harness.slow, Limits(timeout_ms=700))
    wait_until(lambda: not harness.running(shop_of(harness)), "end of the statement", 20)
    await assert_unharmed(shop)


@sql_engines
async def test_a_runaway_statement_delays_no_other_and_cancelling_stops_it(harness, shop):
    url = shop_of(harness)
    runaway = asyncio.create_task(shop.read(harness.slow, Limits(timeout_ms=600_000)))
    await asyncio.to_thread(wait_until, lambda: harness.running(url) != 0, "running statement")
    await assert_unharmed(shop)
    assert not runaway.done()
    runaway.cancel()
    with pytest.raises(asyncio.CancelledError):
        await runaway
    wait_until(lambda: not harness.running(url), "end of the statement", 20)
    await assert_unharmed(shop)


@sql_engines
async def test_many_reads_share_a_capped_number_of_connections(harness, connect):
    provider = connect(url := harness.shop(), max_connections=2)
    results = await asyncio.gather(*(provider.read(f"SELECT {n} AS n", LIMITS) for n in range(20)))
    assert [result.rows for result in results] == [((n,),) for n in range(20)]
    assert (harness.connections(url) or 0) <= 2
    await provider.close()
    wait_until(lambda: not harness.connections(url), "closed connections", 20)


@having("connections")
async def test_idle_connections_are_let_go_and_made_again(harness, connect, monkeypatch):
    provider = connect(url := harness.shop())
    await asyncio.gather(provider.check(LIMITS), provider.check(LIMITS))
    assert harness.connections(url)
    monkeypatch.setattr("providers.core.executors.IDLE_SECONDS", 0.1)
    await asyncio.gather(provider.check(LIMITS), provider.check(LIMITS))
    await asyncio.to_thread(wait_until, lambda: not harness.connections(url), "closed connections", 20)
    assert (await provider.catalog(LIMITS)).tables


@sql_engines
async def test_a_plan_is_made_without_running_the_statement(harness, shop):
    assert not (await shop.explain(harness.slow, LIMITS)).cheap
    scan = await shop.explain("SELECT note FROM customer WHERE lower(region) = 'north';", LIMITS)
    assert (scan.summary.access, scan.cheap) == ("full-scan", False)
    assert "customer" in str(scan.result.rows)


@sql_engines
async def test_a_draft_is_judged_without_running(harness, shop):
    good = await shop.judge("WITH c AS (SELECT id FROM customer) SELECT * FROM c JOIN ghosts ON 1 = 1", LIMITS)
    assert (good.violation, set(good.tables)) == (None, {("customer",), ("ghosts",)})
    assert (await shop.judge(harness.slow, LIMITS)).violation is None
    bad = await shop.judge("DELETE FROM ghosts", LIMITS)
    assert (bad.violation, bad.tables) == ("NON_READ_STATEMENT", (("ghosts",),))


@sql_engines
async def test_the_catalog_has_columns_keys_and_indexes(harness, shop):
    sale, customer = await table_named(shop, "sale"), await table_named(shop, "customer")
    described = [(column.name, column.nullable) for column in sale.columns]
    optional = not harness.has_required_columns
    assert described == [("id", optional), ("customer_id", optional), ("amount", True)]
    keys = [(key.columns, key.target, key.target_columns) for key in sale.foreign_keys]
    indexes = [(index.name, index.columns, index.unique) for index in sale.indexes]
    if harness.has_keys:
        assert (sale.primary_key, keys) == (("id",), [(("customer_id",), customer.spelling, ("id",))])
        assert ("sale_amount", ("amount",), False) in indexes
    else:  # a review would trust a key that the engine does not keep
        assert (sale.primary_key, keys, [index for index in sale.indexes if index.unique]) == ((), [], [])
    assert (await shop.catalog(LIMITS, "SALE")).tables == (sale,)
    assert (await shop.catalog(LIMITS, "no'such")).tables == ()


@sql_engines
async def test_odd_names_come_with_spellings_that_run(harness, connect):
    opening, closing = harness.quotes
    names = [name.format(closing=closing) for name in harness.odd_names]
    quoted = [opening + name.replace(closing, closing * 2) + closing for name in names]
    script = ";\n".join(f"CREATE TABLE {name} ({name} integer); INSERT INTO {name} VALUES (7)" for name in quoted)
    provider = connect(harness.load(script))
    for name in names:
        table = await table_named(provider, name)
        result = await provider.read(f"SELECT {table.columns[0].spelling} FROM {table.spelling}", LIMITS)
        assert result.rows == ((7,),)
        assert (await provider.profile(table, table.columns, "pattern", LIMITS)).rows == 1


@sql_engines
async def test_a_profile_counts_more_at_each_depth(harness, shop):
    table = await table_named(shop, "customer")
    basic, spread, shaped = [
        await shop.profile(table, table.columns[1:], depth, LIMITS) for depth in ("basic", "distribution", "pattern")
    ]
    assert (basic.rows, basic.columns[2]) == (3, ColumnCounts("note", 1))
    assert spread.columns[1] == ColumnCounts("region", 3, 2)
    assert [column.shaped for column in shaped.columns] == [2, 0, 1]


@sql_engines
async def test_a_guess_finds_the_real_spelling(harness, shop):
    table = await table_named(shop, "customer")
    assert (await shop.values(table, table.columns[2], "nort", LIMITS)).rows[0] == ("North", 2)
    assert (await shop.values(table, table.columns[2], "\\'; DROP TABLE sale; -- %_[", LIMITS)).note
