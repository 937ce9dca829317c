"""Parses a statement into a tree in which every column names its source, and each CTE stands where it is used."""

import pkgutil

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

from agent.catalog.tables import Column, Table
from agent.sql.scanner import Malformed, scan
from providers.review.case import Case
from providers.review.measuring import Meter
from providers.review.quoted_words import is_value
from providers.review.rules import Rules
from providers.sql.parsing import query_in

_NAMING = (exp.Column, exp.Table, exp.TableAlias, exp.Alias, exp.Join)
_UNREAD = {
    exp.Pivot: "PIVOT",
    exp.MatchRecognize: "MATCH_RECOGNIZE",
    exp.TableSample: "sample",
    exp.Columns: "COLUMNS expression",
    exp.Placeholder: "parameter",
    exp.Parameter: "variable",
}


class Unreadable(Exception):
    """Holds a sentence that says which part was not understood."""


class Statement:
    def __init__(self, case: Case) -> None:
        self.case, self.language, self.habits = case, case.language, case.language.habits
        self.rules: Rules = pkgutil.resolve_name(self.habits.own_rules) if self.habits.own_rules else Rules()
        self.tables = {table.spelling: table for table in case.tables}
        self.meter = Meter(case)
        self.gaps: list[str] = []
        self.read: dict[str, Table] = {}
        """The tables and views that the statement itself names."""
        self.unread_views: set[str] = set()
        """The spellings of the views whose definition holds a form that was not understood."""
        self._views: dict[str, exp.Query | None] = {}
        self._beneath: dict[str, list[Table]] = {}
        self.tree = self._resolved(case.sql, self.gaps, self.read)
        if recursive := self.tree.args.get("with_"):
            self.meter.prefix = self.sql(recursive.pop()) + " "
            self.roots = [self.tree, *(cte.this for cte in recursive.expressions)]
        else:
            self.roots = [self.tree]

    def sql(self, node: exp.Expr) -> str:
        return self.rules.restore(node.copy()).sql(self.language.parser, comments=False, copy=False)

    def table_of(self, node: exp.Expr) -> Table | None:
        return self.tables.get(node.meta.get("table", ""))

    def view(self, table: Table) -> exp.Query | None:
        """A view's query, if this login would get the same rows by running it."""
        if table.spelling not in self._views:
            self._views[table.spelling] = None
            if table.kind == "view" and table.definition:
                self._views[table.spelling] = self._view(table)
        return self._views[table.spelling]

    def is_secured(self, table: Table) -> bool:
        """Whether row security applies to a table, or to one beneath a view."""
        self.view(table)
        beneath = self._beneath.get(table.spelling, ()) if not self.habits.views_read_as_owner else ()
        return table.row_security or any(self.is_secured(one) for one in beneath if one is not table)

    def _view(self, table: Table) -> exp.Query | None:
        gaps: list[str] = []
        beneath: dict[str, Table] = {}
        try:
            query = self._resolved(table.definition, gaps, beneath)
        except Unreadable:
            self.unread_views.add(table.spelling)
            return None
        self._beneath[table.spelling] = list(beneath.values())
        is_secured = table.row_security or any(one.row_security for one in beneath.values())
        if gaps or is_secured or query.args.get("with_") or len(query.selects) != len(table.columns):
            return None
        name_outputs(query, [column.name for column in table.columns])
        query.meta["view"] = table.spelling
        return query

    def _resolved(self, sql: str, gaps: list[str], read: dict[str, Table]) -> exp.Query:
        tree = self._parsed(sql)
        for kind, name in _UNREAD.items():
            if tree.find(kind):
                raise Unreadable(f"A statement with a {name} cannot be reviewed.")
        try:
            _flatten_joins(tree)
            self.rules.standardise(tree)
            schema = self._name_tables(tree, gaps, read)
            tree = qualify(
                tree,
                dialect=self.language.parser,
                schema=schema,
                validate_qualify_columns=False,
                expand_alias_refs=not self.rules.expands_aliases,
            )
            tree = _inline_ctes(tree)
        except (SqlglotError, RecursionError):
            raise Unreadable("The statement's names could not be matched with the catalog.") from None
        for node in tree.find_all(exp.Table):
            if table := self.table_of(node):
                node.set("this", exp.Var(this=table.spelling))
        for select in reversed(list(tree.find_all(exp.Select))):
            _spell_out(select)
        for column in list(tree.find_all(exp.Column)):
            self._name_column(column, gaps)
        return tree

    def _parsed(self, sql: str) -> exp.Query:
        try:
            tokens = list(scan(sql, self.language.lexicon, comments=True))
        except Malformed:
            tokens, sql = [], ""
        for token in tokens:  # sqlglot does not end every comment where the server does
            if token.kind == "comment":
                sql = sql[: token.start] + " " * len(token.text) + sql[token.end :]
        tree = query_in(sql, self.language.parser)
        while isinstance(tree, exp.Subquery) and not any(tree.args.get(key) for key in ("order", "limit", "with_")):
            tree = tree.this
        if not isinstance(tree, exp.Select | exp.SetOperation):
            raise Unreadable("The statement could not be parsed as one query.")
        if not any(token.key == "CROSS" for token in tokens):  # sqlglot's word for a comma would fix the join order
            for join in tree.find_all(exp.Join):
                if join.kind == "CROSS":
                    join.set("kind", None)
        if self.habits.loose_types:  # sqlglot would write these casts back as others
            for cast in tree.find_all(exp.Cast):
                if cast.to.is_type("decimal", "date"):
                    cast.set("to", exp.DataType(this=exp.DType.USERDEFINED, kind="NUMERIC"))
        return tree

    def _name_tables(self, tree: exp.Query, gaps: list[str], read: dict[str, Table]) -> MappingSchema:
        """Gives sqlglot names that need no rules: lower case throughout, and a made-up one for each table."""
        schema: dict[str, object] = {}
        stored = [node for node in tree.find_all(exp.Table) if isinstance(node.this, exp.Identifier)]
        for node in stored:
            if _is_cte(node):
                continue
            if (table := self._find(node)) is None:
                gaps.append(f"The catalog does not describe {node.name[:60]}.")
                node.meta["is_unknown"] = True
                continue
            columns = {column.name.lower(): "unknown" for column in table.columns}
            if not columns or len(columns) < len(table.columns) or node.alias_column_names:
                raise Unreadable(f"The columns of {table.name} could not be told apart.")
            read[table.spelling], node.meta["table"] = table, table.spelling
            name = f"table {len(schema)}"
            schema[name] = columns
            node.set("alias", exp.TableAlias(this=exp.to_identifier(node.alias_or_name)))
            for key, value in (("this", exp.to_identifier(name)), ("db", None), ("catalog", None)):
                node.set(key, value)
        for identifier in tree.find_all(exp.Identifier):
            parent = identifier.parent
            if isinstance(parent, exp.Column) and parent.db and parent.db.lower() in self._schemas():
                parent.set("db", None)
                parent.set("catalog", None)
            if isinstance(parent, _NAMING) and not parent.meta.get("is_unknown"):
                identifier.meta["written"] = identifier.name, identifier.quoted
                identifier.set("this", identifier.name.lower())
                identifier.set("quoted", True)
        return MappingSchema(schema, dialect=self.language.parser, normalize=False)

    def _schemas(self) -> set[str]:
        return {table.schema.lower() for table in self.case.tables}

    def _find(self, node: exp.Table) -> Table | None:
        found = [table for table in self.case.tables if table.name.lower() == node.name.lower()]
        if node.catalog:  # it may be another database
            found = [
                one for one in found if (one.catalog or self._spelled(one).catalog).lower() == node.catalog.lower()
            ]
        if node.db:
            found = [table for table in found if table.schema.lower() in (node.db.lower(), "")]
        else:
            found = [table for table in found if len(self._spelled(table).parts) == 1]
        exact = [table for table in found if self._spelled(table).this == node.this]
        return (exact or found)[0] if len(exact or found) == 1 else None

    def _spelled(self, table: Table) -> exp.Table:
        parts = [token for token in scan(table.spelling, self.language.lexicon) if token.kind != "symbol"]
        names = [exp.Identifier(this=part.text, quoted=part.kind == "name") for part in parts]
        return exp.Table(**dict(zip(("this", "db", "catalog"), reversed(names), strict=False)))

    def _name_column(self, column: exp.Column, gaps: list[str]) -> None:
        """Gives a column its source if sqlglot left it none, and the catalog's spelling."""
        if column.is_star or isinstance(column.find_ancestor(exp.Query), exp.SetOperation):
            return
        select = column.parent_select
        for node in source_nodes(select) if select and not column.table else ():
            table, inner = self.table_of(node), node.this
            names = inner.named_selects if isinstance(inner, exp.Query) else []
            if column.name in names or (table and stored_column(table, column.name)):
                column.set("table", exp.to_identifier(node.alias, quoted=True))
                break
        source = source_node(column)
        table = self.table_of(source) if source else None
        written, is_quoted = column.this.meta.get("written", (column.name, False))
        if table and (stored := stored_column(table, column.name)):
            column.set("this", exp.to_identifier(stored.name, quoted=True))
        elif not column.table and is_quoted and self.habits.quoted_strings and not gaps and self._is_value(column):
            column.replace(exp.Literal.string(written))
        elif table or not source:
            column.set("this", exp.Identifier(this=written, quoted=is_quoted))
            gaps.append(f"The name {written[:60]} could not be traced to a column.")

    def _is_value(self, word: exp.Column) -> bool:
        select = word.parent_select
        tables = filter(None, map(self.table_of, source_nodes(select) if select else ()))
        return is_value(word, (column.name for table in tables for column in table.columns))


