"""What one row of a block stands for: which sources a join can repeat, and how to tell their rows apart."""

from collections.abc import Iterable, Iterator, Sequence

from sqlglot import exp

from providers.review.block import Block, Source, conjuncts, free_columns, is_inner, within
from providers.review.statement import Unreadable


def keys(block: Block, source: Source) -> list[tuple[str, ...]]:
    """Sets of columns that no two of the source's rows share. An empty one means that it has at most one row."""
    if source.table and not source.query:
        indexed = (index.columns for index in source.table.indexes if index.unique and not index.partial)
        return [key for key in (source.table.primary_key, *indexed) if key]
    if (inner := block.inner(source)) is None:
        return []
    names = {one.unalias().unnest(): one.alias_or_name for one in inner.select.selects}
    if inner.limit == 1 or (inner.is_grouped and not inner.select.args.get("group")):
        return [] if inner.is_correlated else [()]
    if inner.is_grouped:
        is_plain = not inner.select.args["group"].find(exp.Rollup, exp.Cube, exp.GroupingSets)
        return [tuple(names[one] for one in inner.groups)] if is_plain and set(inner.groups) <= names.keys() else []
    if inner.select.args.get("distinct"):
        return [tuple(names.values())]
    if inner.find(exp.Explode, exp.Unnest, exp.GenerateSeries):
        return []
    candidates = [[one.column(name) for name in key] for one in inner.sources.values() for key in keys(inner, one)]
    return [
        tuple(names[column] for column in key)
        for key in candidates
        if set(key) <= names.keys() and fixed(inner, key) == inner.sources.keys()
    ]


def fixed(block: Block, known: Iterable[exp.Expr], aliases: Iterable[str] = ()) -> set[str]:
    """The sources that keys hold to one row, once these expressions and the rows of these sources are given."""
    values, found = {one.unnest() for one in known}, set(aliases)
    steps: list[tuple[exp.Expr, exp.Expr]] = []
    outer = [(one, join) for join in block.joins if join.side == "LEFT" for one in conjuncts(join.args.get("on"))]
    for condition, join in [*((one, None) for one in block.conditions), *outer]:
        if isinstance(condition, exp.EQ):
            a, b = condition.this.unnest(), condition.expression.unnest()
            steps += [
                (x, y) for x, y in ((a, b), (b, a)) if join is None or join.this.alias in block.aliases(condition)
            ]
    if any(not is_inner(join) and (join.side != "LEFT" or join.method) for join in block.joins):
        steps = []
    all_keys = {alias: keys(block, source) for alias, source in block.sources.items()}

    def is_known(node: exp.Expr) -> bool:
        columns = [node] if isinstance(node, exp.Column) else free_columns(node)
        return node in values or all(c in values or c.table in found or not block.source(c) for c in columns)

    while True:
        size = len(values) + len(found)
        values |= {
            target for given, target in steps if block.aliases(given) or _is_sure(block, target) if is_known(given)
        }
        for alias, source in block.sources.items():
            if any(all(source.column(name) in values for name in key) for key in all_keys[alias]):
                found.add(alias)
            if alias in found and isinstance(source.node, exp.Unnest):  # an item belongs to one row
                found |= block.aliases(source.node) & block.sources.keys()
        if size == len(values) + len(found):
            return found


def _is_sure(block: Block, column: exp.Expr) -> bool:
    """False for `a.id = 5` in the ON of a left join to b, which holds a to nothing."""
    source = block.source(column)
    is_own = source and source.join and column.find_ancestor(exp.Join) is source.join
    return bool(is_own) or any(column in (one.this, one.expression) for one in block.conditions)


def is_unique(block: Block, column: exp.Column) -> bool:
    return any(set(key) <= {column.name} for key in keys(block, block.sources[column.table]))


def value_columns(node: exp.Expr) -> Iterator[exp.Column]:
    """The columns that an expression takes its value from, without those that only choose between values."""
    if isinstance(node, exp.Column):
        yield node
    elif isinstance(node, exp.Query):
        yield from free_columns(node)
    elif not isinstance(node, exp.Predicate):
        for part in node.iter_expressions():
            if not (isinstance(node, exp.Case | exp.If) and part.arg_key == "this"):
                yield from value_columns(part)


