"""Arithmetic that loses a fraction, and numbers or dates that are compared as text."""

import re
from collections.abc import Iterator

from sqlglot import exp

from providers.review.block import Block, has_aggregate, is_aggregate, is_inside, whole_number, window_of
from providers.review.case import Finding
from providers.review.measuring import Measured, caveat, error
from providers.review.types import is_float, is_integer, is_temporal, is_text
from providers.review.wording import agree, counted, shown, words

_COUNTS = (exp.Count, exp.CountIf, exp.Length, exp.DateDiff, exp.RowNumber, exp.Rank, exp.Year, exp.Predicate)
_PASSING = (
    exp.Sum,
    exp.Min,
    exp.Max,
    exp.Abs,
    exp.Neg,
    exp.Paren,
    exp.Window,
    exp.Filter,
    exp.Nullif,
    exp.Lag,
    exp.Lead,
)
_CODES = frozenset({"id", "code", "zip", "postal", "postcode", "phone", "fax", "sku", "isbn", "version", "ssn"})
_COMPARISONS = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}-\d\d")
_FORMAT_SAMPLE = 100
_YEAR_LAST = re.compile(r"\w{1,9}[-/. ]\w{1,9},?[-/. ](\d{4})")


def integer_division(block: Block) -> Iterator[Finding]:
    for node in block.find(exp.Div):
        if not (node.args.get("typed") and is_whole(block, node.this) and is_whole(block, node.expression)):
            continue
        if not node.find(exp.Column, exp.Count) or is_meant(block, node):
            continue
        if not block.aliases(node) <= block.sources.keys():
            block.statement.gaps.append("A division that reads the query around it was not examined.")
            continue
        top, bottom = f"({block.sql(node.this)})", f"nullif({block.sql(node.expression)}, 0)"
        if found := fractions(block, node, f"{top} / {bottom}", f"{top} * {block.habits.one} / {bottom}"):
            count, is_ratio = found["cut_values"], bool(node.expression.find(exp.Column, exp.Count))
            detail = (
                f"{shown(block, node)} divides whole numbers, so the fraction is dropped from "
                f"{counted(count, 'value')}. Multiply by {block.habits.one} before dividing."
            )
            is_certain = wants_fraction(node) or (is_ratio and found["cut_to_zero"] == count)
            yield error("integer-division", detail, found, is_certain=is_certain)
    for call in block.aggregates if block.habits.whole_means else ():
        if isinstance(call, exp.Avg) and not window_of(call) and is_whole(block, call.this):
            found = fractions(block, call, block.sql(call), f"avg(({block.sql(call.this)}) * 1.0)")
            if found:
                detail = f"{shown(block, call)} is cut to a whole number. Multiply its argument by 1.0."
                yield error("integer-division", detail, found, is_certain=wants_fraction(call))


def fractions(block: Block, node: exp.Expr, cut: str, exact: str) -> Measured | None:
    """The measures, if any value lost a fraction."""
    rows = values_at(block, node, cut=cut, unrounded=exact)
    lost, count = "abs(unrounded - cut) > 0.00001", block.meter.count
    found = block.meter.measure(rows, cut_values=count(lost), cut_to_zero=count(f"{lost} AND cut = 0"))
    return found if found and found["cut_values"] else None


def values_at(block: Block, node: exp.Expr, **outputs: str) -> str:
    """`FROM …` with these outputs for each row or group that the node is worked out for."""
    is_folded = any(is_aggregate(call) and is_inside(node.parent, call) for call in block.find(exp.Func))
    is_joining = any(is_inside(node, join) for join in block.joins)
    is_key = any(node in group.walk() for group in block.groups)
    condition = next((one for one in block.where if is_inside(node, one)), None)
    if has_aggregate(node) or node.find(exp.Window) or not (is_folded or condition or is_joining or is_key):
        unfiltered = block.copy()
        if is_inside(node, block.select.args.get("having")):
            unfiltered.select.set("having", None)
        return unfiltered.results(is_cut=False, **outputs)
    listed = ", ".join(f"{sql} AS {name}" for name, sql in outputs.items())
    return f"FROM (SELECT {listed} {block.rows(without=[condition] if condition else [])}) AS quotients"


