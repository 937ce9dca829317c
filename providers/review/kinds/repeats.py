"""Aggregates over rows that a join repeats or invents."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from providers.review import grain
from providers.review.block import Block, Source, branches, conjuncts, has_aggregate, is_inside, whole_number, window_of
from providers.review.case import Finding
from providers.review.measuring import Measured, caveat, error
from providers.review.statement import Unreadable, name_outputs
from providers.review.wording import agree, counted, noun, shown, words

_SUMS = (exp.Sum, exp.Anonymous)
_MEANS = (exp.Avg, exp.Median, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop)
_QUANTILES = (exp.PercentileCont, exp.PercentileDisc, exp.Quantile)
_INDIFFERENT = (
    *(exp.Min, exp.Max, exp.ArgMin, exp.ArgMax, exp.AnyValue, exp.First, exp.Last, exp.Grouping),
    *(exp.LogicalAnd, exp.LogicalOr, exp.BitwiseAndAgg, exp.BitwiseOrAgg, exp.ApproxDistinct),
)
_FILLERS = frozenset({"n", "no", "nb", "num", "number", "of", "count", "cnt", "total", "col", "c"})
# Adding up the price of each line's product is sound, although the join repeats the product.
_PER_USE = re.compile(
    r"(price|cost|rate|fee|fare|weight|kg|duration|length|runtime|credit|point|calorie|hour|minute|second|page"
    r"|distance|mile|km|size|byte)$"
)
_TEXT = re.compile("char|text|string|enum", re.IGNORECASE)
_PER_ROW = re.compile(r"total|amount|shipping|freight|delivery|order|invoice")


def fan_out(block: Block) -> Iterator[Finding]:
    for variant in (block, *_through_unions(block)):
        for call in variant.aggregates:
            argument = _argument(call)
            if isinstance(argument, exp.Distinct) or (window_of(call) and variant.is_grouped):
                continue
            columns = list(grain.value_columns(argument)) if argument else []
            if not all(map(variant.source, columns)):
                continue
            if isinstance(call, exp.Count | exp.CountIf) or (isinstance(call, _SUMS) and not columns):
                yield from _count(variant, call, columns if isinstance(argument, exp.Column) else [])
            elif isinstance(call, _SUMS + _MEANS + _QUANTILES) and argument and columns:
                yield from _sum(variant, call, argument)
            elif columns and not isinstance(call, _INDIFFERENT) and not window_of(call):
                yield from _other(variant, call)


def _other(block: Block, call: exp.Expr) -> Iterator[Finding]:
    """An aggregate with no check of its own, such as a list or a correlation, is taken to heed repeats."""
    columns = [column for column in grain.value_columns(call) if block.source(column)]
    if call.find(exp.Distinct) or not (columns and (found := _repeats(block, call, columns))):
        return
    if found["joined_rows"] > found["own_rows"]:
        owners = grain.owners(block, columns)
        detail = (
            f"{_repeated(found, owners[0] if len(owners) == 1 else 'row')}, and {shown(block, call)} takes each repeat."
        )
        yield caveat("fan-out", detail, found)


def _sum(block: Block, call: exp.Expr, argument: exp.Expr) -> Iterator[Finding]:
    is_sum = isinstance(call, _SUMS)
    terms = _terms(argument) if is_sum else [argument]
    for term in terms:
        columns = list(grain.value_columns(term))
        owners = grain.owners(block, columns)
        for owner in owners:
            if owner.table and owner.table.kind == "view" and not owner.query:
                block.statement.gaps.append(f"Whether the view {owner.name} repeats rows could not be examined.")
        if not (columns and (found := _repeats(block, call, columns, term, with_values=not is_sum))):
            continue
        if found["joined_rows"] == found["own_rows"] or not (is_sum or found["uneven_groups"]):
            continue
        name = owners[0] if len(owners) == 1 else "row"
        effect = "counts some of them more than once" if is_sum else "gives some of them more weight than others"
        detail = (
            f"{_repeated(found, name)}, so {shown(block, call)} {effect}. To take each once, aggregate the other "
            "table before joining it, or test it with EXISTS."
        )
        is_meant = _is_shared_out(block, term) or _is_per_use(block, columns, len(terms) > 1, is_sum)
        is_meant |= len(terms) > 1 and _is_baseline(block, owners[0])
        yield error("fan-out", detail, found, is_certain=block.is_exact and not is_meant)


def summed_sums(block: Block) -> Iterator[Finding]:
    """A row that is once in each of several groups is there several times when the groups are added up."""
    for call in block.aggregates if len(block.sources) == 1 and not (block.where or block.groups) else ():
        source = block.source(call.this) if isinstance(call, exp.Sum) and not window_of(call) else None
        inner = block.inner(source) if source else None
        total = inner.output(call.this.name) if inner and inner.groups else None
        if inner and isinstance(total, exp.Sum) and not any(map(inner.select.args.get, ("having", "limit"))):
            whole = inner.select.select(total.copy(), append=False)
            whole.parent = inner.select.parent
            for key in ("group", "order"):
                whole.set(key, None)
            yield from fan_out(Block(block.statement, whole))


def _count(block: Block, call: exp.Expr, columns: Sequence[exp.Column]) -> Iterator[Finding]:
    """A count says which rows it means by its column or its name. Otherwise it may well mean those of the join."""
    sources, label = list(block.sources.values()), _label(call)
    named = next((one for one in sources if label and words(one.name) == label), None)
    if columns and not (named and named.alias != columns[0].table):
        found = _repeats(block, call, columns, columns[0])
        # In a group of one customer, count(customer.id) is a way to count that customer's orders.
        if found and found["mixed_groups"]:
            owner = grain.owners(block, columns)[0]
            is_key = words(columns[0].name)[-1:] == ["id"] or grain.is_unique(block, columns[0])
            detail = (
                f"{_repeated(found, owner)}, so {shown(block, call)} counts some of them more than once. "
                "To count each once, use count(DISTINCT …) on its key."
            )
            is_meant = bool(label) and not set(label) & set(words(owner.name))
            yield error("fan-out", detail, found, is_certain=is_key and block.is_exact and not is_meant)
        return
    if len(sources) < 2 or not (first := _repeats(block, call, named or sources[0])) or not first["mixed_groups"]:
        return
    subject = named or sources[0]
    detail = f"{_repeated(first, subject)}, and {shown(block, call)} counts the joined rows, not {noun(subject, 2)}."
    if named or not label:
        mend = " To count each once, use count(DISTINCT …) on its key."
        yield error("fan-out", detail + mend, first, is_certain=bool(named) and block.is_exact)


def counted_values(block: Block) -> Iterator[Finding]:
    """`count(customer_id) AS customers` counts rows, and so takes a customer once for each of their orders."""
    for call in block.aggregates:
        column, label = call.this, _label(call)
        origin = block.origin(column) if isinstance(call, exp.Count) and block.source(column) and label else None
        if origin is None or window_of(call) or block.is_correlated or grain.is_unique(block, column):
            continue
        names = [words(origin.column.name), words(column.name)]
        is_key = names[0][-1:] == ["id"]
        is_named = [word for word in label if word not in ("unique", "distinct")] in (*names, is_key and names[0][:-1])
        if not (is_named and (is_key or _TEXT.search(origin.column.type))):
            continue
        value, groups = block.sql(column), ", ".join(map(block.sql, block.groups))
        rows = block.rows(*_taken(block, call, None)) + (f" GROUP BY {groups}" if groups else "")
        rows = f"FROM (SELECT count({value}) AS taken, count(DISTINCT {value}) AS own {rows}) AS per_group"
        found = block.meter.measure(rows, counted_rows="sum(taken)", different_values="sum(own)")
        if found and (taken := found["counted_rows"]) > (different := found["different_values"]):
            detail = (
                f"{shown(block, call)} counts {counted(taken)}, which hold only {counted(different, 'different value')}"
                ". To count each once, use count(DISTINCT …); otherwise name the count after its rows."
            )
            # Two comments may well have the same text.
            yield error("fan-out", detail, found, is_certain=block.is_exact and (is_key or taken >= 2 * different))


def crossed_counts(block: Block) -> Iterator[Finding]:
    """count(*) over two one-to-many joins counts pairs, which are the rows of no table."""
    call = next((call for call in block.aggregates if _counts_rows(call)), None)
    if call is None or len(block.sources) < 3:
        return
    sources = list(reversed(block.sources.values()))
    if any(grain.fixed(block, block.groups, [one.alias]) == block.sources.keys() for one in sources):
        return
    measured = []
    for source in sources:
        found = _repeats(block, call, source)
        if not found or found["joined_rows"] == found["own_rows"]:
            return
        measured.append(found)
    detail = (
        f"The joins repeat the rows of every table, so {shown(block, call)} counts combinations: "
        f"{measured[0]['joined_rows']:,} of them for {counted(measured[0]['own_rows'], sources[0])}."
    )
    yield caveat("fan-out", detail, *measured)


def repeated_listing(block: Block) -> Iterator[Finding]:
    """A list of one table's rows, in which a join that only chooses them also repeats them."""
    if not (block.is_root and block.joins and block.passes_rows) or block.aggregates or block.limit:
        return
    outputs = [one.unalias() for one in block.select.selects]
    listed = {block.source(one) for one in outputs}
    source = listed.pop() if len(listed) == 1 and not block.select.args.get("qualify") else None
    found = _repeats(block, outputs[0], source) if source else None
    if source and found and found["joined_rows"] > found["own_rows"]:
        detail = f"{_repeated(found, source)}, so the list has duplicates. To list each once, use EXISTS or DISTINCT."
        yield caveat("fan-out", detail, found)


