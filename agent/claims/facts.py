"""Evaluates a claim's typed facts, and words each as a phrase and as a sentence."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from agent.claims import wording
from agent.claims.english import words_of
from agent.claims.evaluator import NotShown, Rows, Series, Unsure, series
from agent.claims.periods import period_of
from agent.claims.table import Dimension, Measure, Table, number_in
from agent.claims.types import Fact

_TESTS: dict[str, tuple[Callable[[Decimal, Decimal], bool], str]] = {
    ">=": (operator.ge, "at least"),
    "<=": (operator.le, "at most"),
    "!=": (operator.ne, "other than"),
    "<>": (operator.ne, "other than"),
    "==": (operator.eq, "exactly"),
    ">": (operator.gt, "over"),
    "<": (operator.lt, "under"),
    "=": (operator.eq, "exactly"),
}


@dataclass(frozen=True)
class Worded:
    measure: Measure
    phrase: str
    """What stands for `{1}` in an English sentence."""
    symbols: str
    """The same with no English in it."""
    sentence: str
    """All of the fact, with its row and column."""
    labels: tuple[str, ...] = ()
    """The rows that the sentence round the phrase must name."""


def evaluate(fact: Fact, tables: Sequence[Table]) -> Worded:
    """Raises `NotShown` with what to mend."""
    problems, found = [], []
    for table in tables:
        for measure in table.measures:
            if words_of(measure.field) == words_of(fact.column) or (not fact.column and len(table.measures) == 1):
                try:
                    found.append(_worded(fact, table, measure))
                except (NotShown, Unsure) as problem:
                    problems.append(str(problem))
    if len({worded.phrase for worded in found}) > 1:
        raise NotShown("Several cited results have that column, and they differ. Cite one.")
    if not found:
        columns = wording.names(list(dict.fromkeys(m.field for table in tables for m in table.measures))) or "none"
        raise NotShown(
            problems[0] if problems else f"No cited result has that column of numbers. There are: {columns}."
        )
    return found[0]


def _rows(table: Table, name: str) -> list[Rows]:
    """The row that a name means. "Oslo, 2024" gives a label from each of two columns."""
    period = period_of(name)
    for same in (lambda label: label == name, lambda label: words_of(label) == words_of(name)):
        for dimension in table.dimensions:
            labels = {label for label in dimension.labels if same(label)}
            labels = labels or {
                x
                for x, own in (dimension.periods or {}).items()
                if period and period.holds(own) and own.months == period.months
            }
            if len(labels) == 1:
                return [Rows(dimension, tuple(labels))]
    if "," in name:
        return [rows for part in name.split(",") for rows in _rows(table, part.strip())]
    raise NotShown(f"No row is called “{name[:60]}”.")


def _worded(fact: Fact, table: Table, measure: Measure) -> Worded:
    named = _rows(table, fact.row) if fact.row else []
    start = _rows(table, fact.since) if fact.since else []
    along: Dimension = named[0].dimension if named else table.dimensions[0]
    if fact.kind in ("change", "trend"):
        moving = [rows.dimension for rows in start if rows not in named]
        along = moving[0] if moving else table.time or along
    within = [rows for rows in named if rows.dimension is not along]
    labels = [label for rows in named if rows.dimension is along for label in rows.labels]
    since = next((rows.labels[0] for rows in start if rows.dimension is along), None)
    found = series(table, measure, along, within)
    about = wording.column(measure) + "".join(f" of {wording.names(rows.labels)}" for rows in within)
    if fact.kind in ("change", "trend"):
        phrase, symbols, sentence, labels = _over_time(fact, found, along, since, labels, about)
    else:
        phrase, symbols, sentence = _at_once(fact, found, labels, about)
    is_chosen = table.facts.conditions or any(not limit.is_outermost for limit in table.facts.limits)
    scope = ", among the rows that the statement selects" if is_chosen or table.cited.drops_rows else ""
    scope += ", as the statement computes it" * (measure.is_uneven or bool(measure.per))
    named_labels = (*labels, *(label for rows in within for label in rows.labels))
    return Worded(measure, phrase, symbols, f"{sentence[0].upper()}{sentence[1:]}{scope}.", named_labels)


def _at_once(fact: Fact, found: Series, labels: list[str], about: str) -> tuple[str, str, str]:
    measure, who = found.measure, wording.names(labels)
    if (fact.kind in ("share", "rank") and not labels) or (
        fact.kind == "value" and not labels and len(found.values) != 1
    ):
        raise NotShown(f"A {fact.kind} needs its row.")
    if len(labels) > 1 and fact.kind in ("value", "rank"):
        raise NotShown(f"A {fact.kind} takes one row.")
    match fact.kind:
        case "value":
            label = (labels or list(found.values))[0]
            text = wording.amount(found.value(label), measure)
            return text, text, f"the {about}{f' for {wording.names([label])}' * (label[:1] != chr(0))} is {text}"
        case "total" | "mean":
            if measure.role in ("mean", "median", "min", "max") and (fact.kind == "total" or measure.role != "mean"):
                raise NotShown(f"{wording.column(measure)} gives no {fact.kind}.")
            if fact.kind == "mean" and len(labels or found.values) == 1 and measure.role != "mean":
                raise NotShown("One row gives no mean.")
            text = wording.amount((found.total if fact.kind == "total" else found.mean)(labels or None), measure)
            return text, text, f"the {fact.kind} of {about} over {who or 'all rows'} is {text}"
        case "share":
            text = wording.percent(found.share(labels))
            return text, text, f"the share of {who} in {about} is {text}"
        case "rank":
            found.require_end(1)
            place = found.place(labels[0], 1)
            return (
                wording.place(place),
                f"#{place.first}{'=' * (place.last > place.first)}",
                f"by {about}, {who} is {wording.place(place)} from the highest",
            )
        case "highest" | "lowest":
            end = 1 if fact.kind == "highest" else -1
            found.require_end(end)
            leaders = found.leaders(end)
            if labels and not set(labels) <= set(leaders):
                raise NotShown(wording.shown(f"the {fact.kind} {about} is that of {wording.names(leaders)}"))
            value, who = wording.amount(found.value(leaders[0]), measure), wording.names(leaders)
            if labels or leaders[0].startswith("\0"):
                return value, value, f"the {fact.kind} {about} is {value}{f', for {who}' * bool(labels)}"
            return f"{who} ({value})", f"{who} ({value})", f"the {fact.kind} {about} is {value}, for {who}"
    return _counted(fact.where, found, about)


def _counted(where: str | None, found: Series, about: str) -> tuple[str, str, str]:
    values = found.of(None) if found.values else []
    if not where:
        return f"{len(values):,}", f"{len(values):,}", f"{len(values):,} rows have a value for {about}"
    match = re.fullmatch(rf"[^<>=!]*?({'|'.join(_TESTS)})([^<>=]+)", where)
    if not match or (bound := number_in(match[2].strip().replace(",", ""))) is None:
        raise NotShown("A count's `where` is a comparison with a number, such as `> 100`.")
    test, words = _TESTS[match[1]]
    count = f"{sum(test(value, bound) for value in values):,}"
    return count, count, f"{about} is {words} {wording.amount(bound, found.measure)} in {count} of {len(values):,} rows"


def _over_time(
    fact: Fact, found: Series, along: Dimension, since: str | None, labels: list[str], about: str
) -> tuple[str, str, str, list[str]]:
    if not along.periods and (fact.kind == "trend" or not (since and labels)):
        raise NotShown("The rows are not periods of time. A change between other rows needs `row` and `since`.")
    if len(found.values) < 2 or len(labels) > 1:
        raise NotShown(f"A {fact.kind} runs from one row to another.")
    if not labels or (fact.kind == "trend" and not since):
        found.require_whole()
    last = labels[0] if labels else list(found.values)[-1]
    first = since or (found.before(last) if fact.kind == "change" else next(iter(found.values)))
    start, end = found.value(first), found.value(last)
    steps = list(found.steps(first, last).values()) if along.periods else []
    if fact.kind == "trend":
        phrase, symbols = (
            wording.trend(steps),
            "".join("↑" if step > 0 else "↓" if step < 0 else "→" for step in steps[:24]) + "…" * (len(steps) > 24),
        )
    else:
        phrase = wording.movement(start, end, is_exact=found.measure.is_exact)
        symbols = "±0" if start == end else "+−"[end < start] + phrase.split()[-1]
    return phrase, symbols, f"{about} {phrase} from {wording.names([first])} to {wording.names([last])}", [first, last]
