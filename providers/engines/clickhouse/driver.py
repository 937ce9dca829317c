"""The ClickHouse driver."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from agent.catalog.tables import TableEstimate
from agent.records.plans import Plan
from agent.records.readings import ReadingKind
from agent.records.results import Limits, Result
from providers.core.driver import Capture, Reading
from providers.core.errors import Unreachable, too_privileged
from providers.core.linked import LinkedDriver, Scanned
from providers.engines.clickhouse import guard, plans, readings
from providers.engines.clickhouse.catalog import OWN_TABLES, ClickhouseListings
from providers.engines.clickhouse.dialect import quoted, spelled
from providers.engines.clickhouse.link import OLDEST, Link

_HARMLESS_GRANT = re.compile(r"SELECT|SHOW(?! NAMED COLLECTIONS SECRETS).*|dictGet|USAGE|NONE")
# What happens without each of the settings that give a null where other engines do.
_NO_NULLS = {
    "join_use_nulls": "an outer join gives 0 or '' in place of null for a missing row",
    "group_by_use_nulls": "a row of totals has 0 or '' in place of null for its keys",
}
_OUTER_JOIN = re.compile(r" (LEFT|RIGHT|FULL) (JOIN|OUTER|ANY|ALL|ASOF|ANTI) ")
_TOTALS = re.compile(r" (WITH (ROLLUP|CUBE)(?! AS )|(ROLLUP|CUBE) \(|GROUPING SETS) ")


def _null_settings(statement: Scanned) -> list[str]:
    """Only those that the statement itself needs, since a setting also reaches views written without it."""
    words = f" {' '.join(token.key for token in statement.tokens)} "
    forms = {"join_use_nulls": _OUTER_JOIN, "group_by_use_nulls": _TOTALS}
    return [name for name, form in forms.items() if form.search(words)]


class ClickhouseDriver(LinkedDriver[Scanned, Link]):
    def connect(self, seconds: float) -> None:
        self._link = Link(self._url, seconds)
        if (major := int(self._link.version.partition(".")[0])) < OLDEST:
            raise Unreachable(f"This server is ClickHouse {major}, and dbsleuth needs {OLDEST} or later; upgrade it.")

    def check_login(self) -> None:
        roles = [record["role"] for record in self._link.records("SELECT arrayJoin(enabledRoles()) AS role")]
        statements = ["SHOW GRANTS", *(f"SHOW GRANTS FOR {quoted(role)}" for role in roles)]
        lines = [str(line) for sql in statements for record in self._link.records(sql) for line in record.values()]
        if held := powers(lines):
            raise too_privileged(
                self._url.login or "default",
                held,
                "CREATE USER dbsleuth IDENTIFIED BY 'choose-a-password'; "
                f"GRANT SELECT ON {spelled(self._link.database)}.* TO dbsleuth;",
            )

    def check(self) -> None:
        self._link.records("SELECT 1")

    def check_text(self, sql: str) -> Scanned:
        return Scanned.of(sql, guard.check_statement(sql, self._allowed))

    def check_objects(self, statement: Scanned) -> None:
        guard.Objects(self._link, self._link.database, self._allowed).check(statement.tokens)

    def read(self, statement: Scanned, limits: Limits) -> Result:
        needed = _null_settings(statement)
        result = self._link.result(statement.text, limits, dict.fromkeys(needed, 1))
        unset = [name for name in needed if not self._link.can_turn_on(name)]
        return replace(result, note=" ".join(f"This login may not set {name}, so {_NO_NULLS[name]}." for name in unset))

    def explain(self, statement: Scanned) -> object:
        records = self._link.records(f"EXPLAIN PLAN json = 1, indexes = 1, description = 1 {statement.text}")
        return json.loads("\n".join(record["explain"] for record in records))

    def plan_of(self, explained: Any, limits: Limits) -> Plan:
        return plans.plan_of(explained, limits)

    def catalog(self, table: str | None, known: object) -> Capture:
        return ClickhouseListings().capture(self._link, table, known)

    def estimates(self) -> Sequence[TableEstimate]:
        records = self._link.records(f"SELECT name, total_rows FROM system.tables WHERE {OWN_TABLES}")
        return [TableEstimate(spelled(record["name"]), record["total_rows"]) for record in records]

    def reading(self, kind: ReadingKind, schema: str | None, count: int) -> Reading:
        return readings.reading(self._link, kind, schema, count)


def powers(grants: Iterable[str]) -> list[str]:
    """What SHOW GRANTS lists beyond reading. A line without ON grants a role, whose own lines are listed too."""
    held: dict[str, None] = {}
    for line in grants:
        bare = re.sub(r"`(?:[^`\\]|\\.)*`", "name", line)
        for privileges in re.findall(
            r"(?:^GRANT|,) (.+?) ON [^\s,]+", re.sub(r"\(.*?\)", "", bare) * line.startswith("GRANT")
        ):
            held |= {name: None for name in privileges.split(", ") if not _HARMLESS_GRANT.fullmatch(name)}
    return list(held)