def distinct_sum(block: Block) -> Iterator[Finding]:
    for call in block.aggregates:
        if isinstance(call, exp.Sum | exp.Avg) and isinstance(call.this, exp.Distinct) and not window_of(call):
            value = call.this.expressions[0]
            columns = [column for column in grain.value_columns(value) if block.source(column)]
            found = _repeats(block, call, columns, value, with_values=True, always=True) if columns else None
            if found and found["own_rows"] > found["different_values"]:
                detail = (
                    f"{shown(block, call)} takes equal values once, even from different rows: "
                    f"{counted(found['own_rows'], grain.owners(block, columns)[0])} give only "
                    f"{counted(found['different_values'], 'value')}. Drop DISTINCT, and aggregate before any join."
                )
                yield error("distinct-sum", detail, found, is_certain=bool(block.joins) and block.is_exact)


def counted_absence(block: Block) -> Iterator[Finding]:
    """count(*) over a left join gives 1 where there is nothing to count."""
    shown_calls = [call for call in block.aggregates if any(is_inside(call, one) for one in block.select.selects)]
    for source in block.sources.values():
        on = conjuncts(source.join.args.get("on")) if source.join and source.join.side == "LEFT" else []
        links = [link if link.near.table == source.alias else link.reversed() for link in block.links(on)]
        link = next((link for link in links if link.near.table == source.alias), None)
        if source.join and source.join.kind in ("SEMI", "ANTI"):
            continue
        if link is None or keeps_largest(block) or any(source.alias in block.aliases(one) for one in block.groups):
            continue
        kept = block.sources[link.far.table]
        calls = [call for call in shown_calls if _counts_rows(call) or _counts_group(block, call, kept)]
        is_aware = any(isinstance(one, exp.Count) and block.aliases(one) == {source.alias} for one in block.aggregates)
        is_aware |= any(block.aliases(test) == {source.alias} for test in block.find(exp.Is))
        if not calls or is_aware or grain.is_unique(block, link.near):
            continue
        empty = block.meter.measure(block.rows(), empty_rows=block.meter.count(f"{block.sql(link.near)} IS NULL"))
        if not (empty and empty["empty_rows"]):
            continue
        # Where the join finds at most one row, count(*) counts the kept table, as it should.
        keys = [block.sql(one.near) for one in links if one.near.table == source.alias]
        matches = block.rows_of(source, *(f"{key} IS NOT NULL" for key in keys))
        sizes = f"FROM (SELECT {block.meter.count()} AS n {matches} GROUP BY {', '.join(keys)}) AS matches"
        found = block.meter.measure(sizes, most_matches="max(n)")
        is_named = _label(calls[0]) == words(source.name)
        if found and (is_named or found["most_matches"] > 1):
            count = empty["empty_rows"]
            detail = (
                f"{counted(count, kept)} {agree(count, 'has', 'have')} no matching {noun(source)}, yet "
                f"{shown(block, calls[0])} counts 1 for each. Use count({shown(block, link.near)})."
            )
            is_certain = (is_named or bool(block.groups)) and block.is_exact and "row" not in _label(calls[0])
            yield error("null-trap", detail, empty, found, is_certain=is_certain)


