"""The HTTP API as the MCP tools use it."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from typing import Any

import httpx
from mcp.server.mcpserver.exceptions import ToolError

Json = dict[str, Any]

_PREVIEW_ROWS = 20
_REATTACHMENTS = 20
_DELIVERED = {
    "answer-composed": "answer",
    "plan-statement-drafted": "draftedStatement",
    "question-unanswerable": "cannotBeAnswered",
    "closing-statement": "uncheckedProse",
}


def _segment(text: str) -> str:
    """An id as one part of a path, so that no argument can name another route."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", text):
        raise ToolError("An id is letters, digits, - and _.")
    return text


class Gateway:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url.rstrip("/"), token

    def _client(self) -> httpx.AsyncClient:
        is_remote = self._url.startswith("https:")
        return httpx.AsyncClient(
            base_url=f"{self._url}/api/agent",
            headers={"authorization": f"Bearer {self._token}"},
            timeout=httpx.Timeout(600, connect=10),
            trust_env=is_remote,
            verify=is_remote,  # loading certificates that plain HTTP never uses costs 20 ms
        )

    async def request(self, method: str, path: str, body: Json | None = None) -> Json:
        try:
            async with self._client() as client:
                response = await client.request(method, path, json=body)
            answer: Json = response.json()
        except (httpx.HTTPError, ValueError):
            raise ToolError("The dbsleuth server did not answer. Try again shortly.") from None
        if response.is_error:
            raise ToolError(answer.get("error", "The request was refused."))
        return answer

    async def workflow_for(self, connection: str, question: str, chosen: str | None, *, plan: bool) -> Json:
        if chosen:
            return {"workflowType": chosen, "workflowSource": "chosen"}
        usable = (await self.request("GET", f"/connections/{_segment(connection)}"))["workflows"]
        classified = await self.request("POST", "/classify", {"objective": question})
        workflow = classified["workflowType"] if plan or classified["workflowType"] in usable else usable[0]
        return {"workflowType": workflow, "workflowSource": "inferred", "workflowReading": classified["outcome"]}

    async def steps(self, run_id: str) -> AsyncIterator[tuple[int, str]]:
        """Each event's seq and what it was, to the run's end."""
        seq = 0
        for _ in range(_REATTACHMENTS):
            with contextlib.suppress(httpx.TransportError):
                async with (
                    self._client() as client,
                    client.stream("GET", f"/runs/{run_id}/stream?after={seq}") as stream,
                ):
                    async for line in stream.aiter_lines():
                        if event := (entry := json.loads(line or "{}")).get("event"):
                            seq = entry["seq"]
                            yield seq, f"{event['kind']} {event.get('sql', '')[:200]}".strip()
                            if event["kind"] == "run-finished":
                                return
            await asyncio.sleep(1)

    async def artifact(self, run_id: str, correlation_id: str) -> Json:
        return await self.request("GET", f"/runs/{_segment(run_id)}/artifacts/{_segment(correlation_id)}")

    async def cancel(self, run_id: str) -> Json:
        state = await self.request("DELETE", f"/runs/{_segment(run_id)}")
        return {
            "runId": run_id,
            "status": state["record"]["status"],
            "cancellationRequested": state["cancellationRequested"],
        }

    async def outcome(self, run_id: str) -> Json:
        record = (await self.request("GET", f"/runs/{_segment(run_id)}"))["record"]
        last = {event["kind"]: event for event in record["events"]}
        ending, claims = last.get("run-finished", {}), last.get("report-composed", {}).get("claims", [])
        verdict = ending.get("goalVerdict", {})
        cited = dict.fromkeys(
            item["correlationId"] for c in claims for item in c["evidence"] if item["source"] == "artifact"
        )
        outcome = {name: record[name] for name in ("runId", "status", "mode", "workflowType")} | {
            "answered": verdict.get("outcome") == "answered",
            "unmet": verdict.get("unmet"),
            "message": ending.get("message"),
            "claims": claims,
            "evidence": [await self._preview(run_id, name) for name in cited],
            "recommendations": [event for event in record["events"] if event["kind"] == "recommendation"],
            "planComparisons": [event for event in record["events"] if event["kind"] == "plan-comparison"],
            **{name: last.get(kind) for kind, name in _DELIVERED.items()},
        }
        return {name: value for name, value in outcome.items() if value not in (None, [])}

    async def _preview(self, run_id: str, correlation_id: str) -> Json:
        try:
            artifact = await self.artifact(run_id, correlation_id)
        except ToolError as error:
            return {"correlationId": correlation_id, "error": str(error)}
        result = artifact["result"]
        preview = {"correlationId": correlation_id, "sql": artifact.get("sql"), "rowCount": result["rowCount"]}
        is_whole = result["rowCount"] <= _PREVIEW_ROWS
        return preview | {"rows" if is_whole else "firstRows": result["rows"][:_PREVIEW_ROWS]}
