import sqlite3
import threading
from contextlib import closing

from evals.rig.model import after, query, report
from tests.cli.shell import INVESTIGATE, PATIENCE_S, wait_until

COUNT = query("SELECT count(*) AS products FROM product")


def test_a_run_is_listed_shown_rechecked_exported_and_erased(beside):
    def add_pets(*names):
        with closing(sqlite3.connect(beside.folder / "pets.sqlite")) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS pet (name TEXT)")
            database.executemany("INSERT INTO pet VALUES (?)", [[name] for name in names])

    add_pets(*"abcd")
    question = beside.question(query("SELECT count(*) AS pets FROM pet"), report("There are 4 pets."))
    run = beside("ask", "pets.sqlite", question, *INVESTIGATE).run_id

    listed = beside("runs").out.splitlines()[0].split("\t")
    assert (listed[0], listed[2], listed[-1]) == (run, "answered", question)
    assert "✓ There are 4 pets." in beside("show", run).out
    sent = beside("show", run, "--sent").out
    assert sent.count(question) == 1 and "Request 2" in sent and "run_read_query" in sent

    assert beside("recheck", run).code == 0
    add_pets(*"efg")
    stale = beside("recheck", run)
    assert stale.code == 1 and "NO LONGER HOLDS There are 4 pets." in stale.out and " 7\n" in stale.out

    assert beside("export", run, "--artifact", "1").out.lstrip("\ufeff").split() == ["pets", "4"]
    assert beside("export", run, "-o", "report.html").code == 0
    assert "<html" in (beside.folder / "report.html").read_text()
    assert beside("export", run, "-o", "pets.sqlite").code == 2
    assert (beside.folder / "pets.sqlite").read_bytes().startswith(b"SQLite")

    assert beside("erase", run).code == 0
    gone = beside("show", run)
    assert (gone.code, gone.err) == (2, f"You have no run {run}; `dbsleuth runs` lists yours.\n")


def test_show_follows_a_run_through_a_pause(product, remote):
    released = threading.Event()
    run = product.start("shop", after(lambda: released.wait(PATIENCE_S), COUNT), report("There are 30 products."))
    wait_until(lambda: run.script.requests)
    showing = remote.start("show", run.id)
    assert remote("pause", run.id).code == 0
    released.set()
    showing.wait_for("Paused")
    assert remote("resume", run.id).code == 0
    shown = showing.finish()
    assert shown.code == 0 and "✓ There are 30 products." in shown.out
    assert "has ended" in remote("pause", run.id).err


def test_cancel_waits_for_the_end(product, remote):
    released = threading.Event()
    run = product.start("shop", after(lambda: released.wait(PATIENCE_S), COUNT))
    wait_until(lambda: run.script.requests)
    ran = remote("cancel", run.id)
    released.set()
    assert (ran.code, run.record()["status"]) == (0, "cancelled")
