"""Checkups of MySQL, MariaDB, SQLite, DuckDB and files, and of the data's own faults."""

import random
import sqlite3
import threading
import time
from contextlib import closing

import duckdb
import pytest

from agent.checkup.gathering import gathered
from agent.records.events import TableProfiled
from agent.records.findings import ALL_CLEAR, Checked, CheckupFinding, Sighting
from agent.records.profiles import sounds_personal
from evals.rig.postgres import shared_postgres
from evals.rig.processes import wait_until
from providers.checkup.common import IndexShape, lock_roots, needless_indexes
from tests.runs.estate import sqlite_file
from tests.support import mysql


def values(count, row):
    return ", ".join(f"({row(n)})" for n in range(1, count + 1))


def order(n):
    return f"{n}, {n % 42 + 1}, '{('paid', 'Paid ', 'open')[n % 3]}', '{n * 7}.5', '{n % 28 + 1:02}/03/2024'"


MESSY = f"""
CREATE TABLE customers (id integer, contact varchar(60), barcode varchar(20), address_id integer, zip_code varchar(9));
INSERT INTO customers VALUES
    {values(40, lambda n: f"{min(n, 38)}, 'p{n}@example.org', '{4006381000000 + n}', {n}, '{n}'")};
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, status varchar(9), amount varchar(9),
    placed varchar(12));
INSERT INTO orders VALUES
    {values(60, order)};
"""
FAULTS = {
    "duplicate-keys:customers.id",
    "orphan-rows:orders.customer_id",
    "value-variants:orders.status",
    "numbers-as-text:orders.amount",
    "dates-as-text:orders.placed",
    "personal-data:customers.contact",
    "personal-data:customers.zip_code",
}


def messy(engine, folder):
    if engine == "sqlite":
        return sqlite_file(folder / "messy.sqlite", MESSY)
    if engine == "duckdb":
        with duckdb.connect(folder / "messy.duckdb") as connection:
            connection.execute(MESSY)
        return folder / "messy.duckdb"
    if engine == "postgres":
        return shared_postgres().load(MESSY)
    server = mysql.server(engine)
    database = server.create(MESSY)
    return server.url(server.login(f"SELECT ON {database}.*"), database)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", *mysql.FLAVOURS])
def test_the_datas_own_faults_are_found_on_every_engine(engine, tmp_path, check_up):
    report = check_up(messy(engine, tmp_path))
    rules = {key.partition(":")[0] for key in FAULTS}
    found = {
        f"{c.finding.rule}:{'.'.join(c.finding.object.split('.')[-2:])}"
        for c in report.claims.values()
        if c.finding.rule in rules
    }
    assert found == FAULTS, report.gaps
    assert "4 of 60 values" in report.one("orphan-rows").claim and "2 of its 40" in report.one("duplicate-keys").claim


def test_files_are_checked_and_a_masked_column_is_not(tmp_path, check_up):
    (tmp_path / "people.csv").write_text(
        "id,email,city\n" + "".join(f"{n % 29},p{n}@example.org,Oslo\n" for n in range(30))
    )
    assert [key.partition(":")[0] for key in check_up(tmp_path / "people.csv").claims] == [
        "duplicate-keys",
        "personal-data",
    ]
    assert len(check_up(tmp_path / "people.csv", mask=["people.email"]).claims) == 1


def test_sqlite_tells_needless_indexes_from_their_twins_and_samples_unless_deep(tmp_path, check_up):
    file = sqlite_file(
        tmp_path / "app.sqlite",
        """CREATE TABLE parent (id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1);
        CREATE TABLE tiny (id INTEGER PRIMARY KEY, p REFERENCES parent, lost REFERENCES gone);
        CREATE TABLE big (id INTEGER PRIMARY KEY, p REFERENCES parent, q REFERENCES parent, a, b);
        WITH n(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 12000) INSERT INTO big SELECT n, 1,
            1 + (n > 11990), n, n FROM n;
        CREATE INDEX served ON big (q) WHERE "q" IS NOT NULL; CREATE INDEX up ON big (a, b); CREATE INDEX down
            ON big (a, b DESC);
        CREATE INDEX short ON big (a); CREATE INDEX blind ON big (b COLLATE NOCASE); CREATE INDEX b1 ON big (b);
            CREATE INDEX b2 ON big (b);""",
    )
    light, deep = check_up(file), check_up(file, deep=True)
    expected = {
        "unindexed-foreign-key:big (p)",
        "duplicate-index:big.b2",
        "redundant-index:big.short",
        "broken-foreign-key:tiny (lost)",
    }
    assert set(light.claims) == expected and "sample of big" in light.coverage
    assert set(deep.claims) == expected | {"orphan-rows:big.q"} and "sample" not in deep.coverage
    sizes = [
        [(e.profile.row_count, e.profile.sampled) for e in r.ledger.all(TableProfiled) if e.profile.table == "big"]
        for r in (light, deep)
    ]
    assert sizes == [[(10_000, True)], [(12_000, None)]]