def keeps_largest(block: Block) -> bool:
    """Whether the block keeps only groups with a large count or sum, so that empty ones could not be among them."""
    for condition in conjuncts(block.select.args.get("having")):
        least = whole_number(condition.expression) if isinstance(condition, exp.GT | exp.GTE | exp.EQ) else 0
        if has_aggregate(condition) and (least is None or least + isinstance(condition, exp.GT) > 1):
            return True
    return bool(block.limit and block.order and block.order[0].args.get("desc") and has_aggregate(block.order[0]))


def _repeats(
    block: Block,
    call: exp.Expr,
    owner: Source | Sequence[exp.Column],
    value: exp.Expr | None = None,
    *,
    with_values: bool = False,
    always: bool = False,
) -> Measured | None:
    """How often the rows of a source, or those that hold some columns, recur in the groups that a call folds."""
    groups = [*_partition(block, call), *(link.near for link in block.correlations)]
    if isinstance(owner, Source):
        if grain.fixed(block, groups, [owner.alias]) == block.sources.keys():
            return None
    elif not (always or grain.can_repeat(block, owner, groups)):
        return None
    if any(block.aliases(one) - block.sources.keys() for one in (*groups, call)):
        raise Unreadable("An aggregate that reads the query around it could not be examined alone.")
    copy = block.copy()
    ids = grain.source_ids(copy, copy.sources[owner.alias]) if isinstance(owner, Source) else grain.row_ids(copy, owner)
    sql, count = block.sql, block.meter.count
    taken = ["(" + " OR ".join(f"{sql(one)} IS NOT NULL" for one in ids) + ")", *_taken(block, call, value)]
    named = {f"g{n}": sql(one) for n, one in enumerate(groups)}
    by_group = f" GROUP BY {', '.join(named)}" if named else ""
    kept = [*named]
    named |= {f"k{n}": sql(one) for n, one in enumerate(ids)}
    outputs = [f"{text} AS {name}" for name, text in named.items()]
    per_row, per_group = [*kept, f"{count()} AS copies"], []
    if with_values and value:
        outputs.append(f"{sql(value)} AS v")
        per_row.append("min(v) AS v")
        per_group.append("count(DISTINCT v) AS different")
    per_group += ["sum(copies) AS joined", f"{count()} AS own", "min(copies) AS fewest", "max(copies) AS most"]
    rows = f"SELECT {', '.join(outputs)} {Block(block.statement, copy.select, block.inherited).rows(*taken)}"
    rows = f"SELECT {', '.join(per_row)} FROM ({rows}) AS joined_rows GROUP BY {', '.join(named)}"
    rows = f"FROM (SELECT {', '.join(per_group)} FROM ({rows}) AS own_rows{by_group}) AS per_group"
    measures = {"joined_rows": "sum(joined)", "own_rows": "sum(own)", "mixed_groups": count("own > 1 AND most > 1")}
    if with_values:
        measures |= {"uneven_groups": count("fewest < most AND different > 1"), "different_values": "sum(different)"}
    return block.meter.measure(rows, **measures)


