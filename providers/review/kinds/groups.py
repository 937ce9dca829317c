"""Groups that hide differences between their rows."""

from collections.abc import Iterator

from sqlglot import exp

from providers.review import grain
from providers.review.block import Block, Source, free_columns, has_aggregate, is_aggregate, window_of, within
from providers.review.case import Finding
from providers.review.measuring import caveat, error
from providers.review.types import is_integer, is_text
from providers.review.wording import agree, counted, noun, shown, words

_OF_A_NAME = frozenset({"first", "last", "full", "given", "family", "sur", "display", "company", "f", "l"})
_RATES = frozenset({"rate", "ratio", "pct", "percent", "percentage", "discount", "margin", "avg", "average", "mean"})
_SIZES = frozenset({"quantity", "qty", "unit", "population", "count", "volume"})
_NAMES = frozenset({"name", "title", "fname", "lname", "firstname", "lastname", "surname", "fullname"})


def arbitrary_values(block: Block) -> Iterator[Finding]:
    if not (block.habits.loose_groups and block.is_grouped) or isinstance(block.select.parent, exp.Exists):
        return
    if block.habits.follows_extreme and sum(isinstance(call, exp.Min | exp.Max) for call in block.aggregates) == 1:
        return
    groups = [*block.groups, *(link.near for link in block.correlations)]
    held = grain.fixed(block, groups)
    used = [*(one.unalias() for one in block.select.selects), *(one.this for one in block.order)]
    bare = dict.fromkeys(part for one in used for part in _ungrouped(block, one, groups))
    for value in bare:
        if block.aliases(value) <= held or not block.aliases(value) <= block.sources.keys():
            continue
        rows = block.results(is_cut=True, different=f"count(DISTINCT {block.sql(value)})")
        found = block.meter.measure(rows, mixed_groups=block.meter.count("different > 1"), most_values="max(different)")
        if found and (count := found["mixed_groups"]):
            where = f"in {counted(count, 'group')} it has" if block.groups else "it has"
            detail = (
                f"{shown(block, value)} is neither grouped nor aggregated, and {where} {'up to ' * (count > 1)}"
                f"{found['most_values']:,} different values, of which the engine picks one. Group by it, or say "
                "which to take."
            )
            # Any spelling of a name will do to stand for lower(name).
            is_label = any(isinstance(one, exp.Lower | exp.Upper | exp.Trim) and value in one.walk() for one in groups)
            yield error("arbitrary-value", detail, found, is_certain=not is_label and not block.is_correlated)


def any_values(block: Block) -> Iterator[Finding]:
    for call in block.aggregates:
        if not isinstance(call, exp.AnyValue) or window_of(call) or call.find(exp.Order) or block.is_correlated:
            continue
        if block.aliases(call) <= grain.fixed(block, block.groups):
            continue
        only = f" FILTER ({block.sql(call.parent.expression).strip()})" if isinstance(call.parent, exp.Filter) else ""
        rows = block.results(is_cut=True, different=f"count(DISTINCT {block.sql(call.this)}){only}")
        found = block.meter.measure(rows, mixed_groups=block.meter.count("different > 1"))
        if found and (count := found["mixed_groups"]):
            detail = f"In {counted(count, 'group')}, {shown(block, call)} has several values, and the engine picks one."
            yield caveat("arbitrary-value", detail, found)


def _ungrouped(block: Block, node: exp.Expr, groups: list[exp.Expr]) -> Iterator[exp.Expr]:
    node = node.unnest()
    if node in groups or isinstance(node, exp.Query | exp.Filter) or (is_aggregate(node) and not window_of(node)):
        return
    parts = [one for part in node.iter_expressions() for one in _ungrouped(block, part, groups)]
    if isinstance(node, exp.Column):
        yield node
    elif parts and isinstance(node, exp.Func) and not has_aggregate(node) and not node.find(exp.Select):
        # Measured whole, since year(day) can be one value where day is not.
        yield from parts if is_aggregate(node) or isinstance(node, exp.If | exp.Connector) else [node]
    else:
        yield from parts


def first_of_many(block: Block) -> Iterator[Finding]:
    """A subquery that stands for one value, and has several."""
    around = block.select.parent.parent if isinstance(block.select.parent, exp.Subquery) else None
    if not block.habits.takes_first_row or not isinstance(around, exp.Binary | exp.Alias) or block.order:
        return
    if block.limit or len(block.select.selects) != 1 or (block.is_grouped and not block.groups):
        return
    value, groups = block.select.selects[0].unalias(), [link.near for link in block.correlations]
    if not block.is_exact or (groups and block.is_grouped) or block.aliases(value) <= grain.fixed(block, groups):
        return
    keys = {f"k{n}": block.sql(one) for n, one in enumerate(groups)}
    by_key = f" GROUP BY {', '.join(keys)}" if keys else ""
    given = block.results(is_cut=False, v=block.sql(value), **keys)
    rows = f"FROM (SELECT count(DISTINCT v) AS n {given}{by_key}) AS given"
    found = block.meter.measure(rows, most_values="max(n)")
    if found and found["most_values"] > 1:
        detail = (
            f"The subquery for {shown(block, value)} stands for one value but gives {found['most_values']:,}, and "
            "the engine uses only the first. Use IN, or an aggregate."
        )
        yield error("arbitrary-value", detail, found, is_certain=not groups)


