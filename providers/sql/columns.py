"""What each output column of a query is: a group key, an aggregate, or a constant that reads nothing from the data."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from sqlglot import exp

from agent.sql.facts import OutputColumn, ResultColumns, Role

_ROLES: dict[type[exp.Expr], Role] = {
    exp.Sum: "sum",
    exp.Count: "count",
    exp.CountIf: "count",
    exp.Avg: "mean",
    exp.Min: "min",
    exp.Max: "max",
}
_GENERATORS = re.compile(r"(exploding_)?generate_series|range|repeat|unnest|explode|string_split|\w*json\w*|xmltable")


class _Output(NamedTuple):
    name: str
    """`*` stands for any number of columns that are not known."""
    fixed: bool
    role: Role = "other"


_Sources = dict[str, list[_Output]]
_STORED = "\0"
"""The name of a source that says that a query's rows come from tables."""


def output_columns(query: exp.Expr, fields: Sequence[str], results: ResultColumns) -> tuple[OutputColumn, ...]:
    """`results` has the columns of the tables that are themselves results, whose constants stay constants."""
    known = {
        table: [_Output(name.lower(), column.is_constant, column.role) for name, column in columns.items()]
        for table, columns in results.items()
    }
    made_up = {table for table, columns in known.items() if all(column.fixed for column in columns)}
    outputs = _Reader(query, made_up).outputs(query, known, {})
    stars = [at for at, output in enumerate(outputs) if output.name == "*"]
    if stars and len(outputs) - len(stars) <= len(fields):
        before, middle, after = outputs[: stars[0]], outputs[stars[0] : stars[-1] + 1], outputs[stars[-1] + 1 :]
        outputs = [*before, *_by_name(middle, fields[len(before) : len(fields) - len(after)]), *after]
    elif len(outputs) != len(fields):
        outputs = _by_name(outputs, fields)
    return tuple(OutputColumn(output.role, output.fixed) for output in outputs)


def with_chosen_constants(
    columns: tuple[OutputColumn, ...], query: exp.Expr, only_row: Sequence[object]
) -> tuple[OutputColumn, ...]:
    """Whether `coalesce(max(x), 42)` gave data or the 42 shows only in its value. 0 and 1 are fillers and flags."""
    items = (item for select in query.find_all(exp.Select) for item in select.expressions)
    offered = {number for item in items for number in _offered(item)} - {0, 1}

    def is_offered(cell: object) -> bool:
        return bool(re.fullmatch(r"-?\d+(\.\d+)?", str(cell))) and float(str(cell)) in offered

    return tuple(
        replace(column, is_constant=True) if column.role in ("other", "min", "max") and is_offered(cell) else column
        for column, cell in zip_longest(columns, only_row[: len(columns)])
    )


def _offered(node: exp.Expr) -> Iterator[float]:
    """The numbers that an expression may hand on as they are written."""
    if node.is_number and isinstance(node, exp.Literal | exp.Neg):
        with contextlib.suppress(ValueError, ArithmeticError):
            yield float(node.to_py())
    elif isinstance(node, exp.Case | exp.If):
        yield from (number for result in _results(node) for number in _offered(result))
    elif isinstance(node, exp.Coalesce | exp.Greatest | exp.Least | exp.Max | exp.Min):
        yield from (number for argument in node.iter_expressions() for number in _offered(argument))
    elif isinstance(node, exp.Alias | exp.Paren | exp.Cast | exp.Round | exp.Nullif | exp.Window | exp.Filter):
        yield from _offered(node.this)


def _by_name(outputs: list[_Output], fields: Sequence[str]) -> list[_Output]:
    """For columns whose positions are unknown. A constant that cannot be found by name could be any of them."""
    fixed = {output.name for output in outputs if output.fixed}
    names = [field.lower() for field in fields]
    is_lost = not fixed <= set(names)
    return [_Output(name, is_lost or bool({name, re.sub(r"[_:]\d+$", "", name)} & fixed)) for name in names]


def _unknown(fixed: bool) -> list[_Output]:
    return [_Output("*", fixed)]


