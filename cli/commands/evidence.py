"""The commands that work on a finished run's evidence."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cli.options import Where, full_option, json_option, run_argument, say, server_options
from runtime.errors import SetupError

if TYPE_CHECKING:
    from agent.records.conclusion import CitedResult
    from api.client import Client

_FORMAT_OF_SUFFIX = {".html": "html", ".htm": "html", ".csv": "csv", ".xlsx": "xlsx", ".parquet": "parquet"}


@click.command()
@run_argument
@json_option
@server_options
def recheck(where: Where, run: str, as_json: bool) -> int:
    """Read a run's evidence again, and see which claims still hold.

    No model is called. RUN is a run's id, or `last`. Exits with 0 if every claim holds, and with 1 otherwise.
    """
    from cli.following import open_run, print_json
    from cli.views.records import show_recheck

    with open_run(where, run) as (client, run_id):
        rechecked = client.recheck(run_id)
        if as_json:
            print_json(rechecked.wire())
        else:
            show_recheck(rechecked)
        return 0 if rechecked.holds else 1


@click.command()
@run_argument
@click.option(
    "--format",
    "chosen",
    type=click.Choice(("markdown", "html", "csv", "xlsx", "parquet")),
    help="Default: from the name of --output, else markdown.",
)
@click.option("--artifact", metavar="N|ID", help="The result to write: its number under Evidence, or its id.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: standard output.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@server_options
def export(where: Where, run: str, chosen: str | None, artifact: str | None, output: Path | None, force: bool) -> None:
    """Write a run as Markdown or HTML, or a result as CSV, Excel or Parquet.

    RUN is a run's id, or `last`. CSV, Excel and Parquet hold every row of the run's answer, unless --artifact names
    another result.
    """
    from cli.following import open_run
    from cli.text import inert

    chosen = chosen or _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", "csv" if artifact else "markdown")
    if artifact and chosen in ("markdown", "html"):
        raise SetupError("--artifact picks the result for csv, xlsx or parquet; a report holds every cited result.")
    if chosen in ("xlsx", "parquet") and output is None and sys.stdout.isatty():
        raise SetupError(f"{chosen} is not text; name a file with --output.")
    if output and output.is_file() and not force:
        raise SetupError(f"{output} exists; choose another name, or add --force to replace it.")
    with open_run(where, run) as (client, run_id):
        if artifact and artifact.isdecimal():
            artifact = _cited(client, run_id, artifact).correlation_id
        pieces = client.export(run_id, chosen, artifact)
        if output is None and sys.stdout.isatty():
            click.echo(inert(b"".join(pieces).decode("utf-8-sig")), nl=False)
        elif output is None:
            sys.stdout.buffer.writelines(pieces)
        else:
            _write(output, pieces)
            say(f"Wrote {output}.")


def _cited(client: "Client", run_id: str, number: str) -> "CitedResult":
    for cited in client.run(run_id).conclusion.evidence:
        if str(cited.number) == number:
            return cited
    raise SetupError(f"This run has no result [{number}]; `dbsleuth show {run_id}` numbers them.")


def _write(output: Path, pieces: Iterable[bytes]) -> None:
    """A download that breaks off leaves no file that could pass for the whole."""
    is_plain = output.is_file() or not output.exists()
    partial = output.with_name(f"{output.name}.{os.getpid()}.part") if is_plain else output
    try:
        with partial.open("wb") as file:
            file.writelines(pieces)
        if is_plain:
            partial.replace(output)
    except OSError as error:
        raise SetupError(f"{output} cannot be written ({error.strerror}); choose another place.") from None
    finally:
        if is_plain and partial.exists():
            partial.unlink()


@click.command()
@run_argument
@click.option("--artifact", metavar="N", help="The result whose SQL to edit, by its number. Default: the answer's.")
@click.option("--sql", help="The edited statement, or - for standard input. Default: open your editor.")
@full_option
@json_option
@server_options
def edit(where: Where, run: str, artifact: str | None, sql: str | None, full: bool, as_json: bool) -> int:
    """Edit an answer's SQL and run it again. It needs no model.

    RUN is a run's id, or `last`. The statement is guarded, reviewed and recorded as a run of its own.
    """
    from api.schemas import StartReview
    from cli.following import open_run, present, run_to_end
    from cli.text import inert

    with open_run(where, run) as (client, run_id):
        conclusion = (state := client.run(run_id)).conclusion
        editable = [cited for cited in conclusion.evidence if cited.is_editable]
        first = next((c for c in editable if conclusion.answer and c.number == conclusion.answer.number), None)
        chosen = _cited(client, run_id, artifact) if artifact else first or next(iter(editable), None)
        if artifact and chosen and not chosen.is_editable:
            raise SetupError(f"Result [{artifact}] is not from a statement that the database ran; choose another.")
        written = chosen.sql if chosen else conclusion.draft.sql if conclusion.draft else state.record.statement
        if sql is None and not (written and sys.stdin.isatty()):
            raise SetupError("There is no statement to edit, or no terminal to edit it at; give one with --sql.")
        text = sys.stdin.read() if sql == "-" else sql or click.edit(inert(written or ""), extension=".sql")
        if not (text and text.strip()):
            raise SetupError("The statement is empty or was not saved, so nothing was run.")
        connection_id = (chosen and chosen.connection_id) or state.record.connection_id
        try:
            request = StartReview(connection_id=connection_id, sql=text, rows=True)
        except ValueError:
            raise SetupError("The statement is over 50,000 characters, or is not UTF-8 text; mend it.") from None
        return present(client, run_to_end(client, request), as_json=as_json, full=full)


@click.command()
@run_argument
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@server_options
def erase(where: Where, run: str, yes: bool) -> int:
    """Erase a finished run and its stored results, for good."""
    from cli.following import open_run
    from cli.text import flowed

    with open_run(where, run) as (client, run_id):
        if not yes and sys.stdin.isatty():
            question = flowed(client.run(run_id).record.objective[:200])
            if not click.confirm(f"Erase “{question}” and its stored results, for good?", err=True):
                say("Nothing was erased.")
                return 1
        erased = [client.erase(run_id)]
        say(f"Erased {run_id}.")
        for copy in erased[0].copied_by:
            held = f"Its follow-up {copy}, opened by dbsleuth 0.1.0, still holds a hidden copy."
            if not yes and sys.stdin.isatty() and click.confirm(f"{held} Erase that run too?", err=True):
                erased.append(client.erase(copy))
                say(f"Erased {copy}.")
            else:
                say(f"{held} `dbsleuth erase {copy}` erases that run too.")
        if any(one.pending for one in erased):
            say("Temporal has not finished deleting the history; it goes on whenever it runs.")
        return 0


COMMANDS = (recheck, edit, export, erase)
