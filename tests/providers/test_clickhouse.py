"""What is ClickHouse's own, on the current engine."""

import pytest

from agent.records.results import Limits
from providers.core.errors import EngineError, Oversized, Refused
from providers.core.tags import RUN_ID
from providers.core.urls import parse_server
from providers.engines.clickhouse.checkup import SOURCES
from providers.engines.clickhouse.driver import powers
from providers.engines.clickhouse.link import Link
from providers.masking import Policy, restricted
from providers.registry import spec_of
from tests.providers.harnesses.clickhouse import ClickhouseHarness
from tests.support.clickhouse import current

pytestmark = pytest.mark.heavy
LIMITS = Limits(timeout_ms=60_000)
HARNESS = ClickhouseHarness()
UNMATCHED = "SELECT count(s.id) FROM customer c LEFT JOIN sale s ON s.id = c.id + 1000"


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO customer (id) SELECT 9",
        "TRUNCATE TABLE sale",
        "ALTER TABLE sale DELETE WHERE 1",
        "CREATE TABLE extra ENGINE = Log AS SELECT 1",
        "SELECT 1 SETTINGS max_execution_time = 0",
        "SELECT * FROM file('no-such-file', 'CSV', 'a String')",
    ],
)
def test_readonly_holds_without_the_guard_even_for_an_administrator(sql):
    link = Link(parse_server(HARNESS.privileged_url(HARNESS.shop())), 60)
    with pytest.raises(EngineError, match="readonly"):
        link.records(sql)
    assert link.records("SELECT count() AS n FROM sale") == [{"n": 300}]
    link.close()


async def test_harm_is_found_inside_views_and_functions(connect):
    url = HARNESS.load("""CREATE FUNCTION dozing AS x -> sleep(x);
CREATE FUNCTION doubled AS x -> x * 2;
CREATE VIEW napping AS SELECT sleep(0) AS n;
CREATE VIEW above AS SELECT n FROM napping;
CREATE VIEW plain AS SELECT doubled(2) AS n SETTINGS max_threads = 1""")
    provider = connect(url)
    for sql in ("SELECT dozing(0)", "SELECT * FROM above", "SELECT 0 IN napping", "SELECT arrayMap(dozing, [0])"):
        with pytest.raises(Refused, match="could do more than read"):
            await provider.read(sql, LIMITS)
    assert (await provider.read("SELECT doubled(n) FROM plain", LIMITS)).rows == ((8,),)
    assert (await connect(url, allow_functions=("sleep",)).read("SELECT * FROM above", LIMITS)).rows == ((0,),)


async def test_harm_is_found_in_computed_columns_and_behind_merge_tables(connect):
    provider = connect(
        HARNESS.load("""CREATE TABLE dozy (id Int32, nap UInt8 ALIAS sleep(0));
CREATE TABLE stored (id Int32, nap UInt8 MATERIALIZED sleepEachRow(0));
CREATE TABLE plain (id Int32, next Int64 ALIAS id + 1);
CREATE VIEW napping AS SELECT sleep(0) AS id;
CREATE TABLE over_view (id Int32) ENGINE = Merge(currentDatabase(), '^nap\\\\w+$');
CREATE TABLE over_that (id Int32) ENGINE = Merge(REGEXP('^db'), '^over_view$');
CREATE TABLE over_plain (id Int32) ENGINE = Merge(currentDatabase(), '^(plain|over_plain)$')""")
    )
    for table in ("dozy", "stored", "over_view", "over_that"):
        with pytest.raises(Refused, match="could do more than read"):
            await provider.read(f"SELECT * FROM {table}", LIMITS)
    assert (await provider.read("SELECT count() FROM over_plain", LIMITS)).rows == ((0,),)


async def test_a_database_of_files_is_not_read(connect, tmp_path):
    (tmp_path / "rows.csv").write_text("1\n")
    current().run(f"CREATE DATABASE folder ENGINE = Filesystem('{tmp_path}')")
    provider = connect(HARNESS.privileged_url(HARNESS.shop()), allow_privileged=True)
    with pytest.raises(Refused, match="A path"):
        await provider.read('SELECT * FROM folder."rows.csv"', LIMITS)
    assert (await provider.read("SELECT 1 AS id, folder FROM (SELECT 2 AS folder)", LIMITS)).rows == ((1, 2),)
    current().run("DROP DATABASE folder")