def is_whole(block: Block, node: exp.Expr) -> bool:
    """Whether an expression may be an integer. Where types are loose, only the data can say."""
    block, node = block.traced(node)
    if isinstance(node, exp.Column):
        origin = block.origin(node)
        return origin is None or (
            not is_float(origin.column) if block.habits.loose_types else is_integer(origin.column)
        )
    if isinstance(node, exp.Cast):
        return node.to.this in exp.DataType.INTEGER_TYPES or (
            block.habits.loose_types and node.to.this.name == "USERDEFINED"
        )
    if isinstance(node, exp.Select):
        return is_whole(Block(block.statement, node), node.selects[0].unalias())
    if isinstance(node, _PASSING):
        return is_whole(block, node.this)
    if isinstance(node, exp.Distinct):
        return is_whole(block, node.expressions[0])
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod | exp.Coalesce):
        return all(is_whole(block, part) for part in node.iter_expressions())
    if isinstance(node, exp.Case | exp.If):
        choices = [
            one.args.get(key) for one in (node, *node.args.get("ifs", ())) for key in ("true", "false", "default")
        ]
        return all(is_whole(block, choice) for choice in choices if choice)
    return node.is_int or isinstance(node, (*_COUNTS, exp.Null))


def is_meant(block: Block, node: exp.Div) -> bool:
    """Whether the division makes buckets, or its fraction is dropped on purpose."""
    outer = around(node)
    if isinstance(outer, exp.Floor) or (isinstance(outer, exp.Cast) and outer.to.this in exp.DataType.INTEGER_TYPES):
        return True
    if isinstance(outer, exp.Mul) and node.expression.is_int and node.expression in (outer.this, outer.expression):
        return True
    has_remainder = any((one.this, one.expression) == (node.this, node.expression) for one in block.find(exp.Mod))
    return has_remainder or any(node in group.walk() for group in block.groups)


def wants_fraction(node: exp.Expr) -> bool:
    """Whether what is done with the quotient shows that it was expected to have a fraction."""
    outer = around(node)
    if isinstance(outer, exp.Round):
        return bool(whole_number(outer.args.get("decimals")))
    if isinstance(outer, exp.Mul):
        return any(part.is_number and float(part.name or 0) == 100 for part in outer.iter_expressions())
    if isinstance(outer, exp.Cast):
        return outer.to.this in exp.DataType.REAL_TYPES
    return isinstance(outer, exp.Sum) and wants_fraction(outer)


def around(node: exp.Expr) -> exp.Expr | None:
    return around(node.parent) if isinstance(node.parent, exp.Paren) else node.parent


def text_comparisons(block: Block) -> Iterator[Finding]:
    for node in block.find(*_COMPARISONS):
        sides = [part.unnest() for part in node.iter_expressions()]
        is_dated = any(side.is_string and _YEAR_FIRST.match(side.name) for side in sides)
        column = next((side for side in sides if _is_text(block, side, of_any_type=is_dated)), None)
        values = [side for side in sides if side is not column]
        if column is None or not all(isinstance(value, exp.Literal | exp.Neg | exp.Subquery) for value in values):
            continue
        if not block.habits.loose_types and not all(value.is_string for value in values):
            continue  # the engine converts the text, or refuses
        if block.aliases(node) != {column.text("table")}:
            continue
        if all(value.is_string and _YEAR_FIRST.match(value.name) for value in values):
            yield from _other_format(block, node, column)
            continue
        if not _is_text(block, column):
            continue
        years = [_YEAR_LAST.fullmatch(value.name) for value in values]
        is_date = all(years)
        if not is_date and not all(_NUMBER.fullmatch(value.name) for value in values if value.is_string):
            continue
        key = (_year if is_date else _number)(block, block.sql(column))
        meant = node.copy()
        for part, side in zip(list(meant.iter_expressions()), sides, strict=True):
            text = side.name[-4:] if is_date else side.name if side.is_string else _numeric(block, side)
            part.replace(exp.Var(this=f"({key})" if side is column else text))
        differs = f"CASE WHEN {block.sql(node)} THEN 1 ELSE 0 END <> CASE WHEN {block.sql(meant)} THEN 1 ELSE 0 END"
        sure = [f"({key}) <> {year[1]}" for year in years if year] or [f"({key}) IS NOT NULL"]
        around = [one for one in block.conditions if is_inside(node, one)]
        rows = block.rows_of(block.sources[column.text("table")], *sure, differs, without=around)
        found = block.meter.measure(rows, misjudged_rows=block.meter.count())
        if found and (count := found["misjudged_rows"]):
            detail = (
                f"{_held(block, column, is_date)}, so {shown(block, node)} compares letter by letter and misjudges "
                f"{'at least ' * is_date}{counted(count, block.sources[column.text('table')])}. {_mend(is_date)}"
            )
            yield error("compared-as-text", detail, found, is_certain=not _is_code(column))


