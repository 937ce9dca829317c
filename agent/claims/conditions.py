"""How a sentence may restate a statement's conditions, and what follows from one that it leaves unsaid."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal

from agent.claims.amounts import Mention
from agent.claims.english import stem, stems, words_of
from agent.claims.periods import bounds_of
from agent.claims.table import Dimension, Table
from agent.claims.units import ONE, kind_of
from agent.records.results import as_number
from agent.sql.facts import Condition

_HEDGES = {">": "over", ">=": "at least", "<": "under", "<=": "at most", "=": ""}
_DENIAL = re.compile(
    r"(?i)(?:\b(?:no|not|never|without|out of|non|missing|exclud\w+|except|ignor\w+|lea(?:ve|ving) out|other than"
    r"|apart from|besides|outside)|n't)\b([^,.?;]*)"
)
_GLUE = stems("is in id of on the a an any has have been select lower upper trim count sum")


def subject_of(condition: Condition) -> frozenset[str]:
    return frozenset(word for word in stems(condition.names) - _GLUE if len(word) > 2)


def is_denial(condition: Condition) -> bool:
    """Whether it keeps the rows that lack something, so that only "not" or "no" can restate it."""
    return condition.operator == "<>" or (condition.operator == "=" and condition.values in (("0",), ("false",)))


def is_flag(condition: Condition) -> bool:
    return condition.operator == "=" and condition.values in ((), ("1",), ("true",))


def spellings(condition: Condition) -> Iterator[tuple[str, ...]]:
    """The runs of stems that name what the condition keeps or, if it is a denial, what it leaves out."""
    texts = [value for value in condition.values if as_number(value) is None and value not in ("true", "false")]
    if texts and condition.operator in ("=", "<>", "in", "like") and not bounds_of(condition):
        yield from (tuple(map(stem, re.findall(r"[^\W_]+", " ".join(words_of(text))))) for text in texts)
    elif is_flag(condition) or (
        is_denial(condition) and condition.values in ((), ("0",), ("1",), ("true",), ("false",))
    ):
        is_double_denial = condition.operator == "<>" and condition.values in (("0",), ("false",))
        is_key = condition.values == ("1",) and "id" in words_of(condition.names)
        yield from ((word,) for word in subject_of(condition) if not (is_double_denial or is_key))


def listed_in(condition: Condition) -> list[tuple[str, ...]]:
    """The spellings of a list of values, all of which must be named to state it. Empty for any other condition."""
    return list(spellings(condition)) if len(condition.values) > 1 else []


def denied_in(question: str) -> frozenset[str]:
    """The stems that the question negates."""
    return stems(" ".join(_DENIAL.findall(question))) - _GLUE


def is_restated_by(condition: Condition, figure: Mention) -> bool:
    """Whether the figure is the condition's bound, on the same side of it."""
    bound = as_number(condition.values[0]) if len(condition.values) == 1 else None
    if bound is None or condition.operator not in _HEDGES:
        return False
    kind = kind_of(condition.names, "", [bound], counts="count" in words_of(condition.names), is_scaled=False)
    if figure.is_money and (kind.is_count or (kind.unit and kind.unit.dimension != "scale")):
        return False
    said = {(_HEDGES[condition.operator], bound)}
    if kind.is_count:  # "at least 2" restates "> 1"
        said |= {("at least", bound + 1)} if condition.operator == ">" else set()
        said |= {("over", bound - 1)} if condition.operator == ">=" else set()
    return any(
        hedge == figure.hedge and _equals(figure, value, kind.unit.factors if kind.unit else None)
        for hedge, value in said
    )


def _equals(figure: Mention, value: Decimal, sizes: tuple[Decimal, ...] | None) -> bool:
    amount = figure.amounts[0] if figure.amounts else None
    if amount is None or not (sizes and amount.unit):
        return amount is not None and amount.value / (100 if figure.is_percent and value <= 1 else ONE) == value
    return any(amount.value * ours == value * theirs for ours in amount.unit.factors for theirs in sizes)


@dataclass(frozen=True)
class Scope:
    """What a sentence says of the rows that its statement left out."""

    table: Table
    unsaid: tuple[Condition, ...]
    question: str
    roles: frozenset[str] = frozenset()
    """The aggregates that it names, such as `mean`."""
    is_of_rows_shown: bool = False
    """It speaks of "these" rows only."""
    is_sweeping: bool = False
    """It says "ever" or "overall", so the question's period does not bound it."""

    def _is_asked(self, condition: Condition) -> bool:
        asked = stems(self.question)
        if bounds_of(condition):
            return not self.is_sweeping and str(self._year) in asked
        named = [set(spelling) for spelling in spellings(condition)] or [set(stems(v)) for v in condition.values]
        denied = denied_in(self.question)
        agrees = (words <= asked and bool(words & denied) == is_denial(condition) for words in named)
        return not self.is_sweeping and (all if listed_in(condition) else any)(agrees)

    @property
    def _year(self) -> int:
        """The one year that the conditions keep or, where they have no end, that the rows lie in."""
        time = self.table.time
        years = {period.year for period in time.periods.values()} if time and time.periods else set()
        return self.table.window.year or (years.pop() if len(years) == 1 else 0)

    def _only_picks_rows(self, condition: Condition) -> bool:
        table = self.table
        if condition.is_on_groups or not table.facts.aggregates or (table.time and bounds_of(condition)):
            return True
        keys = (
            table.facts.sources[at]
            for at, c in enumerate(table.facts.columns)
            if c.role == "key" and table.facts.sources
        )
        return stems(condition.names) in map(stems, keys)

    @property
    def covers_values(self) -> bool:
        """Whether a row's value is what the sentence takes it for."""
        if self.table.facts.aggregates and any(not limit.is_outermost for limit in self.table.facts.limits):
            return False
        if self.table.is_lone_aggregate:
            return not self.unsaid
        return all(self._only_picks_rows(condition) or self._is_asked(condition) for condition in self.unsaid)

    def covers_sums(self, named: Collection[Dimension]) -> bool:
        """Whether no row is missing from a value that is added up over the dimensions that are not named."""
        table = self.table
        is_one_row = any(dimension.is_unique for dimension in named) and table.time in (None, *named)
        if self.is_of_rows_shown or is_one_row or set(table.dimensions) <= set(named):
            return True

        def keeps_labels_whole(condition: Condition) -> bool:
            if bounds_of(condition):
                return table.time in named
            return any(stems(dimension.field) <= stems(condition.names) for dimension in named if dimension.field)

        return all(not c.is_on_groups and (self._is_asked(c) or keeps_labels_whole(c)) for c in self.unsaid)

    @property
    def covers_field(self) -> bool:
        """Whether the rows are all that a rank, a share or "every" speaks of. The question may set the period."""
        return self.is_of_rows_shown or all(bounds_of(c) and self._is_asked(c) for c in self.unsaid)

    @property
    def covers_total(self) -> bool:
        return self.is_of_rows_shown or not self.unsaid


def unsaid(
    conditions: Collection[Condition], said: Collection[Condition], labels: Collection[str]
) -> tuple[Condition, ...]:
    """Naming the rows that a condition picks also states it."""
    return tuple(
        condition
        for condition in conditions
        if condition not in said
        and not (condition.operator in ("=", "in") and {*condition.values} <= {*labels} and condition.values)
    )