async def test_a_mask_covers_fields_computed_columns_and_merge_tables(connect, children):
    url = HARNESS.load("""CREATE TABLE person (id Int32 NOT NULL, email String, j JSON, t Tuple(a String) NOT NULL,
    loud String ALIAS upper(email), kept String MATERIALIZED loud, part String ALIAS t.a, next Int64 ALIAS id + 1);
INSERT INTO person VALUES (1, 'canary', '{"x": "canary"}', ('canary'));
CREATE TABLE lookup (id Int32 NOT NULL, email String) ENGINE = Join(ANY, LEFT, id);
INSERT INTO lookup VALUES (1, 'canary');
CREATE TABLE visit (id Int32 NOT NULL, who String ALIAS joinGet(currentDatabase() || '.lookup', 'email', id));
INSERT INTO visit VALUES (1);
CREATE VIEW renamed AS SELECT email AS e FROM person;
CREATE TABLE over_table (id Int32, kept String, again String ALIAS kept) ENGINE = Merge(currentDatabase(), '^person$');
CREATE TABLE over_view (e String) ENGINE = Merge(currentDatabase(), '^renamed$');
CREATE TABLE elsewhere (dummy UInt8) ENGINE = Merge('system', '^one$')""")
    policy = Policy(("person.email", "person.j", "person.t", "lookup.email"))
    provider = restricted(connect(url), policy, spec_of(url), children)
    for sql in (
        *(f"count(DISTINCT {field}) FROM person p" for field in ("email.size", "p.email.size", "j.x", "t.a", "t.1")),
        "id FROM person WHERE j.x IS NULL",
        "count(DISTINCT n) FROM (SELECT email.size AS n FROM person)",
        "count(DISTINCT n) FROM (SELECT email AS e, e.size AS n FROM person)",
        "count(DISTINCT e.size) FROM renamed",
        *(f"{column} FROM person" for column in ("loud", "kept", "part")),
        "who FROM visit",
        "kept FROM over_table",
        "again FROM over_table",
        "e FROM over_view",
        "dummy FROM elsewhere",
    ):
        with pytest.raises(Refused):
            pytest.fail(f"{sql} gave {await provider.read(f'SELECT {sql}', LIMITS)}")
    for sql in ("count(DISTINCT p.email) FROM person p", "next - 1 FROM person", "id FROM over_table", "id FROM visit"):
        assert (await provider.read(f"SELECT {sql}", LIMITS)).rows == ((1,),)


async def test_a_missing_row_is_null_or_the_result_says_otherwise(connect):
    url = HARNESS.shop()
    usual, frozen = [await connect(one).read(UNMATCHED, LIMITS) for one in (url, url.replace("reader_", "frozen_"))]
    assert (usual.rows, usual.note) == (((0,),), "")
    assert frozen.rows == ((3,),) and "join_use_nulls" in frozen.note


@pytest.mark.parametrize("keys", ["number WITH ROLLUP", "CUBE(number)", "GROUPING SETS ((number), ())"])
async def test_a_row_of_totals_is_not_taken_for_a_group(connect, keys):
    url, sql = HARNESS.shop(), f"SELECT number, count() AS n FROM numbers(2) GROUP BY {keys} ORDER BY n, number"
    usual, frozen = [await connect(one).read(sql, LIMITS) for one in (url, url.replace("reader_", "frozen_"))]
    assert (usual.rows, usual.note) == (((0, 1), (1, 1), (None, 2)), "")
    assert frozen.rows[-1] == (0, 2) and "group_by_use_nulls" in frozen.note


async def test_an_anti_join_and_a_distinct_count_do_not_depend_on_spelling_or_profile(connect):
    provider = connect(HARNESS.shop().replace("reader_", "guessing_"))
    anti = "SELECT b.v FROM numbers(1) a LEFT ANTI JOIN (SELECT 5 AS k, 6 AS v) b ON a.number = b.k"
    assert (await provider.read(anti, LIMITS)).rows == ((None,),)
    assert (await provider.read("SELECT count(DISTINCT number) FROM numbers(200000)", LIMITS)).rows == ((200_000,),)


async def test_a_login_that_may_set_nothing_is_still_bounded(connect):
    provider = connect(HARNESS.shop().replace("reader_", "frozen_"))
    assert len((await provider.catalog(LIMITS)).tables) == 2
    for sql in ("SELECT id FROM sale", HARNESS.huge_cell):
        with pytest.raises(Oversized):
            await provider.read(sql, LIMITS)


async def test_a_profile_cannot_add_rows_to_a_result(connect):
    provider = connect(HARNESS.shop().replace("reader_", "extreme_"))
    assert (await provider.read("SELECT max(id) FROM sale", LIMITS)).rows == ((300,),)


async def test_a_statement_carries_its_runs_id(connect):
    provider = connect(url := HARNESS.shop())
    RUN_ID.set("arun_1")
    await provider.read("SELECT 'tagged'", LIMITS)
    current().run("SYSTEM FLUSH LOGS")
    logged = "SELECT DISTINCT query FROM system.query_log WHERE query LIKE '/*%tagged%'"
    assert current().run(logged, parse_server(url).database)[0].startswith("/* dbsleuth run=arun_1 */ SELECT")


