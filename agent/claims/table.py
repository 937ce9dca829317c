"""A cited result as a sentence sees it: what names its rows, what they measure, and what they leave out."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from agent.claims.english import listed, stem, stems, words_of
from agent.claims.periods import Period, Window, bounds_of, part_of_year, period_of, periods
from agent.claims.types import Cited
from agent.claims.units import UNIT_WORDS, Kind, kind_of
from agent.claims.vocabulary import TOPICS
from agent.records.results import Cell, Result, as_number
from agent.sql.facts import Condition, OutputColumn, RowLimit, StatementFacts, unparsed

_DRESSED = re.compile(r"[$€£] ?(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)")
_ROLES = {"avg": "mean", "average": "mean", "mean": "mean", "per": "mean", "median": "median"}
_ROLES |= {"min": "min", "minimum": "min", "lowest": "min", "max": "max", "maximum": "max", "highest": "max"}
_PLAIN = stems(
    "n num number no nb cnt count total sum amount value of in on is the round cast coalesce distinct pct percent"
    f" percentage usd eur gbp name title id {' '.join([*_ROLES, *UNIT_WORDS])}"
)
"""The words of a column's name that do not say what it is about."""
_OF_ANY_KEY = stems("id name title first last full")
_PER = stems("per daily weekly monthly quarterly yearly")
_FOLDS = listed("sum count avg min max")
_IDENTIFIERS = listed("id code zip phone key rank")
PLACES = listed("rank ranking position pos place placing standing seed")
"""The names of a column in which 1 comes first."""
_NOT_ADDITIVE = stems("price age rate ratio rating score running cumulative")
_RATES = stems("rate share pct percent percentage")
_SUBTOTAL = re.compile(r"(?i)\W*(|all\b.*|overall|.*totals?\b.*|sum|average)\W*")
_PARTS_OF_YEAR = {"month": 1, "quarter": 3}


@dataclass(frozen=True, eq=False)
class Measure:
    """A column of quantities."""

    field: str
    values: tuple[Decimal | None, ...]
    kind: Kind
    role: str
    """How the statement made it: `sum`, `count`, `distinct-count`, `mean`, `median`, `min`, `max`, `raw` or `other`."""
    words: frozenset[str]
    """The stems that name it."""
    qualifiers: frozenset[str]
    """Those that a sentence must not drop: `late_orders` are not "orders"."""
    source: str = ""
    """The columns and functions that it reads."""
    is_uneven: bool = False
    """As in `StatementFacts.uneven`."""
    is_exact: bool = False
    """None of its cells is a float, so none of their digits is noise."""
    per: frozenset[frozenset[str]] = frozenset()
    """Where it counts or folds groups and its own name does not say so, the stems that name each of their keys."""

    @property
    def summary(self) -> str:
        """The role that a sentence must name. A rate is a mean by nature."""
        is_rate = self.role == "mean" and self.kind.percent_factors and self.words & _RATES
        return self.role if self.role in ("mean", "median", "min", "max") and not is_rate else ""

    @property
    def is_additive(self) -> bool:
        is_amount = self.role == "raw" and not (self.words & _NOT_ADDITIVE or self.kind.percent_factors)
        return is_amount or self.role in ("sum", "count")

    @property
    def is_flag(self) -> bool:
        return self.role == "raw" and set(self.values) <= {Decimal(0), Decimal(1)} and not self.kind.is_count

    def is_about(self, topic: str) -> bool:
        if topic in ("units", "sold", "sales", "earned") and self.words & TOPICS["price"]:
            return False
        is_plain_amount = bool(self.words & stems("total amount")) and self.words <= _PLAIN - UNIT_WORDS
        is_takings = is_plain_amount and not (self.kind.is_count or self.kind.unit) and TOPICS["sales"] <= TOPICS[topic]
        return is_takings or bool(self.words & TOPICS[topic])


@dataclass(frozen=True, eq=False)
class Dimension:
    """A column that names rows."""

    field: str
    labels: tuple[str, ...]
    words: frozenset[str]
    periods: dict[str, Period] | None = None
    """What each label means, where all are periods."""

    @cached_property
    def is_unique(self) -> bool:
        return len(set(self.labels)) == len(self.labels)


