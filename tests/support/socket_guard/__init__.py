"""Puts a child Python process, and its own children, under the guard in `sitecustomize.py`."""

import os
from pathlib import Path


class SocketGuard:
    def __init__(self, log, *allowed):
        """Each of `allowed` is `host:port` or `host:*`."""
        self._log = Path(log)
        self._log.touch()
        paths = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
        self.variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "SOCKET_GUARD_ALLOW": " ".join(allowed),
            "SOCKET_GUARD_LOG": str(self._log),
        }

    def refused(self):
        """What was tried and stopped, even if the caller swallowed the error."""
        return self._log.read_text().split()
