"""Date bounds that cut a day, and periods that the data does not fill."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from sqlglot import exp

from providers.review.block import Block, Origin, conjuncts, has_aggregate, is_inside, whole_number
from providers.review.case import Finding
from providers.review.measuring import Measured, caveat, error
from providers.review.types import is_temporal, is_text
from providers.review.wording import agree, counted, shown, words

_DAY = timedelta(days=1)
_MOMENT = re.compile(r"([12]\d{3})-(\d\d)-(\d\d)(?:[ T](\d\d:\d\d[\d:.]*))?")
_MIRRORED = {"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte", "eq": "eq"}
_SIGNS = {"lt": "<", "lte": "<=", "gt": ">", "gte": ">=", "eq": "="}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_UNITS = ("day", "week", "month", "quarter", "year")
_WRAPPERS = (exp.Cast, exp.TsOrDsToDate, exp.TsOrDsToTimestamp, exp.Date, exp.Paren, exp.AtTimeZone)
_READERS = (exp.StrToDate, exp.StrToTime, exp.ParseDatetime, exp.FromISO8601Date, exp.FromISO8601Timestamp)
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime, exp.Localtimestamp)
_JODA = {"HH": "%H", "hh": "%I", "MM": "%m", "mm": "%M", "DD": "%j"}
_SLIPS = {
    "%[HI]:%[mB]": "the month where the minutes belong",
    "%[Yy][-/]%M": "the minutes where the month belongs",
    "%m[-/]%j": "the day of the year where that of the month belongs",
}
# A period may lack this share of its days, for weekends and holidays, and still be whole.
_SLACK = 0.1
_STALE_DAYS = 7


class _Bound(NamedTuple):
    node: exp.Expr
    subject: exp.Expr
    operator: str
    value: exp.Expr


class _Span(NamedTuple):
    """`end` is the day after the last."""

    start: date | None
    end: date | None


def range_edges(block: Block) -> Iterator[Finding]:
    bounds = list(_bounds(block))
    for node, column, operator, value in bounds:
        origin, source, (day, time) = block.origin(column), block.source(column), _moment(value)
        if not (day and source and origin and _holds_times(block, origin)):
            continue
        # Text that is only a date sorts before the same date with a time.
        is_timed = bool(time) or any(part.name.lower() == "datetime" for part in value.find_all(exp.Anonymous))
        is_padded = is_timed and not time.strip("0:.") and (block.habits.loose_types or is_text(origin.column))
        may_cut = {"gte": is_padded, "lt": is_padded, "lte": not time or time.startswith("23:59")}
        if not may_cut.get(operator, not time):
            continue
        name, is_inclusive = block.sql(column), operator not in ("lt", "gt")
        test = f"{'NOT ' * is_inclusive}({name} {_SIGNS[operator]} {block.sql(value)})"
        around = [one for one in block.conditions if is_inside(node, one)]
        # Some engines never compare text with a time, so where the statement typed its date the probe does too.
        is_typed = isinstance(value.unnest(), exp.Func) and not (block.habits.loose_types or is_text(origin.column))
        first, last = (f"CAST('{one}' AS DATE)" if is_typed else f"'{one}'" for one in (day, day + _DAY))
        rows = block.rows_of(source, f"{name} >= {first} AND {name} < {last} AND {test}", without=around)
        found = block.meter.measure(rows, edge_rows=block.meter.count())
        if found and (count := found["edge_rows"]):
            since, after = f">= '{day}'", f"'{day + _DAY}'"
            mends = {"gte": since, "lt": f"< '{day}'", "lte": f"< {after}", "gt": f">= {after}"}
            cause = "is stored without a time" if operator in ("gte", "lt") else "has a time of day"
            detail = (
                f"{counted(count, source)} on {day} {agree(count, 'is', 'are')} "
                f"{'left out of' if is_inclusive else 'let in by'} {shown(block, node)}, because {column.name} "
                f"{cause}. Use {mends.get(operator, f'{since} and < {after}')}."
            )
            # From the first of one month to the first of another, the last day is seldom wanted.
            starts = [_moment(one.value)[0] for one in bounds if one.subject == column and one.operator == "gte"]
            is_meant = operator == "lte" and day.day == 1 and any(one and one.day == 1 and one < day for one in starts)
            yield error("range-edge", detail, found, is_certain=not is_meant and operator != "gt")


def _holds_times(block: Block, origin: Origin) -> bool:
    return block.habits.loose_types or origin.column.type.lower() != "date"


def partial_groups(block: Block) -> Iterator[Finding]:
    """Grouped by a period, of which the first or the last is covered in part."""
    periods: dict[exp.Expr, list[tuple[str, exp.Expr]]] = {}
    for group in block.groups if block.aggregates else ():
        if period := _period(block, group):
            periods.setdefault(period[0], []).append((period[1], group))
    for column, parts in periods.items():
        unit = min((unit for unit, _ in parts), key=_UNITS.index)
        if unit == "day" or not _is_dated(block, column):
            continue
        name = block.sql(column)
        # Where an index picks a few rows, the whole table is read only if those look partial.
        own = block.meter.measure(block.rows(), first_date=f"min({name})", last_date=f"max({name})")
        if (ours := _extent(own)) is None and block.seeks:
            continue
        if ours and block.seeks and not any(_lacks(_containing(day, unit), *ours) for day in ours):
            continue
        whole = _table_extent(block, column)
        if not (own and ours and whole and (data := _extent(whole))):
            continue
        first, last = (_containing(day, unit) for day in ours)
        is_cyclic = all(isinstance(one, exp.Extract | exp.Month | exp.Quarter | exp.Week) for _, one in parts)
        if first == last or (is_cyclic and "year" not in dict(parts) and (ours[1] - ours[0]).days > 366):
            continue
        start, end = _kept(block, column, ours)
        covered = max(data[0], start or data[0]), min(_through(*data), end - _DAY if end else date.max)
        leading = block.order[0] if block.limit and block.order and not has_aggregate(block.order[0]) else None
        if _lacks(last, *covered) and not (leading and not leading.args.get("desc")):
            ends = "The data ends" if covered[1] >= data[1] else "The statement stops"
            yield caveat(
                "partial-period", f"{ends} on {covered[1]}, so the last {unit} has {_part(last, *covered)}.", own, whole
            )
        if _lacks(first, *covered) and not (leading and leading.args.get("desc")):
            starts = "The data starts" if covered[0] == data[0] else "The statement starts"
            yield caveat(
                "partial-period",
                f"{starts} on {covered[0]}, so the first {unit} has {_part(first, *covered)}.",
                own,
                whole,
            )


def partial_ranges(block: Block) -> Iterator[Finding]:
    """A period that a condition names, and that the data ends or starts within."""
    spans: dict[tuple[exp.Expr, int], _Span] = {}
    for bound in _bounds(block) if block.aggregates else ():
        if (named := _named(block, bound)) and _is_dated(block, named[0]) and not _is_sought(block, named[0]):
            key = named[0], id(bound.value if isinstance(bound.node, exp.In) else _conjunction(bound.node))
            spans[key] = _overlap(spans.get(key, _Span(None, None)), named[1])
    grouped = [period[0] for group in block.groups if (period := _period(block, group)) and period[1] != "day"]
    for (column, _), (start, end) in spans.items():
        lengths = [e - s for (other, _), (s, e) in spans.items() if other == column and s and e and e == start]
        end = end or (start + lengths[0] if start and lengths else None)  # "since April" beside "January to March"
        if not (start and end and start < end) or column in grouped:
            continue
        whole = _table_extent(block, column)
        if whole and (data := _extent(whole)) and _lacks(_Span(start, end), data[0], _through(*data)):
            is_late = (end - _through(*data)) > (data[0] - start)
            edge = f"ends on {data[1]}" if is_late else f"starts on {data[0]}"
            detail = (
                f"The data in {column.name} {edge}, so the period from {start} to {end - _DAY} has "
                f"{_part(_Span(start, end), data[0], _through(*data))}."
            )
            yield caveat("partial-period", detail, whole)


def format_letters(block: Block) -> Iterator[Finding]:
    """The letters for months and minutes differ between engines, and one that is misplaced gives no error."""
    for call in block.find(exp.TimeToStr, exp.Anonymous):
        is_joda = isinstance(call, exp.Anonymous) and call.name.lower() == "format_datetime"
        written = call.expressions[-1].name if is_joda else call.text("format")
        if is_joda or call.args.get("joda"):
            written = re.sub("[yY]{2,4}|HH|hh|MM|mm|DD", lambda found: _JODA.get(found[0], "%Y"), written)
        if slip := next((said for shape, said in _SLIPS.items() if re.search(shape, written)), None):
            yield error("date-format", f"{shown(block, call)} writes {slip}. Correct that letter of the format.")


def stale_data(block: Block) -> Iterator[Finding]:
    """A period that is counted back from today, in data that ended some time ago."""
    for bound in _bounds(block):
        column = (_period(block, bound.subject) or (_unwrapped(bound.subject),))[0]
        if bound.operator in ("gt", "gte", "eq") and _reads_clock(block, bound.value) and _is_dated(block, column):
            whole, today = _table_extent(block, column), block.statement.case.today
            if whole and (data := _extent(whole)) and (today - _through(*data)).days > _STALE_DAYS:
                detail = (
                    f"The statement counts from today, but the data in {column.name} ends on {data[1]}, "
                    f"{counted((today - data[1]).days, 'day')} ago."
                )
                yield caveat("partial-period", detail, whole)


def _reads_clock(block: Block, value: exp.Expr) -> bool:
    parts = block.traced(value)[1].walk()
    return any(
        isinstance(part, _CLOCKS) or (part.key != "identifier" and part.name.lower() in ("now", "today"))
        for part in parts
    )


def _bounds(block: Block) -> Iterator[_Bound]:
    """Each comparison of something of the block's with something that is not."""
    for node in block.find(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.EQ, exp.Between, exp.In, exp.Like):
        if isinstance(node, exp.Between):
            sides = [(node.this, "gte", node.args["low"]), (node.this, "lte", node.args["high"])]
        elif isinstance(node, exp.In | exp.Like):
            sides = [(node.this, "eq", value) for value in node.expressions or filter(None, [node.expression])]
        else:
            sides = [(node.this, node.key, node.expression), (node.expression, _MIRRORED[node.key], node.this)]
        for subject, operator, value in sides:
            is_own = block.aliases(subject) and block.aliases(subject) <= block.sources.keys()
            if is_own and not block.aliases(value) and not isinstance(node.parent, exp.Not):
                yield _Bound(node, subject.unnest(), operator, value)


