"""One HTTP connection: each request is sent once, read-only and within the server's own limits."""

import contextlib
import math
import re
import threading
import time
import uuid
from collections.abc import Generator, Mapping
from typing import Any

import clickhouse_connect
import urllib3
from clickhouse_connect.driver.httputil import get_pool_manager_options

from agent.records.results import Limits, Result
from providers.core.bounds import bounded_result
from providers.core.endpoints import endpoint, tls_failed
from providers.core.errors import (
    EngineError,
    ProviderError,
    TimedOut,
    Unreachable,
    connection_lost,
    too_many_bytes,
    too_many_rows,
    unknown_database,
)
from providers.core.linked import Timed
from providers.core.spooling import MOST_BYTES, Spool
from providers.core.tags import tagged
from providers.core.urls import ServerUrl, no_answer, wrong_login
from providers.engines.clickhouse.dialect import literal
from providers.engines.clickhouse.values import table_of

OLDEST = 23
DENIED = 497
_TIMED_OUT, _TOO_LARGE, _NO_DATABASE, _WRONG_LOGIN = 159, 396, 81, (192, 193, 194, 195, 516)
_ERROR = re.compile(r"Code: (\d+)[.,] (?:e\.displayText\(\) = )?DB::\w*Exception: (.*)", re.DOTALL)
_ERROR_BYTES = 32 * 1024
_OWN_READS = Limits(max_rows=2_000_000, max_bytes=128 * 1024 * 1024)
# With any other value, a login's profile would silently cut a result or change how it is written.
_REQUIRED = {
    r"\w+_overflow_mode(_leaf)?": "throw",
    r"limit|offset|page|extremes|use_query_cache|skip_unavailable_shards|output_format_tsv_crlf_end_of_line": "0",
    r"select|filter|order|sort|format|output_format|compression|additional_result_filter": "",
    r"dialect": "clickhouse",
    r"join_default_strictness": "ALL",
    r"count_distinct_implementation": "uniqExact",
    r"format_tsv_null_representation": "\\N",
    r"bool_true_representation": "true",
}


class _SendsOnce(urllib3.PoolManager):
    """The client would send a read again after a lost connection. It cannot, when the error is one of ours."""

    def __init__(self, url: ServerUrl) -> None:
        self.url, self.place = url, endpoint(url, (8123, 8443), [8443])
        super().__init__(**get_pool_manager_options(ca_cert=self.place.authorities, verify=self.place.verifies))

    def urlopen(self, method: str, url: str, redirect: bool = True, **options: Any) -> Any:  # type: ignore[override]
        try:
            response = super().urlopen(method, url, redirect=False, **options | {"retries": False})
            if response.status == 200 and "X-ClickHouse-Exception-Code" not in response.headers:
                return response
            text = (response.read(64 * 1024) or response.data).decode(errors="replace")
            response.close()
        except urllib3.exceptions.SSLError:
            raise tls_failed(self.place) from None
        except urllib3.exceptions.ConnectTimeoutError:
            raise no_answer(self.url) from None
        except urllib3.exceptions.ReadTimeoutError:
            raise TimedOut from None
        except urllib3.exceptions.HTTPError:
            raise connection_lost() from None
        raise _failure(text) or Unreachable(
            f"{self.url.hosts} gave HTTP {response.status}, which is no answer of ClickHouse's; "
            "use its HTTP port, which is usually 8123, or 8443 with TLS."
        )


def _failure(text: str) -> ProviderError | None:
    if not (found := _ERROR.search(text)):
        return None
    code = int(found[1])
    return TimedOut() if code == _TIMED_OUT else EngineError(code, re.sub(r" \(version \d.*", "", found[2].strip()))


