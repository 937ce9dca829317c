"""Judges a sentence's words and figures against the tables that it cites."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from agent.claims import conditions
from agent.claims.amounts import Mention
from agent.claims.assertions import Assertion, Count, Quantity
from agent.claims.conditions import Scope
from agent.claims.english import is_english, stems
from agent.claims.evaluator import selected
from agent.claims.figures import BETWEEN_VALUES, CELL, FOUND, IN_TEXT, OF_A_WHOLE, Haystack, Search
from agent.claims.reader.clauses import clauses_of
from agent.claims.reader.cursor import Reading
from agent.claims.reader.phrases import joined
from agent.claims.reader.sentence import read
from agent.claims.reader.terms import Lexicon, Term, terms_of
from agent.claims.table import Measure, Table, is_named_after
from agent.claims.types import Figure, Judgement
from agent.claims.units import currencies_in
from agent.claims.verifier import Finding, verify
from agent.claims.vocabulary import OF_EACH, TOPICS, Part
from agent.sql.facts import Condition

_MOST_TERMS = 200
_MOST_FIGURES = 60
_NOTES = 3
_FOR_EACH = re.compile(r"(?i)\b(?:per|by|each|across) (\w+)")
_SUMMED = stems("total sum spend spent")
_ROLES = {"max": "max", "maximum": "max", "min": "min", "minimum": "min"}


@dataclass(frozen=True)
class _Tested:
    """One clause, read and tested against one table."""

    table: Table
    reading: Reading
    findings: list[tuple[Assertion, Finding]]
    doubt: str

    @property
    def terms(self) -> list[Term]:
        return self.reading.clause.terms

    @property
    def holds(self) -> bool:
        return not self.doubt and bool(self.findings) and all(finding.truth for _, finding in self.findings)

    @property
    def is_certain(self) -> bool:
        return self.reading.is_certain and not self.reading.is_guessed and bool(self.findings)

    def overlaps(self, other: "_Tested") -> bool:
        return any(a.start < b.end and b.start < a.end for a in self.terms for b in other.terms)


@dataclass
class _Pass:
    """A sentence as one table makes sense of it."""

    table: Table
    terms: list[Term]
    clauses: list[_Tested] = field(default_factory=list)


def judge_prose(
    text: str, tables: Sequence[Table], question: str, hint: Collection[Measure] = (), ours: Sequence[range] = ()
) -> Judgement:
    """`hint` holds the columns of the claim's typed facts, and `ours` the spans that we wrote for them."""
    passes = [_pass(text, table, question, hint) for table in tables]
    clauses = [clause for one in passes for clause in one.clauses]
    haystack = Haystack(tables, question)
    refuted = [
        (a, finding)
        for clause in clauses
        for a, finding in clause.findings
        if finding.truth is False and _refutes(clause, a, clauses, haystack, tables)
    ]
    wrong = {assertion.figure.start for assertion, _ in refuted if assertion.figure}
    stated = _figures_in(passes)
    figures = {mention: _figure(mention, wrong, passes, haystack, ours) for mention in stated[:_MOST_FIGURES]}
    listed = tuple(figure for figure in figures.values() if figure)
    missing = [
        m.text for m, figure in figures.items() if figure and figure.status == "unsupported" and m.start not in wrong
    ]
    if refuted or missing:
        notes = [finding.note for _, finding in refuted] + [f"The rows do not show {', '.join(missing[:10])}."] * bool(
            missing
        )
        return Judgement(
            claim=text, status="unsupported", figures=listed, note=" ".join(list(dict.fromkeys(notes))[:_NOTES])
        )
    if _is_checked(passes, clauses) and len(stated) <= _MOST_FIGURES:
        return Judgement(claim=text, status="checked", figures=listed)
    return Judgement(claim=text, status="cited", figures=listed, note=_why_no_tick(text, passes))


def _pass(text: str, table: Table, question: str, hint: Collection[Measure]) -> _Pass:
    lexicon = Lexicon(table, question)
    terms = joined(terms_of(text, lexicon), lexicon)
    found = _Pass(table, terms)
    if len(terms) <= _MOST_TERMS:
        readings = read(clauses_of(terms), table, hint)
        for at, reading in enumerate(readings, 1):
            scope = _scope(table, readings[:at], question)
            findings = [(assertion, verify(assertion, scope)) for assertion in reading.assertions]
            found.clauses.append(_Tested(table, reading, findings, _doubt(reading, terms, table, question)))
    return found


