"""Words of standing, such as "first" and "ahead", which mean the highest value only where more is better."""

from collections.abc import Sequence

from agent.claims.assertions import Assertion
from agent.claims.english import listed, words_of
from agent.claims.reader.terms import Term
from agent.claims.table import PLACES, Measure, Table
from agent.claims.vocabulary import Part

_STANDINGS = listed(
    "last top tops topped bottom lead leads led leading leader ahead behind beat beats trail trails trailed lags"
    " outranks"
)
_RANKING = (Part.SUPERLATIVE, Part.COMPARATIVE)


def unclear(terms: Sequence[Term], assertions: Sequence[Assertion], table: Table) -> list[Term]:
    """Those of a clause whose rows may be ranked from the lowest, as runners are by their times."""
    ranking = [term for term in terms if term.part in _RANKING]
    if any(_STANDINGS.isdisjoint(words_of(term.text)) for term in ranking):  # "second highest" names its end
        return []
    measures = [measure for assertion in assertions for measure in assertion.measures]
    return [
        term
        for term in ranking or [term for term in terms if term.part == Part.ORDINAL]
        if any(_may_start_lowest(measure, table, term) for measure in measures)
    ]


def _may_start_lowest(measure: Measure, table: Table, term: Term) -> bool:
    end, unit = table.sorted_end(measure), measure.kind.unit
    has_places = any(not PLACES.isdisjoint(words_of(field)) for field in table.cited.result.fields)
    is_race = has_places or (unit is not None and unit.dimension == "time") or "time" in words_of(measure.field)
    return (end < 0 and term.text.lower() != "bottom") or (is_race and (end <= 0 or term.part == Part.ORDINAL))