class Link(Timed):
    def __init__(self, url: ServerUrl, seconds: float) -> None:
        self.database = url.database or url.options.get("database") or "default"
        self._pool = _SendsOnce(url)
        self.begin(seconds)
        self._running, self._is_cancelled, self._turn = "", False, threading.Lock()
        place = self._pool.place
        try:
            self._client = clickhouse_connect.get_client(
                host=place.host,
                port=place.port,
                secure=place.is_secure,
                username=url.login or "default",
                password=url.password or url.options.get("password", ""),
                database=self.database,
                pool_mgr=self._pool,
                client_name="dbsleuth",
                compress=False,
                query_retries=0,
                autogenerate_session_id=False,
                connect_timeout=math.ceil(seconds),
                send_receive_timeout=3_600,
            )
        except EngineError as error:
            self._pool.clear()
            if error.code in _WRONG_LOGIN:
                raise wrong_login(url) from None
            if error.code in (_NO_DATABASE, DENIED):
                raise unknown_database(self.database, url.login) from None
            raise Unreachable(
                f"The server would not list its settings (error {error.code}); check that it is ClickHouse {OLDEST} "
                f"or later."
            ) from None
        self.version = self._client.server_version or ""
        self._standing = self._standing_settings()

    def _standing_settings(self) -> dict[str, str]:
        known = self._client.server_settings
        if self._client.raw_query("SELECT count() FROM system.settings").split(b"\n")[0] != b"%d" % len(known):
            raise Unreachable("The login's settings cut results short; remove limit and offset from its profile.")
        settings = {"readonly": "1"} if known["readonly"].value == "0" else {}
        for name, setting in known.items():
            wanted = next((value for pattern, value in _REQUIRED.items() if re.fullmatch(pattern, name)), None)
            if wanted is not None and setting.value != wanted:
                if not self._can_set(name):
                    raise Unreachable(
                        f"The login's setting {name} could cut or alter a result, and it may not change it; "
                        f"run ALTER USER … SETTINGS {name} = {literal(wanted)}."
                    )
                settings[name] = wanted
        return settings

    def _can_set(self, name: str) -> bool:
        return name in self._client.server_settings and not self._client.server_settings[name].readonly

    def can_turn_on(self, name: str) -> bool:
        known = self._client.server_settings
        return self._can_set(name) or (name in known and known[name].value == "1")

    def records(self, sql: str) -> list[dict[str, Any]]:
        with contextlib.closing(self._lines(sql, _OWN_READS, {})) as lines:
            names, _, rows = table_of(lines)
            return [dict(zip(names, row, strict=True)) for row in rows]

    def result(self, sql: str, limits: Limits, wishes: Mapping[str, object]) -> Result:
        """`wishes` are settings to apply where the login may."""
        with contextlib.closing(self._lines(sql, limits, wishes)) as lines:
            return bounded_result(*table_of(lines), limits)

    def _lines(self, sql: str, limits: Limits, wishes: Mapping[str, object]) -> Generator[bytes, None, None]:
        longest_line = 4 * limits.max_bytes + 256 * 1024  # escapes and the header take room
        most_bytes = MOST_BYTES if isinstance(limits, Spool) else longest_line
        wishes = {
            "max_execution_time": self._within("max_execution_time", math.ceil(self.allowance())),
            "max_result_rows": self._within("max_result_rows", limits.max_rows),
            "max_result_bytes": self._within("max_result_bytes", 16 * most_bytes),  # as the server holds them
            "cancel_http_readonly_queries_on_client_close": 1,
            **wishes,
        }
        settings = self._standing | {name: str(value) for name, value in wishes.items() if self._can_set(name)}
        # A result that the server bounds is held back until it is whole, so that an error cannot follow its rows.
        is_held = "max_result_rows" in settings and "max_result_bytes" in settings
        unread, size = b"", 0
        try:
            with contextlib.closing(self._send(sql, settings | {"wait_end_of_query": str(int(is_held))})) as chunks:
                for chunk in chunks:
                    unread, size = unread + chunk, size + len(chunk)
                    # The end of what has come may be an error and not rows, so it waits for what follows.
                    end = unread.rfind(b"\n", 0, -_ERROR_BYTES) + 1
                    yield from unread[:end].split(b"\n")[:-1]
                    if len(unread := unread[end:]) > longest_line or size > most_bytes:
                        raise too_many_bytes(limits.max_bytes)
            if not is_held and (failure := _failure(unread[-_ERROR_BYTES:].decode(errors="replace"))):
                raise failure
        except EngineError as error:
            if error.code != _TOO_LARGE:
                raise
            raise (
                too_many_rows(limits.max_rows) if "max rows" in str(error) else too_many_bytes(limits.max_bytes)
            ) from None
        yield from unread.split(b"\n")[:-1]

    def _within(self, name: str, ours: int) -> int:
        """Never more than the login's own limit."""
        return min(ours, int(float(self._client.server_settings[name].value)) or ours)

    def _send(self, sql: str, settings: Mapping[str, str]) -> Generator[bytes, None, None]:
        """The body, piece by piece. Closing this early stops the statement on the server."""
        with self._turn:
            if self._is_cancelled:
                raise TimedOut
            self._running = query_id = f"dbsleuth-{uuid.uuid4()}"
        try:
            sent = {**settings, "query_id": query_id}
            response: Any = self._client.raw_stream(tagged(sql), settings=sent, fmt="TabSeparatedWithNamesAndTypes")
            with response:
                yield from response.stream(256 * 1024)  # raises if the body was cut short
        except GeneratorExit:
            self._kill(query_id)
            raise
        except urllib3.exceptions.HTTPError:
            self._kill(query_id)
            raise connection_lost() from None
        finally:
            self._running = ""

    def cancel(self) -> None:
        """Asks until the request has ended, since the first KILL can arrive before the statement does."""
        with self._turn:
            self._is_cancelled = True
        for _ in range(20):
            if not (query_id := self._running):
                return
            self._kill(query_id)
            time.sleep(0.1)

    def _kill(self, query_id: str) -> None:
        with contextlib.suppress(ProviderError):
            try:
                self._client.raw_query(f"KILL QUERY WHERE query_id = '{query_id}' ASYNC")
            except EngineError as error:  # KILL needs a grant on system.processes, and taking over its id needs none
                if error.code == DENIED and self._can_set("replace_running_query"):
                    self._client.raw_query("SELECT 1", settings={"query_id": query_id, "replace_running_query": 1})

    def close(self) -> None:
        self._client.close()
        self._pool.clear()
