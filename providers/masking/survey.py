"""Applies a policy to a catalog: which tables remain, and which columns are masked. Runs in a child process."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from agent.catalog.names import parts_of
from agent.catalog.tables import Table
from agent.sql.scanner import Lexicon
from providers.core.errors import Refused
from providers.masking.names import Name, fold, mentions, name_of
from providers.masking.policy import Copies, Facts, Policy, columns_matching, tables_matching
from providers.masking.refusals import MASKED, MissingTable
from providers.masking.relations import Clearance, Database, Field, Known, Relation, Stored, Value
from providers.masking.traits import NO_NAME, Language, Traits

_TEXT = re.compile(r"char|text|string|clob|enum|uuid|uniqueidentifier|^$", re.IGNORECASE)


@dataclass(frozen=True)
class Survey:
    database: Database
    """Only what a statement may name."""
    masked: Mapping[str, frozenset[str]]
    """The masked columns of every visible table, by its spelling."""
    hidden_names: frozenset[str]
    """Folded names that belong only to hidden tables and their indexes, or to closed partitions."""


def survey(tables: Sequence[Table], policy: Policy, traits: Traits, language: Language | None, facts: Facts) -> Survey:
    return _Surveyor(tables, policy, traits, language, facts).survey()


def clear(sql: str, database: Database, language: Language) -> Clearance:
    from providers.masking import lineage  # only the child process loads the parser

    return lineage.clear(sql, database, language)


class _Surveyor(Mapping[str, Sequence[Known]]):
    """It is also the mapping of tables that views are traced against, so each view is traced when first named."""

    def __init__(
        self, tables: Sequence[Table], policy: Policy, traits: Traits, language: Language | None, facts: Facts
    ) -> None:
        self._tables, self._policy = tables, policy
        self._language, self._sql = language, language.traits if language else None
        self._database = Database(facts.database, policy.hides_tables, self)
        revealing = self._sql.revealing_functions if self._sql else NO_NAME
        self._copies = Copies(tables, facts, language.lexicon if language else Lexicon(rules=()), revealing)
        self._masked = self._copies.masked(columns_matching(policy.mask, tables, traits.columns_are_paths))
        self._denied = self._copies.denied(tables_matching("deny_tables", policy.deny_tables, tables), self._masked)
        allowed = policy.allow_tables
        self._allowed = None if allowed is None else tables_matching("allow_tables", allowed, tables)
        self._by_key: defaultdict[str, list[tuple[Table, str]]] = defaultdict(list)
        for table in tables:
            self._by_key[fold(table.name)].append((table, ""))
            for partition in table.partitions if self._sql and self._sql.partitions_are_tables else ():
                self._by_key[fold(parts_of(partition)[-1])].append((table, partition))
        self._spellings = Counter((fold(table.schema), fold(table.name)) for table in tables)
        self._known: dict[str, Known] = {}

    def __getitem__(self, key: str) -> Sequence[Known]:
        if key not in self._by_key:
            raise KeyError(key)
        return [self._entry(table, partition) for table, partition in self._by_key[key]]

    def __contains__(self, key: object) -> bool:
        return key in self._by_key

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_key)

    def __len__(self) -> int:
        return len(self._by_key)

    def survey(self) -> Survey:
        visible: defaultdict[str, list[Known]] = defaultdict(list)
        masked, hidden = {}, set()
        for key, entries in self._by_key.items():
            for table, partition in entries:
                known = self._entry(table, partition)
                is_allowed = self._allowed is None or table.spelling in self._allowed
                # Which partition a row is in can tell its masked value.
                if known.is_denied or not is_allowed or (partition and known.relation.mask):
                    hidden |= {key, *(fold(index.name) for index in table.indexes if not partition)}
                    continue
                visible[key].append(known)
                columns = zip(table.columns, known.relation.fields, strict=True)
                masked[partition or table.spelling] = frozenset(
                    column.name for column, field in columns if field.value.mask
                )
        shared = {fold(index.name) for table in self._tables if table.spelling in masked for index in table.indexes}
        return Survey(
            replace(self._database, tables=dict(visible)), masked, frozenset(hidden - visible.keys() - shared)
        )

    def _entry(self, table: Table, partition: str) -> Known:
        if table.spelling not in self._known:
            stored = self._stored(table)
            is_view = "view" in table.kind or bool(table.definition)
            self._known[table.spelling] = replace(stored, obstacle="refers to itself") if is_view else stored
            if is_view:
                self._known[table.spelling] = self._view(table, stored)
        known = self._known[table.spelling]
        if not partition:
            return known
        *schema, name = (self._name(part, of_table=True) for part in parts_of(partition))
        return replace(known, name=name, schema=schema[-1] if schema else known.schema, is_default=not schema)

    def _name(self, text: str, of_table: bool = False) -> Name:
        return name_of(text, self._sql, of_table=of_table) if self._sql else Name(fold(text))

    def _stored(self, table: Table) -> Known:
        fields = []
        for column in table.columns:
            references = frozenset(
                (key.target, theirs)
                for key in table.foreign_keys
                for ours, theirs in zip(key.columns, key.target_columns, strict=False)
                if ours == column.name
            )
            identity = (table.spelling, column.name)
            is_masked = identity in self._masked
            is_text = bool(_TEXT.search(column.type) or column.labels)
            stored = Stored(*identity, is_text, references, is_masked and identity in self._copies.computed)
            value = Value(stored.label if is_masked else "", frozenset({stored}), frozenset({stored}))
            fields.append(Field(self._name(column.name), value, column.spelling))
        relation = Relation(tuple(fields), is_positional=False)
        row_id, keys = self._sql and self._sql.row_id_may_be, set(table.primary_key)
        if row_id == "unique_key":
            keys |= {name for index in table.indexes if index.unique for name in index.columns}
        is_virtual = "virtual" in table.kind
        return Known(
            table.spelling,
            self._name(table.name, of_table=True),
            self._name(table.schema or self._database.name, of_table=True),
            is_default=len(parts_of(table.spelling)) == 1,
            relation=relation,
            has_namesake=self._spellings[fold(table.schema), fold(table.name)] > 1,
            rowid_is_masked=is_virtual
            or row_id == "any_column"
            or any((table.spelling, key) in self._masked for key in keys),
            is_virtual=is_virtual,
            is_denied=table.spelling in self._denied,
        )

    def _view(self, table: Table, stored: Known) -> Known:
        if not self._policy.mask and not self._policy.deny_tables:
            return stored  # it is visible only if the owner listed it, and nothing beneath it is withheld by name
        if self._language is None or not table.definition:
            return self._untraced(table, stored, "has a definition that this login cannot see")
        from providers.masking.lineage import trace

        try:
            relation, clearance = trace(table.definition, self._database, self._language, stored.schema)
        except MissingTable as missing:
            return replace(self._untraced(table, stored, "reads something outside the schema"), awaits=missing.name)
        except Refused as refusal:
            why = "filters or sorts by a masked column" if refusal.code == MASKED else "could not be traced"
            return self._untraced(table, stored, why)
        fields = tuple(_shown(relation, stored.relation, table.spelling))
        shown = Relation(fields, is_positional=False, sorted_by=relation.sorted_by)
        is_sensitive = clearance.is_sensitive or self._allowed is not None
        return replace(stored, relation=shown, calls=clearance.calls, is_sensitive=is_sensitive, rowid_is_masked=True)

    def _untraced(self, table: Table, stored: Known, why: str) -> Known:
        """A view that cannot be read. It is also hidden, unless its text shows that it reads no denied table."""
        named = [key for key in self._by_key if key != stored.name.key and mentions(table.definition, [key])]
        reads_denied = any(known.is_denied for key in named for known in self[key])
        is_denied = stored.is_denied or reads_denied or (not table.definition and bool(self._policy.deny_tables))
        fields = tuple(replace(field, value=Value(table.spelling)) for field in stored.relation.fields)
        return replace(stored, relation=Relation(fields), obstacle=why, is_denied=is_denied)


def _shown(traced: Relation, declared: Relation, view: str) -> Iterator[Field]:
    """A view's declared columns, each with the lineage of the output that fills it."""
    outputs = list(traced.fields)
    names = [field.name.key for field in declared.fields]
    if not traced.is_positional and len(outputs) > len(names):  # USING merges columns that * would list twice
        merged: dict[str, Field] = {}
        for field in outputs:
            earlier = merged.get(field.name.key)
            merged[field.name.key] = earlier if earlier and not field.value.mask else field
        outputs = list(merged.values())
    lines_up = len(outputs) == len(names) and (traced.is_positional or [f.name.key for f in outputs] == names)
    for at, field in enumerate(declared.fields):
        value = outputs[at].value if lines_up else Value(traced.mask)
        if value.mask or field.value.mask:
            own = frozenset(replace(stored, is_computed=True) for stored in field.value.stored)
            value = Value(f"{view}.{field.spelling}", value.stored or own, value.reads)
        yield replace(field, value=value)
