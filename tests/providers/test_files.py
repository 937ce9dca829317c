"""Tabular files as people save them: the right values, or a message with the line and the fix."""

import asyncio
import csv
import gzip
import io
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.records.results import Limits
from providers.core.errors import Refused, StatementFailed, TimedOut, Unreachable
from providers.engines.duckdb import catalog, statements
from providers.engines.duckdb.connection import Source, opened
from providers.engines.files.folders import sheets_at
from providers.engines.files.loading import load
from providers.engines.files.options import options_from

LIMITS = Limits(timeout_ms=60_000)
CLEAN = "zip,name,day,amount\n01234,Zoë,2024-01-31,1234.50\n90210,José,2024-02-03,-0.10\n00501,Ann,2024-12-01,19.99\n"
ROWS = (
    ("01234", "Zoë", "2024-01-31", "1234.50"),
    ("90210", "José", "2024-02-03", "-0.10"),
    ("00501", "Ann", "2024-12-01", "19.99"),
)
GERMAN = "zip;name;day;amount\n01234;Zoë;31.01.2024;1.234,50\n90210;José;3.2.2024;-0,10\n00501;Ann;01.12.2024;19,99\n"


def loaded(content, name="sales.csv", **options):
    """The table and its rows, without a child process."""
    with tempfile.TemporaryDirectory() as folder:
        path, copy = Path(folder, name), Source(Path(folder, "copy.duckdb"), "ab" * 32)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        load(sheets_at(path), options_from(options), copy)
        [table] = catalog.capture(copy, None, None)[1].tables
        with opened(copy) as connection:
            return table, statements.execute(connection, f"FROM {table.spelling}", LIMITS).rows


def column(*values, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("name", "v"), *(("x", value) for value in values)])
    table, rows = loaded(text.getvalue(), **options)
    return table.columns[1], [row[1] for row in rows]


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "old mac": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("ë", "e\u0308"),
    "german": GERMAN.encode("cp1252"),
    "french": GERMAN.replace("1.234,50", "1\u202f234,50 €"),
    "excel's hint": "sep=;\n" + GERMAN,
    "american": CLEAN.replace("1234.50", '"$1,234.50"').replace("-0.10", "($0.10)").replace("2024-01-31", "1/31/24"),
    "month names": CLEAN.replace("2024-01-31", "31-Jan-24").replace("2024-02-03", '"February 3, 2024"'),
    "title": "Sales report,,,\n,,,\nExported:,2025-01-01,,\n" + CLEAN,
    "comments": "# Sales, by day\n# Source: shop\n" + CLEAN,
    "group names": "Who,,When,How much\n" + CLEAN,
    "units": CLEAN.replace("amount\n", "amount\n,,,EUR\n"),
    "empty rows and spaces": CLEAN.replace("\n9", "\n\n,,,\n  \n9").replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,,,1254.39\n",
    "totals first": CLEAN.replace("amount\n", "amount\n,Kaikki,,1254.39\n"),
    "padded footnotes": CLEAN + ',,,\n"For information only, and no statement.",,,\nDownloaded on 02/01/2025,,,\n',
    "footnote": CLEAN + "\nPrices include tax.\n",
    "joined exports": CLEAN.replace("\n005", "\nzip,name,day,amount\n005"),
    "fenced": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_gives_the_same_table_however_it_was_saved(way):
    table, rows = loaded(SAVED[way])
    described = [(column.name, column.type) for column in table.columns]
    assert described == [("zip", "VARCHAR"), ("name", "VARCHAR"), ("day", "DATE"), ("amount", "DECIMAL(38,2)")]
    assert rows == ROWS


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["9007199254740993", "n/a", "#DIV/0!"], "BIGINT", ["9007199254740993", None, None]),
        (["12345678901234567890.12", "1"], "DECIMAL(38,2)", ["12345678901234567890.12", "1.00"]),
        (["1.5E-3", "2.5e2", "5-", "−.5"], "DECIMAL(38,4)", ["0.0015", "250.0000", "-5.0000", "-0.5000"]),
        (["12,34,567.5", "1'000"], "DECIMAL(38,1)", ["1234567.5", "1000.0"]),
        (["1,234,567", "1,000"], "BIGINT", [1234567, 1000]),
        (["1.234", "2.500"], "DECIMAL(38,3)", ["1.234", "2.500"]),
        (["0.30000000000000004", "1e-300"], "DOUBLE", [0.30000000000000004, 1e-300]),
        (["TRUE", "false"], "BOOLEAN", [True, False]),
        (["1/31/2024 12:05 AM", "2/1/2024 1:00:09 pm"], "TIMESTAMP", ["2024-01-31 00:05:00", "2024-02-01 13:00:09"]),
        (["2024-01-31T23:30-02:00"], "TIMESTAMP WITH TIME ZONE", ["2024-02-01 01:30:00+00"]),
        (["2024-01-31 08:00:00.123456789"], "TIMESTAMP_NS", ["2024-01-31 08:00:00.123456789"]),
        (["8:30:00", "1:15 PM"], "TIME", ["08:30:00", "13:15:00"]),
    ],
)
def test_values_get_a_type_that_holds_them_exactly(values, kind, expected):
    found, cells = column(*values)
    assert (found.type, cells) == (kind, expected)


