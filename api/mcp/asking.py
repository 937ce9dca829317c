"""The tools that start, follow and list runs. Each call ends before its client gives up on it."""

import asyncio
import secrets
from typing import Annotated

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, ToolAnnotations
from pydantic import Field

from agent.records import events as e
from agent.records.frozen import Frozen
from agent.records.ledger import EventEntry
from agent.records.spec import run_id_for
from agent.records.turns import Tier
from agent.templates import AskedWorkflow
from api.mcp import eliciting
from api.mcp.base import Api, ApiFor, Connection, Id, Request, RunId, in_thread, reads, returned
from api.mcp.results import STILL_OPEN, RunAnswer, awaited, run_answer
from api.schemas import AcceptedRun, ArtifactRows, HistoryStep, Name, Objective, StartCheckup, StartRun

WAIT_S = 40
"""Leaves a call time to read the run, and still end within 45 s."""
_START_KEPT_S = 900
_NO_MODEL = (
    "This server has no model of its own. Investigate with get_schema and run_query, then call check_claims. "
    "To give it one, set LLM_PROVIDER and LLM_MODEL."
)

Wait = Annotated[bool, Field(description="False returns the run's id at once; fetch it later with get_run.")]
Followed = Annotated[CallToolResult, RunAnswer] | InputRequiredResult


class RunList(Frozen):
    runs: tuple[HistoryStep, ...]
    next_cursor: str | None = Field(default=None, description="Present if there are older runs.")


class Cancelled(Frozen):
    run_id: str
    status: e.Status
    cancellation_requested: bool


class _Follower:
    def __init__(self) -> None:
        self._starting: dict[tuple[str, str], asyncio.Task[AcceptedRun]] = {}
        """By token and run id. A slow model is probed before its first run opens, which can outlast a call."""

    async def start(self, api: Api, context: Request, request: StartRun | StartCheckup, wait: bool) -> Followed:
        deadline, key = anyio.current_time() + WAIT_S, secrets.token_hex(16)
        config = await in_thread(api.client.config)
        if isinstance(request, StartRun) and config.reason == "NO_MODEL_CONFIGURED":
            raise ToolError(_NO_MODEL)
        run_id = run_id_for(config.actor, key)
        starting = asyncio.create_task(in_thread(lambda: api.client.start(request, key)))
        self._starting[api.client.token, run_id] = starting
        asyncio.get_running_loop().call_later(_START_KEPT_S, self._starting.pop, (api.client.token, run_id), None)
        await asyncio.wait([starting], timeout=deadline - anyio.current_time())
        if starting.done() and not wait:
            return returned(RunAnswer(run_id=run_id, status=starting.result().status, link=api.link(run_id)))
        return await self.follow(api, context, run_id, deadline)

    async def resumed(self, api: Api, context: Request) -> Followed | None:
        """A call that is repeated with a person's answer goes on with its run, and starts no other."""
        deadline = anyio.current_time() + WAIT_S
        if (returned_form := await eliciting.take_returned(api, context)) is None:
            return None
        run_id, is_answered = returned_form
        return await self.follow(api, context, run_id, deadline if is_answered else None)

    async def follow(self, api: Api, context: Request, run_id: str, deadline: float | None) -> Followed:
        """The run when it ends, when its user dismisses a form, or at the deadline. With none, as it is."""
        if starting := self._starting.get((api.client.token, run_id)):
            await asyncio.wait([starting], timeout=max(0, deadline - anyio.current_time()) if deadline else 0)
            if not starting.done():
                return returned(RunAnswer(run_id=run_id, status="queued", link=api.link(run_id), next=STILL_OPEN))
            self._starting.pop((api.client.token, run_id), None)
            starting.result()
        if deadline:
            try:
                with anyio.move_on_after(deadline - anyio.current_time()):
                    if form := await _watch(api, context, run_id):
                        return form
            except ToolError as error:
                raise ToolError(f"{error} The run is {run_id}; get_run fetches it.") from None
        return returned(await in_thread(lambda: run_answer(api, api.client.run(run_id))))


async def _watch(api: Api, context: Request, run_id: str) -> InputRequiredResult | None:
    lines, end = api.client.stream(run_id), object()
    while (line := await in_thread(lambda: next(lines, end))) is not end:
        if not isinstance(line, EventEntry):
            continue
        event = line.event
        sql = event.sql[:200] if isinstance(event, e.StatementDrafted) else ""
        await context.report_progress(line.seq, message=f"{event.kind} {sql}".strip())
        if isinstance(event, e.InputRequested):
            request = awaited((await in_thread(lambda: api.client.run(run_id))).record)
            if request is None or request.request_id != event.request_id or not eliciting.can_elicit(context):
                continue
            if eliciting.asks_by_result(context):
                return eliciting.as_result(run_id, request)
            if not await eliciting.ask_now(api, context, run_id, request):
                break
    return None


