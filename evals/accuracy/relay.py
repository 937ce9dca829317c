"""A loopback relay to Ollama that keeps each reply, and answers a repeated request with it.

The two runs of a question, with and without the review, then differ only from where the review spoke.
"""

import hashlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

_TODAY = re.compile(rb"Today is \w+, [\d-]+")  # a measurement can outlast the day


@contextmanager
def relay(ollama_url: str, folder: Path) -> Iterator[str]:
    """Yields its URL. Each exchange is one file in `folder`: the request's line, then the reply's."""
    folder.mkdir(parents=True, exist_ok=True)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["content-length"]))
            digest = hashlib.sha256(self.path.encode() + _TODAY.sub(b"", request)).hexdigest()
            kept = folder / f"{digest[:24]}.jsonl"
            if kept.exists():
                status, reply = 200, kept.read_bytes().partition(b"\n")[2]
            else:
                answer = httpx.post(ollama_url + self.path, content=request, timeout=None, trust_env=False)
                status, reply = answer.status_code, answer.content
                if answer.is_success:
                    kept.write_bytes(request + b"\n" + reply)
            self.send_response(status)
            self.send_header("content-type", "application/x-ndjson")
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
