"""An on-demand server's process, begun before the command knows that it needs one, so that the two load side by side.

It touches nothing until it is told to serve, and ends when its command does without telling it.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from cli.local.children import DBSLEUTH
from runtime.files import ANNOUNCEMENT, default_data_folder
from runtime.interpreter import hiding, importing


class Standby:
    def __init__(self, config: Path | None, variables: Mapping[str, str] | None = None) -> None:
        self.is_waiting = True
        self._process = subprocess.Popen(
            [*DBSLEUTH, "serve", "--on-demand", "--port", "0", *([f"--config={config}"] if config else [])],
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must leave it up to cancel the run
        )

    def serve(self, log: Path, *, warm_model: bool) -> "subprocess.Popen[bytes]":
        assert self._process.stdin
        self.is_waiting = False
        with contextlib.suppress(BrokenPipeError), self._process.stdin as orders:
            orders.write(json.dumps([str(log), warm_model]).encode())
        return self._process

    def dismiss(self) -> None:
        """Leaves one that is serving alone."""
        if self.is_waiting:
            self.is_waiting = False
            self._process.kill()
            self._process.communicate()


@contextlib.contextmanager
def standing_by(config: Path | None) -> Iterator[Standby | None]:
    """None if there seems to be a server. That is a guess, since reading the settings is what takes the time."""
    folder = Path(os.environ.get("DBSLEUTH_DATA_DIR") or default_data_folder())
    if os.environ.get("DBSLEUTH_SERVER") or os.access(folder / ANNOUNCEMENT, os.F_OK):
        yield None
        return
    standby = Standby(config)
    try:
        yield standby
    finally:
        standby.dismiss()


def wait_until_needed() -> bool:
    """Called in the server, whose output goes to its log from then on. Returns whether to warm the model."""
    # About half of the server's imports. The rest are made while Temporal starts.
    with importing(), hiding("grpc"):  # Temporal's library would import it for stubs that we do not use
        import temporalio.client
        import temporalio.worker  # noqa: F401
    if not (orders := sys.stdin.read()):
        sys.exit(0)
    log, warm_model = json.loads(orders)
    with Path(log).open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    return bool(warm_model)
