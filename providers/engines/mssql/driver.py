"""The SQL Server driver."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from agent.catalog.tables import TableEstimate
from agent.records.plans import Plan
from agent.records.readings import ReadingKind
from agent.records.results import Limits, Result
from agent.sql.scanner import Token
from providers.core.catalogs import Source
from providers.core.driver import Capture, Reading
from providers.core.errors import Refused, too_privileged
from providers.core.linked import LinkedDriver
from providers.engines.mssql import catalog, guard, plans, readings
from providers.engines.mssql.link import MssqlLink
from providers.engines.mssql.objects import Walk
from providers.engines.mssql.spelling import quoted


class Statement(NamedTuple):
    text: str
    tokens: Sequence[Token]


class MssqlDriver(LinkedDriver[Statement, MssqlLink]):
    _is_azure: bool | None = None

    def connect(self, seconds: float) -> None:
        self._link = MssqlLink(self._url, seconds)

    def check_login(self) -> None:
        if self._is_azure is None:
            self._is_azure = self._link.records(_EDITION)[0]["edition"] in _AZURE_EDITIONS
        if held := powers(self._link, self._is_azure):
            raise too_privileged(self._url.login, held, read_only_login(self._link.database, self._is_azure))

    def end(self) -> None:
        self._link.end()

    def check_text(self, sql: str) -> Statement:
        return Statement(sql, guard.check_statement(sql, self._allowed))

    def check_objects(self, statement: Statement) -> None:
        Walk(self._link, self._allowed).check(statement.tokens)

    def read(self, statement: Statement, limits: Limits) -> Result:
        if (documents := self._link.plans(statement.text)) is not None:
            plans.only_select(documents)
        return self._link.result(statement.text, limits)

    def explain(self, statement: Statement) -> object:
        if (documents := self._link.plans(statement.text)) is None:
            raise Refused("PLAN_UNAVAILABLE", "This login cannot see plans. `GRANT SHOWPLAN` to it enables them.")
        return plans.only_select(documents)

    def plan_of(self, explained: Any, limits: Limits) -> Plan:
        return plans.plan_of(explained, limits)

    def catalog(self, table: str | None, known: object) -> Capture:
        return catalog.MssqlListings().capture(self._link, table, known)

    def estimates(self) -> Sequence[TableEstimate]:
        return catalog.estimates(self._link)

    def reading(self, kind: ReadingKind, schema: str | None, count: int) -> Reading:
        return readings.reading(self._link, kind, schema, count)


_SERVER_ROLES = (
    "sysadmin",
    "securityadmin",
    "serveradmin",
    "setupadmin",
    "processadmin",
    "diskadmin",
    "dbcreator",
    "bulkadmin",
)
_DATABASE_ROLES = (
    "db_owner",
    "db_securityadmin",
    "db_accessadmin",
    "db_backupoperator",
    "db_ddladmin",
    "db_datawriter",
)
_AZURE_SERVER_ROLES = ("##MS_DatabaseManager##", "##MS_LoginManager##", "##MS_ServerStateManager##")
_EDITION = "SELECT CAST(SERVERPROPERTY('EngineEdition') AS int) AS edition"
# SQL Database, Synapse and Fabric, which have no server-wide permissions. A Managed Instance has them.
_AZURE_EDITIONS = (5, 6, 11, 12)


def _roles(test: str, roles: Sequence[str]) -> str:
    listed = ", ".join(f"('{role}', {test.format(role)})" for role in roles)
    return f"SELECT name COLLATE DATABASE_DEFAULT AS name, held FROM (VALUES {listed}) AS roles (name, held)"


_ON_SERVER = f"""
UNION {_roles("IS_SRVROLEMEMBER('{}')", _SERVER_ROLES)}
UNION SELECT permission_name COLLATE DATABASE_DEFAULT, 1 FROM sys.fn_my_permissions(NULL, 'SERVER')
UNION SELECT 'IMPERSONATE', 1 FROM sys.server_permissions
  WHERE state IN ('G', 'W') AND class = 101 AND type IN ('IM', 'CL') AND grantee_principal_id IN (2, SUSER_ID())"""
# A contained user has no login to ask about, and only the master database has the last two roles.
_ON_AZURE = f"""
UNION {_roles("COALESCE(IS_SRVROLEMEMBER('{}'), 0)", _AZURE_SERVER_ROLES)}
UNION {_roles("COALESCE(IS_MEMBER('{}'), 0)", ("dbmanager", "loginmanager"))}"""
# EXECUTE on a function only reads. The diagram tools' procedures are granted to everyone wherever they were once used.
_IN_DATABASE = f"""
{_roles("IS_MEMBER('{}')", _DATABASE_ROLES)}
UNION SELECT permission_name COLLATE DATABASE_DEFAULT, 1 FROM sys.fn_my_permissions(NULL, 'DATABASE')
UNION SELECT p.permission_name COLLATE DATABASE_DEFAULT, 1 FROM sys.database_permissions p
  LEFT JOIN sys.objects o ON p.class = 1 AND o.object_id = p.major_id
  WHERE p.state IN ('G', 'W') AND p.major_id >= 0 AND p.class IN (1, 3, 4)
  AND (p.grantee_principal_id IN (0, USER_ID()) OR IS_MEMBER(USER_NAME(p.grantee_principal_id)) = 1)
  AND NOT (p.permission_name = 'EXECUTE' AND p.class = 1 AND (
    o.type IS NULL OR o.type IN ('FN', 'FS', 'AF') OR o.is_ms_shipped = 1 OR o.name LIKE 'sp[_]%diagram%'))
UNION SELECT 'ownership of a schema', 1 FROM sys.schemas
  WHERE schema_id < 16384 AND HAS_PERMS_BY_NAME(QUOTENAME(name), 'SCHEMA', 'CONTROL') = 1
UNION SELECT 'ownership of an object', 1 FROM sys.objects WHERE principal_id = USER_ID()"""
_READING = re.compile(r"VIEW .*|CONNECT( SQL| ANY DATABASE)?|SELECT( ALL USER SECURABLES)?|SHOWPLAN|REFERENCES|UNMASK")


def powers(source: Source, is_azure: bool) -> list[str]:
    """A permission that is not known to be harmless counts, and so does a role that the server cannot answer for."""
    records = source.records(_IN_DATABASE + (_ON_AZURE if is_azure else _ON_SERVER))
    held = [record["name"] for record in records if record["held"] != 0]
    return sorted((name for name in held if not _READING.fullmatch(name)), key=lambda name: (name.isupper(), name))


def read_only_login(database: str, is_azure: bool) -> str:
    if is_azure:  # it has no USE, and keeps logins in another database
        return (
            "CREATE USER dbsleuth WITH PASSWORD = 'Choose-a-passw0rd'; "
            "GRANT SELECT, SHOWPLAN, VIEW DEFINITION TO dbsleuth;"
        )
    return (
        f"CREATE LOGIN dbsleuth WITH PASSWORD = 'Choose-a-passw0rd'; USE {quoted(database or 'your_database')}; "
        "CREATE USER dbsleuth FOR LOGIN dbsleuth; GRANT SELECT, SHOWPLAN, VIEW DEFINITION TO dbsleuth;"
    )