@dataclass(frozen=True, eq=False)
class Table:
    cited: Cited
    facts: StatementFacts
    measures: tuple[Measure, ...]
    dimensions: tuple[Dimension, ...]
    """The first is what the rows are. A result with no labels has one that numbers its rows."""

    @property
    def size(self) -> int:
        return len(self.dimensions[0].labels)

    @cached_property
    def time(self) -> Dimension | None:
        timed = [dimension for dimension in self.dimensions if dimension.periods]
        return timed[0] if len(timed) == 1 else None

    @cached_property
    def window(self) -> Window:
        return Window.of(self.facts.conditions)

    @cached_property
    def has_subtotals(self) -> bool:
        labels = (label for dimension in self.dimensions if dimension.field for label in dimension.labels)
        return self.facts.has_subtotals and any(_SUBTOTAL.fullmatch(label[:60]) for label in labels)

    @property
    def is_lone_aggregate(self) -> bool:
        return self.size == 1 and self.facts.aggregates and not self.dimensions[0].field

    @property
    def is_cut(self) -> bool:
        """Whether a limit may have left rows out."""
        is_partial = "partial" in self.cited.result.note.lower()
        is_harmless = self.is_lone_aggregate and self.facts.limits == (RowLimit(1, 0, is_outermost=True),)
        return is_partial or (self.facts.is_cut and not is_harmless)

    def holds_shares(self, measure: Measure) -> bool:
        """Whether a column of percentages may be parts of one whole, and not each row's own rate."""
        total = sum(filter(None, measure.values), Decimal(0))
        wholes = [total * factor / 100 for factor in measure.kind.percent_factors]
        if not self.is_cut and any(abs(whole - max(1, round(whole))) < Decimal("0.02") for whole in wholes):
            return True
        is_mean = measure.role == "mean" or [w for w in words_of(measure.source) if w in _FOLDS] == ["sum", "count"]
        is_own = is_mean or measure.is_uneven or stem("rate") in measure.words
        has_others = self.size < 2 or self.is_cut or bool(self.facts.conditions)
        return (self.is_lone_aggregate and not self.facts.conditions) or (has_others and not is_own)

    def may_miscount(self, measure: Measure) -> bool:
        """Whether a stored value may stand in the column twice, or several equal ones once."""
        values = [value for value in measure.values if value is not None]
        is_repeated = self.facts.repeats_rows and len(set(values)) < len(values)
        return measure.role == "raw" and (is_repeated or (self.facts.merges_rows and not self.dimensions[0].field))

    def sorted_end(self, measure: Measure) -> int:
        """1 if the rows start at the measure's highest value, -1 if at its lowest, and otherwise 0."""
        order = self.facts.order
        if not order or order[0].column is None or self.cited.result.fields[order[0].column] != measure.field:
            return 0
        return 1 if order[0].descending else -1

    def kept_end(self, measure: Measure) -> int:
        """1 if a limit kept the rows with the highest values of the measure, -1 for the lowest, and otherwise 0."""
        limits = self.facts.limits
        if not limits or any(limit.offset != 0 or not limit.is_outermost for limit in limits):
            return 0
        return self.sorted_end(measure)


def tables_of(cited: Cited, question: str) -> list[Table]:
    """One table, and a second where columns such as `sales_2023` and `sales_2024` hold one measure over time."""
    fields = cited.result.fields
    facts = cited.facts or (unparsed(len(fields)) if cited.sql else StatementFacts((OutputColumn(),) * len(fields)))
    facts = replace(facts, conditions=tuple(_statable(condition, fields) for condition in facts.conditions))
    columns = [_column(cited, facts, at, question) for at, column in enumerate(facts.columns) if not column.is_constant]
    measures = [column for column in columns if isinstance(column, Measure)]
    dimensions = _dimensions([column for column in columns if isinstance(column, Dimension)], cited, facts, question)
    table = Table(cited, facts, tuple(measures), dimensions)
    return [table, *_over_time(table), *(tables_of(_size_of(cited, facts), question) if cited.total_rows else ())]


def is_named_after(field: str, condition: Condition) -> bool:
    values = stems(" ".join(condition.values))
    return condition.operator == "=" and bool(values) and values <= stems(field) and not bounds_of(condition)


def _statable(condition: Condition, fields: Sequence[str]) -> Condition:
    """A partial condition can be said only of a column that is named after it, such as `open_tickets`."""
    is_lost = condition.is_partial and not any(is_named_after(field, condition) for field in fields)
    return replace(condition, operator="") if is_lost else condition


def _size_of(listed: Cited, facts: StatementFacts) -> Cited:
    """A list's size, as the count that it is. Its own limit, if that cut it, then lies inside the count."""
    limits = tuple(
        replace(limit, is_outermost=False) for limit in facts.limits if facts.is_cut or not limit.is_outermost
    )
    count = OutputColumn("count", is_constant=not facts.parsed or not facts.tables)
    counted = replace(
        facts, columns=(count,), sources=("count",), order=(), uneven=(), per=(), limits=limits, aggregates=True
    )
    return Cited(Result(("rows",), ((listed.total_rows,),), ("bigint",)), listed.sql, counted)


