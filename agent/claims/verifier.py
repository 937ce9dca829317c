"""Tests an assertion against a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from agent.claims import wording
from agent.claims.amounts import Mention, Truth
from agent.claims.assertions import Assertion, Change, Comparison, Count, Quantity, Rank, Together, Top
from agent.claims.conditions import Scope
from agent.claims.evaluator import (
    CUT,
    SUBTOTALS,
    NotShown,
    Rows,
    Series,
    Unsure,
    percent_change,
    selected,
    series,
    sign_of,
)
from agent.claims.table import Dimension, Measure
from agent.claims.units import COUNT, PERCENTAGE, RATIO

_FILTERED = "The statement leaves rows out by a condition that the claim does not state."
_JOINED = "A join may have left some out."
_DROPPED = "The statement loses some rows, and one of those may be lower."
_BLANK = "One of the rows has no label, and may or may not be meant."
_MADE = {"mean": "an average", "median": "a median", "min": "a minimum", "max": "a maximum", "sum": "a total"}


@dataclass(frozen=True)
class Finding:
    truth: Truth
    note: str = ""
    """What the rows show, or why they cannot tell."""
    basis: str = ""
    """How the assertion's figure comes from the rows, where it agrees with them. It holds no value."""


def verify(assertion: Assertion, scope: Scope) -> Finding:
    """It holds or fails only if it does so for every column that it may be about."""
    needs_measure = not isinstance(assertion, Together) and not (
        isinstance(assertion, Count) and not isinstance(assertion.test, Assertion)
    )
    findings = [
        _Verifier(scope, assertion.within, m).finding(assertion)
        for m in (assertion.measures if needs_measure else (None,))
    ]
    if len({finding.truth for finding in findings}) == 1:
        return findings[0]
    return Finding(
        None, "It does not say which column it is about." * bool(findings), max((f.basis for f in findings), default="")
    )


def _all(truths: Iterable[Truth]) -> Truth:
    found = set(truths)
    return False if False in found else None if None in found else True


def _agreed(truths: Iterable[Truth]) -> Truth:
    found = set(truths)
    return found.pop() if len(found) == 1 else None


