"""Runs the API under uvicorn."""

import asyncio
import contextlib
import logging
import signal
import socket
from collections.abc import AsyncIterator, Iterator, Mapping

import uvicorn
from temporalio.service import RPCError

from api.app import create_app
from api.services import Services, build_services
from cli.local.engines import describe_url
from providers.overlap import overlap
from runtime.logs import log
from runtime.settings import Settings, ShutdownSettings
from runtime.store import open_store
from runtime.temporal import connect, keep_histories, refusal_of

_QUICK_SHUTDOWN = ShutdownSettings.model_validate({"drain": "3s"})
# Longer than load balancers keep an idle connection, or they send a request down one that we are closing.
_KEEP_ALIVE_S = 75


class ApiServer(uvicorn.Server):
    def __init__(self, services: Services, shutdown: ShutdownSettings = _QUICK_SHUTDOWN) -> None:
        app = create_app(services)
        app.state.is_draining = lambda: self.should_exit
        config = uvicorn.Config(
            app,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_lame_duck=shutdown.notice,
            timeout_graceful_shutdown=shutdown.drain,
        )
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Replaces uvicorn's version, which raises the signal again afterwards and so would skip our clean-up."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.handle_exit, signal.SIGTERM, None)
        yield


@contextlib.asynccontextmanager
async def open_services(settings: Settings, variables: Mapping[str, str], token: str | None) -> AsyncIterator[Services]:
    store = await open_store(settings)
    try:
        client = await connect(settings, variables, lazy=True)
        yield build_services(settings, client, store, describe_url, overlap, token)
    finally:
        await store.close()


async def warn_of_short_retention(services: Services) -> None:
    try:
        await keep_histories(services.client, services.settings, is_ours=False)
    except (RPCError, RuntimeError) as error:
        if refusal := refusal_of(error, services.client.namespace):
            raise refusal from None
        log(logging.WARNING, "Temporal does not answer yet; check TEMPORAL_ADDRESS and TEMPORAL_TLS")


async def run_api(settings: Settings, variables: Mapping[str, str], listener: socket.socket, token: str | None) -> None:
    async with open_services(settings, variables, token) as services:
        await warn_of_short_retention(services)
        log(logging.INFO, "API started", port=listener.getsockname()[1])
        await ApiServer(services, settings.shutdown).serve([listener])
        log(logging.INFO, "API stopped")
