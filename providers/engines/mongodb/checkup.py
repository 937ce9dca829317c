"""What a checkup reads of MongoDB, and its rules."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from agent.records.findings import listed
from providers.checkup import common
from providers.checkup.common import IndexShape, the_index
from providers.checkup.rules import MATURE_DAYS, Found, Record, Source, age, place, rule, share, size
from providers.core.driver import Reading
from providers.engines.mongodb import readings
from providers.engines.mongodb.catalog import Listed, collections, has_time, index_documents, is_unique
from providers.engines.mongodb.client import Document, Session

_OPTIONS = ("partialFilterExpression", "sparse", "collation", "wildcardProjection", "weights")


async def _collections(session: Session) -> list[Listed]:
    return [one for one in await collections(session) if one.kind == "collection"]


def _out_of_time(done: int, count: int) -> str:
    return f"There was time for {done:,} of {count:,} collections."


def _shape(index: Document) -> IndexShape:
    """One that expires documents does a job of its own."""
    terms = tuple(f"{name} {kind if isinstance(kind, str) else kind > 0}" for name, kind in index["key"].items())
    is_ordered = not any(isinstance(kind, str) for kind in index["key"].values()) and not index.get("sparse")
    hold = 2 * (index["name"] == "_id_" or "expireAfterSeconds" in index)
    return IndexShape(
        index["name"],
        terms,
        repr([index.get(name) for name in _OPTIONS]),
        is_ordered,
        is_unique=is_unique(index),
        hold=hold,
    )


async def _needless(session: Session) -> Reading:
    found, records, gap = await _collections(session), list[dict[str, Any]](), ""
    for done, one in enumerate(found):
        if not has_time(session):
            gap = _out_of_time(done, len(found))
            break
        indexes = (index for index in await index_documents(session, one) if not index.get("hidden"))
        records += [
            {"schema": one.database, "table": one.name, "index": i["name"], "_shape": _shape(i)} for i in indexes
        ]
    return common.needless_records(records, lambda record: record["_shape"]), gap


def _hide(r: Record) -> str:
    collection = f"db.getSiblingDB({json.dumps(r['schema'])}).getCollection({json.dumps(r['table'])})"
    return (
        "// Hiding can be undone at once. Use dropIndex when nothing has missed it.\n"
        f"{collection}.hideIndex({json.dumps(r['index'])})"
    )


async def _unused(session: Session) -> Reading:
    if (await session.command("admin", {"hello": 1})).get("secondary"):
        return [], "A secondary counts only its own reads, so check the primary for them."
    found, records, young = await _collections(session), list[Record](), list[Record]()
    for done, one in enumerate(found):
        if not has_time(session):
            return records, _out_of_time(done, len(found))
        shards = await session.aggregate(one.database, one.name, {"$indexStats": {}}, most=1_000)
        used = {index["name"] for index in shards if index["accesses"]["ops"]}
        for index in shards:
            if not (index["name"] in used or is_unique(index["spec"]) or "expireAfterSeconds" in index["spec"]):
                seconds = (datetime.now(UTC) - index["accesses"]["since"].replace(tzinfo=UTC)).total_seconds()
                record = {"schema": one.database, "table": one.name, "index": index["name"], "seconds": round(seconds)}
                (records if seconds >= MATURE_DAYS * 86_400 else young).append(record)
    names = listed([place(record, record["index"]) for record in young])
    return records, names and f"Their counters are under a week old, too young to judge {names}, so far unused."


@rule("unused-index", "info", common.WHY_UNUSED)
def _is_unused(r: Record) -> Found:
    return Found(place(r, r["index"]), f"{the_index(r)} has been unused for {age(r['seconds'])}.", _hide(r))


async def _operations(session: Session) -> Reading:
    wanted = {"secs_running": {"$gte": 60}, "connectionId": {"$exists": True}, "op": {"$nin": ["getmore", "none"]}}
    found = await session.aggregate("admin", 1, {"$currentOp": {"allUsers": True}}, {"$match": wanted}, most=1_000)
    return [
        {
            "operation": one["opid"],
            "seconds": int(one["secs_running"]),
            "waits_for_lock": bool(one.get("waitingForLock")),
        }
        | dict(zip(("schema", "table"), one.get("ns", "").partition(".")[::2], strict=True))
        for one in found
    ], ""


@rule("long-operation", "warning", "It holds cache and locks that others need.")
def _long(r: Record) -> Found:
    text = (
        f"An operation on {place(r)} has been {'waiting for a lock' if r['waits_for_lock'] else 'running'} for "
        f"{age(r['seconds'])}."
    )
    return Found(f"operation {r['operation']}", text, f"db.killOp({json.dumps(r['operation'])})")


async def _server(session: Session) -> Reading:
    records = [*(await readings.take(session, "health", None))[0], *(await readings.take(session, "storage", None))[0]]
    if (await session.command("admin", {"hello": 1})).get("setName"):
        members = (await session.command("admin", {"replSetGetStatus": 1}))["members"]
        delays = (await session.command("admin", {"replSetGetConfig": 1}))["config"]["members"]
        planned = {one["_id"]: one.get("secondaryDelaySecs", 0) for one in delays}
        newest = max(one["optimeDate"] for one in members if one.get("health") and "optimeDate" in one)
        records += [
            {"member": one["name"], "is_up": bool(one.get("health"))}
            | {"seconds": (newest - one.get("optimeDate", newest)).total_seconds() - planned.get(one["_id"], 0)}
            for one in members
        ]
    return records, ""


@rule("disk-near-full", "critical", "The server stops when it cannot write.")
def _disk(r: Record) -> Found | None:
    if r.get("kind") != "file system" or r["free_bytes"] > r["bytes"] / 20:
        return None
    return Found(
        "disk", f"Only {size(r['free_bytes'])} of the server's disk is free ({share(r['free_bytes'], r['bytes'])})."
    )


@rule("replica-lag", "warning", "Its readers see old data, and writes that wait for a majority can stall.")
def _lag(r: Record) -> Found | None:
    if "member" not in r or (r["is_up"] and r["seconds"] < 30):
        return None
    state = f"lags {age(r['seconds'])} behind" if r["is_up"] else "cannot be reached"
    return Found(r["member"], f"The member {r['member']} {state}.", "rs.status()", None if r["is_up"] else "critical")


async def _statements(session: Session) -> Reading:
    records, _ = await readings.take(session, "slow-queries", None)
    return [record | {"id": hashlib.sha256(record["query"].encode()).hexdigest()[:12]} for record in records[:20]], ""


SOURCES = (
    Source("needless-indexes", "duplicate indexes", _needless, common.needless_index_rules(_hide)),
    Source("unused-indexes", "unused indexes", _unused, (_is_unused,)),
    Source("operations", "running operations", _operations, (_long,)),
    Source("statements", "costly operations", _statements, (common.costly_statement_rule(lambda _: ""),)),
    Source("server", "connections, disk and replication", _server, (common.connection_rule(), _disk, _lag)),
)
