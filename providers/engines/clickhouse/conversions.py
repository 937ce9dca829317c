"""Checks for the functions that give a wrong value, and no error, for what they cannot convert or find."""

import re
from collections.abc import Iterator

from sqlglot import exp

from providers.review import grain
from providers.review.block import Block, conjuncts, has_aggregate, is_inside, window_of
from providers.review.case import Finding
from providers.review.kinds import dates, numbers
from providers.review.measuring import Measured, caveat, error
from providers.review.wording import agree, counted, shown

_TO_INTEGER = re.compile(r"(?:to|Nullable\()?(U?)Int(8|16|32|64)\)?")
_TO_SHORT_DATE = re.compile(r"(?i)(?:to|Nullable\()?Date(Time)?(\('.*'\))?\)?|toStartOf\w+|toLastDayOf\w+")


def _name(block: Block, node: exp.Expr) -> str:
    """The function that it calls, or the type that it casts to."""
    if isinstance(node, exp.Cast | exp.CastToStrType):
        return block.sql(node.args["to"]).strip("'")
    if isinstance(node, exp.TimestampTrunc):  # the parser would write these back as dateTrunc, which has more range
        unit = node.text("unit").capitalize()
        return "toMonday" if unit == "Week" else f"toStartOf{unit}"
    return str(node.meta.get("called") or (node.name if isinstance(node, exp.Anonymous) else node.key))


def _arguments(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Anonymous) else [node.this, *node.expressions]


def _own(block: Block, *kinds: type[exp.Expr]) -> Iterator[exp.Expr]:
    """Those that a probe can work out for each of the block's rows."""
    for node in block.find(*kinds):
        aliases = block.aliases(node)
        if aliases and aliases <= block.sources.keys() and not node.find_ancestor(exp.Lambda):
            yield node


def _where(block: Block, node: exp.Expr, test: str, narrowing: str = "") -> Measured | None:
    """The measure, if the test holds for any value that the node takes. `narrowing` stands in for a condition that
    holds the node, so that an index still serves."""
    if has_aggregate(node) or node.find(exp.Window):
        rows, test = numbers.values_at(block, node, is_affected=test), "is_affected"
    else:
        around = [one for one in block.where if is_inside(node, one)]
        rows = block.rows(*([narrowing] if around and narrowing else []), without=around)
    found = block.meter.measure(rows, affected_values=block.meter.count(test))
    return found if found and found["affected_values"] else None


