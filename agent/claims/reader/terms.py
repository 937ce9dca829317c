"""Cuts a sentence into terms: figures, rows, measures and the words of the vocabulary."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from agent.claims import conditions, vocabulary
from agent.claims.amounts import Amount, Mention
from agent.claims.english import folded, listed, stem, stems, words_of
from agent.claims.evaluator import Rows
from agent.claims.mentions import mentions
from agent.claims.periods import Period, periods
from agent.claims.table import Dimension, Measure, Table, is_named_after
from agent.claims.units import MULTIPLE, PERCENT, UNITS
from agent.claims.vocabulary import SENSES, Part, Sense
from agent.sql.facts import Condition

_WORD = re.compile(r"[^\W_]+|[,;:.!?()+~<>#=]|(?<= )-(?= )|[^\w\s\x00-\x7f’‘“”]")
_LONGEST_PHRASE = 4
_LONGEST_LABEL = 200
_BEFORE_YEARS = listed("in since before after during from for to")
_PEOPLE = stems(
    "employee customer person rep salesperson author manager student teacher agent driver player owner doctor patient"
    " actor director staff member user client instructor singer pilot"
)


class Word(NamedTuple):
    text: str
    key: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Term:
    part: Part
    start: int
    end: int
    text: str
    name: str = ""
    sign: int = 0
    """As in `Sense`."""
    preposition: str = ""
    fillers: tuple[str, ...] = ()
    """The preposition and the fillers that stand before it."""
    figure: Mention | None = None
    rows: Rows | None = None
    measures: frozenset[Measure] | None = None
    """The columns that it may be about. None if it is about no column."""
    dimension: Dimension | None = None
    period: Period | None = None
    states: tuple[Condition, ...] = ()
    count: int = 0
    """The 3 of "top 3"."""

    def follows(self, *words: str) -> bool:
        return not set(words).isdisjoint(self.fillers)

    @property
    def is_rate(self) -> bool:
        """Whether it means "for each row", as "monthly" and "a month" do."""
        return self.part == Part.NOUN and (self.text.lower().endswith(("ly", "annual")) or self.fillers == ("a",))


def _words(text: str) -> list[Word]:
    return [Word(match[0], folded(match[0]), *match.span()) for match in _WORD.finditer(text)]


class Lexicon:
    """The words that one result and its question add to the vocabulary."""

    def __init__(self, table: Table, question: str) -> None:
        self.table = table
        self.labels: defaultdict[tuple[str, ...], list[Rows]] = defaultdict(list)
        self.short_labels: defaultdict[str, list[Rows]] = defaultdict(list)
        for dimension in table.dimensions:
            if dimension.field and not dimension.periods:
                self._add_labels(dimension)
        self.longest = max(map(len, self.labels), default=0)
        self.spellings = {s: c for c in table.facts.conditions for s in conditions.spellings(c) if s}
        self.denied = conditions.denied_in(question)
        asked = (word.key for at, word in enumerate(_words(question)) if word.text.islower() or not at)
        self.filtered = {word for condition in table.facts.conditions for word in conditions.subject_of(condition)}
        vouched = {stem(word) for word in asked if word.isalpha() and word not in vocabulary.NEVER_VOUCHED}
        tables = stems(" ".join(name[-1] for name in table.facts.tables))
        self.vouched_topics = self.filtered | (vouched & stems("sold"))
        # The statement may have overlooked a word of the question, as when it counts all members for "active members".
        heeded = vouched & stems(table.cited.sql or question)
        self.asked = (heeded - self.denied - vocabulary.MEASURE_WORDS) | tables | self.filtered
        self.asked |= {word for m in table.measures if m.role == "mean" for key in m.per for word in key}

    def _add_labels(self, dimension: Dimension) -> None:
        for label in dict.fromkeys(dimension.labels):
            keys = tuple(word.key for word in _words(label)) if len(label) <= _LONGEST_LABEL else ()
            rows = Rows(dimension, (label,))
            if re.fullmatch(r"[\d.-]+", label):  # a number names a row only after its column's name: "store 7"
                for name in set(words_of(dimension.field)) - {"id"}:
                    self.labels[name, *keys].append(rows)
            elif keys:
                self.labels[keys].append(rows)
                for key in {keys[0], keys[-1] if dimension.words & _PEOPLE else keys[0]}:
                    self.short_labels[key].append(rows)


def terms_of(text: str, lexicon: Lexicon) -> list[Term]:
    return list(_Scanner(text, lexicon).terms())


class _Scanner:
    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self._text, self._lexicon, self._table = text, lexicon, lexicon.table
        self._words = _words(text)
        self._keys = tuple(word.key for word in self._words)
        self._figures = mentions(text)
        self._periods = list(periods(text))

    def terms(self) -> Iterator[Term]:
        """At each word the longest reading wins, and the earlier source among equals."""
        done = 0
        sources = (self._label, self._period, self._condition, self._figure, self._fraction, self._named, self._known)
        for at, word in enumerate(self._words):
            if word.start >= done:
                term = max((term for source in sources for term in source(at)), key=lambda term: term.end)
                done = term.end
                yield term

    def _term(self, part: Part, at: int, length: int = 1) -> Term:
        start, end = self._words[at].start, self._words[at + length - 1].end
        return Term(part, start, end, self._text[start:end])

    def _label(self, at: int) -> Iterator[Term]:
        word, lexicon = self._words[at], self._lexicon
        sense = SENSES.get((word.key,))
        is_common = sense and sense.part not in (Part.MEASURE, Part.OPINION) and sense.name != "active"
        for length in range(1, min(lexicon.longest, len(self._keys) - at) + 1):
            if found := lexicon.labels.get(self._keys[at : at + length]):
                term = self._term(Part.ROWS, at, length)
                exact = [rows for rows in found if rows.labels[0] == term.text] or found
                is_spelt = exact[0].labels[0] == word.text
                if length > 1 or not is_common or (at and is_spelt and word.text != word.key):
                    yield replace(term, rows=exact[0], name="" if len(exact) == 1 else "ambiguous")
                elif is_spelt and not at and sense and sense.part in (Part.FILLER, Part.PREPOSITION):
                    yield self._term(Part.UNKNOWN, at)  # "A leads" may name the row A, so it cannot be passed over
        short = lexicon.short_labels.get(word.key, ())
        is_named = word.key in vocabulary.NEVER_VOUCHED or stem(word.key) in lexicon.asked
        is_named = is_named or any(stem(word.key) in m.words for m in self._table.measures)
        if len(short) == 1 and word.text[0].isupper() and len(word.key) > 2 and not (sense or is_named):
            yield replace(self._term(Part.ROWS, at), rows=short[0])

    def _period(self, at: int) -> Iterator[Term]:
        for start, end, period in self._periods:
            if start == self._words[at].start:
                term = Term(Part.UNKNOWN, start, end, self._text[start:end], period=period)
                if rows := _rows_in(period, self._table):
                    yield replace(term, part=Part.ROWS, rows=rows)
                elif not self._is_quantity(at, end, period):
                    yield replace(term, figure=next((f for f in self._figures if f.start == start), None))

    def _is_quantity(self, at: int, end: int, period: Period) -> bool:
        """Whether four digits are a figure rather than a year."""
        before = self._keys[at - 1] if at else ""
        if self._words[at].end != end or not self._keys[at].isdigit() or before in _BEFORE_YEARS:
            return False
        return self._table.window.year != period.year or before in ("are", "were", "has", "have", "had")

    def _condition(self, at: int) -> Iterator[Term]:
        for spelling, condition in self._lexicon.spellings.items():
            if tuple(map(stem, self._keys[at : at + len(spelling)])) == spelling and not conditions.is_denial(
                condition
            ):
                said = stems(self._text)
                is_whole = len(condition.values) < 2 or all(stems(value) <= said for value in condition.values)
                if is_whole and not (len(spelling) == 1 and self._keys[at] in ("a", "no", "in", "on")):
                    own = frozenset(
                        m for m in self._table.measures if condition.is_partial and is_named_after(m.field, condition)
                    )
                    term = self._term(Part.MEASURE if own else Part.CONTEXT, at, len(spelling))
                    yield replace(term, states=(condition,), measures=own or None)

    def _figure(self, at: int) -> Iterator[Term]:
        word = self._words[at]
        if place := re.match(r"(?:#|No\. ?)([0-9]{1,3})\b|([0-9]{1,3})(?:st|nd|rd|th)\b", self._text[word.start :]):
            end = word.start + place.end()
            yield Term(Part.ORDINAL, word.start, end, place[0], sign=int(place[1] or place[2]))
        for figure in self._figures:
            if figure.start <= word.start < figure.end:
                end, following = figure.end, next((w for w in self._words[at:] if w.end > figure.end), None)
                if following and figure.unit and following.key in UNITS and not figure.text.endswith("%"):
                    if self._noun(following.key) and figure.unit.dimension == "time":  # "5 days", of rows that are days
                        figure = replace(figure, amounts=tuple(replace(a, unit=None) for a in figure.amounts))
                    else:
                        end = following.end
                elif following and following.key in "€£¥":
                    figure, end = replace(figure, is_money=True), following.end
                part = Part.FIGURE if figure.amounts and not figure.moments else Part.UNKNOWN
                yield Term(part, figure.start, end, figure.text, figure=figure)

    def _fraction(self, at: int) -> Iterator[Term]:
        """Words such as "two-thirds" and "twice", which are rough by nature."""
        key, following = self._keys[at], "".join(self._keys[at + 1 : at + 2]).removesuffix("s")
        if key in vocabulary.MULTIPLES:
            term, amount = (
                self._term(Part.FIGURE, at),
                Amount(Decimal(str(vocabulary.MULTIPLES[key])), Decimal("0.1"), MULTIPLE),
            )
        elif following == "in" and (odds := _odds(*self._keys[at : at + 3 : 2])):
            term, amount = self._term(Part.FIGURE, at, 3), Amount(odds, Decimal(2), PERCENT)
        elif key == "half" or (key in vocabulary.NUMERATORS and following in vocabulary.FRACTIONS):
            if following == "quarter" and self._noun(following):
                return
            share = (
                Decimal(50)
                if key == "half"
                else Decimal(100) * vocabulary.NUMERATORS[key] / vocabulary.FRACTIONS[following]
            )
            term, amount = self._term(Part.FIGURE, at, 1 if key == "half" else 2), Amount(share, Decimal(4), PERCENT)
        else:
            return
        yield replace(term, name="rough", figure=Mention(term.text, term.start, term.end, (amount,), "about"))

    def _noun(self, key: str) -> Dimension | None:
        named = (dimension for dimension in self._table.dimensions if stem(key) in dimension.words)
        return next(named, self._table.dimensions[0] if key in ("rows", "results", "item", "items") else None)

    def _named(self, at: int) -> Iterator[Term]:
        """A column's name. It takes the place of a word that would otherwise say nothing."""
        key, sense = self._keys[at], SENSES.get(self._keys[at : at + 1])
        for measure in self._table.measures:  # spelt out in full, as in "units on order"
            name = tuple(words_of(measure.field))
            is_plain = all(SENSES.get((word,), Sense(Part.FILLER)).part in _NAMING for word in name)
            if len(name) > 1 and self._keys[at : at + len(name)] == name and is_plain:
                kept = (self._lexicon.spellings.get((stem(word),)) for word in name)  # "late orders" states its filter
                states = tuple(c for c in kept if c and c.operator == "=" and not conditions.is_denial(c))
                yield replace(self._term(Part.MEASURE, at, len(name)), measures=frozenset({measure}), states=states)
        if not key.isalnum() or (sense and (sense.part not in (Part.MEASURE, Part.FILLER, Part.MARK) or len(key) < 5)):
            return
        measures = frozenset(measure for measure in self._table.measures if stem(key) in measure.words)
        noun = self._noun(key)
        if (
            measures
            and not (sense and sense.name == "verb")
            and not (noun and all(m.qualifiers - {stem(key)} for m in measures))
        ):
            about = {m for m in measures if sense and sense.topic and m.is_about(sense.topic)}
            yield replace(self._term(Part.MEASURE, at), measures=frozenset(about) or measures)
        elif noun:
            yield replace(self._term(Part.NOUN, at), dimension=noun)

    def _known(self, at: int) -> Iterator[Term]:
        key = self._keys[at]
        for length in range(1, min(_LONGEST_PHRASE, len(self._keys) - at) + 1):
            if sense := SENSES.get(self._keys[at : at + length]):
                term = replace(self._term(sense.part, at, length), name=sense.name, sign=sense.sign)
                about = frozenset(m for m in self._table.measures if sense.topic and m.is_about(sense.topic))
                is_vouched = sense.topic and vocabulary.TOPICS[sense.topic] & self._lexicon.vouched_topics
                if sense.part == Part.MEASURE and not about and is_vouched:
                    yield replace(term, part=Part.ASKED)  # the "run" of "run longer than 5 minutes"
                yield replace(term, measures=about) if sense.topic else term
        if key in ",;:.!()—–-" or (key == "or" and self._keys[at - 1 : at] == (",",)):
            yield replace(self._term(Part.BREAK, at), name=key if key in ".;()" else "")
        yield self._term(Part.ASKED if stem(key) in self._lexicon.asked else Part.UNKNOWN, at)


_NAMING = (Part.FILLER, Part.MEASURE, Part.PREPOSITION)


def _odds(part: str, whole: str = "") -> Decimal | None:
    """The percentage of "one in ten"."""
    numbers = vocabulary.SMALL_NUMBERS
    return Decimal(100) * numbers[part] / numbers[whole] if numbers.get(part, 99) < numbers.get(whole, 0) else None


def _rows_in(period: Period, table: Table) -> Rows | None:
    if not (time := table.time) or not time.periods:
        return None
    inside = sorted((own, label) for label, own in time.periods.items() if period.holds(own))
    if not inside or len({own.year for own, _ in inside}) > 1:
        return None
    is_exact = all((own.months, bool(own.day)) == (period.months, bool(period.day)) for own, _ in inside)
    return Rows(time, tuple(label for _, label in inside), period.months * (not is_exact or len(inside) > 1))
