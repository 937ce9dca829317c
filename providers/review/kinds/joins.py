"""Joins that lose rows, or that match the wrong columns."""

from collections.abc import Iterator

from sqlglot import exp

from providers.review import grain
from providers.review.block import Block, Link, Origin, Source, conjuncts, free_columns, has_aggregate, is_inner, within
from providers.review.case import Finding
from providers.review.kinds.repeats import keeps_largest
from providers.review.measuring import SAMPLE, Measured, caveat, error
from providers.review.wording import agree, counted, noun, shown, words

_KEY_WORDS = (["id"], ["key"], ["code"], ["no"], ["number"])


def unmatched_rows(block: Block) -> Iterator[Finding]:
    pairs: dict[frozenset[str], list[Link]] = {}
    for link in block.links(block.conditions):
        pairs.setdefault(frozenset((link.near.table, link.far.table)), []).append(link)
    for links in pairs.values():
        first = _towards_parent(block, links[0])
        links = [link if link.near.table == first.near.table else link.reversed() for link in links]
        child, parent = block.sources[first.near.table], block.sources[first.far.table]
        if not (_is_sure_to_match(block, first) or _only_tests(block)):
            yield from _unmatched(block, child, parent, links)


def _unmatched(block: Block, source: Source, other: Source, links: list[Link]) -> Iterator[Finding]:
    without = [link.condition for link in links]
    # A join to chosen rows is a filter, and is meant to leave rows out.
    if free_columns(source.node) or block.narrowing(other, without) or not _is_whole(block, other):
        return
    own, theirs = block.rows_of(source, without=without), f"FROM {block.sql(other.node)}"
    rows = _absent(block, [link.near for link in links], own, [link.far for link in links], theirs)
    found = block.meter.measure(rows, unmatched_rows=block.meter.count())
    if found and (count := found["unmatched_rows"]):
        lacking = f"{agree(count, 'has', 'have')} no {'matching ' * (other.table is source.table)}{noun(other)}"
        detail = f"{counted(count, source)} {lacking} and {agree(count, 'is', 'are')} left out."
        yield caveat("rows-dropped", detail, found)


def missing_zeroes(block: Block) -> Iterator[Finding]:
    """A count or sum for each parent has no row for a parent without children."""
    links = [_towards_parent(block, link) for link in block.links(block.conditions)]
    for parent in block.sources.values():
        own = [link for link in links if link.far.table == parent.alias]
        if not own or parent.is_optional or block.is_correlated or not _misses_zeroes(block, parent):
            continue
        child, key, without = block.sources[own[0].near.table], own[0].far, [link.condition for link in own]
        is_filtered = block.narrowing(child, without) or not _is_whole(block, child)
        if is_filtered and not _ranks_smallest(block):
            continue
        rows = _absent(block, [key], block.rows_of(parent, without=without), [key], block.rows())
        found = block.meter.measure(rows, unmatched_rows=block.meter.count())
        if found and (count := found["unmatched_rows"]):
            lacking = noun(child) if len(block.sources) == 2 and not is_filtered else "matching rows"
            detail = (
                f"{counted(count, parent)} {agree(count, 'has', 'have')} no {lacking} and {agree(count, 'is', 'are')} "
                "left out, where a left join would show zero."
            )
            yield caveat("rows-dropped", detail, found)


def empty_arrays(block: Block) -> Iterator[Finding]:
    """A join to an array's items loses the rows whose array has none, and their part of a total."""
    for items in block.sources.values():
        arrays = items.node.expressions if isinstance(items.node, exp.Unnest) and not items.is_optional else []
        owner = block.source(arrays[0]) if len(arrays) == 1 else None
        if owner is None or any(items.alias in block.aliases(one) for one in block.conditions):
            continue
        if not any(block.aliases(call) == {owner.alias} for call in block.aggregates):
            continue
        is_empty = f"coalesce({block.sql(exp.ArraySize(this=arrays[0].copy()))}, 0) = 0"
        found = block.meter.measure(block.rows_of(owner), empty_arrays=block.meter.count(is_empty))
        if found and (count := found["empty_arrays"]):
            detail = (
                f"{counted(count, owner)} {agree(count, 'has', 'have')} nothing in {arrays[0].name} and "
                f"{agree(count, 'is', 'are')} left out."
            )
            yield caveat("rows-dropped", detail, found)


def _absent(block: Block, ours: list[exp.Column], own: str, theirs: list[exp.Column], other: str) -> str:
    """The rows of `own` whose columns are not among those of `other`."""
    near, far = (", ".join(f"{block.sql(one)} AS k{n}" for n, one in enumerate(side)) for side in (ours, theirs))
    on = " AND ".join(f"own.k{n} = other.k{n}" for n in range(len(ours)))
    return f"FROM (SELECT {near} {own}) AS own LEFT JOIN (SELECT {far} {other}) AS other ON {on} WHERE other.k0 IS NULL"


