"""A Temporal server for one trusted machine: on loopback, with its state in the data folder."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cli.local.children import Child, free_ports
from runtime.programs import cache_folder, find_program

NAMESPACE_REFRESH_S = 0.4
_PRAGMAS = ("journal_mode=WAL", "secure_delete=ON")
# Temporal ignores a key that it does not know, so a test looks for each of these in its program.
DYNAMIC_CONFIG: Mapping[str, object] = {
    # With its defaults the development server takes five times as long to hand over an activity.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    "history.transferProcessorMaxPollRPS": 1_000,
    # A worker gets an activity with the reply to the workflow task that scheduled it, which saves a write and a poll.
    "system.enableActivityEagerExecution": True,
    # Otherwise it puts off deleting a history that has only just closed for a minute, and an erase waits for that.
    "history.transferProcessorEnsureCloseBeforeDelete": False,
    # It notes which tasks are done every 30 s, so a server that lived for less would leave all to be done again.
    "history.transferProcessorUpdateAckInterval": "1s",
    "history.timerProcessorUpdateAckInterval": "1s",
    "history.visibilityProcessorUpdateAckInterval": "1s",
    # A change of retention takes effect only when the namespace is read again, which a first start waits for.
    "system.namespaceCacheRefreshInterval": f"{NAMESPACE_REFRESH_S}s",
    # The development server would read the search attributes from its file five times for each activity.
    "system.forceSearchAttributesCacheRefreshOnRead": False,
    # It would keep 8,096 workflows in memory for an hour, also those that have ended. Any other is read from the file.
    "history.hostLevelCacheMaxSize": 1_024,
}
# Collecting garbage less often trades about 80 MiB for a tenth of its CPU time.
_VARIABLES = {"TEMPORAL_VERSION_CHECK_DISABLED": "1", "GOGC": "300"}
_HEADER_BYTES = 8_192


def temporal_program() -> Path:
    return find_program("temporal", "temporalio-cli==1.7.0").absolute()


def _launcher(program: Path) -> list[str]:
    """Temporal hashes the process's executable each time that it starts, and the build that we fetch is 590 MB.

    That takes a core for a second. Started through the system's loader, it hashes only the loader.
    """
    if not program.is_relative_to(cache_folder()):
        return [str(program)]
    with program.open("rb") as file:
        loader = re.search(rb"/lib(64)?/ld-linux[\w.-]+", file.read(_HEADER_BYTES))
    return [os.fsdecode(loader[0]), str(program)] if loader else [str(program)]


@dataclass(frozen=True)
class EmbeddedTemporal:
    child: Child
    address: str
    ui_url: str


def start_temporal(folder: Path, variables: Mapping[str, str], ports: tuple[int, ...] = ()) -> EmbeddedTemporal:
    port, ui_port = ports or free_ports(2)
    command = (
        *_launcher(temporal_program()),
        *("server", "start-dev", "--ip", "127.0.0.1", "--port", str(port)),
        # Temporal reads this as a URI, in which a "#" or "?" of the folder's path would name another file.
        *("--db-filename", "temporal.sqlite", "--ui-port", str(ui_port), "--log-level", "error"),
        *(f"--sqlite-pragma={pragma}" for pragma in _PRAGMAS),
        *(f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in DYNAMIC_CONFIG.items()),
    )
    own = {name: value for name, value in variables.items() if not name.startswith(("TEMPORAL_", "LLM_", "DBSLEUTH_"))}
    child = Child("Temporal", command, own | _VARIABLES, folder / "temporal.log", cwd=folder)
    return EmbeddedTemporal(child, f"127.0.0.1:{port}", f"http://127.0.0.1:{ui_port}")


def why_not_started(folder: Path) -> str:
    log, database = folder / "temporal.log", folder / "temporal.sqlite"
    if re.search(r"not a database|malformed|no such table|schema", log.read_text(errors="replace")):
        return f"{database} is damaged. Restore it from a backup, or move it aside to start with no past runs"
    return f"see {log}"
