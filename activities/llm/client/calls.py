"""The model client: one streamed request through litellm, limited in time and in silence."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from activities.llm.client import chat, claude, responses
from activities.llm.client.advice import advice_for
from activities.llm.client.assembly import Assembly
from activities.llm.client.endpoint import Connections, Exchange
from activities.llm.client.faults import Fault, classify, fault_in_stream, scrubbed
from activities.llm.client.library import load_litellm, model_info, route_options, usage_of
from activities.llm.messages import Message, Prompt, definition, visible
from activities.llm.routes import CLOUDS, Route
from agent.records.turns import Usage
from agent.tools.schema import ToolSchema
from runtime.interpreter import importing

MAX_REPLY_CHARACTERS = 2_000_000
"""Where we stop reading an endpoint that ignores the output cap."""

_AFTER_FINISH_SECONDS = 2.0
_CONNECT_SECONDS = 10.0

ProseListener = Callable[[Assembly], None]


@dataclass(frozen=True)
class Completion:
    """A whole assistant message, or a fault. Either may have been charged for."""

    usage: Usage = field(default_factory=Usage)
    message: Message = field(default_factory=dict)
    cut_off: bool = False
    thought: bool = False
    fault: Fault | None = None


class ModelClient:
    """Sends prompts to the configured endpoint. The models of all tiers share its connections."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._connections: Connections | None = None
        self._lock = threading.Lock()
        self._warming: asyncio.Future[None] | None = None

    @property
    def is_warm(self) -> bool:
        return self._connections is not None

    def warm_up(self) -> None:
        with self._lock:
            if self._connections is None:
                with importing(), ThreadPoolExecutor(1) as thread:  # the caller may already be running an event loop
                    load_litellm()
                    thread.submit(asyncio.run, _rehearse(self._route)).result()
                self._connections = Connections(self._route.url, self._route.headers)

    async def ready(self) -> Connections:
        while self._connections is None:
            if self._warming is None or self._warming.done():
                self._warming = asyncio.ensure_future(asyncio.to_thread(self.warm_up))
            await asyncio.shield(self._warming)
        return self._connections

    async def complete(
        self, route: Route, prompt: Prompt, seconds: float, on_prose: ProseListener | None = None
    ) -> Completion:
        """Sends one request and reads for at most `seconds`, or until it falls silent. A failure is never raised."""
        return await _complete(await self.ready(), route, prompt, seconds, on_prose)

    async def close(self) -> None:
        if self._connections is not None:
            await self._connections.close()


async def _rehearse(route: Route) -> None:
    """Makes litellm's first call, whose imports would block the worker's event loop. Nothing leaves the process."""
    if route.provider == "vertex":  # it would sign in
        route = replace(route, provider=route.wire, url="http://127.0.0.1")
    connections = Connections(route.url, transport=httpx.MockTransport(lambda _: httpx.Response(200)))
    tool = definition(ToolSchema("rehearse", "", {"type": "object", "properties": {}}))
    prompt = Prompt([{"role": "user", "content": "."}], 16, 1, [tool])
    await _complete(connections, replace(route, key="rehearsal", region=route.region or "us-east-1"), prompt, 600, None)
    call = {"index": 0, "id": "1", "function": {"name": "rehearse", "arguments": "{}"}}
    load_litellm().ModelResponseStream(choices=[{"delta": {"tool_calls": [call]}}], usage={"prompt_tokens": 1})


async def _complete(
    connections: Connections, route: Route, prompt: Prompt, seconds: float, on_prose: ProseListener | None
) -> Completion:
    if not (route.key.isascii() and route.key.isprintable()):
        advice = "LLM_API_KEY holds a character that no key has; paste it again."
        return Completion(fault=Fault("model-unauthorized", advice=advice))
    error = None
    async with connections.exchange() as exchange:
        open_stream, assembly = _wire(route, exchange)
        try:
            async with asyncio.timeout(None) as limit:
                clock = _Clock(limit, seconds, route.idle_seconds)
                exchange.on_bytes = clock.heard
                timeout = httpx.Timeout(seconds + 1, connect=_CONNECT_SECONDS)
                options = await route_options(route) | {"client": exchange.handler, "timeout": timeout}
                # Left to the collector, litellm's clean-up runs on any thread, and deadlocks on one that is starting.
                async with contextlib.aclosing(await open_stream(route, prompt, options)) as stream:
                    await _read(stream, assembly, clock, on_prose)
        except Exception as raised:
            error = raised
        exchange.on_bytes = lambda: None
    message = assembly.message()
    fault = _fault(route, exchange, assembly, error) or _emptiness(prompt, assembly, message)
    answering = exchange.response is not None and exchange.response.is_success
    charged = fault is None or (fault.reason == "timeout" and exchange.url is not None) or answering
    usage = usage_of(route, prompt, assembly) if charged else Usage()
    if fault:
        words = scrubbed(fault.words, [*route.secrets, *exchange.credentials])
        return Completion(usage, fault=replace(fault, words=words, advice=advice_for(fault, route, exchange)))
    counted = getattr(getattr(assembly.usage, "completion_tokens_details", None), "reasoning_tokens", None)
    thought = bool(assembly.thought or counted) or visible(assembly.text) != assembly.text
    return Completion(usage, message, cut_off=assembly.finish == "length", thought=thought)