def _is_whole(block: Block, source: Source) -> bool:
    """Whether a source offers all its rows, and not a selection."""
    if source.query is None:
        return source.table is not None
    inner = block.inner(source)
    if inner is None or any(inner.select.args.get(key) for key in ("where", "having", "limit", "qualify")):
        return False
    return not (inner.is_grouped and not inner.groups) and all(_is_whole(inner, one) for one in inner.sources.values())


def _only_tests(block: Block) -> bool:
    return isinstance(block.select.parent, exp.Exists)


def _towards_parent(block: Block, link: Link) -> Link:
    """The link as it leads from the row that refers to the row that is referred to. If unsure, from the earlier."""

    def parenthood(column: exp.Column) -> tuple[bool, bool, int]:
        origin = block.origin(column)
        owns = origin is not None and _owner_by_name(block, origin) == origin.table.name
        is_referred = any(_refers(block, one.near, one.far) for one in (link, link.reversed()) if one.far is column)
        is_stored_key = grain.is_unique(block, column) and block.sources[column.table].query is None
        return (
            is_referred,
            is_stored_key or (owns and not _is_summary(block, column)),
            [*block.sources].index(column.table),
        )

    return link if parenthood(link.far) > parenthood(link.near) else link.reversed()


def _is_summary(block: Block, column: exp.Column) -> bool:
    inner = block.inner(block.sources[column.table])
    return bool(inner and not inner.passes_rows)


def _refers(block: Block, near: exp.Column, far: exp.Column) -> bool:
    a, b = block.origin(near), block.origin(far)
    return bool(a and b and _target(a) == (b.table.spelling, b.column.name))


def _target(origin: Origin) -> tuple[str, str] | None:
    for key in origin.table.foreign_keys:
        for own, theirs in zip(key.columns, key.target_columns, strict=False):
            if own.lower() == origin.column.name.lower():
                return key.target, theirs
    return None


def _is_sure_to_match(block: Block, link: Link) -> bool:
    return block.habits.enforces_references and _refers(block, link.near, link.far) and not block.may_be_null(link.near)


def _misses_zeroes(block: Block, parent: Source) -> bool:
    """Whether the block gives a figure for each parent, and one without children would bear on the answer."""
    if not any(block.aliases(group) == {parent.alias} for group in block.groups) or keeps_largest(block):
        return False
    if not any(isinstance(call, exp.Count | exp.Sum) for call in block.aggregates):
        return False
    return _ranks_smallest(block) or (block.is_root and not block.select.args.get("having"))


def _ranks_smallest(block: Block) -> bool:
    """Whether the smallest groups are singled out, or all the groups are averaged."""
    having = conjuncts(block.select.args.get("having"))
    if any(isinstance(one, exp.LT | exp.LTE) or (one.key == "eq" and one.expression.name == "0") for one in having):
        return True
    if block.order and has_aggregate(block.order[0]) and not block.order[0].args.get("desc"):
        return True
    around = block.select.parent_select
    is_derived = isinstance(block.select.parent, exp.Subquery) and block.select.parent.arg_key == "this"
    return bool(
        around and is_derived and any(isinstance(one, exp.Avg | exp.Min | exp.Median) for one in within(around))
    )


def undone_left_join(block: Block) -> Iterator[Finding]:
    for source in block.sources.values():
        on = conjuncts(source.join.args.get("on")) if source.join and source.join.side == "LEFT" else []
        links = [link if link.near.table == source.alias else link.reversed() for link in block.links(on)]
        link = next((link for link in links if link.near.table == source.alias), None)
        earlier = set(list(block.sources)[: list(block.sources).index(source.alias) + 1])
        undoing = [
            one
            for one in block.where
            if source.alias in block.aliases(one) and block.aliases(one) <= earlier and _rejects_null(one, source)
        ]
        if link is None:
            continue
        copy, place = block.copy(), len(earlier) - 1
        later = [one for one in block.joins[place:] if is_inner(one) and _rejects_null(one.args.get("on"), source)]
        if undoing:
            moved = [one for one in copy.where if one in undoing]
            copy.joins[place - 1].on(*(one.copy() for one in moved), copy=False)
            cause = f"{shown(block, undoing[0])} in WHERE"
            mend = "move the condition into ON"
        elif later:
            moved = []
            for join in copy.joins[later[0].index :]:
                join.args.update({"side": "LEFT", "kind": None} if join.args.get("on") else {})
            cause, mend = f"the inner join to {block.sources[later[0].this.alias].name}", "make that a left join too"
        else:
            continue
        rows = copy.rows(f"{block.sql(link.near)} IS NULL", without=moved)
        found = block.meter.measure(rows, unmatched_rows=block.meter.count())
        if found and (count := found["unmatched_rows"]):
            detail = (
                f"{counted(count, block.sources[link.far.table])} with no matching {noun(source)} "
                f"{agree(count, 'is', 'are')} left out, because {cause} undoes the left join. To keep them, {mend}."
            )
            yield caveat("rows-dropped", detail, found)