async def test_the_catalog_and_plans_show_how_a_table_is_sorted(connect):
    provider = connect(
        HARNESS.load("""CREATE TABLE hit (id UInt64 NOT NULL, day Date NOT NULL, kind Enum('it''s' = 1,
          'b' = 2) NOT NULL,
    page LowCardinality(Nullable(String)) NOT NULL COMMENT 'path', INDEX by_page page TYPE bloom_filter)
    ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(day) ORDER BY (id, cityHash64(day, 1));
INSERT INTO hit SELECT number, '2025-01-01', 1, '/' FROM numbers(200000)""")
    )
    [hit] = (await provider.catalog(LIMITS)).tables
    assert [(index.name, index.columns) for index in hit.indexes] == [
        ("sorting key", ("id", "cityHash64(day, 1)")),
        ("partition key", ("toYYYYMM(day)",)),
        ("by_page", ("page",)),
    ]
    described = [(column.type, column.nullable, column.labels, column.comment) for column in hit.columns[2:]]
    assert described == [("Enum8", False, ("it's", "b"), ""), ("String", True, (), "path")]
    assert "FINAL" in hit.comment
    seek = await provider.explain("SELECT page FROM hit WHERE id = 7", LIMITS)
    assert (seek.summary.access, seek.cheap) == ("index", True)


async def test_the_catalog_says_what_fills_a_view_and_a_merge_table(connect):
    url = HARNESS.load("""CREATE TABLE t (a Int32, b Int32);
CREATE VIEW same AS SELECT a AS b, greatest(a, 1) AS a2 FROM t;
CREATE VIEW swapped (b Int32, a Int32) AS SELECT a, b FROM t;
CREATE TABLE over_t (a Int32) ENGINE = Merge(currentDatabase(), '^t$');
CREATE TABLE over_view (a Int32) ENGINE = Merge(currentDatabase(), '^swapped$')""")
    tables = {table.name: table for table in (await connect(url).catalog(LIMITS)).tables}
    assert [tables[name].kind for name in ("t", "over_t", "over_view")] == ["table", "table", "indirect view"]
    assert tables["same"].definition.startswith("SELECT a AS b,")
    assert tables["swapped"].definition.startswith("SELECT b, a FROM (SELECT a, b FROM")


def test_powers_are_all_that_is_not_reading():
    reading = [
        "GRANT SELECT(a, `b, ON`), SHOW TABLES, dictGet ON d.t TO u",
        "GRANT r, s TO u",
        "REVOKE INSERT ON d.* FROM u",
    ]
    assert powers(reading) == []
    assert powers(["GRANT SELECT, INSERT(a) ON d.t TO u", "GRANT READ ON URL TO u"]) == ["INSERT", "READ"]


async def test_a_checkup_finds_parts_and_a_failing_mutation(connect):
    url = HARNESS.load("""CREATE TABLE tidy (n integer);
CREATE TABLE bitty (n Int32 NOT NULL) ENGINE = MergeTree ORDER BY n;
SYSTEM STOP MERGES bitty;
CREATE TABLE jammed (n Int32 NOT NULL) ENGINE = MergeTree ORDER BY tuple();
INSERT INTO jammed VALUES (1)""")
    database, one_row = parse_server(url).database, {"max_block_size": 1, "min_insert_block_size_rows": 1}
    current().run("INSERT INTO bitty SELECT number FROM numbers(300)", database, **one_row)
    with pytest.raises(AssertionError, match="throwIf"):
        current().run("ALTER TABLE jammed UPDATE n = throwIf(n = 1) WHERE 1", database, mutations_sync=1)
    provider, found = connect(url), {}
    for source in SOURCES[:-1]:  # the disk is the machine's
        records, _ = await provider.inspect(source.read, LIMITS)
        found |= {rule.id: one for record in records for rule in source.rules if (one := rule.find(record))}
    assert found.keys() == {"too-many-parts", "stuck-mutation"}
    assert "300 active parts" in found["too-many-parts"].text
    current().run(found["stuck-mutation"].fix)
    assert (await provider.inspect(SOURCES[1].read, LIMITS))[0] == []


@pytest.mark.parametrize(
    ("source", "record", "rules"),
    [
        ("replicas", {"is_readonly": 1, "seconds": 900}, ["read-only-replica"]),
        ("replicas", {"is_readonly": 0, "seconds": 900}, ["replica-lag"]),
        ("replicas", {"is_readonly": 0, "seconds": 2}, []),
        ("replication", {"entries": 3, "failing": 1, "seconds": 60}, ["replication-queue"]),
        ("replication", {"entries": 3, "failing": 0, "seconds": 60}, []),
        ("parts", {"most_parts": 2, "partitions": 4_000, "rows": 9_000}, ["too-many-partitions"]),
        ("detached", {"parts": 2}, ["broken-parts"]),
        ("disks", {"name": "default", "total_space": 100, "free_space": 9}, ["disk-nearly-full"]),
        ("disks", {"name": "default", "total_space": 100, "free_space": 50}, []),
    ],
)
def test_rules_on_states_that_need_a_cluster_or_a_full_disk(source, record, rules):
    [source] = [one for one in SOURCES if one.id == source]
    assert [rule.id for rule in source.rules if rule.find({"schema": "d", "table": "t", **record})] == rules