def _taken(block: Block, call: exp.Expr, value: exp.Expr | None) -> Iterator[str]:
    """The conditions under which a row adds to the call."""
    if isinstance(call.parent, exp.Filter):
        yield f"({block.sql(call.parent.expression.this)})"
    if isinstance(call, exp.CountIf):
        yield f"({block.sql(call.this)})"
    argument = _argument(call)
    for one in dict.fromkeys(filter(None, (value, argument))):
        if one.find(exp.Column) and not one.is_star and not isinstance(one, exp.Distinct | exp.Predicate):
            yield f"({block.sql(one)}) IS NOT NULL"
            traced = block.traced(one)[1]
            if isinstance(call, _SUMS) and any(n.is_number and not n.to_py() for n in traced.find_all(exp.Literal)):
                yield f"({block.sql(one)}) <> 0"


def _partition(block: Block, call: exp.Expr) -> list[exp.Expr]:
    if (window := window_of(call)) is None:
        return block.groups
    named = [one for one in block.select.args.get("windows") or () if one.name.lower() == window.alias.lower()]
    return [part for one in (window, *named) for part in one.args.get("partition_by") or ()]


def _through_unions(block: Block) -> Iterator[Block]:
    """The block again for each branch of a UNION ALL that it reads, since a branch may bring repeats of its own."""
    for source in block.sources.values() if block.aggregates else ():
        query = source.query
        if not isinstance(query, exp.Union) or query.args.get("limit") or query.args.get("by_name"):
            continue
        if any(one.args.get("distinct") or one.key != "union" for one in query.find_all(exp.SetOperation)):
            continue
        for branch in branches(query):
            if len(branch.selects) == len(query.selects):
                copy, branch = block.copy(), branch.copy()
                name_outputs(branch, query.named_selects)
                copy.sources[source.alias].node.replace(branch.subquery(exp.to_identifier(source.alias, quoted=True)))
                variant = Block(block.statement, copy.select, block.inherited)
                inner = Block(block.statement, branch)
                if inner.passes_rows and (inner.joins or any(one.query for one in inner.sources.values())):
                    yield variant


