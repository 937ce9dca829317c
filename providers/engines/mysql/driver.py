"""The MySQL and MariaDB driver."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from agent.catalog.tables import TableEstimate
from agent.records.plans import Plan
from agent.records.readings import ReadingKind
from agent.records.results import Limits, Result
from agent.sql.scanner import Token
from providers.core.driver import Capture, Reading
from providers.core.errors import too_privileged
from providers.core.linked import LinkedDriver
from providers.engines.mysql import catalog, grants, guard, plans, readings
from providers.engines.mysql.dialect import AS_TEXT, DIALECT
from providers.engines.mysql.link import MysqlLink
from providers.engines.mysql.objects import Walk
from providers.engines.mysql.spelling import quoted


class Statement(NamedTuple):
    text: str
    tokens: Sequence[Token]


class MysqlDriver(LinkedDriver[Statement, MysqlLink]):
    has_server_dialect = True

    def connect(self, seconds: float) -> None:
        self._link = MysqlLink(self._url, seconds)
        self.server_dialect = replace(DIALECT, as_text=AS_TEXT.format(collation=self._link.exact_collation))

    def check_login(self) -> None:
        if held := grants.powers(grants.of_login(self._link, self._url.login)):
            raise too_privileged(self._url.login, held, read_only_login(self._link.database))

    def end(self) -> None:
        self._link.end()

    def check_text(self, sql: str) -> Statement:
        return Statement(sql, guard.check_statement(sql, self._url.database, self._allowed))

    def check_objects(self, statement: Statement) -> None:
        Walk(self._link, self._allowed).check(statement.tokens, self._link.database)

    def read(self, statement: Statement, limits: Limits) -> Result:
        return self._link.result(statement.text, limits)

    def explain(self, statement: Statement) -> object:
        return *plans.explain(self._link, statement.text), ()

    def explain_timed(self, statement: Statement) -> object:
        return *plans.explain(self._link, statement.text), plans.timings(self._link, statement.text)

    def plan_of(self, explained: Any, limits: Limits) -> Plan:
        steps, cost, timed = explained
        return plans.plan_of(steps, cost, timed, limits)

    def catalog(self, table: str | None, known: object) -> Capture:
        return catalog.MysqlListings().capture(self._link, table, known)

    def estimates(self) -> Sequence[TableEstimate]:
        return catalog.estimates(self._link, self._link.database)

    def reading(self, kind: ReadingKind, schema: str | None, count: int) -> Reading:
        return readings.reading(self._link, kind, schema, count)


def read_only_login(database: str) -> str:
    return (
        "CREATE USER dbsleuth IDENTIFIED BY 'choose-a-password'; "
        f"GRANT SELECT, SHOW VIEW ON {quoted(database or 'your_database')}.* TO dbsleuth;"
    )
