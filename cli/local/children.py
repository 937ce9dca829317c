"""The processes that `serve` keeps running beside itself, in its own process group."""

import contextlib
import itertools
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from runtime.errors import SetupError

_PR_SET_PDEATHSIG = 1
_PORTS, _PORTS_TRIED = range(12_000, 32_768), 100
# -P keeps the working directory off the path, where a user's own `cli` or `api` folder would shadow ours.
DBSLEUTH = (sys.executable, "-P", "-m", "cli.main")


def names_a_temporal(variables: Mapping[str, str]) -> bool:
    return bool(variables.get("TEMPORAL_ADDRESS") or variables.get("TEMPORAL_PROFILE"))


def free_ports(count: int) -> list[int]:
    """From below the ports that systems hand out, one of which any new connection could take before its server does."""
    drawn = random.SystemRandom().sample(_PORTS, _PORTS_TRIED)
    if len(ports := list(itertools.islice(filter(_is_free, drawn), count))) < count:
        raise SetupError("No port on 127.0.0.1 could be opened; allow dbsleuth to listen on loopback.")
    return ports


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        log: Path | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.name = name
        self._command, self._variables, self._log, self._cwd = command, variables, log, cwd
        self.start()

    def start(self) -> None:
        import ctypes

        prctl = getattr(ctypes.CDLL(None), "prctl", None)
        if self._log:
            self._log.touch(0o600)
        with self._log.open("wb") if self._log else contextlib.nullcontext() as output:
            self.process = subprocess.Popen(
                self._command,
                env=self._variables,
                cwd=self._cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                umask=0o077,  # Temporal would write its database for everyone to read
                # On Linux a child ends with its parent, even one that was killed outright.
                preexec_fn=(lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)) if prctl else None,
            )

    def stop(self, timeout_s: float, give_up: Callable[[], bool] = lambda: False) -> None:
        self.process.terminate()
        deadline = time.monotonic() + timeout_s
        while self.process.poll() is None and time.monotonic() < deadline:
            if give_up():
                deadline = min(deadline, time.monotonic() + 1)
            time.sleep(0.02)
        self.process.kill()
        self.process.wait()