def number_in(cell: Cell) -> Decimal | None:
    """Also the number in `$1,200.50`, and a boolean as 0 or 1."""
    if isinstance(cell, str) and len(cell) < 40 and (dressed := _DRESSED.fullmatch(cell)):
        return Decimal(dressed[1].replace(",", ""))
    return Decimal(cell) if isinstance(cell, bool) else as_number(cell)


def _column(cited: Cited, facts: StatementFacts, at: int, question: str) -> Measure | Dimension:
    field, role = cited.result.fields[at], facts.columns[at].role
    cells, name = cited.result.column(field), words_of(field)
    values = tuple(map(number_in, cells))
    present = [value for value in values if value is not None]
    is_aggregate = role not in ("key", "other")
    is_year = {"year", "yr"} & set(name) and all(1900 <= value < 2100 for value in present)
    is_place = set(name[-1:]) & PLACES and all(value > 0 and not value % 1 for value in present)
    is_name = is_year or is_place or set(name[-1:]) & {*_IDENTIFIERS, *_PARTS_OF_YEAR}
    is_label = role == "key" or (not is_aggregate and is_name)
    if is_label or not present or len(present) < sum(cell is not None for cell in cells):
        return Dimension(field, tuple("" if cell is None else str(cell) for cell in cells), stems(field) - _PLAIN)
    source = facts.sources[at] if facts.sources else ""
    counts = role in ("count", "distinct-count")
    kind = kind_of(field, source, present, counts=counts, is_scaled=facts.has_arithmetic)
    qualifiers = frozenset(word for word in stems(field) - _PLAIN if not re.fullmatch(r".|t\d", word))
    words = stems(field)
    read = frozenset(word for word in stems(source) if not re.fullmatch(r".|t\d", word))
    per = _keys_to_name(facts, at, field, qualifiers)
    if role == "count" and ("(" in field or not qualifiers) and _counts_repeats(read, facts):
        words, qualifiers = (words - read) | stems("count"), qualifiers - read
    elif not qualifiers and not (role == "count" and per):
        is_conditional = "cas" in read or (role == "count" and "filter" in (cited.sql or "").lower())
        words |= set() if is_conditional else _counted(facts, question) if role == "count" and read <= _PLAIN else read
    made = _role(name, role, words_of(source), facts)
    is_compound = role == "other" and sum(word in _FOLDS for word in words_of(source)) > 1
    if is_compound and ("(" in field or not (qualifiers or set(name) & _ROLES.keys())):
        made, words = "other", frozenset() if "(" in field else stems(field)  # max(a) - min(a) is no a, and no maximum
    is_exact = not any(isinstance(cell, float) for cell in cells)
    return Measure(field, values, kind, made, words, qualifiers, source, field in facts.uneven, is_exact, per)


def _keys_to_name(facts: StatementFacts, at: int, field: str, qualifiers: frozenset[str]) -> frozenset[frozenset[str]]:
    if not (facts.per and facts.per[at]):
        return frozenset()
    keys = frozenset(stems(key) - _OF_ANY_KEY for key in facts.per[at].split(","))
    if facts.columns[at].role == "count":  # pairs of an origin and a destination may be called routes
        is_named = bool(qualifiers) and qualifiers.isdisjoint(frozenset(_table_words(facts)).union(*keys))
    else:
        is_named = bool(stems(field) & _PER)
    return frozenset() if is_named and "(" not in field else keys


def _counts_repeats(read: frozenset[str], facts: StatementFacts) -> bool:
    """`count(city)` is no number of cities, nor is `count(customer_id)` one of customers, unless the rows are those."""
    own = stems(facts.tables[0][-1]) if len(facts.tables) == 1 else frozenset()
    return not read <= _PLAIN | own


def _role(name: Sequence[str], role: str, source: Sequence[str], facts: StatementFacts) -> str:
    if role in ("mean", "min", "max"):
        return role
    if named := next((_ROLES[word] for word in name if word in _ROLES and word != "per"), None):
        return named if role == "other" else role
    if role != "other":
        return role
    if "avg" in source or "per" in name:
        return "mean"
    is_rescaled_sum = source.count("sum") == 1 and "count" not in source and UNIT_WORDS & set(name)
    return "sum" if is_rescaled_sum else "other" if facts.aggregates else "raw"


def _table_words(facts: StatementFacts) -> list[str]:
    return [stem(words[-1]) for name in facts.tables if (words := words_of(name[-1]))]


def _counted(facts: StatementFacts, question: str) -> frozenset[str]:
    """What `count(*)` counts: its one table, or the table that the question asks the number of."""
    tables = frozenset(_table_words(facts))
    if len(tables) == 1:
        return stems("rows" if facts.repeats_rows else f"rows {facts.tables[0][-1]}")
    return tables & stems(" ".join(re.findall(r"(?i)\b(?:many|number of|count of|most|fewest) (\w+)", question)))


