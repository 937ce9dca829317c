"""Gives a command its server: the one named by --server, else the one on this machine's data folder."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cli.local.server import LocalServer
from cli.options import Where
from runtime.configuration import configuration_file, environment, load_settings
from runtime.errors import SetupError
from runtime.settings import Settings

if TYPE_CHECKING:
    from api.client import Client


@contextlib.contextmanager
def connect(
    where: Where, *, needs_model: bool = False, before_start: Callable[[], object] = lambda: None
) -> Iterator["Client"]:
    """A local server is started if there is none, and lasts at least as long as the block.

    With `needs_model`, the server's model is the caller's own, if the caller has set one. `before_start` is called
    only when a server has to be started, and may raise `SetupError` to spare the wait.
    """
    if client := remote_client(where):
        yield client
        return
    variables = _variables(where)
    file = configuration_file(where.config, variables)
    with LocalServer(settings_of(where), file, variables, needs_model, before_start, where.standby).client() as client:
        yield client


def remote_client(where: Where) -> "Client | None":
    """None when the command is to use the local server."""
    variables = environment()
    if not (address := where.server or variables.get("DBSLEUTH_SERVER")):
        if where.token:
            raise SetupError("--token is for a server named with --server; add that, or leave it out.")
        return None
    if where.local_model:
        raise SetupError("A server uses its own model; leave out either --local or --server (DBSLEUTH_SERVER).")
    url = _server_url(address)
    if not (token := (where.token or variables.get("DBSLEUTH_TOKEN", "")).strip()):
        raise SetupError(f"{url} needs a token; set DBSLEUTH_TOKEN to the one its administrator gave you.")
    if not (token.isascii() and token.isprintable()):
        raise SetupError("The token holds a character that no token has; copy it again.")
    from api.client import Client

    return Client(url, token)


def settings_of(where: Where) -> Settings:
    """The caller's own settings, which a running server need not share."""
    return load_settings(where.config, _variables(where))


def _variables(where: Where) -> dict[str, str]:
    variables = environment()
    if where.local_model and variables.get("LLM_PROVIDER", "local") != "local":
        another_models = ("LLM_MODEL", "LLM_API_", "LLM_HEADERS", "LLM_REASONING_", "DBSLEUTH_LLM_")
        variables = {name: value for name, value in variables.items() if not name.startswith(another_models)}
    return variables | ({"LLM_PROVIDER": "local"} if where.local_model else {})


def _server_url(address: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(address.strip())
        is_plain = re.fullmatch(r"[!-~]+", address.strip()) and not re.search(r"[@?#]", address)
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/api/agent')}"
    raise SetupError("--server (DBSLEUTH_SERVER) is an address such as https://dbsleuth.example.org, with no login.")