def _conjunction(node: exp.Expr) -> exp.Expr:
    while isinstance(node.parent, exp.And | exp.Paren):
        node = node.parent
    return node


def _unwrapped(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.Anonymous) and node.name.lower() in ("date", "datetime") and len(node.expressions) == 1:
        return _unwrapped(node.expressions[0])
    return _unwrapped(node.this) if isinstance(node, _WRAPPERS) and node.this else node


def _moment(value: exp.Expr) -> tuple[date | None, str]:
    """The day that a literal names, and its time if it has one."""
    inner = _unwrapped(value)
    if isinstance(inner, _READERS) and re.match("%Y-%m-%d|yyyy-MM-dd|$", inner.text("format")):
        inner = inner.this
    found = _MOMENT.fullmatch(inner.name) if inner.is_string or isinstance(inner, exp.National) else None
    return (_day(found[0]), found[4] or "") if found else (None, "")


def _day(cell: object) -> date | None:
    try:
        return date.fromisoformat(str(cell)[:10]) if _MOMENT.match(str(cell)) else None
    except ValueError:
        return None


def _period(block: Block, node: exp.Expr) -> tuple[exp.Expr, str] | None:
    """The column that an expression reduces to a period, and the finest unit that it keeps."""
    columns = set(node.find_all(exp.Column))
    if len(columns) != 1 or not block.source(column := columns.pop()):
        return None
    units = [unit for part in node.walk() if (unit := _unit(part))]
    if "month" in units and any(whole_number(part.expression) == 3 for part in node.find_all(exp.Div, exp.IntDiv)):
        return column, "quarter"
    return (column, min(units, key=_UNITS.index)) if units and not node.find(exp.Case, exp.Sub) else None