def wrapped_integers(block: Block) -> Iterator[Finding]:
    """toUInt8(300) is 44. The probe compares with the type's range, since a conversion that is guarded could fail."""
    for node in _own(block, exp.Func):
        if not (found := _TO_INTEGER.fullmatch(_name(block, node))):
            continue
        value = _arguments(node)[0]
        if isinstance(value.unnest(), exp.Predicate) or re.search("(?i)hash|crc", block.sql(value)):  # any bits will do
            continue
        size = 2 ** int(found[2])
        low, high = (0, size) if found[1] else (-size // 2, size // 2)
        number = f"{block.habits.as_number.format(block.sql(value))} * (1 - 1e-12)"  # a float rounds 64 bits up
        test = f"{number} <= {low - 0.999} OR {number} >= {high - 0.01}"
        yield from _unfit(block, node, _where(block, node, test), "Use a wider, signed type.")


def wrapped_dates(block: Block) -> Iterator[Finding]:
    """toDate() of a day in 1965 is one in 2144 or in 1970, unless a setting of the server's says otherwise."""
    for node in _own(block, exp.Func):
        name, is_truncation = _name(block, node), isinstance(node, exp.TimestampTrunc)
        if not (is_truncation or _TO_SHORT_DATE.fullmatch(name)):
            continue
        value = _arguments(node)[0]
        given, origin = block.sql(value), block.origin(value)
        made = f"{name}({given})" if is_truncation else block.sql(node)
        was, now = (f"toInt32OrNull(extract(toString({one}), '^([0-9]{{4}})-'))" for one in (given, made))
        origins = (block.origin(one) for one in grain.value_columns(value))
        if origin and origin.column.type == "String":
            found = _where(block, node, f"{was} BETWEEN 1 AND 1969 OR {was} > 2149")
        elif any(one and one.column.type.startswith(("Date32", "DateTime64")) for one in origins):
            narrowing = f"({given} < '1970-01-02' OR {given} > '2106-01-01')" if origin else ""
            found = _where(block, node, f"abs({was} - {now}) > 1 OR ({was} < 1970 AND {now} >= 1970)", narrowing)
        else:
            continue
        mend = "Date holds 1970 to 2149 and DateTime to 2106, so use toDate32(), toDateTime64() or toYear()."
        yield from _unfit(block, node, found, mend)


def _unfit(block: Block, node: exp.Expr, found: Measured | None, mend: str) -> Iterator[Finding]:
    if found:
        count = found["affected_values"]
        detail = (
            f"{counted(count, 'value')} of {shown(block, _arguments(node)[0])} {agree(count, 'does', 'do')} not fit "
            f"{_name(block, node)}, which gives another in {agree(count, 'its', 'their')} place. {mend}"
        )
        is_guarded = node.find_ancestor(exp.Case, exp.If, exp.Filter)
        yield error("overflow", detail, found, is_certain=block.is_exact and not is_guarded)


def whole_quotients(block: Block) -> Iterator[Finding]:
    """intDiv drops the fraction on purpose, unless what follows expects one."""
    for node in _own(block, exp.Anonymous, exp.IntDiv):
        if isinstance(node, exp.Anonymous) and not node.name.startswith("intDiv"):
            continue
        top, bottom = node.expressions or (node.this, node.expression)
        if bottom.find(exp.Column, exp.Count) and numbers.wants_fraction(node):
            exact = f"toFloat64({block.sql(top)}) / nullIf(toFloat64({block.sql(bottom)}), 0)"
            if found := numbers.fractions(block, node, f"trunc({exact})", exact):
                detail = (
                    f"Dividing {shown(block, top)} by {shown(block, bottom)} as whole numbers drops the fraction "
                    f"from {counted(found['cut_values'], 'value')}. Use /."
                )
                yield error("integer-division", detail, found)


def defaults_for_missing(block: Block) -> Iterator[Finding]:
    """What is missing has 0, '' or [], so it is counted, takes part in a mean, and is never null."""
    for node in _own(block, exp.Bracket, exp.Func, exp.Column):
        reader = numbers.around(node)
        reader = reader.parent if isinstance(reader, exp.Distinct) else reader
        is_test = isinstance(reader, exp.Is) or (isinstance(reader, exp.Coalesce) and node.arg_key == "this")
        if reader is None or not (is_test or isinstance(reader, exp.Count | exp.Avg | exp.Min)):
            continue
        if is_test and any(one.this == node for one in block.find(exp.EQ, exp.NEQ)):  # it tests for the default too
            continue
        if not (missing := _missing(block, node)):
            continue
        only = [block.sql(reader.parent.expression.this)] if isinstance(reader.parent, exp.Filter) else []
        test = " AND ".join(f"({one})" for one in (missing[0], f"({block.sql(node)}) IS NOT NULL", *only))
        if found := _where(block, node, test):
            detail = (
                f"{shown(block, node)} has a default such as 0 or '' in place of null for "
                f"{counted(found['affected_values'])}, and {shown(block, reader)} takes that for a value. {missing[1]}"
            )
            yield error("null-trap", detail, found, is_certain=isinstance(reader, exp.Count | exp.Is))


def _missing(block: Block, node: exp.Expr) -> tuple[str, str] | None:
    """The test for a row that has no such value, and what to do about it."""
    name, origin = _name(block, node), block.origin(node.this if isinstance(node, exp.Bracket) else node)
    kind = origin.column.type if origin else ""
    if isinstance(node, exp.Bracket) and kind.startswith(("Map", "Array")):
        holder, key = block.sql(node.this), block.sql(node.expressions[0])
        if kind.startswith("Map"):
            return f"NOT mapContains({holder}, {key})", "Test with mapContains()."
        return f"abs({key}) > length({holder})", "Test the array's length."
    if isinstance(node, exp.Column) and kind.startswith(("Map", "Array", "Tuple")):
        keys = _join_keys(block, node.table)
        return (f"{block.sql(keys[0])} IS NULL", f"Use {shown(block, keys[0])} instead.") if keys else None
    if found := re.fullmatch(r"((?:to|parse)\w+)OrZero", name):
        listed = ", ".join(map(block.sql, node.expressions))
        return f"{found[1]}OrNull({listed}) IS NULL", f"Use {found[1]}OrNull()."
    if isinstance(node, exp.JSONExtractScalar) or re.fullmatch("JSONExtract(U?Int|Float|Bool)", name):
        return f"NOT JSONHas({block.sql(node).partition('(')[2]}", "Test with JSONHas()."
    return None


def _join_keys(block: Block, alias: str) -> list[exp.Column]:
    """The columns of a left-joined source that are null only where it has no match."""
    join = block.sources[alias].join
    links = block.links(conjuncts(join.args.get("on"))) if join and join.side == "LEFT" else []
    return [one for link in links for one in (link.near, link.far) if one.table == alias]


def tests_for_defaults(block: Block) -> Iterator[Finding]:
    """`key = 0` finds the rows with no match by the server's default, but not with join_use_nulls."""
    for node in _own(block, exp.EQ) if "view" not in block.select.root().meta else ():
        key, value = node.this, node.expression
        if not (
            block.source(key) and isinstance(value, exp.Literal) and value.name == ("" if value.is_string else "0")
        ):
            continue
        keys = _join_keys(block, key.table)
        if not (keys and (key in keys or key.name == "id")) or any(one.this == key for one in block.find(exp.Is)):
            continue
        if found := _where(block, node, f"{block.sql(keys[0])} IS NULL"):
            detail = (
                f"{shown(block, node)} misses {counted(found['affected_values'])} with no match, because an outer "
                "join runs here with join_use_nulls = 1. Use IS NULL, or LEFT ANTI JOIN."
            )
            yield error("null-trap", detail, found)


def skipped_nulls(block: Block) -> Iterator[Finding]:
    """argMax passes over the last row if its value is null, and gives an earlier row's."""
    for call in block.aggregates:
        origin = block.origin(call.this) if isinstance(call, exp.ArgMin | exp.ArgMax) else None
        if not (origin and origin.column.nullable) or window_of(call) or isinstance(call.parent, exp.Filter):
            continue
        kept = call.copy()
        kept.set("this", exp.Anonymous(this="tuple", expressions=[call.this.copy()]))
        if found := _where(
            block, call, f"tupleElement({block.sql(kept)}, 1) IS NULL AND {block.sql(call)} IS NOT NULL"
        ):
            detail = (
                f"In {counted(found['affected_values'], 'group')}, the row that {shown(block, call)} asks for has a "
                "null, so it gives another row's value. To keep the null, put tuple() around the value."
            )
            yield caveat("null-trap", detail, found)


def format_letters(block: Block) -> Iterator[Finding]:
    """%M is the month's name only from version 23.4, and a setting can make it the minutes again."""
    findings = list(dates.format_letters(block))
    if findings and any("%B" in one.text("format") for one in block.find(exp.TimeToStr)):
        found = block.meter.measure("FROM (SELECT formatDateTime(now(), '%M') AS m)", month_letters="max(length(m))")
        findings = findings if found and found["month_letters"] > 2 else []
    yield from findings


CHECKS = (
    format_letters,
    wrapped_integers,
    wrapped_dates,
    whole_quotients,
    defaults_for_missing,
    tests_for_defaults,
    skipped_nulls,
)
