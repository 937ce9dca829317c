"""The `dbsleuth` command."""

import sys

import click

from cli.commands import evaluating, mcp, operating, servers
from cli.options import say
from runtime.errors import SetupError


@click.group(
    commands=[servers.serve, servers.api, servers.worker, *mcp.COMMANDS, *evaluating.COMMANDS, *operating.COMMANDS]
)
@click.version_option(package_name="dbsleuth")
def dbsleuth() -> None:
    """Ask a database a question in plain words, and get a cited answer. It only ever reads."""


def main() -> None:
    try:
        dbsleuth(prog_name="dbsleuth")
    except SetupError as error:
        say(str(error))
        sys.exit(2)


if __name__ == "__main__":
    main()
