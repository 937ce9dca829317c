"""Computes facts from a table. Typed facts and prose both end here."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from statistics import median

from agent.claims.table import Dimension, Measure, Table


class Unsure(Exception):
    """The rows neither show it nor refute it. Its text, if any, says why."""


class NotShown(Exception):
    """These rows cannot give such a figure. Its text says why."""


CUT = "The result stops at a limit, so it says nothing of the rows that it left out."
SUBTOTALS = "A row of the result may be a total of the others."
_MISCOUNTED = "The statement may repeat a value or merge equal ones, so its rows give no sure total or average."


@dataclass(frozen=True)
class Rows:
    """The rows that have one of these labels."""

    dimension: Dimension
    labels: tuple[str, ...]
    months: int = 0
    """Where the labels are the parts of one longer period and not a list, its length."""

    @property
    def is_span(self) -> bool:
        return bool(self.months)

    def only(self, label: str) -> "Rows":
        return Rows(self.dimension, (label,))


@dataclass(frozen=True)
class Place:
    first: int
    last: int
    """Past `first` in a tie."""
    dense: int
    """The place if each tie above it counts once."""


@dataclass(frozen=True)
class Series:
    """One measure by label, in order of time where the labels are periods."""

    measure: Measure
    values: Mapping[str, Decimal]
    is_cut: bool = False
    kept_end: int = 0
    """As `Table.kept_end`."""
    has_subtotals: bool = False
    may_miscount: bool = False
    """As `Table.may_miscount`."""

    def value(self, label: str) -> Decimal:
        if label not in self.values:
            raise Unsure("That row has no value.")
        return self.values[label]

    def labelled(self) -> "Series":
        """Without the row whose label is null or empty."""
        return replace(self, values={label: value for label, value in self.values.items() if label})

    def require_peers(self) -> None:
        if self.has_subtotals:
            raise Unsure(SUBTOTALS)

    def require_whole(self) -> None:
        self.require_peers()
        if self.is_cut:
            raise NotShown(CUT)

    def of(self, labels: Collection[str] | None) -> list[Decimal]:
        """None stands for every row, which a cut result does not have."""
        if labels is None:
            self.require_whole()
        if not (values := [self.value(label) for label in (self.values if labels is None else labels)]):
            raise Unsure("The result has no such rows.")
        return values

    def total(self, labels: Collection[str] | None = None) -> Decimal:
        values = self._folded(labels)
        if len(values) > 1 and not self.measure.is_additive:
            raise Unsure(f"Adding up {self.measure.field} may not give a total.")
        return sum(values, Decimal(0))

    def mean(self, labels: Collection[str] | None = None) -> Decimal:
        values = self._averaged(labels)
        return sum(values, Decimal(0)) / len(values)

    def median(self, labels: Collection[str] | None = None) -> Decimal:
        return median(self._averaged(labels))

    def _folded(self, labels: Collection[str] | None) -> list[Decimal]:
        if len(values := self.of(labels)) > 1 and self.may_miscount:
            raise Unsure(_MISCOUNTED)
        return values

    def _averaged(self, labels: Collection[str] | None) -> list[Decimal]:
        if len(values := self._folded(labels)) > 1 and self.measure.role in ("mean", "median"):
            raise Unsure("An average of averages is not the overall average.")
        return values

    def share(self, labels: Collection[str]) -> Decimal:
        """In percent."""
        total = self.total()
        if total <= 0 or min(self.values.values()) < 0 or len(self.values) < 2:
            raise Unsure("These values are not parts of a whole.")
        return self.total(labels) / total * 100

    def place(self, label: str, end: int) -> Place:
        """Among the rows at hand, from the highest if `end` is 1 and from the lowest if it is -1."""
        self.require_peers()
        own = self.value(label) * end
        ahead = [value for value in self.values.values() if value * end > own]
        tied = sum(value * end == own for value in self.values.values())
        return Place(len(ahead) + 1, len(ahead) + tied, len(set(ahead)) + 1)

    def require_end(self, end: int) -> None:
        """Places count from an end only if no row was left out there."""
        if self.kept_end != end:
            self.require_whole()

    def ranked(self, end: int) -> list[str]:
        self.require_peers()
        if not self.values:
            raise Unsure("The result has no such rows.")
        return sorted(self.values, key=lambda label: -end * self.values[label])

    def leaders(self, end: int) -> list[str]:
        ranked = self.ranked(end)
        return [label for label in ranked if self.values[label] == self.values[ranked[0]]]

    def top(self, count: int, end: int) -> list[str]:
        self.require_end(end)
        if not 0 < count <= len(self.values):
            raise NotShown(f"The result has {len(self.values)} rows.")
        return self.ranked(end)[:count]

    def before(self, label: str) -> str:
        labels = list(self.values)
        if label not in labels[1:] or self.kept_end:
            raise Unsure("The result does not hold the period before.")
        return labels[labels.index(label) - 1]

    def steps(self, start: str, end: str) -> dict[str, Decimal]:
        """The change into each period after `start`, up to `end`."""
        labels = list(self.values)
        if start not in labels or end not in labels[labels.index(start) + 1 :] or self.kept_end:
            raise Unsure("The result does not hold those periods.")
        span = labels[labels.index(start) : labels.index(end) + 1]
        return {later: self.values[later] - self.values[earlier] for earlier, later in pairwise(span)}


def percent_change(start: Decimal, end: Decimal) -> Decimal:
    if start <= 0:
        raise Unsure("A change from zero or less has no percentage.")
    return (end - start) / start * 100


def sign_of(value: Decimal) -> int:
    return (value > 0) - (value < 0)


def selected(table: Table, within: Sequence[Rows]) -> list[int]:
    return [at for at in range(table.size) if all(rows.dimension.labels[at] in rows.labels for rows in within)]


def series(table: Table, measure: Measure, along: Dimension, within: Sequence[Rows] = ()) -> Series:
    """Rows that share a label are added up, where that is sound."""
    cells: defaultdict[str, list[Decimal]] = defaultdict(list)
    for at in selected(table, within):
        if (value := measure.values[at]) is not None:
            cells[along.labels[at]].append(value)
    is_named = along.is_unique or any(rows.dimension.is_unique for rows in within)
    is_split = not is_named and len(within) < len(table.dimensions) - 1
    is_added, may_miscount = any(len(values) > 1 for values in cells.values()), table.may_miscount(measure)
    if is_added and not measure.is_additive:
        raise Unsure("Several rows have that label.")
    if is_added and may_miscount:
        raise Unsure(_MISCOUNTED)
    if table.is_cut and (is_split or is_added):
        raise Unsure(CUT)
    labels = sorted(cells, key=along.periods.__getitem__) if along.periods else list(cells)
    sums = {label: sum(cells[label], Decimal(0)) for label in labels}
    found = Series(measure, sums, table.is_cut, has_subtotals=table.has_subtotals, may_miscount=may_miscount)
    return replace(found, kept_end=table.kept_end(measure)) if table.is_cut else found
