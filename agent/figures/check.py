"""Matches each number in a claim against the results that the claim cites."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Context as Arithmetic
from decimal import localcontext

from agent.figures import wording
from agent.figures.amounts import Mention
from agent.figures.context import Context
from agent.figures.derivations import Operand, derivation, row_count
from agent.figures.evidence import Evidence
from agent.figures.mentions import mentions
from agent.figures.subjects import Claim, Subjects
from agent.figures.types import Cited, Figure

_FEW_ROWS = 12
_DERIVED_FIGURES = 60
_DERIVED_SOURCES = 8


def check_figures(claim: str, cited: Sequence[Cited], objective: str) -> tuple[Figure, ...]:
    """The claim's figures in order. A number that only restates the objective, a filter or a name is left out."""
    with localcontext(Arithmetic(prec=60)):
        stated = mentions(claim)
        if not stated:
            return ()
        falls = bool(wording.FALL.search(claim)) or not wording.is_english(claim)
        read = Claim(claim, [replace(mention, may_be_negative=falls) for mention in stated])
        return tuple(_Check(read, [Evidence(one) for one in cited], objective).figures())


class _Check:
    def __init__(self, claim: Claim, evidence: Sequence[Evidence], objective: str) -> None:
        self._claim = claim
        self._sources = [Subjects(claim, one) for one in evidence]
        self._context = Context(objective, [one.statement for one in evidence])
        self._cells = {mention: self._cell(mention) for mention in claim.mentions}
        self._derivations_left = _DERIVED_FIGURES

    def figures(self) -> Iterator[Figure]:
        for mention in self._claim.mentions:
            figure = self._judge(mention)
            if figure and figure.status == "unsupported" and mention.parts:
                self._cells |= {part: self._cell(part) for part in mention.parts}
                yield from filter(None, map(self._judge, mention.parts))
            elif figure:
                yield figure

    def _judge(self, mention: Mention) -> Figure | None:
        if any(source.covers(mention) for source in self._sources):
            return None
        is_context = self._is_context(mention)
        if is_context and (mention.is_bound or mention.is_rank):
            return None
        if basis := self._found(mention):
            return Figure(text=mention.text, status="found", basis=basis)
        if is_context:
            return None
        basis = self._derived(mention)
        return Figure(text=mention.text, status="derived" if basis else "unsupported", basis=basis)

    def _is_context(self, mention: Mention) -> bool:
        if mention.is_rank and not mention.states_existence and mention.amounts[0].unit is None:
            names_rows = any(0 < (mention.whole or 0) <= len(source.evidence.rows) for source in self._sources)
            if names_rows:
                return True
        # Where we cannot read the wording, a claim that reports something from the rows may restate any given number.
        reports = any(self._cells.values()) or any(source.labels for source in self._sources)
        return self._context.explains(mention, reads_wording=self._claim.is_english or not reports)

    def _found(self, mention: Mention) -> str | None:
        if self._cells[mention]:
            return "a cell"
        for source in self._sources:
            evidence = source.evidence
            if mention.moments or not mention.amounts:
                if mention.text in evidence.text or not evidence.moments.isdisjoint(mention.moments):
                    return "a date or text in a cell"
            elif mention.is_year and ("date", mention.whole, None, None) in evidence.moments:
                return "a date or text in a cell"
            elif row_count(mention, evidence) and not self._is_about_one_row(mention, source):
                return "the row count"
            elif evidence.quotes(mention):
                return "a date or text in a cell"
        return None

    def _is_about_one_row(self, mention: Mention, source: Subjects) -> bool:
        """In "Oslo has 5 orders", a result of five cities is no support."""
        rows = source.rows_for(mention)
        if rows is None or len(rows) == len(source.evidence.rows) or mention.states_existence:
            return False
        before = wording.words_of(mention.before)[-1:]
        is_counted_row = before in (["of"], ["the"], ["all"], ["among"], ["across"], [])
        return not is_counted_row and any(series.is_measure for series in source.evidence.series)

    def _cell(self, mention: Mention) -> Operand | None:
        aggregate = self._claim.aggregate(mention)
        for source in self._sources:
            cells = list(source.evidence.cells(mention))
            rows = source.rows_for(mention) if cells else None
            count = len(source.evidence.rows)
            for value, row, series in cells:
                if aggregate and aggregate in source.evidence.aggregates and series.aggregate not in ("", aggregate):
                    continue
                if rows is not None and row not in rows:
                    continue
                # Among many rows some cell is near any short figure, so a rounded one must point at its row.
                is_notable = rows is not None or count <= _FEW_ROWS or row in (0, count - 1) or value in series.extremes
                if is_notable or (mention.digits >= 3 and not mention.is_bound) or mention.equals(value):
                    return value, series
        return None

    def _derived(self, mention: Mention) -> str | None:
        if not mention.amounts or mention.moments or not self._derivations_left:
            return None
        self._derivations_left -= 1
        if mention.is_bound and self._context.supplies(mention):  # "Are there over 50?" answered with a lone count
            lone = [source.evidence.series for source in self._sources if len(source.evidence.rows) == 1]
            if any(len(series) == 1 and mention.admits(series[0].values[0]) for series in lone):
                return "a comparison with a cell"
        start, end = self._claim.around(mention, whole_sentence=True)
        nearby = sorted(
            self._cells, key=lambda other: (not start <= other.start < end, abs(other.start - mention.start))
        )
        quoted = [cell for other in nearby if (cell := self._cells[other])]
        return derivation(mention, self._claim, self._sources[:_DERIVED_SOURCES], quoted)
