"""What the mocks share: a queue of scripted answers behind a real HTTP server."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    """A reply in no provider's terms. A call is a name and its arguments, as an object or as raw text."""

    text: str = ""
    calls: tuple = ()
    thinking: str = ""
    cut_off: bool = False
    usage: tuple | None = (120, 30, 100)
    """Tokens in, out and cached."""
    frames: int | None = None
    """Ends the stream early, after this many frames."""
    hold: int | None = None
    """Waits after this many frames until the mock is released or the caller hangs up."""


@dataclass
class Raw:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)
    content_type: str = "application/json"


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    port: int


class Invalid(Exception):
    """What the provider would answer with a 400."""


def require(condition, message):
    if not condition:
        raise Invalid(message)


def pieces(text, size=7):
    return [text[at : at + size] for at in range(0, len(text), size)]


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def event(data, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


class Mock(ThreadingHTTPServer):
    """A subclass gives `provider`, `model`, `base`, `check(request)`, `stream(answer)` and `error(status, message)`."""

    content_type = "text/event-stream"
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.requests, self.refusals = deque(), [], []
        self.holding, self.released, self.hung_up = threading.Event(), threading.Event(), threading.Event()
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}{self.base}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A caller that timed out or was cancelled hangs up mid-reply."""

    def script(self, *answers):
        self.answers.extend(answers)

    def failure(self, status, message, **headers):
        return Raw(status, self.error(status, message), {name.replace("_", "-"): v for name, v in headers.items()})

    def answer(self, request):
        self.requests.append(request)
        try:
            json.dumps(request.body, ensure_ascii=False, allow_nan=False).encode()  # strict JSON, valid Unicode
            self.check(request)
            require(self.answers, "nothing is scripted")
        except (Invalid, LookupError, TypeError, ValueError) as problem:
            self.refusals.append(repr(problem))
            return self.failure(400, str(problem))
        return self.answers.popleft()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(Request(self.path, headers, body, self.client_address[1]))
        if isinstance(answer, Raw):
            content = as_text(answer.body).encode()
            self.begin(answer.status, answer.content_type, {"content-length": len(content), **answer.headers})
            self.wfile.write(content)
            return
        self.begin(200, self.server.content_type, {"transfer-encoding": "chunked"})
        for number, frame in enumerate([*list(self.server.stream(answer))[: answer.frames], ""]):
            if number == answer.hold and not self.wait():
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame.encode()), frame.encode()))

    def begin(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"content-type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def wait(self):
        self.server.holding.set()
        self.connection.settimeout(0.02)
        while not self.server.released.is_set():
            try:
                self.connection.recv(1)
            except TimeoutError:
                continue
            except ConnectionError:
                pass
            self.server.hung_up.set()
            self.close_connection = True
            return False
        self.connection.settimeout(None)
        return True
