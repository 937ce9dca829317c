"""Checks for what is wrong by ClickHouse's own rules, where another engine would give the expected answer."""

import math
import re
from collections.abc import Iterator

from sqlglot import exp

from agent.records.results import as_number
from providers.engines.clickhouse import conversions, forms
from providers.engines.clickhouse.dialect import MERGING, UNSEEN
from providers.review import grain
from providers.review.block import Block, Source, branches, free_columns, is_inside, limit_of, window_of
from providers.review.case import Finding
from providers.review.kinds import dates, nulls, numbers
from providers.review.kinds.unknown import NAMED_ONLY, estimate
from providers.review.measuring import Measured, caveat, error
from providers.review.rules import Rules
from providers.review.statement import Statement, stored_column
from providers.review.wording import agree, counted, rows_called, shown

_ESTIMATES = re.compile(r"uniq(?!Exact|UpTo).*|(quantiles?|median)(?!Exact).*|topK.*|anyHeavy.*|histogram.*")
_PICKS = (exp.Min, exp.Max, exp.ArgMin, exp.ArgMax, exp.AnyValue, exp.Quantile, exp.Lag, exp.Lead)
_UNMATCHED = "FROM (SELECT 1 AS k) AS one LEFT JOIN (SELECT 2 AS k) AS other ON one.k = other.k"
# Floats are added in any order, so their last digits differ from one run to the next.
_STEADY = "if(toTypeName({0}) LIKE '%Float%', toString(toFloat32OrNull(toString({0}))), toString({0}))"
# That keeps seven digits, so they are also added up, and the totals are compared to ten.
_FLOAT = "if(toTypeName({0}) LIKE '%Float%', ifNotFinite(abs(toFloat64OrZero(ifNull(toString({0}), ''))), 0), 0)"


def unmerged_rows(block: Block) -> Iterator[Finding]:
    """Many statements are right without FINAL, such as a sum of a Summing table, so both answers are compared."""
    statement, meter = block.statement, block.meter
    for source in block.sources.values():
        table, maker = source.table, source.node.this
        if isinstance(maker, exp.Anonymous) and not re.fullmatch("numbers|zeros|view|values", maker.name):
            statement.gaps.append(f"The rows behind {maker.name[:60]}() could not be examined.")
        if table is None or source.query or source.node.meta.get("final"):
            continue
        if table.stored_as == UNSEEN or table.kind == "view":
            statement.gaps.append(f"Whether the rows behind {table.name} need FINAL could not be examined.")
        if not MERGING.search(table.stored_as):
            continue
        answers = [
            meter.measure(_answer(statement, final), answer_digest="sum(digest)", float_total="sumKahan(floats)")
            for final in ("", table.spelling)
        ]
        if not (answers[0] and answers[1]) or _is_same(answers[0], answers[1]):
            continue
        stored = meter.measure(f"FROM {table.spelling}", stored_rows="count()")
        merged = meter.measure(f"FROM {table.spelling} FINAL", merged_rows="count()")
        if stored and merged and stored["stored_rows"] != merged["merged_rows"]:
            detail = (
                f"{table.name} holds {counted(stored['stored_rows'])} that merge into {merged['merged_rows']:,}, and "
                f"the result differs once they have. Write FINAL after {table.name}."
            )
            is_settled = all(one.args.get("order") for one in statement.tree.find_all(exp.Select) if limit_of(one))
            is_settled &= not statement.tree.find(exp.Rand)
            yield error("unmerged-rows", detail, answers[0], answers[1], stored, merged, is_certain=is_settled)


def _is_same(one: Measured, other: Measured) -> bool:
    totals = (float(as_number(each.cells["float_total"]) or 0) for each in (one, other))
    return one.cells["answer_digest"] == other.cells["answer_digest"] and math.isclose(*totals, rel_tol=1e-10)


def _answer(statement: Statement, final: str) -> str:
    """A hash of each row of the statement, as it is when one table is read with FINAL."""
    tree = _with_final(statement, statement.tree, final)
    names = [statement.sql(exp.column(name, "answer", quoted=True)) for name in dict.fromkeys(tree.named_selects)]
    cells = ", ".join(_STEADY.format(name) for name in names)
    outputs = f"sipHash64(toString(tuple({cells}))) AS digest, {' + '.join(map(_FLOAT.format, names))} AS floats"
    return f"FROM (SELECT {outputs} FROM ({statement.sql(tree)}) AS answer)"


