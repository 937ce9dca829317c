"""The options that say which cases to run, and what to make of the result. Importing this is cheap."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cli.options import json_option

Command = Callable[..., Any]

FILE = click.Path(dir_okay=False, path_type=Path)
SELECTION = ("sample", "seed", "skip", "only", "db", "workflow", "tier", "concurrency")


def _share(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and (math.isnan(value) or not 0 <= value <= 1):
        raise click.BadParameter("it is a share from 0 to 1, such as 0.8.")
    return value


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


selection_options = _together(
    click.option("--sample", type=click.IntRange(1), metavar="N", help="Run N cases, drawn by --seed."),
    click.option("--seed", type=int, default=0, help="Fixes the shuffle that --sample draws from. Default: 0."),
    click.option(
        "--skip", type=click.IntRange(0), default=0, metavar="N", help="Pass over the shuffle's first N cases."
    ),
    click.option("--case", "only", multiple=True, metavar="ID", help="Run only this case. May be repeated."),
    click.option("--db", metavar="CONNECTION", help="The connection for cases that name no db."),
    click.option(
        "--workflow",
        type=click.Choice(["investigation", "data-analysis"]),
        help="The workflow for cases that name or need none. Default: investigation.",
    ),
    click.option("--tier", type=click.Choice(["fast", "balanced", "deep"]), help="The tier of every run."),
    click.option(
        "--concurrency",
        type=click.IntRange(1, 32),
        metavar="N",
        help="Cases at a time. Default: 4, or 1 with a local or Ollama model.",
    ),
)
reporting_options = _together(
    json_option,
    click.option("--junit", "junit_file", type=FILE, help="Also write JUnit XML to this file."),
    click.option("--min-accuracy", type=float, callback=_share, help="Exit with 1 if a smaller share is right."),
    click.option("--min-passed", type=float, callback=_share, help="The same, for right with no shortfall."),
)
