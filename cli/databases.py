"""From what a person typed as DATABASE to a connection that the server has checked.

The client and the views are imported late, so that a server that has to be started gets going first.
"""

import contextlib
import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from agent.connection_strings import may_hold_password
from cli.local.data_folder import DataFolder
from cli.options import Where
from cli.session import connect, remote_client, settings_of
from providers import registry
from providers.core.errors import Unreachable
from providers.core.urls import file_location, parse_server
from providers.overlap import overlap
from runtime.errors import SetupError
from runtime.policies import reaching, under_policies
from runtime.settings import ConnectionSettings, Settings

if TYPE_CHECKING:
    from api.client import Client
    from api.schemas import ConnectionInfo

_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_LONGEST_CHARS = 4_000


@contextlib.contextmanager
def open_database(
    where: Where, database: str, *, needs_model: bool, allow_privileged: bool = False
) -> Iterator[tuple["Client", "ConnectionInfo"]]:
    """The client and the connection's description. Whatever is wrong with the database is raised before this yields."""
    if client := remote_client(where):
        if allow_privileged:
            raise SetupError("A server's connections are its administrator's to set; leave out --allow-privileged.")
        yield client, _checked(client, server_connection(client, database))
        return
    settings = settings_of(where)
    if is_servers_id(database, settings):
        with connect(where, needs_model=needs_model) as client:
            yield client, _checked(client, server_connection(client, database))
        return
    name, connection = resolve(database, settings, allow_privileged=allow_privileged)

    def try_it_first() -> None:
        from cli.local.trial import connection_problem

        if not (connection.task_queue or _loads_copy(connection)) and (problem := connection_problem(connection)):
            raise SetupError(_with_option(problem))

    with connect(where, needs_model=needs_model, before_start=try_it_first) as client:
        from cli.views.progress import loading_bar

        with loading_bar(name) if _loads_copy(connection) else contextlib.nullcontext():
            checked = _checked(client, client.add_connection(name, connection))
        yield client, checked


def is_servers_id(database: str, settings: Settings) -> bool:
    """Whether only the running server, which may have another configuration, can know this name."""
    is_foreign = _ID.fullmatch(database) and database not in settings.connections and not Path(database).exists()
    return bool(is_foreign and settings.data_dir.is_dir() and DataFolder(settings.data_dir).announced())


def _loads_copy(connection: ConnectionSettings) -> bool:
    """Such a database is not tried from here, since the server would have to load it again."""
    return not connection.task_queue and bool(registry.engine_of(connection.url.get_secret_value()).loads_copy)


def server_connection(client: "Client", database: str) -> "ConnectionInfo":
    from api.client import ServerError

    if _ID.fullmatch(database):
        try:
            return client.connection(database)
        except ServerError as error:
            if error.status != 404:
                raise
    ids = [connection.id for connection in client.connections()]
    if client.is_local:
        raise _unknown(database, ids)
    known = f"use one of {', '.join(ids)}" if ids else "it has none for you, so ask its administrator"
    raise SetupError(f"With --server, DATABASE is the id of one of that server's connections; {known}.")


def resolve(database: str, settings: Settings, *, allow_privileged: bool = False) -> tuple[str, ConnectionSettings]:
    """A name for the database and its settings, after the checks that need no connection."""
    if not database.strip() or len(database) > _LONGEST_CHARS or re.search("[\ud800-\udfff]", database):
        raise SetupError("DATABASE is a configured id, a URL or the path of a file, in UTF-8; name one.")
    try:
        if connection := settings.connections.get(database):
            if connection.task_queue:  # only that queue's workers need its driver, and they know it by its id
                if allow_privileged and not connection.allow_privileged:
                    raise SetupError(f'"{database}" has a task queue, so set allow_privileged in its configuration.')
                return database, connection
            name, url = database, connection.url.get_secret_value()
        else:
            url = registry.located(database, Path.cwd())
            if (file := _file_of(url)) and not file.exists():
                raise _unknown(database, list(settings.connections), file)
            name = file.stem if file else parse_server(url).database
        registry.require_present(url)
        name, connection = (name, connection) if connection else _as_configured(name or "database", url, settings)
    except Unreachable as error:
        raise SetupError(str(error)) from None
    except (OSError, RuntimeError) as error:  # RuntimeError: ~someone who has no home folder
        cause = getattr(error, "strerror", None) or "no such home folder"
        raise SetupError(f"DATABASE cannot be read as a path ({cause}); check it.") from None
    return name[:64], connection.model_copy(update={"allow_privileged": True} if allow_privileged else {})


def _unknown(database: str, ids: list[str], file: Path | None = None) -> SetupError:
    if may_hold_password(database):
        return SetupError(registry.NEITHER)
    if not _ID.fullmatch(database):
        order = " The database comes before the question." if database.rstrip().endswith("?") else ""
        return SetupError(f"There is no file at {file}; check the path.{order}")
    close = difflib.get_close_matches(database, ids, n=1)
    known = f"use a path, a URL or one of {', '.join(ids)}." if ids else "check the path, or use a URL."
    return SetupError(
        f'There is no file or connection "{database}"; ' + (f"did you mean {close[0]}?" if close else known)
    )


def _as_configured(name: str, url: str, settings: Settings) -> tuple[str, ConnectionSettings]:
    """A configured database that is named by path or URL keeps the masks and table rules of its connections."""
    same = reaching(url, settings.connections, overlap)
    identity = registry.identity_of(url)
    twins = (key for key, other in same.items() if registry.identity_of(other.url.get_secret_value()) == identity)
    twin = next(twins, None)
    named = ConnectionSettings.model_validate((same[twin].revealed() if twin else {}) | {"url": url})
    return twin or name, under_policies(named, *same.values())


def _file_of(url: str) -> Path | None:
    return file_location(url)[0] if registry.is_file(url) else None


def _checked(client: "Client", connection: "ConnectionInfo") -> "ConnectionInfo":
    if not (check := client.check_connection(connection.id)).ok:
        raise SetupError(_with_option(check.message or "") if client.is_local else check.message)
    return connection


def _with_option(problem: str) -> str:
    return re.sub(r"set allow_privileged( = true)?", "add --allow-privileged", problem)
