"""What a checkup reads of OpenSearch or Elasticsearch, and its rules."""

import json
from collections import ChainMap
from typing import Any
from urllib.parse import quote

from providers.checkup.rules import Found, Record, Source, rule, share, size
from providers.core.driver import Reading
from providers.engines.opensearch.catalog import listed_as
from providers.engines.opensearch.link import Link

_LARGEST_SHARD = 50 * 1024**3
_BLOCK, _FIELD_LIMIT = "index.blocks.read_only_allow_delete", "index.mapping.total_fields.limit"
_CLUSTER_BLOCKS = ("cluster.blocks.read_only", "cluster.blocks.read_only_allow_delete")
_LEVELS = ("transient", "persistent")
_ALLOCATION = "cluster.routing.allocation.enable"


def _indexes(link: Link) -> Reading:
    settings = link.get(f"/{link.pattern}/_settings/{_BLOCK},{_FIELD_LIMIT}", flat_settings="true")
    mappings = link.get(f"/{link.pattern}/_mapping")
    records = []
    for row in link.listing(f"indices/{link.pattern}", "index,health,pri,rep,pri.store.size"):
        if (name := listed_as(index := row["index"])) and index in mappings:
            own = settings.get(index, {}).get("settings", {})
            records.append(
                {"schema": "", "table": name, "index": index, "health": row["health"]}
                | {"shards": row["pri"], "replicas": row["rep"], "bytes": row["pri.store.size"]}
                | {"is_blocked": own.get(_BLOCK) == "true", "fields": _field_count(mappings[index]["mappings"])}
                | {"max_fields": int(own.get(_FIELD_LIMIT, 1_000))}
            )
    return records, ""


def _field_count(mapping: Any) -> int:
    return sum(1 + _field_count(inner) for key in ("properties", "fields") for inner in mapping.get(key, {}).values())


@rule(
    "unassigned-shards",
    "warning",
    "A shard with no copy fails searches, and one with no replica is one failure from that.",
)
def _unassigned(r: Record) -> Found | None:
    fix = "GET /_cluster/allocation/explain"
    if r["health"] == "red":
        return Found(r["index"], f"Index {r['index']} is red: a primary shard is not assigned.", fix, "critical")
    text = f"Index {r['index']} is yellow: a replica shard is not assigned."
    return Found(r["index"], text, fix) if r["health"] == "yellow" else None


@rule("write-block", "critical", "The server sets this block when a disk passes its flood stage, and writes then fail.")
def _blocked(r: Record) -> Found | None:
    fix = f'PUT /{quote(r["index"])}/_settings\n{{"{_BLOCK}": null}}'
    return (
        Found(r["index"], f"Index {r['index']} takes no writes. Free disk space first.", fix)
        if r["is_blocked"]
        else None
    )


@rule("large-shards", "info", "Large shards are slow to move and to recover.")
def _large(r: Record) -> Found | None:
    each = (r["bytes"] or 0) / r["shards"]
    return Found(r["index"], f"The shards of {r['index']} hold {size(each)} each.") if each > _LARGEST_SHARD else None


@rule("fields-near-limit", "warning", "At the limit, each document with a new field is rejected.")
def _fields(r: Record) -> Found | None:
    text = f"Index {r['index']} maps {r['fields']:,} of the {r['max_fields']:,} fields that it may."
    return Found(r["index"], text) if r["fields"] >= 0.8 * r["max_fields"] else None


def _nodes(link: Link) -> Reading:
    records, stats = [], link.get("/_nodes/stats/jvm,fs,thread_pool")
    for node in stats["nodes"].values():
        disk, old = node["fs"]["total"], node["jvm"]["mem"]["pools"].get("old", {})
        records.append(
            {"node": node["name"], "disk": disk.get("total_in_bytes", 0), "free": disk.get("available_in_bytes", 0)}
            | {"old_heap": old.get("used_in_bytes", 0), "heap": node["jvm"]["mem"]["heap_max_in_bytes"]}
            | {"rejected": sum(node["thread_pool"].get(pool, {}).get("rejected", 0) for pool in ("write", "search"))}
        )
    silent = stats.get("_nodes", {}).get("failed")
    return records, f"{silent} of the cluster's nodes did not answer." if silent else ""


