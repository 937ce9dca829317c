"""The commands that start a run."""

import contextlib
import sys
from typing import TYPE_CHECKING

import click

from cli.options import (
    Where,
    complete_database,
    full_option,
    json_option,
    local_option,
    privileged_option,
    server_options,
)

if TYPE_CHECKING:
    from agent.records.findings import Severity
    from agent.records.turns import Tier

WORKFLOWS = ("investigation", "query-optimization", "database-assessment", "operations", "data-analysis")
TIERS = ("fast", "balanced", "deep")
SEVERITIES = ("critical", "warning", "info")
_STDIN_CHARS = 100_000
_MOST_FURTHER = 8

_database_argument = click.argument("database", shell_complete=complete_database)


@click.command()
@_database_argument
@click.argument("question", nargs=-1, metavar="[QUESTION]")
@click.option("--plan", is_flag=True, help="Draft a statement from the schema, and run nothing.")
@click.option(
    "--workflow",
    type=click.Choice(WORKFLOWS),
    metavar="NAME",
    help=f"One of {', '.join(WORKFLOWS)}. Default: chosen from the question.",
)
@click.option("--tier", type=click.Choice(TIERS), help="A smaller budget, and that tier's model.")
@click.option("--follow-up", metavar="RUN", help="Go on from that run's conversation: its id, or `last`.")
@click.option(
    "--also",
    multiple=True,
    metavar="DATABASE",
    shell_complete=complete_database,
    help="Another database that the question needs. May be repeated.",
)
@local_option
@privileged_option
@full_option
@json_option
@server_options
def ask(
    where: Where,
    database: str,
    question: tuple[str, ...],
    plan: bool,
    workflow: str | None,
    tier: "Tier | None",
    follow_up: str | None,
    also: tuple[str, ...],
    allow_privileged: bool,
    full: bool,
    as_json: bool,
) -> int:
    """Ask a database a question, and get a cited answer.

    DATABASE is a configured id, a URL or the path of a file. With no QUESTION this is a conversation; a QUESTION of -
    is read from standard input.

    \b
      dbsleuth ask shop.sqlite "Which country orders most?"
      dbsleuth ask postgresql://reader@localhost/shop "Who is blocked?"

    Exit codes: 0 answered, 1 unanswered, 2 usage or set-up error, 3 failed, 130 cancelled.
    """
    from agent.connection_strings import holds_login
    from cli.asking import Asker, checked_question
    from cli.databases import open_database
    from cli.following import run_id_of

    text = sys.stdin.read(_STDIN_CHARS) if question == ("-",) else " ".join(question)
    if holds_login(text):
        raise click.UsageError("The database comes first, and then the question.")
    if follow_up and not (len(follow_up) <= 200 and follow_up.isprintable()):
        raise click.UsageError("--follow-up takes a run's id, or `last`.")
    asked = checked_question(text) if question else None
    if also and (plan or len(also) > _MOST_FURTHER):
        raise click.UsageError(f"--also takes up to {_MOST_FURTHER} databases, and does not go with --plan.")
    with contextlib.ExitStack() as stack:
        (client, connection), *others = (
            stack.enter_context(open_database(where, name, needs_model=True, allow_privileged=allow_privileged))
            for name in (database, *also)
        )
        further = tuple(other.id for _, other in others)
        asker = Asker(client, connection, plan, workflow, tier, as_json, full, further)
        asker.require_model()
        previous_id = run_id_of(client, follow_up) if follow_up else None
        return asker.ask(asked, previous_id)[1] if asked else asker.converse(previous_id)


@click.command()
@_database_argument
@click.option("--deep", is_flag=True, help="Read whole tables, not samples. This can burden a large database.")
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES, case_sensitive=False),
    help="Exit with 1 if there is a finding this severe, or worse, that is not accepted.",
)
@click.option("--severity", type=click.Choice(SEVERITIES, case_sensitive=False), help="Show only this, and worse.")
@click.option("--match", metavar="TEXT", default="", help="Show only findings whose rule or object has this text.")
@privileged_option
@full_option
@json_option
@server_options
def checkup(
    where: Where,
    database: str,
    deep: bool,
    fail_on: "Severity | None",
    severity: "Severity | None",
    match: str,
    allow_privileged: bool,
    full: bool,
    as_json: bool,
) -> int:
    """Find what is wrong with a database, and how to fix it. It needs no model.

    Finds keys that are running out, missing and needless indexes, bloat, lock chains, unsafe settings, faults in the
    data and more. It runs no fix. DATABASE is a configured id, a URL or the path of a file.

    \b
      dbsleuth checkup shop.sqlite
      dbsleuth checkup postgresql://reader@localhost/shop --fail-on critical
    """
    from cli.databases import open_database

    with open_database(where, database, needs_model=False, allow_privileged=allow_privileged) as (client, connection):
        from api.schemas import StartCheckup
        from cli.following import present, run_to_end
        from cli.views.findings import Selection

        run_id = run_to_end(client, StartCheckup(connection_id=connection.id, deep=deep))
        code = present(client, run_id, as_json=as_json, full=full, selection=Selection(severity, match))
        claims = client.run(run_id).conclusion.claims if fail_on else ()
        return code or int(any(fail_on and claim.finding and claim.finding.counts_at(fail_on) for claim in claims))


# A statement may begin with a comment, which looks like an option.
@click.command(context_settings={"ignore_unknown_options": True})
@_database_argument
@click.argument("sql", nargs=-1, required=True, metavar="SQL")
@privileged_option
@full_option
@json_option
@server_options
def review(where: Where, database: str, sql: tuple[str, ...], allow_privileged: bool, full: bool, as_json: bool) -> int:
    """Test what a query assumes against the data. It needs no model.

    Finds joins that repeat or drop rows, misspelled values, null traps and more. SQL is a statement, one or more
    files of statements, or - for standard input.

    \b
      dbsleuth review shop.sqlite "SELECT sum(total) FROM orders"
      dbsleuth review shop dashboards/*.sql

    Exit codes: 0 no error, 1 an error, 2 not reviewed or a usage error, 3 failed, 130 cancelled.
    """
    from cli.databases import open_database
    from cli.reviewing import review_all, scripts_of

    scripts = scripts_of(sql)
    with open_database(where, database, needs_model=False, allow_privileged=allow_privileged) as (client, connection):
        return review_all(client, connection, scripts, as_json=as_json, full=full)


COMMANDS = (ask, checkup, review)
