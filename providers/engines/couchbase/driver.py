"""The Couchbase driver. Everything is read through the query service's `system:` keyspaces."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from agent.catalog.tables import TableEstimate
from agent.records.readings import ReadingKind
from agent.sql.literals import without_literals
from agent.sql.scanner import Lexicon, fault, rules
from providers.core.catalogs import captured
from providers.core.driver import Capture, Driver, Reading
from providers.core.errors import ReadingUnavailable, too_privileged, unknown_database
from providers.core.urls import parse_server
from providers.engines.couchbase import catalog
from providers.engines.couchbase.link import Link

_READING_ROLE = re.compile(
    r"(query_)?(select|system_catalog|use_sequential_scans|list_index)|\w+_reader|ro_admin|data_monitoring"
)
_LEXICON = Lexicon(
    rules=(
        *rules(blank=r"\s+", comment=r"--[^\n]*|/\*.*?\*/", name=r"`(?:[^`]|``)*+`"),
        *rules(string=r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.)*+\""""),
        fault("a quote or a comment that is never closed", r"""['"`]|/\*"""),
        *rules(variable=r"\$\w+", number=r"\.?[0-9][\w.]*", word=r"\w+"),
    )
)
_REQUESTS = (
    "SELECT r.requestId, r.`users`, r.state, r.statement, r.preparedText, r.resultCount, r.remoteAddr, r.userAgent, "
    "STR_TO_DURATION(r.elapsedTime) AS nanoseconds FROM system:{} r "
    "WHERE IFMISSINGORNULL(r.clientContextID, '') NOT LIKE 'dbsleuth%' ORDER BY nanoseconds DESC"
)


class CouchbaseDriver(Driver):
    stamps_catalog = False

    def connect(self, seconds: float) -> None:
        self._link = Link(parse_server(self.target.url), seconds)

    def check_login(self) -> None:
        roles = {
            role["role"]
            for user in self._link.rows("SELECT u.`roles` FROM system:my_user_info u")
            for role in user.get("roles", ())
        }
        if powers := sorted(role for role in roles if not _READING_ROLE.fullmatch(role)):
            remedy = (
                f"GRANT query_select ON {catalog.spelled(self._link.bucket)} TO dbsleuth; GRANT "
                f"query_system_catalog TO dbsleuth;"
            )
            raise too_privileged(self._link.login, powers, remedy)

    def begin(self, seconds: float) -> None:
        self._link.begin(seconds)

    def check(self) -> None:
        if not catalog.collections(self._link):
            raise unknown_database(self._link.bucket, self._link.login)

    def cancel(self) -> None:
        """The server ends the running request at its timeout. No other is sent."""
        self._link.begin(0)

    def close(self) -> None:
        self._link.close()

    def catalog(self, table: str | None, known: object) -> Capture:
        return captured(catalog.tables(self._link, table), table, note=catalog.NOTE)

    def estimates(self) -> Sequence[TableEstimate]:
        found = catalog.collections(self._link, "keyspaces_info")
        return [
            TableEstimate(catalog.spelled(self._link.bucket, one["schema"], one["table"]), one.get("count"))
            for one in found
        ]

    def reading(self, kind: ReadingKind, schema: str | None, count: int) -> Reading:
        link = self._link
        if kind == "sessions":
            return _active(link), "Each row is a running query of the whole cluster. Key-value traffic is not listed."
        if kind == "slow-queries":
            return _completed(
                link
            ), "Only the cluster's recent queries that passed its threshold of a second or so are counted."
        if kind == "index-stats":
            found = [one for one in catalog.indexes(link) if schema in (None, "", one["schema"])]
            return [
                {**one, "index": one["name"], "unique": False} for one in found
            ], "Their sizes and use are not read."
        if kind == "table-stats":
            found = [one for one in catalog.collections(link, "keyspaces_info") if schema in (None, "", one["schema"])]
            records = [{**one, "estimated_rows": one.get("count"), "bytes": one.get("size")} for one in found]
            return sorted(records, key=lambda record: -(record["bytes"] or 0)), ""
        if kind == "health":
            return [{"version": f"Couchbase {link.rows('SELECT RAW DS_VERSION()')[0]}"}], "Only the version is read."
        raise ReadingUnavailable(
            "The query service does not report disks. The table-stats reading has each collection's size."
        )

    def inspect(self, read: Callable[[Any], Reading]) -> Reading:
        return read(self._link)


def _shape(request: dict[str, str]) -> str:
    return without_literals(request.get("preparedText") or request.get("statement") or "", _LEXICON)


def _active(link: Link) -> list[dict[str, object]]:
    return [
        {"session": one["requestId"], "user": one.get("users"), "state": one.get("state"), "query": _shape(one)}
        | {
            "seconds": round(one["nanoseconds"] / 1e9, 1),
            "client": one.get("remoteAddr"),
            "application": one.get("userAgent"),
        }
        for one in link.rows(_REQUESTS.format("active_requests"))
    ]


def _completed(link: Link) -> list[dict[str, object]]:
    calls = defaultdict(list)
    for one in link.rows(_REQUESTS.format("completed_requests")):
        calls[_shape(one)].append(one)
    totals = {shape: sum(one["nanoseconds"] for one in same) / 1e6 for shape, same in calls.items()}
    return [
        {
            "query": shape,
            "calls": len(calls[shape]),
            "total_ms": round(total, 1),
            "mean_ms": round(total / len(calls[shape]), 1),
        }
        | {"rows": sum(one.get("resultCount", 0) for one in calls[shape])}
        for shape, total in sorted(totals.items(), key=lambda pair: -pair[1])
    ]
