"""The HTTP client under litellm. It lets one request through for each call and keeps what came back."""

import asyncio
import ipaddress
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import urlsplit

import httpx

NO_KEY = "dbsleuth-has-no-key"
"""Given an empty key, litellm sends the environment's. This one is passed instead, and taken off the request."""

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_AMBIENT_HEADERS = ("openai-organization", "openai-project", "anthropic-workspace-id")
_MAX_ERROR_BYTES = 64 * 1024


class Stopped(Exception):
    """The request was refused, by the endpoint or by us. The exchange says why."""


@dataclass
class Exchange:
    handler: Any
    """litellm's wrapper around our client."""
    requested: bool = False
    response: httpx.Response | None = None
    error_body: str = ""

    async def close(self) -> None:
        if self.response is not None:
            await self.response.aclose()


current_exchange: ContextVar[Exchange] = ContextVar("exchange")


class OurClientOnly:
    """Stands in for litellm's cache of clients, which its bridge to the Responses API uses whatever it is given."""

    def get_cache(self, key: str, **_: object) -> Any:
        exchange = current_exchange.get(None)
        return exchange.handler if exchange and key.startswith("async_httpx_client") else None

    def set_cache(self, *_: object, **__: object) -> None:
        pass


def handler_for(url: str, transport: httpx.AsyncBaseTransport | None = None) -> Any:
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    return AsyncHTTPHandler(client=_http_client(url, transport))


def _http_client(url: str, transport: httpx.AsyncBaseTransport | None) -> httpx.AsyncClient:
    host = httpx.URL(url).host

    async def before(request: httpx.Request) -> None:
        exchange = current_exchange.get()
        if exchange.requested or request.url.host != host:
            raise Stopped
        exchange.requested = True
        for name in (*_AMBIENT_HEADERS, *(name for name in _KEY_HEADERS if NO_KEY in request.headers.get(name, ""))):
            request.headers.pop(name, None)

    return httpx.AsyncClient(
        transport=transport,
        event_hooks={"request": [before], "response": [_after]},
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=30),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        trust_env=transport is None and not _is_loopback(url),  # a proxy cannot reach this machine's loopback
    )


async def _after(response: httpx.Response) -> None:
    exchange = current_exchange.get()
    exchange.response = response
    if response.is_success:
        return
    body = b""
    with suppress(httpx.HTTPError, TimeoutError):
        async with asyncio.timeout(5):
            async for piece in response.aiter_bytes():
                body += piece
                if len(body) > _MAX_ERROR_BYTES:
                    break
    exchange.error_body = body[:_MAX_ERROR_BYTES].decode(errors="replace")
    raise Stopped  # before a redirect can be followed, too


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
