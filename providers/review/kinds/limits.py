"""Limits that leave the choice of rows to the engine."""

from collections.abc import Iterator

from sqlglot import exp

from providers.review import grain
from providers.review.block import Block, branches, conjuncts, free_columns, limit_of, whole_number
from providers.review.case import Finding
from providers.review.measuring import caveat
from providers.review.wording import counted, shown


def limits(block: Block) -> Iterator[Finding]:
    for query in _limited(block):
        limit, offset = limit_of(query), query.args.get("offset")
        skipped = whole_number(offset.expression) if offset else 0
        count = block.statement.case.row_count
        if limit is None or skipped is None or isinstance(query.parent, exp.Exists):
            continue
        if query is block.statement.tree and count is not None and count < limit and not skipped:
            continue
        keys = [one.this.unnest() for one in query.args["order"].expressions] if query.args.get("order") else []
        if query is block.select and _is_decided(block, keys):
            continue
        if query is block.select and block.correlations and block.is_exact and block.passes_rows and keys:
            partition = ", ".join(block.sql(link.near) for link in block.correlations)
            window = f"OVER (PARTITION BY {partition} {block.sql(query.args['order']).strip()})"
            yield from _ties_in_groups(block, window, skipped + limit, "the limit")
        elif free_columns(query):
            block.statement.gaps.append("A limit in a subquery that reads the query around it was not examined.")
        elif keys:
            for place in filter(None, (skipped, skipped + limit)):
                yield from _tie(block, query, keys, place)
        else:
            found = block.meter.measure(
                _rows_at(block, query, [], skipped + limit, 1), further_rows=block.meter.count()
            )
            if found and found["further_rows"]:
                detail = f"The limit keeps {counted(limit)} of more and has no ORDER BY, so the engine picks which."
                yield caveat("unordered-limit", detail, found)


def _limited(block: Block) -> Iterator[exp.Query]:
    """The block's query, and the set operations that begin with it."""
    query: exp.Expr | None = block.select
    while isinstance(query, exp.Query) and branches(query)[0] is block.select:
        if not isinstance(query, exp.Subquery):
            yield query
        query = query.parent


def _is_decided(block: Block, keys: list[exp.Expr]) -> bool:
    """Whether rows that tie on these keys cannot differ."""
    if any(key.find(exp.Rand) for key in keys) or all(one.unalias().unnest() in keys for one in block.select.selects):
        return True
    held = grain.fixed(block, keys)
    if block.is_grouped:
        return all(group in keys or block.aliases(group) <= held for group in block.groups)
    return held == block.sources.keys()


def _tie(block: Block, query: exp.Query, keys: list[exp.Expr], place: int) -> Iterator[Finding]:
    if query is not block.select and {key.name for key in keys} >= set(query.named_selects):
        return
    names = ", ".join(f"k{n}" for n in range(len(keys)))
    edge = _rows_at(block, query, keys, place - 1, 2)
    rows = f"FROM (SELECT {block.meter.count()} AS n {edge} GROUP BY {names}) AS ties"
    found = block.meter.measure(rows, equal_rows="max(n)")
    if found and found["equal_rows"] > 1:
        detail = (
            f"Rows {place:,} and {place + 1:,} tie on {', '.join(shown(block, key) for key in keys)}, and the limit "
            "keeps only one of them."
        )
        yield caveat("tie-cut", detail, found)


def _rows_at(block: Block, query: exp.Query, keys: list[exp.Expr], skipped: int, count: int) -> str:
    """The sort keys of a few rows of the query, found as the query finds its own."""
    added = [exp.alias_(key, f"k{n}") for n, key in enumerate(keys)] or [exp.alias_(exp.Literal.number(1), "k0")]
    if isinstance(query, exp.Select):
        select = query.copy()
        kept = [one.unalias() for one in select.selects] if select.args.get("distinct") else []
        select.set("expressions", [*(exp.alias_(one, f"kept{n}") for n, one in enumerate(kept)), *added])
    else:
        whole = query.copy()
        order = whole.args.get("order")
        for key in ("order", "limit", "offset"):
            whole.set(key, None)
        select = exp.select(*added).from_(whole.subquery("united"))
        select.set("order", order)
    select.set("offset", exp.Offset(expression=exp.Literal.number(skipped)) if skipped else None)
    return f"FROM ({block.sql(select.limit(count))}) AS edge"


def nulls_first(block: Block) -> Iterator[Finding]:
    """A top few that begins with rows that have no value."""
    first = block.order[0] if block.order and block.limit and not block.is_correlated else None
    if first is None or not first.args.get("nulls_first") or isinstance(first.this, exp.Count):
        return
    if not any(block.may_be_null(one) for one in first.this.find_all(exp.Column) if block.source(one)):
        return
    rows = _rows_at(block, block.select, [first.this], 0, block.limit or 1)
    found = block.meter.measure(rows, null_rows=block.meter.count("k0 IS NULL"))
    if found and found["null_rows"]:
        detail = (
            f"Nulls sort first here, so the limit keeps {counted(found['null_rows'])} with no "
            f"{shown(block, first.this)}. To rank only values, leave the nulls out."
        )
        yield caveat("null-trap", detail, found)


def numbered_ties(block: Block) -> Iterator[Finding]:
    """row_number() <= n is a limit for each partition."""
    for condition in (*block.where, *conjuncts(block.select.args.get("qualify"))):
        if not isinstance(condition, exp.EQ | exp.LTE | exp.LT) or not (last := whole_number(condition.expression)):
            continue
        inner, window = block.traced(condition.this)
        if not (isinstance(window, exp.Window) and isinstance(window.this, exp.RowNumber) and window.args.get("order")):
            continue
        keys = [*(window.args.get("partition_by") or ()), *(one.this for one in window.args["order"].expressions)]
        if _is_decided(inner, keys) or inner.is_correlated:
            continue
        unfiltered, over = inner.copy(), block.sql(window).partition(" ")[2]
        unfiltered.select.set("qualify", None)
        yield from _ties_in_groups(unfiltered, over, last - isinstance(condition, exp.LT), "row_number()")


def distinct_on(block: Block) -> Iterator[Finding]:
    """DISTINCT ON is a limit of one for each partition."""
    on = block.select.args["distinct"].args.get("on") if block.select.args.get("distinct") else None
    keys = list(on.expressions or [on.unnest()]) if on else []
    if not keys or _is_decided(block, [*keys, *(one.this.unnest() for one in block.order)]):
        return
    every, partition = block.copy(), ", ".join(map(block.sql, keys))
    every.select.set("distinct", None)
    order = ", ".join(map(block.sql, block.order)) or partition
    yield from _ties_in_groups(every, f"OVER (PARTITION BY {partition} ORDER BY {order})", 1, "DISTINCT ON")


def _ties_in_groups(block: Block, over: str, last: int, what: str) -> Iterator[Finding]:
    rows = block.results(place=f"row_number() {over}", shared_place=f"rank() {over}")
    found = block.meter.measure(rows, cut_ties=block.meter.count(f"place = {last + 1} AND shared_place <= {last}"))
    if found and found["cut_ties"]:
        detail = (
            f"In {counted(found['cut_ties'], 'group')}, rows {last:,} and {last + 1:,} tie, and {what} keeps only "
            "one of them. rank() would keep both."
        )
        yield caveat("tie-cut", detail, found)