@rule("disk-nearly-full", "warning", "By default a node takes no new shard past 85%, and no write past 95%.")
def _disk(r: Record) -> Found | None:
    if not r["disk"] or (used := r["disk"] - r["free"]) < 0.85 * r["disk"]:
        return None
    text = f"The disk of node {r['node']} is {share(used, r['disk'])} full, with {size(r['free'])} free."
    return Found(f"node {r['node']}", text, severity="critical" if used >= 0.95 * r["disk"] else None)


@rule("heap-pressure", "warning", "The node spends its time collecting garbage, and then refuses requests.")
def _heap(r: Record) -> Found | None:
    text = f"Long-lived objects fill {share(r['old_heap'], r['heap'])} of the heap of node {r['node']}."
    return Found(f"node {r['node']}", text) if r["old_heap"] >= 0.85 * r["heap"] else None


@rule("rejected-requests", "warning", "A full queue turned them away, and a client that did not retry lost them.")
def _rejected(r: Record) -> Found | None:
    text = f"Node {r['node']} has rejected {r['rejected']:,} writes or searches since it started."
    return Found(f"node {r['node']}", text) if r["rejected"] else None


def _cluster(link: Link) -> Reading:
    health = link.get("/_cluster/health")
    levels = link.get("/_cluster/settings", include_defaults="true", flat_settings="true")
    settings = ChainMap(*(levels.get(level, {}) for level in (*_LEVELS, "defaults")))
    record = {
        "shards": sum(health[f"{state}_shards"] for state in ("active", "initializing", "unassigned")),
        "max_shards": int(settings.get("cluster.max_shards_per_node", 0)) * health["number_of_data_nodes"],
        "health": health["status"],
        "blocks": [name for name in _CLUSTER_BLOCKS if settings.get(name) == "true"],
        "allocation": settings.get(_ALLOCATION, "all").lower(),
    }
    return [record | {level: list(levels.get(level, {})) for level in _LEVELS}], ""


def _reset(r: Record, *names: str) -> str:
    """One request for each, since a blocked cluster takes only a request that does nothing but lift a block."""
    bodies = ({level: {name: None}} for name in names for level in _LEVELS if name in r[level])
    return "\n".join(f"PUT /_cluster/settings\n{json.dumps(body)}" for body in bodies)


@rule("cluster-red", "critical", "Some data cannot be read or written, perhaps in a hidden index or the server's own.")
def _red(r: Record) -> Found | None:
    text = "The cluster is red: a primary shard is not assigned."
    return Found("cluster", text, "GET /_cluster/allocation/explain") if r["health"] == "red" else None


@rule("cluster-write-block", "critical", "No index takes a write while it is set.")
def _cluster_blocked(r: Record) -> Found | None:
    text = f"The cluster has {' and '.join(r['blocks'])} set."
    return Found("cluster", text, _reset(r, *r["blocks"])) if r["blocks"] else None


@rule("allocation-off", "warning", "It is often left so after a restart, and lost replicas are then never rebuilt.")
def _allocation(r: Record) -> Found | None:
    text = f"{_ALLOCATION} is {r['allocation']}, so not every shard can be assigned."
    return Found("cluster", text, _reset(r, _ALLOCATION)) if r["allocation"] != "all" else None


@rule("shards-near-limit", "warning", "At the limit, no index can be created or rolled over.")
def _shards(r: Record) -> Found | None:
    text = f"The cluster has {r['shards']:,} of the {r['max_shards']:,} shards that it allows."
    return Found("cluster", text) if 0 < 0.8 * r["max_shards"] <= r["shards"] else None


SOURCES = (
    Source("indexes", "indexes and their shards", _indexes, (_unassigned, _blocked, _large, _fields)),
    Source("nodes", "disks, heaps and queues", _nodes, (_disk, _heap, _rejected)),
    Source("cluster", "the cluster's health and settings", _cluster, (_red, _cluster_blocked, _allocation, _shards)),
)
