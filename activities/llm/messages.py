"""Prompts and messages, and the helpers that make their text safe to send and to store."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from agent.run.fence import defuse
from agent.tools.schema import ToolSchema

Message = dict[str, Any]
"""A chat message, or a part of one, in the OpenAI form that litellm takes for every wire."""

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}

_UNSENDABLE = re.compile("[\x00\ud800-\udfff]")
_ESCAPE = r"(?<!\\)\\+(?:u[0-9a-fA-F]{4}|[nrtf/])"
_ESCAPES = re.compile(_ESCAPE)
_CHARACTERS = re.compile(f"{_ESCAPE}|.", re.DOTALL)
_SHORT_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "/": "/"}
_MAX_DEPTH = 32
_INLINE_THINKING = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    max_output_tokens: int
    estimated_tokens: int
    tools: list[Message] = field(default_factory=list)
    callable_tools: bool = True
    response_schema: Message | None = None
    local_temperature: float = 0
    """For the local model, unless the operator has tuned it. Other models keep their provider's default."""
    local_stop: str | None = None

    @property
    def response_format(self) -> Message | None:
        named = {"name": "tool_call", "schema": self.response_schema}
        return {"type": "json_schema", "json_schema": named} if self.response_schema else None


def definition(tool: ToolSchema) -> Message:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def clean(text: str) -> str:
    """Joins surrogate pairs that a stream split, and replaces lone surrogates and NULs."""
    if not _UNSENDABLE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\x00", "\ufffd")


def cleaned(value: Any, levels: int = 2 * _MAX_DEPTH) -> Any:
    """Whatever a provider sent, with `clean` text throughout, and without what is nested too deep to store."""
    if isinstance(value, dict):
        return {clean(str(name)): cleaned(item, levels - 1) for name, item in value.items()} if levels else {}
    if isinstance(value, list):
        return [cleaned(item, levels - 1) for item in value] if levels else []
    return clean(value) if isinstance(value, str) else value


def disarm(text: str) -> str:
    """Defuses fence markers, also those spelled in JSON escapes, which a provider decodes before the model reads."""
    text = defuse(text)
    decoded = _ESCAPES.sub(lambda found: _unescaped(found[0]), text)
    if decoded == text or (defused := defuse(decoded)) == decoded:
        return text
    spelled = zip(_CHARACTERS.findall(text), decoded, defused, strict=True)
    return "".join(spelling if before == after else after for spelling, before, after in spelled)


def _unescaped(escape: str) -> str:
    code = escape.lstrip("\\")
    return _SHORT_ESCAPES.get(code) or chr(int(code[1:], 16))


def json_object(text: str) -> dict[str, Any] | None:
    """`text` parsed as a JSON object, or None if it is not one or some wire would refuse it."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and _is_shallow(value, _MAX_DEPTH) else None


def _is_shallow(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in items)


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_bytes(value: object) -> bytes:
    return compact(value).encode(errors="surrogatepass")


def estimate_tokens(value: object) -> int:
    """Three bytes a token: high for prose, about right for SQL and tables."""
    return len(compact(value).encode(errors="replace")) // 3


def visible(text: str) -> str:
    """The text without the reasoning that some endpoints leave at its head."""
    thinking = _INLINE_THINKING.match(text)
    return text[thinking.end() :] if thinking else text
