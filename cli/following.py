"""Starting a run, watching it to its end, and showing what came of it."""

import contextlib
import json
import secrets
from collections.abc import Iterator
from typing import Literal

import click

from api.client import Client, ServerError
from api.schemas import Start, StartRun
from cli.options import Where
from cli.session import connect
from cli.views.answer import show_answer, shows_rows
from cli.views.findings import EVERY_FINDING, Selection
from cli.views.progress import Progress
from runtime.errors import SetupError

EXIT_CODES = {"answered": 0, "unanswered": 1, "failed": 3, "cancelled": 130}
_NOT_REVIEWED = 2
NO_RUNS = "You have no runs yet; start one with `dbsleuth ask` or `dbsleuth checkup`."


def run_id_of(client: Client, typed: str) -> str:
    if typed != "last":
        return typed
    if not (conversations := client.history(1).conversations):
        raise SetupError(NO_RUNS)
    return conversations[0].steps[-1].run_id


@contextlib.contextmanager
def open_run(where: Where, typed: str, *, needs_model: bool = False) -> Iterator[tuple[Client, str]]:
    """The client, and the id of the run that was typed as RUN."""
    with connect(where, needs_model=needs_model) as client:
        try:
            yield client, run_id_of(client, typed)
        except ServerError as error:
            if str(error) == "There is no such run.":
                raise SetupError(f"You have no run {typed}; `dbsleuth runs` lists yours.") from None
            raise


def steer(client: Client, run_id: str, action: Literal["pause", "resume"]) -> None:
    if (status := client.steer(run_id, action).record.status) not in ("queued", "running"):
        raise SetupError(f"{run_id} has ended ({status}), so there is nothing to {action}; `dbsleuth show` has it.")


def run_to_end(client: Client, request: Start) -> str:
    """Returns the run's id once it has ended. The first Ctrl-C cancels it, and a second stops waiting for that."""
    key, opened = secrets.token_hex(16), None
    is_auto = isinstance(request, StartRun) and request.workflow_type == "auto"
    with Progress() as progress:
        try:
            progress.waiting("Opening the run")
            opened = client.start(request, key)
            progress.opened(opened, name_workflow=is_auto)
            progress.follow(client, opened.run_id)
        except KeyboardInterrupt:
            progress.waiting("Cancelling the run; Ctrl-C again stops waiting", aloud=True)
            # The run may have opened unseen. The same key finds that run, and never makes a second.
            opened = opened or client.start(request, key)
            client.cancel(opened.run_id)
            progress.follow(client, opened.run_id)
    return opened.run_id


def present(
    client: Client,
    run_id: str,
    *,
    as_json: bool,
    full: bool = False,
    titled: bool = False,
    source: str = "",
    selection: Selection = EVERY_FINDING,
) -> int:
    """Prints a finished run, and returns its exit code. `source` is where a reviewed statement was read from."""
    state = client.run(run_id)
    record, conclusion, words = state.record, state.conclusion, state.conclusion.standing.provider_words
    ids = [cited.correlation_id for cited in conclusion.evidence] if as_json or shows_rows(state, full=full) else []
    results = {name: client.artifact_or_problem(run_id, name) for name in ids}
    if as_json:
        printed = {
            "runId": record.run_id,
            "status": record.status,
            "outcome": conclusion.standing.outcome,
            "claims": [claim.wire() for claim in conclusion.claims if selection.has(claim)],
            "results": {name: result.wire() for name, result in results.items()},
            "record": record.wire(),
            "conclusion": conclusion.wire(),
        }
        printed |= {"review": conclusion.review.wire()} if conclusion.review else {}
        printed |= {"source": source} if source else {}
        print_json(printed | ({"providerWords": [words]} if words else {}))
    else:
        show_answer(state, results, full=full, titled=titled, source=source, selection=selection)
    if conclusion.review and not (conclusion.review.errors or conclusion.review.is_whole):
        return _NOT_REVIEWED
    return EXIT_CODES[conclusion.standing.outcome]


def print_json(value: object) -> None:
    """One line of ASCII, so that nothing in it acts on a terminal."""
    click.echo(json.dumps(value))
