"""Gives every staged column the type that holds all of its values exactly, or leaves it as text."""

import re
from dataclasses import replace
from pathlib import Path

from providers.engines.duckdb.connection import literal
from providers.engines.files.dates import dates_in, typed_date, typed_time
from providers.engines.files.numbers import numbers_in, typed_number
from providers.engines.files.options import Options
from providers.engines.files.records import Records
from providers.engines.files.spellings import MOMENT, bare_number, number_pattern
from providers.engines.files.staging import STAGED, Cells, Typed, matches

_DATE_NAME = re.compile(r"date|datum|fecha|\bday\b|_(at|on)$|^(created|updated|ordered|shipped|born)", re.IGNORECASE)
_NUMBERING = re.compile(r"(?i)(\b|_)(version|ver|release|section|clause|chapter)([ _]?(no|number))?$")
_DIGITS = r"-?\d+(\.\d+)?"
_SAMPLED_LINES = 2_000
_TWINS = "Values such as 1.1 and 1.10 were read as one number. If they differ, add ?text=COLUMN to the path."
_SERIAL_DATES = "Possibly spreadsheet serial dates, which count days from 1899-12-30."


def typed_columns(path: Path, columns: list[Cells], records: Records, options: Options) -> list[Typed]:
    """One column's 1.234,5 or 31/01/2024 settles how the file's other columns are read."""
    open_ones = [
        cells
        for position, cells in enumerate(columns)
        if position not in records.nested and not options.keeps_as_text(cells.name) and cells.first("true")
        if not (_NUMBERING.search(cells.name) and cells.any_match(r"^\d+\.\d+0$"))  # version 3.10 is not 3.1
    ]
    plain = {cells.column: typed for cells in open_ones if (typed := _plain(cells))}
    others = [cells for cells in open_ones if cells.column not in plain]
    numbers = {cells.column: found for cells in others if (found := numbers_in(cells))}
    dates = {cells.column: day for cells in others if cells.column not in numbers and (day := dates_in(cells))}
    # A number that a workbook stores as one is not in doubt, and says nothing of how people typed the others.
    stored = {columns[position].column for position in records.pointed}
    for name in stored & set(numbers):
        if "." in (kept := numbers.pop(name)).marks:
            numbers[name] = replace(kept, marks=frozenset("."))
    marks = {found.proves for name, found in numbers.items() if name not in stored} - {""}
    marks |= {"." for name, found in plain.items() if "DECIMAL" in found.sql and name not in stored}
    orders = {found.proves for found in dates.values()} - {""}

    def converted(position: int, cells: Cells) -> Typed:
        column = cells.column
        if position in records.nested:
            return Typed(f"CASE WHEN json_valid({column}) THEN {column}::JSON ELSE to_json({column}) END")
        if column in plain:
            return plain[column]
        if cells not in open_ones:
            return Typed(column)
        if column in numbers:
            typed = typed_number(path, numbers[column], marks, records.separator, options) or Typed(column)
        elif column in dates:
            typed = typed_date(path, dates[column], orders, options)
        elif cells.all_match("(?i)true|false"):
            typed = Typed(f"CAST({cells.v} AS BOOLEAN)")
        else:
            typed = typed_time(cells) or Typed(column, _lookalikes(cells), _stray_text(cells))
        return _with_missing_count(cells, typed)

    return [_with_doubts(cells, converted(position, cells)) for position, cells in enumerate(columns)]


def _plain(cells: Cells) -> Typed | None:
    """Numbers and dates as programs write them, which one scan proves. Most columns of large files are such."""
    written = cells.through(cells.column)
    if written.all_match(r"-?(0|[1-9]\d{0,17})"):
        return Typed(f"CAST({cells.column} AS BIGINT)", is_number=True)
    if not written.first("strlen(v) <> 10 OR try_cast(v AS DATE)::VARCHAR IS DISTINCT FROM v"):
        return Typed(f"CAST({cells.column} AS DATE)")
    # Where every point has three digits after it, it may group thousands.
    if written.all_match(r"-?(0|[1-9]\d{0,17})(\.\d{1,10})?") and written.any_match(r"\.(\d\d?|\d{4,})$"):
        (places,) = written.measure("max(strlen(v) - instr(v, '.')) FILTER (contains(v, '.'))")
        return Typed(f"CAST({cells.column} AS DECIMAL(38, {places}))", is_number=True)
    return None


def _stray_text(cells: Cells) -> str:
    """A warning for a column that is text only because of a few of its values."""
    start = cells.first("true")
    head = replace(cells, rows=f"{cells.rows} AND line < {start} + {_SAMPLED_LINES}")
    number = "|".join(map(number_pattern, ".,"))
    kinds = {"numbers": f"regexp_full_match({bare_number('v')}, {literal(number)})", "dates": matches(MOMENT)}
    shares = head.measure(", ".join(f"avg(({fits})::INT)" for fits in kinds.values()))
    for (kind, fits), share in zip(kinds.items(), shares, strict=True):
        if share >= 0.6 and (
            line := cells.first(rf"CASE WHEN {matches(_DIGITS)} THEN {kind == 'dates'} ELSE NOT {fits} END")
        ):
            return f"Text, although mostly {kind}: line {line} is not one. Cast before comparing or adding."
    return ""


def _lookalikes(cells: Cells) -> str:
    """Text stays as it was written, so a comparison with what a keyboard types would miss these values."""
    found = cells.through(cells.column).first("contains(v, '\u00a0') OR contains(v, '’')")
    return f"Holds no-break spaces or curly apostrophes, from line {found}." if found else ""


def _with_doubts(cells: Cells, typed: Typed) -> Typed:
    """Warns of a column of numbers that may be something else."""
    if typed.is_number and _DATE_NAME.search(cells.name) and cells.all_match(r"[2-5]\d{4}([.,]\d+)?"):
        return replace(typed, warning=f"{_SERIAL_DATES} {typed.warning}".strip())
    if typed.is_number and "DECIMAL" in typed.sql and _has_twins(cells.through(cells.column)):
        return replace(typed, warning=f"{_TWINS} {typed.warning}".strip())
    return typed


def _has_twins(cells: Cells) -> bool:
    if not (cells.first("v LIKE '%._'") and cells.first("v LIKE '%._0'")):
        return False
    short, long = "list(DISTINCT v || '0') FILTER (v LIKE '%._')", "list(DISTINCT v) FILTER (v LIKE '%._0')"
    return bool(cells.measure(f"list_has_any({short}, {long})")[0])


def _with_missing_count(cells: Cells, typed: Typed) -> Typed:
    if typed.sql == cells.column:
        return typed
    marked = f"{cells.rows} AND {cells.column} <> '' AND {cells.present} IS NULL"
    [(count, line)] = cells.connection.execute(f"SELECT count(*), min(line) FROM {STAGED} WHERE {marked}").fetchall()
    note = f"{count} mark(s) for a missing value or a spreadsheet error, from line {line}, were read as null."
    return replace(typed, warning=note) if count else typed
