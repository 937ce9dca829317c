"""Which rows and columns a claim is talking about, so that one row's number does not vouch for another's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agent.figures import wording
from agent.figures.amounts import Mention
from agent.figures.evidence import Evidence

_CLAUSE_END = re.compile(r"[,;.!?](?=\s|$)|[)\n—]| (?:and|while|whereas|but|or) ")
_SENTENCE_END = re.compile(r"[.!?]\s+(?=[A-Z])|\n")
_LABEL_CHARS = 200
_LABELS = 300


@dataclass(frozen=True)
class Label:
    """A text cell or a year that the claim repeats."""

    start: int
    end: int
    position: int
    rows: frozenset[int]


class Claim:
    def __init__(self, text: str, mentions: Sequence[Mention]) -> None:
        self.text, self.mentions = text, mentions
        self.is_english = wording.is_english(text)

    def around(self, mention: Mention, whole_sentence: bool = False) -> tuple[int, int]:
        """The bounds of the clause or the sentence that holds a mention."""
        ends = self._sentence_ends if whole_sentence else self._clause_ends
        start = max((end for end in ends if end <= mention.start), default=0)
        return start, next((end for end in ends if end >= mention.end), len(self.text))

    def sentence(self, mention: Mention) -> str:
        return self.text[slice(*self.around(mention, whole_sentence=True))]

    def says(self, mention: Mention, cue: re.Pattern[str]) -> bool:
        """Cues are English, so a claim in another language is taken to have them."""
        return not self.is_english or bool(cue.search(self.sentence(mention)))

    def aggregate(self, mention: Mention) -> str:
        """`avg`, `min` or `max`, where the words since the last figure call this one exactly that."""
        since = max((other.end for other in self.mentions if other.end <= mention.start), default=0)
        lead = self.text[since : mention.start]
        named = [name for name, pattern in wording.AGGREGATES.items() if pattern.search(lead)]
        in_clause = self.text[max(since, self.around(mention)[0]) : mention.start]
        is_plain = len(named) == 1 and not wording.OTHER_ROWS.search(lead) and not mention.counts_things
        return named[0] if is_plain and wording.AGGREGATES[named[0]].search(in_clause) else ""

    @cached_property
    def _clause_ends(self) -> list[int]:
        return [match.end() for match in _CLAUSE_END.finditer(self.text)]

    @cached_property
    def _sentence_ends(self) -> list[int]:
        return [match.end() for match in _SENTENCE_END.finditer(self.text)]


class Subjects:
    """One result's rows as one claim names them."""

    def __init__(self, claim: Claim, evidence: Evidence) -> None:
        self.claim, self.evidence = claim, evidence
        self.labels = _labels(claim.text, evidence)

    def covers(self, mention: Mention) -> bool:
        """Whether the number is only part of a name, as in "Symphony No. 5"."""
        return any(
            label.start <= mention.start and mention.end <= label.end and label.end - label.start > len(mention.text)
            for label in self.labels
        )

    def named(self, mention: Mention) -> list[Label]:
        """The labels in a mention's sentence."""
        start, end = self.claim.around(mention, whole_sentence=True)
        return [label for label in self.labels if start <= label.start < end and label.start != mention.start]

    def rows_for(self, mention: Mention) -> frozenset[int] | None:
        """The rows that the figure is said of, or None where the wording leaves that open."""
        start, end = self.claim.around(mention)
        labels = self.named(mention)
        if not self.claim.is_english or not any(start <= label.start < end for label in labels):
            return None
        if wording.OTHER_ROWS.search(self.claim.text[start:end]):
            return None
        if not wording.OTHER_ROWS.search(self.claim.sentence(mention)):
            labels = self._adjacent(mention, labels)
        return frozenset().union(*(label.rows for label in labels))

    def _adjacent(self, mention: Mention, labels: list[Label]) -> list[Label]:
        """The runs of labels just before and just after a figure."""
        figures = [other.start for other in self._figures]
        last = max((label.start for label in labels if label.start < mention.start), default=mention.start)
        following = min((label.start for label in labels if label.start > mention.start), default=mention.start)
        low = max((start for start in figures if start < last), default=-1)
        high = min((start for start in figures if start > following), default=len(self.claim.text))
        return [label for label in labels if low < label.start < high]

    @cached_property
    def _figures(self) -> list[Mention]:
        return [m for m in self.claim.mentions if not any(it.start <= m.start < it.end for it in self.labels)]


def _labels(claim: str, evidence: Evidence) -> list[Label]:
    rows_of: defaultdict[str, set[int]] = defaultdict(set)
    position_of: dict[str, int] = {}
    lowered = "".join(character.lower()[0] for character in claim)
    for at, row in enumerate(evidence.rows):
        for position in evidence.positions:
            cell = row[position]
            if isinstance(cell, str) or (isinstance(cell, int) and 1900 <= cell <= 2100):
                text = str(cell).strip()
                if 1 < len(text) <= _LABEL_CHARS:
                    rows_of[text].add(at)
                    position_of.setdefault(text, position)
    labels = []
    for text, rows in rows_of.items():
        if text.lower() in lowered and _is_name(text) and len(labels) < _LABELS:
            needle, haystack = (text, claim) if len(text) <= 3 else (text.lower(), lowered)
            for match in re.finditer(rf"(?<!\w)(?<!\d[.,]){re.escape(needle)}(?!\w|[.,]\d)", haystack):
                labels.append(Label(*match.span(), position_of[text], frozenset(rows)))
    return sorted(labels, key=lambda label: label.start)[:_LABELS]


def _is_name(text: str) -> bool:
    if re.fullmatch(r"(?:19|20)\d\d(?:-\d\d){0,2}", text):
        return True
    return bool(re.search(r"[^\W\d]", text)) and text.lower() not in wording.FUNCTION_WORDS