def beneath(block: Block, source: Source, columns: Sequence[exp.Column]) -> tuple[Block, list[exp.Column]] | None:
    """The block and the columns that these columns of a source are made from, if it passes its rows through."""
    inner = block.inner(source)
    outputs = [inner.output(column.name) for column in columns] if inner and inner.passes_rows else [None]
    if any(one is None or any(isinstance(part, exp.Window | exp.Explode) for part in within(one)) for one in outputs):
        return None
    found = [column for output in outputs if output for column in value_columns(output)]
    return (inner, found) if inner and found and all(map(inner.source, found)) else None


def _by_source(block: Block, columns: Sequence[exp.Column]) -> dict[Source, list[exp.Column]]:
    owners = dict.fromkeys(block.sources[column.table] for column in columns)
    return {source: [column for column in columns if column.table == source.alias] for source in owners}


def owners(block: Block, columns: Sequence[exp.Column]) -> list[Source]:
    """The innermost sources whose rows hold these columns."""
    found = []
    for source, own in _by_source(block, columns).items():
        below = beneath(block, source, own)
        found += owners(*below) if below else [source]
    return found


def can_repeat(block: Block, columns: Sequence[exp.Column], groups: Sequence[exp.Expr]) -> bool:
    """False where keys show that no group holds the same row of these columns' sources twice."""
    by_source = _by_source(block, columns)
    if fixed(block, groups, (source.alias for source in by_source)) != block.sources.keys():
        return True
    return any((below := beneath(block, source, own)) and can_repeat(*below, ()) for source, own in by_source.items())


def row_ids(block: Block, columns: Sequence[exp.Column]) -> list[exp.Column]:
    """Columns that tell apart the rows that hold these columns. Adds them to the tree, so `block` must be a copy."""
    return [one for source, own in _by_source(block, columns).items() for one in _ids(block, source, own)]


def source_ids(block: Block, source: Source) -> list[exp.Column]:
    """As `row_ids`, for the rows of the source itself."""
    table, alias = source.table, exp.to_identifier(source.alias, quoted=True)
    for key in keys(block, source) if table and not source.query else ():
        columns = [source.column(name) for name in key]
        is_required = table and (
            key == table.primary_key or all(not c.nullable for c in table.columns if c.name in key)
        )
        if is_required and all(block.origin(column) and not block.is_masked(column) for column in columns):
            return columns
    if free_columns(source.node):
        raise Unreadable(f"The rows of {source.name} could not be told apart.")
    used = [column for column in block.select.find_all(exp.Column) if column.table == source.alias]
    used += [column for one in block.inherited for column in one.find_all(exp.Column) if column.table == source.alias]
    known = {column.name for column in table.columns} if table else {column.name for column in used}
    passed = [block.sql(source.column(name)) for name in sorted({column.name for column in used} & known)]
    numbered = ", ".join([*passed, f"row_number() OVER ({block.habits.any_order}) AS {block.sql(_ROW)}"])
    # Numbering keeps the engine from applying the conditions early, so they are applied here.
    narrowing = [] if source.is_optional else block.narrowing(source)
    where = " WHERE " + " AND ".join(narrowing) if narrowing else ""
    query = exp.Var(this=f"(SELECT {numbered} FROM {block.sql(source.node)}{where})")
    # Not a Subquery, which some of sqlglot's writers look inside.
    source.node.replace(exp.Table(this=query, alias=exp.TableAlias(this=alias)))
    return [source.column(_ROW.name)]


_ROW = exp.to_identifier("row id", quoted=True)


def _ids(block: Block, source: Source, columns: Sequence[exp.Column]) -> list[exp.Column]:
    below = beneath(block, source, columns)
    if below is None:
        return source_ids(block, source)
    inner = below[0].copy()
    ids = row_ids(inner, below[1])
    names = [f"row id {number}" for number in range(len(ids))]
    inner.select.select(*(exp.alias_(one, name, quoted=True) for one, name in zip(ids, names, strict=True)), copy=False)
    source.node.replace(inner.select.subquery(exp.to_identifier(source.alias, quoted=True), copy=False))
    return [source.column(name) for name in names]
