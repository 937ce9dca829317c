"""`dbsleuth doctor`. Each part is tried from this process first, so that it is of use when no server will start."""

import asyncio
import contextlib
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from agent.connection_strings import may_hold_password
from agent.run.endings import FIXES
from api.client import Client
from api.schemas import ConnectionInfo
from cli.asking import obstacle_of
from cli.databases import is_servers_id, resolve, server_connection
from cli.local.children import names_a_temporal
from cli.local.engines import with_store_url
from cli.local.trial import connection_problem
from cli.model_advice import model_problem
from cli.options import Where
from cli.session import connect, remote_client, settings_of
from runtime.configuration import configuration_file, environment
from runtime.errors import SetupError
from runtime.settings import ConnectionSettings, Settings

_TEMPORAL_S = 10
_READ_ONLY = "It opens read-only, and its login is accepted."
_SHOWN_WARNINGS = 8


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str


def examine(where: Where, databases: Sequence[str]) -> Iterator[Check]:
    if client := remote_client(where):
        return _examine_remote(client, databases)
    return _examine_local(where, databases)


def _examine_remote(client: Client, databases: Sequence[str]) -> Iterator[Check]:
    yield (server := _tried("Server", lambda: _server(client)))
    if server.status == "ok":
        yield from _open_door(bool(client.config().admits_anyone))
        yield _model(client)
        for name in databases or [connection.id for connection in client.connections()]:
            yield _by_id(client, name)


def _examine_local(where: Where, databases: Sequence[str]) -> Iterator[Check]:
    try:
        settings = settings_of(where)
    except SetupError as error:
        yield Check("Configuration", "failed", str(error))
        return
    file = configuration_file(where.config, environment())
    yield Check("Configuration", "ok", str(file or "There is no file, which is fine; `dbsleuth init` writes one."))
    yield from _open_door(bool(settings.oidc and settings.oidc.admits_anyone))
    yield (store := _tried("Store", lambda: asyncio.run(_store(settings))))
    yield (temporal := _tried("Temporal", lambda: _temporal(settings)))
    unusable, client = model_problem(settings.llm), None
    with contextlib.ExitStack() as stack:
        if "failed" in (store.status, temporal.status):
            yield Check("Server", "skipped", "It cannot start until the above is fixed.")
        else:
            try:
                client = stack.enter_context(connect(where))
                yield Check("Server", "ok", _server(client))
            except SetupError as error:
                client = None
                yield Check("Server", "failed", str(error))
        yield _own_model(settings, client, unusable)
        for database in databases or settings.connections:
            yield _connection(database, settings, client)


def _open_door(admits_anyone: bool) -> Iterator[Check]:
    if admits_anyone:
        fix = "Set oidc.email_domains or oidc.user_groups, unless the issuer itself limits who may use dbsleuth."
        yield Check("Sign-in", "warning", f"Anyone whom the OIDC issuer signs in may enter. {fix}")


