"""Anthropic's Messages API, with signed and redacted thinking."""

import json
import re
import uuid

from tests.support.wires.base import Mock, as_text, event, pieces, require

KINDS = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"}
BLOCK_FIELDS = {
    "text": {"text", "cache_control"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "tool_use": {"id", "name", "input", "cache_control"},
    "tool_result": {"tool_use_id", "content", "cache_control"},
}


class Anthropic(Mock):
    provider, model, base = "anthropic", "claude-sonnet-4-5", ""

    def __init__(self):
        super().__init__()
        self.thoughts = []

    def error(self, status, message):
        kind = KINDS.get(status, "overloaded_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def check(self, request):
        body, waiting = request.body, []
        require(request.path == "/v1/messages" and "anthropic-version" in request.headers, f"no route {request.path}")
        require(body["max_tokens"] > 0 and body["messages"][-1]["role"] == "user", "a bad request")
        require(json.dumps(body).count('"cache_control"') <= 4, "at most 4 blocks may have cache_control")
        for message in body["messages"]:
            blocks = message["content"]
            require(blocks, "all messages must have non-empty content")
            require([block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting, "tool_result is missing")
            require(sum(block["type"] == "tool_result" for block in blocks) == len(waiting), "unexpected tool_use_id")
            for block in blocks:
                require(block.keys() - {"type"} <= BLOCK_FIELDS[block["type"]], f"extra inputs in {list(block)}")
                require(block["type"] != "text" or block["text"].strip(), "text blocks must be non-empty")
                require("thinking" not in block["type"] or block in self.thoughts, "invalid signature in thinking")
                if block["type"] == "tool_use":
                    require(body.get("tools"), "tool_use blocks need tools to be defined")
                    require(re.fullmatch(r"[\w-]+", block["id"]) and isinstance(block["input"], dict), "a bad tool_use")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]

    def stream(self, answer):
        return (event(data, data["type"]) for data in self.events(answer))

    def events(self, answer):
        read, written, cached = answer.usage or (0, 0, 0)
        usage = {"input_tokens": read - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "content": []}
        yield {"type": "message_start", "message": message | {"usage": usage}}
        yield {"type": "ping"}
        for index, (block, deltas) in enumerate(self.blocks(answer)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        stop = "max_tokens" if answer.cut_off else "tool_use" if answer.calls else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": written}}
        yield {"type": "message_stop"}

    def blocks(self, answer):
        if answer.thinking:
            signed = {"type": "thinking", "thinking": answer.thinking, "signature": f"Eq{uuid.uuid4().hex}=="}
            redacted = {"type": "redacted_thinking", "data": f"Em{uuid.uuid4().hex}"}
            self.thoughts += [signed, redacted]
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(answer.thinking)]
            signing = {"type": "signature_delta", "signature": signed["signature"]}
            yield {"type": "thinking", "thinking": ""}, [*deltas, signing]
            yield redacted, []
        if answer.text:
            yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": text} for text in pieces(answer.text)]
        for name, arguments in answer.calls:
            text = as_text(arguments)
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(text, max(7, len(text) // 20))]
            yield {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:24]}", "name": name, "input": {}}, deltas
