"""Conditions and sums that a null quietly defeats."""

from collections.abc import Iterator

from sqlglot import exp

from providers.review.block import (
    Block,
    branches,
    free_columns,
    is_aggregate,
    is_inside,
    whole_number,
    window_of,
    within,
)
from providers.review.case import Finding
from providers.review.measuring import caveat, error
from providers.review.wording import agree, counted, rows_called, shown


def is_negated(node: exp.Expr) -> bool:
    outer = node.parent
    while isinstance(outer, exp.Paren | exp.Escape):
        outer = outer.parent
    return isinstance(outer, exp.Not) != bool(node.args.get("negate"))


def not_in_null(block: Block) -> Iterator[Finding]:
    for node in block.find(exp.In, exp.NEQ):
        if isinstance(node, exp.In) and is_negated(node):
            query = node.args.get("query")
            if any(isinstance(value, exp.Null) for value in node.expressions):
                yield error("null-trap", "NOT IN with NULL in its list is true of no row. Take NULL out of the list.")
        else:
            query = node.expression.this if isinstance(node.expression, exp.All) else None
        if not isinstance(query, exp.Query) or len(query.selects) != 1:
            continue
        inner = [Block(block.statement, select) for select in branches(query)]
        if not any(one.may_be_null(one.select.selects[0].unalias()) for one in inner):
            continue
        if len(inner) == 1:
            rows = inner[0].results(is_cut=True, listed=block.sql(inner[0].select.selects[0].unalias()))
            listed = "listed"
        elif not free_columns(query):
            rows = f"FROM ({block.sql(query.unnest())}) AS results"
            listed = block.sql(exp.to_identifier(query.named_selects[0], quoted=True))
        else:
            block.statement.gaps.append("A NOT IN over a union that reads the query around it could not be examined.")
            continue
        found = block.meter.measure(rows, null_values=block.meter.count(f"{listed} IS NULL"))
        if found and found["null_values"]:
            is_whole = not free_columns(query)
            detail = (
                f"The list that {shown(block, node.this)} must not be in holds {counted(found['null_values'], 'null')}"
                f", so NOT IN is true of no row{'' if is_whole else ' that meets one'}. Use NOT EXISTS, or leave the "
                "nulls out of the list."
            )
            yield error("null-trap", detail, found, is_certain=inner[0].is_exact)


def equals_null(block: Block) -> Iterator[Finding]:
    for node in block.find(exp.EQ, exp.NEQ):
        if isinstance(node.expression, exp.Null):
            mend = "IS NULL" if isinstance(node, exp.EQ) else "IS NOT NULL"
            is_alone = not isinstance(node.parent, exp.Or) or not node.parent.find(exp.Is)
            yield error("null-trap", f"{shown(block, node)} is true of no row. Use {mend}.", is_certain=is_alone)


def counted_failures(block: Block) -> Iterator[Finding]:
    """count() skips only nulls, so it also counts the false or the 0 that a test gives."""
    for call in block.aggregates:
        value = call.this.unnest() if isinstance(call, exp.Count) and call.this and not window_of(call) else None
        if value is None or value.find(exp.Select) or not block.aliases(value) <= block.sources.keys():
            continue
        otherwise = value.args.get("default") or value.args.get("false")
        if isinstance(value, exp.Predicate):
            fails = f"NOT ({block.sql(value)})"
        elif isinstance(value, exp.Case | exp.If) and whole_number(otherwise) == 0 and _gives_one(value):
            fails = f"({block.sql(value)}) = 0"
        else:
            continue
        found = block.meter.measure(block.rows(), failing_rows=block.meter.count(fails))
        if found and (count := found["failing_rows"]):
            detail = (
                f"{shown(block, call)} also counts {counted(count, rows_called(block))} that "
                f"{agree(count, 'fails', 'fail')} its test, because only nulls are skipped. "
                "Use count(CASE WHEN … THEN 1 END)."
            )
            yield error("null-trap", detail, found, is_certain=block.is_exact)


def _gives_one(choice: exp.Expr) -> bool:
    return all(whole_number(branch.args["true"]) == 1 for branch in choice.args.get("ifs") or [choice])


