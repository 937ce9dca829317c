"""The Trino driver."""

import json
from collections.abc import Sequence
from typing import Any

from agent.catalog.tables import TableEstimate
from agent.records.plans import Plan
from agent.records.readings import ReadingKind
from agent.records.results import Limits, Result
from providers.core.catalogs import captured
from providers.core.driver import Capture, Reading
from providers.core.errors import EngineError, too_privileged, unknown_database
from providers.core.linked import LinkedDriver, Scanned
from providers.engines.trino import catalog, guard, plans, readings
from providers.engines.trino.dialect import quoted
from providers.engines.trino.link import DENIED, READ_ONLY, Link
from providers.sql.dialect import standard_literal


class TrinoDriver(LinkedDriver[Scanned, Link]):
    stamps_catalog = False

    def connect(self, seconds: float) -> None:
        self._link = link = Link(self._url, seconds)
        wanted = (
            f"schema_name = {standard_literal(link.schema)}" if link.schema else "schema_name <> 'information_schema'"
        )
        sql = f"SELECT schema_name FROM information_schema.schemata WHERE {wanted} ORDER BY 1 LIMIT 1"
        try:
            try:
                found = link.records(sql)
            except EngineError as error:
                if "session property" not in str(error):
                    raise
                link.go_without_time_limit()
                found = link.records(sql)
        except EngineError as error:
            if error.code != DENIED and "atalog" not in str(error):
                raise
            found = []
        if not found:
            raise unknown_database(self._url.database, self._url.login)
        self._some_schema: str = found[0]["schema_name"]

    def check_login(self) -> None:
        """Trino lists no privileges, so writes are analysed and never run. Access control speaks first, and where it
        allows one the read-only transaction objects."""
        schema = quoted(self._some_schema)
        writes = {"CREATE TABLE": f"CREATE TABLE {schema}.dbsleuth_never_created AS SELECT 1 AS n"}
        for record in self._link.records(
            f"SELECT table_name FROM information_schema.tables WHERE table_schema = "
            f"{standard_literal(self._some_schema)} "
            "AND table_type = 'BASE TABLE' LIMIT 1"
        ):
            table = f"{schema}.{quoted(record['table_name'])}"
            writes["INSERT"] = f"INSERT INTO {table} SELECT * FROM {table}"
        if powers := [name for name, sql in writes.items() if self._is_permitted(sql)]:
            rule = json.dumps({"user": "dbsleuth", "allow": "read-only"})
            remedy = (
                f'put {rule} under "catalogs" in the access control rules, or GRANT SELECT ON SCHEMA {schema} '
                f"TO dbsleuth;"
            )
            raise too_privileged(self._url.login, powers, remedy)

    def _is_permitted(self, write: str) -> bool:
        try:
            with self._link.read_only():
                self._link.records(f"EXPLAIN (TYPE VALIDATE) {write}")
        except EngineError as error:
            return error.code == READ_ONLY
        return True

    def check(self) -> None:
        self._link.records("SELECT 1")

    def check_text(self, sql: str) -> Scanned:
        return Scanned.of(sql, guard.check_statement(sql, self._allowed))

    def check_objects(self, statement: Scanned) -> None:
        guard.Views(self._link, self._allowed).check(statement.tokens, [self._link.catalog], self._link.schema)

    def read(self, statement: Scanned, limits: Limits) -> Result:
        with self._link.read_only():
            return self._link.result(statement.text, limits)

    def explain(self, statement: Scanned) -> object:
        with self._link.read_only():
            forms = [
                self._link.records(f"EXPLAIN (TYPE {kind}, FORMAT JSON) {statement.text}") for kind in ("LOGICAL", "IO")
            ]
        return [json.loads(records[0]["Query Plan"]) for records in forms]

    def plan_of(self, explained: Any, limits: Limits) -> Plan:
        return plans.plan_of(explained[0], explained[1], limits)

    def catalog(self, table: str | None, known: object) -> Capture:
        return captured(catalog.tables(self._link), table)

    def estimates(self) -> Sequence[TableEstimate]:
        return [estimate for _, _, estimate in catalog.estimates(self._link)]

    def reading(self, kind: ReadingKind, schema: str | None, count: int) -> Reading:
        return readings.reading(self._link, kind, schema, count)