def add_tools(server: MCPServer[object], api_for: ApiFor) -> None:
    follower = _Follower()

    @server.tool(annotations=reads("Ask dbsleuth's own model"))
    async def ask(
        context: Request,
        question: Annotated[Objective, Field(description="In plain words, with any SQL that it is about.")],
        connection: Connection = None,
        workflow: Annotated[AskedWorkflow | None, Field(description="Chosen from the question if left out.")] = None,
        plan: Annotated[bool, Field(description="Draft a statement and run nothing.")] = False,
        tier: Annotated[Tier | None, Field(description="A smaller budget, and that tier's model.")] = None,
        follow_up: Annotated[Name | None, Field(description="The id of the run that this follows.")] = None,
        also: Annotated[list[Name] | None, Field(max_length=8, description="Other connections that it needs.")] = None,
        wait: Wait = True,
    ) -> Followed:
        """Hand a whole question to dbsleuth's own model, if the server has one; if not, use get_schema and run_query.
        Returns checked claims with the SQL and rows behind them. A run that is not done within 45 seconds goes on, and
        you get its id for get_run."""
        api = api_for(context)
        if resumed := await follower.resumed(api, context):
            return resumed
        request = StartRun(
            mode="planning" if plan else "agent",
            objective=question,
            connection_id=await api.connection_id(connection),
            workflow_type=workflow or "auto",
            workflow_source="chosen" if workflow else None,
            tier=tier,
            previous_run_id=follow_up,
            connection_ids=tuple(also) if also else None,
            interactive=eliciting.can_elicit(context) or None,
        )
        return await follower.start(api, context, request, wait)

    @server.tool(annotations=reads("Check a database's health"))
    async def checkup(
        context: Request,
        connection: Connection = None,
        deep: Annotated[bool, Field(description="Read whole tables, not samples. Only if the user asks.")] = False,
        wait: Wait = True,
    ) -> Followed:
        """Find what is wrong with a database, with no model: keys near their end, bad indexes, bloat, lock chains,
        unsafe settings, faults in the data. Each finding has a severity, evidence and a fix for a person to run. If it
        is not done within 45 seconds, you get its id for get_run."""
        api = api_for(context)
        request = StartCheckup(connection_id=await api.connection_id(connection), deep=deep)
        return await follower.start(api, context, request, wait)

    @server.tool(annotations=reads("Fetch a run"))
    async def get_run(
        context: Request,
        run_id: RunId,
        wait: Annotated[bool, Field(description="Wait up to 45 seconds for an open run to end.")] = False,
    ) -> Followed:
        """Fetch a run of yours, or one that was shared with you: its status, verdict, claims and the first rows of
        its evidence. Repeat it with `wait` until the status is neither queued nor running."""
        api = api_for(context)
        deadline = anyio.current_time() + WAIT_S if wait else None
        return await follower.resumed(api, context) or await follower.follow(api, context, run_id, deadline)

    @server.tool(annotations=reads("List runs"))
    async def list_runs(
        context: Request,
        limit: Annotated[int, Field(ge=1, le=100, description="How many conversations to list the runs of.")] = 20,
        cursor: Annotated[str, Field(max_length=200, description="The nextCursor of the page before.")] = "",
    ) -> Annotated[CallToolResult, RunList]:
        """List your runs, newest first, from every client: each one's id, question, connection and standing."""
        page = await in_thread(lambda: api_for(context).client.history(limit, cursor))
        runs = tuple(step for conversation in page.conversations for step in reversed(conversation.steps))
        return returned(RunList(runs=runs, next_cursor=page.next_cursor))

    @server.tool(annotations=reads("Fetch a result"))
    async def get_evidence(
        context: Request,
        run_id: RunId,
        correlation_id: Annotated[Id, Field(description="Of one of that run's results, or of a doubt's probe.")],
    ) -> Annotated[CallToolResult, ArtifactRows]:
        """Fetch the SQL and every row of one result that a run read. It reaches no database."""
        return returned(await in_thread(lambda: api_for(context).client.artifact(run_id, correlation_id)))

    stops = ToolAnnotations(
        title="Cancel a run", read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False
    )

    @server.tool(annotations=stops)
    async def cancel_run(context: Request, run_id: RunId) -> Annotated[CallToolResult, Cancelled]:
        """Stop an open run, and any statement it is running. No database is changed."""
        state = await in_thread(lambda: api_for(context).client.cancel(run_id))
        return returned(
            Cancelled(run_id=run_id, status=state.record.status, cancellation_requested=state.cancellation_requested)
        )
