"""What a connection's owner withholds, which tables and columns each entry means, and what holds copies of them."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agent.catalog.tables import Table
from agent.sql.scanner import Lexicon, scan
from providers.core.errors import Unreachable
from providers.masking.names import fold, mentions
from providers.masking.traits import NO_NAME

MASKED_COMMENT = "masked: count or join only"
_NEAR_CANDIDATES = 20_000


@dataclass(frozen=True)
class Policy:
    mask: tuple[str, ...] = ()
    allow_tables: tuple[str, ...] | None = None
    deny_tables: tuple[str, ...] = ()

    @property
    def hides_tables(self) -> bool:
        return self.allow_tables is not None or bool(self.deny_tables)

    def hides(self, schema: str, name: str) -> bool:
        """For a table that is in no catalog."""
        names = (fold(name), fold(f"{schema}.{name}"))

        def is_among(entries: Iterable[str]) -> bool:
            return any(_pattern(entry).fullmatch(one) for entry in entries for one in names)

        return is_among(self.deny_tables) or not (self.allow_tables is None or is_among(self.allow_tables))

    def table_names(self) -> set[str]:
        """Every part of an entry that could be a table's name."""
        entries = (*self.mask, *(self.allow_tables or ()), *self.deny_tables)
        return {part.strip('"`[]') for entry in entries for part in entry.split(".") if "*" not in part}


def tables_matching(setting: str, entries: Iterable[str], tables: Sequence[Table]) -> set[str]:
    """The spellings of the tables that the entries name."""
    named = [(_names(table), table.spelling) for table in tables]
    matched = set()
    for entry in entries:
        pattern = _pattern(entry)
        found = {spelling for names, spelling in named if any(map(pattern.fullmatch, names))}
        if not found:
            raise _unmatched(setting, entry, "table", (table.spelling for table in tables))
        matched |= found
    return matched


def columns_matching(entries: Sequence[str], tables: Sequence[Table], nested: bool) -> set[tuple[str, str]]:
    """Each masked column, as its table's spelling and its name. With `nested`, `a.b` is a field inside `a`."""
    named = list(_columns(tables)) if entries else []
    matched = set()
    for entry in entries:
        pattern = _pattern(entry, r"(?:[.\[].*)?" if nested else "")
        found = {column for names, column in named if any(map(pattern.fullmatch, names))}
        if not found:
            raise _unmatched("mask", entry, "column", (".".join(column) for _, column in named))
        matched |= found
    if nested:
        holders = {(table, name[:at]) for table, name in matched for at, mark in enumerate(name) if mark in ".["}
        matched |= holders & {column for _, column in named}
    return matched


def _names(table: Table) -> set[str]:
    return {fold(table.name), fold(table.spelling), fold(f"{table.schema or 'main'}.{table.name}")}


def _columns(tables: Sequence[Table]) -> Iterator[tuple[list[str], tuple[str, str]]]:
    for table in tables:
        names = _names(table)
        for column in table.columns:
            key = fold(column.name)
            yield [key, *(f"{name}.{key}" for name in names)], (table.spelling, column.name)


def _pattern(entry: str, tail: str = "") -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, fold(entry).strip().split("*"))) + tail, re.DOTALL)


def _unmatched(setting: str, entry: str, noun: str, names: Iterable[str]) -> Unreachable:
    by_key = {fold(name): name for name, _ in zip(names, range(_NEAR_CANDIDATES), strict=False)}
    near = [by_key[key] for key in difflib.get_close_matches(fold(entry), by_key, n=3, cutoff=0.5)]
    hint = f" (nearest: {', '.join(near)})" if near else ""
    return Unreachable(
        f'The {setting} entry "{entry}" matches no {noun} that this login sees{hint}; correct or remove it.'
    )


ColumnId = tuple[str, str]
"""A table's spelling and a column's name."""


@dataclass(frozen=True)
class Facts:
    """The rows of the queries in `SqlTraits`."""

    database: str = ""
    formulas: tuple[tuple[str, ...], ...] = ()
    heirs: tuple[tuple[str, ...], ...] = ()


