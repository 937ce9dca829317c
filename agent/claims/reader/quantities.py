"""Plain figures: "Oslo has 12 orders", "the total is 40", "Oslo makes up 30%"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agent.claims.assertions import Assertion, Quantity, QuantityKind, Together, Top
from agent.claims.evaluator import Rows
from agent.claims.reader.cursor import PLAIN, Cursor, Unclear
from agent.claims.reader.terms import Term
from agent.claims.vocabulary import Part

EXTREMES: dict[int, QuantityKind] = {1: "max", -1: "min"}
_COPULAS = ("is", "are", "was", "were")
_AGGREGATES: dict[str, QuantityKind] = {"total": "total", "mean": "mean", "median": "median"}


def read(cursor: Cursor) -> Iterator[Assertion]:
    named = cursor.take_named()
    if len(named) > 1:
        yield Together(within=tuple(named))
    if cursor.take(Part.MARK, "range"):
        for end, prepositions in ((-1, ("from", "between")), (1, ("to", ""))):
            if not (term := cursor.take(Part.FIGURE, None, prepositions)):
                raise Unclear
            yield replace(_quantity(term, EXTREMES[end], None, named, cursor), is_per_row=True)
    yield from figures(named[0] if named else None, named[1:], cursor)


def figures(
    subject: Rows | Top | None,
    within: Sequence[Rows],
    cursor: Cursor,
    extreme: QuantityKind | None = None,
    *,
    is_each: bool = False,
) -> Iterator[Assertion]:
    """Takes the figures that are left, as being about the subject."""
    terms = [term for term in cursor.left if term.part == Part.FIGURE and term.preposition in PLAIN]
    if not terms:
        return
    aggregate = cursor.find(Part.AGGREGATE, "mean")
    kind = _take_kind(subject, extreme, cursor)
    each = cursor.take(Part.QUANTIFIER, "all") or cursor.take(Part.MARK, "each")
    if _is_said_of_all(terms[0], each, cursor):
        raise Unclear
    is_each = is_each or bool(each and each.text.lower() != "all" and not each.preposition)
    if is_each and not (isinstance(subject, Rows) and kind == "value"):
        raise Unclear
    listed = subject.labels if isinstance(subject, Rows) and not subject.is_span and kind == "value" else ()
    is_paired = len(terms) == len(listed) > 1 and len({term.figure and term.figure.unit for term in terms}) == 1
    cursor.drop(*terms)
    for at, term in enumerate(terms):
        if at and term.preposition == "of" and cursor.previous(term) in (terms[at - 1], cursor.next_to(terms[at - 1])):
            cursor.doubt(len(cursor.table.measures) > 1)  # the whole may be another cell of the row
            yield _quantity(term, "total", None, within, cursor)  # "91 of the 412"
            continue
        if at and not is_paired and term.figure and term.figure.is_bound and not term.fillers:
            cursor.left.append(term)  # the bound of "75 members over 40" chooses among them
            continue
        is_before_mean = aggregate and term.start < aggregate.start < terms[-1].start  # "5 with an average of 3"
        said = _quantity(term, "value" if is_before_mean and not extreme else kind, subject, within, cursor)
        # Without "each" or "together", "A and B have 5" may mean either.
        cursor.doubt(len(listed) > 1 and said.kind == "value" and not (is_paired or is_each))
        is_bound = len(listed) > 1 and said.kind == "value" and said.figure and said.figure.is_bound
        if isinstance(subject, Rows) and (is_paired or is_each or is_bound):
            yield from (replace(said, subject=subject.only(x)) for x in ([listed[at]] if is_paired else subject.labels))
        else:
            yield said


def _is_said_of_all(figure: Term, each: Term | None, cursor: Cursor) -> bool:
    """A count of the accounts in EMEA cannot show that "all 3 accounts are in EMEA"."""
    word = each if each and each.text.lower() == "all" and not each.preposition else None
    if not word and figure.fillers != ("the",):
        return False
    is_predicate = word is not None and word.follows(*_COPULAS)
    later = (term for term in cursor.terms if term.states and term.start > (word or figure).start)
    return any(is_predicate or term.follows(*_COPULAS, "have", "had") for term in later)


def _take_kind(subject: Rows | Top | None, extreme: QuantityKind | None, cursor: Cursor) -> QuantityKind:
    aggregate = cursor.take(Part.AGGREGATE) or cursor.elided(Part.AGGREGATE)
    named = _AGGREGATES[aggregate.name] if aggregate else None
    cursor.take(Part.AGGREGATE, named or "")  # "a combined total"
    cursor.drop(*(term for term in cursor.left if term.preposition == "per" and cursor.naming.is_averaged_over(term)))
    per = cursor.take(Part.NOUN, None, ("per",))
    is_one_row = isinstance(subject, Rows) and not subject.is_span and subject.dimension.is_unique
    if extreme:
        if named not in (None, "total") and not cursor.naming.has_role(named or ""):
            raise Unclear
        return extreme
    if named in (None, "total") and not is_one_row and any(term.is_rate for term in cursor.terms):
        raise Unclear  # "monthly revenue is 5" is neither a total nor surely a mean
    return named or ("mean" if per else "value")


def _quantity(
    term: Term, kind: QuantityKind, subject: Rows | Top | None, within: Sequence[Rows], cursor: Cursor
) -> Quantity:
    assert term.figure
    is_share = term.figure.is_percent and not cursor.naming.is_rate(term)
    if term.figure.is_multiple or (is_share and (subject is None or kind not in ("value", "total"))):
        raise Unclear
    measures = cursor.naming.of_figure(term, kind, is_derived=is_share)
    if term.figure.is_percent:
        is_predicate = any(t.rows and t.start > term.start and t.follows(*_COPULAS) for t in cursor.terms)
        whole = next(iter(cursor.after(term)), None)
        is_of_column = subject and whole and whole.preposition == "of" and whole.measures
        is_part = cursor.take(Part.MARK, "share") or is_predicate or is_of_column  # "email has 8% of open tickets"
        if is_part and not is_share and not all(map(cursor.table.holds_shares, measures)):
            raise Unclear
    return Quantity(
        kind="share" if is_share else kind,
        subject=subject,
        figure=term.figure,
        measures=measures,
        within=tuple(within),
        is_per_row=any(other.part == Part.NOUN for other in cursor.terms),
    )
