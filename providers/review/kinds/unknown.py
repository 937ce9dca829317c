"""Forms that no check understands. Each leaves a gap, so that a review is never clear for want of a check."""

import re
from collections.abc import Iterator

from sqlglot import exp

from providers.review.block import Block, has_aggregate, is_aggregate, window_of, within
from providers.review.case import Finding
from providers.review.measuring import caveat
from providers.review.wording import shown

_CLAUSES = frozenset(
    {"expressions", "distinct", "from_", "joins", "where", "group", "having", "windows", "qualify", "order"}
    | {"limit", "offset", "with_", "hint", "options", "operation_modifiers"}  # the last three only steer the planner
)
_JOIN_KINDS = ("", "INNER", "OUTER", "CROSS", "STRAIGHT_JOIN", "SEMI", "ANTI")
NAMED_ONLY = (exp.Anonymous, exp.AnonymousAggFunc, exp.ParameterizedAgg)
"""Calls of which the parser knows only the name."""
_ROW_MAKERS = (exp.Explode, exp.ExplodingGenerateSeries, exp.Unnest)


def unknown_forms(block: Block) -> Iterator[Finding]:
    block.statement.gaps += [f"The reviewer does not understand {form}." for form in _forms(block)]
    yield from ()


def _forms(block: Block) -> Iterator[str]:
    select = block.select
    for key in (key for key, value in select.args.items() if value and key not in _CLAUSES):
        yield f"the {key.strip('_').upper()} clause"
    for join in block.joins:
        if join.kind not in _JOIN_KINDS or join.method not in ("", "NATURAL"):
            yield f"a join of the kind {join.method or join.kind}"
        elif join.side not in ("", "LEFT", "RIGHT", "FULL"):
            yield f"a join of the kind {join.side}"
    if any(select.args[key].expressions for key in ("limit", "offset") if select.args.get(key)):
        yield "LIMIT BY"
    if any(one.args.get("with_fill") for one in block.order):
        yield "WITH FILL"
    for source in block.sources.values():
        if source.table and source.table.spelling in block.statement.unread_views:
            yield f"the definition of the view {source.name}"
    for call in block.find(*NAMED_ONLY):
        if _is_unknown(block, call):
            yield f"the function {call.name[:60]}"
    makers = [one for one in select.selects if any(_makes_rows(part) for part in within(one))]
    repeated = [one for one in select.selects if one not in makers and one.find(exp.Column) and block.is_used(one)]
    if makers and (block.aggregates or (repeated and not block.is_root)):
        yield "a function that makes rows in a select list"


def _makes_rows(node: exp.Expr) -> bool:
    return isinstance(node, _ROW_MAKERS) and not isinstance(node.parent, exp.In)


def _is_unknown(block: Block, call: exp.Expr) -> bool:
    """Whether it could fold rows, make rows or estimate. In most places, only a function of one row can stand."""
    if not isinstance(call, exp.Anonymous):
        return True
    if is_aggregate(call) or re.fullmatch(block.habits.plain_functions, call.name, re.IGNORECASE):
        return False
    if window_of(call):
        return True
    part: exp.Expr = call
    while part.parent is not None and part is not block.select:
        is_folded = is_aggregate(part) and not window_of(part)
        if is_folded or part in block.groups or isinstance(part, exp.Where | exp.Join | exp.From):
            return False
        part = part.parent
    return not has_aggregate(call) and bool(call.find(exp.Column, exp.Star))


def estimates(block: Block) -> Iterator[Finding]:
    for call in block.find(exp.Func):
        if (call.name if isinstance(call, NAMED_ONLY) else call.key).lower().startswith("approx"):
            yield estimate(block, call)


def estimate(block: Block, call: exp.Expr) -> Finding:
    return caveat("approximate", f"{shown(block, call)} is an estimate, which can differ from the exact figure.")