class _Reader:
    def __init__(self, statement: exp.Expr, made_up: set[str]) -> None:
        self._made_up = {"dual", *made_up}
        """The names that stand for no stored rows."""
        self._statement = statement

    def outputs(self, query: exp.Expr, ctes: _Sources, outer: _Sources) -> list[_Output]:
        named = query.args.get("with_") or exp.With()
        for cte in named.expressions:
            name = cte.alias.lower()
            ctes = ctes | {name: _renamed(self.outputs(cte.this, ctes, outer), cte)}
            if not self._reads_tables(cte.this, name if named.args.get("recursive") else ""):
                self._made_up.add(name)
        if isinstance(query, exp.Subquery | exp.Lateral | exp.Paren):
            outputs = self.outputs(query.this, ctes, outer)
        elif isinstance(query, exp.SetOperation):
            outputs = self._combined(query, ctes, outer)
        elif isinstance(query, exp.Select):
            outputs = self._selected(query, ctes, outer)
        elif isinstance(query, exp.Values):
            columns = zip(*(row.expressions or [row] for row in query.expressions), strict=False)
            outputs = [
                _Output(f"column{at}", all(self._fixed(cell, ctes, outer) for cell in cells))
                for at, cells in enumerate(columns, 1)
            ]
        elif isinstance(query, exp.Table) and not query.db and query.name.lower() in ctes:
            outputs = ctes[query.name.lower()]
        elif isinstance(query, exp.Unnest) and all(self._fixed(item, ctes, outer) for item in query.expressions):
            outputs = [_Output(name, True) for name in query.alias_column_names or [query.alias.lower() or "unnest"]]
        elif isinstance(query, exp.Summarize | exp.Pivot):
            outputs = _unknown(any(output.fixed for output in self.outputs(query.this, ctes, outer)))
        elif _generates(query):  # a calendar that is joined to stored rows only labels them
            is_one_value = len({literal.name for literal in query.find_all(exp.Literal)}) == 1
            outputs = _unknown(is_one_value or not self._reads_tables(self._statement))
        else:  # a table, or a function in its place
            call = query.this if isinstance(query, exp.Table) else query
            outputs = _unknown(isinstance(call, exp.Func) and self._fixed(call, ctes, outer))
        for pivot in [query] if isinstance(query, exp.Pivot) else query.args.get("pivots") or ():
            sources = {"": outputs, _STORED: []}
            measures = (self._fixed(measure, ctes, sources) for measure in pivot.find_all(exp.AggFunc))
            outputs = _unknown(any(measures) or any(output.fixed for output in outputs))
        if query.args.get("joins") and not isinstance(query, exp.Select):  # FROM (a JOIN b)
            outputs = [*outputs, *(o for join in query.args["joins"] for o in self.outputs(join.this, ctes, outer))]
        return _renamed(outputs, query)

    def _combined(self, query: exp.SetOperation, ctes: _Sources, outer: _Sources) -> list[_Output]:
        left, right = self.outputs(query.left, ctes, outer), self.outputs(query.right, ctes, outer)
        if isinstance(query, exp.Except):
            return left
        if len(left) != len(right) or query.args.get("by_name") or any(o.name == "*" for o in (*left, *right)):
            if not any(output.fixed and not _only_fills(query.right, at) for at, output in enumerate(right)):
                return [output._replace(role="other") for output in left]
            return _unknown(True)
        # One invented row spoils a column of a union, unless it is only a filler or a caption such as 'Total'.
        combined = []
        for at, (a, b) in enumerate(zip(left, right, strict=True)):
            arms = ((query.left, a), (query.right, b)) if isinstance(query, exp.Union) else ()
            is_spoilt = any(output.fixed and not _only_fills(arm, at) for arm, output in arms)
            combined.append(_Output(a.name, (a.fixed and b.fixed) or is_spoilt))
        return combined

    def _selected(self, select: exp.Select, ctes: _Sources, outer: _Sources) -> list[_Output]:
        own: _Sources = {}
        for clause in filter(None, (select.args.get("from_"), *(select.args.get("joins") or ()))):
            own[clause.this.alias_or_name.lower() or f"#{len(own)}"] = self.outputs(clause.this, ctes, outer | own)
        if len(own) > 1:  # a join may repeat a subquery's groups
            own = {name: [output._replace(role="other") for output in source] for name, source in own.items()}
        sources: _Sources = outer | own | ({_STORED: []} if self._reads_tables(select) else {})
        outputs: list[_Output] = []
        for at, item in enumerate(select.expressions, 1):
            if isinstance(item, exp.Star | exp.Column) and item.is_star:
                table, star = item.text("table").lower(), item.find(exp.Star) or item
                found = [output for name, source in own.items() if table in ("", name) for output in source]
                changes = [*(star.args.get("replace") or ()), *(star.args.get("rename") or ())]
                changed = [_Output(change.alias.lower(), self._fixed(change, ctes, sources)) for change in changes]
                is_moved = changes or star.args.get("except_") or (len(own) > 1 and _merges_columns(select))
                outputs += [*_unknown(False), *found, *changed, *_unknown(False)] if is_moved or not found else found
                continue
            if item.find(exp.Columns):  # DuckDB's COLUMNS(...) stands for several
                outputs += _unknown(
                    self._fixed(item, ctes, sources) or any(o.fixed for found in own.values() for o in found)
                )
                continue
            # PostgreSQL names a bare call after its function.
            name = item.key if isinstance(item, exp.AggFunc) else item.alias_or_name.lower().replace("*", "")
            outputs.append(_Output(name, self._fixed(item, ctes, sources), _role(select, item, at, own)))
            if outputs[-1].fixed and item.alias:  # some engines let the next item use this name
                sources = sources | {f"#alias{at}": outputs[-1:]}
        return outputs

    def _fixed(self, node: exp.Expr, ctes: _Sources, sources: _Sources) -> bool:
        def fixed(child: exp.Expr) -> bool:
            return self._fixed(child, ctes, sources)

        match node:
            case exp.Column():
                return _is_fixed_column(node, sources)
            case exp.Query():
                return all(output.fixed for output in self.outputs(node, ctes, sources))
            case exp.Mul() if _is_zero(node.left) or _is_zero(node.right):
                return True
            case exp.Sub() | exp.Div() if node.left == node.right:
                return True
            case exp.Case() | exp.If() if node.arg_key != "ifs" and len(results := _results(node)) == 1:
                return fixed(results.pop())
            case exp.Coalesce() if node.this.is_number:
                return True
            case exp.WithinGroup() if not isinstance(node.this, exp.GroupConcat):
                return fixed(node.expression)
            case exp.Window() | exp.Filter() | exp.WithinGroup() | exp.Nullif() | exp.Order() if node.this:
                return fixed(node.this)
            case exp.Count() | exp.CountIf() | exp.Sum() if _counts_rows(node):
                # Counting is evidence unless the rows are made up too.
                arguments = node.iter_expressions()
                return _STORED not in sources and all(isinstance(item, exp.Star) or fixed(item) for item in arguments)
            case exp.Ntile() | exp.Columns() | exp.Exists() | exp.Star() | exp.SessionParameter():
                return False
            case exp.Parameter():
                return bool(node.this.is_number)  # $42 is money in T-SQL
            case exp.AggFunc() if node.this and not node.expressions:
                return fixed(node.this)
            case exp.Anonymous():  # printf('%d', 42) repeats a number, while pg_database_size('shop') asks the engine
                has_number = any(re.search(r"(?<!\w)\d", literal.name) for literal in node.find_all(exp.Literal))
                return has_number and all(map(fixed, node.expressions))
            case exp.Func() if not any(node.iter_expressions()):  # now(), version(), row_number()
                return False
        return all(map(fixed, node.iter_expressions()))

    def _reads_tables(self, query: exp.Expr, but: str = "") -> bool:
        tables = (table for table in query.find_all(exp.Table) if not _generates(table))
        return any(not table.name or table.name.lower() not in {*self._made_up, but} for table in tables)


