"""Help for a small local model: fewer and simpler tools, and a stop when it repeats itself."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from activities.llm.protocols import our_words, references_in
from activities.llm.transcript import Asked, Turn
from agent.run.prompts import RESERVE
from agent.run.reviews import MEND_THE_ERROR
from agent.tools.schema import ToolSchema

SMALL_REPLY_TOKENS = 400
"""A small model that writes more than this is repeating itself, slowly."""
_REPEATS_TO_GIVE_UP = 2
_VALUE_CAVEAT = re.compile("^caveat value-(?:not-found|variants): ", re.MULTILINE)
_PLAIN_REPORT = "Finish with your answer: short claims, each citing the results that show it."


def _gist(turn: Turn) -> list[tuple[str, str]]:
    """A turn's calls, ignoring spacing and case, which are often all that a small model changes."""
    return [(call.name, "".join(call.arguments.casefold().split())) for call in turn.reply.calls]


def repeats(turns: Sequence[Turn]) -> int:
    """How many earlier turns made the last one's calls."""
    return sum(bool(turn.reply.calls) and _gist(turn) == _gist(turns[-1]) for turn in turns[:-1])


def temperature_for(turns: Sequence[Turn]) -> float:
    """Zero, unless the model has repeated a call and needs some randomness to try another."""
    return 0.8 if repeats(turns) else 0


def results_in(questions: Sequence[Asked]) -> list[str]:
    """The ids of the results that were shown, in order. One that was shown again counts again."""
    parts = (part for question in questions for part in question.parts)
    return [name for part in parts for name in references_in(our_words([part.text]))["artifact"]]


def _doubts_a_value(questions: Sequence[Asked]) -> list[int]:
    """The turns that told of a value that the data spells otherwise, or lacks. That is worth one more statement."""
    return [at for at, question in enumerate(questions) if any(_VALUE_CAVEAT.search(p.text) for p in question.parts)]


def narrowed(turns: Sequence[Turn], asked: Asked, schemas: Mapping[str, ToolSchema]) -> Asked:
    """Offers fewer tools, but never none. Given them all, a small model picks by position and repeats itself."""
    questions = [*(turn.asked for turn in turns), asked]
    ours = our_words(part.text for question in questions for part in question.parts)
    now = our_words(part.text for part in asked.parts)
    tools = [name for name in asked.tools if name in ours] or list(asked.tools)
    reading = [name for name in tools if schemas[name].reads]
    has_failed = bool(turns) and _last_tools(turns) <= set(reading) and not results_in([asked])
    if not results_in(questions):  # it would report before it has read
        tools = reading or tools
    elif RESERVE in now:
        tools = [name for name in tools if name not in reading] or tools
    elif repeats(turns):
        tools = [name for name in tools if name not in _last_tools(turns)] or tools
    elif (
        has_failed or MEND_THE_ERROR in now or _doubts_a_value(questions) == [len(turns)]
    ):  # it would report a wrong result, or an earlier one
        tools = reading or tools
    return asked.model_copy(update={"tools": tuple(tools)})


def simplified(schemas: Mapping[str, ToolSchema]) -> dict[str, ToolSchema]:
    """Reports with plain claims only. Told of facts and assumptions, a small model forgets the question."""

    def plain(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: plain(part) for key, part in value.items() if key not in ("facts", "assumptions")}

    return {
        name: replace(tool, description=_PLAIN_REPORT, parameters=plain(tool.parameters))
        if "claims" in tool.parameters.get("properties", ())
        else tool
        for name, tool in schemas.items()
    }


def is_stuck(turns: Sequence[Turn], asked: Asked) -> bool:
    """Whether the model has made the same call three times and has no other tool, or else four times."""
    count = repeats(turns)
    return count > _REPEATS_TO_GIVE_UP or (count == _REPEATS_TO_GIVE_UP and set(asked.tools) <= _last_tools(turns))


def _last_tools(turns: Sequence[Turn]) -> set[str]:
    return {call.name for call in turns[-1].reply.calls}
