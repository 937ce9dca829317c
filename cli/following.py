"""Starting a run, watching it to its end, and showing what came of it."""

import contextlib
import json
import secrets
import time
from collections.abc import Iterator
from typing import Literal

import click

from cli.client import Client, Json, ServerError, run_path
from cli.options import Where
from cli.outcomes import Outcome, fetch_outcome, run_id_of
from cli.session import connect
from cli.views.progress import Progress
from runtime.errors import SetupError

_START_ATTEMPTS = 3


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
    if (status := client.post(run_path(run_id, action))["record"]["status"]) not in ("queued", "running"):
        raise SetupError(f"{run_id} has ended ({status}), so there is nothing to {action}; `dbsleuth show` has it.")


def run_to_end(client: Client, path: str, body: Json, progress: Progress) -> str:
    """Returns the run's id once it has ended. The first Ctrl-C cancels it, and a second stops waiting for that."""
    key, run_id = secrets.token_hex(16), None
    try:
        opened = _opened(client, path, body, key)
        run_id = str(opened["runId"])
        progress.opened(opened)
        follow(client, run_id, progress)
    except KeyboardInterrupt:
        progress.waiting("Cancelling the run; Ctrl-C again stops waiting", aloud=True)
        # The run may have opened unseen. The same key finds that run, and never makes a second.
        run_id = run_id or str(_opened(client, path, body, key)["runId"])
        client.request("DELETE", run_path(run_id))
        follow(client, run_id, progress)
    return run_id


def follow(client: Client, run_id: str, progress: Progress) -> None:
    for line in client.stream(run_id, progress.seq):
        progress.show(line)


def present(client: Client, run_id: str, *, as_json: bool, full: bool = False, titled: bool = False) -> Outcome:
    outcome = fetch_outcome(client, run_id)
    if as_json:
        print_json(outcome.wire())
    else:
        from cli.views.answer import show_answer

        show_answer(outcome, full=full, titled=titled)
    return outcome


def print_json(value: object) -> None:
    """One line of ASCII, so that nothing in it acts on a terminal."""
    click.echo(json.dumps(value))


def _opened(client: Client, path: str, body: Json, key: str) -> Json:
    for _ in range(_START_ATTEMPTS - 1):
        try:
            return client.request("POST", path, body, {"Idempotency-Key": key})
        except ServerError as error:
            if not error.is_passing or error.body.get("reason"):
                raise
        time.sleep(1)
    return client.request("POST", path, body, {"Idempotency-Key": key})
