"""The commands that measure answers."""

import click

from cli.evaluation.eval_command import evaluate
from cli.evaluation.schedule_command import schedule

COMMANDS: tuple[click.Command, ...] = (evaluate, schedule)
