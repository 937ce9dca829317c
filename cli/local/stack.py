"""`dbsleuth serve`: the API in this process, with a worker and, unless one is named, a Temporal beside it."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cli.local.children import DBSLEUTH, Child, names_a_temporal
from cli.local.data_folder import Announcement, DataFolder, model_digest
from cli.local.temporal import NAMESPACE_REFRESH_S, start_temporal, why_not_started
from runtime.configuration import environment
from runtime.errors import SetupError
from runtime.files import prepare_data_folder
from runtime.interpreter import hiding, importing
from runtime.logs import log
from runtime.settings import LOOPBACK, Settings

if TYPE_CHECKING:
    from api.services import Services

NO_TEMPORAL = (
    "Temporal does not answer; check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, or unset them for the built-in one."
)
SETUP_EXIT_CODE = 2
_STARTUP_S = 120
_TEMPORAL_RETRIES = 2
_OUTAGE_S = 3
_HANDOVER_S = 600
_DRAIN_S = 15
_SUPERVISION_S = 0.25
_TICK_S = 0.02


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    if not settings.has_users and host not in LOOPBACK:
        raise SetupError(f"With no users configured dbsleuth listens on loopback only; add one to listen on {host}.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(
            f"Port {port} on {host} cannot be used ({error.strerror}); choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(settings: Settings, file: Path | None, host: str, port: int, say: Callable[[str], None]) -> None:
    with _stack(settings, host, port, say) as stack:
        # The worker starts before our own heavy imports, so that the two overlap.
        command = [*DBSLEUTH, "worker", *(["--config", str(file)] if file else [])]
        stack.children.append(Child("The worker", command, stack.variables))
        with importing():
            from cli.local.api_server import ApiServer, open_services

        async def run() -> None:
            async with open_services(stack.settings, stack.variables, stack.folder.token()) as services:
                await _wait_until_ready(services, stack)
                stack.folder.announce(Announcement(stack.url, model_digest(settings), False, os.getpid()))
                _greet(stack.settings, stack.url, stack.folder, say)
                server = ApiServer(services)
                serving = asyncio.create_task(server.serve([stack.listener]))
                while not (server.should_exit or serving.done()):
                    await asyncio.sleep(_SUPERVISION_S)
                    await _revive(stack.children, lambda: server.should_exit)
                await serving

        try:
            asyncio.run(run())
        finally:
            _stop_worker(stack.children)


def serve_on_demand(settings: Settings, host: str, port: int, say: Callable[[str], None], *, warm_model: bool) -> None:
    """Serves until no command needs it. Its worker shares this process, so that our code is imported only once."""
    with _stack(settings, host, port, say) as stack, contextlib.ExitStack() as model:
        working = stack.settings
        if _has_local_model(settings):
            from cli.local.model import local_model

            working = working.model_copy(update={"llm": model.enter_context(local_model(settings.llm, say))})

        with importing(), hiding("rich"):  # httpx would import it for its command line
            from cli.local.api_server import ApiServer, open_services
            from worker import work_until

        async def run() -> None:
            async with open_services(stack.settings, stack.variables, stack.folder.token()) as services:
                server, stopping = ApiServer(services), asyncio.Event()
                work = work_until(stopping, working, stack.variables, services.store, warm_model=warm_model)
                parts = [worker := asyncio.create_task(work)]
                try:
                    await _wait_until_ready(services, stack, worker)
                    stack.folder.announce(Announcement(stack.url, model_digest(settings), True, os.getpid()))
                    parts.append(asyncio.create_task(server.serve([stack.listener])))
                    while not (server.should_exit or any(part.done() for part in parts) or _is_dismissed(stack.folder)):
                        await asyncio.sleep(_TICK_S)
                        await _revive(stack.children, lambda: server.should_exit)
                    if not (parts[-1].done() or server.server_state.tasks):
                        parts.pop().cancel()  # with no request to finish, uvicorn would only sleep for 0.2 s
                finally:
                    server.should_exit = True
                    stopping.set()
                    await _drain(parts, stack.children)
                # Temporal has committed all that it acknowledged, and would take a second to leave a cluster of one.
                for child in stack.children:
                    child.process.kill()

        asyncio.run(run())


@dataclass(frozen=True)
class _Stack:
    """What both kinds of server stand on. The settings and variables name the embedded Temporal, if there is one."""

    settings: Settings
    variables: Mapping[str, str] = field(repr=False)
    folder: DataFolder
    listener: socket.socket
    url: str
    children: list[Child]
    is_embedded: bool


@contextlib.contextmanager
def _stack(settings: Settings, host: str, port: int, say: Callable[[str], None]) -> Iterator[_Stack]:
    prepare_data_folder(settings.data_dir)
    folder, variables, children = DataFolder(settings.data_dir), environment(), list[Child]()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _sole_server(folder, say), listen(host, port, settings) as listener, contextlib.ExitStack() as stack:
        if _has_local_model(settings):
            from cli.local.model import prepare_local_model

            prepare_local_model(settings.llm, say)
        if is_embedded := not names_a_temporal(variables):
            temporal = start_temporal(settings.data_dir, variables)
            stack.callback(temporal.child.stop, _DRAIN_S)
            children.append(temporal.child)
            variables = {name: value for name, value in variables.items() if not name.startswith("TEMPORAL_")}
            variables["TEMPORAL_ADDRESS"] = temporal.address
            own = settings.temporal.model_copy(update={"ui_url": settings.temporal.ui_url or temporal.ui_url})
            settings = settings.model_copy(update={"temporal": own})
        yield _Stack(settings, variables, folder, listener, url_of(listener), children, is_embedded)


def _has_local_model(settings: Settings) -> bool:
    return settings.llm.provider == "local" and not settings.llm.api_url


@contextlib.contextmanager
def _sole_server(folder: DataFolder, say: Callable[[str], None]) -> Iterator[None]:
    for attempt in range(int(_HANDOVER_S / _TICK_S)):
        with folder.serving() as held:
            if held:
                yield
                return
        if (other := folder.announced()) and not other.on_demand and attempt * _TICK_S > 1:
            raise SetupError(
                f"A server on this data folder is running at {other.url}; use it, or set DBSLEUTH_DATA_DIR."
            )
        if attempt == int(2 / _TICK_S):
            say("Waiting for another dbsleuth command on this data folder to finish.")
        with folder.wanting():
            time.sleep(_TICK_S)
    raise SetupError(f"Another dbsleuth process holds {folder.path}; end it, or set DBSLEUTH_DATA_DIR.")


async def _wait_until_ready(services: "Services", stack: _Stack, worker: "asyncio.Task[None] | None" = None) -> None:
    """`worker` is the one in this process, which only an on-demand server has."""
    from temporalio.service import RPCError

    from cli.local.api_server import warn_of_short_retention
    from runtime.temporal import has_worker, keep_histories

    client, settings, children, is_embedded = services.client, services.settings, stack.children, stack.is_embedded
    if not is_embedded:
        await warn_of_short_retention(services)
        if worker is None:  # `serve` keeps running through an outage, and reports it at /config
            return
    began, retries = time.monotonic(), _TEMPORAL_RETRIES if is_embedded else 0
    while True:
        if retries and children[0].process.poll() is not None:  # a port that was free can be taken before it binds
            retries -= 1
            await asyncio.sleep(0.5)
            children[0].start()
        for child in children:
            if child.process.poll() is not None or time.monotonic() - began > _STARTUP_S:
                is_temporal = is_embedded and child is children[0]
                see = f"; {why_not_started(settings.data_dir)}" if is_temporal else ""
                raise SetupError(f"{child.name} did not start{see}.")
        if worker and (worker.done() or time.monotonic() - began > _STARTUP_S):
            raise SetupError("The worker did not start.")
        try:
            if await has_worker(client, settings):
                if is_embedded and await keep_histories(client, settings, is_ours=True):
                    await asyncio.sleep(2 * NAMESPACE_REFRESH_S)  # or the first run would be kept for only a day
                return
        except (RPCError, RuntimeError):
            if not is_embedded and time.monotonic() - began > _OUTAGE_S:
                raise SetupError(NO_TEMPORAL) from None
        await asyncio.sleep(_TICK_S)


async def _revive(children: list[Child], is_stopping: Callable[[], bool]) -> None:
    for child in children:
        if (code := child.process.poll()) is not None:
            await asyncio.sleep(5 if code == SETUP_EXIT_CODE else 0.5)
            if not is_stopping():
                log(logging.ERROR, f"{child.name} ended and is being started again", exit_code=code)
                child.start()


async def _drain(parts: "list[asyncio.Task[None]]", children: list[Child]) -> None:
    """Waits for the parts to stop, which a worker can only do while Temporal is up, and raises what ended one."""
    deadline = time.monotonic() + _DRAIN_S
    while (await asyncio.wait(parts, timeout=_SUPERVISION_S))[1]:
        if time.monotonic() > deadline:  # a worker that is cancelled goes on waiting
            for child in children:
                child.stop(_DRAIN_S)
            os._exit(1)
        await _revive(children, lambda: False)
    for part in parts:
        part.result()


def _is_dismissed(folder: DataFolder) -> bool:
    """Withdraws the server's announcement if no command needs it, so that none can begin to."""
    with folder.unused() as is_unused:
        if is_unused:
            folder.withdraw()
        return is_unused


def _stop_worker(children: list[Child]) -> None:
    """The worker drains first, which it can only do while Temporal is up.

    Ctrl-C reaches the whole process group, and Temporal cannot be made to ignore it, so it is started once more.
    """
    restarts = children[:-1]

    def is_hopeless() -> bool:
        if (first := children[0]).process.poll() is not None and first in restarts:
            restarts.pop().start()
        return first.process.poll() is not None

    children[-1].stop(_DRAIN_S, give_up=is_hopeless)


def _greet(settings: Settings, url: str, folder: DataFolder, say: Callable[[str], None]) -> None:
    say(f"dbsleuth is at {url}")
    if settings.temporal.ui_url:
        say(f"Temporal's UI is at {settings.temporal.ui_url}")
    if not settings.has_users:
        say(f"No users are configured, so sign in with this admin token: {folder.token()}")
    if not settings.llm.configured:
        say("No model is configured, so only checkups can run; set LLM_PROVIDER and LLM_MODEL, or LLM_PROVIDER=local.")