def unequal_nulls(block: Block) -> Iterator[Finding]:
    for node in block.find(exp.NEQ, exp.EQ, exp.In, exp.Like, exp.ILike, exp.Between):
        condition = next((one for one in block.where if is_inside(node, one)), None)
        if condition is None or isinstance(node, exp.NEQ) == is_negated(node) or node.find_ancestor(exp.Case):
            continue
        subject = (node.expression if isinstance(node.this, exp.Literal) else node.this) or node.this
        other = node.expression
        if isinstance(other, exp.Null) or (other and other.is_string and not other.name.strip()):
            continue  # x <> '' asks for the rows that have a value
        columns = [part for part in within(subject) if block.source(part) and block.may_be_null(part)]
        if not columns or not block.aliases(condition) <= block.sources.keys():
            continue
        lost = f"({block.sql(subject)}) IS NULL AND CASE WHEN {block.sql(condition)} THEN 1 ELSE 0 END = 0"
        found = block.meter.measure(block.rows(lost, without=[condition]), null_rows=block.meter.count())
        if found and (count := found["null_rows"]):
            detail = (
                f"{counted(count, rows_called(block))} {agree(count, 'has', 'have')} no {columns[0].name} and "
                f"{agree(count, 'is', 'are')} left out, because a null does not pass {shown(block, condition)}."
            )
            yield caveat("rows-dropped", detail, found)


def nulls_as_zero(block: Block) -> Iterator[Finding]:
    """sum(a) / count(*) divides by rows that have no a."""
    for node in block.find(exp.Div):
        top, bottom = ([part for part in within(side) if is_aggregate(part)] for side in (node.this, node.expression))
        if len(top) != 1 or len(bottom) != 1 or window_of(top[0]) or window_of(bottom[0]):
            continue
        source, column = block.source(top[0].this), top[0].this
        counts_rows = isinstance(bottom[0], exp.Count) and isinstance(bottom[0].this, exp.Star)
        if not (isinstance(top[0], exp.Sum) and counts_rows and source and block.may_be_null(column)):
            continue
        yield from _counted_as_zero(block, column, node, " avg() would skip them.")


def zeroes_in_mean(block: Block) -> Iterator[Finding]:
    """avg(coalesce(a, 0)) takes an unknown value for a zero. From an outer join, a missing one may well be a zero."""
    for call in block.aggregates:
        value = call.this.unnest() if isinstance(call, exp.Avg) and not window_of(call) else None
        if not isinstance(value, exp.Coalesce) or [whole_number(one) for one in value.expressions] != [0]:
            continue
        if not ((source := block.source(value.this)) and not source.is_optional and block.may_be_null(value.this)):
            continue
        yield from _counted_as_zero(block, value.this, call)


def _counted_as_zero(block: Block, column: exp.Expr, mean: exp.Expr, advice: str = "") -> Iterator[Finding]:
    found = block.meter.measure(block.rows(), null_rows=block.meter.count(f"{block.sql(column)} IS NULL"))
    if found and (count := found["null_rows"]):
        detail = (
            f"{counted(count, rows_called(block))} {agree(count, 'has', 'have')} no {column.name} and "
            f"{agree(count, 'counts', 'count')} as zero in {shown(block, mean)}.{advice}"
        )
        yield caveat("null-trap", detail, found)


def null_terms(block: Block) -> Iterator[Finding]:
    """sum(a + b) skips a row's a where its b is null."""
    for call in block.aggregates:
        value = call.this.unnest() if isinstance(call, exp.Sum) and not window_of(call) else None
        if not isinstance(value, exp.Add | exp.Sub) or not block.aliases(value) <= block.sources.keys():
            continue
        if not any(block.may_be_null(column) for column in within(value) if block.source(column)):
            continue
        either = f"({block.sql(value.this)}) IS NOT NULL OR ({block.sql(value.expression)}) IS NOT NULL"
        lost = block.meter.count(f"({block.sql(value)}) IS NULL AND ({either})")
        found = None if value.find(exp.Select) else block.meter.measure(block.rows(), null_rows=lost)
        if found and (count := found["null_rows"]):
            detail = (
                f"{counted(count, rows_called(block))} {agree(count, 'adds', 'add')} nothing to "
                f"{shown(block, call)}, because one part is null. Use coalesce(…, 0) to keep the other."
            )
            yield caveat("rows-dropped", detail, found)