def _other_format(block: Block, node: exp.Expr, column: exp.Expr) -> Iterator[Finding]:
    """A bound that starts with its year, on dates that are written otherwise. A few rows show the format."""
    origin = block.origin(column)
    assert origin
    first = block.meter.first(_FORMAT_SAMPLE, f"{origin.column.spelling} AS v FROM {origin.table.spelling}")
    count, number, length = block.meter.count, _number(block, "v"), block.statement.language.length.format("v")
    marked = " OR ".join(f"v LIKE '{shape}'" for shape in ("____/%", "____.%", "____-_-%", "____-__-_"))
    found = block.meter.measure(
        f"FROM {first} AS dates",
        year_last=count(f"{_year(block, 'v')} > 0"),
        # Where types are loose, every number sorts before every text.
        numbers=count(f"{number} > 99991231" + " OR v < ''" * block.habits.loose_types),
        other_marks=count(f"{marked} OR ({length} = 8 AND {number} > 10000000)"),
        no_day=count(f"v LIKE '____-__' OR ({length} = 4 AND {number} > 1000)"),
    )
    if not found:
        return
    name, test, starts = shown(block, column), shown(block, node), _starts(node, column)
    # However the rest is written, text that starts with its year falls on the right side of a new year.
    is_by_year = not isinstance(node, exp.Between) and starts and re.fullmatch(r"\d{4}-01(-01)?", starts[0])
    if found["year_last"]:
        why = f"{name} holds dates as text with the year last, so {test} compares a day or a month with a year."
    elif found["numbers"]:
        why = f"{name} holds numbers, so {test} compares a number with the text of a date."
    elif found["other_marks"] and not is_by_year:
        why = f"{name} holds dates that are not written as YYYY-MM-DD, so {test} misjudges those of its year."
    else:
        if found["no_day"] and starts:
            yield from _without_days(block, node, column, starts[0])
        return
    yield error("compared-as-text", f"{why} {_mend(is_date=True)}", found)


def _starts(node: exp.Expr, column: exp.Expr) -> list[str]:
    """The bound, if the comparison takes it as the first moment of a period."""
    if isinstance(node, exp.Between):
        return [node.args["low"].unnest().name] if node.this.unnest() is column else []
    is_left = node.this.unnest() is column
    bound = node.expression if is_left else node.this
    return [bound.unnest().name] if isinstance(node, exp.GTE | exp.LT) == is_left else []


def _without_days(block: Block, node: exp.Expr, column: exp.Expr, start: str) -> Iterator[Finding]:
    """A month or a year sorts before its own first day."""
    periods = [start[:size] for size in (7, 4) if re.fullmatch(r"(-01)+( 00:00:00)?", start[size:])]
    if not periods:
        return
    source, listed = block.sources[column.text("table")], ", ".join(f"'{period}'" for period in periods)
    around = [one for one in block.conditions if is_inside(node, one)]
    around += [one for one in block.conditions if one not in around and column in one.walk()]
    rows = block.rows_of(source, f"{block.sql(column)} IN ({listed})", without=around)
    found = block.meter.measure(rows, misjudged_rows=block.meter.count())
    if found and (count := found["misjudged_rows"]):
        detail = (
            f"{shown(block, column)} holds months or years as text, and each sorts before its own first day, so "
            f"{shown(block, node)} misjudges {counted(count, source)}. {_mend(is_date=True)}"
        )
        yield error("compared-as-text", detail, found)


def unread_dates(block: Block) -> Iterator[Finding]:
    """Where types are loose, a date function gives null for what it cannot read, and no error."""
    for call in block.find(exp.TimeToStr, exp.Date) if block.habits.loose_types else ():
        columns = list(call.find_all(exp.Column))
        source = block.source(columns[0]) if len(columns) == 1 and not has_aggregate(call) else None
        origin = block.origin(columns[0]) if source else None
        if not (source and origin) or origin.is_masked or call.find_ancestor(exp.Coalesce, exp.Case, exp.Is):
            continue
        around = [one for one in block.conditions if is_inside(call, one)]
        rows, count = block.rows_of(source, without=around), block.meter.count
        filled = f"{block.sql(columns[0])} <> ''"
        found = block.meter.measure(rows, dates=count(filled), unread=count(f"{filled} AND {block.sql(call)} IS NULL"))
        if found and found["unread"]:
            detail = (
                f"{shown(block, call)} is null for {counted(found['unread'], source)}, whose {columns[0].name} is not "
                "written as YYYY-MM-DD. Convert it to a date first."
            )
            yield error("compared-as-text", detail, found, is_certain=2 * found["unread"] > found["dates"])


