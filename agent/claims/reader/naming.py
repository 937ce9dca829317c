"""Decides which columns a clause, and each figure in it, may be about."""

from collections.abc import Collection, Sequence
from itertools import pairwise, takewhile

from agent.claims.amounts import Mention
from agent.claims.assertions import Assertion, Count
from agent.claims.english import stems
from agent.claims.reader.terms import Term
from agent.claims.table import Measure, Table
from agent.claims.vocabulary import TOPICS, Part

_NOT_MONEY = TOPICS["length"] | TOPICS["age"] | TOPICS["weight"] | stems("quantity units stock rating score population")
_MONEY = TOPICS["price"] | TOPICS["earned"] | stems("value amount")
_PERCENT = stems("pct percent percentage")
_GRADING = (Part.FIGURE, Part.SUPERLATIVE, Part.COMPARATIVE, Part.QUANTIFIER)


def suits(figure: Mention, measure: Measure) -> bool:
    """Whether the figure's unit is one that the column can have."""
    kind = measure.kind
    dimension = kind.unit.dimension if kind.unit and kind.unit.dimension != "scale" else None
    if figure.is_percent:
        return bool(kind.percent_factors)
    if figure.is_money:
        is_other = measure.words & _NOT_MONEY and not measure.words & _MONEY
        return not (kind.is_count or dimension or is_other or measure.is_flag or measure.words & _PERCENT)
    if figure.unit and not figure.is_multiple:
        return dimension == figure.unit.dimension
    return True


