"""The link, and the parts of the contract that concern the server, against a real server's HTTP interface.

Debian's is too old for the rest of the driver: it has no grants, and lacks the system tables that we read.
"""

import contextlib
import inspect
import itertools
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from agent.catalog.tables import Table
from agent.records.results import Limits
from evals.rig.processes import wait_until
from providers.core.catalogs import captured
from providers.core.errors import EngineError, Oversized, StatementFailed, TimedOut, Unreachable
from providers.core.urls import parse_server
from providers.engines.clickhouse import driver
from providers.engines.clickhouse.link import Link
from tests.providers import test_contract as contract
from tests.providers.harness import Harness
from tests.providers.harnesses.clickhouse import ClickhouseHarness
from tests.support.clickhouse import installed

pytestmark = pytest.mark.heavy
ENDLESS = "SELECT sum(sipHash64(number)) FROM system.numbers"
logins = pytest.mark.parametrize("login", ["owner", "frozen"])


@pytest.fixture(autouse=True)
def old_settings_table(monkeypatch):
    """The client asks which settings are read-only, and old servers have no column for that."""
    send = urllib3.PoolManager.urlopen

    def urlopen(self, *arguments, body=b"", **options):
        frozen = b"%d AS readonly FROM" % (self.url.user == "frozen")
        return send(self, *arguments, body=body.replace(b"readonly FROM", frozen), **options)

    monkeypatch.setattr(urllib3.PoolManager, "urlopen", urlopen)


def linked(login, seconds=60):
    link = Link(parse_server(installed().url(login, "default")), 60)
    link.begin(seconds)
    return contextlib.closing(link)


def running():
    return installed().run("SELECT count() FROM system.processes WHERE query_id LIKE 'dbsleuth-%'") != ["0"]


class OldServer(Harness):
    repeats_names = False
    slow = ENDLESS
    huge_cell = "SELECT arrayStringConcat(arrayMap(n -> 'xxxxxxxxxx', range(4000000)))"
    # Table functions are known by asking the server, which is a step that this one cannot take.
    refused = tuple(sql for sql in ClickhouseHarness.refused if not re.search(r"url|remote|s3|executable", sql))
    exact_values = (
        ("0.1 + 0.2", 0.30000000000000004),
        ("toFloat32(0.1)", 0.1),
        ("-1 / 0", "-Infinity"),
        ("0 / 0", "NaN"),
        ("toUInt64(18446744073709551615)", "18446744073709551615"),
        ("toDecimal128('12345678901234567890.123456789012', 12)", "12345678901234567890.123456789012"),
        ("unhex('00ff')", "\\x00ff"),
        (r"'a\0é😀\t\n\\N'", "a\0é😀\t\n\\N"),
        (r"'\\N'", "\\N"),
        ("toDateTime('2025-03-01 08:00:00', 'Asia/Tokyo')", "2025-03-01 08:00:00"),
        ("[9007199254740993, NULL]", "[9007199254740993,NULL]"),
        (r"[(1, 'a\tb')]", r"[(1,'a\tb')]"),
        ("CAST('b' AS Enum8('a' = 1, 'b' = 2))", "b"),
    )
    _numbers = itertools.count()

    def shop(self):
        installed().run(f"CREATE DATABASE {(database := f'shop{next(self._numbers)}')}")
        installed().run(
            """CREATE TABLE customer (id Int32, email String, region String) ENGINE = MergeTree ORDER BY id;
INSERT INTO customer VALUES (1, 'ana@example.org', 'North'), (2, 'ben@example.org', 'North'), (3, 'none', 'South');
CREATE TABLE sale (id Int32) ENGINE = MergeTree ORDER BY id;
INSERT INTO sale SELECT number + 1 FROM numbers(300)""",
            database,
        )
        return installed().url("owner", database)

    def spelled(self, sql):
        """It joins no more than two tables, and only on a key."""
        pairs = "AS padding FROM (SELECT number FROM system.numbers LIMIT 90000)"
        sql = sql.replace("a.id AS a, b.id AS b", "number").replace("AS padding FROM sale a, sale b", pairs)
        return sql.replace("a.id FROM sale a, sale b, sale c, sale d", "number FROM system.numbers")

    def running(self, url):
        sql = "SELECT count() FROM system.processes WHERE query_id LIKE 'dbsleuth-%' AND query LIKE '%sipHash64%'"
        return int(installed().run(sql)[0])


OLD_SERVER = OldServer()


@pytest.fixture
def old_driver(monkeypatch):
    """The driver without the steps that read grants and system tables."""

    def catalog(self, table, known):
        return captured([Table(one["name"], one["name"]) for one in self._link.records("SHOW TABLES")], table)

    monkeypatch.setattr(driver, "OLDEST", 18)
    monkeypatch.setattr(driver.ClickhouseDriver, "catalog", catalog)
    monkeypatch.setattr(driver.ClickhouseDriver, "check_login", lambda self: None)