class _Verifier:
    def __init__(self, scope: Scope, within: Sequence[Rows], measure: Measure | None) -> None:
        self._scope, self._table, self._within, self._column = scope, scope.table, within, measure
        self._doubt = ""
        """Why a true finding earns no tick."""

    @property
    def _measure(self) -> Measure:
        assert self._column
        return self._column

    def finding(self, assertion: Assertion) -> Finding:
        try:
            found = self._test(assertion)
        except Unsure as reason:
            return Finding(None, str(reason))
        except NotShown as reason:
            return Finding(None if assertion.is_negated else False, str(reason))
        if assertion.is_negated and found.truth is not None:
            found = replace(found, truth=not found.truth)
        if self._column:
            self._need(self._scope.covers_values)
        if found.truth and self._doubt:
            return replace(found, truth=None, note=self._doubt)
        return replace(found, note="") if found.truth is None else found

    def _need(self, is_met: object, doubt: str = _FILTERED) -> None:
        self._doubt = self._doubt or ("" if is_met else doubt)

    def _need_lowest(self, end: int) -> None:
        self._need(end > 0 or self._scope.is_of_rows_shown or not self._table.cited.drops_rows, _DROPPED)

    def _test(self, assertion: Assertion) -> Finding:
        match assertion:
            case Quantity():
                return self._quantity(assertion)
            case Rank():
                return self._rank(assertion)
            case Comparison():
                return self._comparison(assertion)
            case Change():
                return self._change(assertion)
            case Count():
                return self._count(assertion)
        if selected(self._table, self._within):
            return Finding(True)
        labels = wording.names([rows.labels[0] for rows in self._within])
        return Finding(
            False if any(r.dimension.is_unique for r in self._within) else None, f"No row has both {labels}."
        )

    def _series(self, along: Dimension, *more: Rows) -> Series:
        found = series(self._table, self._measure, along, [*self._within, *more])
        self._need(self._scope.covers_sums([along, *(rows.dimension for rows in (*self._within, *more))]))
        return replace(found, is_cut=False, kept_end=0) if self._scope.is_of_rows_shown else found

    def _sum(self, found: Series, rows: Rows) -> Decimal:
        if rows.is_span and rows.dimension.periods:
            parts = [rows.dimension.periods[label] for label in rows.labels]
            is_filled = not parts[0].day and sum(part.months for part in parts) == rows.months
            self._need(is_filled and not found.is_cut, "The rows may cover only part of that period.")
        return found.total(rows.labels)

    def _quantity(self, said: Quantity) -> Finding:
        measure, subject, kind = self._measure, said.subject, said.kind
        found = self._series(subject.dimension if isinstance(subject, Rows) else self._table.dimensions[0])
        labels: Sequence[str] | None = subject.labels if isinstance(subject, Rows) else None
        labels = found.top(subject.count, subject.end) if isinstance(subject, Top) else labels
        if said.figure is None:  # a flag
            return Finding(found.total(labels) == 1)
        if not isinstance(subject, Rows) or kind == "share":
            self._need(
                self._scope.covers_total if kind in ("value", "total") and not subject else self._scope.covers_field
            )
        if kind == "share":
            return self._share(said.figure, found, labels or ())
        is_one = len(labels or found.values) == 1 and bool(labels or not found.is_cut)
        if is_one:
            return self._cell(said, found, next(iter(labels or found.values)))
        if kind in ("max", "min", "mean", "median") and not labels and measure.role != "raw":
            self._need("" not in found.values, _BLANK)
        if kind in ("max", "min"):
            end = 1 if kind == "max" else -1
            found.require_end(end)
            self._need_lowest(end)
            self._need(measure.role in ("raw", kind) or said.is_per_row, "It does not say what is being ranked.")
            is_named = not measure.summary or measure.role in self._scope.roles or measure.role == kind
            self._need(is_named, f"It does not say that the column is {_MADE.get(measure.role)}.")
            value = found.value(found.ranked(end)[0])
        elif kind in ("mean", "median"):
            value = found.mean(labels) if kind == "mean" else found.median(labels)
            if measure.role != "raw" and not said.is_per_row:
                raise Unsure("It does not say what the average is taken over.")
            periods = (self._table.time.periods or {}).values() if self._table.time else ()
            is_pooled = measure.role in ("sum", "count", "distinct-count") and any(not p.year for p in periods)
            self._need(not is_pooled, "Each row may take in that part of several years.")
        elif kind == "value" and not subject and self._is_some_rows(said.figure, found):
            raise Unsure("It does not say which row it is about.")
        elif measure.role == "mean" and kind == "total":
            raise NotShown(f"{wording.column(measure)} is an average, not a total.")
        else:
            value = self._sum(found, subject) if isinstance(subject, Rows) else found.total(labels)
            self._need(kind == "total" or measure.role != "raw", "It does not say that the figure is a total.")
            if not (subject or said.is_per_row or self._table.time or self._scope.is_of_rows_shown):
                self._need(len(self._table.facts.tables) < 2, _JOINED)
        name = {"value": "total", "max": "highest", "min": "lowest"}.get(kind, kind)
        text = (
            f"the {name} {wording.column(measure)}{' of those rows' * bool(labels)} is {wording.amount(value, measure)}"
        )
        return _figure(said.figure.says(value, measure.kind), text, f"the {name} of a column")

    def _is_some_rows(self, figure: Mention, found: Series) -> bool:
        return figure.is_bound or any(figure.says(value, self._measure.kind) for value in found.values.values())

    def _cell(self, said: Quantity, found: Series, label: str) -> Finding:
        assert said.figure
        measure, kind = self._measure, said.kind
        truth = said.figure.says(found.value(label), measure.kind)
        is_summary = measure.role in ("mean", "median", "min", "max")
        if kind != measure.role and (kind not in ("value", "total") or (kind == "total" and is_summary)):
            if (
                truth
                and measure.role in _MADE
                and self._table.facts.aggregates
                and (kind in ("total", "mean") or is_summary)
            ):
                raise NotShown(
                    f"{wording.column(measure)} is {_MADE[measure.role]}, which the claim calls something else."
                )
            raise Unsure
        if kind == "value" and measure.summary:
            self._need(measure.role in self._scope.roles, f"It does not say that the figure is {_MADE[measure.role]}.")
        return _figure(truth, wording.values(found, [label]), "a cell")

    def _share(self, figure: Mention, found: Series, labels: Sequence[str]) -> Finding:
        rates = [measure for measure in self._table.measures if measure.kind.percent_factors]
        if any(value is not None and figure.says(value, rate.kind) for rate in rates for value in rate.values):
            self._need(not found.is_cut and figure.says(found.share(labels), PERCENTAGE), "It may mean another column.")
            if self._doubt:
                raise Unsure(self._doubt)
        share = found.share(labels)
        text = f"the share of {wording.names(labels)} in {wording.column(self._measure)} is {wording.percent(share)}"
        return _figure(figure.says(share, PERCENTAGE), text, "a share of the total")

    def _rank(self, said: Rank) -> Finding:
        self._need(self._scope.covers_field)
        self._need_role()
        self._need_lowest(said.end)
        plain = [self._series(said.subject.dimension)] if not said.of_change else []
        fields = plain or self._changes(said)
        fields += [found.labelled() for found in fields if "" in found.values]
        truth = _agreed(_all(_is_placed(said, found, label) for label in said.subject.labels) for found in fields)
        found, label = fields[0], said.subject.labels[0]
        if len(found.values) < 2 and not found.is_cut:
            raise Unsure("The result has no other row to compare with.")
        if truth is not False or (found.is_cut and found.place(label, said.end).last < said.place):
            found.require_end(said.end)
        wrong = next((x for x in said.subject.labels if _is_placed(said, found, x) is False), label)
        by = "change in " * bool(said.of_change) + wording.column(self._measure)
        place = wording.place(found.place(wrong, said.end)) + " from the bottom" * (said.end < 0)
        text = f"by {by}, {wording.names([wrong])} is {place}"
        return Finding(truth, wording.shown(text))

    def _need_role(self, *, computes_mean: bool = False) -> None:
        role = self._measure.role
        is_said = not self._measure.summary or role in self._scope.roles
        self._need(is_said, f"It does not say that the column is {_MADE.get(role)}.")
        self._need(
            computes_mean or "mean" not in self._scope.roles or role == "mean",
            "The rows hold no average.",
        )

    def _changes(self, said: Rank) -> list[Series]:
        """ "Grew most" may be by amount or in percent, so both are ranked."""
        change, along = said.of_change, said.subject.dimension
        assert change
        if along is self._table.time:
            found = self._series(along)
            pairs = {label: (found.value(found.before(label)), found.value(label)) for label in list(found.values)[1:]}
        else:
            found = self._series(along) if self._measure.is_additive else Series(self._measure, {}, self._table.is_cut)
            pairs = {
                label: self._ends(change, self._over_time(Rows(along, (label,))))[2:] for label in set(along.labels)
            }
        if change.figure or any(
            sign_of(pairs[x][1] - pairs[x][0]) != change.sign for x in said.subject.labels if x in pairs
        ):
            raise Unsure
        amounts = {label: (end - start) * change.sign for label, (start, end) in pairs.items()}
        rates = {label: percent_change(start, end) * change.sign for label, (start, end) in pairs.items()}
        return [replace(found, values=values, kept_end=0) for values in (amounts, rates)]

    def _comparison(self, said: Comparison) -> Finding:
        self._need_role(computes_mean=said.other == "mean")
        found, subject, other = self._series(said.subject.dimension), said.subject, said.other
        rest = [label for label in found.values if label not in subject.labels]
        if isinstance(other, Rows):
            is_sum = other.is_span or said.is_combined
            theirs = [self._sum(found, other)] if is_sum else found.of(other.labels)
        else:
            self._need(self._scope.covers_field)
            self._need_lowest(said.sign or 1)
            found.require_peers()
            if said.is_combined or other == "mean":
                found.require_whole()
                theirs = [found.mean() if other == "mean" else found.total(rest)]
            else:
                self._need(not found.is_cut or found.kept_end == (said.sign or 1), CUT)
                theirs = [max(found.of(rest)) if said.sign >= 0 else min(found.of(rest))]
        is_sum = subject.is_span or (said.is_combined and len(subject.labels) > 1)
        ours = [self._sum(found, subject)] if is_sum else found.of(subject.labels)
        truth = _all(self._differs(a, b, said.sign, said.figure) for a in ours for b in theirs)
        measure, named = self._measure, wording.names(other.labels) if isinstance(other, Rows) else f"the {other}"
        own = f"{wording.amount(ours[0], measure)} for {wording.names(subject.labels[: None if is_sum else 1])}"
        text = f"{wording.column(measure)} is {own} and {wording.amount(theirs[0], measure)} for {named}"
        return _figure(truth, text, "a comparison of two values")

    def _differs(self, ours: Decimal, theirs: Decimal, sign: int, figure: Mention | None) -> Truth:
        if figure is None or (sign and sign_of(ours - theirs) != sign):
            return sign_of(ours - theirs) == sign
        if figure.is_multiple:
            ratio = percent_change(theirs, ours) / 100 + 1
            return figure.says(1 / ratio if sign < 0 < ratio and figure.amounts[0].value > 1 else ratio, RATIO)
        if figure.is_percent and self._measure.kind.percent_factors:
            raise Unsure("A change in a percentage can be read in two ways.")
        if figure.is_percent:
            change = percent_change(theirs, ours)
            return figure.says(change if figure.is_signed else abs(change) if sign else change + 100, PERCENTAGE)
        return figure.says(ours - theirs if figure.is_signed else abs(ours - theirs), self._measure.kind)

    def _over_time(self, *more: Rows) -> Series:
        if self._table.time is None:
            raise Unsure("The rows are not periods of time.")
        is_dated = any(period.day for period in (self._table.time.periods or {}).values())
        if is_dated and not (self._table.facts.aggregates or self._table.time.is_unique):
            raise Unsure("The rows are not periods of time.")
        return self._series(self._table.time, *more)

    def _ends(self, said: Change, found: Series) -> tuple[str, str, Decimal, Decimal]:
        """The first and last period of a change, and their values."""
        start, end, labels = said.start, said.end, list(found.values)
        if len(labels) < 2:
            raise Unsure("The result has only one period.")
        if start and end and (start.is_span or end.is_span):
            return start.labels[0], end.labels[-1], self._sum(found, start), self._sum(found, end)
        if any(rows and len(rows.labels) > 1 and not rows.is_span for rows in (start, end)):
            raise Unsure
        if end is None:
            self._need(self._scope.covers_field and not found.is_cut)
        last = end.labels[-1] if end else labels[-1]
        first = (
            start.labels[0] if start else labels[0] if not end else end.labels[0] if end.is_span else found.before(last)
        )
        if end and not start and not end.is_span and end.dimension.periods:
            gap = end.dimension.periods[last].start - end.dimension.periods[first].end
            self._need(gap == 1, "The result does not hold the period before.")
        found.steps(first, last)
        return first, last, found.value(first), found.value(last)

    def _change(self, said: Change) -> Finding:
        self._need_role()
        if said.end and not said.end.is_span and len(said.end.labels) > 1:  # "rose in 2022 and 2023"
            each = [self._change(replace(said, end=replace(said.end, labels=(x,)))) for x in said.end.labels]
            return next((finding for finding in each if not finding.truth), each[0])
        if any(len(rows.labels) > 1 for rows in self._within):
            raise Unsure
        found = self._over_time()
        first, last, start, end = self._ends(said, found)
        steps, name = found.steps(first, last), wording.column(self._measure)
        if said.is_steady:
            wrong = next((label for label, step in steps.items() if sign_of(step) != said.sign), None)
            if wrong is None or said.figure:
                return Finding(
                    None if said.figure else True, wording.shown(f"{name} {wording.trend(list(steps.values()))}")
                )
            moved = wording.movement(found.value(found.before(wrong)), found.value(wrong))
            return Finding(False, wording.shown(f"{name} {moved} in {wording.names([wrong])}"))
        truth = self._differs(end, start, said.sign, said.figure)
        is_vague = len(steps) > 1 and not said.start
        if is_vague and (said.figure or said.end or len({sign_of(step) for step in steps.values()}) > 1):
            # It may mean the whole span, its last step, or the span against the one before.
            latest = self._differs(end, found.value(found.before(last)), said.sign, said.figure)
            truth = _agreed([truth, latest]) if not said.end else None
        text = f"{name} {wording.movement(start, end)} from {wording.names([first])} to {wording.names([last])}"
        return _figure(truth, text, "the change between two periods")

    def _count(self, said: Count) -> Finding:
        """A null among the cities is no city, but it is one of the rows, so both ways of counting must agree."""
        labels = list(dict.fromkeys(said.dimension.labels[at] for at in selected(self._table, self._within)))
        found = self._count_among(labels, said)
        if "" in labels and (named := self._count_among([x for x in labels if x], said)).truth != found.truth:
            self._need(False, _BLANK)
            return next((one for one in (found, named) if one.truth), Finding(None))
        return found

    def _count_among(self, labels: Sequence[str], said: Count) -> Finding:
        table, dimension, figure = self._table, said.dimension, said.figure
        if (
            table.is_lone_aggregate
            or not table.facts.parsed
            or all(column.is_constant for column in table.facts.columns)
        ):
            raise Unsure
        if table.has_subtotals:
            raise Unsure(SUBTOTALS)
        truths = {label: self._meets(said, Rows(dimension, (label,))) for label in labels}
        if None in truths.values():
            raise Unsure
        met = [label for label, truth in truths.items() if truth]
        is_cut = table.is_cut and not self._scope.is_of_rows_shown and not self._is_past_limit(said, truths)
        self._need(
            self._scope.covers_field
            if said.test
            else self._scope.covers_total or (said.quantifier == "all" and self._scope.covers_field)
        )
        text = f"{len(met)} of the {len(labels)} rows meet that" if said.test else f"there are {len(labels)}"
        if figure:
            is_floor = figure.hedge in ("over", "at least") and said.quantifier == "some" and not figure.is_percent
            if is_cut and not (is_floor and figure.says(Decimal(len(met)), COUNT)):
                raise NotShown(CUT)
            if said.test is None and said.quantifier == "some":
                self._need(not (table.facts.aggregates and len(table.facts.tables) > 1), _JOINED)
            count = Decimal(len(labels) - len(met) if said.quantifier == "all but" else len(met))
            truth = (
                figure.says(count * 100 / max(len(labels), 1), PERCENTAGE)
                if figure.is_percent
                else figure.says(count, COUNT)
            )
            return _figure(truth, text, "a count of rows" if said.test else "the row count")
        holds = {
            "all": len(met) == len(labels),
            "none": not met,
            "most": 2 * len(met) > len(labels),
            "only": said.subject is not None and set(met) == set(said.subject.labels),
        }[said.quantifier]
        if not labels or (is_cut and said.quantifier == "most"):
            raise Unsure
        if is_cut and holds:
            raise NotShown(CUT)
        self._need(self._scope.is_of_rows_shown or not table.cited.drops_rows, _JOINED)
        return Finding(holds, wording.shown(text))

    def _is_past_limit(self, said: Count, truths: dict[str, Truth]) -> bool:
        """Whether the rows that a limit left out all fail the test, as the last one shown does."""
        test = said.test
        if not isinstance(test, Quantity | Comparison) or said.quantifier in ("all", "all but", "most") or not truths:
            return False
        hedge = test.figure.hedge if test.figure and isinstance(test, Quantity) else ""
        side = (
            test.sign
            if isinstance(test, Comparison)
            else {"over": 1, "at least": 1, "under": -1, "at most": -1}.get(hedge)
        )
        return bool(side) and side == self._table.kept_end(self._measure) and not list(truths.values())[-1]

    def _meets(self, said: Count, row: Rows) -> Truth:
        test = said.test
        if test is None or isinstance(test, Rows):
            return test is None or bool(selected(self._table, [*self._within, row, test]))
        is_step = isinstance(test, Change) and row.dimension is self._table.time
        if is_step and row.labels[0] == next(iter(self._series(row.dimension).values), None):
            return False
        inner = _Verifier(
            self._scope, [*self._within, *[row] * (isinstance(test, Change) and not is_step)], self._measure
        )
        own = (
            replace(test, subject=row) if not isinstance(test, Change) else replace(test, end=row) if is_step else test
        )
        truth = inner._test(own).truth
        self._need(not inner._doubt, inner._doubt)
        return truth


def _is_placed(said: Rank, found: Series, label: str) -> Truth:
    place = found.place(label, said.end)
    is_tied = place.last > place.first
    if said.is_at_least:
        return True if place.last <= said.place else None if place.dense <= said.place else False
    if place.first == said.place:
        return True if is_tied == said.is_joint else None if is_tied or found.is_cut else False
    return None if said.place == place.dense or place.first < said.place <= place.last else False


def _figure(truth: Truth, text: str, basis: str) -> Finding:
    return Finding(truth, wording.shown(text), basis if truth is not False else "")
