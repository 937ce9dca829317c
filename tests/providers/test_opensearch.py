"""What is OpenSearch's own, on a real node."""

import json
import re
from types import SimpleNamespace

import pytest

from agent.records.results import Limits
from providers.engines.opensearch.checkup import SOURCES
from providers.masking import Policy, restricted
from providers.registry import spec_of
from tests.support.opensearch import shared_opensearch

pytestmark = pytest.mark.heavy
LIMITS = Limits(timeout_ms=60_000)


async def test_fields_come_from_mappings_and_names_that_are_data_are_folded(connect, children):
    url = (server := shared_opensearch()).fresh_url()
    document = {"@timestamp": "2025-01-01", "buyer": {"email": "canary"}, "seen": {"canary@example.org": 1}}
    index = server.create(url, "orders", document, document)
    hidden = server.create(url, "vault", {"code": 1})
    provider = restricted(connect(url), Policy(deny_tables=(hidden,)), spec_of(url), children)
    [table] = (await provider.catalog(LIMITS)).tables
    types = {column.name: column.type for column in table.columns}
    assert [types[name] for name in ("@timestamp", "buyer.email", "buyer.email.keyword")] == ["date", "text", "keyword"]
    assert "seen.*" in types and "canary" not in repr(table)
    assert [(one.table, one.rows) for one in await provider.estimates(LIMITS)] == [(index, 2)]
    assert (await provider.reading("table-stats", None, LIMITS)).column("table") == [index]


async def test_a_data_stream_stands_for_its_indexes(connect):
    url = (server := shared_opensearch()).fresh_url()
    name = url.rpartition("/")[2].replace("*", "logs")
    server.send("PUT", f"/_index_template/{name}", {"index_patterns": [name], "data_stream": {}})
    for field in ("old", "new"):
        server.send("POST", f"/{name}/_doc?refresh=true", {"@timestamp": "2025-01-01", field: 1})
        server.send("POST", f"/{name}/_rollover")
    [table] = (await connect(url).catalog(LIMITS)).tables
    assert (table.name, table.kind, [c.name for c in table.columns]) == (
        name,
        "data stream",
        ["@timestamp", "new", "old"],
    )
    assert [(one.table, one.rows) for one in await connect(url).estimates(LIMITS)] == [(name, 2)]


async def test_a_checkup_finds_what_was_planted_and_its_fix_works(connect):
    url = (server := shared_opensearch()).fresh_url()
    server.create(url, "sound", {"n": 1})
    yellow = server.create(url, "yellow", number_of_replicas=1)
    wide = server.create(url, "wide", dict.fromkeys("abcdefghi", 1), **{"mapping.total_fields.limit": 10})
    blocked = server.create(url, "blocked", **{"blocks.read_only_allow_delete": True})
    provider = connect(url)

    async def findings(source):
        records, _ = await provider.inspect(source.read, LIMITS)
        assert records
        return {(rule.id, one.object): one for record in records for rule in source.rules if (one := rule.find(record))}

    found = await findings(SOURCES[0])
    assert found.keys() == {("unassigned-shards", yellow), ("fields-near-limit", wide), ("write-block", blocked)}
    method, path, setting = re.fullmatch(r'(\w+) (\S+)\n\{"(.*)": null\}', found["write-block", blocked].fix).groups()
    server.send(method, path, {setting: None})
    assert ("write-block", blocked) not in await findings(SOURCES[0])
    assert {rule for rule, _ in await findings(SOURCES[1])} <= {"disk-nearly-full"}  # the disk is the machine's
    assert await findings(SOURCES[2]) == {}
    server.send("PUT", "/_cluster/settings", {"transient": {"cluster.max_shards_per_node": 4}})
    try:
        assert (await findings(SOURCES[2])).keys() == {("shards-near-limit", "cluster")}
    finally:
        server.send("PUT", "/_cluster/settings", {"transient": {"cluster.max_shards_per_node": None}})


async def test_a_checkup_finds_trouble_that_no_listed_index_shows_and_its_fixes_work(connect):
    provider = connect((server := shared_opensearch()).fresh_url())

    async def findings():
        [record], _ = await provider.inspect(SOURCES[2].read, LIMITS)
        return {rule.id: one for rule in SOURCES[2].rules if (one := rule.find(record))}

    nowhere = {"hidden": True, "routing.allocation.require._name": "none"}
    server.send("PUT", "/unplaced?wait_for_active_shards=0", {"settings": nowhere})
    for planted in ({"cluster.routing.allocation.enable": "none"}, {"cluster.blocks.read_only_allow_delete": True}):
        server.send("PUT", "/_cluster/settings", {"persistent": planted})
    found = await findings()
    for rule in ("cluster-write-block", "allocation-off"):
        method, path, body = found[rule].fix.split(maxsplit=2)
        server.send(method, path, json.loads(body))
    server.send("DELETE", "/unplaced")
    assert found.keys() == {"cluster-red", "cluster-write-block", "allocation-off"}
    assert await findings() == {}


def test_a_node_that_does_not_answer_is_a_gap():
    link = SimpleNamespace(get=lambda path: {"_nodes": {"total": 1, "failed": 1}, "nodes": {}})
    assert SOURCES[1].read(link) == ([], "1 of the cluster's nodes did not answer.")


def test_rules_on_a_node_in_trouble():
    node = {"node": "a", "disk": 100, "free": 4, "old_heap": 90, "heap": 100, "rejected": 7}
    found = {rule.id: rule.find(node) for rule in SOURCES[1].rules}
    assert found["disk-nearly-full"].severity == "critical"
    assert "90%" in found["heap-pressure"].text and "7 writes" in found["rejected-requests"].text