def _rejects_null(condition: exp.Expr | None, source: Source) -> bool:
    """Whether a condition is sure to fail, and not on purpose, where the source has no row."""
    if condition is None:
        return False
    condition = condition.unnest()
    if isinstance(condition, exp.Or):
        return _rejects_null(condition.this, source) and _rejects_null(condition.expression, source)
    tolerant = (exp.Is, exp.Coalesce, exp.Case, exp.If, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Exists, exp.Or)
    parts = list(within(condition))
    reads = any(isinstance(part, exp.Column) and part.table == source.alias for part in parts)
    return reads and not any(isinstance(part, tolerant) for part in parts)


def off_key(block: Block) -> Iterator[Finding]:
    outer = [one for join in block.joins if join.side for one in conjuncts(join.args.get("on"))]
    pairs = [_towards_parent(block, link) for link in block.links([*block.conditions, *outer])]
    origins = [(block.origin(link.near), block.origin(link.far)) for link in pairs]
    for node in block.find(exp.In):
        query = node.args["query"].unnest() if node.args.get("query") else None
        if isinstance(query, exp.Select) and len(query.selects) == 1:
            origins.append((block.origin(node.this), Block(block.statement, query).origin(query.selects[0].unalias())))
    for link in block.correlations:
        if around := block.select.parent_select:
            origins.append((block.origin(link.near), Block(block.statement, around).origin(link.far)))
    for near, far in origins:
        if near and far and near != far:
            yield from _off_key(block, near, far)


def _off_key(block: Block, near: Origin, far: Origin) -> Iterator[Finding]:
    declared = _declared_key(block, near), _declared_key(block, far)
    is_declared = any(_target(a) == (b.table.spelling, b.column.name) for a, b in ((near, far), (far, near)))
    if is_declared or (declared[0] and declared[0] == declared[1]):
        return
    ours, theirs = (key or _owner_by_name(block, one) for key, one in zip(declared, (near, far), strict=True))
    # A key that the schema does not declare still shows in the names.
    is_alike = words(near.column.name) == words(far.column.name) and words(near.column.name) not in _KEY_WORDS
    is_named = _owner_by_name(block, near) == far.table.name or _owner_by_name(block, far) == near.table.name
    differ = bool(ours and theirs and ours != theirs and not is_alike and not is_named)
    if (found := _overlap(block, near, far)) is None:
        return
    matched, compared = found["matched_values"], found["compared_values"]
    counts = f"{matched:,} of {counted(compared, 'sampled value')} of {near} {agree(matched, 'is', 'are')} in {far}"
    if differ:
        detail = (
            f"{near} identifies {noun(str(ours), 2)} and {far} identifies {noun(str(theirs), 2)}, yet they are "
            f"matched with each other; {counts}. Join through the columns that refer to each other."
        )
        is_kin = bool(set(words(str(ours))) & set(words(str(theirs))))  # such as user and user_profile
        is_certain = all(declared) and bool(_target(near) or _target(far)) and matched < compared and not is_kin
        yield error("join-off-key", detail, found, is_certain=is_certain)
    elif 3 * matched < compared:
        back = _overlap(block, far, near)
        if back and 3 * back["matched_values"] < back["compared_values"]:
            yield caveat("join-off-key", f"The matched columns hardly overlap: {counts}.", found, back)


def _overlap(block: Block, near: Origin, far: Origin) -> Measured | None:
    name = near.column.spelling
    first = block.meter.first(SAMPLE, f"{name} AS k FROM {near.table.spelling} WHERE {name} IS NOT NULL")
    listed = f"SELECT other.{far.column.spelling} FROM {far.table.spelling} AS other"
    every = block.meter.measure(f"FROM {first} AS own", compared_values="count(DISTINCT k)")
    some = block.meter.measure(f"FROM {first} AS own WHERE own.k IN ({listed})", matched_values="count(DISTINCT k)")
    return every and some and Measured(every.cells | some.cells, every.probes | some.probes, is_partial=False)


def _declared_key(block: Block, origin: Origin) -> str | None:
    """The table whose rows a column identifies, at the end of its foreign keys."""
    seen = set()
    while (target := _target(origin)) and target not in seen:
        seen.add(target)
        table = block.statement.tables.get(target[0])
        column = next((one for one in table.columns if one.name == target[1]), None) if table else None
        if not (table and column):
            return None
        origin = Origin(table, column)
    return origin.table.name if seen or origin.table.primary_key == (origin.column.name,) else None


def _owner_by_name(block: Block, origin: Origin) -> str | None:
    """The table that a name such as `customer_id` points to. A bare `id` points to its own."""
    name = words(origin.column.name)
    if name[-1:] not in _KEY_WORDS:
        return None
    if len(name) == 1 or name[:-1] == words(origin.table.name):
        return origin.table.name if name[-1] == "id" or len(name) > 1 else None
    stem = name[0][:3]
    tables = (table for table in block.statement.case.table_names if table.lower().startswith(stem))
    return min((table for table in tables if words(table) == name[:-1]), default=None)
