"""OpenAI's Responses API, which its newest models need for tool calls."""

import json
import uuid

from tests.support.wires.base import as_text, event, pieces, require
from tests.support.wires.openai import OpenAI


class Responses(OpenAI):
    model = "gpt-5.3-codex"

    def __init__(self):
        super().__init__()
        self.sealed = {}

    def check(self, request):
        body, waiting = request.body, []
        require(request.path == "/v1/responses", f"no route {request.path}")
        for item in body["input"]:
            if item.get("type") == "function_call":
                require(isinstance(json.loads(item["arguments"]), dict), "arguments are not an object")
                waiting.append(item["call_id"])
            elif item.get("type") == "function_call_output":
                waiting.remove(item["call_id"])
            elif item.get("type") == "reasoning" and body.get("store") is False:
                require(item["encrypted_content"] == self.sealed[item["id"]], "the reasoning could not be verified")
        require(not waiting, "no tool output found for a function call")

    def stream(self, answer):
        for number, (kind, fields) in enumerate(self.events(answer)):
            yield event({"type": f"response.{kind}", "sequence_number": number, **fields}, f"response.{kind}")

    def events(self, answer):
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": self.model, "output": []}
        yield "created", {"response": response | {"status": "in_progress"}}
        items = list(self.items(answer))
        for index, item in enumerate(items):
            where = {"item_id": item["id"], "output_index": index}
            blank = {name: type(item[name])() for name in ("arguments", "content") if name in item}
            yield "output_item.added", {"output_index": index, "item": item | blank}
            for piece in pieces(answer.text if item["type"] == "message" else ""):
                yield "output_text.delta", where | {"content_index": 0, "delta": piece}
            for piece in pieces(item.get("arguments", ""), max(7, len(item.get("arguments", "")) // 20)):
                yield "function_call_arguments.delta", where | {"delta": piece}
            yield "output_item.done", {"output_index": index, "item": item}
        status = "incomplete" if answer.cut_off else "completed"
        response |= {"status": status, "output": items}
        if answer.cut_off:
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        if answer.usage:
            read, written, cached = answer.usage
            usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
            response["usage"] = usage | {"input_tokens_details": {"cached_tokens": cached}}
        yield status, {"response": response}

    def items(self, answer):
        if answer.thinking:
            name = f"rs_{uuid.uuid4().hex}"
            self.sealed[name] = f"gAAAA{uuid.uuid4().hex}"
            yield {"id": name, "type": "reasoning", "summary": [], "encrypted_content": self.sealed[name]}
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            yield {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": content}
        for name, arguments in answer.calls:
            ids = {"id": f"fc_{uuid.uuid4().hex}", "call_id": f"call_{uuid.uuid4().hex[:24]}"}
            yield ids | {"type": "function_call", "name": name, "arguments": as_text(arguments), "status": "completed"}