def _dimensions(found: list[Dimension], cited: Cited, facts: StatementFacts, question: str) -> tuple[Dimension, ...]:
    found = _timed(found, Window.of(facts.conditions).year)
    found.sort(key=lambda dimension: (not dimension.is_unique, words_of(dimension.field)[-1:] == ["id"]))
    if not found or not (facts.aggregates or found[0].is_unique):
        found.insert(0, Dimension("", tuple(f"\0{at}" for at in range(len(cited.result.rows))), frozenset()))
    tables, first = _table_words(facts), found[0]
    is_merged = facts.aggregates or facts.merges_rows or re.search(r"(?i)\b(distinct|group)\b", cited.sql or "")
    if len(set(tables)) == 1 and not is_merged and (first.field or not facts.repeats_rows):
        first = replace(first, words=first.words | {tables[0]})
    elif first.field and not first.words:  # a column called `name` is of the first table that the question names
        first = replace(first, words=frozenset([word for word in map(stem, words_of(question)) if word in tables][:1]))
    return (first, *found[1:])


def _timed(dimensions: list[Dimension], year: int) -> list[Dimension]:
    """Reads labels as periods, and joins a column of years with one of months or quarters."""
    dimensions = [_with_periods(dimension, year) for dimension in dimensions]
    timed = sorted((d for d in dimensions if d.periods), key=lambda d: min((d.periods or {}).values()).year)
    if len(timed) != 2:
        return dimensions
    parts, years = timed
    assert parts.periods and years.periods
    if any(period.year for period in parts.periods.values()) or any(p.months < 12 for p in years.periods.values()):
        return dimensions
    pairs = list(zip(years.labels, parts.labels, strict=True))
    joined = {f"{y}-{part}": replace(parts.periods[part], year=years.periods[y].year) for y, part in pairs}
    both = Dimension(parts.field, tuple(f"{y}-{part}" for y, part in pairs), parts.words, joined)
    return [both, *(dimension for dimension in dimensions if dimension not in timed)]


def _with_periods(dimension: Dimension, year: int) -> Dimension:
    months = next((months for name, months in _PARTS_OF_YEAR.items() if name in words_of(dimension.field)), 0)
    found = {}
    for label in dict.fromkeys(dimension.labels):
        is_part = months and re.fullmatch(r"[0-9]{1,2}", label)
        period = part_of_year(int(label), months) if is_part else period_of(label)
        if period is None or words_of(dimension.field)[-1:] == ["id"]:
            return dimension
        found[label] = replace(period, year=period.year or year * (not period.day))
    if len(set(found.values())) > 1 and {period.day for period in found.values()} == {1}:  # as date_trunc gives them
        months = 12 if "year" in dimension.words else months or 1
        found = {
            label: Period(p.year, p.first_month, min(12, p.first_month + months - 1)) for label, p in found.items()
        }
    lengths = {"day" if p.day else {1: "month", 3: "quarter", 6: "half"}.get(p.months, "year") for p in found.values()}
    words = dimension.words if "week" in dimension.words else dimension.words | lengths
    return replace(dimension, periods=found or None, words=words)


def _over_time(table: Table) -> Iterator[Table]:
    groups: defaultdict[str, dict[Period, tuple[str, Measure]]] = defaultdict(dict)
    for measure in table.measures:
        name = " ".join(words_of(re.sub(r"(?i)(?:\b|_)f?y(?=\d{4})", " ", measure.field)))
        for start, end, period in list(periods(name))[:1]:
            dated = replace(period, year=period.year or table.window.year)
            groups[f"{name[:start]}{name[end:]}".strip()][dated] = (name[start:end].upper(), measure)
    spans = {frozenset(group) for group in groups.values()}
    if table.time or len(spans) != 1 or len(order := sorted(spans.pop())) < 2:
        return
    measures = []
    for name, group in groups.items():
        label, first = group[order[0]]
        values = tuple(value for period in order for value in group[period][1].values)
        words, qualifiers = first.words - stems(label), stems(name) - _PLAIN
        joined = replace(first, field=name or "value", values=values, words=words, qualifiers=qualifiers)
        measures.append(replace(joined, is_uneven=False))  # the period in its name is the test
    labels = {next(iter(groups.values()))[period][0]: period for period in order}
    time = Dimension("period", tuple(x for x in labels for _ in range(table.size)), stems("half halves year"), labels)
    repeated = (replace(dimension, labels=dimension.labels * len(order)) for dimension in table.dimensions)
    yield replace(table, measures=tuple(measures), dimensions=(*repeated, time))