def _with_final(statement: Statement, query: exp.Query, final: str) -> exp.Query:
    query = query.copy()
    for node in list(query.find_all(exp.Table)):
        if (table := statement.table_of(node)) and (view := statement.view(table)):
            node.replace(_with_final(statement, view, final).subquery(exp.to_identifier(node.alias, quoted=True)))
        elif table and table.spelling == final:
            node.meta["final"] = True
    return query


def dropped_matches(block: Block) -> Iterator[Finding]:
    """ANY takes one match of several. In an inner join, it also takes one row of the left side for each key."""
    for source in block.sources.values():
        join = source.join
        if not join or "ANY" not in (join.meta.get("strictness"), join.kind.replace("SEMI", "ANY")):
            continue
        if join.side == "LEFT" and not _read(block, source):
            continue
        every = _joined_as(block, source, side=None if join.kind else join.side)
        kept = block.meter.measure(block.rows(), kept_rows="count()")
        matches = block.meter.measure(every.rows(), matching_rows="count()")
        if kept and matches and (count := matches["matching_rows"]) > kept["kept_rows"]:
            detail = (
                f"The {join.kind or 'ANY'} join to {source.name} keeps {kept['kept_rows']:,} of {counted(count)}, "
                "and the engine picks which. A plain JOIN keeps every match."
            )
            totals = [call for call in block.aggregates if isinstance(call, exp.Sum | exp.Avg | exp.Count)]
            is_short = any(join.side != "LEFT" or source.alias in block.aliases(call) for call in totals)
            yield error("rows-dropped", detail, kept, matches, is_certain=is_short and block.is_exact)


def _read(block: Block, source: Source) -> list[exp.Column]:
    """The source's columns that are read outside its own join's condition."""
    columns = (one for one in block.select.find_all(exp.Column) if one.table == source.alias and block.is_used(one))
    return [one for one in columns if not is_inside(one, source.join)]


def _joined_as(block: Block, source: Source, side: str | None) -> Block:
    copy = block.copy()
    if join := copy.sources[source.alias].join:
        join.args.update(side=side or None, kind=None)
        join.meta.pop("strictness", None)
    return copy


def filled_defaults(block: Block) -> Iterator[Finding]:
    """Without join_use_nulls, a missing row has 0 or ''. A view lacks it, as does a login that may set nothing."""
    statement, is_in_view = block.statement, "view" in block.select.root().meta
    if not any(not isinstance(join.this, exp.Unnest) for join in block.joins):
        return
    if not is_in_view:
        found = block.meter.measure(_UNMATCHED, filled_values="count(other.k)")
        if not (found and found["filled_values"]):
            return
        statement.gaps.append("This login may not set join_use_nulls, so its joins could not be examined in full.")
    elif any(one.meta.get("uses_nulls") for one in block.select.root().find_all(exp.Select)):
        return
    for source in block.sources.values():
        join = source.join
        filled = [one for one in _read(block, source) if not _is_nullable(block, one)] if source.is_optional else []
        if not filled or isinstance(source.node, exp.Unnest):
            continue
        if not join or join.side != "LEFT" or join.kind not in ("", "OUTER") or join.meta.get("strictness") == "ANY":
            statement.gaps.append(f"What an outer join gives for a missing row of {source.name} was not examined.")
            continue
        outer, inner = (_joined_as(block, source, side) for side in ("LEFT", None))
        every, matched = (
            block.meter.measure(
                one.rows(without=[c for c in one.where if source.alias in one.aliases(c)]), joined="count()"
            )
            for one in (outer, inner)
        )
        if every and matched and (count := every["joined"] - matched["joined"]) > 0:
            detail = (
                f"{counted(count)} {agree(count, 'has', 'have')} no match in {source.name}, and the outer join gives "
                f"{filled[0].name} a default such as 0 or '' there, in place of null."
            )
            # A statement's own outer join turns the setting on for its views too.
            is_set = is_in_view and any(one.side for one in statement.tree.find_all(exp.Join))
            yield error("null-trap", detail, every, matched, is_certain=not is_set and _heeds_nulls(block, filled))


