"""The databases a run can name: those configured, and those the local command line was pointed at."""

import hashlib
import json
import re

from pydantic import SecretStr, field_serializer

from runtime.clock import now_ms
from runtime.policies import Overlap, reaching, under_policies
from runtime.settings import ConnectionSettings, Settings
from runtime.store.steps import SHARED, StepStore


class StoredConnection(ConnectionSettings):
    @field_serializer("url")
    def _in_the_clear(self, url: SecretStr) -> str:
        return url.get_secret_value()


class Connections:
    def __init__(self, settings: Settings, steps: StepStore) -> None:
        self._settings, self._steps = settings, steps

    async def find(self, connection_id: str, role: str) -> ConnectionSettings | None:
        configured = self._settings.connections.get(connection_id)
        found = configured or await self._steps.get(SHARED, f"connection/{connection_id}", StoredConnection)
        return found if found and role in found.roles else None

    def policed(self, connection_id: str, connection: ConnectionSettings, overlap: Overlap) -> ConnectionSettings:
        """A connection that the command line named keeps every policy that this server has for its database."""
        if connection_id in self._settings.connections:
            return connection
        configured = self._settings.connections.items()
        stricter = {name: other for name, other in configured if other.withholds or connection.show_query_literals}
        same = reaching(connection.url.get_secret_value(), stricter, overlap)
        return under_policies(connection, *same.values())

    async def add(self, name: str, identity: str, connection: ConnectionSettings) -> str:
        """Keeps the settings encrypted, for admins only. A new password leaves the id unchanged."""
        if known := next((key for key, own in self._settings.connections.items() if own == connection), None):
            return known
        stored = connection.revealed() | {"roles": ["admin"]}
        digest = hashlib.sha256(json.dumps(stored | {"url": identity}, sort_keys=True).encode()).hexdigest()
        connection_id = f"{re.sub(r'[^A-Za-z0-9_]+', '-', name).strip('-')[:40] or 'database'}-{digest[:8]}"
        expires_at_ms = now_ms() + self._settings.retention.history * 1000
        await self._steps.put(
            SHARED, f"connection/{connection_id}", StoredConnection.model_validate(stored), expires_at_ms
        )
        return connection_id
