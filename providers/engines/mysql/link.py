"""One connection, and the engine's own mechanism: a read-only, time-limited session that is reset after each use."""

import contextlib
import math
import ssl
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pymysql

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
from providers.core.tags import tagged
from providers.core.urls import ServerUrl, no_answer, wrong_login
from providers.engines.mysql.bits import with_bits_as_numbers
from providers.engines.mysql.options import connect_arguments
from providers.engines.mysql.spelling import literal
from providers.engines.mysql.wire import PacketTooLarge, Wire

# Modes that change how text is split, which the guard's lexer must be able to rely on.
_LEXICAL_MODES = frozenset(
    {"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ANSI", "ORACLE", "MSSQL", "DB2", "MAXDB", "POSTGRESQL"}
)
_UNUSED_MODES = _LEXICAL_MODES | {"EMPTY_STRING_IS_NULL"}
_TIMEOUTS = frozenset({1969, 3024})
_CONNECTION_ENDED = frozenset({0, 1053, 1927, 2006, 2013, 4031})
# Warnings that come with a result which was cut short or not fully computed.
_INCOMPLETE = frozenset({1260, 1301, 1931, 1139, 1028, 1256, 1317, 1969, 3024, 3170})
_LOCK_WAIT_SECONDS = 5
_STOP_SECONDS = 1.5
_BATCH_ROWS = 201
_FLOAT_NOTE = "The engine rounds FLOAT values to six significant digits; cast one to DOUBLE to see all that is stored."
_WARNING_NOTE = "The engine warned while computing this, as when text is read as a number or a date: check the types."


