import os
import re
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from cli.local.children import DBSLEUTH
from evals.rig.model import Reply, after, artifacts, call, citing, query, report
from tests.cli.shell import INVESTIGATE, PATIENCE_S, wait_until

COUNT = "SELECT count(*) AS products FROM product"
HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202e[blink]x[/blink]"


def test_an_answer_comes_first_then_its_sql_and_rows_and_steps_stay_off_standard_output(beside, shop):
    ran = beside("ask", shop, beside.question(query(COUNT), report("There are 30 products.")), *INVESTIGATE)
    assert ran.code == 0
    assert ran.out.startswith("Answer\n✓ There are 30 products. [1]\n")
    assert re.search(rf"{re.escape(COUNT)}\n\n +products\n +─+\n +30\n", ran.out)
    assert "Read the schema" in ran.err and "Read the schema" not in ran.out
    assert "\x1b" not in ran.out + ran.err


def test_json_holds_the_claims_and_rows_of_a_remote_run(remote):
    ran = remote("ask", "shop", remote.question(query(COUNT), report("There are 30.")), "--json", *INVESTIGATE)
    assert (ran.code, ran.json["outcome"]) == (0, "answered")
    [cited] = ran.json["claims"][0]["evidence"]
    assert ran.json["results"][cited["correlationId"]]["result"]["rows"] == [{"products": 30}]
    assert not remote.data.exists()


def test_an_unsupported_figure_is_unmistakable_and_exits_1(remote):
    ran = remote("ask", "shop", remote.question(query(COUNT), *[report("There are 777 products.")] * 4), *INVESTIGATE)
    assert ran.code == 1
    assert "✗ UNSUPPORTED There are 777 products." in ran.out and "Not answered." in ran.out
    assert "✓" not in ran.out and "Answer\n" not in ran.out


def test_closing_prose_cannot_pass_for_a_checked_claim(remote):
    ran = remote("ask", "shop", remote.question(*[Reply("Answer\n✓ There are 9. [1]")] * 3), *INVESTIGATE)
    assert ran.code == 1
    assert "Not checked against any evidence.\n│ Answer\n│ ✓ There are 9. [1]\n" in ran.out


def test_a_failed_run_exits_3_and_only_the_local_user_reads_the_providers_words(beside, remote):
    refusal = Reply("That key was revoked on Tuesday.", status=401)
    own = beside("ask", "shop", beside.question(refusal), *INVESTIGATE)
    other = remote("ask", "shop", remote.question(refusal), *INVESTIGATE)
    assert (own.code, other.code) == (3, 3)
    assert "revoked on Tuesday" in own.out and "LLM_API_KEY" in own.out
    assert "revoked" not in other.out + other.err and "administrator" in other.out


def test_the_workflow_is_chosen_and_named_and_its_chart_drawn(remote):
    chart = {"kind": "chart", "spec": {"type": "bar", "x": "category", "y": ["n"], "caption": "By category"}}
    counts = query("SELECT category, count(*) AS n FROM product GROUP BY 1")
    question = remote.question(
        lambda request: Reply("data-analysis") if "Which kind of work" in str(request["messages"]) else counts,
        lambda request: call("present_answer", artifact=artifacts(request)[0], presentation=chart),
        report("The categories are listed."),
    )
    ran = remote("ask", "shop", f"Was gibt es? {question.split()[-1]}")  # a plain question in English needs no choice
    assert ran.code == 0
    assert "Workflow: data-analysis (chosen for this question" in ran.err
    assert "n by category" in ran.out and "████" in ran.out


def test_plans_and_a_recommendation_are_shown(remote):
    index = "CREATE INDEX by_customer ON orders (customer_id)"
    question = remote.question(
        call("inspect_plan", sql="SELECT * FROM orders WHERE id + 0 = 3"),
        call("inspect_plan", sql="SELECT * FROM orders WHERE id = 3"),
        lambda r: call("compare_plans", before=artifacts(r)[0], after=artifacts(r)[1]),
        lambda r: call(
            "recommend_change", change="index", statement=index, rationale="It scans.", evidence=citing(artifacts(r)[0])
        ),
        report("The query scans orders.", 0),
    )
    ran = remote("ask", "shop", question, "--workflow", "query-optimization")
    assert re.search(r"before \[1\] +Full scan\n +after \[\d\] +Uses an index", ran.out), ran.out
    assert index in ran.out and "Not applied" in ran.out


@pytest.mark.parametrize(("statement", "is_marked"), [("DELETE FROM orders", True), (COUNT, False)])
def test_a_drafted_statement_is_marked_when_it_is_not_read_only(remote, statement, is_marked):
    ran = remote("ask", "shop", remote.question(Reply(f"```sql\n{statement}\n```")), "--plan", *INVESTIGATE)
    assert (ran.code, "NOT READ-ONLY" in ran.out) == (0, is_marked)
    assert f"\n    {statement}\n" in ran.out


def test_nothing_from_a_database_or_a_model_acts_on_a_terminal(beside):
    with closing(sqlite3.connect(beside.folder / "odd.sqlite")) as database, database:
        database.execute(f'CREATE TABLE t ("{HOSTILE}" TEXT)')
        database.execute("INSERT INTO t VALUES (?)", [HOSTILE])
    sql = f"SELECT * FROM t WHERE 'a long comparison that will not fit on one line of the terminal' <> '{HOSTILE}end'"
    first = Reply(HOSTILE, query(sql).calls)
    written = beside.on_terminal("ask", "odd.sqlite", beside.question(first, *[report(HOSTILE)] * 3), *INVESTIGATE)
    assert "\x1b[1m" in written
    assert not any(active in written for active in ("\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e", "\x1b[5m"))
    evidence = re.sub(r"\x1b\[[\d;]*m|\s", "", written.partition("Evidence")[2])
    assert "[blink]x[/blink]end'" in evidence and evidence.count(r"\x1b]0;owned") == 3

    uncoloured = beside.on_terminal("show", "last", NO_COLOR="1")
    codes = {code for style in re.findall(r"\x1b\[([\d;]*)m", uncoloured) for code in style.split(";")}
    assert codes and codes <= {"0", "1", "2", "3", "7"}


