import mmap
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from cli.local.children import free_ports
from cli.local.data_folder import DataFolder
from cli.local.temporal import DYNAMIC_CONFIG, temporal_program
from evals.rig.model import after, query, report
from evals.rig.postgres import shared_postgres
from tests.cli.shell import INVESTIGATE, PATIENCE_S, wait_until
from tests.web.browsing import presenting

COUNT = query("SELECT count(*) AS products FROM product")


def held(shell, released):
    return shell.model.play(after(lambda: released.wait(PATIENCE_S), COUNT), report())


def test_commands_share_a_server_or_wait_for_their_own_model_and_leave_no_process(alone, shop):
    released = threading.Event()
    scripts = [held(alone, released) for _ in range(2)]
    kept, interrupted = (alone.start("ask", shop, script.marker, *INVESTIGATE) for script in scripts)
    wait_until(lambda: all(script.requests for script in scripts))
    others_script = alone.model.play(COUNT, report())
    other = alone.start("ask", shop, others_script.marker, *INVESTIGATE, LLM_MODEL="another")
    other.wait_for("waiting for it to finish")

    os.killpg(interrupted.process.pid, signal.SIGINT)
    assert interrupted.finish().code == 130
    released.set()
    assert (kept.finish().code, other.finish().code) == (0, 0)
    assert {request["model"] for request in others_script.requests} == {"another"}
    assert alone.processes() == []


def test_drawing_a_chart_imports_nothing_from_the_working_folder_and_leaves_no_process(alone, shop):
    (alone.folder / "anyio.py").write_text("raise SystemExit(1)")
    counts = query("SELECT category, count(*) AS n FROM product GROUP BY 1")
    question = alone.question(counts, presenting(type="bar", x="category", y=["n"]), report())
    assert alone("ask", shop, question, "--workflow", "data-analysis").code == 0
    assert "n by category</" in alone("export", "last", "--format", "html").out
    assert alone.processes() == []


def test_a_run_outlives_its_server_being_killed(alone, shop):
    released = threading.Event()
    script = held(alone, released)
    asking = alone.start("ask", shop, script.marker, *INVESTIGATE)
    asking.wait_for("Read the schema")
    wait_until(lambda: script.requests)
    os.killpg(DataFolder(alone.data).announced().pid, signal.SIGKILL)
    released.set()
    ran = asking.finish()
    assert ran.code == 0 and "attaching again" in ran.err
    assert ran.err.count("Read the schema") == 1


def test_a_checkup_imports_no_model_library_and_the_server_that_it_starts_still_answers_a_question(alone, shop):
    assert alone("checkup", shop, PYTHONPROFILEIMPORTTIME="1").code == 0
    imported = {line.rpartition("|")[2].strip() for line in DataFolder(alone.data).log.read_text().splitlines()}
    assert "worker" in imported and not imported & {"litellm", "pandas.core", "numpy.linalg"}

    with DataFolder(alone.data).using():
        assert alone("checkup", shop).code == 0
        server = DataFolder(alone.data).announced()
        assert alone("ask", shop, alone.question(COUNT, report()), *INVESTIGATE).code == 0
        assert DataFolder(alone.data).announced() == server
    wait_until(lambda: alone.processes() == [])


def test_the_first_run_in_a_new_data_folder_is_kept_as_long_as_any_other(alone, shop):
    assert alone("checkup", shop).code == 0
    with closing(sqlite3.connect(alone.data / "temporal.sqlite")) as temporal:
        timers = temporal.execute("SELECT visibility_timestamp FROM timer_tasks").fetchall()
    days = [round((datetime.fromisoformat(due) - datetime.now(UTC)) / timedelta(days=1)) for (due,) in timers]
    assert days.count(90) == 2  # the deletions of the connection's check and of the run


def test_a_server_that_was_begun_and_not_needed_leaves_nothing_behind(alone, shop):
    assert alone("checkup", "no-such.sqlite").code == 2
    assert (alone.processes(), alone.data.exists()) == ([], False)

    (alone.folder / "dbsleuth.toml").write_text(f'data_dir = "{alone.data}"\n')
    elsewhere = {"DBSLEUTH_DATA_DIR": "", "XDG_DATA_HOME": str(alone.folder / "default")}
    assert alone("checkup", shop, **elsewhere).code == 0
    assert (alone.data / "temporal.sqlite").exists() and not (alone.folder / "default").exists()


