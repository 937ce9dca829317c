"""Offers a small model fewer tools. Given them all, it picks one by its place in the list, and then repeats itself."""

from collections.abc import Mapping, Sequence

from activities.gateway.json_protocol import our_words, references_in
from activities.gateway.text import compact
from activities.gateway.transcript import Asked, Turn
from agent.tools.schema import ToolSchema


def is_repeating(turns: Sequence[Turn]) -> bool:
    return any(turn.reply.calls and turn.reply.calls == turns[-1].reply.calls for turn in turns[:-1])


def temperature_for(turns: Sequence[Turn]) -> float:
    """The likeliest token is the best guess, until it leads to the same call again."""
    return 0.8 if is_repeating(turns) else 0


def narrowed(turns: Sequence[Turn], asked: Asked, schemas: Mapping[str, ToolSchema]) -> Asked:
    """Each step is skipped if it would leave nothing to call."""
    ours = our_words(part.text for question in [*(turn.asked for turn in turns), asked] for part in question.parts)
    tools = [name for name in asked.tools if name in ours] or list(asked.tools)
    if not references_in(ours)["artifact"]:  # it would report before it has read
        tools = [name for name in tools if '"correlationId"' not in compact(schemas[name].parameters)] or tools
    if is_repeating(turns):
        tools = [name for name in tools if name not in [call.name for call in turns[-1].reply.calls]] or tools
    return asked.model_copy(update={"tools": tuple(tools)})
