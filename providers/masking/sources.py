"""Traces a FROM clause: tables, views, CTEs, subqueries, table functions and the joins between them."""

import re
from dataclasses import dataclass, field, replace

from sqlglot import exp

from providers.masking.expressions import EVERY_COLUMN, Ctes, Expressions
from providers.masking.names import Name, fold
from providers.masking.refusals import MissingTable, named, revealed, unclear
from providers.masking.relations import PLAIN, ROW_IDS, Field, Known, Relation, Scope, Source, either

_OPEN = Relation(is_open=True, is_positional=False)
_NAMING = ("this", "db", "catalog", "alias", "joins", "only")
# These read nothing but their arguments.
_TABLE_FUNCTIONS = re.compile(
    r"unnest|range|generate_series|generate_subscripts|string_split|string_to_table|regexp_split_to_table"
    r"|regexp_matches|openjson|json_table|jsonb?_(each|tree|array_elements|object_keys|path_query|to_record(set)?)(_text)?"
)


@dataclass
class From:
    sources: list[Source] = field(default_factory=list)
    conditions: list[exp.Expr] = field(default_factory=list)
    """Walked once every source is known, since some engines let them look ahead."""
    hides_columns: bool = False


class Sources(Expressions):
    home: Name | None = None
    """The schema of the view being traced."""
    masked_names: dict[str, str]
    """Every name in the statement that stands for something masked, with its mask."""

    def from_clause(self, select: exp.Expr, outer: Scope, ctes: Ctes) -> tuple[Scope, list[exp.Expr]]:
        clause = From()
        if start := select.args.get("from_"):
            self._add(start.this, clause, outer, ctes)
        for node in (*(select.args.get("joins") or ()), *(select.args.get("laterals") or ())):
            self._join(node, clause, outer, ctes)
        scope = Scope(clause.sources, outer, is_porous=clause.hides_columns)
        for source in clause.sources:
            self.note_names(source)
        return scope, clause.conditions

    def note_names(self, source: Source) -> None:
        self.masked_names |= {f.name.key: f.value.mask for f in source.relation.fields if f.value.mask}
        if mask := source.relation.mask:
            row_ids = ROW_IDS if source.table and source.table.rowid_is_masked else ()
            self.masked_names |= dict.fromkeys((EVERY_COLUMN, source.name.key, *row_ids), mask)

    def _join(self, join: exp.Expr, clause: From, outer: Scope, ctes: Ctes) -> None:
        if not isinstance(join, exp.Join):
            return self._add(join, clause, outer, ctes)
        before = len(clause.sources)
        self._add(join.this, clause, outer, ctes)
        left, right = clause.sources[:before], clause.sources[before:]
        shared = {self.name(name).key for name in join.args.get("using") or ()}
        if join.method == "NATURAL":
            shared = {field.name.key for source in clause.sources for field in source.relation.fields}
        for key in shared:
            ours, theirs = ([f.value for source in side for f in source.fields(Name(key))] for side in (left, right))
            ours += [PLAIN for source in left if source.relation.is_open]
            theirs += [PLAIN for source in right if source.relation.is_open]
            if ours and theirs:
                self.compare(either(ours), either(theirs))
        is_by_order = "ASOF" in (join.kind, join.side)  # the parser keeps the word in any of three places
        if is_by_order or join.method not in ("", "NATURAL", "POSITIONAL") or join.args.get("pivots"):
            self.loose.add(EVERY_COLUMN)
        clause.hides_columns |= join.kind in ("SEMI", "ANTI")
        clause.conditions += [child for child in join.iter_expressions() if child.arg_key not in ("this", "using")]
        return None

    def _add(self, node: exp.Expr, clause: From, outer: Scope, ctes: Ctes) -> None:
        if isinstance(node, exp.Final):  # it merges a table's rows, and reads nothing else
            node = node.this
        alias, inner = node.args.get("alias"), node.this
        if isinstance(node, exp.Subquery) and _is_join_group(node):
            before = len(clause.sources)
            self._add(inner, clause, outer, ctes)
            if alias or node.args.get("pivots"):
                fields = tuple(f for source in clause.sources[before:] for f in source.relation.fields)
                self.plain(Relation(fields))
                clause.sources[before:] = [self._aliased(Source(Name(""), _OPEN), node)]
        else:
            source = self._source(node, clause, outer, ctes)
            if pivots := node.args.get("pivots"):
                self.plain(source.relation)
                clause.conditions += pivots
                source = self._aliased(Source(source.name, _OPEN), pivots[-1])
            clause.sources.append(source)
        for join in (*(node.args.get("joins") or ()), *(node.args.get("laterals") or ())):
            self._join(join, clause, outer, ctes)

    def _source(self, node: exp.Expr, clause: From, outer: Scope, ctes: Ctes) -> Source:
        inner = node.this if isinstance(node, exp.Lateral | exp.Table) else node
        beside = Scope(
            tuple(clause.sources) if self.traits.subqueries_see_earlier_sources else (), outer, is_porous=True
        )
        if isinstance(inner, exp.Query | exp.Values):
            source = Source(Name(""), self.query(inner, beside, ctes))
            return self._aliased(source, node if node.args.get("alias") else inner)
        if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
            source = self._named(node, ctes)
            extras = [key for key, value in node.args.items() if value and key not in (*_NAMING, "pivots", "sample")]
            if extras and source.relation.mask:  # an index hint or a partition orders or selects by value
                raise revealed(source.relation.mask, "Its table cannot be read with hints, partitions or history.")
            clause.conditions += [child for child in node.iter_expressions() if child.arg_key == "sample"]
            clause.conditions += [child for child in node.iter_expressions() if child.arg_key in ("version", "when")]
            return self._aliased(source, node)
        name = _function_name(inner)
        if not _TABLE_FUNCTIONS.fullmatch(name) or node.args.get("rows_from"):
            raise unclear(f"the table function {name[:60]} could read it", "Select from tables and views.")
        clause.conditions.append(inner)
        return self._aliased(Source(Name(name), _OPEN), node if node.args.get("alias") else inner)

    def _aliased(self, source: Source, node: exp.Expr) -> Source:
        alias = node.args.get("alias")
        if not isinstance(alias, exp.TableAlias):
            return source
        name = self.name(alias.this, of_table=True) if alias.this else source.name
        return replace(source, name=name, relation=self.renamed(source.relation, alias))

    def renamed(self, relation: Relation, alias: exp.Expr) -> Relation:
        names = [
            self.name(node.this if isinstance(node, exp.ColumnDef) else node)
            for node in alias.args.get("columns") or ()
        ]
        if not names:
            return relation
        if not relation.is_positional:
            if relation.mask:
                raise revealed(relation.mask, "Columns beside it cannot be renamed by position; use AS on each.")
            return replace(relation, fields=tuple(Field(name, PLAIN) for name in names), is_open=True)
        renamed = (Field(name, field.value) for name, field in zip(names, relation.fields, strict=False))
        return replace(relation, fields=(*renamed, *relation.fields[len(names) :]))

    def _named(self, node: exp.Table, ctes: Ctes) -> Source:
        *path, name = (self.name(part, of_table=True) for part in node.parts)
        written = ".".join(part.name for part in node.parts)
        alike = [] if path else [(cte, relation) for cte, relation in ctes.items() if cte.key == name.key]
        if alike:
            cte, relation = alike[-1]
            case = self.traits.table_case
            # Where case may matter, a name that only resembles the CTE's can be a table's, even a hidden one's.
            may_be_table = self.database.hides_tables if case == "set_by_server" else case != "ignored"
            is_doubtful = not cte.is_surely(name) and (may_be_table or name.key in self.database.tables)
            if relation is None or is_doubtful or (len(alike) > 1 and not cte.is_surely(name)):
                raise unclear(
                    f"{written[:80]} could mean more than one thing",
                    "Give each CTE a name of its own, and define it before its use.",
                )
            return Source(name, relation)
        table = self._table(name, path)
        if table is None:
            if not self.database.hides_tables and re.fullmatch(self.traits.harmless_catalogs, fold(written)):
                return Source(name, _OPEN)
            if written.lower() in self.traits.dummy_tables:
                return Source(name, Relation())
            raise MissingTable(written)
        self.reached(table)
        fields = tuple(self._under_join(field) for field in table.relation.fields)
        return Source(name, replace(table.relation, fields=fields), table)

    def reached(self, table: Known) -> None:
        if table.awaits and self.home is not None:
            raise MissingTable(table.awaits)
        if table.is_denied:
            raise unclear("a table is hidden")
        if table.obstacle:
            raise unclear(
                f"the view {named(table.spelling, 'named here')} {table.obstacle}",
                "Read its underlying tables instead.",
            )
        self.calls |= table.calls
        self.is_sensitive |= table.is_sensitive

    def _under_join(self, field: Field) -> Field:
        masks = (self.partners[stored] for stored in field.value.reads if stored in self.partners)
        if field.value.mask or not (mask := next(masks, "")):
            return field
        return replace(field, value=replace(field.value, mask=f"{field.spelling}, being joined to {mask},"))

    def _table(self, name: Name, path: list[Name]) -> Known | None:
        tables, database = list(self.database.tables.get(name.key, ())), fold(self.database.name)
        if len(path) > 2 or (len(path) == 2 and path[0].key != database):
            return None
        if path:
            in_schema = [table for table in tables if table.schema.key == path[-1].key]
            is_database = len(path) == 1 and path[0].key == database and self.traits.database_can_replace_schema
            tables = in_schema or [table for table in tables if table.is_default and is_database]
        else:
            at_home = [table for table in tables if table.schema == self.home and self.traits.views_look_in_own_schema]
            tables = at_home or [table for table in tables if table.is_default]
        exact = [t for t in tables if t.name.is_surely(name) and (len(tables) == 1 or not path or t.schema == path[-1])]
        # A spelling that only resembles a table's may be that of a hidden one.
        tables = exact or [t for t in tables if not t.has_namesake and self.traits.table_case == "set_by_server"]
        if len(tables) != 1 or (tables[0].has_namesake and path and tables[0].schema != path[-1]):
            return None
        return tables[0]


def _is_join_group(node: exp.Expr) -> bool:
    inner = node.this
    return isinstance(inner, exp.Table) or (
        isinstance(inner, exp.Subquery) and (bool(inner.args.get("joins")) or _is_join_group(inner))
    )


def _function_name(node: exp.Expr | None) -> str:
    if isinstance(node, exp.Anonymous):
        return fold(node.name)
    if isinstance(node, exp.GenerateSeries):
        return "generate_series"
    if isinstance(node, exp.Unnest | exp.Explode):
        return "unnest"
    if isinstance(node, exp.OpenJSON):
        return "openjson"
    return node.sql_name().lower() if isinstance(node, exp.Func) else "here"
