import contextlib
import io
import os
import re
import unicodedata
from collections import Counter
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from agent.records import events as e
from agent.records.reads import StatementRead
from agent.records.reports import ChartSpec
from cli.text import inert, one_line, without_password
from cli.views.page import Page
from cli.views.rows import cell_text, show_bars, show_rows
from cli.views.steps import Narrator

NUMBERS = st.integers(-(2**53), 2**53) | st.floats(allow_nan=False, allow_infinity=False)
CELLS = st.none() | st.booleans() | NUMBERS | st.text("ab 表[]/\n\x1b", max_size=50)


def drawn(width, draw):
    terminal = {"TTY_COMPATIBLE": "1", "COLUMNS": str(width), "TERM": "xterm"}
    with mock.patch.dict(os.environ, terminal), contextlib.redirect_stdout(io.StringIO()) as screen:
        draw(Page())
    return re.sub(r"\x1b\[[\d;]*m", "", screen.getvalue())


@given(st.text(st.characters(categories=("Cc", "Cf", "Cs", "Zl", "Zp", "Ll"))))
def test_no_control_or_change_of_direction_survives(text):
    for character in inert(text).replace("\n", "").replace("\t", ""):
        assert unicodedata.category(character) not in ("Cc", "Cs", "Zl", "Zp")
        assert unicodedata.bidirectional(character) not in (
            "LRO",
            "RLO",
            "LRE",
            "RLE",
            "PDF",
            "LRI",
            "RLI",
            "FSI",
            "PDI",
        )
    assert len(one_line(text).splitlines()) <= 1


@given(st.text("@#/%:?& '", max_size=8), st.sampled_from(["pg://u:{}@h/d", "u:{}@h", "h/d?password={}", "(x://:{}@h)"]))
def test_a_password_is_taken_out_of_whatever_was_typed(middle, form):
    assert "QQ" not in without_password(form.format(f"QQ{middle}QQ"))


@given(
    st.integers(1, 7).flatmap(lambda n: st.lists(st.tuples(*[CELLS] * n), min_size=1, max_size=4)), st.integers(40, 120)
)
def test_a_table_of_any_width_loses_no_character_of_any_value(rows, width):
    fields = ["x" * (place + 1) for place in range(len(rows[0]))]
    screen = drawn(width, lambda page: show_rows(page, fields, [dict(zip(fields, r, strict=True)) for r in rows], None))
    wanted = "".join(cell_text(cell).plain for row in rows for cell in row)
    assert not Counter(wanted.replace(" ", "")) - Counter(screen)
    assert max(map(len, screen.splitlines())) <= width


def test_values_that_would_look_alike_are_told_apart():
    values = [None, "NULL", "", " ", "Oslo", "Oslo ", "a\nb", "a b"]
    assert len({cell_text(value).plain.strip() for value in values}) == len(values)


def test_bars_are_in_proportion_and_start_at_zero():
    rows = [{"k": "a", "v": "30.00"}, {"k": "b", "v": 15}, {"k": "c", "v": -10}, {"k": "d", "v": None}]
    a, b, c, d = drawn(100, lambda page: show_bars(page, ChartSpec(type="bar", x="k", y=("v",)), rows)).splitlines()
    assert (a.count("█"), b.count("█"), c.count("░"), d.split()) == (30, 15, 10, ["d", "NULL"])
    assert a.index("█") == b.index("█") == c.rindex("░") + 1 and "30.00" in a


def test_long_rows_are_grouped_by_x_with_a_bar_for_each_series():
    rows = [{"m": m, "s": s, "v": v} for m, s, v in [("2024-02", "a", 10), ("2024-01", "b", 20), ("2024-02", "b", 40)]]
    spec = ChartSpec(type="line", x="m", y=("v",), series="s")
    lines = [line.split() for line in drawn(100, lambda page: show_bars(page, spec, rows)).splitlines()]
    assert lines == [["2024-01", "b", "20", "█" * 20], ["2024-02", "a", "10", "█" * 10], ["b", "40", "█" * 40]]


def test_numbers_are_shortened_only_where_rows_are_and_it_says_so():
    def shown(most):
        return drawn(
            80, lambda page: show_rows(page, ["v"], [{"v": 1234.5678901}], most, readable={"v": ["≈1,234.57"]})
        )

    assert "≈1,234.57" in shown(12) and "--full shows every digit" in shown(12)
    assert "1234.5678901" in shown(None) and "--full" not in shown(None)


def test_a_url_that_ends_in_its_password_loses_it_and_one_with_a_port_does_not():
    assert without_password("No such command 'postgresql://ana:hunter2'.") == "No such command 'postgresql://ana:***"
    assert without_password("at http://localhost:8321/mcp") == "at http://localhost:8321/mcp"


def test_only_a_run_with_a_model_is_said_to_think():
    narrator = Narrator()
    narrator.step(e.RunResumed())
    assert narrator.doing == "Working"
    narrator.step(e.DriverResolved.model_construct())
    narrator.step(e.RunResumed())
    assert narrator.doing == "Thinking"


def test_a_statement_that_was_just_shown_is_not_repeated():
    narrator = Narrator()
    narrator.step(e.StatementDrafted(step_id="r1", sql="SELECT 1"))
    for sql, label in (("SELECT 1", "Query"), ("SELECT 2", "Query: SELECT 2")):
        read = StatementRead(sql=sql)
        narrator.step(e.ToolInvoked(step_id="r1", tool="present_list", operation_id=read.operation, read=read))
        assert narrator.doing == label