def _argument(call: exp.Expr) -> exp.Expr | None:
    if isinstance(call.parent, exp.WithinGroup):
        ordered: exp.Expr = call.parent.expression.expressions[0].this
        return ordered
    if not isinstance(call, exp.Func):
        return None
    argument = call.expressions[0] if isinstance(call, exp.Anonymous) and call.expressions else call.this
    return argument.unnest() if isinstance(argument, exp.Expr) else None


def _terms(value: exp.Expr) -> list[exp.Expr]:
    """The parts of a sum, each of which may come from other rows. A difference of dates is one part."""
    value = value.unnest()
    if isinstance(value, exp.Add | exp.Sub) and not _is_dated(value):
        return [*_terms(value.this), *_terms(value.expression)]
    return [value]


def _is_dated(value: exp.Expr) -> bool:
    names = (word for column in value.find_all(exp.Column) for word in words(column.name))
    return any(word in ("date", "at", "on", "time", "day", "year", "start", "end") for word in names)


def _is_shared_out(block: Block, term: exp.Expr) -> bool:
    """Whether a value is divided by one from elsewhere, which is how a total is spread over its repeats."""
    inner, term = block.traced(term)
    return any(inner.aliases(one.expression) - inner.aliases(one.this) for one in term.find_all(exp.Div))


def _is_baseline(block: Block, owner: Source) -> bool:
    """Whether a term may be what each row is measured against, such as a mean or the row of its manager."""
    return owner.table is None or sum(one.table is owner.table for one in block.sources.values()) > 1


def _is_per_use(block: Block, columns: Sequence[exp.Column], is_term: bool, is_sum: bool) -> bool:
    """Whether the value describes something that is looked up, and may be wanted once for each use."""
    for column in columns:
        inner, traced = block.traced(column)
        name, source = " ".join(words(traced.name)), inner.source(traced)
        if (is_sum and not _PER_USE.search(name)) or _PER_ROW.search(name):
            return False
        if not (is_term or re.match(r"unit|list", name) or (source and source.join)):
            return False
        if source and _is_detail(inner, source):
            return False
    return True


def _is_detail(block: Block, source: Source) -> bool:
    """Whether several of a table's rows hang on the one key that joins it, so that it is not looked up."""
    tests = [*block.where, *(one for join in block.joins for one in conjuncts(join.args.get("on")))]
    joining = [one for one in tests if source.alias in block.aliases(one) and len(block.aliases(one)) > 1]
    ends = (end for link in block.links(joining) for end in (link.near, link.far) if end.table == source.alias)
    key = next(ends, None) if len(joining) == 1 and source.table else None
    if key is None or grain.is_unique(block, key) or words(key.name) in (["id"], [*words(source.name), "id"]):
        return False
    name = block.sql(key)
    found = block.meter.measure(
        block.rows_of(source), keyed_rows=f"count({name})", key_values=f"count(DISTINCT {name})"
    )
    return bool(found and found["keyed_rows"] > found["key_values"])


def _counts_rows(call: exp.Expr) -> bool:
    is_plain = not window_of(call) and not isinstance(call.parent, exp.Filter)
    return isinstance(call, exp.Count) and is_plain and (call.this is None or call.this.key in ("star", "literal"))


def _counts_group(block: Block, call: exp.Expr, kept: Source) -> bool:
    return isinstance(call, exp.Count) and block.source(call.this) is kept and call.this in block.groups


def _label(call: exp.Expr) -> list[str]:
    """What the name of a count says that it counts."""
    name = call.parent.args["alias"] if isinstance(call.parent, exp.Alias) else None
    written = name.meta.get("written", (name.name,))[0] if name else ""
    return [word for word in words(written) if word not in _FILLERS]


def _repeated(found: Measured, name: Source | str) -> str:
    joined, own = found["joined_rows"], found["own_rows"]
    times = f" ({joined / own:.1f} times each, on average)" if joined >= 1.1 * own else ""
    return f"A join repeats {counted(own, name)} as {joined:,} rows{times}"