@pytest.mark.parametrize(
    "part",
    [
        contract.test_values_arrive_exactly,
        contract.test_repeated_names_keep_every_value_and_no_rows_keep_the_names,
        contract.test_a_list_is_kept_whole_and_each_row_once,
        contract.test_a_result_past_the_limits_is_refused_and_never_cut,
        contract.test_a_mistake_comes_back_in_the_engines_words,
        contract.test_a_runaway_statement_is_stopped_at_its_timeout,
        contract.test_a_runaway_statement_delays_no_other_and_cancelling_stops_it,
        contract.test_many_reads_share_a_capped_number_of_connections,
        contract.test_harmful_statements_are_refused,
    ],
)
async def test_the_contract(part, old_driver, monkeypatch, connect, tmp_path):
    monkeypatch.setattr(driver.ClickhouseDriver, "check_objects", lambda self, statement: None)
    shop = connect(contract.shop_of(OLD_SERVER))
    given = {"harness": OLD_SERVER, "shop": shop, "connect": connect, "tmp_path": tmp_path}
    await part(**{name: given[name] for name in inspect.signature(part).parameters})


async def test_an_old_server_is_refused_by_its_version(connect):
    with pytest.raises(Unreachable, match=r"ClickHouse 18.*upgrade"):
        await connect(installed().url("owner", "default")).check(Limits())


@logins
def test_values_and_errors_arrive(login):
    with linked(login) as link:
        result = link.result(r"SELECT 18446744073709551615 AS n, 'a\tb' AS s, NULL AS z, [1, 2] AS a", Limits(), {})
        assert result.rows == (("18446744073709551615", "a\tb", None, "[1,2]"),)
        with pytest.raises(EngineError, match="no_such_column"):
            link.records("SELECT no_such_column")


@logins
@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO {}.sale VALUES (9)",
        "TRUNCATE TABLE {}.sale",
        "ALTER TABLE {}.sale DELETE WHERE 1",
        "CREATE TABLE {}.extra ENGINE = Log AS SELECT 1",
        "DROP DATABASE {}",
        "SELECT 1 SETTINGS max_execution_time = 9999",
    ],
)
def test_readonly_holds_without_the_guard(login, sql):
    database = parse_server(contract.shop_of(OLD_SERVER)).database
    with linked(login) as link, pytest.raises(EngineError, match="readonly"):
        link.records(sql.format(database))
    assert installed().run("SELECT count() FROM sale", database) == ["300"]


@logins
def test_an_endless_result_is_refused_and_stopped(login):
    with linked(login) as link, pytest.raises(Oversized):
        link.result("SELECT number FROM system.numbers", Limits(), {})
    wait_until(lambda: not running(), "end of the statement")


@logins
def test_an_error_after_the_first_rows_is_never_taken_for_a_result(login):
    with linked(login) as link, pytest.raises(EngineError, match="throwIf"):
        link.records("SELECT number, throwIf(number = 400000) FROM system.numbers LIMIT 500000")


def test_the_server_stops_a_statement_at_its_time_limit():
    with linked("owner", seconds=1) as link, pytest.raises(TimedOut):
        link.records(ENDLESS)
    assert not running()


@logins
def test_cancelling_stops_a_statement(login):
    with linked(login, seconds=600) as link, ThreadPoolExecutor() as thread:
        work = thread.submit(link.records, ENDLESS)
        wait_until(running, "running statement")
        link.cancel()
        assert isinstance(work.exception(60), StatementFailed)
    assert not running()


def test_a_wrong_login_or_database_is_named():
    with pytest.raises(Unreachable, match="refused the login"):
        Link(parse_server(installed().url("nobody", "default")), 60)
    with pytest.raises(Unreachable, match='no database "absent"'):
        Link(parse_server(installed().url("owner", "absent")), 60)


def test_a_statement_whose_answer_is_lost_is_not_sent_again():
    listener, sent = socket.create_server(("127.0.0.1", 0)), []

    def relay(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if b"only once" in data:
                    sent.append(data)
                    source.shutdown(socket.SHUT_RDWR)
                else:
                    sink.sendall(data)
        source.close()

    def serve():
        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", installed().port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=relay, args=pair, daemon=True).start()

    url = installed().url("owner", "default").replace(f":{installed().port}/", f":{listener.getsockname()[1]}/")
    threading.Thread(target=serve, daemon=True).start()
    with listener, contextlib.closing(Link(parse_server(url), 60)) as link, pytest.raises(Unreachable, match="lost"):
        link.records("SELECT 'only once'")
    assert len(sent) == 1
