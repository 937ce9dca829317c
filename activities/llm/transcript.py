"""A run's turns as they are stored, and the messages that replay them to a model."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from activities.llm import plain_calls, protocols
from activities.llm.messages import Message, as_bytes, disarm, json_object
from activities.llm.plain_schema import as_statements
from activities.llm.routes import Protocol, Route
from activities.llm.shortening import shortened
from activities.llm.thinking import edited, is_bound, merged_details, without_thinking
from agent.records.frozen import Frozen
from agent.records.turns import MAX_ARGUMENT_CHARS, MAX_CALLS_PER_TURN, TurnReply
from agent.tools.schema import ToolSchema

_NO_RESULT = "This call was not run."
_NOTHING = "(no reply)"
"""Some providers refuse an empty assistant message."""
# Google's documented stand-in for a call that another model made.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class Said(Frozen):
    """A part, with the text of its stored step filled in."""

    role: Literal["system", "user", "tool"]
    text: str
    call: int | None = None


class Asked(Frozen):
    """What one turn added to the conversation, and the tools that it offered."""

    parts: tuple[Said, ...]
    tools: tuple[str, ...]
    cuts: dict[str, int] = Field(default_factory=dict)
    """Results that this turn shortened, by `place`, to so many characters. Later turns keep the cuts."""
    forgets: bool | None = None
    """The provider refused the thinking of earlier turns, so from here on it is left out."""


class Sent(Frozen):
    """The request that a turn settled on, so that the next can be recorded and estimated as its difference."""

    key: str
    messages: int
    digest: str
    tools_digest: str
    input_tokens: int | None = None


class Turn(BaseModel, frozen=True):
    """A settled turn. It is stored with its absent fields as nulls, which a `Frozen` record would leave out."""

    asked: Asked
    message: Message
    route: str
    sent: Sent
    reply: TurnReply
    window: int | None = None
    """The context size, if the provider has named it in refusing a request of this run."""


def place(turn: int, part: int) -> str:
    return f"{turn}.{part}"


def cuts_of(turns: Sequence[Asked]) -> dict[str, int]:
    return {where: size for asked in turns for where, size in asked.cuts.items()}


def messages_for(
    turns: Sequence[Turn],
    asked: Asked,
    route: Route,
    protocol: Protocol,
    schemas: Mapping[str, ToolSchema],
    tools_digest: str,
) -> list[Message]:
    """Each turn's messages depend on that turn and those before it only, which keeps the prefix cacheable.

    Thinking that is bound to its request is left out once that request is no longer how this one begins.
    """
    questions = [*(turn.asked for turn in turns), asked]
    cuts = cuts_of(questions)
    messages: list[Message] = []
    described: set[str] = set()
    forgotten = max((number for number, question in enumerate(questions) if question.forgets), default=0)
    digest, digested = hashlib.sha256(), 0
    for number, question in enumerate(questions):
        parts = [
            part.model_copy(update={"text": shortened(part.text, cuts[where])})
            if (where := place(number, position)) in cuts
            else part
            for position, part in enumerate(question.parts)
        ]
        if protocol == "native":
            messages += _native(parts, messages[-1].get("tool_calls", []) if messages else [])
        elif route.needs_guiding(protocol) and plain_calls.suits(question.tools):
            messages += _plain(_for_plain_calls(parts, question.tools, is_first=not number), "")
        else:
            new = [schemas[name] for name in question.tools if name not in described and name in schemas]
            messages += _plain(parts, protocols.instructions(new, first=not described) if new else "")
            described.update(question.tools)
        if number < len(turns):
            digest.update(b"".join(map(as_bytes, messages[digested:])))
            digested, sent = len(messages), turns[number].sent
            said = _assistant(turns[number], number, route, protocol)
            is_stale = is_bound(said) and (sent.digest, sent.tools_digest) != (digest.hexdigest(), tools_digest)
            messages.append(without_thinking(said) if is_stale or number < forgotten else said)
    return messages


def _assistant(turn: Turn, number: int, route: Route, protocol: Protocol) -> Message:
    written_as = turn.reply.driver.tool_protocol
    if (turn.route, written_as) == (route.identity, protocol):
        return verbatim(turn.message)
    calls = [(call.name, call.arguments) for call in turn.reply.calls]
    prose = "" if calls and written_as == "json-schema" else turn.message.get("content", "")
    return translated(prose, calls, number, route, protocol)


def _native(parts: Sequence[Said], calls: Sequence[Message]) -> list[Message]:
    """Every wire wants exactly one result for each call, straight after the calls."""
    results: dict[int, str] = {}
    others: list[Message] = []
    for part in parts:
        if part.role == "tool" and part.call is not None and part.call < len(calls) and part.call not in results:
            results[part.call] = part.text
        elif part.text:
            others.append({"role": "system" if part.role == "system" else "user", "content": part.text})
    answers = [
        {"role": "tool", "tool_call_id": call["id"], "content": results.get(position) or _NO_RESULT}
        for position, call in enumerate(calls)
    ]
    return answers + others


def _plain(parts: Sequence[Said], instructions: str) -> list[Message]:
    """One system and one user message, because many small models' templates insist that roles alternate."""
    system = [part.text for part in parts if part.role == "system"]
    user = [f"Result:\n{part.text}" if part.role == "tool" else part.text for part in parts if part.role != "system"]
    (system or user).append(instructions)
    joined = {"system": "\n\n".join(filter(None, system)), "user": "\n\n".join(filter(None, user))}
    return [{"role": role, "content": text} for role, text in joined.items() if text]