@pytest.mark.parametrize(
    "values",
    [
        ["007", "12"],
        ["+4930123456", "+15551234567"],
        ["10.100.200.250", "192.168.100.200"],
        ["1E5", "2E3"],
        ["$5", "€5"],
        ["1.2.10", "1.3.11"],
        ["9" * 40],
        ["NA", "DE", "null"],
        ["2024-02-30", "2024-01-01"],
        ["31/01/2024", "01/31/2024"],
        ["2024-01-01 10:00:00Z", "2024-01-01 10:00:00"],
        ["12:30", "3:45"],
    ],
    ids=str,
)
def test_what_only_looks_like_a_number_or_a_date_stays_as_written(values):
    found, cells = column(*values)
    assert (found.type, cells) == ("VARCHAR", values)


def test_comments_say_what_was_done_and_hold_no_value():
    assert "line 4 is not one" in column("1", "2", "about 3", "4")[0].comment
    assert "1 mark(s)" in column("1", "n/a")[0].comment
    assert "from line 3" in column("Ann", "O’Neil")[0].comment
    assert "serial dates" in loaded("name,due date\nx,45306\n")[0].columns[1].comment


def test_numbers_that_differ_only_by_a_last_zero_stay_text_or_are_warned_of():
    assert loaded("App Version,users\n3.1,2\n3.10,70\n")[1] == (("3.1", 2), ("3.10", 70))
    assert "1.1 and 1.10" in column("3.1", "3.9", "3.10")[0].comment
    assert not column("3.1", "3.90", "4.25")[0].comment
    assert loaded(SAVED["totals"])[0].comment == "Line 5 holds totals and was left out."


@pytest.mark.parametrize(
    ("content", "message", "option", "last_row"),
    [
        ("a,day\nx,1/1/2024\nx,01/02/2024\n", "line 3: the date in column 'day'", "dates=dmy", ("x", "2024-02-01")),
        ("a,day\nx,01/02/2024\n", "line 2: the date", "dates=mdy", ("x", "2024-01-02")),
        ("a,day\nx,24-02-15\n", "line 2: .* year first", "dates=ymd", ("x", "2024-02-15")),
        ("a;n\nx;7\nx;1.234\n", "line 3: in column 'n'", "decimal=comma", ("x", 1234)),
        ('a,n\nx,"1,234"\n', "line 2: in column 'n'", "decimal=comma", ("x", "1.234")),
        ("Ann,5\nBob,6\n", "line 1: cell 2", "header=none", ("Bob", 6)),
        ("a,n\nx,1\ny,2\nTotal,7\n", "line 4: .* totals", "totals=keep", ("Total", 7)),
        ("a,n\nx,1\ny,2\nTotal,7\n", "line 4: .* totals", "totals=drop", ("y", 2)),
        ('a,n\nx,1\n"y,2\nz,3\n', "line 3: a quotation mark", "quote=none", ("z", 3)),
    ],
)
def test_what_is_ambiguous_is_named_with_an_option_that_settles_it(content, message, option, last_row):
    with pytest.raises(Unreachable, match=message) as failure:
        loaded(content)
    assert f"?{option}" in str(failure.value)
    assert loaded(content, **dict([option.split("=")]))[1][-1] == last_row


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "Besançon"),
        ("cp1252", "£5 off"),
        ("cp1251", "Москва"),
        ("cp932", "山田さくら①"),
        ("gb18030", "北京市朝阳区"),
        ("cp949", "서울특별시"),
    ],
)
def test_a_guessed_encoding_is_told_however_late_the_first_accent_comes(encoding, word):
    table, rows = loaded(("a,n\nx,1\n" + "\n" * 100_000 + f"{word},2\n").encode(encoding))
    assert rows == (("x", 1), (word, 2)) and "a guess" in table.comment


@pytest.mark.parametrize(("encoding", "word"), [("cp1250", "Łódź"), ("utf-16-le", "имя"), ("mac_roman", "Zoë")])
def test_the_encoding_option_overrides_a_guess(encoding, word):
    table, rows = loaded(f"{word},n\nx,1\n".encode(encoding), encoding=encoding)
    assert (table.columns[0].name, table.comment, rows) == (word, "", (("x", 1),))


def test_the_encoding_option_leaves_a_utf8_file_alone():
    assert loaded(CLEAN, encoding="cp1252")[1] == ROWS


def test_one_column_settles_another():
    _, rows = loaded("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n")
    assert rows == ((1234, "0.5", "2024-02-01", "2024-01-31"),)


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("id,ID,,c0,line\nx,y,z,v,w\n", ["id", "ID_2", "column3", "c0", "line"], (("x", "y", "z", "v", "w"),)),
        ("country,2023,2024\nx,5,6\n", ["country", "2023", "2024"], (("x", 5, 6),)),
        (",name\n0,Ann\n1,Bob\n", ["column1", "name"], ((0, "Ann"), (1, "Bob"))),
        ("name\nSmith, J\nRay, A\n", ["name"], (("Smith, J",), ("Ray, A",))),
        ('a\tb\n"Hi" there\t1\n', ["a", "b"], (('"Hi" there', 1),)),
        ("Report\nname,n\nAnn,5\nBob,6\n", ["name", "n"], (("Ann", 5), ("Bob", 6))),
        ("amount\n1,5\n2,25\n", ["amount"], (("1.50",), ("2.25",))),
        ("a,b\n", ["a", "b"], ()),
    ],
)
def test_unusual_but_plain_tables_are_read_as_they_are(content, names, rows):
    table, found = loaded(content)
    assert ([column.name for column in table.columns], found) == (names, rows)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "\n\n", "is empty"),
        ("a.csv", "a,b,c\nx,y,z\nx,y,z\nx,y,z,extra\n", "line 4: a value is beyond"),
        ("a.csv", "a\né\n".encode() + b"x\n" * 200_000 + b"\xe9\n", "not all in one encoding"),
        ("a.csv", b"PK\x03\x04", "name it .xlsx"),
        ("a.xlsx", b"PK\x03\x04", "damaged or is not a workbook"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:30], "damaged"),
        ("a.parquet", "a,b\n", "damaged"),
        ("a.jsonl", '{"a": 1}\n{"a": }\n', "line 2: this is not valid JSON"),
        ("a.json", '[{"a": 1},\n{"a": 2}', "cut short"),
        ("a.json", "[1, 2]", "not a JSON object"),
    ],
)
def test_a_broken_file_names_the_cause(name, content, message):
    with pytest.raises(Unreachable, match=message):
        loaded(content, name)


@pytest.mark.parametrize("joined", ["{}\n\n{}\n", "[\n{},\n{}\n]"])
def test_json_keeps_its_digits_and_its_nesting(joined):
    first, second = '{"n": 0.10, "tags": {"a": [1.10, "é"]}}', '{"late": true, "n": 12345678901234567.89, "tags": "x"}'
    _, rows = loaded(joined.format(first, second), "events.jsonl")
    assert rows == (("0.10", '{"a":[1.10,"é"]}', None), ("12345678901234567.89", '"x"', True))


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.text('ab ,;"\n\t|é', max_size=6), st.integers(-(10**20), 10**20), st.dates()), min_size=1),
    st.sampled_from([(",", ",."), (";", ".,"), ("\t", "\u00a0,"), ("|", "'.")]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_any_rows_come_back_as_they_were_written(rows, marks, encoding):
    text, expected = io.StringIO(), []
    writer = csv.writer(text, delimiter=marks[0])
    writer.writerow(["name", "amount", "day"])
    for name, cents, day in rows:
        amount = Decimal(cents).scaleb(-2)
        writer.writerow([f"x{name}x", f"{amount:,}".translate(str.maketrans(",.", marks[1])), day])
        expected.append((f"x{name}x", str(amount), str(day)))
    assert list(loaded(text.getvalue().encode(encoding))[1]) == expected


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("scratch")))
    return folder


