"""The `dbsleuth` command."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from cli.commands import asking, evidence, operating, runs, saved, servers, setting_up
from cli.evaluation.eval_command import evaluate
from cli.evaluation.schedule_command import schedule
from cli.options import say
from cli.text import without_password
from runtime.errors import SetupError
from runtime.interpreter import repeat_lost_signals, start_lightly

_SECTIONS = {
    "Ask": asking.COMMANDS,
    "Runs": (*runs.COMMANDS, *evidence.COMMANDS, saved.saved),
    "Set up": setting_up.COMMANDS,
    "Serve": (servers.serve, servers.api, servers.worker, servers.mcp),
    "Operate": (evaluate, schedule, *operating.COMMANDS),
}
_USAGE_ERROR, _FAILED, _INTERRUPTED, _PIPE_CLOSED = 2, 3, 130, 141


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which says that a run did not answer
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would fail too
            return _PIPE_CLOSED

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            if rows := [(f"{c.name:<{width}}", c.get_short_help_str(200)) for c in commands if not c.hidden]:
                with formatter.section(title):
                    formatter.write_dl(rows)


@click.group(
    cls=_Commands,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="dbsleuth")
def dbsleuth() -> None:
    """Ask a database a question in plain words, and get a cited answer. It only ever reads.

    \b
      dbsleuth checkup shop.sqlite
      dbsleuth ask shop.sqlite "Which country orders most?"
    """


def main() -> None:
    """A command's return value is its exit code."""
    start_lightly()
    repeat_lost_signals()
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115 - Python has None for a closed one
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")
    try:
        code = dbsleuth(prog_name="dbsleuth", standalone_mode=False)
    except SetupError as error:
        say(str(error))
        code = _USAGE_ERROR
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        # A usage error quotes what was typed, which may be a URL with its password.
        usage, marker, complaint = shown.getvalue().rstrip().partition("Error: ")
        say(usage + marker + without_password(complaint))
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = _INTERRUPTED
    except Exception as error:  # uncaught, it would exit as "unanswered", and its text could quote a row or a key
        code = _FAILED
        _report(error)
    sys.exit(code if isinstance(code, int) else 0)


def _report(error: Exception) -> None:
    import traceback

    say("".join(["Traceback (most recent call last):\n", *traceback.format_tb(error.__traceback__)]).rstrip())
    say(f"dbsleuth met a fault of its own ({type(error).__name__}); please report it with the lines above.")


if __name__ == "__main__":
    main()
