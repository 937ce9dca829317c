"""Reads a statement's conditions and the values in them. Imported only in the parser's children."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sqlglot import exp

from agent.sql.facts import Condition, FilterValue
from providers.sql.grain import sources_of

_OPERATORS: dict[type[exp.Expr], Any] = {
    exp.EQ: "=",
    exp.NullSafeEQ: "=",
    exp.NEQ: "<>",
    exp.NullSafeNEQ: "<>",
    exp.Like: "like",
    exp.ILike: "like",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.Between: "between",
    exp.In: "in",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def name_of(call: exp.Func) -> str:
    return (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()


def names_in(node: exp.Expr) -> str:
    named = node.find_all(exp.Func, exp.Identifier, exp.Var, bfs=False)
    return " ".join(name_of(part) if isinstance(part, exp.Func) else part.name for part in named)[:200]


def filters_in(tree: exp.Expr) -> Iterator[FilterValue]:
    for value in tree.find_all(exp.Literal, exp.National, exp.RawString, exp.ByteString, exp.Column, bfs=False):
        # SQLite reads "text" as a string when no column has that name.
        if isinstance(value, exp.Column) and (value.table or not value.this.args.get("quoted")):
            continue
        node: exp.Expr = value
        while (parent := node.parent) and not isinstance(node, exp.Query) and node.arg_key not in ("true", "default"):
            operator, is_left = _OPERATORS.get(type(parent), ""), node.arg_key == "this"
            other = parent.args.get("expression") if is_left else parent.this
            if isinstance(parent, exp.If) and isinstance(parent.parent, exp.Case) and parent.parent.this:
                operator, other = "=", parent.parent.this
            if operator or node.arg_key == "on" or isinstance(parent, exp.Where | exp.Having | exp.Qualify):
                if operator and is_left and node.find(exp.Column):  # the 2 of round(x, 2) > 5
                    operator, other = "", node
                unit = value.parent.text("unit").lower() if isinstance(value.parent, exp.Interval) else ""
                if not isinstance(value, exp.Column) or not is_left:
                    yield FilterValue(
                        text=f"{value.name} {unit}" if unit else value.name,
                        is_quoted=not value.is_number,
                        operator=_MIRRORED.get(operator, operator) if is_left else operator,  # type: ignore[arg-type]
                        subject=names_in(other) if isinstance(other, exp.Expr) else "",
                    )
                break
            node = parent


def conditions_in(tree: exp.Expr) -> tuple[Condition, ...]:
    ctes = {cte.alias.lower(): cte.this for cte in tree.find_all(exp.CTE)}

    def behind(*nodes: exp.Expr) -> set[object]:
        return {_gist(found) for node in nodes for part in _with_ctes(node, ctes) for found in _conditions(part)}

    found = tuple(_conditions(tree))
    partial: set[object] = set()
    for branches, shared in _branches(tree, ctes) if found else ():
        if len(branches) > 1:
            each = [behind(branch) for branch in branches]
            partial |= set.union(*each) - set.intersection(*each) - behind(*shared)
    read = {table.name.lower() for table in tree.find_all(exp.Table)}
    partial |= behind(*(ctes[name] for name in ctes.keys() - read))
    return tuple(replace(condition, is_partial=_gist(condition) in partial) for condition in found)


def _gist(condition: Condition) -> object:
    """The same test may be spelt with other aliases."""
    return (condition.operator, condition.values) if condition.values else condition


def _branches(tree: exp.Expr, ctes: Mapping[str, exp.Expr]) -> Iterator[tuple[list[exp.Expr], list[exp.Expr]]]:
    """Parts that each choose their own rows, as a union's arms do, and the clauses that hold for all of them."""
    yield from ((_arms(union), []) for union in tree.find_all(exp.Union) if not isinstance(union.parent, exp.Union))
    for select in tree.find_all(exp.Select):
        sources, where = sources_of(select), select.args.get("where") or exp.Null()
        yield [item for item in select.expressions if item.find(exp.Select, exp.AggFunc)], [*sources, where]
        yield [s for s in sources if any(part.find(exp.AggFunc) for part in _with_ctes(s, ctes))], [where]
        folds = [call for item in select.expressions for call in item.find_all(exp.AggFunc)]
        for join in select.args.get("joins") or ():
            if join.side and not _may_read(where, join):  # it takes no rows from a count of the other side
                yield [join, *(call for call in folds if not _may_read(call, join))], [where]


def _arms(query: exp.Expr) -> list[exp.Expr]:
    return [*_arms(query.left), *_arms(query.right)] if isinstance(query, exp.Union) else [query]


def _may_read(node: exp.Expr, join: exp.Join) -> bool:
    return any(column.table.lower() in ("", join.alias_or_name.lower()) for column in node.find_all(exp.Column))


def _with_ctes(node: exp.Expr, ctes: Mapping[str, exp.Expr]) -> list[exp.Expr]:
    parts, unread = [node], dict(ctes)
    for part in parts:
        parts += [unread.pop(name) for table in part.find_all(exp.Table) if (name := table.name.lower()) in unread]
    return parts


def _conditions(tree: exp.Expr) -> Iterator[Condition]:
    for clause in tree.find_all(exp.Where, exp.Having, exp.Qualify, exp.Join):
        whole = clause.args.get("on") if isinstance(clause, exp.Join) else clause.this
        if whole is None or isinstance(clause.parent, exp.Filter):
            continue
        for test in whole.unnest().flatten() if isinstance(whole.unnest(), exp.And) else [whole.unnest()]:
            sides = [side.table for side in test.iter_expressions() if isinstance(side, exp.Column)]
            is_join = len(sides) == 2 and (isinstance(clause, exp.Join) or sides[0] != sides[1])
            if not (isinstance(test, exp.EQ) and is_join) and test.find(exp.Column, exp.AggFunc):
                yield _condition(test, is_on_groups=isinstance(clause, exp.Having | exp.Qualify))
    for removal in tree.find_all(exp.Except):  # as NOT IN, it keeps the rows that lack something
        yield Condition(names_in(removal.right), "<>")


def _condition(test: exp.Expr, *, is_on_groups: bool) -> Condition:
    is_negated = isinstance(test, exp.Not) or bool(test.args.get("negate"))
    test = test.this.unnest() if isinstance(test, exp.Not) else test
    operands = [side.this if isinstance(side, exp.Cast) else side for side in test.iter_expressions()][1:]
    values = tuple(side.name if side.is_string else side.sql().lower() for side in operands if _is_value(side))
    operator = _OPERATORS.get(type(test), "") if len(values) == len(operands) else ""
    if isinstance(test.this, exp.Expr) and _is_shifted(test.this):
        operator = ""
    elif isinstance(test, exp.Column):
        operator, values = "=", ("true",)
    elif isinstance(test, exp.Is):
        operator = "=" if values else "<>"
    if is_negated:
        is_absence = operator in ("=", "in", "like") or isinstance(test, exp.In | exp.Exists)
        operator = "<>" if is_absence else "=" if operator == "<>" and not values else ""
    return Condition(names_in(test), operator, values, is_on_groups)


def _is_value(node: exp.Expr) -> bool:
    return node.is_number or node.is_string or isinstance(node, exp.Boolean)


def _is_shifted(side: exp.Expr) -> bool:
    """`age + 10 > 50` does not keep those over 50."""
    shift = side.unnest()
    terms = shift.iter_expressions() if isinstance(shift, exp.Add | exp.Sub) else ()
    return any(term.is_number or isinstance(term, exp.Interval) for term in terms)