def _wire(route: Route, exchange: Exchange) -> tuple[Callable[[Route, Prompt, dict[str, Any]], Any], Assembly]:
    if route.wire == "anthropic":
        return claude.open_stream, claude.Reply()
    if route.wire == "responses" or (route.provider == "openai" and model_info(route).get("mode") == "responses"):
        return responses.open_stream, responses.Reply()
    return chat.open_stream, chat.Reply(exchange)


class _Clock:
    """Ends a request when its time is up, or when it has been silent for too long."""

    def __init__(self, limit: asyncio.Timeout, seconds: float, idle_seconds: float) -> None:
        self._limit, self._idle_seconds, self._now = limit, idle_seconds, asyncio.get_running_loop().time
        self._ends_at = self._now() + seconds
        self.heard()

    def heard(self) -> None:
        if not self._limit.expired():
            self._limit.reschedule(min(self._ends_at, self._now() + self._idle_seconds))

    def end_within(self, seconds: float) -> None:
        self._ends_at = min(self._ends_at, self._now() + seconds)
        self.heard()


async def _read(stream: Any, assembly: Assembly, clock: _Clock, on_prose: ProseListener | None) -> None:
    async for chunk in stream:
        if assembly.add(chunk) and on_prose:
            on_prose(assembly)
        if assembly.characters > MAX_REPLY_CHARACTERS:
            assembly.finish = "length"
            return
        if assembly.finish:  # usage may follow, but need not
            clock.end_within(_AFTER_FINISH_SECONDS)


def _fault(route: Route, exchange: Exchange, assembly: Assembly, error: Exception | None) -> Fault | None:
    response = exchange.response
    if response is not None and not response.is_success:
        return classify(response.status_code, exchange.head.decode(errors="replace"), response.headers)
    kind = "" if response is None else response.headers.get("content-type", "no content type")
    buffered = kind.startswith("application/json") and not assembly.characters
    if assembly.finish and not buffered:
        return None
    if exchange.refusal:
        return Fault("model-rejected", advice=f"{exchange.refusal} Check that LLM_API_URL names a model's API.")
    if isinstance(error, TimeoutError):
        return Fault("timeout", retryable=True)
    if exchange.url is None and route.provider in CLOUDS and not route.key:
        return Fault("model-unauthorized", words=str(error))
    if exchange.url is None:
        return Fault("model-rejected", advice=f"The request could not be built: {scrubbed(str(error), route.secrets)}")
    if response is None:
        return Fault("model-unavailable", retryable=True, words=repr(_root(error)))
    if sent := fault_in_stream(exchange.tail):
        return sent
    status = getattr(error, "status_code", None)
    if kind.endswith("eventstream") and isinstance(status, int) and status >= 400:  # Bedrock's frames are binary
        status = 500 if status == 424 else status  # its `modelStreamErrorException`, which asks for a retry
        return classify(status, str(getattr(error, "message", error)), {})
    advice = f"The reply ({kind[:60]}) was not a whole stream. If that persists, check LLM_API_URL and any proxy."
    return Fault("model-unavailable", retryable=True, words=str(error or ""), advice=advice, buffered=buffered)


def _emptiness(prompt: Prompt, assembly: Assembly, message: Message) -> Fault | None:
    """An empty first reply is a fault to retry. A later one is passed on, so that the run can remind the model."""
    if "tool_calls" in message or assembly.text.strip() or assembly.finish == "length":
        return None
    if assembly.finish == "content_filter":
        return Fault("model-rejected", advice="The provider's content filter withheld the reply; reword the question.")
    has_spoken = any(message["role"] == "assistant" for message in prompt.messages)
    # A model that has no tools may answer with nothing. The run's verdict reports that.
    if (has_spoken or not (prompt.tools or prompt.response_schema)) and not assembly.garbled:
        return None
    advice = "The model's reply was empty. If that persists, choose another model."
    return Fault("model-unavailable", retryable=True, words=assembly.garbled or "", advice=advice)


def _root(error: BaseException | None) -> BaseException | None:
    """The network's own error, which litellm wraps several times."""
    found = error
    while error is not None:
        found = error if isinstance(error, httpx.TransportError) else found
        error = error.__context__
    return found
