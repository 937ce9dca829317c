"""Refuses, and logs, every connection or name lookup that SOCKET_GUARD_ALLOW does not list.

Python imports this at start-up when its folder is on PYTHONPATH, so child processes are held too. It sees Python's
sockets only: not Temporal's Rust core, nor a driver written in C.
"""

import os
import sys

ALLOWED = set(os.environ.get("SOCKET_GUARD_ALLOW", "").split())
HOSTS = {entry.rpartition(":")[0] for entry in ALLOWED}
LOG = os.environ.get("SOCKET_GUARD_LOG")


def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(arguments[1], tuple):
        host, port = arguments[1][:2]
        target, allowed = f"{host}:{port}", bool(ALLOWED & {f"{host}:{port}", f"{host}:*"})
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
        target = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
        allowed = target in HOSTS
    else:
        return
    if not allowed:
        with open(LOG, "a") as log:  # noqa: PTH123 - pathlib would slow every start-up
            log.write(f"{target}\n")
        raise PermissionError(f"The socket guard refused {target}")


if LOG:
    sys.addaudithook(guard)