def _scope(table: Table, so_far: Sequence[Reading], question: str) -> Scope:
    """What is said of the rows left out, up to the last of these clauses."""
    reading, terms = so_far[-1], [term for each in so_far for term in each.clause.terms]
    opening = [each for each in so_far[:-1] if all(map(_is_row_total, each.assertions))]  # "Of these three,"
    own = [term for each in (*opening, reading) for term in each.clause.terms]
    totals = [a.figure.whole for r in (*opening, reading) for a in r.assertions if _is_row_total(a) and a.figure]
    marks = {term.name for term in own}
    is_shown = "shown" in marks or (table.is_cut and totals == [table.size] and "all" not in marks)
    stated = [c for each in so_far for c, is_whole in _stated_in(each).items() if is_whole]
    stated = [condition for condition in stated if _stated_in(reading).get(condition, True)]
    fields = [measure.field for assertion in reading.assertions for measure in assertion.measures]
    stated = [c for c in stated if not c.is_partial or all(is_named_after(field, c) for field in fields)]
    labels = [label for rows in reading.named for label in rows.labels]
    return Scope(
        table,
        conditions.unsaid(table.facts.conditions, stated, labels),
        question,
        roles=frozenset(_ROLES.get(term.text.lower(), term.name) for term in terms),
        is_of_rows_shown=is_shown and "whole" not in marks,
        is_sweeping="whole" in marks,
    )


def _stated_in(reading: Reading) -> dict[Condition, bool]:
    """The conditions that a clause names, and whether in full: "Leeds" is only a part of `IN ('Leeds', 'York')`."""
    terms = reading.clause.terms
    said = stems(" ".join(term.text for term in terms))
    return {c: all(set(words) <= said for words in conditions.listed_in(c)) for term in terms for c in term.states}


def _is_row_total(assertion: Assertion) -> bool:
    return isinstance(assertion, Count) and assertion.quantifier == "all" and assertion.test is None


def _doubt(reading: Reading, terms: Sequence[Term], table: Table, question: str) -> str:
    """Why a clause earns no tick even if all that was read in it holds."""
    if reading.clause.link == "because":
        return "Rows cannot show a cause."
    if reading.unread:
        words = dict.fromkeys(
            f"“{term.text[:40]}”" for term in sorted(reading.unread, key=lambda term: term.part != Part.UNKNOWN)
        )
        return f"Not checked: {', '.join(list(words)[:_NOTES])}."
    if reading.is_guessed:
        return "It does not say which rows it is about."
    said = stems(" ".join([question, *(" ".join((*term.fillers, term.text)) for term in terms)]))
    groups = stems(" ".join(term.text for term in terms)), stems(" ".join(_FOR_EACH.findall(question)))
    is_share = any(isinstance(said, Quantity) and said.kind == "share" for said in reading.assertions)
    for measure in (measure for assertion in reading.assertions for measure in assertion.measures):
        if len(measure.qualifiers) > 1 and measure.qualifiers - said - frozenset().union(*TOPICS.values()):
            return f"It does not name all of the column {measure.field[:60]}."
        if measure.is_uneven and not (measure.qualifiers - _generic_words(table)) & said:
            return f"It does not say which rows the column {measure.field[:60]} takes in."
        if not any(all(key & named for key in measure.per) for named in groups):
            return f"It does not say which groups the column {measure.field[:60]} is taken over."
        if measure.role == "sum" and not is_share and _is_of_each(measure, terms):
            return "It does not say that the figure is a total."
    return next(filter(None, (_other_unit(assertion, terms) for assertion in reading.assertions)), "")


def _is_of_each(measure: Measure, terms: Sequence[Term]) -> bool:
    """Whether it calls a sum by a word for what one thing has: the ward with the highest payroll may pay the least."""
    named = stems(" ".join(term.text for term in terms if measure in (term.measures or ())))
    is_total = any(term.name == "total" or stems(term.text) & _SUMMED for term in terms)
    return bool(named & OF_EACH) and not is_total