def _heeds_nulls(block: Block, filled: list[exp.Column]) -> bool:
    """Whether a default changes a figure. It leaves a sum as it is."""
    names = {name.lower() for one in filled for name in (one.name, one.parent.alias if one.parent else "")}
    readers = (
        one
        for tree in (block.select, block.statement.tree)
        for one in tree.find_all(exp.Count, exp.Avg, exp.Min, exp.Is)
    )
    return any(column.name.lower() in names for one in readers for column in one.find_all(exp.Column))


def _is_nullable(block: Block, node: exp.Expr) -> bool:
    """Whether its type is surely Nullable, so that null is its default."""
    origins = (block.origin(one) for one in grain.value_columns(node))
    is_made_so = any(one.name == "toNullable" for one in node.find_all(exp.Anonymous)) or node.find(
        exp.Nullif, exp.Null
    )
    return bool(is_made_so or (any(one and one.column.nullable for one in origins) and not node.find(exp.Coalesce)))


def defaults_for_nothing(block: Block) -> Iterator[Finding]:
    """min, max and their like give 0, '' or 1970 for no rows, and so does lag for the first row."""
    for call in block.aggregates:
        if not isinstance(call, _PICKS):
            continue
        if "OrNull" in call.meta.get("called", "") or _is_nullable(block, call.this):
            continue
        test = call.parent.expression.this if isinstance(call.parent, exp.Filter) else None
        said = f"{shown(block, call)} gives a default such as 0, '' or 1970-01-01 in place of null"
        if isinstance(call, exp.Lag | exp.Lead) and not call.args.get("default"):
            yield caveat("null-trap", f"{said} where there is no such row. Put toNullable() around its argument.")
        elif not window_of(call) and (test or not block.groups):
            rows = block.results(is_cut=True, taken=block.meter.count(block.sql(test) if test else ""))
            found = block.meter.measure(rows, empty_groups=block.meter.count("taken = 0"))
            if found and found["empty_groups"]:
                detail = f"{said}, because it has no row to take a value from. Add OrNull to the function's name."
                yield error("null-trap", detail, found, is_certain=block.select.parent_select is None)


def wrapped_sums(block: Block) -> Iterator[Finding]:
    """Integers are added in 64 bits, with no error when the total does not fit."""
    for call in block.aggregates:
        if not isinstance(call, exp.Sum | exp.Avg) or "Merge" in call.meta.get("called", ""):
            continue
        if not _may_be_wide(block, call.this):
            continue
        whole = window_of(call) or (call.parent if isinstance(call.parent, exp.Filter) else call)
        floating = whole.copy()
        _to_float(next(one for one in floating.dfs() if one == call).this)
        unfiltered = block.copy()
        unfiltered.select.set("having", None)
        rows = unfiltered.results(whole=f"toFloat64({block.sql(whole)})", floating=block.sql(floating))
        differs = "abs(whole - floating) > 1000000 + 0.001 * abs(floating)"
        found = block.meter.measure(rows, wrapped_values=block.meter.count(differs))
        if found and found["wrapped_values"]:
            detail = (
                f"{shown(block, call)} does not fit in 64 bits, and wraps round to a wrong figure. Put toInt128() "
                "around each of its columns."
            )
            yield error("overflow", detail, found, is_certain=block.is_exact)


def _may_be_wide(block: Block, value: exp.Expr) -> bool:
    types = [origin.column.type if (origin := block.origin(one)) else "" for one in grain.value_columns(value)]
    is_product = value.find(exp.Mul) and any(re.fullmatch(r"U?Int32", one) for one in types)
    return bool(is_product) or any(re.fullmatch(r"(U?Int64)?", one) for one in types)


def _to_float(value: exp.Expr) -> None:
    if isinstance(value, exp.Add | exp.Sub | exp.Mul | exp.Paren | exp.Distinct) and not value.find(exp.Interval):
        for part in list(value.iter_expressions()):
            _to_float(part)
    else:
        value.replace(exp.Anonymous(this="toFloat64", expressions=[value.copy()]))