def _unit(node: exp.Expr) -> str | None:
    if isinstance(node, exp.TimeToStr):
        marks = {"day": "%-?[dejwauAHD]", "week": "%[WUVv]", "month": "%-?[mbBc]", "quarter": "Q", "year": "%[Yy]"}
        return next((unit for unit, mark in marks.items() if re.search(mark, node.text("format"))), None)
    if isinstance(node, exp.Substring | exp.Left):
        is_prefix = isinstance(node, exp.Left) or whole_number(node.args.get("start")) == 1
        return (
            {4: "year", 7: "month"}.get(whole_number(node.args.get("length") or node.expression) or 0)
            if is_prefix
            else None
        )
    if isinstance(node, exp.Extract | exp.TimestampTrunc | exp.DateTrunc):
        unit = (node.name if isinstance(node, exp.Extract) else node.text("unit")).lower()
        return unit if unit in _UNITS else "day"
    name = node.name.removeprefix("start of ") if node.is_string and node.name.startswith("start of ") else node.key
    return name if name in _UNITS else None


def _named(block: Block, bound: _Bound) -> tuple[exp.Expr, _Span] | None:
    """The column that a comparison bounds, and the days that it lets through."""
    column, unit = _period(block, bound.subject) or (_unwrapped(bound.subject), "day")
    text, (day, time) = _unwrapped(bound.value).name.rstrip("-%"), _moment(bound.value)
    is_prefix = unit == "year" or (unit == "month" and "-" in text) or isinstance(bound.node, exp.Like)
    if day is None and is_prefix and re.fullmatch(r"[12]\d{3}(-\d\d)?", text):
        day, unit = _day(f"{text}-01-01"[:10]), "month" if "-" in text else "year"
    if day is None:
        return None
    start, end = _containing(day, unit)
    if bound.operator == "eq" and unit == "year":
        start, end = _within_year(block, bound, day) or (start, end)
    after = start if time.strip("0:.") else end
    spans = {"eq": (start, end), "gte": (start, None), "gt": (after, None), "lt": (None, start), "lte": (None, end)}
    return column, _Span(*spans[bound.operator])


