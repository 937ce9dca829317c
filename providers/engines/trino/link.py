"""One client session. Each statement is posted once, and its pages are followed until it ends or is stopped."""

import base64
import contextlib
import io
import json
import math
import time
from collections.abc import Generator, Iterator
from typing import Any

import requests
from trino import constants, exceptions
from trino.auth import BasicAuthentication
from trino.client import ClientSession, TrinoRequest

from agent.records.results import Limits, Result
from providers.core.bounds import Collector
from providers.core.endpoints import endpoint, tls_failed
from providers.core.errors import EngineError, TimedOut, Unreachable, connection_lost, too_many_bytes
from providers.core.linked import Timed
from providers.core.tags import tagged
from providers.core.urls import ServerUrl, no_answer, wrong_login

DENIED, READ_ONLY = 4, 23  # PERMISSION_DENIED and READ_ONLY_VIOLATION
_TIME_LIMIT = "query_max_run_time"
_LARGEST_PAGE = 32 * 1024 * 1024
_PATIENCE_SECONDS = 10.0


class Link(Timed):
    def __init__(self, url: ServerUrl, seconds: float) -> None:
        self._url, password = url, url.password or url.options.get("password")
        self._place = place = endpoint(url, (8080, 443), [8443], secure=bool(password))
        self.catalog, _, self.schema = url.database.lower().partition("/")
        if not (url.login and self.catalog):
            raise Unreachable("The URL is incomplete; write it as trino://user:password@host:port/catalog/schema.")
        if password and not place.is_secure:
            raise Unreachable("Trino takes a password only over TLS; remove the password, or turn TLS on.")
        self._http = requests.Session()
        self._http.stream = True  # so that a page can be measured before it is held
        self._http.verify = place.verifies and (place.authorities or True)
        self._http.trust_env = place.verifies and not place.authorities  # REQUESTS_CA_BUNDLE would override the URL
        self._session = ClientSession(
            user=url.login,
            catalog=self.catalog,
            schema=self.schema or None,
            source="dbsleuth",
            transaction_id="NONE",
            timezone="UTC",
            encoding=[],
        )
        self._request = TrinoRequest(
            f"[{place.host}]" if ":" in place.host else place.host,
            place.port,
            self._session,
            self._http,
            "https" if place.is_secure else "http",
            BasicAuthentication(url.login, password) if password else None,
            max_attempts=1,
            request_timeout=max(seconds, _PATIENCE_SECONDS),
        )
        self._sets_limit, self._has_answered = True, False
        self.begin(seconds)

    def go_without_time_limit(self) -> None:
        """For a login that may set no session property. Cancelling at our own deadline remains."""
        self._sets_limit = False

    @contextlib.contextmanager
    def read_only(self) -> Iterator[None]:
        self.records("START TRANSACTION READ ONLY")
        try:
            if self._session.transaction_id == "NONE":
                raise Unreachable("The server began no read-only transaction; connect to the coordinator, not a proxy.")
            yield
        finally:
            with contextlib.suppress(Exception):  # the server also ends a transaction that is left idle
                list(self._rows("ROLLBACK", [], time.monotonic() + _PATIENCE_SECONDS))
            self._session.transaction_id = "NONE"

    def records(self, sql: str) -> list[dict[str, Any]]:
        columns: list[Any] = []
        return [{c["name"]: cell for c, cell in zip(columns, row, strict=True)} for row in self._rows(sql, columns)]

    def result(self, sql: str, limits: Limits) -> Result:
        columns: list[Any] = []
        collector = Collector(limits)
        with contextlib.closing(self._rows(sql, columns)) as rows:
            for row in rows:
                collector.add([_value(cell, column["type"]) for cell, column in zip(row, columns, strict=True)])
        return collector.result([c["name"] for c in columns], [c["type"] for c in columns])

    def _rows(self, sql: str, columns: list[Any], deadline: float | None = None) -> Generator[Any, None, None]:
        """Fills `columns` before the first row. Whatever ends it early also stops the statement on the server."""
        if (seconds := (deadline or self._deadline) - time.monotonic()) <= 0:
            raise TimedOut
        self._session.properties = {_TIME_LIMIT: f"{math.ceil(seconds)}s"} if self._sets_limit else {}
        self._following = None
        try:
            response = self._request.post(tagged(sql))
            while True:
                status = self._request.process(self._bounded(response))
                self._following, self._has_answered = status.next_uri, True
                if started := response.headers.get(constants.HEADER_STARTED_TRANSACTION):
                    self._session.transaction_id = started
                columns[:] = status.columns or columns
                yield from status.rows
                if not status.next_uri:
                    return
                if time.monotonic() > (deadline or self._deadline):
                    raise TimedOut
                response = self._request.get(status.next_uri)
        except exceptions.TrinoQueryError as error:
            self._following = None
            if error.error_name in ("EXCEEDED_TIME_LIMIT", "USER_CANCELED"):
                raise TimedOut from None
            raise EngineError(error.error_code or 0, error.message) from None
        except requests.exceptions.SSLError:
            raise tls_failed(self._place) from None
        except (requests.RequestException, exceptions.HttpError, exceptions.TrinoConnectionError, ValueError, KeyError):
            raise connection_lost() if self._has_answered else no_answer(self._url) from None
        finally:
            self._stop()

    def _bounded(self, response: requests.Response) -> requests.Response:
        body = bytearray()
        with response:
            if response.status_code in (401, 403):
                raise wrong_login(self._url)
            for chunk in response.iter_content(1024 * 1024):
                if len(body := body + chunk) > _LARGEST_PAGE:
                    raise too_many_bytes(Limits().max_bytes)
        held = requests.Response()
        held.status_code, held.headers, held.raw = response.status_code, response.headers, io.BytesIO(body)
        return held

    _following: str | None = None
    """Where the running statement's next page is."""

    def _stop(self) -> None:
        if following := self._following:
            with contextlib.suppress(requests.RequestException):
                self._request.delete(following).close()

    def cancel(self) -> None:
        """A statement that has yet to say where it is gets stopped by its own thread, as soon as it has."""
        self._deadline = 0
        self._stop()

    def close(self) -> None:
        self._http.close()


def _value(cell: Any, kind: str) -> object:
    """The protocol sends decimals, dates and times as the server's own text."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, separators=(",", ":"))
    return base64.b64decode(cell) if kind == "varbinary" and cell is not None else cell
