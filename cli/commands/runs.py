"""The commands that list, read and steer runs."""

from typing import Any

import click

from cli.options import Where, full_option, json_option, local_option, run_argument, say, server_options

_PAGE = 100


@click.command()
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many conversations.")
@json_option
@server_options
def runs(where: Where, limit: int, as_json: bool) -> None:
    """List your runs, newest conversation first."""
    from cli.following import print_json
    from cli.session import connect
    from cli.views.records import show_history

    conversations: list[dict[str, Any]] = []
    with connect(where) as client:
        cursor = ""
        while cursor is not None and len(conversations) < limit:
            page = client.get(f"/runs?limit={min(limit - len(conversations), _PAGE)}&cursor={cursor}")
            conversations, cursor = conversations + page["conversations"], page["nextCursor"]
        if as_json:
            print_json({"conversations": conversations, "nextCursor": cursor})
            return
        show_history(conversations)
        if not conversations:
            say("You have no runs yet; start one with `dbsleuth ask` or `dbsleuth checkup`.")
        elif cursor:
            say("There are older conversations; --limit shows more.")


@click.command()
@run_argument
@click.option("--sent", is_flag=True, help="List exactly what each model request held.")
@click.option("--steps", is_flag=True, help="List the steps of a finished run too.")
@full_option
@json_option
@local_option
@server_options
def show(where: Where, run: str, sent: bool, steps: bool, full: bool, as_json: bool) -> int:
    """Show a run's answer, following it if it is still open.

    RUN is a run's id, or `last`. Ctrl-C stops following and leaves the run open. The exit code is the run's.
    """
    from cli.client import run_path
    from cli.following import follow, open_run, present, print_json
    from cli.views.progress import Progress
    from cli.views.records import show_sent

    with open_run(where, run) as (client, run_id):
        if sent:
            (print_json if as_json else show_sent)(client.get(run_path(run_id, "sent")))
            return 0
        if steps or client.get(run_path(run_id))["record"]["status"] in ("queued", "running"):
            with Progress() as progress:
                follow(client, run_id, progress)
        return present(client, run_id, as_json=as_json, full=full, titled=True).exit_code


@click.command()
@run_argument
@server_options
def cancel(where: Where, run: str) -> None:
    """Cancel a run, stopping its statement or model call."""
    from cli.client import run_path
    from cli.following import open_run

    with open_run(where, run) as (client, run_id):
        client.request("DELETE", run_path(run_id))
        *_, last = client.stream(run_id)
        status = last["event"]["status"]
        say(f"{run_id} is cancelled." if status == "cancelled" else f"{run_id} had already ended ({status}).")


@click.command()
@run_argument
@server_options
def pause(where: Where, run: str) -> None:
    """Pause a run after its current step, stopping its deadline."""
    from cli.following import open_run, steer

    with open_run(where, run) as (client, run_id):
        steer(client, run_id, "pause")
        say(f"{run_id} pauses after its current step; `dbsleuth resume {run_id}` goes on.")


@click.command()
@run_argument
@local_option
@server_options
def resume(where: Where, run: str) -> int:
    """Resume a paused run.

    With no `dbsleuth serve` running, this command is what keeps the run going, so it follows it to its end.
    """
    from cli.following import follow, open_run, present, steer
    from cli.views.progress import Progress

    with open_run(where, run, needs_model=True) as (client, run_id):
        steer(client, run_id, "resume")
        if not client.on_demand:
            say(f"{run_id} is running; `dbsleuth show {run_id}` follows it.")
            return 0
        with Progress() as progress:
            follow(client, run_id, progress)
        return present(client, run_id, as_json=False, titled=True).exit_code


COMMANDS = (runs, show, cancel, pause, resume)
