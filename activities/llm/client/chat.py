"""Chat Completions, and the wires that litellm translates to it: Gemini's, Ollama's and Bedrock's Converse."""

import copy
import re
from typing import Any

from activities.llm.client.assembly import Assembly
from activities.llm.client.endpoint import Exchange
from activities.llm.client.library import load_litellm
from activities.llm.messages import CACHE_MARK, Message, Prompt, json_object
from activities.llm.routes import Route
from activities.llm.thinking import merged_details

_CALL_FIELDS = ("id", "index", "type", "function")


async def open_stream(route: Route, prompt: Prompt, options: dict[str, Any]) -> Any:
    own: dict[str, Any] = {
        "messages": copy.deepcopy(prompt.messages),  # litellm edits what it is given
        "tools": copy.deepcopy(prompt.tools) or None,
        "tool_choice": None if prompt.callable_tools else "none",
        "response_format": prompt.response_format,
        "max_completion_tokens" if route.provider == "openai" else "max_tokens": prompt.max_output_tokens,
        "reasoning_effort": route.effort,
    }
    if route.wire == "openai":
        own["stream_options"] = {"include_usage": True}
        if route.provider != "openai" and route.effort:  # litellm would drop it for a model that it does not list
            own["allowed_openai_params"] = ["reasoning_effort"]
        if route.provider != "openai" and re.match(r"gpt-[5-9]|o\d", route.model):  # these refuse the older name
            own["extra_body"] = {"max_completion_tokens": own.pop("max_tokens")}
        if route.is_claude_behind_a_router:  # Claude caches only what is marked
            for message in (own["messages"][0], own["messages"][-1]):
                if isinstance(message["content"], str):
                    message["content"] = [{"type": "text", "text": message["content"], **CACHE_MARK}]
    if route.wire == "ollama_chat":
        own["num_ctx"] = route.context_tokens
        own["extra_body"] = {"truncate": False}  # refuse an overflow, rather than drop the oldest messages
    if route.provider == "local" and route.tuning.temperature is None:
        own["temperature"] = prompt.local_temperature
    own["stop"] = [prompt.local_stop] if prompt.local_stop else None
    stream = await load_litellm().acompletion(**options, **{name: v for name, v in own.items() if v is not None})
    # The wire's own chunks. Iterating `stream` would invent a finish reason and usage for a reply that was cut.
    return await stream.fetch_stream()


class Reply(Assembly):
    """litellm's own builder loses signatures and merges parallel calls."""

    def __init__(self, exchange: Exchange) -> None:
        super().__init__()
        self._exchange = exchange
        self._reasoning: list[str] = []
        self._details: list[Any] = []
        self._calls: list[Message] = []
        self._open_calls: dict[int, Message] = {}
        self._thinking: dict[int, Message] = {}
        self._metadata: Message = {}

    def add(self, chunk: Any) -> bool:
        self.usage = getattr(chunk, "usage", None) or self.usage
        if not getattr(chunk, "choices", None):
            return False
        choice = chunk.choices[0]
        self.finish = choice.finish_reason or self.finish
        native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
        self.garbled = native if str(native).startswith("MALFORMED") else self.garbled
        delta = {name: value for name, value in choice.delta if value}
        if reasoning := delta.get("reasoning_content"):
            self._reasoning.append(reasoning)
            self.characters += len(reasoning)
        for piece in delta.get("tool_calls", ()):
            self._add_call(piece)
        for block in delta.get("thinking_blocks", ()):
            self._add_thinking(block)
        self._details += delta.get("reasoning_details", ())
        if "extra_content" in delta:
            self._metadata["extra_content"] = delta["extra_content"]
        if signatures := delta.get("provider_specific_fields", {}).get("thought_signatures"):
            fields = self._metadata.setdefault("provider_specific_fields", {"thought_signatures": []})
            fields["thought_signatures"].extend(signatures)
        self.thought = bool(self._reasoning or self._details or self._thinking)
        return "content" in delta and self._add_prose(delta["content"])

    def _fields(self) -> Message:
        # litellm reports both names as `reasoning_content`, which Groq and Cerebras refuse to be sent.
        head = self._exchange.head
        name = "reasoning" if b'"reasoning"' in head and b'"reasoning_content"' not in head else "reasoning_content"
        return {
            "tool_calls": [call | {"function": _joined(call["function"])} for call in self._calls],
            name: "".join(self._reasoning),
            "reasoning_details": merged_details(self._details),
            "thinking_blocks": list(self._thinking.values()),
            **self._metadata,
        }

    def _add_call(self, piece: Any) -> None:
        name, arguments = piece.function.name or "", piece.function.arguments or ""
        call = self._open_calls.get(piece.index)
        if piece.id and not name:
            call = next((known for known in reversed(self._calls) if known["id"] == piece.id), call)
        if call is None or _starts_another(call, piece.id, name, arguments):
            call = {"id": None, "type": "function", "function": {"name": "", "arguments": []}}
            self._calls.append(call)
        self._open_calls[piece.index] = call
        call["id"] = call["id"] or piece.id
        call["function"]["name"] = call["function"]["name"] or name
        call["function"]["arguments"].append(arguments)
        call.update({field: value for field, value in piece if value and field not in _CALL_FIELDS})
        self.characters += len(name) + len(arguments)

    def _add_thinking(self, piece: Message) -> None:
        block = self._thinking.setdefault(piece.get("index", len(self._thinking)), {"type": piece["type"]})
        for name in ("thinking", "signature", "data"):
            if piece.get(name) is not None:
                block[name] = block.get(name, "") + piece[name]


def _starts_another(call: Message, call_id: str | None, name: str, arguments: str) -> bool:
    """Some endpoints give every call one index, or one id; others repeat the name on each piece of one call."""
    known = call["function"]
    if not (name and known["name"]):
        return False
    if name != known["name"] or (call_id and call["id"] and call_id != call["id"]):
        return True
    return arguments.lstrip().startswith("{") and json_object("".join(known["arguments"])) is not None


def _joined(function: Message) -> Message:
    return {"name": function["name"], "arguments": "".join(function["arguments"])}
