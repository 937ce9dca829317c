"""Replicas as plain processes on loopback, around a Temporal, a PostgreSQL store and a PostgreSQL to read."""

import contextlib
import io
import json
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx
import psutil

from cli.local.children import DBSLEUTH, free_ports
from cli.local.temporal import temporal_program
from evals.rig.model import ScriptedModel
from evals.rig.postgres import Postgres
from evals.rig.processes import wait_until
from evals.rig.product import TOKENS, Api, Json, model_variables, toml_of
from runtime.configuration import environment
from runtime.store.sealing import new_key

NAMESPACE = "replicas"
# Each parcel has two scans, so a review of their join has something to probe for. A probe of the view is slow.
_TARGET = """
CREATE TABLE parcels AS SELECT id, 'row-canary-' || id AS label FROM generate_series(1, 50) id;
CREATE TABLE scans AS SELECT id, id % 50 + 1 AS parcel_id FROM generate_series(1, 100) id;
CREATE VIEW slow_scans AS WITH pause AS MATERIALIZED (SELECT pg_sleep(3)) SELECT scans.* FROM scans, pause
"""
_STOPPING_S = 60


def answers(url: str) -> bool:
    """For plain HTTP, so no certificates are loaded."""
    with contextlib.suppress(httpx.TransportError):
        return httpx.get(url, timeout=10, trust_env=False, verify=False).is_success
    return False


