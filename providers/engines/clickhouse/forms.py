"""ClickHouse's own forms as the standard ones that a review knows, and back again for its probes."""

import re
from collections.abc import Sequence

from sqlglot import exp

from providers.review.block import has_aggregate, is_inside, window_of, within
from providers.review.kinds.unknown import NAMED_ONLY
from providers.review.statement import Unreadable

_AGGREGATES: dict[str, type[exp.Func]] = {
    "sum(Kahan)?": exp.Sum,
    "avg": exp.Avg,
    "count|uniqExact": exp.Count,
    "min": exp.Min,
    "max": exp.Max,
    "argMin": exp.ArgMin,
    "argMax": exp.ArgMax,
    "any(Last)?": exp.AnyValue,
    "(stddev|var)(Pop|Samp)(Stable)?": exp.Stddev,
    "group(Uniq)?Array": exp.ArrayAgg,
}
_COMBINATORS = r"(Distinct)?(Merge)?(OrNull)?(If)?(OrNull)?"
_ITEMS = "_items"
_FUNCTIONS: dict[str, type[exp.Func]] = {
    "toDate(32)?": exp.Date,
    "toDateTime(64)?|parseDateTime(64)?BestEffort": exp.TsOrDsToTimestamp,
    "toYear": exp.Year,
    "toQuarter": exp.Quarter,
    "toMonth": exp.Month,
    "toDayOfMonth": exp.Day,
    "toYYYYMM": exp.TimeToStr,
}
_COMPARISONS: dict[str, type[exp.Binary]] = {
    "equals": exp.EQ,
    "notEquals": exp.NEQ,
    "less": exp.LT,
    "lessOrEquals": exp.LTE,
    "greater": exp.GT,
    "greaterOrEquals": exp.GTE,
}


def standardise(tree: exp.Query) -> None:
    for final in list(tree.find_all(exp.Final)):
        final.this.meta["final"] = True
        final.replace(final.this)
    for function in reversed(list(tree.find_all(exp.Anonymous))):
        _function(function)
    for call in reversed(list(tree.find_all(exp.AggFunc))):
        _aggregate(call)
    for select in reversed(list(tree.find_all(exp.Select))):
        _settings(select)
        _joins(select)
        _aliases(select)
        _array_joins(select)


def _function(call: exp.Anonymous) -> None:
    """The functions of dates, and the operators that are written as calls."""
    if not call.expressions:
        return
    first, *others = call.expressions
    operands = [
        exp.paren(one) if isinstance(one, exp.Binary | exp.Unary | exp.Predicate) else one for one in call.expressions
    ]
    if call.name in _COMPARISONS and len(others) == 1:
        call.replace(exp.Paren(this=_COMPARISONS[call.name](this=operands[0], expression=operands[1])))
    elif call.name in ("isNull", "isNotNull"):
        test = exp.Is(this=operands[0], expression=exp.Null())
        call.replace(exp.Paren(this=test if call.name == "isNull" else exp.Not(this=test)))
    elif kind := next((kind for names, kind in _FUNCTIONS.items() if re.fullmatch(names, call.name)), None):
        plain = kind(this=first, expressions=others)
        plain.set("format", exp.Literal.string("%Y%m") if kind is exp.TimeToStr else None)
        plain.meta["called"] = call.name
        call.replace(plain)


def _aggregate(call: exp.Expr) -> None:
    """`sumIf(a, b)` becomes `sum(a) FILTER (WHERE b)`. A name that is not listed stays, and is left unreviewed."""
    if isinstance(call, exp.Count) and call.this is None:
        call.set("this", exp.Star())
    if isinstance(call, exp.FirstValue | exp.LastValue) and not window_of(call):  # other names of any and anyLast
        call.replace(picked := exp.AnyValue(this=call.this))
        picked.meta["called"] = call.sql_name().lower()
    if not isinstance(call, NAMED_ONLY) or call.args.get("params"):
        return
    for base, kind in _AGGREGATES.items():
        if not (found := re.fullmatch(f"({base}){_COMBINATORS}", call.name)):
            continue
        arguments, name = [one.copy() for one in call.expressions], call.name.replace("If", "")
        condition = arguments.pop() if name != call.name and arguments else None
        is_filtered_twice = condition and isinstance(call.parent, exp.Filter)
        if len(arguments) != (2 if kind in (exp.ArgMin, exp.ArgMax) else 1) or is_filtered_twice:
            return
        if re.search("Distinct|uniq|Uniq", name):
            arguments = [exp.Distinct(expressions=arguments)]
        plain = (exp.Sum if found[0].startswith("countMerge") else kind).from_arg_list(arguments)
        plain.meta["called"] = name
        call.replace(exp.Filter(this=plain, expression=exp.Where(this=condition)) if condition else plain)
        return