def stored_column(table: Table, name: str) -> Column | None:
    return next((column for column in table.columns if column.name.lower() == name.lower()), None)


def source_nodes(select: exp.Expr) -> list[exp.Expr]:
    first = select.args.get("from_")
    return [first.this, *(join.this for join in select.args.get("joins") or ())] if first else []


def source_node(column: exp.Column) -> exp.Expr | None:
    """The table or subquery that a column comes from, in its own query or one around it."""
    select = column.parent_select
    while select and column.table:
        for node in source_nodes(select):
            if node.alias == column.table:
                return node
        select = select.parent_select
    return None


def name_outputs(query: exp.Query, names: list[str]) -> None:
    renamed = dict(zip(query.named_selects, names, strict=True))
    for output, name in zip(list(query.selects), names, strict=True):
        output.replace(exp.alias_(output.unalias(), name, quoted=True))
    if isinstance(query, exp.SetOperation) and (order := query.args.get("order")):
        for column in order.find_all(exp.Column):
            column.set("this", exp.to_identifier(renamed.get(column.name, column.name), quoted=True))


def _is_cte(node: exp.Table) -> bool:
    inner: exp.Expr = node
    while not node.db and (outer := inner.parent):
        if isinstance(outer, exp.With):
            visible = outer.expressions if outer.recursive else outer.expressions[: inner.index]
            if isinstance(inner.this, exp.SetOperation) and node.name.lower() not in _names_in(inner.this.this):
                visible = [*visible, inner]  # some engines recurse without the keyword
        else:
            visible = outer.ctes if isinstance(outer, exp.Query) and not isinstance(inner, exp.With) else []
        if any(cte.alias.lower() == node.name.lower() for cte in visible):
            return True
        inner = outer
    return False


