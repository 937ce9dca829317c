"""An OpenAI-compatible endpoint on loopback that plays scripts."""

import json
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Request = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[tuple[str, object], ...] = ()
    """Each tool's name and its arguments. Arguments that are a string are sent as they are."""
    finish: str | None = None
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()
    tokens: tuple[int, int] = (100, 10)
    before_end: Callable[[], object] | None = None
    """Called once the prose is on the wire and before the reply ends."""

    def __add__(self, other: "Reply") -> "Reply":
        return Reply(self.text + other.text, self.calls + other.calls)


Step = Reply | Callable[[Request], Reply]


def call(tool: str, /, **arguments: object) -> Reply:
    return Reply(calls=((tool, arguments),))


def query(sql: str) -> Reply:
    return call("run_read_query", sql=sql)


def artifacts(request: Request) -> list[str]:
    """The ids that results have handed to the model, oldest first."""
    results = (str(message["content"]) for message in request["messages"] if message["role"] == "tool")
    return [found[1] for text in results if (found := re.search(r'"correlationId":"(\w+)"', text))]


def citing(*ids: str) -> list[dict[str, str]]:
    return [{"source": "artifact", "correlationId": name} for name in ids]


def report(claim: str = "The result shows it.", cites: int = -1) -> Step:
    """Reports one claim, citing the newest result unless `cites` picks another."""
    return lambda request: call(
        "compose_report", claims=[{"claim": claim, "evidence": citing(artifacts(request)[cites])}]
    )


def after(wait: Callable[[], object] | float, step: Step) -> Step:
    """The step, once the model has thought for that many seconds or `wait` has returned."""

    def delayed(request: Request) -> Reply:
        time.sleep(wait) if isinstance(wait, int | float) else wait()
        return step(request) if callable(step) else step

    return delayed


@dataclass
class Script:
    """A request that holds N assistant messages gets step N, so a repeated request gets the same step."""

    steps: Sequence[Step]
    marker: str = field(default_factory=lambda: "".join(secrets.choice("bcdfghjkmnpqrtvwxz") for _ in range(16)))
    """Text that only this script's requests hold. It goes into the question."""
    requests: list[Request] = field(default_factory=list)

    def reply_to(self, request: Request) -> Reply:
        self.requests.append(request)
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        step = self.steps[turn] if turn < len(self.steps) else Reply("That is all.")
        return step(request) if callable(step) else step

    def told(self, turn: int) -> str:
        """What was new to the model in that request."""
        messages = self.requests[turn]["messages"]
        last = max((i for i, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
        return "\n".join(str(message["content"]) for message in messages[last + 1 :])


def _valid(schema: dict[str, Any]) -> object:
    if schema.get("type") == "object":
        return {name: _valid(inner) for name, inner in schema.get("properties", {}).items()}
    return schema.get("enum", [{"integer": 1, "number": 1, "boolean": True, "array": []}.get(schema["type"], "x")])[0]


def passes_the_probe(request: Request) -> Reply:
    tools = [tool["function"] for tool in request.get("tools") or ()]
    return Reply(calls=((tools[0]["name"], _valid(tools[0]["parameters"])),)) if len(tools) == 1 else Reply("Hello.")


class ScriptedModel(ThreadingHTTPServer):
    request_queue_size = 1_024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.scripts: list[Script] = []
        self.unscripted = Script([lambda request: self.otherwise(request)])
        self.otherwise: Callable[[Request], Reply] = passes_the_probe
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def play(self, *steps: Step) -> Script:
        self.scripts.append(script := Script(steps))
        return script

    def reply_to(self, request: Request) -> Reply:
        text = "".join(str(message["content"]) for message in request["messages"] if message["role"] == "user")
        return next((s for s in reversed(self.scripts) if s.marker in text), self.unscripted).reply_to(request)

    def handle_error(self, request: object, client_address: object) -> None:
        """Callers that are cancelled or killed hang up."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = self.server.reply_to(request)
        self.send_response(reply.status)
        for name, value in reply.headers:
            self.send_header(name, value)
        self.send_header("content-type", "text/event-stream" if reply.status == 200 else "application/json")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        pieces = _events(reply) if reply.status == 200 else [json.dumps({"error": {"message": reply.text}})]
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece.encode()))
        self.wfile.write(b"0\r\n\r\n")


def _events(reply: Reply) -> Iterator[str]:
    def event(delta: dict[str, object], finish: str | None = None, **more: object) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = {"id": "s", "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": [choice]}
        return f"data: {json.dumps(chunk | more)}\n\n"

    if reply.text:
        yield event({"role": "assistant", "content": reply.text})
    if reply.before_end:
        reply.before_end()
    for index, (name, arguments) in enumerate(reply.calls):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        identified = {"index": index, "id": f"call_{secrets.token_hex(4)}", "type": "function"}
        yield event({"role": "assistant", "tool_calls": [identified | {"function": function}]})
    usage = {"prompt_tokens": reply.tokens[0], "completion_tokens": reply.tokens[1], "total_tokens": sum(reply.tokens)}
    yield event({}, reply.finish or ("tool_calls" if reply.calls else "stop"), usage=usage) + "data: [DONE]\n\n"
