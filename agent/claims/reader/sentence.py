"""Reads each clause by its kind. Every term must find a place, or the clause is not understood."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from agent.claims.assertions import Assertion, Change, Count, Quantity, Rank, Together
from agent.claims.evaluator import Rows
from agent.claims.reader import changes, comparisons, counts, ends, quantities, ranks, standings
from agent.claims.reader.clauses import Clause
from agent.claims.reader.cursor import PLAIN, Cursor, Reading, Unclear
from agent.claims.reader.naming import Naming
from agent.claims.reader.terms import Term
from agent.claims.table import Measure, Table
from agent.claims.vocabulary import Part

_FORMS: tuple[tuple[Callable[[Cursor], bool], Callable[[Cursor], Iterator[Assertion]]], ...] = (
    (counts.fits, counts.read),
    (ranks.fits, ranks.read),
    (changes.fits, changes.read),
    (comparisons.fits, comparisons.read),
)
"""In order of precedence. A clause that fits none states plain figures."""


def read(clauses: Sequence[Clause], table: Table, hint: Collection[Measure] = ()) -> list[Reading]:
    """`hint` is what a clause that names no column is about."""
    readings: list[Reading] = []
    for at, clause in enumerate(clauses):
        before = next((r for r in reversed(readings) if r.clause.link != "(" and clause.link != "."), None)
        asides = (c.terms for c in clauses[at + 1 : at + 2] if c.link in ("", "(") and not any(t.rows for t in c.terms))
        naming = Naming(table, clause.terms, before.measures if before else hint, next(asides, []))
        readings.append(_reading(Cursor(clause, table, naming, before)))
    for reading, following in pairwise(readings):
        reading.is_guessed |= _may_reach_back(following, reading)
    return readings


def _reading(cursor: Cursor) -> Reading:
    reading = cursor.reading
    try:
        negation = cursor.take(Part.NOT, "")
        totals = list(counts.row_totals(cursor))
        form = next((form for fits, form in _FORMS if fits(cursor)), quantities.read)
        said = list(form(cursor))
        reading.assertions = [*totals, *([_negated(said)] if negation else said), *cursor.attributes]
    except Unclear:
        reading.is_certain, reading.named = False, [term.rows for term in cursor.terms if term.rows]
    reading.unread = [term for term in cursor.left if not _is_idle(term, cursor)]
    reading.unread += [term for term in cursor.terms if term.name in ("loose", "ambiguous")]
    reading.unread += ends.misplaced(cursor.terms, cursor.table)
    reading.unread += standings.unclear(cursor.terms, reading.assertions, cursor.table)
    cursor.doubt(not all(_is_harmless(term, cursor) for term in reading.unread))
    return reading


def _may_reach_back(later: Reading, earlier: Reading) -> bool:
    """The "in May" of "Oslo had 5 and Rome 3 in May" may be meant for both clauses."""
    own = [rows.dimension for rows in earlier.named]
    if later.clause.link or any(dimension.is_unique for dimension in own):
        return False
    return any(term.rows and term.preposition and term.rows.dimension not in own for term in later.clause.terms)


def _negated(assertions: Sequence[Assertion]) -> Assertion:
    """Only a lone assertion about single rows is negated with certainty."""
    if len(assertions) != 1 or isinstance(said := assertions[0], Count | Together):
        raise Unclear
    rows = [*said.within, *(getattr(said, name, None) for name in ("subject", "other", "end"))]
    is_plural = any(isinstance(each, Rows) and len(each.labels) > 1 for each in rows)
    is_of_any_row = isinstance(said, Quantity) and said.subject is None and said.kind == "value"
    is_of_any_time = isinstance(said, Change) and not (said.end or said.is_steady)
    if is_plural or is_of_any_row or is_of_any_time or (said.figure and not said.figure.is_bound):
        raise Unclear
    return replace(said, is_negated=True)


def _is_idle(term: Term, cursor: Cursor) -> bool:
    """Whether a term that no assertion took can stand without changing what they say."""
    assertions = cursor.reading.assertions
    match term.part:
        case Part.MEASURE:
            is_placed = cursor.naming.explains(term, assertions) or cursor.naming.is_what_is_measured(term, assertions)
            return term.preposition in (*PLAIN, "by", "as") and is_placed
        case Part.ASKED:
            return term.preposition in (*PLAIN, "by", "to") and cursor.naming.allows(term, assertions)
        case Part.CONTEXT:
            return term.preposition in (*PLAIN, "by", "from", "to")
    is_idle = term.part == Part.NOUN or (term.part == Part.MARK and term.name in ("shown", "whole"))
    return is_idle and term.preposition in (*PLAIN, "by", "over")


def _is_harmless(term: Term, cursor: Cursor) -> bool:
    """Whether an unread term leaves the rest certain: an opinion, or an unknown verb before a named column."""
    if term.part == Part.OPINION or term.name == "loose":
        return True
    subject = cursor.previous(term)
    is_verb = term.name == "verb" or (term.text.islower() and term.text.endswith(("ed", "s")))
    return bool(
        term.part in (Part.UNKNOWN, Part.ASKED, Part.MEASURE)
        and (is_verb and subject and subject.rows and not term.fillers)
        and any(other.measures for other in cursor.terms)
        and all(isinstance(assertion, Quantity | Rank | Together) for assertion in cursor.reading.assertions)
    )
