"""Every route under `/api/agent`."""

from api.routes import evaluations, evidence, export, runs, server, stream

ENDPOINTS = tuple(
    endpoint for group in (server, runs, stream, evidence, export, evaluations) for endpoint in group.ENDPOINTS
)
