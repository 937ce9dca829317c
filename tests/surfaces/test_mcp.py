import threading
from types import SimpleNamespace

import httpx
import pytest
from mcp import Client
from mcp.types import ElicitResult
from starlette.applications import Starlette

from api import mcp
from api.client import Client as ApiClient
from api.errors import ApiError
from api.mcp.base import Api
from api.mcp.server import build_server
from evals.rig.model import call, query, report
from evals.rig.product import TOKENS
from tests.runs.estate import ORDERS, Gate
from tests.surfaces.mcp_client import called, connected, to_its_end


@pytest.mark.parametrize(("transport", "mode"), [("http", "auto"), ("http", "legacy"), ("stdio", "auto")])
async def test_a_question_is_answered_with_progress_and_evidence(product, transport, mode):
    script, steps = product.model.play(query(ORDERS), report("There are 1800 orders.")), []

    async def note(progress, total, message):
        steps.append(message)

    async with connected(product, transport, mode=mode) as client:
        assert [c["id"] for c in (await called(client, "list_connections"))["connections"]] == ["shop"]
        asked = {"connection": "shop", "question": f"How many? {script.marker}"}
        answer = (await client.call_tool("ask", asked, progress_callback=note)).structured_content
        answer = await to_its_end(client, answer, progress_callback=note)
        assert answer["answered"]
        assert answer["claims"][0]["figures"][0]["status"] == "found"
        [evidence] = answer["evidence"]
        assert (evidence["sql"], evidence["rows"]) == (ORDERS, [{"orders": 1800}])
        assert f"statement-drafted {ORDERS}" in steps
        assert await called(client, "get_run", run_id=answer["runId"]) == answer
        whole = await called(client, "get_evidence", run_id=answer["runId"], correlation_id=evidence["correlationId"])
        assert whole["result"]["rows"] == evidence["rows"]


@pytest.mark.parametrize(("transport", "mode"), [("http", "auto"), ("stdio", "legacy")])
async def test_a_question_of_the_run_reaches_the_person_as_a_form(product, transport, mode):
    asking = call("ask_user", question="Paid orders, or all?", choices=["paid", "all"])
    script, forms = product.model.play(asking, query(ORDERS), report("There are 1800 orders.")), []

    async def fill_in(context, form):
        forms.append(form.message)
        return ElicitResult(action="accept", content={"text": "every one of them"})

    async with connected(product, transport, mode=mode, elicitation_callback=fill_in) as client:
        asked = await called(client, "ask", connection="shop", question=script.marker, workflow="investigation")
        assert (await to_its_end(client, asked))["answered"]
    assert forms == ["Paid orders, or all?"]
    assert "every one of them" in script.requests[1]["messages"][-1]["content"]


async def test_a_client_without_forms_is_never_waited_for(product):
    script = product.model.play(call("ask_user", question="Which?"), query(ORDERS), report("There are 1800 orders."))
    async with connected(product) as client:
        asked = await called(client, "ask", connection="shop", question=script.marker, workflow="investigation")
        assert (await to_its_end(client, asked))["answered"]
    assert "NOBODY_TO_ASK" in script.requests[1]["messages"][-1]["content"]


async def test_checkups_cancelling_and_ownership(product):
    gate = Gate()
    script = product.model.play(gate.holding(query(ORDERS)))
    async with connected(product) as client, connected(product, user="other") as stranger:
        assert "orders (customer_id)" in str(
            (await to_its_end(client, await called(client, "checkup", connection="shop")))["claims"]
        )
        asked = {"connection": "shop", "question": script.marker, "workflow": "investigation", "wait": False}
        run_id = (await called(client, "ask", **asked))["runId"]
        refused = await stranger.call_tool("cancel_run", {"run_id": run_id})
        assert refused.is_error
        assert "no such run" in refused.content[0].text
        assert (await client.call_tool("get_run", {"run_id": "../config"})).is_error
        assert (await called(client, "cancel_run", run_id=run_id))["cancellationRequested"]
    assert '"status":"cancelled"' in product.request("GET", f"/runs/{run_id}/stream").text
    gate.opened.set()


async def test_a_slow_start_and_a_slow_run_both_return_the_id_in_time(product, monkeypatch):
    gate, may_start, api = Gate(), threading.Event(), ApiClient(product.url, TOKENS["analyst"])
    script, start = product.model.play(gate.holding(query(ORDERS)), report("There are 1800 orders.")), api.start
    monkeypatch.setattr(api, "start", lambda *arguments: may_start.wait(120) and start(*arguments))
    monkeypatch.setattr("api.mcp.asking.WAIT_S", 0.5)
    async with Client(build_server(lambda _: Api(api, product.url))) as client:
        asked = await called(client, "ask", question=script.marker, workflow="investigation")
        assert asked["status"] == "queued" and "get_run" in asked["next"]
        may_start.set()
        gate.await_arrival()
        assert (await called(client, "get_run", run_id=asked["runId"], wait=True))["status"] in ("queued", "running")
        monkeypatch.setattr("api.mcp.asking.WAIT_S", 120)
        gate.opened.set()
        assert (await called(client, "get_run", run_id=asked["runId"], wait=True))["answered"]


def test_http_needs_a_token(product):
    assert httpx.post(f"{product.url}/mcp", json={}, trust_env=False).status_code == 401


async def test_a_transport_that_fails_to_start_answers_each_request(monkeypatch):
    async def admit(_request):
        pass

    def fail(_settings):
        raise OSError

    monkeypatch.setattr("api.mcp.server.http_transport", fail)
    mcp.install(app := Starlette(), SimpleNamespace(settings=None, auth=SimpleNamespace(require=admit)))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
        for _ in range(2):
            with pytest.raises(ApiError, match="could not be started"):
                await client.post("/mcp")
