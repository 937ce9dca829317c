"""The commands' HTTP client. It is on urllib because importing httpx would use a third of `ask`'s first second."""

import contextlib
import http.client
import json
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from runtime.errors import SetupError

Json = dict[str, Any]

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_ANSWER_S = 900  # a model on a CPU is probed before its first run opens
_SILENCE_S = 45  # a stream sends a keep-alive every 15 s
_REATTACH_S = 120
_RETRY_S = 0.5


class ServerError(SetupError):
    """The server turned a request down. A `status` of 0 means that it did not answer."""

    def __init__(self, message: str, status: int = 0, body: Json | None = None) -> None:
        super().__init__(message)
        self.status, self.body = status, body or {}

    @property
    def is_passing(self) -> bool:
        return self.status in (0, 502, 503, 504)


def run_path(run_id: str, *below: str) -> str:
    return "/runs/" + "/".join(quote(part, safe="", errors="replace") for part in (run_id, *below))


class Client:
    """Paths are relative to `/api/agent`. Every failure is a `ServerError`."""

    def __init__(self, url: str, token: str, *, is_local: bool = False, on_demand: bool = False) -> None:
        self.url, self.token = url, token
        self.is_local = is_local
        """The server holds this machine's data folder, so it can be pointed at any database."""
        self.on_demand = on_demand
        """The server, and so its open runs, stop when the last command does."""
        self.relocate: Callable[[], str] = lambda: self.url
        """Where the server is now, asked after a stream broke."""
        proxies = urllib.request.ProxyHandler({} if urlsplit(url).hostname in LOOPBACK else None)
        # Put together by hand to leave out redirects, which would carry the token to another host.
        self._opener = urllib.request.OpenerDirector()
        transport = urllib.request.HTTPSHandler() if url.startswith("https:") else urllib.request.HTTPHandler()
        errors = (urllib.request.HTTPErrorProcessor(), urllib.request.HTTPDefaultErrorHandler())
        for handler in (proxies, transport, urllib.request.UnknownHandler(), *errors):
            self._opener.add_handler(handler)

    def get(self, path: str) -> Json:
        return self.request("GET", path)

    def post(self, path: str, body: Json | None = None) -> Json:
        return self.request("POST", path, body)

    def request(
        self, method: str, path: str, body: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> Json:
        with self._opened(method, path, body, headers, _ANSWER_S) as response:
            return self._parsed(response.read())

    def download(self, path: str) -> bytes:
        with self._opened("GET", path, None, None, _ANSWER_S) as response:
            return response.read()

    def stream(self, run_id: str, after: int = 0) -> Iterator[Json]:
        """A run's lines up to `run-finished`, each once. A break yields `{kind: "reattaching"}` and is mended."""
        broke_at: float | None = None
        while True:
            try:
                with self._opened("GET", f"{run_path(run_id, 'stream')}?after={after}", None, None, _SILENCE_S) as body:
                    for raw in body:
                        if not raw.endswith(b"\n"):
                            break
                        line, broke_at = self._parsed(raw), None
                        after = line.get("seq", after)
                        yield line
                        if line.get("event", {}).get("kind") == "run-finished":
                            return
            except ServerError as error:
                if not error.is_passing:
                    raise
            if broke_at is None:
                broke_at = time.monotonic()
                yield {"kind": "reattaching"}
            elif time.monotonic() - broke_at > _REATTACH_S:
                raise ServerError(
                    f"The server at {self.url} stopped answering. The run is not lost: "
                    f"when the server is back, follow it with `dbsleuth show {run_id}`."
                )
            time.sleep(_RETRY_S)
            self.url = self.relocate()

    @contextlib.contextmanager
    def _opened(
        self, method: str, path: str, body: Json | None, headers: Mapping[str, str] | None, timeout_s: float
    ) -> Iterator[http.client.HTTPResponse]:
        own = {"Authorization": f"Bearer {self.token}"} | ({} if body is None else {"Content-Type": "application/json"})
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"{self.url}/api/agent{path}", content, {**own, **(headers or {})}, method=method
        )
        try:
            with self._opener.open(request, timeout=timeout_s) as response:
                yield response
        except urllib.error.HTTPError as refusal:
            with refusal:
                raise self._refused(refusal) from None
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            detail = getattr(cause, "strerror", None) or type(cause).__name__
            fix = "run `dbsleuth doctor`" if self.is_local else "check --server, and that it is running"
            raise ServerError(f"No dbsleuth server answered at {self.url} ({detail}); {fix}.") from None

    def _refused(self, refusal: urllib.error.HTTPError) -> ServerError:
        if refusal.code == 401:
            return ServerError(f"{self.url} does not accept this token; check DBSLEUTH_TOKEN or --token.", 401)
        with contextlib.suppress(ServerError, KeyError, OSError, http.client.HTTPException):
            body = self._parsed(refusal.read())
            return ServerError(str(body["error"]), refusal.code, body)
        return ServerError(
            f"{self.url} answered {refusal.code}, and not as dbsleuth does; check --server.", refusal.code
        )

    def _parsed(self, content: bytes) -> Json:
        with contextlib.suppress(ValueError):
            if isinstance(parsed := json.loads(content), dict):
                return parsed
        raise ServerError(f"What answers at {self.url} is not a dbsleuth server; check --server.", 200)
