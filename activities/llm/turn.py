"""Takes one turn of a run. A turn that is already stored is returned, and not paid for again."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import replace

from temporalio.exceptions import ApplicationError

from activities.llm import plain_calls, protocols, thinking
from activities.llm.client.calls import Completion, ModelClient
from activities.llm.client.faults import Fault
from activities.llm.client.library import model_info
from activities.llm.drafting import Draft, draft, with_cuts
from activities.llm.live_prose import LiveProse
from activities.llm.messages import clean, visible
from activities.llm.routes import Protocol, Route
from activities.llm.small_models import SMALL_REPLY_TOKENS, is_stuck, narrowed, results_in, simplified
from activities.llm.transcript import Asked, Said, Turn, with_kept_calls
from agent.records.frozen import Frozen
from agent.records.turns import (
    MAX_ARGUMENT_CHARS,
    MAX_CALLS_PER_TURN,
    MAX_PROSE_CHARS,
    Part,
    ToolCall,
    TurnFailure,
    TurnReply,
    TurnRequest,
    Usage,
)
from agent.tools.schema import ToolSchema
from runtime.clock import now_ms
from runtime.store.steps import StepStore
from runtime.transcripts import SENT, TURNS, WORDS, ProviderWords, attempt_key

GONE = "[This result is no longer stored.]"

_LEAST_OUTPUT_TOKENS = 256
"""With less room than this to answer in, a request would be paid for and its reply cut off."""
_CONTEXT_RESERVE_TOKENS = 1_024


class ShownStep(Frozen):
    """The one field of any stored step that a model is given."""

    shown: str | None = None


async def stored_turns(steps: StepStore, request: TurnRequest) -> tuple[list[Turn], TurnReply | None]:
    """The turns before this one, or its own reply if it has settled."""
    stored = await steps.starting_with(request.run_id, TURNS, Turn)
    if settled := stored.get(_key(request.number)):
        return [], settled.reply
    try:
        return [stored[_key(number)] for number in range(request.number)], None
    except KeyError:
        raise ApplicationError("The run's earlier turns are no longer stored.", non_retryable=True) from None


async def keep_words(steps: StepStore, request: TurnRequest, fault: Fault) -> None:
    words = ProviderWords(text=fault.words, advice=fault.advice)
    await steps.put(request.run_id, attempt_key(WORDS, request.number), words)


def _key(number: int) -> str:
    return f"{TURNS}{number:05d}"


class TurnTaker:
    """One attempt at a turn. It asks again only when the answer shows what to change.

    That is when tools or thinking were refused, the context overflowed, or unexpected thinking used up the cap.
    """

    def __init__(
        self,
        client: ModelClient,
        steps: StepStore,
        schemas: Mapping[str, ToolSchema],
        route: Route,
        request: TurnRequest,
        turns: list[Turn],
    ) -> None:
        self._client, self._steps, self._schemas = client, steps, schemas
        self._route, self._request, self._turns = route, request, turns
        self._protocol: Protocol = "native"
        self._usage = Usage()
        self._thinking_tokens = 0
        self._named_window = turns[-1].window if turns and turns[-1].route == route.identity else None

    async def take(self) -> TurnReply | TurnFailure:
        route, request = self._route, self._request
        self._protocol = first_protocol = await protocols.protocol_of(self._steps, route)
        asked = Asked(parts=tuple([await self._said(part) for part in request.parts]), tools=request.tools)
        try:
            await asyncio.wait_for(self._client.ready(), max(self._seconds_to_deadline(), 0))
        except TimeoutError:
            return self._failure(Fault("timeout", retryable=True))
        self._thinking_tokens = await thinking.allowance(self._steps, route, model_info(route))
        overflowed = False
        while True:
            if route.needs_guiding(self._protocol):
                self._schemas = simplified(self._schemas)
                asked = narrowed(self._turns, asked, self._schemas)
                if is_stuck(self._turns, asked):
                    return TurnFailure(driver=route.driver(self._protocol), usage=self._usage, fault="repeating")
            asked, drafted = self._fitted(asked)
            cap = self._output_cap(drafted)
            if cap is None:
                return TurnFailure(driver=route.driver(self._protocol), usage=self._usage, fault="token-limit")
            if self._seconds_to_deadline() <= 0:
                return self._failure(Fault("timeout", retryable=True))
            key = attempt_key(SENT, request.number)
            completion = await self._send(drafted, key, cap, self._seconds_to_deadline())
            if completion.thought and not self._thinking_tokens:
                self._thinking_tokens = await thinking.learn_allowance(self._steps, route)
                if completion.cut_off and (self._output_cap(drafted) or 0) > cap:
                    continue
            if (fault := completion.fault) is None:
                if self._protocol != first_protocol:
                    await protocols.remember(self._steps, route, self._protocol)
                return await self._settle(asked, drafted, key, completion)
            await keep_words(self._steps, request, fault)
            if fault.refused_tools and drafted.prompt.tools and not protocols.pinned(route):
                self._protocol = "json-schema"
            elif fault.refused_thinking and self._turns and not asked.forgets:
                asked = asked.model_copy(update={"forgets": True})
            elif (
                fault.reason == "context-overflow"
                and not overflowed
                and (less := self._shortened(asked, drafted, fault))
            ):
                asked, overflowed = less, True
            else:
                return self._failure(fault)

    async def _said(self, part: Part) -> Said:
        pieces = [part.text]
        if part.stored is not None:
            step = await self._steps.get(self._request.run_id, part.stored, ShownStep)
            pieces.append(GONE if step is None or step.shown is None else step.shown)
        pieces += [(await self._said(more)).text for more in part.more or ()]
        return Said(role=part.role, text=clean("\n".join(filter(None, pieces))), call=part.call)

    def _seconds_to_deadline(self) -> float:
        return (self._request.deadline_at_ms - now_ms()) / 1000

    @property
    def _window(self) -> int | None:
        return self._named_window or self._route.context_tokens

    def _fitted(self, asked: Asked) -> tuple[Asked, Draft]:
        """Shortens results to fit a known context size, since Ollama would silently drop the oldest messages."""
        drafted = draft(self._turns, asked, self._route, self._protocol, self._schemas)
        if self._window:
            room = self._window - min(self._request.max_output_tokens, _CONTEXT_RESERVE_TOKENS, self._window // 4)
            excess = drafted.prompt.estimated_tokens - room
            if excess > 0 and (less := with_cuts(self._turns, asked, excess + room // 8)):
                return less, draft(self._turns, less, self._route, self._protocol, self._schemas)
        return asked, drafted

    def _shortened(self, asked: Asked, drafted: Draft, fault: Fault) -> Asked | None:
        """The turn, shortened after an overflow. It is retried only once, so it aims well under the refused size."""
        size, cap = drafted.prompt.estimated_tokens, self._output_cap(drafted) or 0
        window, self._named_window = fault.window, fault.window or self._named_window
        if window and size < window - _CONTEXT_RESERVE_TOKENS and (self._output_cap(drafted) or 0) < cap:
            return with_cuts(self._turns, asked, 0) or asked  # the room asked for the reply was what overflowed
        return with_cuts(self._turns, asked, size - min(size, window or size) // 2)

    def _output_cap(self, drafted: Draft) -> int | None:
        request, size = self._request, drafted.prompt.estimated_tokens
        affordable = request.tokens_left - self._usage.input_tokens - self._usage.output_tokens - size
        if affordable < min(request.max_output_tokens, _LEAST_OUTPUT_TOKENS):
            return None
        fitting = self._window and max(self._window - size * 9 // 8, _LEAST_OUTPUT_TOKENS)
        allowed = model_info(self._route).get("max_output_tokens")
        small = SMALL_REPLY_TOKENS if self._route.needs_guiding(self._protocol) else None
        wanted = request.max_output_tokens + self._thinking_tokens
        return int(min(filter(None, (wanted, affordable, fitting, allowed, small))))

    async def _send(self, drafted: Draft, key: str, cap: int, seconds: float) -> Completion:
        run_id, number = self._request.run_id, self._request.number
        prompt, prose = replace(drafted.prompt, max_output_tokens=cap), LiveProse(self._steps, run_id, number)
        await self._steps.put(run_id, key, drafted.record(self._route, number, cap))
        try:
            listener = None if self._protocol == "json-schema" and self._request.tools else prose.notice
            completion = await self._client.complete(self._route, prompt, seconds, listener)
            await prose.finish()
        finally:
            prose.abandon()
        self._usage = _total(self._usage, completion.usage)
        return completion

    async def _settle(self, asked: Asked, drafted: Draft, key: str, completion: Completion) -> TurnReply:
        message = with_kept_calls(completion.message, self._request.number)
        text = visible(message.get("content", ""))
        calls = [(call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls", ())]
        if self._protocol == "json-schema":
            message = {name: value for name, value in message.items() if name != "tool_calls"}
            calls = [call] if asked.tools and (call := self._call_in(text, asked)) else calls
        reply = TurnReply(
            driver=self._route.driver(self._protocol),
            usage=self._usage,
            text="" if calls else text[:MAX_PROSE_CHARS],
            calls=tuple(_tool_calls(calls)),
            cut_off=(completion.cut_off and len(completion.message.get("tool_calls", ())) <= MAX_CALLS_PER_TURN)
            or (not calls and len(text) > MAX_PROSE_CHARS),
            shortened=bool(asked.cuts),
        )
        sent = drafted.sent(key, None if completion.usage.estimated else completion.usage.input_tokens)
        turn = Turn(
            asked=asked, message=message, route=self._route.identity, sent=sent, reply=reply, window=self._named_window
        )
        return (await self._steps.settle(self._request.run_id, _key(self._request.number), turn)).reply

    def _call_in(self, text: str, asked: Asked) -> tuple[str, str] | None:
        if (call := protocols.call_in(text)) or not self._route.needs_guiding(self._protocol):
            return call
        results = results_in([*(turn.asked for turn in self._turns), asked])
        return plain_calls.call_in(text, asked.tools, results) if plain_calls.suits(asked.tools) else None

    def _failure(self, fault: Fault) -> TurnFailure:
        return TurnFailure(
            driver=self._route.driver(self._protocol),
            usage=self._usage,
            fault=fault.reason,
            retryable=fault.retryable,
            retry_after_ms=fault.retry_after_ms,
            status=fault.status,
        )


def _tool_calls(calls: list[tuple[str, str]]) -> Iterator[ToolCall]:
    """A reply is one Temporal payload, so its calls are bounded together as well as singly."""
    room = 3 * MAX_ARGUMENT_CHARS
    for name, arguments in calls:
        oversized = len(arguments) > min(MAX_ARGUMENT_CHARS, room)
        room -= 0 if oversized else len(arguments)
        yield ToolCall(name=name[:64], arguments="" if oversized else arguments, oversized=oversized)


def _total(first: Usage, second: Usage) -> Usage:
    costs = [usage.cost_usd for usage in (first, second) if usage.cost_usd is not None]
    return Usage(
        input_tokens=first.input_tokens + second.input_tokens,
        output_tokens=first.output_tokens + second.output_tokens,
        cached_tokens=first.cached_tokens + second.cached_tokens,
        cost_usd=sum(costs) if costs else None,
        estimated=first.estimated or second.estimated,
    )