def cut_decimals(block: Block) -> Iterator[Finding]:
    """A quotient has only the decimal places of the number that is divided."""
    for node in block.find(exp.Div):
        origins = (block.origin(one) for one in grain.value_columns(node))
        if not any(one and one.column.type.startswith("Decimal") for one in origins):
            continue
        top, bottom = f"({block.sql(node.this)})", f"nullIf({block.sql(node.expression)}, 0)"  # it may be guarded
        cut, exact = f"toFloat64({top} / {bottom})", f"toFloat64({top}) / toFloat64({bottom})"
        if found := numbers.fractions(block, node, cut, exact):
            detail = (
                f"{shown(block, node)} keeps only the decimal places of its operands, so digits are cut from "
                f"{counted(found['cut_values'], 'value')}. Put toFloat64() around both sides."
            )
            yield error("integer-division", detail, found, is_certain=numbers.wants_fraction(node))


def shadowed_columns(block: Block) -> Iterator[Finding]:
    for node in (one for one in block.find(exp.Expr) if one.meta_get("alias")):
        name = node.meta["alias"]
        column = next((one.column(own) for one in block.sources.values() if (own := _own_name(one, name))), None)
        if column is None or any(is_inside(node, block.select.args.get(key)) for key in ("group", "order", "having")):
            continue
        said = f"{name} stands for the alias, {shown(block, node.unnest())}, and not for the column of that name"
        if (condition := next((one for one in block.where if is_inside(node, one)), None)) is None:
            yield caveat("alias-shadows", f"Also outside its own place, {said}. Give the alias another name.")
            continue
        plain = condition.transform(lambda one, n=name, c=column: c.copy() if one.meta.get("alias") == n else one)
        differs = " != ".join(f"if({block.sql(one)}, 1, 0)" for one in (condition, plain))
        found = block.meter.measure(block.rows(without=[condition]), differing_rows=block.meter.count(differs))
        if found and (count := found["differing_rows"]):
            detail = (
                f"In WHERE, {said}, which changes the test for {counted(count, rows_called(block))}. Give the alias "
                "another name."
            )
            yield error("alias-shadows", detail, found, is_certain=block.is_exact)


def _own_name(source: Source, name: str) -> str:
    if source.table:
        return name if (stored := stored_column(source.table, name)) and stored.name == name else ""
    return name.lower() if source.query and name.lower() in source.query.named_selects else ""


def last_branch(block: Block) -> Iterator[Finding]:
    """ORDER BY and LIMIT after a set operation belong to its last part, and EXCEPT and INTERSECT keep duplicates."""
    whole = block.select.parent
    if not isinstance(whole, exp.SetOperation) or block.select is not whole.expression:
        return
    if free_columns(whole):
        block.statement.gaps.append("A set operation that reads the query around it was not examined.")
        return
    rows = f"FROM ({block.sql(whole)}) AS united"
    if not isinstance(whole, exp.Union) and not whole.args.get("distinct") and not whole.find_ancestor(exp.In):
        found = block.meter.measure(rows, copies="count() - uniqExact(toString(tuple(*)))")
        if found and found["copies"]:
            word = whole.key.upper()
            detail = f"{word} keeps {counted(found['copies'], 'duplicate')} here. {word} DISTINCT gives each row once."
            yield caveat("fan-out", detail, found)
    others, cut = branches(whole.this), block.select.args.get("limit")
    is_each = all(one.args.get("limit" if cut else "order") for one in others)
    if isinstance(whole.parent, exp.SetOperation) or is_each or not (cut or block.order):
        return
    detail = (
        f"{'LIMIT' if cut else 'ORDER BY'} applies only to the last part of the {whole.key.upper()}. To apply it to "
        "all the rows, select from the whole as a subquery."
    )
    if found := block.meter.measure(rows, united_rows="count()"):
        yield error("last-branch", detail, found, is_certain=found["united_rows"] > (block.limit or float("inf")))


def estimates(block: Block) -> Iterator[Finding]:
    yield from (estimate(block, call) for call in block.find(*NAMED_ONLY) if _ESTIMATES.fullmatch(call.name))


RULES = Rules(
    forms.standardise,
    forms.restore,
    expands_aliases=True,
    checks=(
        unmerged_rows,
        dropped_matches,
        filled_defaults,
        shadowed_columns,
        last_branch,
        wrapped_sums,
        defaults_for_nothing,
        cut_decimals,
        *conversions.CHECKS,
        estimates,
    ),
    # A null in the list of NOT IN is passed over, and `conversions` has its own check of formats.
    without=(nulls.not_in_null, dates.format_letters),
)