@pytest.mark.parametrize("name", ["shop.sqlite#data", "shop.sqlite?a%20b 'c'"])
def test_a_data_folders_name_is_not_read_as_a_uri(alone, shop, name):
    (database := alone.folder / "shop.sqlite").write_bytes(before := shop.read_bytes())
    (sales := alone.folder / "sales.csv").write_text("a,b\n1,2\n3,4\n")
    folder = {"DBSLEUTH_DATA_DIR": str(alone.folder / name)}
    first = alone("checkup", database, **folder)
    assert (first.code, database.read_bytes() == before) == (0, True)
    assert "Nothing stands out" in alone("checkup", sales, **folder).out
    assert alone("show", first.run_id, **folder).out.endswith(first.out)


def test_a_servers_port_is_not_one_that_a_connection_could_be_given():
    with socket.create_server(("127.0.0.1", 0)) as any_port:
        assert max(ports := free_ports(20)) < 32_768 <= any_port.getsockname()[1]
    assert len(set(ports)) == 20


def test_an_interrupt_that_lands_in_a_finaliser_is_not_lost():
    program = """import signal, time
from runtime.interpreter import repeat_lost_signals
class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
repeat_lost_signals()
try:
    Garbage()
    time.sleep(20)
except KeyboardInterrupt:
    print("heard")
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("heard\n", "")


def test_temporal_has_every_setting_that_it_is_given():
    with temporal_program().open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as program:
        assert [key for key in DYNAMIC_CONFIG if program.find(key.encode()) < 0] == []


def test_a_standing_server_with_another_model_is_refused(beside):
    script = beside.model.play(COUNT, report())
    ran = beside("ask", "shop", script.marker, LLM_PROVIDER="ollama", LLM_MODEL="another")
    assert ran.code == 2 and "other model settings" in ran.err
    assert script.requests == []


def test_a_temporal_that_fails_its_first_start_is_started_again(alone, shop, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    script = f'#!/bin/sh\nmkdir "{tmp_path}/failed" && exit 1\nexec "{temporal_program()}" "$@"\n'
    (programs / "temporal").write_text(script)
    (programs / "temporal").chmod(0o755)
    ran = alone("checkup", shop, PATH=f"{programs}{os.pathsep}{os.environ['PATH']}")
    assert (ran.code, (tmp_path / "failed").exists()) == (0, True)


def test_ctrl_c_on_serve_lets_the_statement_in_flight_finish(alone, tmp_path):
    url = (postgres := shared_postgres()).load("CREATE TABLE gate AS SELECT 7 AS n")
    (tmp_path / "dbsleuth.toml").write_text(f'[connections.db]\nurl = "{url}"\n')
    database, waiting = url.rpartition("/")[2], "SELECT count(*) FROM pg_locks WHERE NOT granted"
    serving = alone.start("serve", "--port", "0")
    serving.wait_for("dbsleuth is at")
    locked = threading.Thread(target=postgres.sql, args=("BEGIN; LOCK gate; SELECT pg_sleep(3); COMMIT", database))
    script = alone.model.play(
        after(locked.start, after(lambda: time.sleep(0.5), query("SELECT n FROM gate"))), report()
    )
    asking = alone.start("ask", "db", script.marker, *INVESTIGATE)
    wait_until(lambda: postgres.sql(waiting, database).strip() != "0")
    os.killpg(serving.process.pid, signal.SIGINT)
    assert serving.finish().code == 0
    locked.join()
    alone.start("serve", "--port", "0").wait_for("dbsleuth is at")
    assert asking.finish().code == 0
    assert "\n7\n" in script.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("name", ["local.token", "store.key", "steps.sqlite", "temporal.sqlite"])
def test_a_damaged_file_in_the_data_folder_is_named(alone, shop, name):
    alone.data.mkdir()
    (alone.data / name).write_bytes(b"\xff\x00 not what was written" * 400)
    ran = alone("checkup", shop)
    assert ran.code == 2 and f"{alone.data / name} " in ran.err and "Traceback" not in ran.err


def test_an_existing_folder_keeps_its_mode_and_empty_files_are_made_anew(alone, shop):
    alone.data.mkdir()
    alone.data.chmod(0o775)
    for name in ("local.token", "store.key", "server.json"):
        (alone.data / name).touch()
    assert alone("checkup", shop).code == 0
    assert alone.data.stat().st_mode & 0o777 == 0o775
    assert not [file for file in alone.data.iterdir() if file.stat().st_size and file.stat().st_mode & 0o077]