class Copies:
    """Follows a policy to what holds the same values: generated columns, foreign keys, heirs and search indexes."""

    def __init__(self, tables: Sequence[Table], facts: Facts, lexicon: Lexicon, revealing: str = NO_NAME) -> None:
        """`revealing` is a pattern for the functions that reach other tables."""
        self._tables, self._lexicon = tables, lexicon
        self._reaches_out = re.compile(rf"\b(?:{revealing})\(")
        self._untraced: set[ColumnId] = set()
        self._links: list[tuple[ColumnId, ColumnId]] = []
        self._heirs: list[tuple[Table, Table]] = []
        self._indexes: list[tuple[Table, str]] = []
        self.computed: set[ColumnId] = set()
        by_name = {(table.schema or facts.database, table.name): table for table in tables}
        for schema, name, column, text in facts.formulas:
            if table := by_name.get((schema or facts.database, name)):
                self._add_formulas(table, column, text)
        for row in facts.heirs:
            parent, child = by_name.get((row[0], row[1])), by_name.get((row[2], row[3]))
            if parent and child:
                self._heirs.append((parent, child))
                pairs = [((parent.spelling, c.name), (child.spelling, c.name)) for c in parent.columns]
                self._links += [*pairs, *((b, a) for a, b in pairs)]
        for table in tables:
            for key in table.foreign_keys:
                named = zip(key.target_columns, key.columns, strict=False)
                self._links += [((key.target, theirs), (table.spelling, ours)) for theirs, ours in named]

    def _add_formulas(self, table: Table, column: str, text: str) -> None:
        if not column and text.upper().startswith("CREATE VIRTUAL"):
            self._indexes.append((table, text.partition("(")[2]))
            return
        by_key = {fold(each.name): each.name for each in table.columns}
        for key, formula in [(fold(column), text)] if column else _generated(text, self._lexicon):
            if key in by_key and any(self._reaches_out.fullmatch(call) for call in re.findall(r"\w+\(", fold(formula))):
                self._untraced.add((table.spelling, by_key[key]))
                self.computed.add((table.spelling, by_key[key]))
            for source, name in by_key.items():
                # A login that may not see the expression gets none, so it could be made of anything.
                if key in by_key and source != key and (not formula or mentions(formula, [source])):
                    self._links.append(((table.spelling, name), (table.spelling, by_key[key])))
                    self.computed.add((table.spelling, by_key[key]))

    def masked(self, named: set[ColumnId]) -> set[ColumnId]:
        masked = named | self._untraced
        while more := {copy for source, copy in self._links if source in masked} - masked:
            masked |= more
        return masked

    def denied(self, named: set[str], masked: set[ColumnId]) -> set[str]:
        """Adds the parents and heirs of denied tables, and the virtual tables that may index withheld text."""
        denied = set(named)
        while True:
            withheld = denied | {table for table, _ in masked}
            keys = {fold(table.name) for table in self._tables if table.spelling in withheld} if self._indexes else ()
            more = {table.spelling for table, text in self._indexes if mentions(text, set(keys) - {fold(table.name)})}
            more |= {t.spelling for pair in self._heirs if any(t.spelling in denied for t in pair) for t in pair}
            if more <= denied:
                return denied
            denied |= more


def _generated(create_table: str, lexicon: Lexicon) -> Iterator[tuple[str, str]]:
    """Each `name ... AS (expression)` of a CREATE TABLE."""
    depth, words, formula = 0, list[str](), list[str]()
    for token in scan(create_table, lexicon):
        piece = create_table[token.start : token.end]
        depth -= piece == ")"
        if (depth == 1 and piece == ",") or (depth == 0 and piece == ")"):
            if "as" in (word.lower() for word in words[1:]):
                yield fold(words[0]), " ".join(formula)
            words, formula = [], []
        elif depth:
            (words if depth == 1 else formula).append(piece)
        depth += piece == "("