def test_a_sound_file_gets_the_all_clear_and_an_unreachable_server_never_does(tmp_path, check_up):
    assert check_up(sqlite_file(tmp_path / "ok.sqlite", "CREATE TABLE t (id INTEGER PRIMARY KEY)")).coverage.startswith(
        ALL_CLEAR
    )
    (tmp_path / "ok.csv").write_text("a,b\n1,2\n3,4\n")
    assert (report := check_up(tmp_path / "ok.csv")).coverage.startswith(ALL_CLEAR) and not report.gaps
    report = check_up(shared_postgres().url(database="absent"))
    assert not report.ledger.answered and not report.ledger.claims


@pytest.mark.parametrize("flavour", mysql.FLAVOURS)
def test_mysql_problems_are_found_and_their_fixes_run(flavour, check_up):
    server = mysql.server(flavour)
    database = server.create(
        """CREATE TABLE tickets (id int AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 2100000000;
        CREATE TABLE roomy (id int unsigned AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 2100000000;
        CREATE TABLE trail (n int); CREATE TABLE keyed (n int NOT NULL UNIQUE);
            CREATE TABLE old (id int PRIMARY KEY) ENGINE = MyISAM;
        CREATE TABLE t (id int PRIMARY KEY, a int, b int, c varchar(50), KEY a1 (a), KEY ab (a, b), KEY ab2 (a, b),
            KEY down (a, b DESC), KEY c1 (c(5), a), KEY c2 (c(9)), FULLTEXT KEY words (c))"""
    )
    url = server.url(
        server.login(f"SELECT ON {database}.*", "PROCESS ON *.*", "SELECT ON performance_schema.*"), database
    )
    with server.connect(database) as holder:
        holder.begin()
        holder.cursor().execute("SELECT * FROM keyed")
        waiter = threading.Thread(target=server.run, args=("ALTER TABLE keyed ADD m int", database))
        waiter.start()
        wait_until(
            lambda: server.run("SELECT 1 FROM information_schema.processlist WHERE state LIKE '%metadata lock'"), "wait"
        )
        time.sleep(2)
        report = check_up(url)
    waiter.join()
    assert "metadata lock" in report.one("lock-chain").claim and "GRANT" in report.gaps
    mended = {
        f"auto-increment-near-end:{database}.tickets.id",
        f"no-primary-key:{database}.trail",
        f"non-transactional-engine:{database}.old",
        f"duplicate-index:{database}.t.ab2",
        f"redundant-index:{database}.t.a1",
    }
    assert {key for key in report.claims if not key.startswith(("lock-chain", "unsafe-setting"))} == mended
    assert "unsafe-setting:innodb_flush_log_at_trx_commit" in report.claims
    for key in mended:
        server.run(report.claims[key].finding.fix)
    assert not mended & set(check_up(url).claims)


@pytest.mark.parametrize(
    ("name", "is_personal"),
    [
        ("HomeAddress", True),
        ("e_mail", True),
        ("address_id", False),
        ("email_verified", False),
        ("mac_address", False),
        ("hotel", False),
    ],
)
def test_a_name_is_personal_only_if_the_column_holds_the_thing_itself(name, is_personal):
    assert sounds_personal(name) == is_personal


def test_dropping_every_needless_index_keeps_every_search_and_every_uniqueness():
    chance = random.Random(1)
    for _ in range(500):
        shapes = [
            IndexShape(
                str(n),
                tuple(chance.sample("abc", chance.randint(1, 3))),
                is_unique=chance.random() < 0.3,
                hold=chance.choice([0, 0, 2]),
            )
            for n in range(6)
        ]
        dropped = {index for index, _ in needless_indexes(shapes)}
        kept = [shape for shape in shapes if shape not in dropped]
        for index in dropped:
            assert index.hold < 2 and any(other.terms[: len(index.terms)] == index.terms for other in kept)
            assert not index.is_unique or any(other.is_unique and other.terms == index.terms for other in kept)


def test_a_chain_is_traced_to_its_root_and_a_cycle_has_none():
    assert lock_roots({2: [1], 3: [2], 4: [3, 9], 6: [7], 7: [6]}) == {1: {2, 3, 4}, 9: {4}}


def test_a_report_that_cannot_hold_every_finding_keeps_each_rule_and_says_so():
    def many(rule, count):
        findings = (CheckupFinding(rule=rule, severity="info", object=f"t{n}", fix="x" * 300) for n in range(count))
        return Checked(sightings=tuple(Sighting(text="It is so.", finding=finding) for finding in findings))

    found = gathered({"r1": many("common", 5_000), "r2": many("rare", 2)})
    rules = [claim.finding.rule for claim in found.claims]
    assert rules.count("rare") == 2 and found.size_bytes() < 1_200_000
    assert found.gaps == {
        "r1": f"{5_002 - len(rules):,} more findings did not fit in the report, and are in its result r1."
    }


def test_a_mask_does_not_stop_a_checkup_of_foreign_keys(tmp_path, check_up):
    with closing(sqlite3.connect(path := tmp_path / "keys.sqlite")) as connection:
        connection.executescript(
            "CREATE TABLE person(email TEXT PRIMARY KEY); CREATE TABLE visit(email REFERENCES person);"
            "INSERT INTO visit VALUES ('canary@example.org')"
        )
    report = check_up(path, mask=["person.email", "visit.email"])
    events = str([event.wire() for event in report.ledger.events])
    assert "visit" in str(report.claims) and "canary" not in events