def _generic_words(table: Table) -> frozenset[str]:
    """Those that name a quantity, and so cannot say that a column holds only a part of it."""
    return stems(" ".join(name[-1] for name in table.facts.tables)).union(*TOPICS.values())


def _other_unit(assertion: Assertion, terms: Sequence[Term]) -> str:
    if (figure := assertion.figure) is None:
        return ""
    counted = next((term.text.lower() for term in terms if term.start == figure.end + 1), "")
    stated = currencies_in(figure.text)
    for measure in assertion.measures:
        held = currencies_in(measure.field) or currencies_in(measure.source)
        if stated and held and stated.isdisjoint(held):
            return f"The column {measure.field[:60]} is in another currency."
        if counted == "sales" and not (figure.is_money or measure.kind.is_count or measure.words & stems(counted)):
            return f"The column {measure.field[:60]} is no count of sales."
    return ""


def _refutes(
    clause: _Tested, assertion: Assertion, clauses: Sequence[_Tested], haystack: Haystack, tables: Sequence[Table]
) -> bool:
    """A failed assertion refutes the claim unless it may have been misread, or another result may bear it out."""
    rivals = [other for other in clauses if other.table is not clause.table and other.overlaps(clause)]
    if not clause.is_certain or any(
        r.is_certain
        and all(f.truth is not False for _, f in r.findings)
        and (r.holds or r.table.cited is not clause.table.cited)
        for r in rivals
    ):
        return False
    others = [table for table in tables if table.cited is not clause.table.cited]
    if assertion.figure and others:
        named = {other.table: _named_rows(other) for other in (clause, *rivals)}
        elsewhere = Haystack(others, "").basis(assertion.figure, Search(named))
        is_ratio = assertion.figure.is_percent and haystack.basis(assertion.figure, Search(named)) == "a ratio"
        return not (elsewhere or is_ratio)
    return True


def _named_rows(clause: _Tested) -> list[int]:
    named = [*clause.reading.named, *(term.rows for term in clause.terms if term.rows)]
    together = selected(clause.table, named) if named else []
    return together or list(dict.fromkeys(at for rows in named for at in selected(clause.table, [rows])))


def _figures_in(passes: Sequence[_Pass]) -> list[Mention]:
    """In order, without those that some table reads as a label or a condition."""
    terms = [term for one in passes for term in one.terms]
    explained = [term for term in terms if term.part in (Part.ROWS, Part.CONTEXT, Part.MEASURE)]
    figures = {term.figure.start: term.figure for term in terms if term.figure and term.part != Part.ROWS}
    return [f for start, f in sorted(figures.items()) if not any(t.start < f.end and start < t.end for t in explained)]


def _figure(
    mention: Mention, wrong: Collection[int], passes: Sequence[_Pass], haystack: Haystack, ours: Sequence[range]
) -> Figure | None:
    """None for a number that is no finding of the claim, such as one that restates the question."""
    if mention.start in wrong:
        return Figure(text=mention.text, status="unsupported")
    clauses = [clause for one in passes for clause in one.clauses]
    homes = [(c, term) for c in clauses for term in c.terms if term.figure and term.figure.start == mention.start]
    bases = (f.basis for c, _ in homes for a, f in c.findings if a.figure and a.figure.start == mention.start)
    basis = next(filter(None, bases), None) or ("a typed fact" if any(mention.start in s for s in ours) else None)
    if basis is None:
        is_answer = any(_is_answer(clause, term) for clause, term in homes)
        is_loose = any(term.name == "rough" or (term.count and haystack.may_count_rows(mention)) for _, term in homes)
        is_threshold = mention.is_bound and not all(one.table.is_lone_aggregate for one in passes)
        if is_loose or is_threshold or (not is_answer and haystack.is_given(mention)):
            return None
        search = _search(mention, homes, clauses, is_answer=is_answer)
        is_round = mention.amounts and mention.amounts[0].round_step > mention.amounts[0].step
        is_vague = is_round and any(_follows_unknown(clause, term) for clause, term in homes)
        basis = haystack.basis(replace(mention, hedge="about") if is_vague else mention, search)
        is_limit = any(one.table.is_cut and one.table.size == mention.whole for one in passes)
        is_plain = any(len(clause.terms) <= 2 and "there" in term.fillers for clause, term in homes)
        if (
            basis not in FOUND
            and not (search.is_theirs or is_plain or (is_answer and is_limit))
            and haystack.may_count_rows(mention)
        ):
            return None
    if basis is None:
        return Figure(text=mention.text, status="unsupported")
    return Figure(text=mention.text, status="found" if basis in FOUND else "derived", basis=basis)


