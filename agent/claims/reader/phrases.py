"""Joins neighbouring terms into phrases, such as "in 2024", "more than 5" and "top 3"."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from agent.claims import conditions
from agent.claims.amounts import Amount, Mention
from agent.claims.english import stem, stems, words_of
from agent.claims.periods import bounds_of
from agent.claims.reader.terms import Lexicon, Term
from agent.claims.table import Table
from agent.claims.units import PERCENT
from agent.claims.vocabulary import Part
from agent.sql.facts import Condition


def joined(terms: list[Term], lexicon: Lexicon) -> list[Term]:
    """Fillers, prepositions and hedges are folded into the term that they stand before."""
    for step in (_led, _hedged, _ranked, _shown, _majorities, _restated):
        terms = step(terms, lexicon)
    return terms


def _led(terms: Sequence[Term], lexicon: Lexicon) -> list[Term]:
    led: list[Term] = []
    waiting: list[Term] = []
    for term in [*terms, Term(Part.BREAK, 0, 0, "", name=".")]:
        is_verb = (led and led[-1].rows and not waiting) or any(each.text.lower() == "we" for each in waiting)
        if term.name == "active" and not is_verb:  # "closed 12 orders", but not "12 orders were closed"
            term = replace(term, part=Part.ASKED if stem(term.text.lower()) in lexicon.asked else Part.UNKNOWN)
        if term.part in (Part.FILLER, Part.PREPOSITION):
            waiting.append(term)
            continue
        prepositions = [each for each in waiting if each.part == Part.PREPOSITION]
        kept = None if term.part == Part.BREAK or not prepositions else prepositions.pop()
        if (
            kept
            and prepositions
            and prepositions[-1].text.lower() in ("than", "as")
            and kept.text in ("in", "for", "of")
        ):
            kept = prepositions.pop()  # "than in 2024"
        is_hedge = kept and kept is waiting[-1] and kept.text.lower() == "over" and term.part == Part.FIGURE
        if kept and is_hedge:
            led.append(
                replace(
                    kept,
                    part=Part.HEDGE,
                    name="over",
                    preposition=prepositions.pop().text.lower() if prepositions else "",
                )
            )
        led += [
            replace(each, part=Part.UNKNOWN)
            for each in prepositions
            if each.text.lower() not in ("in", "of", "for", "with")
        ]
        preposition = (kept.name or kept.text.lower()) if kept and not is_hedge else ""
        led.append(replace(term, preposition=preposition, fillers=tuple(each.text.lower() for each in waiting)))
        waiting = []
    return led


def _hedged(terms: Sequence[Term], _: Lexicon) -> list[Term]:
    """Folds "about", "more than", "exceeds" and "or more" into their figure."""
    done: list[Term] = []
    for term in terms:
        last = done[-1] if done else None
        if (
            last
            and last.figure
            and last.part == Part.FIGURE
            and term.name in ("at least", "at most")
            and term.part == Part.MARK
        ):
            done[-1] = replace(last, figure=replace(last.figure, hedge=term.name))  # type: ignore[arg-type]
            continue
        if last and term.figure and term.part == Part.FIGURE:
            is_bound = last.part == Part.COMPARATIVE and last.sign and term.preposition == ("" if last.name else "than")
            if is_bound or (last.part == Part.HEDGE and not term.preposition):
                hedge = ("over" if last.sign > 0 else "under") if is_bound else last.name
                figure = replace(term.figure, hedge=hedge)  # type: ignore[arg-type]
                term = replace(
                    term, figure=figure, preposition=last.preposition, fillers=last.fillers, measures=last.measures
                )
                done.pop()
            elif last.part == Part.QUANTIFIER and last.name == "only":
                term = replace(term, preposition=term.preposition or last.preposition, fillers=last.fillers)
                done.pop()
        done.append(term)
    return done


def _ranked(terms: Sequence[Term], _: Lexicon) -> list[Term]:
    """Joins "top 3" and "three largest", and tells "most orders" from "the most orders"."""
    done: list[Term] = []
    for term in terms:
        last = done[-1] if done else None
        is_adjacent = last and not term.fillers
        if (
            last
            and is_adjacent
            and last.part == Part.SUPERLATIVE
            and last.text.lower() in ("top", "bottom")
            and _count(term)
        ):
            done[-1] = replace(last, count=_count(term), figure=term.figure, end=term.end)
        elif last and is_adjacent and term.part == Part.SUPERLATIVE and _count(last):
            done[-1] = replace(
                term, count=_count(last), figure=last.figure, preposition=last.preposition, fillers=last.fillers
            )
        elif (
            term.text.lower() == "most"
            and not {"the", "our", "s"} & {*term.fillers}
            and not (last and last.part == Part.ORDINAL)
        ):
            done.append(replace(term, part=Part.QUANTIFIER, name="most"))
        else:
            done.append(term)
    return done


def _shown(terms: Sequence[Term], lexicon: Lexicon) -> list[Term]:
    """In "of the top five, Oslo is the smallest", those five are the rows that a limit kept."""
    table, done = lexicon.table, list(terms)
    for at, term in enumerate(terms):
        is_kept = term.count == table.size and any(table.kept_end(measure) == term.sign for measure in table.measures)
        has_other = sum(other.part == Part.SUPERLATIVE for other in terms) > 1
        is_scope = has_other or not at or terms[at - 1].part in (Part.QUANTIFIER, Part.FIGURE)
        if term.count and is_kept and term.preposition in ("of", "among") and is_scope:
            done[at] = replace(term, part=Part.MARK, name="shown", figure=None, count=0)
    return done


def _majorities(terms: Sequence[Term], _: Lexicon) -> list[Term]:
    """Reads "most orders" and "most of the revenue" as over half."""
    done = list(terms)
    for at, (term, after) in enumerate(pairwise(terms)):
        if term.part == Part.QUANTIFIER and term.name == "most" and after.part == Part.MEASURE and after.name != "verb":
            half = Mention(term.text, term.start, term.end, (Amount(Decimal(50), Decimal(1), PERCENT),), "over")
            done[at] = replace(term, part=Part.FIGURE, name="rough", figure=half)
    return done


def _count(term: Term) -> int:
    return (term.figure.whole or 0) if term.part == Part.FIGURE and term.figure and not term.figure.hedge else 0


def _restated(terms: Sequence[Term], lexicon: Lexicon) -> list[Term]:
    """Marks the periods, bounds and denials that restate a condition."""
    table = lexicon.table
    dated = tuple(
        condition
        for condition in table.facts.conditions
        if bounds_of(condition) and condition.operator not in ("in", "<>", "")
    )
    denials = [condition for condition in table.facts.conditions if conditions.is_denial(condition)]
    done: list[Term] = []
    for at, term in enumerate(terms):
        last, key = done[-1] if done else None, tuple(map(stem, words_of(term.text)))
        is_whole_window = term.period and table.window.is_named(term.period, term.preposition)
        if is_whole_window and term.preposition not in ("than", "versus", "to", "from"):
            term = replace(term, part=Part.CONTEXT, states=dated, preposition="", rows=None, figure=None)
        elif term.part == Part.FIGURE and (bound := _bound_of(term, terms[max(0, at - 2) : at + 3], table)):
            term = replace(term, part=Part.CONTEXT, states=(bound,), figure=None, measures=None)
            if last and last.part == Part.MEASURE and any(m.source == bound.names for m in last.measures or ()):
                done[-1] = replace(last, part=Part.CONTEXT, measures=None)
        elif key and term.part in (Part.ASKED, Part.UNKNOWN, Part.MEASURE, Part.NOUN):
            named = [c for c in denials if key in conditions.spellings(c)]
            is_denied = last and (last.part == Part.NOT or last.text.lower() in ("no", "zero", "excluding", "missing"))
            if (is_denied or "out of" in " ".join(term.fillers).replace("-", " ")) and (
                named or (key[0] in lexicon.denied and len(denials) == 1)
            ):
                done = done[: len(done) - bool(is_denied)]
                term = replace(term, part=Part.CONTEXT, states=tuple(named or denials), measures=None)
            elif named and term.part == Part.ASKED and not any(key[0] in d.words for d in table.dimensions):
                term = replace(term, part=Part.UNKNOWN)
        done.append(term)
    return done


def _bound_of(term: Term, near: Sequence[Term], table: Table) -> Condition | None:
    """A bare number restates a condition only beside the name of the condition's column."""
    assert term.figure
    named = [other for other in near if other.part == Part.MEASURE and other.measures and other.start > term.start][:1]
    for condition in table.facts.conditions:
        if conditions.is_restated_by(condition, term.figure):
            subject = conditions.subject_of(condition)
            before = [other for other in near if other.end <= term.start][-1:]
            is_named = any(stems(other.text) & subject for other in before) and not term.fillers
            is_other_column = (
                named
                and not condition.is_on_groups
                and not stems(named[0].text) & subject
                and not named[0].fillers
                and not term.figure.is_money
            )
            if (term.figure.is_bound and not is_other_column) or is_named:
                return condition
    return None
