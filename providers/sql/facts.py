"""Reads the facts of a statement from its tree. Imported only in the parser's children."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from agent.sql.facts import (
    OutputColumn,
    ResultColumns,
    RowLimit,
    SortKey,
    StatementFacts,
    unparsed,
)
from agent.sql.scanner import Lexicon, Malformed, scan
from providers.sql.columns import output_columns, with_chosen_constants
from providers.sql.conditions import conditions_in, filters_in, name_of, names_in
from providers.sql.grain import Grain
from providers.sql.parsing import statements_in, tables_in

_DESCRIBING = frozenset({"SHOW", "PRAGMA", "DESCRIBE", "DESC", "EXPLAIN", "TABLE"})


def facts_of(
    sql: str,
    parser: str,
    lexicon: Lexicon,
    fields: Sequence[str],
    row_count: int,
    results: ResultColumns | None = None,
    only_row: Sequence[object] = (),
) -> StatementFacts:
    """The facts of a statement that returned these fields and this many rows, or just `only_row`."""
    try:
        tokens = list(scan(sql, lexicon, comments=True))
    except Malformed:
        return unparsed(len(fields))
    for token in tokens:  # sqlglot does not end every comment where the server does
        if token.kind == "comment":
            sql = sql[: token.start] + " " * len(token.text) + sql[token.end :]
    keys = [token.key for token in tokens if token.kind != "comment" and token.key != ";"]
    if keys and keys[0] in _DESCRIBING and (keys[0] == "EXPLAIN" or not {"SELECT", "VALUES", "LIMIT"} & set(keys)):
        return StatementFacts((OutputColumn(),) * len(fields))  # the engine chooses every column
    match statements_in(sql, parser):
        case [exp.Query() | exp.Values() | exp.Summarize() | exp.Pivot() as tree]:
            limits, grain = tuple(_limits(tree)), Grain(tree, results or {})
            return StatementFacts(
                columns=with_chosen_constants(output_columns(tree, fields, results or {}), tree, only_row),
                filters=tuple(filters_in(tree)),
                order=tuple(_order(tree, fields)),
                limits=limits,
                is_cut=any(_cuts(limit, row_count) for limit in limits),
                aggregates=any(map(_is_aggregate, tree.find_all(exp.Func))),
                has_having=bool(tree.find(exp.Having, exp.Qualify)),
                has_arithmetic=any(map(_is_arithmetic, tree.walk())),
                tables=tables_in(tree),
                conditions=conditions_in(tree),
                sources=_sources(tree, fields),
                uneven=_uneven(tree, fields),
                has_subtotals=bool(tree.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Union)),
                merges_rows=grain.merges_rows,
                repeats_rows=grain.repeats_rows,
                per=grain.per(fields),
            )
    return unparsed(len(fields))


def _is_aggregate(call: exp.Func) -> bool:
    return isinstance(call, exp.AggFunc) or name_of(call) == "total"


def _is_arithmetic(node: exp.Expr) -> bool:
    is_difference = isinstance(node, exp.Func) and (name_of(node).endswith("diff") or name_of(node) == "age")
    return is_difference or isinstance(node, exp.Sub | exp.Mul | exp.Div | exp.IntDiv)


def _sources(tree: exp.Expr, fields: Sequence[str]) -> tuple[str, ...]:
    items = tree.selects if isinstance(tree, exp.Query) and not tree.is_star else []
    return tuple(names_in(item.unalias()) for item in items) if len(items) == len(fields) else ()


def _uneven(tree: exp.Expr, fields: Sequence[str]) -> tuple[str, ...]:
    names: set[str] = set()

    def is_uneven(item: exp.Expr) -> bool:
        inherits = any(column.name.lower() in names for column in item.find_all(exp.Column))
        return inherits or any(_folds_unevenly(call) for call in item.find_all(exp.Func) if _is_aggregate(call))

    aliases = list(tree.find_all(exp.Alias))
    while more := {alias.alias.lower() for alias in aliases if alias.alias.lower() not in names and is_uneven(alias)}:
        names |= more
    items = tree.selects if isinstance(tree, exp.Query) and not tree.is_star else []
    if len(items) != len(fields):
        return tuple(field for field in fields if field.lower() in names)
    return tuple(field for field, item in zip(fields, items, strict=True) if is_uneven(item))


def _folds_unevenly(call: exp.Func) -> bool:
    if isinstance(call.parent, exp.Window):
        return bool(call.parent.args.get("order") or call.parent.alias)
    skips_equals = isinstance(call, exp.Sum | exp.Avg) and isinstance(call.this, exp.Distinct)
    skips_value = isinstance(call.this, exp.Nullif) and bool(call.this.expression.name.strip())
    has_test = isinstance(call.parent, exp.Filter) or bool(call.find(exp.Case, exp.If, exp.Predicate, exp.CountIf))
    return skips_equals or skips_value or has_test


def _outermost(tree: exp.Expr) -> list[exp.Expr]:
    """The statement, and the query inside any parentheses that wrap all of it."""
    return [tree, *_outermost(tree.this)] if isinstance(tree, exp.Subquery) else [tree]


def _order(tree: exp.Expr, fields: Sequence[str]) -> Iterator[SortKey]:
    query = next((query for query in _outermost(tree) if query.args.get("order")), None)
    if query is None:
        return
    names = [field.lower() for field in fields]
    items = query.selects if isinstance(query, exp.Query) and not query.is_star else []
    selected = [_folded(item.unalias()) for item in items] if len(items) == len(fields) else []
    for ordered in query.args["order"].expressions:
        term, descending = _folded(ordered.this), bool(ordered.args.get("desc"))
        if term.is_int and 1 <= int(term.to_py()) <= len(fields):
            yield SortKey(int(term.to_py()) - 1, descending)
        elif isinstance(term, exp.Column) and not term.table and term.name in names:
            yield SortKey(names.index(term.name), descending)
        elif isinstance(term, exp.Var | exp.Column) and term.name.lower() == "all":
            yield from (SortKey(column, descending) for column in range(len(fields)))
        else:
            yield SortKey(selected.index(term) if term in selected else None, descending)


def _folded(node: exp.Expr) -> exp.Expr:
    return node.transform(
        lambda part: exp.to_identifier(part.name.lower(), quoted=False) if isinstance(part, exp.Identifier) else part
    )


def _limits(tree: exp.Expr) -> Iterator[RowLimit]:
    for query in tree.find_all(exp.Query, exp.Table):
        limit, offset = query.args.get("limit"), query.args.get("offset")
        is_outermost = any(query is outer for outer in _outermost(tree))
        if query.args.get("sample"):
            yield RowLimit(None, None, is_outermost)
        if limit or offset:
            options = limit and limit.args.get("limit_options")
            is_share = options and options.args.get("percent")
            rows = _whole(limit.args.get("count") or limit.expression) if limit and not is_share else None
            yield RowLimit(rows, _whole(offset.expression) if offset else 0, is_outermost)


def _whole(node: exp.Expr | None) -> int | None:
    return int(node.unnest().to_py()) if node and node.unnest().is_int else None


def _cuts(limit: RowLimit, row_count: int) -> bool:
    if limit.rows is None:
        return True
    if limit.is_outermost:  # WITH TIES may pass its limit
        return limit.offset != 0 or row_count >= limit.rows >= 0
    return row_count == limit.rows
