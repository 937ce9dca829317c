"""A small model's query as a fenced block, and its report as a sentence.

Inside JSON it writes worse SQL, and spends half of its tokens on the wrapping.
"""

import re
from collections.abc import Sequence

from activities.llm.messages import compact
from activities.llm.protocols import our_words
from agent.run import prompts
from agent.run.fence import CLOSE, OPEN
from agent.run.reviews import CHECKED, MEND_A_CAVEAT

QUERY, REPORT = "run_read_query", "compose_report"

END_OF_QUERY = "\n```\n"
"""After its block a small model explains it at length."""

_FIRST = (
    "Write one query that answers the question, selecting only the columns that it asks for. "
    "Reply with the query in a ```sql block and nothing else."
)
_AGAIN = "Reply with the corrected query in a ```sql block and nothing else."
_ANSWER = "Answer the question in one short sentence, from these rows."
_COUNT = "Say in one short sentence how many rows answer the question."
_ROWS_SHOWN = 10
_ABOUT_CALLS = re.compile(
    "|".join(
        [
            rf"^- (?:Query with {QUERY}|Finish with {REPORT})\..*\n",
            r" ?Cite (?:the schema )?as \{.*\}\.?",
            rf" Then call {REPORT} again\.",
            *map(re.escape, (prompts.RESERVE, prompts.REMINDER, MEND_A_CAVEAT)),
        ]
    ),
    re.MULTILINE,
)
_FENCED = re.compile(f"({re.escape(OPEN)}.*?{re.escape(CLOSE)})", re.DOTALL)
_CAVEATS = re.compile(f"\n{CHECKED}\n{re.escape(OPEN)}\n(?:caveat .*\n)+{re.escape(CLOSE)}\n")
_BLOCK = re.compile(r"```(?:\w*\n|sql\b)?(.*?)(?:```|\Z)", re.DOTALL)
_OPENS_AS_A_QUERY = re.compile(r"\s*(?:```|SELECT\s|WITH\s)")


def suits(tools: Sequence[str]) -> bool:
    return bool(tools) and set(tools) <= {QUERY, REPORT}


def reworded(text: str, tools: Sequence[str]) -> str:
    """Without our words on calls and citations, and with only the start of a long result, since it reads slowly.

    Caveats that it is not asked to mend are left out, or it would discuss them. The reader is shown each one.
    """
    pieces = _FENCED.split(_CAVEATS.sub("", text) if REPORT in tools else text)
    pieces[::2] = [_ABOUT_CALLS.sub("", ours) for ours in pieces[::2]]
    if _is_long(text):
        pieces[-2] = "\n".join(
            [*pieces[-2].split("\n")[: _ROWS_SHOWN // 2 + 2], CLOSE, "The other rows are not shown."]
        )
    return "".join(pieces).strip()


def _is_long(text: str) -> bool:
    counted = re.search(r"(\d+) rows\. Cite as", our_words([text]))
    return counted is not None and int(counted[1]) > _ROWS_SHOWN and bool(_FENCED.search(text))


def request(tools: Sequence[str], texts: Sequence[str], *, is_first: bool) -> str:
    """What to write next, given what this turn tells."""
    if REPORT not in tools:
        return _FIRST if is_first else _AGAIN
    return _COUNT if any(map(_is_long, texts)) else _ANSWER


def call_in(text: str, tools: Sequence[str], results: Sequence[str]) -> tuple[str, str] | None:
    """A sentence cites the newest of `results`, and is checked against it like any other claim."""
    if not text.strip():
        return None
    if REPORT not in tools or _OPENS_AS_A_QUERY.match(text):
        block = _BLOCK.search(text)
        return QUERY, compact({"sql": (block[1] if block else text).strip()})
    evidence = [{"source": "artifact", "correlationId": name} for name in results[-1:]]
    return REPORT, compact({"claims": [{"claim": " ".join(text.partition("```")[0].split()), "evidence": evidence}]})
