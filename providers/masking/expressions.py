"""Walks expressions. A masked column is refused everywhere but in the few forms that are known to tell nothing."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from sqlglot import exp

from providers.masking.names import Name, fold, name_of
from providers.masking.refusals import revealed, sorted_by, unclear
from providers.masking.relations import ROW_IDS, Database, Relation, Scope, Stored, Value, either, first_mask, look_up
from providers.masking.traits import SqlTraits

EVERY_COLUMN = "*"

Ctes = Mapping[Name, Relation | None]
"""The CTEs in scope. None marks one that is defined later, which some engines can already refer to."""

_UNTRACEABLE = (exp.Table, exp.Command, exp.Summarize, exp.Describe, exp.DML, exp.DDL, exp.Into, exp.NextValueFor)
_CONDITION_HOLDERS = (
    *(exp.And, exp.Or, exp.Not, exp.Paren, exp.Where, exp.Having),
    *(exp.If, exp.Case, exp.Filter, exp.Count, exp.Sum, exp.Alias),
)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ)


class Expressions(ABC):
    def __init__(self, database: Database, traits: SqlTraits, partners: Mapping[Stored, str]) -> None:
        self.database, self.traits = database, traits
        self.partners = dict(partners)
        self.calls: set[str] = set()
        self.loose: set[str] = set()
        """Names that could not be tied to a source, and so must not be those of anything masked."""
        self.reads: set[Stored] = set()
        self.is_sensitive = False

    @abstractmethod
    def query(self, node: exp.Expr, outer: Scope, ctes: Ctes) -> Relation: ...

    def name(self, node: exp.Expr, of_table: bool = False) -> Name:
        return name_of(node.name, self.traits, bool(node.args.get("quoted", node.is_string)), of_table)

    def column(self, node: exp.Expr, scope: Scope) -> Value | None:
        """The value of a bare column, or None for any other expression."""
        if isinstance(node, exp.Paren):
            return self.column(node.this, scope)
        if self.traits.text_cast_keeps_value and type(node) is exp.Cast and node.to.sql() == "TEXT":
            value = self.column(node.this, scope)
            return value if value and value.stored and all(stored.is_text for stored in value.stored) else None
        if not isinstance(node, exp.Column) or not isinstance(node.this, exp.Identifier | exp.Literal):
            return None
        value = self._resolved(list(node.parts), scope)
        self.reads |= value.reads
        self.is_sensitive |= bool(value.mask)
        return value

    def _resolved(self, parts: list[exp.Expr], scope: Scope) -> Value:
        names = [self.name(part) for part in parts]
        table = self.name(parts[-2], of_table=True) if len(parts) > 1 else None
        if table and len(parts) > 2:  # `other.person.email` passes over a nearer source that is also called person
            table = replace(table, exact=None)
        found = look_up(scope, names[-1], table)
        if found.is_loose:
            self.loose.update(name.key for name in names)
        if not found.is_column and (table or not found.values):
            self._check_unknown(parts[-1].name, scope, table)
        if table is None:
            return found.value
        values = [found.value]
        if self.traits.dot_can_call_function and found.lacking:
            self.calls.add(names[-1].key)
            values += [Value(source.relation.mask) for source in found.lacking]
        holders: list[Value] = []
        if not found.is_column:  # any part may be a column or a whole row, and what follows it a field
            holders += [look_up(scope, name).value for name in names]
        if self.traits.fields_can_shadow_columns:
            structs = [look_up(scope, names[0]), *(look_up(scope, b, Name(a.key)) for a, b in pairwise(names[:-1]))]
            holders += [struct.value for struct in structs if struct.is_column]
        # A field is a function of its column, so counting `email.size` tells more than counting `email` does.
        if (mask := first_mask(holders)) and not found.value.mask and names[-1].key not in ROW_IDS:
            raise revealed(mask)
        return either([*values, *(holder.altered() for holder in holders)])

    def _check_unknown(self, written: str, scope: Scope, table: Name | None) -> None:
        for source in (source for level in scope.levels() for source in level.sources):
            is_meant = source.name.key == table.key if table else source.table is None
            is_row_id = source.table and not source.table.rowid_is_masked and written.lower() == "rowid"
            if is_meant and source.relation.mask and not is_row_id:
                raise unclear(f"{written[:80]} is not a column that could be traced", "Check its name in the schema.")

    def compare(self, left: Value, right: Value) -> None:
        self.is_sensitive |= bool(left.mask or right.mask)
        self.partners = _partners(left, right) | self.partners

    def walk(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> None:
        """Refuses unless the expression is independent of masked values, but for their nulls and equalities."""
        pending = [node]
        while pending:
            node = pending.pop()
            if not self._is_settled(node, scope, ctes):
                pending += [
                    child
                    for child in node.iter_expressions()
                    if child.arg_key != "alias" or isinstance(node, exp.Window)
                ]

    def _is_settled(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> bool:
        """Checks one node, and says whether that covered its children too."""
        if isinstance(node, exp.Identifier):
            value: Value | None = self._resolved([node], scope)
        else:
            value = self.column(node, scope) if isinstance(node, exp.Column) else None
        if value:
            if value.mask:
                raise revealed(value.mask)
            return True
        if isinstance(node, exp.Query | exp.Values):
            self.plain(self.query(node, scope, ctes))
            return True
        self._check_form(node, scope)
        return isinstance(node, exp.Column | exp.DataType) or self._is_harmless(node, scope, ctes)

    def plain(self, relation: Relation) -> None:
        if relation.mask:
            raise revealed(relation.mask)
        if relation.sorted_by:
            raise sorted_by(relation.sorted_by)

    def _check_form(self, node: exp.Expr, scope: Scope) -> None:
        is_in_table = isinstance(node, exp.In) and self._may_name_table(node)
        is_quoted_path = isinstance(node, exp.Dot) and node.this.is_string and self.traits.strings_can_be_names
        if isinstance(node, _UNTRACEABLE) or is_in_table or is_quoted_path:
            raise unclear(f"{node.sql()[:60]} cannot be traced")
        is_qualified_call = isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func)
        is_quoted_call = isinstance(node, exp.Anonymous) and isinstance(node.this, exp.Identifier)
        if (is_qualified_call or is_quoted_call) and self.traits.qualified_calls_are_user_functions:
            raise unclear("a stored function could read it", "Use the engine's built-in functions.")
        if isinstance(node, exp.DataType) and (self.database.hides_tables or self.traits.cast_errors_list_labels):
            for kind in node.find_all(exp.DataType):  # a table is also a type, and an enum's errors list its labels
                if kind.this == exp.DataType.Type.USERDEFINED:
                    raise unclear("a cast to a custom type cannot be traced", "Cast to a built-in type such as text.")
        if isinstance(node, exp.Star | exp.Columns | exp.PositionalColumn | exp.Column):
            self.loose.add(EVERY_COLUMN)
        if isinstance(node, exp.Match | exp.MatchAgainst):  # a full-text query can name any column
            for source in (source for level in scope.levels() for source in level.sources):
                if source.relation.mask and (source.table is None or source.table.is_virtual):
                    raise revealed(source.relation.mask)

    def _may_name_table(self, node: exp.In) -> bool:
        if node.args.get("field"):
            return self.traits.in_takes_table != "never"
        is_lone_name = len(node.expressions) == 1 and isinstance(node.expressions[0].unnest(), exp.Column | exp.Dot)
        return is_lone_name and self.traits.in_takes_table == "even_in_brackets"

    def _is_harmless(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> bool:
        if isinstance(node, exp.Count) and not node.expressions:
            counted = node.this.expressions if isinstance(node.this, exp.Distinct) else [node.this]
            counted = [
                part for item in counted for part in (item.expressions if isinstance(item, exp.Tuple) else [item])
            ]
            return all(item is None or _is_bare_star(item) or self.column(item, scope) for item in counted)
        if isinstance(node, exp.Exists) and isinstance(node.this, exp.Query) and not node.expression:
            self.query(node.this, scope, ctes)
            return True
        if not self._stands_alone(node):
            return False
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return self.column(node.this, scope) is not None
        if not _is_condition(node):
            return False
        if isinstance(node, _COMPARISONS):
            left, right = self.column(node.this, scope), self.column(node.expression, scope)
            if left and right:
                self.compare(left, right)
            return bool(left and right)
        if isinstance(node, exp.In) and node.args.get("query") and (left := self.column(node.this, scope)):
            listed = self.query(node.args["query"], scope, ctes)
            values = [field.value for field in listed.fields]
            if listed.is_open or not values:
                values.append(Value())
            self.compare(left, either(values))
            return True
        return False

    def _stands_alone(self, node: exp.Expr) -> bool:
        """False if an engine's precedence could give one of the node's operands to a neighbouring operator."""
        parent = node.parent
        while isinstance(parent, exp.Not):
            parent = parent.parent
        if isinstance(parent, exp.Or) and self.traits.pipes_may_concatenate:
            return isinstance(node, exp.Is)
        if isinstance(parent, exp.And | exp.Or | exp.Paren):
            return True
        return not isinstance(parent, exp.Binary | exp.Predicate | exp.Unary | exp.Bracket | exp.AtTimeZone)


def _is_bare_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) and not any(node.args.values())


def _is_condition(node: exp.Expr) -> bool:
    """Whether it is a query's own condition. In a lambda, a name like a column's could be bound to a constant."""
    parent = node.parent
    while isinstance(parent, _CONDITION_HOLDERS):
        parent = parent.parent
    return isinstance(parent, exp.Select | exp.Join)


def is_simple_name(name: Name) -> bool:
    """Whether an engine keeps this alias as it is, and could not give it to an expression of its own accord."""
    return bool(re.fullmatch(r"[^\W\d][\w ]*", name.key)) and name.key not in ("true", "false", "null")


def _partners(left: Value, right: Value) -> dict[Stored, str]:
    """The columns that take on a mask by being equal to a masked one, each with that mask."""
    mask = left.mask or right.mask
    if not mask:
        return {}
    if not left.stored or not right.stored:
        raise revealed(
            mask, "Comparing it with a constant or an expression would reveal it; qualify both sides of a join."
        )
    if not (left.mask and right.mask):
        for ours in left.stored:
            for theirs in right.stored:
                if not _is_natural(ours, theirs):
                    raise revealed(mask, f"{ours.label} and {theirs.label} are not a key and its reference.")
    return dict.fromkeys(left.stored | right.stored, mask)


def _is_natural(ours: Stored, theirs: Stored) -> bool:
    """Whether they look like a key and its reference. A masked number joined to a calendar could be read off it."""
    if ours.is_computed or theirs.is_computed:
        return False
    if ({(ours.table, ours.column)} | ours.references) & ({(theirs.table, theirs.column)} | theirs.references):
        return True
    if ours.table == theirs.table or ours.is_text != theirs.is_text:
        return False
    return ours.is_text or _is_named_for(ours, theirs) or _is_named_for(theirs, ours)


def _is_named_for(reference: Stored, key: Stored) -> bool:
    """As `customer_id` is for `customers.id`, or for another `customer_id`."""
    name, target = (re.sub(r"[\W_]", "", fold(column.column)) for column in (reference, key))
    table = re.sub(r"[\W_]|e?s$", "", fold(key.table).rpartition(".")[2])
    return name == target or (name.endswith(target) and table in name)
