"""The connections a caller may use, and what each can do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from agent.records.engine import Engine
from agent.records.spec import Actor, ConnectionRef, Further
from agent.templates import ASKABLE, CHECKUP, REVIEW
from api.errors import ApiError
from api.schemas import AddConnection, ConnectionInfo
from runtime.connections import Connections
from runtime.errors import SetupError
from runtime.policies import Overlap
from runtime.settings import LOCAL_USER, ConnectionSettings, Settings

DescribeUrl = Callable[[str], tuple[Engine, str]]
"""A URL's engine and its database's identity. Handed in, because the API imports no provider."""


@dataclass(frozen=True)
class Listed:
    ref: ConnectionRef
    engine: Engine
    info: ConnectionInfo
    policy: str | None
    roles: tuple[Literal["user", "admin"], ...]
    has_knowledge: bool
    may_time: bool

    @property
    def as_further(self) -> Further:
        return Further(connection=self.ref, engine=self.engine, policy=self.policy)


class Directory:
    def __init__(self, settings: Settings, connections: Connections, describe: DescribeUrl, overlap: Overlap) -> None:
        self._overlap = overlap
        self._settings, self._connections, self._describe = settings, connections, describe
        self._configured: dict[str, Listed] = {}
        for name, connection in settings.connections.items():
            try:
                self._configured[name] = self._listed(name, connection)
            except SetupError as error:
                raise SetupError(f'In the connection "{name}": {error}') from None

    def configured(self, actor: Actor) -> list[Listed]:
        usable = (name for name, connection in self._settings.connections.items() if actor.role in connection.roles)
        return [self._configured[name] for name in usable]

    async def find(self, connection_id: str, actor: Actor, status: int = 400) -> Listed:
        is_plain = connection_id.isascii() and connection_id.isprintable()
        if not is_plain or (found := await self._connections.find(connection_id, actor.role)) is None:
            raise ApiError(status, "There is no such connection; GET /api/agent/connections lists yours.")
        return self._configured.get(connection_id) or self._named(connection_id, found)

    async def governing(self, ref: ConnectionRef) -> Listed | None:
        """The connection whose policy an earlier run is held to: its own, or else that database's under a new id."""
        if ref.id in self._configured:
            return self._configured[ref.id]
        if named := await self._connections.find(ref.id, "admin"):
            try:
                return self._named(ref.id, named)
            except ApiError:  # it is now refused, so nothing that it read can be cleared
                return replace(self._listed(ref.id, named), policy="refused")
        return next((one for one in self._configured.values() if one.ref.identity == ref.identity and one.policy), None)

    async def add(self, body: AddConnection, actor: Actor) -> Listed:
        if actor.session_id != LOCAL_USER:
            raise ApiError(403, "Only the command line on the server's own machine can name a database; use an id.")
        try:
            _, identity = self._describe(body.settings.url.get_secret_value())
        except SetupError as error:
            raise ApiError(400, str(error)) from None
        return self._named(await self._connections.add(body.name, identity, body.settings), body.settings)

    def _named(self, name: str, connection: ConnectionSettings) -> Listed:
        try:
            return self._listed(name, self._connections.policed(name, connection, self._overlap))
        except SetupError as error:
            raise ApiError(400, str(error)) from None

    def _listed(self, name: str, connection: ConnectionSettings) -> Listed:
        engine, identity = self._describe(connection.url.get_secret_value())
        info = ConnectionInfo(
            id=name,
            engine=engine.id,
            label=engine.label,
            noun=engine.noun,
            runs_statements=engine.runs_statements,
            workflows=tuple(
                t.name for t in (*ASKABLE, CHECKUP, REVIEW) if engine.runs_statements or not t.sends_statements
            ),
            masked=connection.withholds,
            has_knowledge=connection.knowledge is not None,
        )
        ref = ConnectionRef(id=name, identity=identity)
        may_time = connection.explain_analyze and bool(engine.times_plans)
        return Listed(ref, engine, info, connection.policy, connection.roles, info.has_knowledge, may_time)
