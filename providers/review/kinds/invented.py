"""Figures that the statement's own shape makes, whatever the tables hold."""

import re
from collections.abc import Iterator

from sqlglot import exp

from providers.review.block import Block, branches, free_columns, window_of
from providers.review.case import Finding
from providers.review.measuring import error
from providers.review.statement import stored_column
from providers.review.wording import is_result, noun, shown, words

_PAIRS = {"pair", "combination", "combo"}
_ANY_COUNT = {"n", "no", "num", "number", "count", "cnt", "total", "c", "row"}
_NUMERIC = re.compile("int|numeric|decimal|double|real|float", re.IGNORECASE)


def unread_source(block: Block) -> Iterator[Finding]:
    """A source that is joined on nothing and never read only multiplies the rows."""
    calls = [call for call in block.aggregates if isinstance(call, exp.Count | exp.Sum) and not call.find(exp.Distinct)]
    read = {column.table for column in block.select.find_all(exp.Column)}
    unread = [one for one in block.sources.values() if one.alias not in read and not free_columns(one.node)]
    if not (calls and unread and block.joins) or unread[-1].is_optional or any(join.method for join in block.joins):
        return
    found = block.meter.measure(block.rows_of(unread[-1]), own_rows=block.meter.count())
    if found and found["own_rows"] > 1 and not _PAIRS & set(words(_name(calls[0]))):
        detail = (
            f"Nothing ties the {noun(unread[-1], 2)} to the other rows, so {shown(block, calls[0])} takes each of "
            f"those {found['own_rows']:,} times. Give the join a condition, or drop it."
        )
        yield error("fan-out", detail, found)


def repeated_branch(block: Block) -> Iterator[Finding]:
    union = block.select.find_ancestor(exp.SetOperation, exp.Select)
    if not (isinstance(union, exp.Union) and not union.args.get("distinct") and block.sources):
        return
    if sum(_shape(branch) == _shape(block.select) for branch in branches(union)) > 1:
        yield error("fan-out", "Two branches of UNION ALL are the same, so each of their rows is there twice.")


def counted_groups(block: Block) -> Iterator[Finding]:
    """`count(*) AS orders`, over rows that each hold a number of orders, counts those rows and not the orders."""
    source = next(iter(block.sources.values())) if len(block.sources) == 1 else None
    for call in block.aggregates if source else ():
        name = _name(call)
        is_count = isinstance(call, exp.Count) and not (call.find(exp.Distinct) or window_of(call))
        if not (source and is_count and set(words(name)) - _ANY_COUNT) or words(name) == words(source.name):
            continue
        inner = block.inner(source)
        column = stored_column(source.table, name) if source.table else None
        is_folded = isinstance(inner and inner.output(name), exp.Count | exp.Sum)
        if is_folded or (column and _NUMERIC.search(column.type)):
            detail = (
                f"{shown(block, call)} is named {name}, yet it counts the {noun(source, 2)}, each of which has its own "
                f"{name}. To add those up, use sum({name}); otherwise give the count another name."
            )
            yield error("counted-groups", detail, is_certain=is_folded or is_result(source.name))


def _name(call: exp.Expr) -> str:
    return call.parent.alias if isinstance(call.parent, exp.Alias) else ""


def _shape(select: exp.Select) -> exp.Expr:
    """What a branch reads and gives, whatever it calls its tables and outputs."""
    shape = select.copy()
    shape.set("expressions", [one.unalias() for one in shape.selects])
    aliases = [alias.name for alias in shape.find_all(exp.TableAlias)]
    for node in list(shape.find_all(exp.TableAlias, exp.Column)):
        key = "table" if isinstance(node, exp.Column) else "this"
        if node.text(key) in aliases:
            node.set(key, exp.to_identifier(f"t{aliases.index(node.text(key))}"))
    return shape
