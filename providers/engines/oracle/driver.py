"""The Oracle driver, in python-oracledb's thin mode."""

import re
import time
from collections.abc import Sequence
from typing import Any

import oracledb

from agent.catalog.tables import TableEstimate
from agent.records.readings import ReadingKind
from agent.sql.literals import without_literals
from providers.core.catalogs import captured
from providers.core.contract import Target
from providers.core.driver import Capture, Driver, Reading
from providers.core.endpoints import endpoint, tls_context, tls_failed
from providers.core.errors import (
    ProviderError,
    ReadingUnavailable,
    StatementFailed,
    TimedOut,
    Unreachable,
    connection_lost,
    too_privileged,
    unknown_database,
)
from providers.core.tags import tagged
from providers.core.urls import no_answer, parse_server, wrong_login
from providers.engines.oracle import catalog, readings

_READING_PRIVILEGE = re.compile(r"CREATE SESSION|SET CONTAINER|(SELECT|READ) ANY .*")
# SESSION_PRIVS has only system privileges. PUBLIC may write to some of Oracle's own tables, so those are left out.
_PRIVILEGES = """SELECT privilege FROM session_privs
UNION SELECT privilege FROM all_tab_privs WHERE privilege IN ('INSERT', 'UPDATE', 'DELETE', 'ALTER')
    AND table_schema IN (SELECT username FROM all_users WHERE oracle_maintained = 'N')
UNION SELECT 'ownership of tables' FROM user_tables ORDER BY 1"""
_READ_ONLY_LOGIN = (
    'CREATE USER dbsleuth IDENTIFIED BY "choose-a-password"; GRANT CREATE SESSION, SELECT_CATALOG_ROLE TO dbsleuth; '
    "GRANT READ ON owner.each_table TO dbsleuth;"
)


class OracleDriver(Driver):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._url = parse_server(target.url)
        self._owner = _folded(self._url.options.get("schema"))

    def connect(self, seconds: float) -> None:
        url, place = self._url, endpoint(self._url, (1521, 2484), [2484])
        service, sid = url.options.get("service_name") or url.database, url.options.get("sid")
        if not (url.user and url.password and (service or sid)):
            raise Unreachable("The URL is incomplete; write it as oracle://user:password@host:1521/service.")
        params = oracledb.ConnectParams(
            host=place.host,
            port=place.port,
            protocol="tcps" if place.is_secure else "tcp",
            service_name=None if sid else service,
            sid=sid,
            ssl_context=tls_context(place),
            ssl_server_dn_match=place.verifies,
            tcp_connect_timeout=seconds,
            program="dbsleuth",
        )
        try:
            self._connection = oracledb.connect(user=url.user, password=url.password, params=params)
        except (oracledb.Error, OSError) as error:
            if re.search(r"ORA-(01017|01045|2800[01])", str(error)):
                raise wrong_login(url) from None
            if re.search(r"DPY-600[13]", str(error)):
                raise unknown_database(sid or service, url.user) from None
            raise tls_failed(place) if re.search(r"SSL|DPY-6006", str(error)) else no_answer(url) from None
        self._connection.module = "dbsleuth"
        self._deadline = time.monotonic() + seconds

    def check_login(self) -> None:
        held = [record["privilege"] for record in self._records(_PRIVILEGES)]
        if powers := [name for name in held if not _READING_PRIVILEGE.fullmatch(name)]:
            raise too_privileged(self._url.user, powers, _READ_ONLY_LOGIN)

    def begin(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._records("SET TRANSACTION READ ONLY")

    def end(self) -> None:
        self._connection.rollback()

    def cancel(self) -> None:
        self._deadline = 0
        self._connection.cancel()

    def close(self) -> None:
        self._connection.close()

    def explain_error(self, error: Exception) -> ProviderError:
        if not isinstance(error, oracledb.Error):
            return super().explain_error(error)
        code = str(error).partition(":")[0]
        if code in ("ORA-00942", "ORA-01031"):
            return ReadingUnavailable("This login may not read that: GRANT SELECT_CATALOG_ROLE TO the_login;")
        if code in ("DPY-4024", "ORA-01013"):
            return TimedOut()
        return (
            connection_lost()
            if code in ("DPY-4011", "DPY-1001")
            else StatementFailed(f"The server answered {code[:12]}.")
        )

    def catalog(self, table: str | None, known: object) -> Capture:
        stamp = self._records(catalog.STAMP)
        return (stamp, None) if stamp == known else captured(catalog.tables(self._records), table, stamp)

    def estimates(self) -> Sequence[TableEstimate]:
        found = self._records(readings.TABLE_STATS)
        return [TableEstimate(catalog.spelled(one["schema"], one["table"]), one["estimated_rows"]) for one in found]

    def reading(self, kind: ReadingKind, schema: str | None, count: int) -> Reading:
        sql, note = readings.READINGS[kind]
        # A mask knows only the catalog's tables, so a reading never reaches past the connection's schema.
        if self._owner and schema and self._owner not in (schema, _folded(schema)):
            return [], "Only the schema in the connection string is read."
        records = self._records(f"{sql} FETCH FIRST {count} ROWS ONLY", _folded(schema))
        for record in records:
            if record.get("query"):
                record["query"] = without_literals(record["query"], readings.LEXICON)
            if "unique" in record:
                record["unique"] = record["unique"] == "UNIQUE"
        return records, note

    def _records(self, sql: str, owner: str | None = None) -> list[dict[str, Any]]:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimedOut
        self._connection.call_timeout = max(1, round(seconds * 1000))
        with self._connection.cursor() as cursor:
            cursor.arraysize = 2_000
            cursor.execute(tagged(sql), {"owner": self._owner or owner} if ":owner" in sql else {})
            names = [column[0].lower() for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in (cursor.fetchall() if names else ())]


def _folded(name: str | None) -> str | None:
    """As Oracle reads a name: in capitals unless it is quoted."""
    return (name.strip('"') if name.startswith('"') else name.upper()) if name else None
