"""One connection. SQL Server has no read-only transaction, so each use is wrapped in one that is always rolled back."""

import contextlib
import datetime
import re
import struct
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pymssql import _mssql

from agent.records.results import Limits, Result
from providers.core.bounds import bounded_result
from providers.core.errors import (
    EngineError,
    StatementFailed,
    TimedOut,
    Unreachable,
    connection_lost,
    too_many_bytes,
    unknown_database,
    waited_for_lock,
)
from providers.core.spooling import MOST_BYTES, Spool
from providers.core.tags import tagged
from providers.core.urls import ServerUrl, no_answer, wrong_login
from providers.engines.mssql.options import connect_arguments
from providers.engines.mssql.spelling import literal
from providers.engines.mssql.wire import Flooded, Stopped, Wire

_INTAKE_BYTES = 64 * 1024 * 1024
_LOCK_WAIT_MS = 5_000
# ROWCOUNT stays 0: it would also cut the rows inside a table-valued function. Extra rows are cancelled instead.
_BEGIN = (
    "SET QUOTED_IDENTIFIER, ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL ON; "
    f"SET NUMERIC_ROUNDABORT OFF; SET ROWCOUNT 0; SET TEXTSIZE 2147483647; SET LOCK_TIMEOUT {_LOCK_WAIT_MS}; "
    "SET DEADLOCK_PRIORITY LOW; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN TRANSACTION"
)
_LOCK_TIMEOUT, _NO_PERMISSION, _LOGIN_FAILED, _CANNOT_OPEN = 1222, 262, 18456, 4060
_AZURE_FIREWALL, _AZURE_RESUMING = (40615, 40914, 47073), 40613


class MssqlLink:
    def __init__(self, url: ServerUrl, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        arguments = connect_arguments(url) | {"appname": "dbsleuth"}
        self.database: str = arguments["database"]
        self._wire, self._planning = _open(url, arguments), False
        self._wire.deadline = deadline

    def begin(self, seconds: float) -> None:
        self._wire.deadline = time.monotonic() + seconds
        self.records(_BEGIN)

    def end(self) -> None:
        self._wire.deadline = time.monotonic() + 2
        if self._planning:
            raise connection_lost()
        self.records("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION")

    def records(self, sql: str) -> list[dict[str, Any]]:
        with self._batch(sql) as (names, rows):
            records = [dict(zip(names, map(_exact, row), strict=True)) for row in rows]
            self._wire.finish()
            return records

    def plans(self, sql: str) -> list[str] | None:
        """The plan documents of a batch, which is compiled and not run. None when the login lacks SHOWPLAN."""
        self._planning = True
        try:
            self.records("SET SHOWPLAN_XML ON")
            with self._batch(sql) as (_, rows):
                documents = [str(row[0]) for row in rows]
                self._wire.finish()
                return documents
        except EngineError as error:
            if error.code != _NO_PERMISSION:
                raise
            return None
        finally:
            self.records("SET SHOWPLAN_XML OFF")
            self._planning = False

    def result(self, sql: str, limits: Limits) -> Result:
        """Sends a statement as it stands, with no guard."""
        described = self.records(
            # A value that TEXTSIZE cuts is still longer than the limit, so it is refused and never shown.
            f"SET TEXTSIZE {2 * limits.max_bytes + 8}; SELECT system_type_name AS type "
            f"FROM sys.dm_exec_describe_first_result_set({literal(sql)}, NULL, 0) ORDER BY column_ordinal"
        )
        began = time.monotonic()
        with self._batch(sql, limits.max_bytes, MOST_BYTES if isinstance(limits, Spool) else _INTAKE_BYTES) as (
            names,
            rows,
        ):
            types = (
                [column["type"] or "" for column in described] if len(described) == len(names) else [""] * len(names)
            )
            names = [name or f"column{position}" for position, name in enumerate(names, 1)]
            result = bounded_result(names, types, (list(map(_exact, row, types)) for row in rows), limits)
            self._wire.finish()
        return replace(result, elapsed_ms=round((time.monotonic() - began) * 1000))

    @contextlib.contextmanager
    def _batch(
        self, sql: str, max_bytes: int = _INTAKE_BYTES, intake: int = _INTAKE_BYTES
    ) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
        try:
            with self._wire.batch(tagged(sql), intake) as answer:
                yield answer
        except Stopped:
            raise TimedOut from None
        except Flooded:
            raise too_many_bytes(max_bytes) from None
        except UnicodeDecodeError:
            raise StatementFailed("A value is not valid text. Cast it to varbinary to see its bytes.") from None
        except _mssql.MSSQLException as error:
            if not (self._wire.is_open and isinstance(error, _mssql.MSSQLDatabaseException)):
                raise connection_lost() from None
            if error.number == _LOCK_TIMEOUT:
                raise waited_for_lock() from None
            raise EngineError(error.number, _message(error).partition("DB-Lib error message")[0].strip()) from None

    def cancel(self) -> None:
        self._wire.interrupt()

    def close(self) -> None:
        self._wire.close()


def _exact(value: object, type_name: str = "") -> object:
    match value:
        case float() if type_name == "real":  # widening it to a double added digits
            shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
            return next((one for one in shorter if abs(one) <= 3.4028235e38 and _single(one) == value), value)
        case datetime.datetime():
            return value.isoformat(" ", "seconds" if type_name == "smalldatetime" else "milliseconds")
        case uuid.UUID():
            return str(value).upper()
    return value


def _single(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def _message(error: _mssql.MSSQLException) -> str:
    text = error.args[0][1] if isinstance(error.args[0], tuple) else error.args[0]
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)


def _open(url: ServerUrl, arguments: dict[str, Any]) -> Wire:
    try:
        return Wire(**arguments)
    except _mssql.MSSQLException as error:
        number, message = getattr(error, "number", 0), _message(error)
    if number in _AZURE_FIREWALL:
        address = re.search(r"IP address '([\da-fA-F.:]+)'", message)
        raise Unreachable(
            f"Azure's firewall does not admit {address[1] if address else 'this machine'}; "
            "add a rule for it under the server's Networking in the Azure portal."
        )
    if number == _AZURE_RESUMING:
        raise Unreachable("The database is resuming from a pause, or being moved; try again in a minute.")
    # A database that cannot be opened is reported as a failed login, unless the login is tried without it.
    if number == _CANNOT_OPEN or (number == _LOGIN_FAILED and arguments["database"] and _logs_in(arguments)):
        raise unknown_database(arguments["database"], url.login)
    if 18450 <= number <= 18488:
        raise wrong_login(url)
    if re.search("20009|20012|20013|timed out", message):
        if "\\" in arguments["server"]:
            raise Unreachable(
                f"No such instance answered at {url.hosts}; check its name and that SQL Browser is reachable "
                "on UDP port 1434, or give the instance's port."
            )
    elif not arguments["user"]:
        raise Unreachable(
            'The server could not be logged in to with no user, as "Integrated Security" or "Trusted_Connection" '
            "asks; give the user and password of a SQL login."
        )
    elif arguments["encryption"] == "require":
        raise Unreachable(
            "TLS could not be set up with the server; name its authority with certificate=PATH in the URL, accept "
            "any with trustServerCertificate=true, or, if it offers no TLS, add encrypt=false."
        )
    raise no_answer(url)


def _logs_in(arguments: dict[str, Any]) -> bool:
    try:
        Wire(**arguments | {"database": ""}).close()
    except _mssql.MSSQLException:
        return False
    return True
