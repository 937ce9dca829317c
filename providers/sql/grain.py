"""Where a query's rows no longer stand for the rows of its tables. Imported only in the parser's children."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from agent.sql.facts import ResultColumns, Role
from providers.sql.columns import role_of_call

_EXACT = {("sum", "sum"), ("sum", "count"), ("min", "min"), ("max", "max")}
"""An outer and an inner aggregate that together give what one would over all the rows."""
_NAMELESS = re.compile(r"(?i)id|title|((first|last|full)_?)?name")
_IDENTITY = re.compile(r"(?i)(id|name|title)\b")
_DATE_PARTS = (exp.Extract, exp.Month, exp.Day, exp.Quarter, exp.Week)
_DATE_PART = re.compile(r"%-?[^Yy]|MM|DD")
_UNNAMED = "?"


class _Fold(NamedTuple):
    role: Role
    keys: str


class Grain:
    def __init__(self, tree: exp.Expr, results: ResultColumns) -> None:
        self._tree, self._results = tree, results
        self._ctes = {cte.alias.lower(): cte.this for cte in tree.find_all(exp.CTE)}
        self._queries = self._feeding(tree)

    @property
    def merges_rows(self) -> bool:
        return any(query.args.get("distinct") for query in self._queries)

    @property
    def repeats_rows(self) -> bool:
        stacks = (isinstance(query, exp.Union) and not query.args.get("distinct") for query in self._queries)
        return any(stacks) or any(query.args.get("joins") for query in self._queries)

    def per(self, fields: Sequence[str]) -> tuple[str, ...]:
        """As `StatementFacts.per`. Columns are followed by name, from the innermost query outwards."""
        folds = {
            name.lower(): _Fold(column.role, keys)
            for table, columns in self._results.items()
            if (keys := self._keys_of_result(table))
            for name, column in columns.items()
            if column.role != "key"
        }
        per: dict[str, str] = {}
        found: list[str] = []
        for select in (query for query in reversed(self._queries) if isinstance(query, exp.Select)):
            found = [self._per(select, item, folds, per) for item in select.expressions]
            for item, keys in zip(select.expressions, found, strict=True):
                name = item.alias_or_name.lower()
                per[name] = keys
                if (call := item.find(exp.AggFunc)) and select.args.get("group"):
                    folds[name] = _Fold(role_of_call(call), _keys(select))
                elif not call and (fold := next(_folds_in(item, folds), None)):
                    folds[name] = fold
        is_listed = isinstance(self._tree, exp.Select) and not self._tree.is_star and len(found) == len(fields)
        return tuple(found) if is_listed else tuple(per.get(field.lower(), "") for field in fields)

    def _per(self, select: exp.Select, item: exp.Expr, folds: dict[str, _Fold], per: dict[str, str]) -> str:
        if not self._inputs(select) and not self._results:
            return ""
        for call in item.find_all(exp.AggFunc):
            role, keys = role_of_call(call), self._keys_of_input(select)
            if keys and role == "count" and not call.find(exp.Column):
                return keys
            is_of_key = role in ("sum", "mean") and call.this.name.lower() in keys.lower().split(",")
            if keys and is_of_key and not _IDENTITY.search(keys):  # equal values of different rows were merged
                return _UNNAMED
            if fold := next((fold for fold in _folds_in(call, folds) if (role, fold.role) not in _EXACT), None):
                return fold.keys
        return next(filter(None, (per.get(column.name.lower()) for column in item.find_all(exp.Column))), "")

    def _inputs(self, query: exp.Expr) -> list[exp.Expr]:
        """The queries whose rows it takes in. A subquery in a condition gives it none."""
        if isinstance(query, exp.SetOperation):
            return [query.left, query.right]
        if isinstance(query, exp.Subquery | exp.Lateral):
            return [query.this]
        sources = (self._ctes.get(source.name.lower(), source) for source in sources_of(query))
        return [source for source in sources if isinstance(source, exp.Query | exp.Lateral)]

    def _feeding(self, tree: exp.Expr) -> list[exp.Expr]:
        """The query and all that feed it, each before its own inputs."""
        seen: set[int] = set()

        def visit(query: exp.Expr) -> Iterator[exp.Expr]:
            if id(query) not in seen:  # a recursive CTE feeds itself
                seen.add(id(query))
                for source in self._inputs(query):
                    yield from visit(source)
                yield query

        return list(visit(tree))[::-1]

    def _keys_of_input(self, select: exp.Select) -> str:
        """What one row of its only source stands for, where that is a group."""
        if len(sources := sources_of(select)) != 1:
            return ""
        for query in self._feeding(select)[1:]:
            if query.args.get("group") or query.args.get("distinct"):
                return _keys(query)
            if len(sources := sources_of(query) or sources) != 1:
                return ""
        return self._keys_of_result(sources[0].name.lower())

    def _keys_of_result(self, table: str) -> str:
        return ",".join(name for name, column in self._results.get(table, {}).items() if column.role == "key")


def _keys(query: exp.Expr) -> str:
    """What a query groups by or keeps distinct, as `StatementFacts.per` gives it."""
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    if query.is_star:
        return ""
    items = [item for item in query.expressions if not item.find(exp.AggFunc) and item.find(exp.Column)]
    selected = {part for item in items for part in (item.unalias(), exp.column(item.alias_or_name or "?"))}
    grouped = (query.args.get("group") or exp.Group()).expressions
    keys = [*items, *(key for key in grouped if key not in selected and not key.is_int)]
    return ",".join(_key_names(key, query) for key in keys)[:200]


def _key_names(key: exp.Expr, query: exp.Expr) -> str:
    """`id` and `name` say nothing without their table's name, and a month without its year is no one month."""
    if key.find(*_DATE_PARTS) or any(_DATE_PART.fullmatch(literal.name) for literal in key.find_all(exp.Literal)):
        return _UNNAMED
    if not isinstance(column := key.unalias(), exp.Column):
        return key.alias or _UNNAMED
    names = [key.alias, column.name]
    if _NAMELESS.fullmatch(column.name):
        names += [s.name for s in sources_of(query) if column.table.lower() in ("", s.alias_or_name.lower())]
    return " ".join(filter(None, names))


def sources_of(query: exp.Expr) -> list[exp.Expr]:
    return [clause.this for clause in (query.args.get("from_"), *(query.args.get("joins") or ())) if clause]


def _folds_in(node: exp.Expr, folds: dict[str, _Fold]) -> Iterator[_Fold]:
    return (folds[name] for column in node.find_all(exp.Column) if (name := column.name.lower()) in folds)