def _names_in(query: exp.Expr) -> set[str]:
    return {table.name.lower() for table in query.find_all(exp.Table)}


def _flatten_joins(tree: exp.Query) -> None:
    """Takes the brackets from `FROM ((a JOIN b) JOIN c)`, which is how servers write their views."""
    for select in list(tree.find_all(exp.Select)):
        for first in source_nodes(select)[:1]:
            joins = list(select.args.get("joins") or ())
            while True:
                joins = [*(first.args.get("joins") or ()), *joins]
                first.set("joins", None)
                if not isinstance(first, exp.Subquery) or first.alias or first.this.key not in ("table", "subquery"):
                    break
                first = first.this
            select.args["from_"].set("this", first)
            select.set("joins", joins or None)
    if any(not isinstance(join.parent, exp.Select) for join in tree.find_all(exp.Join)):
        raise Unreadable("Joins that are nested in brackets cannot be reviewed.")


def _inline_ctes(tree: exp.Query) -> exp.Query:
    """Only recursive ones remain. Scopes come innermost first, so a CTE is whole by the time it is copied."""
    recursive = [cte for cte in tree.find_all(exp.CTE) if cte.alias in _names_in(cte.this)]
    for scope in traverse_scope(tree):
        for node in scope.tables:
            source = scope.cte_sources.get(node.name)
            cte = source.expression.find_ancestor(exp.CTE) if isinstance(source, Scope) else None
            if cte and not any(cte is one for one in recursive):
                inlined = cte.this.unnest().copy().subquery(exp.to_identifier(node.alias, quoted=True), copy=False)
                inlined.meta["name"] = cte.alias
                node.replace(inlined)
    for clause in list(tree.find_all(exp.With)):
        clause.set("expressions", [cte for cte in clause.expressions if cte.alias in _names_in(cte.this)])
        if not clause.expressions:
            clause.pop()
    return tree


