"""Whether a report speaks of what its question asked for. True claims about something else earn no tick."""

import re
from collections.abc import Iterable, Sequence

from agent.claims.english import stem, stems, words_of
from agent.claims.types import Cited, Judgement
from agent.claims.vocabulary import MEASURE_WORDS, SENSES

_ASKED_FOR = re.compile(
    r"(?i)\b(?:what(?:'s| is| are| was| were)|list|show(?: me)?|find|give(?: me)?|return|tell me) the "
    r"((?:\w+ ){1,3}?)(?:of|for|in)\b"
)
_OF_ANY_ANSWER = MEASURE_WORDS.union(
    *(stems(" ".join(phrase)) for phrase in SENSES),
    stems(
        "number amount value figure name title list detail information data row record result answer summary overview"
        " breakdown distribution split mix trend change development evolution pattern history performance state"
        " percentage percent proportion fraction ratio cause reason driver source"
    ),
)
"""Words that an answer can meet without using them."""


def on_the_question(judged: Sequence[Judgement], cited: Iterable[Cited], question: str) -> tuple[Judgement, ...]:
    """`judged` is the whole report, since one claim may answer and the others add to it."""
    found = _ASKED_FOR.search(question)
    asked = [word for word in words_of(found[1]) if stem(word) not in _OF_ANY_ANSWER] if found else []
    texts = [*(one.claim for one in judged), *(f"{one.sql or ''} {' '.join(one.result.fields)}" for one in cited)]
    said = " ".join(words_of(" ".join(texts)))
    is_said = stems(said) & set(map(stem, asked)) or any(stem(word) in said for word in asked)  # as in `birthdate`
    if is_said or not asked:
        return tuple(judged)
    note = f"The question asks for “{' '.join(asked)}”, which the report and its statements never mention."
    return tuple(
        one.model_copy(update={"status": "cited", "note": note}) if one.status == "checked" else one for one in judged
    )
