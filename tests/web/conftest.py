import os
import re
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from evals.rig.product import Product
from tests.web.browsing import CELL, MARKUP

_PATIENCE_MS = 60_000
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


@pytest.fixture(scope="session")
def odd(tmp_path_factory):
    """A database of awkward names and values, which tests may change."""
    path = tmp_path_factory.mktemp("odd") / "odd.sqlite"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f'CREATE TABLE "{MARKUP}" ("<i>note</i>" TEXT, "__proto__" INTEGER)')
        database.executemany(f'INSERT INTO "{MARKUP}" VALUES (?, ?)', [(CELL, 4), (MARKUP, 9)])
        database.execute("CREATE TABLE sale (week INTEGER, shop TEXT, amount TEXT, units INTEGER)")
        sales = [(1, "north", "10.50", 3), (2, "south", None, 0), (3, None, "7", None), (5, "west", "12.25", 8)]
        database.executemany("INSERT INTO sale VALUES (?, ?, ?, ?)", sales)
        database.executescript("CREATE TABLE stock (units INTEGER); INSERT INTO stock VALUES (41)")
    return path


@pytest.fixture(scope="session")
def site(tmp_path_factory, shop, odd):
    """The deep tier is a model of its own, so that a test can have it refused. Nothing connects to `cache`."""
    connections = {"shop": str(shop), "odd": str(odd), "cache": "redis://127.0.0.1:1"}
    with Product(tmp_path_factory.mktemp("site"), connections, {"LLM_MODEL_DEEP": "toolless"}) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright holds this thread's event loop, which asynchronous tests need."""
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("TEST_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    assert path, "These tests need Chromium: install it, or set TEST_CHROMIUM to its path."
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture
def page(browser, request):
    """Fails its test on a script error, a breach of the content security policy, or a request to another host."""
    permissions = ["clipboard-read", "clipboard-write"]
    context = browser.new_context(viewport={"width": 1360, "height": 860}, permissions=permissions)
    context.set_default_timeout(_PATIENCE_MS)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda said: re.search("Security Policy|Trusted", said.text) and faults.append(said.text))
    page.on("request", lambda sent: re.match(r"(blob:)?http://127\.0\.0\.1:", sent.url) or faults.append(sent.url))
    yield page
    if folder := os.environ.get("TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{request.node.name}.png", full_page=True, animations="disabled")
    context.close()
    assert faults == []


@pytest.fixture
def gate():
    """Holds the model in the middle of a turn until it is set."""
    event = threading.Event()
    yield event
    event.set()