def _tried(name: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", attempt())
    except SetupError as error:
        return Check(name, "failed", str(error))


async def _store(settings: Settings) -> str:
    import sqlite3

    from runtime.store import open_store
    from runtime.store.backends import StoreUnavailable

    try:
        await (await open_store(with_store_url(settings))).close()
    except (StoreUnavailable, OSError, sqlite3.Error):
        own = f"check the permissions and free space of {settings.data_dir}, or restore steps.sqlite from a backup"
        raise SetupError(
            f"The step store cannot be opened; {'check store.url' if settings.store.url else own}."
        ) from None
    return "The shared store opens with its key." if settings.store.url else f"Encrypted, in {settings.data_dir}"


def _temporal(settings: Settings) -> str:
    if names_a_temporal(environment()):
        return asyncio.run(_named_temporal(settings))
    from cli.local.temporal import temporal_program

    program = temporal_program()
    try:
        subprocess.run([program, "--version"], capture_output=True, check=True, timeout=6 * _TEMPORAL_S)
    except (OSError, subprocess.SubprocessError):
        raise SetupError(f"{program} does not run; remove it, and dbsleuth fetches one that does.") from None
    return f"Built in, from {program}"


async def _named_temporal(settings: Settings) -> str:
    from temporalio.service import RPCError

    from cli.local.stack import NO_TEMPORAL
    from runtime import temporal

    try:
        async with asyncio.timeout(_TEMPORAL_S):
            client = await temporal.connect(settings, environment())
            await temporal.has_worker(client, settings)
    except (RPCError, RuntimeError, TimeoutError, ValueError):
        raise SetupError(NO_TEMPORAL) from None
    return f"The namespace {client.namespace} answers."


def _server(client: Client) -> str:
    if not (config := client.config()).checkups:
        raise SetupError(obstacle_of(config))
    place = "It starts on demand" if client.on_demand else f"It is running at {client.url}"
    return f"{place}, with its worker, Temporal and store; you are {config.actor.session_id}."


def _own_model(settings: Settings, client: Client | None, unusable: str | None) -> Check:
    from cli.local.data_folder import DataFolder, model_digest

    server = client and DataFolder(settings.data_dir).announced()
    is_ours = not server or server.model == model_digest(settings)
    if unusable and (is_ours or settings.llm.provider):
        return Check("Model", "failed", unusable)
    if client is None:
        return Check("Model", "skipped", "Its settings are complete; it is tried once the server starts.")
    if settings.llm.provider and not is_ours:
        return Check(
            "Model", "failed", "The running server has other model settings than yours; restart it with yours."
        )
    return _model(client)


def _model(client: Client) -> Check:
    if not (config := client.config()).enabled:
        return Check("Model", "failed", obstacle_of(config))
    if config.actor.role != "admin":
        return Check("Model", "skipped", "One is configured; only an administrator can try it.")
    verdict, name = client.check_model(), config.model
    if verdict.outcome == "incapable" or verdict.fault:
        said = f" The provider said: {verdict.provider_words}" if verdict.provider_words else ""
        return Check("Model", "failed", f"{name}: {verdict.error or FIXES[str(verdict.fault)]}{said}")
    if verdict.outcome != "capable":
        return Check("Model", "warning", f"{name} could not be judged; try again. {verdict.error}")
    if problem := config.tuning_problem:
        return Check("Model", "warning", f"{name} works, but its tuning file is ignored: {problem}")
    return Check("Model", "ok", f"{name} streams, calls a tool and takes its result.")


def _connection(database: str, settings: Settings, client: Client | None) -> Check:
    if client and is_servers_id(database, settings):
        return _by_id(client, database)
    name = database if database in settings.connections else "Database"
    try:
        name, connection = resolve(database, settings)
        if connection.task_queue and client:  # this machine may have no way to it
            return _by_server(name, client, client.add_connection(name, connection))
        excess = _excess(connection)
        # Only a server checks masks and the knowledge file, and applies table rules.
        warnings = _warnings(client, client.add_connection(name, connection)) if client else []
    except SetupError as error:
        return Check(name, "failed", str(error))
    warnings += [f"Accepted by allow_privileged. {excess}"] if excess else []
    return Check(name, "warning", " ".join(warnings)) if warnings else Check(name, "ok", _READ_ONLY)


def _excess(connection: ConnectionSettings) -> str | None:
    """What an accepted login can do beyond reading. Raises what makes the connection unusable."""
    if problem := connection_problem(connection):
        raise SetupError(problem)
    strict = connection.model_copy(update={"allow_privileged": False})
    return connection_problem(strict) if connection.allow_privileged else None


def _warnings(client: Client, connection: ConnectionInfo) -> list[str]:
    if not (check := client.check_connection(connection.id, with_warnings=True)).ok:
        raise SetupError(check.message)
    warnings = list(check.warnings or ())
    if more := len(warnings[_SHOWN_WARNINGS:]):
        warnings[_SHOWN_WARNINGS:] = [f"There are {more} more; a run shows them."]
    return warnings


def _by_server(name: str, client: Client, connection: ConnectionInfo) -> Check:
    if warnings := _warnings(client, connection):
        return Check(name, "warning", " ".join(warnings))
    return Check(name, "ok", f"{connection.label} opens, and the server accepts its login.")


def _by_id(client: Client, database: str) -> Check:
    name = "Database" if may_hold_password(database) else database
    try:
        return _by_server(name, client, server_connection(client, database))
    except SetupError as error:
        return Check(name, "failed", str(error))