class Naming:
    def __init__(
        self, table: Table, terms: Sequence[Term], earlier: Collection[Measure], later: Sequence[Term]
    ) -> None:
        """`earlier` is what the clause before was about, and `later` holds an aside that follows, such as "at $5"."""
        self._table, self._terms, self._earlier, self._later = table, terms, earlier, later
        self._figures = [term for term in terms if term.part == Part.FIGURE]
        bound = {named for figure in self._figures for named in _naming(figure, terms)}
        self._free = [term for term in terms if term.part == Part.MEASURE and term not in bound]

    def has_role(self, role: str) -> bool:
        return any(measure.role == role for measure in self._table.measures)

    def is_averaged_over(self, term: Term) -> bool:
        """Whether a column is a mean for each of these: the "visit" of "$40 per visit"."""
        tables = self._table.facts.tables
        only = stems(tables[0][-1]) if len(tables) == 1 else frozenset()
        means = (measure for measure in self._table.measures if measure.role == "mean")
        return any(stems(term.text) <= m.qualifiers | (frozenset().union(*m.per) if m.per else only) for m in means)

    def is_rate(self, term: Term) -> bool:
        """Whether a percentage is a column's own value, and not a share that we work out."""
        rates = {measure for measure in self._table.measures if measure.kind.percent_factors}
        named = _common([*self._free, *_naming(term, self._terms)])
        return bool(rates) and (
            named is None or (bool(named) and named <= rates) or len(rates) == len(self._table.measures)
        )

    def of_figure(
        self, term: Term, role: str = "", *, is_derived: bool = False, word: Term | None = None
    ) -> tuple[Measure, ...]:
        """`is_derived` says that a percentage is worked out from the column."""
        assert term.figure
        figure = term.figure
        is_ratio = figure.is_multiple or (is_derived and figure.is_percent)
        fitting = [m for m in self._table.measures if (not m.kind.percent_factors if is_ratio else suits(figure, m))]
        own = [*_naming(term, self._terms), *(t for t in (term, word) if t and t.measures is not None)]
        graded = [t for t in self._terms if t.part == Part.SUPERLATIVE and t.measures]
        free = [t for t in self._free if t.measures is None or not t.measures.isdisjoint(fitting)]
        if (named := _common(own)) is not None:
            fitting = [m for m in fitting if m in named]
        wanted = (_common(free), _common([t for t in free if t.name != "verb"]), _common(graded))
        others = [
            _common(_naming(other, self._terms)) for other in self._figures if other.preposition in ("from", "to")
        ]
        narrowed = _narrowed(fitting, *wanted, *others, [measure for measure in fitting if measure.role == role != ""])
        if figure.is_money and any(measure.words & _MONEY for measure in narrowed):
            narrowed = [m for m in narrowed if m.words & _MONEY or any(value % 1 for value in m.values if value)]
        if figure.whole is not None and any(term.name == "verb" for term in free):  # "sold 80"
            narrowed = _narrowed(narrowed, [measure for measure in narrowed if measure.kind.is_count])
        if not any(wanted) and named is None:
            narrowed = _narrowed(narrowed, self._earlier, self._of_aside() if is_ratio else None)
        return self._best(narrowed, role)

    def of_clause(self, word: Term | None, aggregate: Term | None = None) -> tuple[Measure, ...]:
        """For a rank, a comparison or a direction, which `word` states."""
        nouns = [term for term in self._free if term.name != "verb"]
        explicit = _common([term for term in nouns if term.preposition == "by"] or nouns)
        implied = _common(
            [term for term in [*self._free, word] if term and term.measures is not None and term not in nouns]
        )
        if (explicit is not None and not explicit) or (implied is not None and not implied):
            return ()
        if explicit and word and word.measures and explicit.isdisjoint(word.measures):
            return ()  # the "best" month by refunds may have the fewest
        candidates = _narrowed([m for m in self._table.measures if explicit or not m.is_flag], explicit, implied)
        if explicit is None:
            figures = [
                set(self.of_figure(term)) for term in self._figures if term.figure and not term.figure.is_percent
            ]
            candidates = _narrowed(candidates, set().union(*figures), self._earlier, self._of_aside())
        return self._best(candidates, aggregate.name if aggregate else "")

    def of_difference(self, size: Term | None, word: Term | None, aggregate: Term | None) -> tuple[Measure, ...]:
        """For a change or a comparison, whose size may be given."""
        if size is None:
            return self.of_clause(word, aggregate)
        return self.of_figure(size, aggregate.name if aggregate else "", is_derived=True, word=word)

    def _of_aside(self) -> set[Measure]:
        aside = Naming(self._table, self._later, (), ())
        return {measure for term in aside._figures for measure in aside.of_figure(term)}

    def _best(self, measures: Sequence[Measure], role: str) -> tuple[Measure, ...]:
        """Prefers the columns that were made as the words say, and then those that are named in full."""
        roles = ("mean", "median", "min", "max")
        made = [m for m in measures if (m.role == role if role in roles else m.role not in roles)]
        said = stems(" ".join(term.text for term in self._terms))
        return tuple(_narrowed(measures, made, [m for m in measures if m.qualifiers and m.qualifiers <= said]))

    def explains(self, term: Term, assertions: Sequence[Assertion]) -> bool:
        """Whether a word for a column is about one that the assertions use."""
        return any(not (term.measures or frozenset()).isdisjoint(assertion.measures) for assertion in assertions)

    def is_what_is_measured(self, term: Term, assertions: Sequence[Assertion]) -> bool:
        """The "orders" of "orders cost $5", "orders total $5" or "order types" is the table, and no count."""
        if not any(stems(term.text) == stems(name[-1]) for name in self._table.facts.tables):
            return False
        later = self._terms[self._terms.index(term) + 1 :]
        if later and later[0].part == Part.NOUN and not later[0].fillers and not term.text.endswith("s"):
            return True
        return any(
            (verb.name == "verb" and self.explains(verb, assertions))
            or (verb.name == "total" and after.figure.is_money)
            for verb, after in pairwise(later)
            if after.figure and not after.fillers
        )

    def allows(self, term: Term, assertions: Sequence[Assertion]) -> bool:
        """Whether a word of the question can stand. It cannot where it may be the thing that is measured."""
        at = self._terms.index(term)
        last = self._terms[at - 1] if at else None
        if last and last.part in _GRADING and not term.fillers and not last.measures:
            after = self._terms[at + 1 : at + 2]
            is_adjective = any(t.part in (Part.NOUN, Part.MEASURE) and not t.fillers for t in after)
            is_sold = last.part == Part.FIGURE and any(t.text.lower() == "sold" and t.measures for t in self._free)
            return is_adjective or (is_sold and term.text.endswith("s"))
        is_named = any(t.measures or (t.figure and (t.figure.is_money or t.figure.unit)) for t in self._terms)
        return is_named or all(isinstance(assertion, Count) and not assertion.measures for assertion in assertions)


def _naming(figure: Term, terms: Sequence[Term]) -> list[Term]:
    """The words right after a figure that say what it measures: "12 late orders", "$5 in tax"."""
    assert figure.figure
    after = [t for t in terms[terms.index(figure) + 1 :] if t.part != Part.CONTEXT and t.name not in ("total", "all")]
    run = takewhile(
        lambda t: t.part == Part.MEASURE and set(t.fillers) <= {"of", "in", "on", "the", "our", "worth"}, after
    )
    named = [term for term in run if term.name != "verb" or term.measures]
    return named[:1] if _common(named) == frozenset() else named


def _common(terms: Sequence[Term]) -> frozenset[Measure] | None:
    """The columns that all the terms may be about. None if there are no terms."""
    sets = [term.measures or frozenset() for term in terms]
    return frozenset.intersection(*sets) if sets else None


def _narrowed(measures: Sequence[Measure], *preferences: Collection[Measure] | None) -> list[Measure]:
    """Applies each preference that leaves something."""
    kept = list(measures)
    for preferred in preferences:
        kept = [measure for measure in kept if measure in (preferred or ())] or kept
    return kept
