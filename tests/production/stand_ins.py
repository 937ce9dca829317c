"""An OpenID Connect issuer and an OTLP collector on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

AUDIENCE = "dbsleuth"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer(self, self.rfile.read(int(self.headers.get("content-length", 0))))
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class IdentityProvider(_Server):
    def __init__(self):
        super().__init__()
        self.keys = {"rsa": ("RS256", rsa.generate_private_key(65537, 2048))}
        self.add_key("ec")
        self.is_up, self.fetches = True, 0

    def add_key(self, name):
        self.keys[name] = ("ES256", ec.generate_private_key(ec.SECP256R1()))

    def claims(self, **claims):
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "ana", "exp": time.time() + 3_600}
        return {name: value for name, value in (usual | claims).items() if value is not None}

    def token(self, key="rsa", **claims):
        algorithm, private = self.keys[key]
        return jwt.encode(self.claims(**claims), private, algorithm, {"kid": key})

    def answer(self, request, _):
        if not self.is_up:
            return 503, b""
        if request.path == "/.well-known/openid-configuration":
            return 200, json.dumps({"issuer": self.url, "jwks_uri": f"{self.url}/keys"}).encode()
        self.fetches += 1
        keys = [
            jwt.get_algorithm_by_name(algorithm).to_jwk(private.public_key(), as_dict=True) | {"kid": name}
            for name, (algorithm, private) in self.keys.items()
        ]
        return 200, json.dumps({"keys": keys}).encode()


class Collector(_Server):
    def __init__(self):
        super().__init__()
        self.spans, self.bodies, self.teams = [], [], set()

    def answer(self, request, body):
        if request.path != "/v1/traces":
            return 404, b""
        self.bodies.append(body)
        self.teams.add(request.headers["x-team"])
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return 200, b""


def attributes(span):
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in span.attributes}
