"""What several commands share."""

from pathlib import Path

import click

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The configuration file. Default: DBSLEUTH_CONFIG, else ./dbsleuth.toml if there is one.",
)


def say(text: str) -> None:
    """Tells the person something, apart from the command's result."""
    click.echo(text, err=True)