def _numeric(block: Block, side: exp.Expr) -> str:
    return block.sql(side) if side.is_number else f"(({block.sql(side)}) + 0)"


def text_order(block: Block) -> Iterator[Finding]:
    for call in block.aggregates:
        if isinstance(call, exp.Min | exp.Max) and _is_text(block, call.this) and not window_of(call):
            groups = {f"g{n}": block.sql(one) for n, one in enumerate(block.groups)}
            listed = "".join(f", {text} AS {name}" for name, text in groups.items())
            rows = f"FROM (SELECT DISTINCT {block.sql(call.this)} AS v{listed} {block.rows()}) AS texts"
            yield from _misordered(block, call.this, rows, isinstance(call, exp.Max), 1, [*groups], shown(block, call))
    for ordered in block.order[:1]:
        if _is_text(block, column := ordered.this.unnest()) and (block.is_root or block.limit):
            rows, first = block.results(v=block.sql(column)), None if block.select.args.get("offset") else block.limit
            yield from _misordered(block, column, rows, bool(ordered.args.get("desc")), first, [], "the order")


def _misordered(
    block: Block, column: exp.Expr, rows: str, descends: bool, first: int | None, groups: list[str], what: str
) -> Iterator[Finding]:
    """A row is misplaced if the text puts it ahead of where the rows that are truly before it would allow."""
    way, count = " DESC" if descends else "", block.meter.count
    window = f"PARTITION BY {', '.join(groups)} " if groups else ""
    number, year = _number(block, "v"), _year(block, "v")
    key = f"coalesce({number}, {year})"
    ranked = (
        f"FROM (SELECT {number} AS n, row_number() OVER ({window}ORDER BY v{way}) AS place, "
        f"rank() OVER ({window}ORDER BY {key}{way}) AS true_place {rows} WHERE {key} IS NOT NULL) AS ranked"
    )
    wrong = f"place <= {first} AND true_place > {first}" if first else "place < true_place"
    found = block.meter.measure(ranked, misplaced=count(wrong), readable=count(), numbers=count("n IS NOT NULL"))
    every = block.meter.measure(rows, texts=count("v <> ''"))
    # A few numbers among words, such as titles, are words too.
    if found and every and found["misplaced"] and found["readable"] >= 0.8 * every["texts"]:
        is_date, wrongly = 2 * found["numbers"] < found["readable"], found["misplaced"]
        detail = (
            f"{_held(block, column, is_date)}, so {what} goes letter by letter, and {counted(wrongly, 'value')} "
            f"{agree(wrongly, 'comes', 'come')} too early. {_mend(is_date)}"
        )
        make = caveat if first is None or _is_code(column) else error
        yield make("compared-as-text", detail, found, every)


def _is_text(block: Block, node: exp.Expr, *, of_any_type: bool = False) -> bool:
    origin = block.origin(node) if block.source(node) else None
    if origin is None or origin.is_masked or origin.column.labels:
        return False
    return is_text(origin.column) or (block.habits.loose_types and (of_any_type or is_temporal(origin.column)))


def _number(block: Block, text: str) -> str:
    return block.habits.as_number.format(text)


def _year(block: Block, text: str) -> str:
    """The year of a date that ends in it. Days and months are left alone, as their order cannot be told."""
    shaped = " OR ".join(f"{text} LIKE '_%{mark}_%{mark}{century}__'" for mark in "/-." for century in (19, 20))
    length = block.statement.language.length.format(text)
    return f"CASE WHEN {length} <= 11 AND ({shaped}) THEN {_number(block, f'substring({text}, {length} - 3, 4)')} END"


def _is_code(column: exp.Expr) -> bool:
    return bool(_CODES & set(words(column.name)))


def _held(block: Block, column: exp.Expr, is_date: bool) -> str:
    return f"{shown(block, column)} holds {'dates' if is_date else 'numbers'} as text"


def _mend(is_date: bool) -> str:
    return "Convert it to a date first." if is_date else "Cast it to a number first."
