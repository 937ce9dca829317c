"""Whether a report speaks of what its question asked for. True claims about something else earn no tick."""

import itertools
import re
from collections.abc import Iterable, Sequence

from agent.claims.english import listed, stem, stems, words_of
from agent.claims.types import Cited, Judgement
from agent.claims.vocabulary import MEASURE_WORDS, SENSES, TOPICS, Part

_START = r"(?i)(?:^|[.?!:;,] )(?:(?:and|now|so|please|(?:can|could|would) you) )*"
_THE = rf"{_START}(?:what(?:['’]s| is| are| was| were)|list|show(?: me)?|find|give(?: me)?|return|tell me) the "
_ATTRIBUTE = re.compile(rf"{_THE}(?:((?:\w+ ){{1,3}}?)(?:of|for|in)\b|(?:\w+ ){{0,2}}\w+['’]s (\w+(?: \w+)?)[?.])")
_THINGS = re.compile(rf"{_START}(?:how many|which) (\w+(?: \w+){{0,2}})")
_SUMMARY = re.compile(rf"{_THE}(average|mean|median|highest|maximum|lowest|minimum)\b")
_YEAR = re.compile(r"(?i)\b(?:in|during|since|before|after) ((?:19|20)\d\d)\b")
_ENDS_A_NOUN = listed("is are was were has have had do does did of in on at for with by from to as that the")
_MONEY = TOPICS["earned"] | TOPICS["price"]
_OF_ANY_ANSWER = MEASURE_WORDS.union(
    *(stems(" ".join(phrase)) for phrase in SENSES),
    stems(
        "number amount value figure name title list detail information data row record result answer summary overview"
        " breakdown distribution split mix trend change development evolution pattern history performance state"
        " percentage percent proportion fraction ratio cause reason driver source headcount tally"
        " exact precise actual approximate current grand full complete entire whole typical unique distinct different"
        " people thing entry item time minute hour day weekday week month quarter year period"
    ),
)
"""Words that an answer can meet without using them."""
_STATES = listed(
    "cancelled canceled refunded returned paid unpaid open closed pending overdue late active inactive failed missed"
    " completed lost deleted expired resolved unresolved rejected approved retired discontinued urgent unshipped"
)
"""Words that choose some of a table's rows."""
_MET_BY = {
    **dict.fromkeys(
        stems("revenue turnover income price cost salary wage"),
        _MONEY | stems("amount total value sum charge payment rate balance budget usd eur"),
    ),
    stem("age"): stems("age old older oldest young younger youngest birth birthday birthdate born dob year day"),
}
"""Measures that a report may call by another name, though not by any name."""
_MEANS = stems("average mean avg")


def on_the_question(judged: Sequence[Judgement], cited: Iterable[Cited], question: str) -> tuple[Judgement, ...]:
    """`judged` is the whole report, since one claim may answer and the others add to it."""
    report = _Report(" ".join(one.claim for one in judged), list(cited))
    question = " ".join(question.split())
    forms = (report.attribute, report.things, report.kind, report.summary, report.year)
    if not (asked := next(filter(None, (form(question) for form in forms)), "")):
        return tuple(judged)
    note = f"The question asks for “{asked}”, which the report and its statements do not give."
    return tuple(
        one.model_copy(update={"status": "cited", "note": note}) if one.status == "checked" else one for one in judged
    )


