"""What the engines with no server here make of their stand-ins' answers."""

import re

import pytest

from agent.records.readings import READING_FIELDS
from agent.records.results import Limits
from providers.checkup.sources import sources_of
from providers.core.errors import ReadingUnavailable, Unreachable
from providers.registry import require_present, spec_of
from tests.providers.harnesses.stand_ins import HARNESSES, server_at

LIMITS = Limits(timeout_ms=60_000)
HARNESS = {harness.name: harness for harness in HARNESSES}


async def table_of(provider, name="sale"):
    [table] = (await provider.catalog(LIMITS, name)).tables
    return table


async def first(provider, kind, *fields):
    record = (await provider.reading(kind, None, LIMITS)).records()[0]
    return [record[field] for field in fields]


@pytest.mark.parametrize("name", HARNESS)
async def test_only_reads_are_sent_and_no_stored_value_comes_back(name, connect):
    provider = connect(url := HARNESS[name].shop())
    seen = [await provider.catalog(LIMITS), await provider.estimates(LIMITS)]
    seen += [
        await provider.reading(kind, schema, LIMITS) for kind in HARNESS[name].readings for schema in (None, "x'; DROP")
    ]
    assert "canary" not in repr(seen)
    reads = re.compile(r"(SELECT|INFER|LIST) (?!.*DROP).*|SET TRANSACTION READ ONLY", re.DOTALL)
    assert [sql for sql in server_at(url).statements if not reads.fullmatch(sql)] == []


@pytest.mark.parametrize(
    ("name", "kind", "grant"),
    [
        ("oracle", "sessions", "SELECT_CATALOG_ROLE"),
        ("cassandra", "sessions", "system_views"),
        ("couchbase", "sessions", "query_system_catalog"),
        ("druid", "storage", "STATE"),
    ],
)
async def test_a_reading_that_is_not_granted_names_the_grant(name, kind, grant, connect):
    provider = connect(HARNESS[name].shop().replace("reader:", "limited:"))
    with pytest.raises(ReadingUnavailable, match=grant):
        await provider.reading(kind, None, LIMITS)
    assert await table_of(provider)


@pytest.mark.parametrize("name", HARNESS)
async def test_a_wrong_secret_is_told_from_a_closed_port(name, connect):
    wrong, closed, *_ = HARNESS[name].broken_urls(HARNESS[name].shop())
    for url, words in ((wrong, "refused the"), (closed, "No database answered")):
        with pytest.raises(Unreachable, match=words):
            await connect(url).check(Limits(timeout_ms=5_000))


@pytest.mark.parametrize(
    ("scheme", "package"),
    [
        *(
            ("clickhouse", "clickhouse-connect"),
            ("trino", "trino"),
            ("elasticsearch", "opensearch-py"),
            ("oracle", "oracledb"),
        ),
        *(("cassandra", "cassandra-driver"), ("couchbases", "couchbase"), ("druid", "pydruid"), ("libsql", "libsql")),
    ],
)
def test_a_missing_extra_names_its_command(scheme, package, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(Unreachable, match=f"`pip install {package}`"):
        require_present(f"{scheme}://host/db")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cassandra", {"large-partition shop.sale"}),
        (
            "couchbase",
            {
                "primary-index _default._default.#primary",
                "index-not-online main.sale.by_total",
                "index-not-online main.customer.by_total",
            },
        ),
        (
            "druid",
            {"unavailable-segments sale", "unavailable-segments customer", "unhealthy-supervisor supervisor sale"},
        ),
        ("libsql", {"unindexed-foreign-key refund (sale_id)"}),
    ],
)
async def test_a_checkup_finds_what_was_planted(name, expected, connect):
    provider, found = connect(url := HARNESS[name].shop()), set()
    if name == "libsql":
        server_at(url).execute("CREATE TABLE refund (sale_id REFERENCES sale)")
    for source in sources_of(spec_of(url)):
        records, _ = await provider.inspect(source.read, LIMITS)
        assert "canary" not in repr(records)
        found |= {f"{rule.id} {one.object}" for r in records for rule in source.rules if (one := rule.find(r))}
    assert found == expected


