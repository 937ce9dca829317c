"""The part of Hugging Face's API that a download uses."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "0" * 40


class Hub(ThreadingHTTPServer):
    """`repositories` maps a name to its files' contents, or to the status that it answers with."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.requests = {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def downloads(self):
        return [path.rpartition("/")[2] for method, path in self.requests if method == "GET" and "/resolve/" in path]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append((self.command, path))
        name, _, file = path.removeprefix("/api/models").removeprefix("/").partition("/resolve/")
        files = self.server.repositories.get(name, 404)
        if isinstance(files, int):
            status, body = files, b"{}"
        elif file:
            status, body = 200, files[file.partition("/")[2]]
        else:
            siblings = [{"rfilename": each} for each in files]
            status, body = 200, json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.send_header("etag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("x-repo-commit", COMMIT)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET
