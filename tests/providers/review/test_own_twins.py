"""An engine's own forms: the wrong twin is doubted, the sound one is clear, and what no check knows is never clear."""

import functools
import re

import pytest

from agent.records.results import Limits
from evals.reviews import reviewed
from providers.masking import Policy, restricted
from providers.registry import spec_of
from tests.providers.harness import case, discover
from tests.providers.review.own_twins import NOT_UNDERSTOOD, SCRIPTS, TWINS
from tests.providers.review.shop import TODAY
from tests.support.clickhouse import current
from tests.support.trino import shared_trino

LIMITS = Limits(timeout_ms=60_000)
HARNESSES = {harness.name: harness for harness in discover()}
engines = pytest.mark.parametrize("engine", [case(HARNESSES[engine], engine) for engine in SCRIPTS])


@functools.cache
def loaded(engine):
    if engine == "clickhouse":
        return current().load(SCRIPTS[engine], is_nullable=False)
    return HARNESSES[engine].load(SCRIPTS[engine])


async def review_of(provider, engine, parser, sql):
    await provider.read(sql, LIMITS)  # the engine takes it
    return (await reviewed(provider, spec_of(loaded(engine)).dialect, parser, sql, TODAY, LIMITS.timeout_ms))[0]


@engines
async def test_twins(connect, parser, engine):
    provider, faults = connect(loaded(engine)), []
    for twin in (twin for twin in TWINS if engine in twin.engines.split()):
        wrong, sound = [await review_of(provider, engine, parser, sql) for sql in (twin.wrong, twin.sound)]
        if not any(f"{one.severity} {one.code}" == twin.doubt and twin.says in one.detail for one in wrong.doubts):
            faults.append(f"{twin.wrong}\n    {wrong}")
        if sound.status != "clear":
            faults.append(f"{twin.sound}\n    {sound}")
    assert not faults, "\n".join(faults)


@engines
async def test_what_is_not_understood_is_never_whole(connect, parser, engine):
    provider = connect(loaded(engine))
    reviews = {sql: await review_of(provider, engine, parser, f"SELECT {sql}") for sql in NOT_UNDERSTOOD[engine]}
    assert [sql for sql, review in reviews.items() if review.is_whole or "probe" in review.reason] == []


@pytest.mark.heavy
async def test_a_login_whose_outer_joins_give_defaults_gets_no_tick_for_a_join(connect, parser):
    sql = "SELECT count(s.id) FROM shop p LEFT JOIN sale s ON s.shop_id = p.id"
    usual, frozen = (connect(loaded("clickhouse").replace("reader_", login)) for login in ("reader_", "frozen_"))
    assert (await review_of(usual, "clickhouse", parser, sql)).status == "clear"
    assert [doubt.code for doubt in (await review_of(frozen, "clickhouse", parser, sql)).errors] == ["null-trap"]
    assert not (await review_of(frozen, "clickhouse", parser, sql.replace("LEFT ", ""))).is_whole


@pytest.mark.heavy
async def test_unmerged_rows_are_found_under_a_mask(connect, children, parser):
    url = loaded("clickhouse")
    provider = restricted(connect(url), Policy(("latest.status",)), spec_of(url), children)
    wrong = await review_of(provider, "clickhouse", parser, "SELECT sum(total) FROM latest")
    sound = await review_of(provider, "clickhouse", parser, "SELECT sum(total) FROM latest FINAL")
    assert ([doubt.code for doubt in wrong.errors], sound.status) == (["unmerged-rows"], "clear")


@pytest.mark.heavy
async def test_a_trino_table_is_known_by_its_full_name_but_only_in_its_own_catalog(connect, parser):
    provider, schema = connect(loaded("trino")), loaded("trino").rpartition("/")[2]
    ours = f"SELECT sum(memory.{schema}.sale.amount) FROM memory.{schema}.sale"
    assert (await review_of(provider, "trino", parser, ours)).status == "clear"
    dialect, theirs = spec_of(loaded("trino")).dialect, ours.replace("memory", "tpch")
    assert "does not describe sale" in (await reviewed(provider, dialect, parser, theirs, TODAY))[0].reason


FOLDING = {
    "duckdb": "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'",
    "postgres": "SELECT DISTINCT proname FROM pg_proc WHERE prokind IN ('a', 'w') OR proretset",
    "clickhouse": "SELECT name FROM system.functions WHERE is_aggregate",
    "trino": "SHOW FUNCTIONS",
}


@pytest.mark.parametrize("engine", [case(HARNESSES[engine], engine) for engine in FOLDING])
async def test_no_function_that_folds_or_makes_rows_is_called_plain(connect, engine):
    url, sql = HARNESSES[engine].shop(), FOLDING[engine]
    if engine == "trino":
        names = {row[0] for row in shared_trino().run(sql) if row[3] != "scalar"}
    else:
        names = {row[0] for row in (await connect(url).read(sql, Limits(60_000, max_rows=2_000))).rows}
    assert len(names) > 10
    plain = re.compile(spec_of(url).dialect.habits.plain_functions, re.IGNORECASE)
    assert sorted(filter(plain.fullmatch, names)) == []