def merged_groups(block: Block) -> Iterator[Finding]:
    # With one table and only a count, the statement is about the names themselves.
    if not block.joins and all(isinstance(call, exp.Count) for call in block.aggregates):
        return
    held = grain.fixed(block, block.groups)
    for source in block.sources.values():
        parts = (part for group in block.groups if not group.find(exp.Case, exp.Substring) for part in within(group))
        names = [one for one in parts if block.source(one) is source and _is_name(block, one)]
        key = _key(source)
        if not names or key is None or source.alias in held or key in block.groups:
            continue
        rows = block.results(is_cut=True, merged=f"count(DISTINCT {block.sql(key)})")
        found = block.meter.measure(rows, merged_groups=block.meter.count("merged > 1"))
        if found and (count := found["merged_groups"]):
            detail = (
                f"{counted(count, 'group')} {agree(count, 'merges', 'each merge')} different {noun(source, 2)} that "
                f"share a {names[0].name}. To keep them apart, also group by {shown(block, key)}."
            )
            yield caveat("merged-groups", detail, found)


def _is_name(block: Block, column: exp.Expr) -> bool:
    """Whether a column names the rows of its own table, unlike a country or a status, which are meant to merge."""
    origin = block.origin(column)
    if origin is None or not is_text(origin.column):
        return False
    name, table = words(origin.column.name), words(origin.table.name)
    return name == table or (bool(set(name[-1:]) & _NAMES) and set(name[:-1]) <= _OF_A_NAME | set(table))


def _key(source: Source) -> exp.Column | None:
    if (table := source.table) is None:
        return None
    own = (["id"], [*words(table.name), "id"])
    names = table.primary_key or [column.name for column in table.columns if words(column.name) in own]
    return source.column(names[0]) if len(names) == 1 else None


def mean_of_means(block: Block) -> Iterator[Finding]:
    for call in block.aggregates:
        source = block.source(call.this) if isinstance(call, exp.Avg) and not window_of(call) else None
        inner = block.inner(source) if source else None
        output = inner.output(call.this.name) if inner and inner.groups else None
        size = _group_size(output) if output and not output.find(exp.Window) else None
        if not (source and inner and size) or free_columns(inner.select):
            continue
        copy, sized = block.copy(), inner.select.select(exp.alias_(size, "group_size"))
        copy.sources[source.alias].node.replace(sized.subquery(exp.to_identifier(source.alias, quoted=True)))
        rows = Block(block.statement, copy.select, block.inherited).results(
            fewest="min(nullif(group_size, 0))", most="max(group_size)"
        )
        found = block.meter.measure(f"{rows} WHERE fewest < most", smallest="min(fewest)", largest="max(most)")
        if found and found["largest"]:
            detail = (
                f"{shown(block, call)} is a mean of means, in which a group of {counted(found['smallest'])} weighs as "
                f"much as one of {found['largest']:,}. For the mean of all rows, weight each by its count."
            )
            yield caveat("mean-of-means", detail, found)


def _group_size(output: exp.Expr) -> exp.Expr | None:
    """How many rows a mean was taken over, whether it is written as avg or as a division by a count."""
    for part in within(output):
        if isinstance(part, exp.Avg):
            return exp.Count(this=part.this.copy())
        if isinstance(part, exp.Div) and (count := part.expression.find(exp.Count)) and has_aggregate(part.expression):
            return exp.Count(this=count.this.copy() if count.this else exp.Star())
    return None


def mean_of_rates(block: Block) -> Iterator[Finding]:
    """A plain mean of rates, where weighing each by the size of its row gives another figure."""
    for call in block.aggregates:
        size = _size(block, call.this.unnest()) if isinstance(call, exp.Avg) and not window_of(call) else None
        if size is None or not block.aliases(call) <= block.sources.keys() or call.find(exp.Select):
            continue
        rate, weight = f"({block.sql(call.this)})", f"({block.sql(size)}) * 1.0"
        weighted = f"sum({rate} * {weight}) / nullif(sum(CASE WHEN {rate} IS NOT NULL THEN {weight} END), 0)"
        rows = block.results(plain=f"avg({rate} * 1.0)", weighted=weighted)
        found = block.meter.measure(rows, differing=block.meter.count("abs(plain - weighted) > 0.01 * abs(plain)"))
        if found and found["differing"]:
            detail = (
                f"{shown(block, call)} gives every row the same weight. Weighted by {shown(block, size)}, as an "
                "overall rate is, the figure differs by more than 1%."
            )
            yield caveat("mean-of-means", detail, found)


def _size(block: Block, rate: exp.Expr) -> exp.Expr | None:
    """What a rate is a rate of: its divisor, or else its table's one column of quantities."""
    if isinstance(rate, exp.Div | exp.Mul):
        divisors = (one.expression.unnest() for one in rate.find_all(exp.Div))
        return next((one for one in divisors if one.find(exp.Column)), None)
    source = block.source(rate)
    if not (source and source.table and _RATES & set(words(rate.name))):
        return None
    sizes = [one for one in source.table.columns if is_integer(one) and _SIZES & set(words(one.name)[-1:])]
    size = source.column(sizes[0].name) if len(sizes) == 1 else None
    return None if size is None or block.is_masked(size) else size
