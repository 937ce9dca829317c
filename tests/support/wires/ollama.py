"""Ollama's /api/chat."""

import json

from tests.support.wires.base import Mock, pieces, require


class Ollama(Mock):
    provider, model, base = "ollama", "acme-coder:7b", ""
    content_type = "application/x-ndjson"

    def error(self, status, message):
        return {"error": message}

    def check(self, request):
        require(request.path == "/api/chat", f"no route {request.path}")
        for message in request.body["messages"]:
            require(isinstance(message.get("content", ""), str), "content is not a string")
            for call in message.get("tool_calls", ()):
                require(isinstance(call["function"]["arguments"], dict), "arguments are not an object")

    def stream(self, answer):
        yield from (self.line(thinking=piece) for piece in pieces(answer.thinking))
        yield from (self.line(content=piece) for piece in pieces(answer.text))
        for name, arguments in answer.calls:
            yield self.line(tool_calls=[{"function": {"name": name, "arguments": arguments}}])
        counts = {"prompt_eval_count": answer.usage[0], "eval_count": answer.usage[1]} if answer.usage else {}
        yield self.line({"done": True, "done_reason": "length" if answer.cut_off else "stop", **counts})

    def line(self, ending=None, **message):
        head = {"model": self.model, "created_at": "2025-01-01T00:00:00Z", "done": False}
        return json.dumps(head | {"message": {"role": "assistant", "content": "", **message}} | (ending or {})) + "\n"
