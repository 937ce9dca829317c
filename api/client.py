"""The client of the HTTP API that the command line and MCP share.

It is on urllib because importing httpx would use a third of `ask`'s first second.
"""

import contextlib
import http.client
import json
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from pydantic import TypeAdapter, ValidationError

from agent.records.frozen import Frozen
from agent.records.ledger import Entry
from agent.records.turns import ProbeVerdict
from agent.run.effects import ConnectionCheck
from api import schemas
from runtime.errors import SetupError
from runtime.settings import LOOPBACK, ConnectionSettings

Json = dict[str, Any]
Reply = TypeVar("Reply", bound=Frozen)

_ANSWER_S = 900  # a model on a CPU is probed before its first run opens
_SILENCE_S = 45  # a stream sends a keep-alive every 15 s
_REATTACH_S = 120
_RETRY_S = 0.5
_BLOCK_BYTES = 256 * 1024
_START_ATTEMPTS = 3
_OPTIONAL = {"interactive": "interactive", "timeZone": "time_zone"}
"""What a run can do without, as on a server of 0.1.0."""
_START_PATHS = {schemas.StartRun: "/runs", schemas.StartCheckup: "/checkups", schemas.StartReview: "/reviews"}


class ServerError(SetupError):
    """The server turned a request down. A `status` of 0 means that it did not answer."""

    def __init__(self, message: str, status: int = 0, body: Json | None = None) -> None:
        super().__init__(message)
        self.status, self.body = status, body or {}

    @property
    def is_passing(self) -> bool:
        return self.status in (0, 502, 503, 504)


class Delta(Frozen):
    """More of the prose that the model is writing in this turn."""

    text: str
    turn: int | None = None


class Reattaching:
    """The stream broke, and is being opened again."""


def _path(*parts: str) -> str:
    return "".join("/" + quote(part, safe="", errors="replace") for part in parts)