def _settings(select: exp.Select) -> None:
    """Only a view can have them. PREWHERE differs from WHERE beside FINAL or a join."""
    if [one.sql() for one in select.args.get("settings") or ()] == ["join_use_nulls = 1"]:
        select.meta["uses_nulls"] = True
        select.set("settings", None)
    early, first = select.args.get("prewhere"), select.args.get("from_")
    if early and first and not (select.args.get("joins") or first.this.meta.get("final")):
        select.where(early.pop().this, copy=False)


def _joins(select: exp.Select) -> None:
    for join in select.args.get("joins") or ():
        if join.kind == "INNER" and join.side:  # INNER ANY, whose words the parser keeps the other way round
            join.args.update(kind=join.side, side="INNER")
        if join.kind in ("ANY", "ALL"):
            join.meta["strictness"] = join.kind
            join.args.update(kind=None, side=None if join.side == "INNER" else join.args.get("side"))


def _aliases(select: exp.Select) -> None:
    """An alias stands for its expression in every clause, even where a column has its name."""
    if any(
        isinstance(node, exp.Alias) and not isinstance(node.parent, exp.Select | exp.Join) for node in within(select)
    ):
        raise Unreadable("An alias inside an expression cannot be reviewed.")
    for output in select.selects:
        value = output.this
        if not isinstance(output, exp.Alias):
            continue
        is_same = isinstance(value, exp.Column) and value.name == output.alias
        for column in _named(select, output.alias):
            if not is_inside(column, output):
                is_key = isinstance(column.parent, exp.Group | exp.Ordered)
                meant = (
                    value.copy()
                    if is_key or not isinstance(value, exp.Binary | exp.Unary | exp.Predicate)
                    else exp.paren(value)
                )
                meant.meta["alias"] = "" if is_same or has_aggregate(value) else output.alias
                column.replace(exp.alias_(meant, column.name) if column.parent is select else meant)


def _named(select: exp.Select, name: str) -> list[exp.Column]:
    return [one for one in within(select) if isinstance(one, exp.Column) and not one.table and one.name == name]


def _array_joins(select: exp.Select) -> None:
    """ARRAY JOIN and arrayJoin() become joins to UNNEST. Equal calls of arrayJoin() are one join."""
    for join in list(select.args.get("joins") or ()):
        if join.kind == "ARRAY":
            if join.expressions or not join.this.alias_or_name:
                raise Unreadable("An ARRAY JOIN of several arrays cannot be reviewed.")
            name = join.this.alias_or_name
            uses = [one for one in within(select) if isinstance(one, exp.Column) and not is_inside(one, join)]
            uses = [one for one in uses if one.name == name and not (one.table and join.this.alias)]
            join.replace(_unnested(select, join.this.unalias(), name, uses, join.side))
    while select.args.get("from_"):
        calls = [one for one in within(select) if isinstance(one, exp.Explode) and not has_aggregate(one)]
        if not calls:
            return
        same = [one for one in calls if one == calls[-1]]
        select.append("joins", _unnested(select, calls[-1].this, "item", same, ""))


def _unnested(select: exp.Select, array: exp.Expr, name: str, uses: Sequence[exp.Expr], side: str) -> exp.Join:
    root = select.root()
    root.meta["arrays"] = number = root.meta.get("arrays", 0) + 1
    alias = exp.TableAlias(this=exp.to_identifier(f"{_ITEMS}{number}"), columns=[exp.to_identifier(name)])
    items = exp.Unnest(expressions=[array.copy()], alias=alias)
    items.meta["name"] = "the array"
    for use in uses:
        use.replace(exp.column(name, alias.name))
    return exp.Join(this=items, side=side or None)


def restore(node: exp.Expr) -> exp.Expr:
    holder = exp.Paren(this=node)  # so that the node itself can be replaced
    for part in reversed(list(node.dfs())):
        if isinstance(part, exp.Column) and part.table.startswith(_ITEMS):
            part.replace(exp.column(part.table, quoted=True))
        elif isinstance(part, exp.Join) and isinstance(items := part.this, exp.Unnest):
            part.set("this", exp.alias_(items.expressions[0], items.alias, quoted=True))
            part.set("kind", "ARRAY")
        elif strictness := part.meta.get("strictness"):
            part.set("kind", strictness)
        elif name := part.meta.get("called"):
            arguments = part.this.expressions if isinstance(part.this, exp.Distinct) else [part.this, part.expression]
            part.replace(exp.Anonymous(this=name, expressions=[*filter(None, arguments), *part.expressions]))
        elif part.meta.get("final"):
            part.replace(final := exp.Final())
            final.set("this", part)
    restored: exp.Expr = holder.this
    return restored
