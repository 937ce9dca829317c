"""What a parser found in a statement, stored with its result. Filters hold values, so none of it enters history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Role = Literal["key", "sum", "count", "distinct-count", "mean", "min", "max", "other"]


@dataclass(frozen=True)
class OutputColumn:
    role: Role = "other"
    """A group key or one plain aggregate, which may be rounded, cast or passed up from a subquery."""
    is_constant: bool = False
    """The statement spells out its values, or may do, so they are no evidence."""


ResultColumns = Mapping[str, Mapping[str, OutputColumn]]
"""The columns of the stored results that a statement reads as tables, by table and field."""


@dataclass(frozen=True)
class FilterValue:
    """A literal in a condition, at any level."""

    text: str
    is_quoted: bool
    operator: Literal["=", "<>", "<", "<=", ">", ">=", "between", "in", "like", ""]
    subject: str
    """The names of the columns and functions that it is compared with."""


@dataclass(frozen=True)
class Condition:
    """One of the tests that a WHERE, HAVING or QUALIFY joins with AND, at any level. Join conditions are left out."""

    names: str
    """The columns, functions and tables that it reads."""
    operator: str
    """As in `FilterValue`. A negation, EXCEPT or IS NULL is `<>`. It is empty where no sentence can restate it."""
    values: tuple[str, ...] = ()
    is_on_groups: bool = False
    is_partial: bool = False
    """It holds for only some of the figures, as in one arm of a union or one of several subqueries."""


@dataclass(frozen=True)
class SortKey:
    column: int | None = None
    """Its position in the result. None when the result does not hold it."""
    descending: bool = False


@dataclass(frozen=True)
class RowLimit:
    """A LIMIT, TOP, FETCH, OFFSET or sample. A number is None where it is absent or is not a plain count of rows."""

    rows: int | None = None
    offset: int | None = None
    is_outermost: bool = False


@dataclass(frozen=True)
class StatementFacts:
    columns: tuple[OutputColumn, ...]
    """One for each field of the result."""
    parsed: bool = True
    filters: tuple[FilterValue, ...] = ()
    order: tuple[SortKey, ...] = ()
    """The outermost ORDER BY."""
    limits: tuple[RowLimit, ...] = ()
    is_cut: bool = False
    """The result filled a limit, or rows were skipped, so there may be more than it shows."""
    aggregates: bool = False
    has_having: bool = False
    """At any level, a HAVING or QUALIFY leaves some groups out."""
    has_arithmetic: bool = False
    """It subtracts, multiplies or divides, so a column may be a difference or a ratio."""
    tables: tuple[tuple[str, ...], ...] = ()
    conditions: tuple[Condition, ...] = ()
    sources: tuple[str, ...] = ()
    """For each field, the columns and functions in its expression. Empty where the statement selects `*`."""
    uneven: tuple[str, ...] = ()
    """The fields that fold other rows than their group's: those that pass a test, distinct values or running rows."""
    has_subtotals: bool = False
    """It has a ROLLUP or its like, or a union, so a row may add up others."""
    merges_rows: bool = False
    """A DISTINCT or a set operation may have made one row of several."""
    repeats_rows: bool = False
    """A join or a UNION ALL may have made several rows of one."""
    per: tuple[str, ...] = ()
    """For each field that counts groups or folds their aggregates, their keys: the names of each, then a comma."""

    def constants(self, fields: Sequence[str]) -> tuple[str, ...]:
        return tuple(field for field, column in zip(fields, self.columns, strict=True) if column.is_constant)


def unparsed(width: int) -> StatementFacts:
    """The facts of a statement that could not be read: nothing in its result is evidence."""
    return StatementFacts((OutputColumn(is_constant=True),) * width, parsed=False, is_cut=True)