class _Report:
    """Each method returns the words for what one form of question asks, if the report lacks it."""

    def __init__(self, claims: str, cited: Sequence[Cited]) -> None:
        self._claims, self._cited = words_of(claims), cited
        self._names = words_of(" ".join(f"{one.sql or ''} {' '.join(one.result.fields)}" for one in cited))
        words = [*self._claims, *self._names]
        self._said = {*map(stem, words), *(stem(one + other) for one, other in itertools.pairwise(words))}
        self._facts = [one.facts for one in cited if one.facts]

    def attribute(self, question: str) -> str:
        """As in "What is the hometown of …?" or "What is the oldest teacher's hometown?"."""
        words = words_of(found[1] or found[2]) if (found := _ATTRIBUTE.search(question)) else []
        if not words or _ENDS_A_NOUN.intersection(words):
            return ""
        if stem(words[-1]) == stem("name") and self._has_only_numbers():
            return words[-1]
        if (met_by := _MET_BY.get(stem(words[-1]))) and not met_by & self._said and not self._says(words[-1]):
            return words[-1]
        # "product category" is not met by reading the table `product`.
        tables = stems(" ".join(name for facts in self._facts for table in facts.tables for name in table))
        return self._unsaid([word for word in words[:-1] if stem(word) not in tables] + words[-1:])

    def things(self, question: str) -> str:
        """As in "How many teachers …?" or "Which town …?"."""
        words = words_of(found[1]) if (found := _THINGS.search(question)) else []
        noun = list(itertools.takewhile(lambda word: word not in _ENDS_A_NOUN, words))
        return "" if any(map(self._says, noun)) else self._unsaid(noun)

    def kind(self, question: str) -> str:
        """As in "How many cancelled visits …?" or "How many visits were cancelled?", answered from every row."""
        if not self._facts or any(facts.conditions or facts.filters or facts.uneven for facts in self._facts):
            return ""
        cells = stems(" ".join(str(cell) for one in self._cited for row in one.result.rows for cell in row))
        tables = stems(" ".join(table[-1] for facts in self._facts for table in facts.tables))
        words = words_of(question)
        for at, word in enumerate(words):
            is_predicate = at > 1 and words[at - 1] in ("are", "were") and stem(words[at - 2]) in tables
            is_modifier = not tables.isdisjoint(map(stem, words[at + 1 : at + 2]))
            if word in _STATES and (is_predicate or is_modifier) and not (stem(word) in cells or self._says(word)):
                return word
        return ""

    def summary(self, question: str) -> str:
        """As in "What is the average …?", answered with another figure of the same column."""
        if not (found := _SUMMARY.search(question)) or self._says(word := found[1].lower()):
            return ""
        if sign := SENSES[word,].sign:
            senses = (SENSES.get((one,)) for one in self._claims)
            signs = {sense.sign for sense in senses if sense and sense.part is Part.SUPERLATIVE and not sense.topic}
            return word if signs == {-sign} else ""
        if word == "median":  # most engines have no such function, so only a plain aggregate is known to be another
            is_other = bool(self._facts) and all(
                column.role not in ("other", "key") for facts in self._facts for column in facts.columns
            )
            return word if is_other and not any(facts.limits or facts.conditions for facts in self._facts) else ""
        return "" if _MEANS & self._said or any(facts.has_arithmetic for facts in self._facts) else word

    def year(self, question: str) -> str:
        """As in "… in 2024?", answered from every row."""
        if not (found := _YEAR.search(question)) or not self._facts or any(facts.conditions for facts in self._facts):
            return ""
        cells = (str(cell) for one in self._cited for row in one.result.rows for cell in row)
        near = [str(int(found[1]) + step) for step in (-1, 0, 1)]  # "after 2023" may be written as from 2024
        is_said = any(year in text for text in itertools.chain(self._names, cells) for year in near)
        return "" if is_said else found[1]

    def _unsaid(self, words: Sequence[str]) -> str:
        asked = [word for word in words if stem(word) not in _OF_ANY_ANSWER and not word.isdigit()]
        return "" if any(map(self._says, asked)) else " ".join(asked)

    def _says(self, word: str) -> bool:
        """A name may run words together, as `birthdate` does."""
        forms = (word, word.removesuffix("s") or word)
        return stem(word) in self._said or any(name.startswith(forms) or name.endswith(forms) for name in self._names)

    def _has_only_numbers(self) -> bool:
        cells = [cell for one in self._cited for row in one.result.rows for cell in row]
        return bool(cells) and all(isinstance(cell, int | float) for cell in cells) and not self._says("name")