def _is_fixed_column(column: exp.Column, sources: _Sources) -> bool:
    table, wanted = column.table.lower(), column.name.lower()
    outputs = [output for name, source in sources.items() if table in ("", name) for output in source]
    if named := [output.fixed for output in outputs if output.name == wanted]:
        return any(named)
    if not table and re.fullmatch(r"[\d,]+\.\d+|\$[\d.]+", wanted):  # SQLite's "4.5", and money in T-SQL
        return True
    if stars := [output.fixed for output in outputs if output.name == "*"]:
        return any(stars) and (all(stars) or not table)
    # The engine knows it by a name that we do not, such as a whole row, a struct's field or an unnamed column's.
    return not sources or any(output.fixed for source in sources.values() for output in source)


def _role(select: exp.Select, item: exp.Expr, position: int, own: _Sources) -> Role:
    value, group = item.unalias(), select.args.get("group")
    if group and any(part for part in group.find_all(exp.Rollup, exp.Cube, exp.GroupingSets)):
        return "other"  # subtotals stand among the groups
    spellings = (value, exp.Literal.number(position), exp.column(item.alias_or_name or "?"))
    if group and not value.find(exp.AggFunc) and (group.args.get("all") or set(group.expressions) & set(spellings)):
        return "key"
    while isinstance(value, exp.Paren | exp.Cast | exp.Round | exp.Filter) or (
        isinstance(value, exp.Coalesce) and all(map(_is_zero, value.expressions))
    ):
        value = value.this
    if isinstance(value, exp.Column) and not group:
        roles = [output.role for source in own.values() for output in source if output.name == value.name.lower()]
        return roles[0] if roles else "other"
    return role_of_call(value)


