"""What a database holds, in words that suit every engine."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

MAX_OBJECTS = 5_000
MAX_NAMES = 50_000
INCOMPLETE = "Partial: the catalog is incomplete."


@dataclass(frozen=True)
class Column:
    name: str
    spelling: str
    """The name as a statement must write it, quoted only where needed."""
    type: str = ""
    nullable: bool = True
    comment: str = ""
    labels: tuple[str, ...] = ()
    """An enumeration's values."""


@dataclass(frozen=True)
class Index:
    name: str
    columns: tuple[str, ...]
    """Key columns in order; an expression stands as its text."""
    unique: bool = False
    partial: bool = False
    method: str = ""
    """Empty for the engine's ordinary ordered index."""


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    target: str
    """The referenced table's spelling."""
    target_columns: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    name: str
    spelling: str
    """The name as a statement must write it, qualified and quoted only where needed."""
    schema: str = ""
    kind: str = "table"
    """The engine's own word: table, view, materialized view, partitioned table, collection, key pattern."""
    columns: tuple[Column, ...] = ()
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    indexes: tuple[Index, ...] = ()
    comment: str = ""
    partitions: tuple[str, ...] = ()
    """Spellings of the partitions folded under this table."""
    definition: str = ""
    """A view's SELECT, for lineage. Never shown to a model."""
    row_security: bool = field(default=False, repr=False)
    """Whether a policy decides which of its rows this login sees."""
    stored_as: str = field(default="", repr=False)
    """The engine's own word for how its rows are kept, where the engine's review rules need it."""
    catalog: str = field(default="", repr=False)
    """What a statement may write before its schema, where its spelling leaves that out."""


@dataclass(frozen=True)
class CatalogWarning:
    """What the user must know about what can be read, such as rows that a loader left out. It quotes no value."""

    text: str
    table: str = ""
    """The name of the table that it is about, if it is about one."""
    column: str = ""
    ungranted: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """The schema and name of each table that it says the login cannot read. The name is `*` where it is not known."""


@dataclass(frozen=True)
class Catalog:
    tables: tuple[Table, ...]
    truncated: bool = False
    """True when `MAX_OBJECTS`, or a scan's own bound, left objects out."""
    note: str = ""
    """How the catalog was made, such as that field names were sampled. It never holds text from the engine."""
    unlisted: tuple[str, ...] = field(default=(), repr=False)
    """Names past `MAX_OBJECTS`, up to `MAX_NAMES`. Only for looking tables up: hidden ones are among them."""
    warnings: tuple[CatalogWarning, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        secured = "".join(table.spelling for table in self.tables if table.row_security)
        return hashlib.sha256((repr(self.tables) + secured).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class ColumnEstimate:
    name: str
    null_fraction: float | None = None
    distinct: int | None = None


@dataclass(frozen=True)
class TableEstimate:
    """What the engine's statistics say. Unknown is None, never zero."""

    table: str
    """The table's spelling."""
    rows: int | None = None
    columns: tuple[ColumnEstimate, ...] = ()