class Client:
    """Every failure is a `ServerError`. Routes with no method here take a path below `/api/agent`, and give JSON."""

    def __init__(self, url: str, token: str, *, is_local: bool = False, on_demand: bool = False) -> None:
        self.url, self.token = url, token
        self.is_local = is_local
        """The server holds this machine's data folder, so it can be pointed at any database."""
        self.on_demand = on_demand
        """The server, and so its open runs, stop when the last command does."""
        self.relocate: Callable[[], str] = lambda: self.url
        """Where the server is now, asked after a stream broke."""
        proxies = urllib.request.ProxyHandler({} if is_local or urlsplit(url).hostname in LOOPBACK else None)
        # Put together by hand to leave out redirects, which would carry the token to another host.
        self._opener = urllib.request.OpenerDirector()
        transport = urllib.request.HTTPSHandler() if url.startswith("https:") else urllib.request.HTTPHandler()
        errors = (urllib.request.HTTPErrorProcessor(), urllib.request.HTTPDefaultErrorHandler())
        for handler in (proxies, transport, urllib.request.UnknownHandler(), *errors):
            self._opener.add_handler(handler)

    def config(self) -> schemas.Config:
        return self._call(schemas.Config, "GET", "/config")

    def check_model(self) -> ProbeVerdict:
        return self._call(ProbeVerdict, "POST", "/model/check")

    def connections(self) -> tuple[schemas.ConnectionInfo, ...]:
        return self._call(schemas.ConnectionList, "GET", "/connections").connections

    def connection(self, connection_id: str) -> schemas.ConnectionInfo:
        return self._call(schemas.ConnectionInfo, "GET", _path("connections", connection_id))

    def add_connection(self, name: str, settings: ConnectionSettings) -> schemas.ConnectionInfo:
        body = {"name": name, "settings": settings.revealed()}
        return self._call(schemas.ConnectionInfo, "POST", "/connections", body)

    def check_connection(self, connection_id: str, *, with_warnings: bool = False) -> ConnectionCheck:
        path = _path("connections", connection_id, "check")
        return self._call(ConnectionCheck, "POST", f"{path}?warnings=true" if with_warnings else path)

    def start(self, request: schemas.Start, key: str) -> schemas.AcceptedRun:
        """Opens at most one run for each `key`, so it tries again after a failure that may pass."""
        path = _START_PATHS[type(request)]
        attempts = 1
        while True:
            try:
                return self._call(schemas.AcceptedRun, "POST", path, request.wire(), {"Idempotency-Key": key})
            except ServerError as error:
                is_unknown = str(error).startswith("workflowType:")
                if isinstance(request, schemas.StartRun) and request.workflow_type == "auto" and is_unknown:
                    request = self._choose_workflow(request)
                    continue
                unwanted = next((name for alias, name in _OPTIONAL.items() if str(error).startswith(alias)), "")
                if getattr(request, unwanted, None):
                    request = request.model_copy(update={unwanted: None})
                    continue
                if not error.is_passing or error.body.get("reason") or attempts == _START_ATTEMPTS:
                    raise
            attempts += 1
            time.sleep(1)

    def _choose_workflow(self, request: schemas.StartRun) -> schemas.StartRun:
        """For a server of release 0.1.0, which does not know `auto`."""
        classified = None
        if request.mode == "planning" or self.connection(request.connection_id).runs_statements:
            classified = self._call(schemas.Classified, "POST", "/classify", {"objective": request.objective})
        return schemas.with_chosen_workflow(request, classified)

    def make_call(self, request: schemas.MakeCall) -> schemas.CallOutcome:
        """Never tried again, since the read may have been sent."""
        return self._call(schemas.CallOutcome, "POST", "/calls", request.wire())

    def history(self, limit: int, cursor: str = "", words: str = "") -> schemas.History:
        query = urlencode({"limit": limit, "cursor": cursor} | ({"q": words} if words else {}), errors="replace")
        return self._call(schemas.History, "GET", f"/runs?{query}")

    def run(self, run_id: str) -> schemas.RunState:
        return self._call(schemas.RunState, "GET", _path("runs", run_id))

    def cancel(self, run_id: str) -> schemas.RunState:
        return self._call(schemas.RunState, "DELETE", _path("runs", run_id))

    def steer(self, run_id: str, action: Literal["pause", "resume"]) -> schemas.RunState:
        return self._call(schemas.RunState, "POST", _path("runs", run_id, action))

    def give_input(self, run_id: str, given: schemas.GiveInput) -> schemas.RunState:
        return self._call(schemas.RunState, "POST", _path("runs", run_id, "input"), given.wire())

    def erase(self, run_id: str) -> schemas.Erased:
        return self._call(schemas.Erased, "POST", _path("runs", run_id, "erase"))

    def artifact(self, run_id: str, correlation_id: str) -> schemas.ArtifactRows:
        return self._call(schemas.ArtifactRows, "GET", _path("runs", run_id, "artifacts", correlation_id))

    def artifact_or_problem(self, run_id: str, correlation_id: str) -> schemas.ArtifactRows | schemas.Problem:
        """For showing a run, which goes on when its rows are past their retention."""
        try:
            return self.artifact(run_id, correlation_id)
        except ServerError as error:
            return schemas.Problem(error=str(error))

    def recheck(self, run_id: str) -> schemas.Rechecked:
        return self._call(schemas.Rechecked, "POST", _path("runs", run_id, "recheck"))

    def sent(self, run_id: str) -> schemas.Sent:
        return self._call(schemas.Sent, "GET", _path("runs", run_id, "sent"))

    def get(self, path: str) -> Json:
        return self.request("GET", path)

    def post(self, path: str, body: Json | None = None) -> Json:
        return self.request("POST", path, body)

    def request(
        self, method: str, path: str, body: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> Json:
        with self._opened(method, path, body, headers, _ANSWER_S) as response:
            return self._parsed(response.read())

    def export(self, run_id: str, chosen: str, artifact: str | None = None) -> Iterator[bytes]:
        query = urlencode({"format": chosen} | ({"artifact": artifact} if artifact else {}), errors="replace")
        with self._opened("GET", f"{_path('runs', run_id, 'export')}?{query}", None, None, _ANSWER_S) as response:
            yield from iter(lambda: response.read(_BLOCK_BYTES), b"")

    def stream(self, run_id: str, after: int = 0) -> Iterator[Entry | Delta | Reattaching | None]:
        """A run's lines up to its end, each once, across breaks. A keep-alive is None."""
        broke_at: float | None = None
        entries: TypeAdapter[Entry] = TypeAdapter(Entry)
        path = _path("runs", run_id, "stream")
        while True:
            try:
                with self._opened("GET", f"{path}?after={after}", None, None, _SILENCE_S) as body:
                    for raw in body:
                        if not raw.endswith(b"\n"):
                            break
                        line, broke_at, known = self._parsed(raw), None, None
                        after = line.get("seq", after)
                        with contextlib.suppress(ValidationError):
                            known = Delta(**line) if line.get("kind") == "delta" else entries.validate_python(line)
                        yield known
                        if line.get("event", {}).get("kind") == "run-finished":
                            return
            except ServerError as error:
                if not error.is_passing:
                    raise
            if broke_at is None:
                broke_at = time.monotonic()
                yield Reattaching()
            elif time.monotonic() - broke_at > _REATTACH_S:
                raise ServerError(
                    f"The server at {self.url} stopped answering. The run is not lost: "
                    f"when the server is back, follow it with `dbsleuth show {run_id}`."
                )
            time.sleep(_RETRY_S)
            self.url = self.relocate()

    def _call(
        self, reply: type[Reply], method: str, path: str, body: Json | None = None, headers: Json | None = None
    ) -> Reply:
        try:
            return reply.model_validate(self.request(method, path, body, headers))
        except ValidationError:
            fix = "check --server, or upgrade dbsleuth to that server's version"
            raise ServerError(f"The answer of {self.url} is not one that this version reads; {fix}.", 200) from None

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