def role_of_call(call: exp.Expr) -> Role:
    role = "other" if call.expressions else _ROLES.get(type(call), "other")  # max(a, b) is no aggregate
    if isinstance(call.this, exp.Distinct) and role not in ("min", "max"):
        return "distinct-count" if role == "count" else "other"
    return role


def _renamed(outputs: list[_Output], node: exp.Expr) -> list[_Output]:
    names = [name.lower() for name in node.alias_column_names]
    if any(output.name == "*" for output in outputs[: len(names)]):
        return _unknown(any(output.fixed for output in outputs))
    return [output._replace(name=names[at]) if at < len(names) else output for at, output in enumerate(outputs)]


def _generates(source: exp.Expr) -> bool:
    """Whether it is a table function that makes rows out of its own literals."""
    call = source.this if isinstance(source, exp.Table) else source
    if not isinstance(call, exp.Func) or call.find(exp.Column, exp.Select):
        return False
    return bool(_GENERATORS.fullmatch((call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()))


def _merges_columns(select: exp.Select) -> bool:
    return any(join.args.get("using") or join.method for join in select.args["joins"])


def _results(choice: exp.Expr) -> set[exp.Expr]:
    branches = [branch.args["true"] for branch in choice.args.get("ifs") or [choice]]
    results = (*branches, choice.args.get("default"), choice.args.get("false"))
    return {result for result in results if result and not isinstance(result, exp.Null)}


def _counts_rows(call: exp.Expr) -> bool:
    """sum(1) counts rows, as does sum(CASE WHEN paid THEN 1 END)."""
    if not isinstance(call, exp.Sum):
        return True
    added = call.this.unnest()
    results = _results(added) if isinstance(added, exp.Case | exp.If) else {added}
    return all(result.is_number and result.to_py() == 1 for result in results)


def _is_zero(node: exp.Expr) -> bool:
    return node.unnest().is_number and not node.unnest().to_py()


def _only_fills(arm: exp.Expr, position: int) -> bool:
    arm = arm.unnest()
    if isinstance(arm, exp.SetOperation):
        return _only_fills(arm.left, position) and _only_fills(arm.right, position)
    if not isinstance(arm, exp.Select) or position >= len(arm.expressions) or arm.is_star:
        return False
    value = arm.expressions[position].unalias()
    value = value.this if isinstance(value, exp.Cast) else value
    return isinstance(value, exp.Null) or _is_zero(value) or (value.is_string and not re.search(r"\d", value.name))
