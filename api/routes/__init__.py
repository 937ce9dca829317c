"""Every route under `/api/agent`."""

from api.routes import evidence, runs, server, stream

ENDPOINTS = (*server.ENDPOINTS, *runs.ENDPOINTS, *stream.ENDPOINTS, *evidence.ENDPOINTS)
