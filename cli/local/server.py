"""The server on this machine's data folder: found if it is running, else started for as long as it is needed."""

import contextlib
import functools
import importlib
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cli.local.children import names_a_temporal
from cli.local.data_folder import Announcement, DataFolder, model_digest
from cli.local.standby import Standby
from cli.model_advice import model_problem
from cli.options import say
from runtime.errors import SetupError
from runtime.files import prepare_data_folder
from runtime.settings import Settings

if TYPE_CHECKING:
    from api.client import Client

_TICK_S = 0.01
_STARTUP_S = 300
_STOPPING_S = 40
_LOG_BYTES = 4 * 1024 * 1024


@dataclass
class LocalServer:
    settings: Settings
    file: Path | None
    variables: Mapping[str, str] = field(repr=False)
    needs_model: bool
    before_start: Callable[[], object]
    standby: Standby | None = None
    _process: subprocess.Popen[bytes] | None = None

    @property
    def _folder(self) -> DataFolder:
        return DataFolder(self.settings.data_dir)

    @contextlib.contextmanager
    def client(self) -> Iterator["Client"]:
        prepare_data_folder(self.settings.data_dir)
        while True:
            with contextlib.ExitStack() as stack:
                stack.callback(self._wait_for_exit)
                stack.enter_context(self._folder.using())
                found = self._folder.announced() or self._started()
                if self.standby:
                    self.standby.dismiss()
                if self._has_our_model(found):
                    from api.client import Client

                    client = Client(found.url, self._folder.token(), is_local=True, on_demand=found.on_demand)
                    client.relocate = functools.partial(self._relocated, found)
                    yield client
                    return
            # Our lock is released by now. While we held it, the server could not stop.
            self._wait_until_gone(found)

    def _has_our_model(self, server: Announcement) -> bool:
        has_own = bool(self.settings.llm.provider or self.settings.llm.model)
        return not (self.needs_model and has_own) or server.model == model_digest(self.settings)

    def _wait_until_gone(self, server: Announcement) -> None:
        if not server.on_demand:
            raise SetupError(
                f"The server running at {server.url} has other model settings than yours; restart it with yours, "
                "unset yours to use its model, or set DBSLEUTH_DATA_DIR to work apart from it."
            )
        say("Another dbsleuth command is using other model settings; waiting for it to finish.")
        with self._folder.wanting():
            while self._folder.announced() == server:
                time.sleep(10 * _TICK_S)

    def _relocated(self, last: Announcement) -> str:
        """The URL to reconnect to. Only a server that was started on demand is started again."""
        found = self._folder.announced() or (self._started() if last.on_demand else last)
        return (found if self._has_our_model(found) else last).url

    def _started(self) -> Announcement:
        with self._folder.starting():
            deadline = time.monotonic() + _STARTUP_S
            # A server that holds the lock and has announced no URL is either starting or stopping.
            while self._folder.is_served() and time.monotonic() < deadline:
                if found := self._folder.announced():
                    return found
                time.sleep(_TICK_S)
            if self.needs_model and (problem := model_problem(self.settings.llm)):
                raise SetupError(problem)
            self.before_start()
            self._download()
            return self._spawned()

    def _download(self) -> None:
        """Fetches missing programs and weights in this process, so that the user sees the progress."""
        if not names_a_temporal(self.variables):
            from cli.local.temporal import temporal_program

            temporal_program()
        if self.settings.llm.provider == "local" and not self.settings.llm.api_url:
            from cli.local.model import prepare_local_model

            prepare_local_model(self.settings.llm, say)

    def _spawned(self) -> Announcement:
        folder, found = self._folder, None
        if folder.log.exists() and folder.log.stat().st_size > _LOG_BYTES:
            folder.log.replace(folder.log.with_suffix(".log.1"))
        folder.log.touch(0o600)
        offset = folder.log.stat().st_size
        standby = self.standby if self.standby and self.standby.is_waiting else Standby(self.file, self.variables)
        process = self._process = standby.serve(folder.log, warm_model=self.needs_model)
        try:
            say("Starting dbsleuth. With `dbsleuth serve` running, commands skip this wait.")
            importlib.import_module("cli.following")  # the client and the views, while there is nothing else to do
            deadline = time.monotonic() + _STARTUP_S
            while not (found := folder.announced()):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SetupError(_why_not_started(folder.log, offset))
                time.sleep(_TICK_S)
            return found
        finally:
            if found is None or found.pid != process.pid:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_STOPPING_S)

    def _wait_for_exit(self) -> None:
        """The last command waits for an on-demand server to go, so that it leaves no process behind."""
        folder, deadline = self._folder, time.monotonic() + _STOPPING_S
        server, seen_in_use = folder.announced(), 0
        with contextlib.suppress(KeyboardInterrupt, subprocess.TimeoutExpired):
            while folder.is_served() and time.monotonic() < deadline:
                if (now := folder.announced()) and (now != server or not now.on_demand):
                    return
                with folder.unused() as is_unused:  # the server polls this lock too, so one failure proves nothing
                    seen_in_use = 0 if is_unused else seen_in_use + 1
                if seen_in_use > 6:
                    return
                time.sleep(_TICK_S)
            if self._process:
                self._process.wait(5)


def _why_not_started(log: Path, offset: int) -> str:
    """A server says what stopped it in plain words, between its lines of JSON."""
    lines = log.read_bytes()[offset:].decode(errors="replace").splitlines()
    plain = [line for line in lines if line.strip() and not line.startswith("{")]
    if not plain or any(line.startswith("Traceback") for line in plain):
        return f"The local server did not start; see {log}, and run `dbsleuth doctor`."
    return f"The local server did not start: {' '.join(plain[-2:])} Its log is {log}."