def _spell_out(select: exp.Select) -> None:
    """Writes out what names an output by its alias or by ALL, so that outputs can be replaced."""
    outputs = {output.alias_or_name: output.unalias() for output in select.selects}
    group, order = select.args.get("group"), select.args.get("order")
    if group and group.args.get("all") and not group.expressions:
        plain = [one for one in outputs.values() if one.find(exp.Column) and not one.find(exp.AggFunc, exp.Window)]
        select.set("group", exp.Group(expressions=[one.copy() for one in plain]) if plain else None)
    if order and isinstance((first := order.expressions[0]).this, exp.Var):
        order.set("expressions", [exp.Ordered(**(first.args | {"this": one.copy()})) for one in outputs.values()])
    for clause in filter(None, map(select.args.get, ("order", "having", "qualify", "distinct"))):
        for column in list(clause.find_all(exp.Column)):
            if not column.table and column.parent_select is select and column.name in outputs:
                output = outputs[column.name].copy()
                if not (
                    output.find(exp.AggFunc) and isinstance(column.find_ancestor(exp.AggFunc, exp.Select), exp.Func)
                ):
                    column.replace(exp.paren(output, copy=False) if isinstance(output, exp.Binary) else output)
    for merged in list(select.find_all(exp.Coalesce)):  # how sqlglot writes a column of USING
        columns = [merged.this, *merged.expressions]
        sides = {join.side for join in select.args.get("joins") or ()}
        if merged.parent_select is select and _is_joined_on(select, columns) and not sides & {"RIGHT", "FULL"}:
            merged.replace(merged.this)


def _is_joined_on(select: exp.Select, columns: list[exp.Expr]) -> bool:
    """Whether each later column is joined to the first, and so null whenever that is."""
    joins = {join.this.alias: join.args.get("on") for join in select.args.get("joins") or ()}
    if not all(isinstance(column, exp.Column) and column.name == columns[0].name for column in columns):
        return False
    return all(
        (on := joins.get(column.text("table")))
        and not on.find(exp.Or)
        and any(equal.expression == column and columns[0] in equal.this.walk() for equal in on.find_all(exp.EQ))
        for column in columns[1:]
    )
