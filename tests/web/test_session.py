"""Signing in, and what is refused before any route is reached."""

import re

import httpx
import pytest

from evals.rig.product import TOKENS

CONFIG = "/api/agent/config"
BEARER = {"authorization": f"Bearer {TOKENS['analyst']}"}


@pytest.fixture
def client(site):
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60) as opened:
        yield opened


def sign_in(client, token=TOKENS["analyst"], **headers):
    return client.post("/session", json={"token": token}, headers=headers)


def test_a_token_becomes_a_guarded_cookie_until_sign_out(client):
    assert client.get(CONFIG).status_code == 401
    attributes = set(sign_in(client).headers["set-cookie"].lower().split("; "))
    assert {"httponly", "samesite=strict", "path=/api/agent"} <= attributes and "secure" not in attributes
    assert client.get(CONFIG).json()["actor"]["sessionId"] == "analyst"
    assert client.delete("/session").status_code == 204
    assert client.get(CONFIG).status_code == 401


@pytest.mark.parametrize(
    ("token", "code"),
    [("wrong-token", 401), ("", 401), ("x" * 5_000, 400), ("žeton", 400), (7, 400)],
    ids=lambda given: str(given)[:12],
)
def test_a_bad_token_gets_no_cookie(client, token, code):
    response = sign_in(client, token)
    assert (response.status_code, response.headers.get("set-cookie")) == (code, None)
    assert response.json()["error"]


def test_a_header_wins_over_the_cookie_and_a_made_up_cookie_is_nobody(client, site):
    sign_in(client)
    assert client.get(CONFIG, headers={"authorization": "Bearer wrong"}).status_code == 401
    client.cookies.clear()
    assert client.get(CONFIG, headers={"cookie": f"dbsleuth_{site.port}=%ff%0d%0a"}).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_site_can_only_link_to_the_page(client, headers):
    sign_in(client)
    for method, path in (
        ("GET", CONFIG),
        ("POST", "/api/agent/checkups"),
        ("POST", "/session"),
        ("DELETE", "/session"),
    ):
        assert client.request(method, path, headers=headers).status_code == 403
    assert client.get("/runs/arun_1", headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("host", "code"),
    [
        *[(host, 200) for host in ("localhost:8420", "LOCALHOST", "127.0.0.1", "[::1]:8420")],
        *[
            (host, 403)
            for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80", "a@localhost")
        ],
    ],
)
def test_loopback_answers_only_to_its_own_names(client, host, code):
    for path in ("/", CONFIG):
        assert client.get(path, headers=BEARER | {"host": host, "x-forwarded-host": "localhost"}).status_code == code


def test_a_reverse_proxy_that_sends_the_documented_headers_works(client):
    proxied = {"x-forwarded-host": "db.example.org", "origin": "https://db.example.org"}
    cookie, *attributes = sign_in(client, **proxied).headers["set-cookie"].split("; ")
    assert "Secure" in attributes
    assert client.get(CONFIG, headers=proxied | {"cookie": cookie}).status_code == 200


def test_the_page_has_a_strict_policy_and_serves_only_its_own_files(client):
    page = client.get("/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    for path in re.findall(r'(?:src|href)="([^"]+)"', page.text):
        tag = client.get(path).raise_for_status().headers["etag"]
        assert client.get(path, headers={"if-none-match": tag}).status_code == 304
    assert client.get("/static/%2e%2e/session.py").status_code == 404
