"""What several commands share."""

import contextlib
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from cli.local.standby import Standby, standing_by
from cli.text import inert
from runtime.errors import SetupError

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The configuration file. Default: DBSLEUTH_CONFIG, else ./dbsleuth.toml if there is one.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
local_option = click.option(
    "--local", is_flag=True, help="Use a small open model on this machine. It needs no key, and is downloaded once."
)
privileged_option = click.option(
    "--allow-privileged", is_flag=True, help="Accept a login that could do more than read. dbsleuth still only reads."
)
full_option = click.option("--full", is_flag=True, help="Show every row of the evidence, whole.")


def _checked_run(context: click.Context, parameter: click.Parameter, typed: str) -> str:
    if not context.resilient_parsing and not re.fullmatch(r"last|arun_[A-Za-z0-9]{1,64}", typed):
        raise SetupError("RUN is a run's id, which starts with arun_, or `last`; `dbsleuth runs` lists yours.")
    return typed


run_argument = click.argument("run", callback=_checked_run)


def complete_database(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """The configured ids that fit, else the shell's own file names."""
    from runtime.configuration import load_settings

    ids: list[str] = []
    with contextlib.suppress(SetupError):
        ids = [name for name in load_settings(context.params.get("config")).connections if name.startswith(typed)]
    return [CompletionItem(name) for name in ids] or [CompletionItem(typed, type="file")]


@dataclass(frozen=True)
class Where:
    """Which server a command talks to, as its options say. `cli.session.connect` takes it."""

    config: Path | None = None
    server: str | None = None
    token: str | None = field(default=None, repr=False)
    local_model: bool = False
    standby: Standby | None = None


def server_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --config, --server and --token, and passes them, with any --local, as the one argument `where`."""

    @config_option
    @click.option("--server", metavar="URL", help="A dbsleuth server to use. Default: DBSLEUTH_SERVER, else local.")
    @click.option("--token", metavar="TOKEN", help="Your token for --server. Default: DBSLEUTH_TOKEN.")
    @functools.wraps(command)
    def with_where(config: Path | None, server: str | None, token: str | None, local: bool = False, **rest: Any) -> Any:
        # A server for --local gets variables of its own, so it cannot be begun with ours.
        with contextlib.nullcontext() if server or local else standing_by(config) as standby:
            return command(where=Where(config, server, token, local, standby), **rest)

    return with_where


def say(text: str) -> None:
    """Tells the person something, apart from the command's result."""
    click.echo(inert(text), err=True)
