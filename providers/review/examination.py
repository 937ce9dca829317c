"""Runs every check on every block of a statement, with the answers that have come so far."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from providers.review.block import Block, Source, branches, has_aggregate, within
from providers.review.case import Case, Finding, Outcome
from providers.review.kinds import CHECKS, VIEW_CHECKS
from providers.review.statement import Statement, Unreadable

_MOST_FINDINGS = 12


def examine(case: Case) -> Outcome:
    try:
        statement = Statement(case)
    except Unreadable as obstacle:
        return Outcome(gaps=(str(obstacle),))
    findings: dict[tuple[str, str], Finding] = {}
    for root in statement.roots:
        for block, view in _blocks(statement, root):
            shared = (check for check in (VIEW_CHECKS if view else CHECKS) if check not in statement.rules.without)
            for check in (*statement.rules.checks, *shared):
                try:
                    for finding in check(block):
                        detail = f"In the view {view}: {finding.detail}" if view else finding.detail
                        findings.setdefault((finding.code, detail), finding._replace(detail=detail))
                except Unreadable as obstacle:
                    statement.gaps.append(str(obstacle))
    worst = sorted(findings.values(), key=lambda finding: not finding.is_error)[:_MOST_FINDINGS]
    return Outcome(tuple(worst), tuple(statement.meter.probes(is_one=len(statement.read) == 1)), tuple(statement.gaps))


def _blocks(statement: Statement, query: exp.Expr, view: str = "") -> Iterator[tuple[Block, str]]:
    for select in branches(query):
        yield from _from(Block(statement, select), view)


def _from(block: Block, view: str) -> Iterator[tuple[Block, str]]:
    """The block and those inside it, each with the name of the view that it belongs to."""
    yield block, view
    statement, derived = block.statement, [source.query for source in block.sources.values()]
    for source in block.sources.values():
        name = view or (source.table.name if source.table else "")
        if isinstance(source.query, exp.Select):
            inner = Block(
                statement, source.query, _inherited(block, source), _unused(block, source.alias, source.query)
            )
            yield from _from(inner, name)
        elif source.query:
            yield from _blocks(statement, source.query, name)
    for node in within(block.select):
        if (
            isinstance(node, exp.Query)
            and node is not block.select
            and not any(node.unnest() is one for one in derived)
        ):
            yield from _blocks(statement, node, view)


def _unused(block: Block, alias: str, query: exp.Select) -> set[str]:
    read = [one for one in block.select.find_all(exp.Column) if one.table == alias and block.is_used(one)]
    is_all_read = query.args.get("distinct") or block.select.is_star
    return set() if is_all_read else set(query.named_selects) - {column.name for column in read}


def _inherited(block: Block, source: Source) -> Sequence[exp.Expr]:
    """The conditions on a subquery that an engine would apply inside it, so that its probes read no more than it."""
    inner = block.inner(source)
    if inner is None or source.is_optional or inner.select.args.get("limit") or inner.find(exp.Window):
        return ()
    found = []
    for condition in block.conditions:
        outputs = {column: inner.output(column.name) for column in condition.find_all(exp.Column)}
        is_plain = all(one and not has_aggregate(one) and not one.find(exp.Select) for one in outputs.values())
        if block.aliases(condition) == {source.alias} and is_plain and not condition.find(exp.Select):
            moved = exp.paren(condition)
            for column in list(moved.find_all(exp.Column)):
                output = outputs[column] or column
                column.replace(output.copy() if isinstance(output, exp.Column) else exp.paren(output))
            found.append(moved.this)
    return found