def _for_plain_calls(parts: Sequence[Said], tools: Sequence[str], *, is_first: bool) -> list[Said]:
    texts = {part.text: as_statements(part.text) for part in parts if is_first}
    said = [Said(role=part.role, text=plain_calls.reworded(texts.get(part.text, part.text), tools)) for part in parts]
    return [*said, Said(role="user", text=plain_calls.request(tools, [part.text for part in parts], is_first=is_first))]


def _call_id(turn: int, position: int) -> str:
    """Nine letters and digits, which the strictest endpoints ask for."""
    return f"c{turn:05d}{position:03d}"


def with_kept_calls(message: Message, turn: int) -> Message:
    """Drops the calls past the limit, and gives each of the others an id of its own."""
    calls: list[Message] = []
    for position, call in enumerate(message.get("tool_calls", ())[:MAX_CALLS_PER_TURN]):
        usable = call["id"] and all(call["id"] != earlier["id"] for earlier in calls)
        calls.append(call if usable else call | {"id": _call_id(turn, position)})
    return message if calls == message.get("tool_calls", []) else edited(message | {"tool_calls": calls})


def verbatim(message: Message) -> Message:
    """A stored message, for the route that wrote it. Signed thinking is untouched, since a change would void it."""
    replayed = dict(message)
    if message.get("content"):
        replayed["content"] = disarm(message["content"])
    if "tool_calls" in message:
        replayed["tool_calls"] = [call | {"function": _function(**call["function"])} for call in message["tool_calls"]]
    elif not replayed.get("content", "").strip():
        replayed["content"] = _NOTHING
    if replayed != message:
        replayed = edited(replayed)
    if "reasoning_details" in replayed:  # 0.1.0 stored the pieces
        replayed["reasoning_details"] = merged_details(replayed["reasoning_details"])
    return replayed | {name: disarm(replayed[name]) for name in ("reasoning", "reasoning_content") if name in replayed}


def translated(prose: str, calls: list[tuple[str, str]], turn: int, route: Route, protocol: Protocol) -> Message:
    """A stored message, for another route: its prose and calls, without the first provider's metadata."""
    functions, prose = [_function(*call) for call in calls], disarm(prose).strip()
    if protocol == "json-schema" or not functions:
        lines = [protocols.spelled(**function) for function in functions]
        return {"role": "assistant", "content": "\n".join(lines) or prose or _NOTHING}
    tool_calls: list[Message] = [
        {"id": _call_id(turn, position), "type": "function", "function": function}
        for position, function in enumerate(functions)
    ]
    if route.wire == "openai" and "gemini" in route.model.lower():
        tool_calls[0] |= _UNSIGNED
    return {"role": "assistant", "tool_calls": tool_calls} | ({"content": prose} if prose else {})


def _function(name: str, arguments: str) -> dict[str, str]:
    """Most wires decode arguments, and refuse the whole request unless they are one JSON object."""
    arguments = disarm(arguments) if len(arguments) <= MAX_ARGUMENT_CHARS else ""
    if json_object(arguments) is None:
        inner = arguments[arguments.find("{") : arguments.rfind("}") + 1]
        arguments = "{}" if json_object(inner) is None else inner
    return {"name": re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed", "arguments": arguments}