async def test_oracle(connect):
    provider = connect(url := HARNESS["oracle"].shop())
    sale = await table_of(provider)
    assert (sale.spelling, sale.primary_key) == ('shop."sale"', ("ID",))
    assert [(c.spelling, c.type, c.nullable) for c in sale.columns] == [
        ("id", "NUMBER(10,0)", False),
        ('"LEVEL"', "VARCHAR2(20)", True),
    ]
    assert [(key.columns, key.target, key.target_columns) for key in sale.foreign_keys] == [
        (("LEVEL",), 'shop."customer"', ("ID",))
    ]
    assert await first(provider, "sessions", "session", "blocked_by", "query") == [
        "2",
        "1",
        "UPDATE sale SET note = ?, memo = ?",
    ]
    assert await first(provider, "slow-queries", "calls", "mean_ms") == [4, 500]
    assert await first(provider, "storage", "bytes", "free_bytes") == [81_920, 245_760]
    assert await first(provider, "health", "uptime_seconds", "max_connections") == [86_400, 472]
    assert [index.name for index in sale.indexes] == ["sale_PK"]
    for login, power in (("clerk", "INSERT"), ("shop", "ownership")):
        with pytest.raises(Unreachable, match=power):
            await connect(url.replace("reader:", f"{login}:")).check(LIMITS)
    assert await table_of(connect(f"{url}?schema=shop"))
    assert not (await connect(f"{url}?schema=other").catalog(LIMITS)).tables


async def test_cassandra(connect):
    provider = connect(HARNESS["cassandra"].shop())
    sale = await table_of(provider)
    assert ([column.spelling for column in sale.columns], sale.primary_key) == (["id", "at", '"Amount"'], ("id", "at"))
    assert [(index.name, index.columns) for index in sale.indexes] == [
        ("partition key", ("id",)),
        ("sale_amount", ("Amount",)),
    ]
    assert (await provider.reading("sessions", None, LIMITS)).column("session") == ["10.0.0.1:50000"]
    assert await first(provider, "storage", "bytes") == [4 * 1024 * 1024]
    assert await first(provider, "health", "version", "cache_hit_ratio") == ["Cassandra 5.0.2", 0.8732]


async def test_couchbase(connect):
    provider = connect(HARNESS["couchbase"].shop())
    sale, default = await table_of(provider), await table_of(provider, "_default")
    assert (sale.spelling, default.spelling) == ("`shop`.`main`.`sale`", "`shop`.`_default`.`_default`")
    assert [(c.name, c.type) for c in sale.columns] == [
        ("seen", "object"),
        ("seen.*", "number"),
        ("total", "null | number"),
    ]
    assert [(index.columns, index.partial) for index in sale.indexes + default.indexes] == [
        (("total",), True),
        (("meta().id",), False),
    ]
    assert await first(provider, "slow-queries", *READING_FIELDS["slow-queries"][:5]) == [
        "SELECT * FROM `sale` WHERE note = ?",
        2,
        4_000,
        2_000,
        4,
    ]


async def test_druid(connect):
    provider = connect(HARNESS["druid"].shop())
    assert [table.name for table in (await provider.catalog(LIMITS)).tables] == ["customer", "sale"]
    assert [(c.spelling, c.nullable) for c in (await table_of(provider)).columns] == [
        ('"__time"', False),
        ('"amount"', True),
    ]
    assert await first(provider, "table-stats", "estimated_rows", "bytes") == [20, 600]
    assert await first(provider, "storage", "name", "free_bytes") == ["h:8083", 400]
    assert (await provider.reading("sessions", None, LIMITS)).column("session") == ["t1"]


async def test_libsql(connect):
    provider = connect(url := HARNESS["libsql"].shop())
    server_at(url).execute("CREATE VIEW broken AS SELECT * FROM gone")
    sale = await table_of(provider)
    assert ([column.name for column in sale.columns], sale.primary_key) == (["id", "customer_id", "amount"], ("id",))
    assert [(key.columns, key.target) for key in sale.foreign_keys] == [(("customer_id",), "customer")]
    assert [(index.name, index.columns) for index in sale.indexes] == [("sale_amount", ("amount",))]
    assert await first(provider, "table-stats", "table", "estimated_rows") == ["sale", 300]
