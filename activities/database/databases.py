"""A worker's open databases: one provider for each connection, shared by all its runs."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from agent.checkup.plan import CHECKUP
from agent.records.engine import Engine
from agent.run.effects import Caller
from providers import registry
from providers.core.contract import Provider, Target
from providers.core.errors import Unreachable
from providers.core.isolation import ChildPool
from providers.core.spec import EngineSpec
from providers.core.tags import RUN_ID
from providers.masking import Policy, restricted
from providers.overlap import overlap
from providers.sql.dialect import Dialect
from providers.sql.parsing import Parser
from runtime.connections import Connections
from runtime.errors import SetupError
from runtime.settings import ConnectionSettings

_CHILDREN = 12


class ConnectionChanged(Unreachable):
    """The run's connection no longer names the database it was opened on, or has no worker."""


@dataclass(frozen=True)
class Database:
    settings: ConnectionSettings
    engine: Engine
    identity: str
    provider: Provider
    dialect: Dialect | None
    spec: EngineSpec
    parser: Parser


class Databases:
    def __init__(self, connections: Connections, elsewhere: Mapping[str, str]) -> None:
        """`elsewhere` has, by connection id, the task queues that this worker does not serve."""
        self.children = ChildPool(_CHILDREN)
        self.parser = Parser()
        self._connections, self._elsewhere = connections, elsewhere
        self._providers: dict[Target, Provider] = {}
        self._databases: dict[ConnectionSettings, Database] = {}

    async def open(self, caller: Caller) -> Database:
        """What this task sends from now on names the caller's run."""
        RUN_ID.set(caller.run_id)
        name = caller.connection.id
        settings = await self._connections.find(name, caller.role)
        if settings is None:
            raise ConnectionChanged(f'The connection "{name}" is no longer configured for this user; restore it.')
        if queue := self._elsewhere.get(name):
            raise ConnectionChanged(
                f'No worker serves the task queue "{queue}" of the connection "{name}"; '
                f"start `dbsleuth worker --task-queue {queue}` where that database can be reached."
            )
        try:
            settings = self._connections.policed(name, settings, overlap)
        except SetupError as error:
            raise ConnectionChanged(str(error)) from None
        if settings not in self._databases:
            self._databases[settings] = self._opened(settings)
        database = self._databases[settings]
        if database.identity != caller.connection.identity:
            raise ConnectionChanged(f'The connection "{name}" now points at another database; start a new run.')
        if database.dialect and caller.workflow_type not in (None, CHECKUP.name):  # the others parse every statement
            self.parser.warm(database.dialect)
        return database

    def _opened(self, settings: ConnectionSettings) -> Database:
        url = settings.url.get_secret_value()
        target = Target(url, settings.allow_privileged, settings.allow_functions, settings.max_connections)
        if target not in self._providers:  # connections that differ only in their masks share one cap
            self._providers[target] = registry.open_provider(target, self.children)
        spec = registry.spec_of(url)
        policy = Policy(settings.mask, settings.allow_tables, settings.deny_tables)
        provider = restricted(self._providers[target], policy, spec, self.children)
        return Database(settings, spec.engine, registry.identity_of(url), provider, spec.dialect, spec, self.parser)

    async def close(self) -> None:
        await asyncio.gather(*(provider.close() for provider in self._providers.values()), return_exceptions=True)
        await self.children.close()
        await self.parser.close()