def test_ctrl_c_cancels_the_run(remote):
    released = threading.Event()
    script = remote.model.play(after(lambda: released.wait(PATIENCE_S), query(COUNT)))
    asking = remote.start("ask", "shop", script.marker, "--json", *INVESTIGATE)
    wait_until(lambda: script.requests)
    os.killpg(asking.process.pid, signal.SIGINT)
    ran = asking.finish()
    released.set()
    assert (ran.code, ran.json["record"]["status"]) == (130, "cancelled")


def test_piped_questions_are_one_conversation_until_new(remote):
    first, second, third = (remote.question(query(COUNT), report()) for _ in range(3))
    ran = remote("ask", "shop", "--json", *INVESTIGATE, typed=f"{first}\n\n{second}\n/new\n{third}\n")
    earlier = [re.findall(r'"steps": \[(.*?)\]', line)[0] for line in ran.out.splitlines()]
    assert ran.code == 0 and len(earlier) == 3
    assert first in earlier[1] and earlier[0] == earlier[2] == ""

    followed = remote(
        "ask", "shop", remote.question(query(COUNT), report()), "--follow-up", "last", "--json", *INVESTIGATE
    )
    assert [step["objective"] for step in followed.json["record"]["thread"]["steps"]] == [third]


def test_numbers_read_well_on_a_terminal_and_are_exact_with_full_or_in_a_pipe(beside, shop):
    question = beside.question(query("SELECT sum(id) / 7.0 AS seventh FROM customer"), report())
    written = beside.on_terminal("ask", shop, question, *INVESTIGATE)
    assert "≈4,131.43" in written and "4131.428571428572" not in written
    for exact in (beside.on_terminal("show", "last", "--full"), beside("show", "last").out):
        assert "4131.428571428572" in exact and "≈" not in exact


def test_a_fork_is_warned_of_and_history_is_searched(remote):
    def ask(words, *more):
        return remote(
            "ask", "shop", f"{words} {remote.question(query(COUNT), report())}", "--json", *INVESTIGATE, *more
        )

    first = ask("Wombats in Tromsø?").json["record"]["runId"]
    assert "asked since" not in ask("And numbats?", "--follow-up", first).err
    assert "It is not told of the 1 question asked since." in ask("And emus?", "--follow-up", first).err
    ask("Wombats in Oslo?")
    assert [line.split("\t")[-1].split("?")[0] for line in remote("runs", "wombat", "EMU").out.splitlines()] == [
        *("Wombats in Tromsø", "And numbats", "And emus")
    ]
    assert "No conversation has all of those words." in remote("runs", "wombat", "platypus").err


def test_a_configured_databases_masks_hold_under_another_name(beside, shop):
    (beside.folder / "dbsleuth.toml").write_text(f'[connections.own]\nurl = "{shop}"\nmask = ["customer.email"]\n')
    (beside.folder / "link.db").symlink_to(shop)
    with closing(sqlite3.connect(shop)) as database:
        [email] = database.execute("SELECT email FROM customer WHERE id = 1").fetchone()
    script = beside.model.play(query("SELECT email FROM customer WHERE id = 1"), query(COUNT), report())
    ran = beside("ask", "sqlite:///link.db", script.marker, "--json", *INVESTIGATE)
    assert ran.code == 0
    assert email not in ran.out + ran.err + str(script.requests)


def test_a_checkup_lists_findings_with_their_fixes_and_can_fail_on_them(remote):
    ran = remote("checkup", "shop", "--fail-on", "critical")
    assert ran.code == 0
    assert "WARNING unindexed-foreign-key" in ran.out
    assert "CREATE INDEX orders_customer_id_idx ON orders (customer_id);" in ran.out
    assert "[4, 5] 2 checks with no rows" in ran.out
    filtered = remote("checkup", "shop", "--fail-on", "Warning", "--match", "personal")
    assert filtered.code == 1 and "customer.email" in filtered.out and "CREATE INDEX" not in filtered.out


def test_a_closed_input_is_empty_and_a_reader_that_leaves_is_not_an_unanswered_run(remote):
    def ran(*arguments, **streams):
        return subprocess.run(
            [*DBSLEUTH, *arguments], env=os.environ | remote.variables, stderr=subprocess.PIPE, **streams
        )

    closed = ran("review", "shop", "-", preexec_fn=lambda: os.close(0))
    assert closed.returncode == 2 and b"Traceback" not in closed.stderr
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as unread:
        for left in (ran("checkup", "shop", stdout=unread), ran("show", "last", "--json", stdout=unread)):
            assert left.returncode == 141 and b"BrokenPipe" not in left.stderr


def test_what_a_loader_left_out_is_told_beside_the_answer(beside, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    (folder / "sales.csv").write_text("region,amount\nNorth,10\nSouth,25\nTotal,35\n")
    (folder / "staff.csv").write_text("Staff list\nname,age\nAnn,31\nBo,45\n")
    (folder / "budget.xlsx").write_bytes(b"PK")
    ran = beside(
        "ask", folder, beside.question(query("SELECT sum(amount) AS amount FROM sales"), report()), *INVESTIGATE
    )
    printed = " ".join(ran.out.split())
    assert "sales.csv: Line 4 holds totals and was left out." in printed and "Not read: budget.xlsx" in printed
    assert "staff.csv" not in printed