async def test_a_folder_is_a_database_that_stays_untouched_and_leaves_nothing_readable(tmp_path, scratch, connect):
    folder = tmp_path / "my [data]"
    for name in ("events/year=2023", "events/year=2024", ".hidden"):
        (folder / name).mkdir(parents=True)
        duckdb.execute(f"COPY (SELECT 1.10 AS price) TO '{folder / name}/part-0.parquet'")
    (folder / "Sales 2024.CSV").write_text(CLEAN + "1,plain-canary,2024-01-01,0\n")
    (folder / "log.jsonl.gz").write_bytes(gzip.compress(b'{"a": 1}\n'))
    (folder / "README.txt").write_text("Read me")
    (tmp_path / "outside.csv").write_text(CLEAN)
    (folder / "link.csv").symlink_to(tmp_path / "outside.csv")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    provider = connect(str(folder))
    assert [table.name for table in (await provider.catalog(LIMITS)).tables] == ["events", "log", "sales_2024"]
    assert (await provider.read("FROM events", LIMITS)).rows == (("1.10", 2023), ("1.10", 2024))
    assert (await provider.read("SELECT sum(amount) FROM sales_2024", LIMITS)).rows == (("1254.39",),)
    for sql in (
        "DELETE FROM log",
        f"FROM '{tmp_path}/outside.csv'",
        f"WITH c AS (COPY log TO '{folder}/x.csv') FROM c",
    ):
        with pytest.raises(Refused):
            await provider.read(sql, LIMITS)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
    [copy] = [path for path in scratch.rglob("*") if path.is_file()]
    assert not any(word in copy.read_bytes() for word in (b"canary", b"amount"))
    with pytest.raises(duckdb.Error, match="encrypted"):
        duckdb.connect(copy, read_only=True)
    await provider.close()
    assert not list(scratch.iterdir())


def test_the_working_copy_holds_without_the_guard(tmp_path):
    (path := tmp_path / "sales.csv").write_text(CLEAN)
    load(sheets_at(path), options_from({}), copy := Source(tmp_path / "copy.duckdb", "ab" * 32))
    for sql in ("DELETE FROM sales", f"COPY sales TO '{path}'", f"COPY sales TO '{copy.path}'", f"FROM '{path}'"):
        with pytest.raises((Refused, StatementFailed), match=r"read-only|FILE_ACCESS"), opened(copy) as connection:
            connection.execute(sql)
    assert path.read_text() == CLEAN


async def test_a_file_is_loaded_once_and_again_when_it_changes(tmp_path, scratch, connect):
    (path := tmp_path / "t.csv").write_text("n\n1\n")
    provider = connect(str(path))
    first, *_ = await asyncio.gather(*(provider.catalog(LIMITS) for _ in range(4)))
    assert len(list(scratch.iterdir())) == 1
    for number in (2, 3):
        path.write_text(f"n\n{number}\n")
        assert (await provider.read("FROM t", LIMITS)).rows == ((number,),)
    assert await provider.catalog(LIMITS) is first
    path.write_text("")
    with pytest.raises(Unreachable, match="empty"):
        await provider.read("FROM t", LIMITS)
    path.write_text("a,b\nx,4\n")
    assert (await provider.read("SELECT b FROM t", LIMITS)).rows == ((4,),)
    assert len(list(scratch.iterdir())) == 2
    path.unlink()
    with pytest.raises(Unreachable, match="no file"):
        await provider.check(LIMITS)


async def test_a_load_goes_on_after_the_call_that_began_it(tmp_path, scratch, connect):
    (path := tmp_path / "t.csv").write_text("name,n\n" + "".join(f"row,{n}\n" for n in range(200_000)))
    provider = connect(str(path))
    with pytest.raises(TimedOut):
        await provider.check(Limits(timeout_ms=20))
    last = await provider.read("SELECT (SELECT sum(n) FROM t), n FROM t OFFSET 199999", LIMITS)
    assert last.rows == ((19_999_900_000, 199_999),)
    assert len(list(scratch.iterdir())) == 1


async def test_options_in_the_url_reach_the_reader(tmp_path, connect):
    (path := tmp_path / "t.csv").write_text("day;n;code\n01/02/2024;1.234;5\n")
    provider = connect(f"file://{path}?dates=dmy&decimal=,&text=Code")
    assert (await provider.read("FROM t", LIMITS)).rows == (("2024-02-01", 1234, "5"),)
    for options in ("date=dmy", "dates=never", "header=top", "encoding=hex"):
        with pytest.raises(Unreachable, match=r"option|encoding"):
            connect(f"{path}?{options}")
