"""A run's report, or one of its results, as a file."""

from collections.abc import AsyncIterator
from functools import partial

from starlette.responses import Response, StreamingResponse

from agent.records.conclusion import Conclusion, conclusion_of
from agent.records.ledger import Ledger
from agent.records.record import record_of
from api.charts.drawing import aside
from api.endpoints import Call, Endpoint
from api.errors import ApiError
from api.export.document import Chart, document_of
from api.export.formats import HTML_POLICY, as_html, as_markdown
from api.export.tables import as_csv, as_excel, as_parquet
from runtime.lists import Released

_FORMATS = {
    "markdown": ("text/markdown", "md"),
    "html": ("text/html", "html"),
    "csv": ("text/csv", "csv"),
    "xlsx": ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
    "parquet": ("application/vnd.apache.parquet", "parquet"),
}
_WRITERS = {"csv": as_csv, "xlsx": as_excel, "parquet": as_parquet}


def _main_result(ledger: Ledger, conclusion: Conclusion) -> str:
    if conclusion.answer:
        return conclusion.answer.artifact.correlation_id
    cited = {result.correlation_id for result in conclusion.evidence}
    if oldest_first := [name for name in ledger.steps() if name in cited]:
        return oldest_first[-1]
    raise ApiError(404, "This run cites no result; name one with `artifact` (`--artifact` on the command line).")


async def export(call: Call) -> Response:
    chosen, evidence = call.request.query_params.get("format", "markdown"), call.services.evidence
    if chosen not in _FORMATS:
        raise ApiError(400, f"format must be one of {', '.join(_FORMATS)}.")
    ledger = await call.readable_ledger()
    conclusion = conclusion_of(record_of(ledger), await evidence.last_recheck(ledger))
    media_type, suffix = _FORMATS[chosen]
    headers = {
        "Content-Disposition": f'attachment; filename="{ledger.spec.run_id}.{suffix}"',
        "Content-Security-Policy": HTML_POLICY,
    }
    if chosen in _WRITERS:
        name = call.request.query_params.get("artifact") or _main_result(ledger, conclusion)
        pieces = _WRITERS[chosen](await evidence.listing(ledger, name))
        return StreamingResponse(await _begun(pieces), media_type=media_type, headers=headers)
    results = {c.correlation_id: await evidence.stored(ledger, c.correlation_id) for c in conclusion.evidence}
    blocks = list(document_of(ledger.spec, conclusion, results))
    write = partial(as_html, blocks, ledger.spec.objective) if chosen == "html" else partial(as_markdown, blocks)
    content = await aside(write) if any(isinstance(block, Chart) for block in blocks) else write()
    return Response(content, media_type=media_type, headers=headers)


async def _begun(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A fault before the first piece is an error with its reason. A later one breaks the download off."""
    try:
        first = await anext(pieces)
    except Released:
        raise ApiError(410, "These rows are past their retention; ask the question again.", reason="released") from None

    async def every() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    return every()


ENDPOINTS = (
    Endpoint(
        "GET",
        "/runs/{runId}/export",
        export,
        "A self-contained report, or every row of a result",
        None,
        query={
            "format": "markdown (the default), html, csv, xlsx or parquet.",
            "artifact": "For the last three: which result. Default: the answer, else the newest one cited.",
        },
        media_types=tuple(media_type for media_type, _ in _FORMATS.values()),
    ),
)