class MysqlLink:
    def __init__(self, url: ServerUrl, seconds: float) -> None:
        self._url, self._wire = url, _open(url, seconds)
        self._deadline, self._broken, self._stopped = math.inf, False, False
        self.native_functions: set[str] = set()
        try:
            [self._session] = self.records(
                "SELECT CONNECTION_ID() AS id, VERSION() AS version, @@sql_mode AS mode, DATABASE() AS db, "
                "(SELECT host FROM information_schema.processlist WHERE id = CONNECTION_ID()) AS client"
            )
        except BaseException:
            self.close()
            raise
        self.database: str = self._session["db"] or ""
        self.is_mariadb = "mariadb" in self._session["version"].lower()
        self.is_vitess = any(name in self._session["version"].lower() for name in ("vitess", "planetscale"))
        self._is_mysql_5 = not self.is_mariadb and self._session["version"].startswith("5.")

    @property
    def exact_collation(self) -> str:
        """One that tells apart case, accents and trailing spaces."""
        return "utf8mb4_nopad_bin" if self.is_mariadb else "utf8mb4_bin" if self._is_mysql_5 else "utf8mb4_0900_bin"

    def begin(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._wire.wait_at_most(seconds + 5)
        mode = ",".join(name for name in self._session["mode"].split(",") if name not in _UNUSED_MODES)
        wait = min(math.ceil(seconds), _LOCK_WAIT_SECONDS)  # a waiting reader makes others queue behind it
        settings = [
            f"sql_mode = {literal(mode)}, sql_select_limit = 18446744073709551615, group_concat_max_len = 16777216",
            f"lock_wait_timeout = {wait}, innodb_lock_wait_timeout = {wait}",
        ]
        if self.is_mariadb:
            settings.append(f"max_statement_time = {seconds + 0.001:.3f}, max_error_count = 1024")
        else:
            settings.append(f"max_execution_time = {math.ceil(seconds * 1000)}")
            if not self._is_mysql_5:
                settings.append("information_schema_stats_expiry = 0")  # else estimates are up to a day old
        self.records(f"SET NAMES utf8mb4, {', '.join(settings)}")
        # For the session, because a statement that commits implicitly leaves a read-only transaction. And not
        # SERIALIZABLE, under which a plain SELECT locks rows.
        self.records("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        self.records("START TRANSACTION READ ONLY")

    def end(self) -> None:
        if self._broken or self._wire.has_unread_rows:
            raise connection_lost()
        with self._translated():
            self._wire.reset_session()

    def records(self, sql: str) -> list[dict[str, Any]]:
        with self._translated():
            fields, rows = self._wire.send(tagged(sql))
            names = [field.name for field in fields]
            return [dict(zip(names, row, strict=True)) for row in rows]

    def result(self, sql: str, limits: Limits) -> Result:
        """Sends a statement as it stands, with no guard."""
        began, usual = time.monotonic(), self._wire.packet_limit
        self._wire.packet_limit = 2 * limits.max_bytes + 64 * 1024
        try:
            with self._translated(limits.max_bytes):
                fields, rows = self._wire.send(tagged(sql))
                exact = with_bits_as_numbers(
                    iter(rows), fields, sql, is_mariadb=self.is_mariadb, batch_rows=_BATCH_ROWS
                )
                result = bounded_result([one.name for one in fields], [one.type for one in fields], exact, limits)
        finally:
            self._wire.packet_limit = usual
        if (ended := time.monotonic()) >= self._deadline:  # some functions answer as usual when they are cut short
            raise TimedOut
        notes = [_FLOAT_NOTE] if "float" in result.column_types else []
        if self._wire.warning_count and self._was_warned():
            notes.append(_WARNING_NOTE)
        return replace(result, elapsed_ms=round((ended - began) * 1000), note=" ".join(notes))

    def _was_warned(self) -> bool:
        count, warnings = self._wire.warning_count, self.records("SHOW WARNINGS")
        for warning in warnings:
            if warning["Code"] in _INCOMPLETE:
                raise StatementFailed(f"The result would be incomplete: {warning['Message']}")
        deprecated = (1287, 1681)
        return count > len(warnings) or any(
            one["Level"] != "Note" and one["Code"] not in deprecated for one in warnings
        )

    @contextlib.contextmanager
    def _translated(self, max_bytes: int = Wire.packet_limit) -> Iterator[None]:
        try:
            yield
        except PacketTooLarge:
            self._broken = True
            raise too_many_bytes(max_bytes) from None
        except pymysql.Error as error:
            code, message = _parts(error)
            if code in _CONNECTION_ENDED or not self._wire.open:
                self._broken = True
                raise connection_lost() from None
            if code == 1205:
                raise waited_for_lock() from None
            if code in _TIMEOUTS or time.monotonic() >= self._deadline:
                raise TimedOut from None
            raise EngineError(code, message) from None

    def cancel(self) -> None:
        """The server notices a closed socket only when it next writes, so the session is also killed."""
        self._wire.sever()
        if self._stopped:
            return
        self._stopped = True
        until, session = time.monotonic() + _STOP_SECONDS, self._session["id"]
        # After a restart, or behind a load balancer, the same id may be someone else's session.
        ours = f"id = {session} AND host = {literal(self._session['client'] or '')}"
        find = f"SELECT id FROM information_schema.processlist WHERE {ours} AND id <> CONNECTION_ID()"
        with contextlib.closing(MysqlLink(self._url, _STOP_SECONDS)) as other:
            if other.records(find):
                other.records(f"KILL CONNECTION {session}")
                while other.records(find) and time.monotonic() < until:
                    time.sleep(0.01)

    def close(self) -> None:
        self._wire.discard()


def _parts(error: pymysql.Error) -> tuple[int, str]:
    return (error.args[0], str(error.args[1])) if len(error.args) > 1 and isinstance(error.args[0], int) else (0, "")


def _open(url: ServerUrl, seconds: float) -> Wire:
    arguments = connect_arguments(url)
    arguments.update(connect_timeout=seconds, read_timeout=seconds, write_timeout=seconds)
    try:
        return Wire(**arguments, conv={}, autocommit=None, program_name="dbsleuth")
    except pymysql.Error as error:
        raise _why_not(url, _parts(error)[0], getattr(error, "original_exception", None)) from None
    except RuntimeError:
        raise Unreachable(
            "The login's password method needs a library; run `pip install 'pymysql[rsa,ed25519]'`."
        ) from None
    except Exception:  # what answered does not speak the protocol
        raise no_answer(url) from None


def _why_not(url: ServerUrl, code: int, cause: object) -> Unreachable:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return Unreachable(
            "The server's certificate is not trusted or is for another host; check the host, and ssl-ca in the URL."
        )
    if isinstance(cause, ssl.SSLError) or code == 2026:
        return Unreachable("TLS could not be set up with the server; turn it on there, or check the URL's ssl-mode.")
    if code in (1044, 1049, 1102):
        return unknown_database(url.database, url.login)
    if code in (1045, 1698, 1130, 1524, 2059, 2061):
        return wrong_login(url)
    if code in (1040, 1203, 1226):
        return Unreachable("The server has no connection to spare; try later, or lower max_connections.")
    if code in (1820, 1862, 3118, 3955, 4151):
        return Unreachable(f'The login "{url.login}" is locked or its password has expired; have it renewed.')
    if code == 3159:
        return Unreachable("The server accepts only TLS connections; add ssl-mode=REQUIRED to the URL.")
    return no_answer(url)