def _within_year(block: Block, bound: _Bound, year: date) -> _Span | None:
    """The month or quarter that is named beside a year."""
    for other in conjuncts(_conjunction(bound.node)):
        period = _period(block, other.this) if isinstance(other, exp.EQ) else None
        number = other.expression.name if period else ""
        if period and period[1] in ("month", "quarter") and number.isdecimal():
            month = (int(number) - 1) * _MONTHS[period[1]] + 1
            return _containing(year.replace(month=month), period[1]) if 1 <= month <= 12 else None
    return None


def _kept(block: Block, column: exp.Expr, own: tuple[date, date]) -> _Span:
    """The days that the block's conditions let through. For a computed bound, its own rows show where it falls."""
    span = _Span(None, None)
    for bound in _bounds(block):
        is_kept = bound.node.key != "in" and any(bound.node is one for one in block.conditions)
        if is_kept and column in bound.subject.walk():
            if named := _named(block, bound):
                span = _overlap(span, named[1])
            elif (
                _unwrapped(bound.subject) == column
                and bound.operator in ("gt", "gte")
                and _reads_clock(block, bound.value)
            ):
                span = _overlap(span, _Span(None if bound.value.find(exp.TimestampTrunc) else own[0], None))
    return span


def _overlap(a: _Span, b: _Span) -> _Span:
    return _Span(max(filter(None, (a.start, b.start)), default=None), min(filter(None, (a.end, b.end)), default=None))


def _containing(day: date, unit: str) -> _Span:
    if unit not in _MONTHS:
        start = day - day.weekday() * _DAY if unit == "week" else day
        return _Span(start, start + (7 if unit == "week" else 1) * _DAY)
    first = (day.year * 12 + day.month - 1) // _MONTHS[unit] * _MONTHS[unit]
    return _Span(*(date(month // 12, month % 12 + 1, 1) for month in (first, first + _MONTHS[unit])))


def _through(first: date, last: date) -> date:
    """The last day that the data speaks for. Rows that are all dated the first stand for their month or year."""
    if first.day != 1 or last.day != 1:
        return last
    return (_containing(last, "year" if first.month == last.month == 1 else "month").end or last) - _DAY


def _days(period: _Span, first: date, last: date) -> tuple[int, int]:
    assert period.start and period.end
    return max((min(period.end, last + _DAY) - max(period.start, first)).days, 0), (period.end - period.start).days


def _lacks(period: _Span, first: date, last: date) -> bool:
    covered, length = _days(period, first, last)
    return length - covered > max(_SLACK * length, 2) or not covered


def _part(period: _Span, first: date, last: date) -> str:
    covered, length = _days(period, first, last)
    return f"only {covered:,} of its {counted(length, 'day')}" if covered else "no data"


def _is_dated(block: Block, column: exp.Expr) -> bool:
    """Whether a column may record when things happened. Births have no period to fill."""
    origin = block.origin(column) if block.source(column) else None
    if (
        origin is None
        or origin.is_masked
        or {"birth", "dob", "born", "birthdate", "birthday"} & set(words(column.name))
    ):
        return False
    return is_temporal(origin.column) or is_text(origin.column) or not origin.column.type


def _is_sought(block: Block, column: exp.Expr) -> bool:
    """Whether the statement reads a few rows by an index, while the column's extremes would need all of them."""
    origin = block.origin(column)
    return block.seeks and not (origin and origin.is_indexed)


def _table_extent(block: Block, column: exp.Expr) -> Measured | None:
    origin = block.origin(column)
    assert origin
    name, table = origin.column.spelling, origin.table.spelling
    if not origin.is_indexed:
        return block.meter.measure(f"FROM {table}", data_starts=f"min({name})", data_ends=f"max({name})")
    # Apart, each is one look at the index.
    ends = f"FROM (SELECT min({name}) AS d FROM {table} UNION ALL SELECT max({name}) FROM {table}) AS ends"
    return block.meter.measure(ends, data_starts="min(d)", data_ends="max(d)")


def _extent(found: Measured | None) -> tuple[date, date] | None:
    first, last = [_day(cell) for cell in found.cells.values()][:2] if found else (None, None)
    return (first, last) if first and last else None