def _search(
    mention: Mention, homes: Sequence[tuple[_Tested, Term]], clauses: Sequence[_Tested], *, is_answer: bool
) -> Search:
    named: defaultdict[Table, list[int]] = defaultdict(list)
    for clause in clauses:
        named[clause.table] += _named_rows(clause)
    terms = [term for clause, _ in homes for term in clause.terms]
    excluded: frozenset[str] = frozenset()
    if mention.is_bound and sum(term.part == Part.FIGURE for term in terms) > len(homes):
        excluded = BETWEEN_VALUES | {CELL}  # the bound of "64 orders exceed $20" is not about the 64
    elif any(term.part == Part.DIRECTION for term in terms) and not any(term.name == "share" for term in terms):
        excluded = OF_A_WHOLE
    elif is_answer and not any(term.part == Part.COMPARATIVE or term.preposition == "per" for term in terms):
        excluded = BETWEEN_VALUES if mention.whole is not None else frozenset()
        excluded |= {IN_TEXT} if any("there" in term.fillers for _, term in homes) else set()
    signs = {term.sign for term in terms if term.part == Part.DIRECTION}
    return Search(named, any(_is_attributed(clause, mention) for clause, _ in homes), excluded, signs != {1})


def _is_answer(clause: _Tested, term: Term) -> bool:
    """Whether a number is offered as the finding, so that its being in the question is no support."""
    if term.part != Part.FIGURE or term.preposition or sum(t.part == Part.FIGURE for t in clause.terms) > 1:
        return False
    is_after_verb = any(other.name == "verb" and other.end + 1 == term.start for other in clause.terms)
    is_denied = any(other.part == Part.NOT for other in clause.terms)
    return not is_denied and (is_after_verb or bool({"there", "is", "has", "have"} & {*term.fillers}))


def _is_attributed(clause: _Tested, mention: Mention) -> bool:
    """Whether the clause names one row and gives it this figure, in whatever words."""
    rows = [term for term in clause.terms if term.rows]
    has_others = any(
        t.name in ("others", "previous")
        or t.text.lower() in ("next", "following")
        or (t.part == Part.UNKNOWN and t.text[:1].isupper())
        for t in clause.terms
    )
    return (
        len(rows) == 1
        and not has_others
        and any(a.figure == mention and f.truth is False and not isinstance(a, Count) for a, f in clause.findings)
    )


def _follows_unknown(clause: _Tested, term: Term) -> bool:
    """The word before may be a hedge that we do not know."""
    at = clause.terms.index(term)
    return at > 0 and clause.terms[at - 1].part == Part.UNKNOWN and not term.fillers


def _is_checked(passes: Sequence[_Pass], clauses: Sequence[_Tested]) -> bool:
    """Every term lies in a clause that holds in some table and fails in none."""
    failing = [c for c in clauses if c.is_certain and not c.doubt and any(f.truth is False for _, f in c.findings)]
    holding = [
        c
        for c in clauses
        if c.holds and not any(c.overlaps(other) and other.table.cited is not c.table.cited for other in failing)
    ]
    spans = [(term.start, term.end) for clause in holding for term in clause.terms]
    return any(
        one.clauses
        and all(any(start < t.end and t.start < end for start, end in spans) for c in one.clauses for t in c.terms)
        for one in passes
    )


def _why_no_tick(text: str, passes: Sequence[_Pass]) -> str | None:
    if not is_english(text):
        return "Only English wording is checked."
    best = min(passes, key=lambda one: sum(len(clause.reading.unread) for clause in one.clauses))
    if not any(clause.reading.clause.says_something for clause in best.clauses):
        return None
    notes = (note for c in best.clauses for note in (c.doubt, *(f.note for _, f in c.findings if f.truth is None)))
    return next(filter(None, notes), None)
