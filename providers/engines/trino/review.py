"""Checks for what is wrong by Trino's own rules, where another engine would give the expected answer."""

from collections.abc import Iterator

from sqlglot import exp

from providers.review import grain
from providers.review.block import Block, whole_number, window_of
from providers.review.case import Finding
from providers.review.kinds import numbers
from providers.review.measuring import error
from providers.review.rules import Rules
from providers.review.types import is_float, is_integer, is_temporal
from providers.review.wording import agree, counted, shown

# Rounding to the cent is expected, so a doubt needs a larger share of the value to be lost.
_LOST = "abs(unrounded - cut) > 0.005 * abs(unrounded)"


def rounded_quotients(block: Block) -> Iterator[Finding]:
    """A quotient or a mean of decimals keeps only their scale: `1.0 / 30` is 0.0. The probe finds the integers that
    the shared check cannot tell from their form, too."""
    for node in block.find(exp.Div):
        is_whole = numbers.is_whole(block, node.this) and numbers.is_whole(block, node.expression)
        if not is_whole and not numbers.is_meant(block, node) and _may_be_cut(block, node):
            top, bottom = f"({block.sql(node.this)})", f"nullif({block.sql(node.expression)}, 0)"  # it may be guarded
            yield from _rounded(block, node, f"{top} / {bottom}", f"CAST({top} AS DOUBLE) / {bottom}")
    for call in block.aggregates:
        if isinstance(call, exp.Avg) and _may_be_cut(block, call) and not _is_of_integers(block, call):
            whole = window_of(call) or (call.parent if isinstance(call.parent, exp.Filter) else call)
            exact_mean = whole.copy()
            value = next(one for one in exact_mean.dfs() if one == call).this
            value = value.expressions[0] if isinstance(value, exp.Distinct) else value
            value.replace(exp.cast(value.copy(), "DOUBLE"))
            yield from _rounded(block, whole, block.sql(whole), block.sql(exact_mean))


def _rounded(block: Block, node: exp.Expr, given: str, exact: str) -> Iterator[Finding]:
    if not block.aliases(node) <= block.sources.keys():
        block.statement.gaps.append("A division that reads the query around it was not examined.")
        return
    cut, outer, count = f"CAST({given} AS DOUBLE)", numbers.around(node), block.meter.count
    if isinstance(outer, exp.Round):
        exact = f"round({exact}, {whole_number(outer.args.get('decimals')) or 0})"
        cut = f"round({cut}, {whole_number(outer.args.get('decimals')) or 0})"
    rows = numbers.values_at(block, node, cut=cut, unrounded=exact)
    found = block.meter.measure(rows, cut_values=count(_LOST), cut_to_zero=count(f"{_LOST} AND cut = 0"))
    if found and (lost := found["cut_values"]):
        detail = (
            f"{shown(block, node)} keeps only the decimal places of its operands, so {counted(lost, 'value')} "
            f"{agree(lost, 'is', 'are')} off by over 0.5%. Multiply by 1e0 first."
        )
        is_scaled = numbers.wants_fraction(node) and not isinstance(outer, exp.Round)
        yield error("integer-division", detail, found, is_certain=is_scaled or found["cut_to_zero"] == lost)


def _may_be_cut(block: Block, node: exp.Expr) -> bool:
    """False for a floating-point number, an interval, a constant, and what only a lambda can work out."""
    if not node.find(exp.Column, exp.Count) or node.find_ancestor(exp.Lambda) or node.find(exp.Interval):
        return False
    spans = (side for one in node.find_all(exp.Sub) for side in one.iter_expressions())
    ends = (block.origin(side.this if isinstance(side, exp.Min | exp.Max) else side) for side in spans)
    return not any(one and is_temporal(one.column) for one in ends) and not _is_floating(block, node)


def _is_floating(block: Block, node: exp.Expr) -> bool:
    block, node = block.traced(node)
    if isinstance(node, exp.Column):
        return bool((origin := block.origin(node)) and is_float(origin.column))
    if isinstance(node, exp.Cast):
        return node.to.is_type("double", "float")
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return any(_is_floating(block, part) for part in node.iter_expressions())
    if isinstance(node, exp.Sum | exp.Avg | exp.Min | exp.Max | exp.Nullif | exp.Filter | exp.Window):
        return _is_floating(block, node.this)
    return node.is_number and "e" in node.name.lower()


def _is_of_integers(block: Block, mean: exp.Avg) -> bool:
    """Their mean is a double."""
    has_decimal = mean.find(exp.Cast) or any(one.is_number and not one.is_int for one in mean.find_all(exp.Literal))
    origins = [block.origin(one) for one in grain.value_columns(mean)]
    return not has_decimal and all(one and is_integer(one.column) for one in origins)


RULES = Rules(checks=(rounded_quotients,))