class Process:
    """Its output is appended to one log, however often it is started."""

    def __init__(self, command: list[str], variables: Mapping[str, str], log: Path, port: int) -> None:
        self.command, self.variables, self.log, self.url = command, dict(variables), log, f"http://127.0.0.1:{port}"
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command, env=self.variables, cwd=self.log.parent, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def stop(self) -> None:
        self.popen.terminate()
        self.popen.wait(_STOPPING_S)

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            if self.popen.poll() is not None:
                raise RuntimeError(f"{self.log.stem} ended: {self.log.read_text()[-2_000:]}")
            return answers(f"{self.url}/readyz")

        wait_until(is_ready, f"ready {self.log.stem}")

    def lines(self) -> list[Json]:
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{")]


class Cluster:
    """`settings` are added to the configuration file. The connections are `target`, and `depot` to delegate to.

    It starts on the source tree `release`, if one is given. `eager` has Temporal hand activities over as the embedded
    one does.
    """

    def __init__(self, folder: Path, release: Path | None = None, *, eager: bool = False, **settings: Any) -> None:
        self.release, self._eager = release, eager
        self.folder, self.config, self._settings = folder, folder / "dbsleuth.toml", settings
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> "Cluster":
        with contextlib.ExitStack() as self._stack:
            self._launch()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _launch(self) -> None:
        port, self.ui_port, *ports = free_ports(6)
        self.address = f"127.0.0.1:{port}"
        self.model = self._stack.enter_context(contextlib.closing(ScriptedModel()))
        self.variables = environment() | model_variables(self.model)
        self.variables |= {"TEMPORAL_ADDRESS": self.address, "TEMPORAL_NAMESPACE": NAMESPACE}
        self.variables |= {"DBSLEUTH_CONFIG": str(self.config), "DBSLEUTH_DATA_DIR": str(self.folder / "unused")}
        self._first_variables = self.variables | ({"PYTHONPATH": str(self.release)} if self.release else {})
        temporal = [
            *(str(temporal_program()), "server", "start-dev", "--ip", "127.0.0.1", "--port", str(port)),
            *("--ui-port", str(self.ui_port), "--namespace", NAMESPACE, "--log-level", "error"),
            *("--db-filename", str(self.folder / "temporal.sqlite"), "--sqlite-pragma", "journal_mode=WAL"),
            *("--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000"),
            *("--dynamic-config-value", f"system.enableActivityEagerExecution={json.dumps(self._eager)}"),
        ]
        self.temporal = self._run("temporal", temporal, self.ui_port, TEMPORAL_VERSION_CHECK_DISABLED="1")
        self.store = self._stack.enter_context(Postgres())
        self.target = self._stack.enter_context(Postgres(log_statement="all", log_line_prefix="%u "))
        self.config.write_text(toml_of(self._configuration()))
        self.migrate(self._first_variables)
        self.wait_for_temporal()
        self.workers = [
            self._run(f"worker-{n}", [*DBSLEUTH, "worker"], port, DBSLEUTH_TELEMETRY_WORKER_PORT=str(port))
            for n, port in enumerate(ports[:2])
        ]
        self.replicas = [
            self._run(f"api-{n}", [*DBSLEUTH, "api", "--port", str(p)], p) for n, p in enumerate(ports[2:])
        ]
        self.apis = [Api(replica.url, self.model) for replica in self.replicas]
        for api in self.apis:
            self._stack.callback(api.http.close)
        for process in (*self.workers, *self.replicas):
            process.wait_until_ready()

    def migrate(self, variables: Mapping[str, str]) -> None:
        subprocess.run([*DBSLEUTH, "migrate"], env=variables, check=True, capture_output=True)

    def replace(self, process: Process) -> None:
        """Lets a process of the old release drain, and starts this checkout's in its place."""
        process.stop()
        process.variables.pop("PYTHONPATH")
        process.variables |= self.variables
        process.start()
        process.wait_until_ready()

    def _configuration(self) -> Json:
        target = {"url": self.target.load(_TARGET, "parcels"), "allow_functions": ["pg_sleep"], "max_connections": 16}
        users = {
            name: {"token": token, "role": "admin" if name == "root" else "user"} for name, token in TOKENS.items()
        }
        own: Json = {
            "connections": {"target": target, "depot": target | {"url": self.target.load(_TARGET, "depot")}},
            "users": users,
            "limits": {"runs_per_minute": 100_000, "open_runs_per_user": 1_000},
            "store": {"url": self.store.url("postgres"), "key": new_key()},
            "temporal": {"ui_url": f"http://127.0.0.1:{self.ui_port}"},
            "telemetry": {"metrics": True},
        }
        return own | {name: own.get(name, {}) | section for name, section in self._settings.items()}

    def _run(self, name: str, command: list[str], port: int, **variables: str) -> Process:
        process = Process(command, self._first_variables | variables, self.folder / f"{name}.log", port)
        self._stack.callback(process.kill)
        return process

    def wait_for_temporal(self) -> None:
        wait_until(lambda: answers(f"{self.temporal.url}/api/v1/namespaces/{NAMESPACE}"), "Temporal")

    def busy_sessions(self, marker: str = "", without: str | None = None) -> list[tuple[int, str]]:
        """Our sessions on the target that are not idle: each one's client port and what it waits for."""
        rows = self.target.sql(
            "SELECT client_port, wait_event FROM pg_stat_activity "
            f"WHERE usename = 'reader' AND state <> 'idle' AND strpos(query, '{marker}') > 0"
            + (f" AND strpos(query, '{without}') = 0" if without else "")
        )
        return [(int(row.partition("|")[0]), row.partition("|")[2]) for row in rows.splitlines()]

    def worker_sleeping_in(self, marker: str, without: str | None = None) -> Process | None:
        """The worker whose statement with that marker is in `pg_sleep` now."""
        ports = {port for port, waits_for in self.busy_sessions(marker, without) if waits_for == "PgSleep"}
        for worker in self.workers if ports else ():
            sockets = psutil.Process(worker.popen.pid).net_connections("tcp")
            if any(found.laddr and found.laddr.port in ports for found in sockets):
                return worker
        return None

    def worker_that_began(self, run_id: str) -> Process | None:
        began = {("run started", run_id)}
        return next(
            (w for w in self.workers if began & {(one["message"], one.get("run_id")) for one in w.lines()}), None
        )


def export_release(revision: str, into: Path) -> Path:
    """That revision's source, from this checkout's git history. It runs on the packages that are installed here."""
    checkout = Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", "--end-of-options", revision], cwd=checkout, capture_output=True)
    if archive.returncode:
        raise LookupError(archive.stderr.decode(errors="replace").strip())
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(into, filter="data")
    return into
