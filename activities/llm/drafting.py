"""Drafts a turn's request: its messages, their size, and the record of how it differs from the one before."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from activities.llm import plain_calls, protocols
from activities.llm.messages import Message, Prompt, as_bytes, definition, estimate_tokens
from activities.llm.routes import Protocol, Route
from activities.llm.shortening import plan_cuts
from activities.llm.small_models import temperature_for
from activities.llm.thinking import is_bound
from activities.llm.transcript import Asked, Sent, Turn, cuts_of, messages_for, place
from agent.tools.schema import ToolSchema
from runtime.clock import now_ms
from runtime.transcripts import SentRequest


@dataclass(frozen=True)
class Draft:
    """`base` is the previous turn's request, when this one repeats it and appends."""

    prompt: Prompt
    base: Sent | None
    digest: str
    tools_digest: str

    def record(self, route: Route, number: int, max_output_tokens: int) -> SentRequest:
        prompt, base = self.prompt, self.base
        return SentRequest(
            turn=number,
            at_ms=now_ms(),
            model=route.model,
            max_output_tokens=max_output_tokens,
            base=base.key if base else None,
            messages=prompt.messages[base.messages if base else 0 :],
            tools=None if base and base.tools_digest == self.tools_digest else prompt.tools,
            response_format=prompt.response_format,
        )

    def sent(self, key: str, input_tokens: int | None) -> Sent:
        return Sent(
            key=key,
            messages=len(self.prompt.messages),
            digest=self.digest,
            tools_digest=self.tools_digest,
            input_tokens=input_tokens,
        )


def draft(
    turns: Sequence[Turn], asked: Asked, route: Route, protocol: Protocol, schemas: Mapping[str, ToolSchema]
) -> Draft:
    offered = [schemas[name] for name in asked.tools]
    tools = _defined(turns, asked, route, schemas) if protocol == "native" else []
    messages = messages_for(turns, asked, route, protocol, schemas, _digest(tools))
    is_plain = route.needs_guiding(protocol) and plain_calls.suits(asked.tools)
    is_json = protocol != "native" and not is_plain
    schema = protocols.response_schema(offered, messages, route) if offered and is_json else None

    previous = turns[-1].sent if turns else None
    kept = previous.messages if previous else 0
    digest = hashlib.sha256()
    for message in messages[:kept]:
        digest.update(as_bytes(message))
    base = previous if previous and previous.digest == digest.hexdigest() else None
    for message in messages[kept:]:
        digest.update(as_bytes(message))

    # The provider has counted the prefix already, so only what is new needs guessing.
    counted = base and base.input_tokens
    estimate = counted + estimate_tokens(messages[kept:]) if counted else estimate_tokens([messages, tools])
    stop = plain_calls.END_OF_QUERY if is_plain else None
    prompt = Prompt(messages, 0, estimate, tools, bool(offered) or not tools, schema, temperature_for(turns), stop)
    return Draft(prompt, base, digest.hexdigest(), _digest(tools))


def with_cuts(turns: Sequence[Turn], asked: Asked, excess_tokens: int) -> Asked | None:
    """The turn, with results cut to save up to `excess_tokens`. None when nothing more can be cut."""
    questions = [*(turn.asked for turn in turns), asked]
    older: dict[str, str] = {}
    recent: dict[str, str] = {}
    for number, question in enumerate(questions):
        for position, part in enumerate(question.parts):
            (older if part.role == "tool" and number < len(turns) else recent)[place(number, position)] = part.text
    cuts = plan_cuts(older, recent, cuts_of(questions), excess_tokens)
    return asked.model_copy(update={"cuts": asked.cuts | cuts}) if cuts else None


def _defined(turns: Sequence[Turn], asked: Asked, route: Route, schemas: Mapping[str, ToolSchema]) -> list[Message]:
    """The tools that the request defines, which can be more than the run still offers."""

    def definitions(names: Sequence[str]) -> list[Message]:
        return [definition(schemas[name]) for name in names if name in schemas]

    if any(turn.route == route.identity and is_bound(turn.message) for turn in turns):
        # Withdrawing a tool would void the thinking. The run declines a call to a spent one.
        for names in dict.fromkeys(turn.asked.tools for turn in turns):
            if set(asked.tools) <= set(names) and _digest(definitions(names)) == turns[-1].sent.tools_digest:
                return definitions(names)
    if asked.tools or route.wire not in ("anthropic", "converse") or not any(turn.reply.calls for turn in turns):
        return definitions(asked.tools)
    # These wires want tools defined beside earlier calls.
    last = next((turn.asked.tools for turn in reversed(turns) if turn.asked.tools), ())
    return definitions(last) or definitions(list(schemas)[:1])


def _digest(tools: list[Message]) -> str:
    return hashlib.sha256(as_bytes(tools)).hexdigest()
