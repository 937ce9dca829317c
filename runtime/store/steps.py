"""What steps produced, by run and step. Claims here are what keep a statement from running twice."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from runtime.clock import now_ms
from runtime.store.backends import Backend
from runtime.store.sealing import Sealer

Payload = dict[str, Any]

SHARED = "shared"
"""The scope of what belongs to no run."""
LIVE_PROSE = "live"
"""The key of a run's prose in the writing: `{"turn": str, "text": str}`, where `turn` differs for each attempt."""

_UNEXPIRED = "(expires_at_ms IS NULL OR expires_at_ms > ?)"


@dataclass(frozen=True)
class Claim:
    """`won`: execute and settle. Otherwise another attempt settled `payload`, or holds it until `held_until_ms`."""

    won: bool
    payload: Payload | None = None
    held_until_ms: int = 0


class StepStore:
    """A scope is a run's id or `SHARED`. A payload's `shown` is the text a model is given for that step."""

    def __init__(self, backend: Backend, sealer: Sealer) -> None:
        self._backend, self._sealer = backend, sealer

    async def claim(self, scope: str, key: str, held_until_ms: int) -> Claim:
        insert = "INSERT INTO steps (scope, key, held_until_ms) VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
        if await self._backend.execute(insert, scope, key, held_until_ms):
            return Claim(won=True)
        select = "SELECT payload, held_until_ms FROM steps WHERE scope = ? AND key = ?"
        for sealed, held in await self._backend.execute(select, scope, key):
            return Claim(False, self._opened(sealed, scope, key) if sealed else None, held or 0)
        return Claim(won=False)

    async def settle(self, scope: str, key: str, payload: Payload) -> Payload:
        """Stores the payload unless one is there already, and returns the one that stands."""
        upsert = """INSERT INTO steps (scope, key, payload) VALUES (?, ?, ?) ON CONFLICT (scope, key)
            DO UPDATE SET payload = excluded.payload WHERE steps.payload IS NULL RETURNING 1"""
        if await self._backend.execute(upsert, scope, key, self._sealed(payload, scope, key)):
            return payload
        return await self.get(scope, key) or payload

    async def put(self, scope: str, key: str, payload: Payload, expires_at_ms: int | None = None) -> None:
        upsert = """INSERT INTO steps (scope, key, payload, expires_at_ms) VALUES (?, ?, ?, ?) ON CONFLICT (scope, key)
            DO UPDATE SET payload = excluded.payload, expires_at_ms = excluded.expires_at_ms"""
        await self._backend.execute(upsert, scope, key, self._sealed(payload, scope, key), expires_at_ms)

    async def get(self, scope: str, key: str) -> Payload | None:
        select = f"SELECT payload FROM steps WHERE scope = ? AND key = ? AND payload IS NOT NULL AND {_UNEXPIRED}"
        rows = await self._backend.execute(select, scope, key, now_ms())
        return self._opened(rows[0][0], scope, key) if rows else None

    async def starting_with(self, scope: str, prefix: str) -> dict[str, Payload]:
        """In key order. The prefix is ours, and holds no LIKE wildcard."""
        select = (
            f"SELECT key, payload FROM steps WHERE scope = ? AND key LIKE ? AND payload IS NOT NULL AND {_UNEXPIRED}"
        )
        rows = await self._backend.execute(select, scope, f"{prefix}%", now_ms())
        return {key: self._opened(sealed, scope, key) for key, sealed in sorted(map(tuple, rows))}

    async def across(self, scopes: Collection[str], key: str) -> dict[str, Payload]:
        """One key of many scopes, in one round trip."""
        marks = ", ".join("?" * len(scopes))
        select = f"SELECT scope, payload FROM steps WHERE key = ? AND payload IS NOT NULL AND scope IN ({marks})"
        rows = await self._backend.execute(select, key, *scopes) if scopes else []
        return {scope: self._opened(sealed, scope, key) for scope, sealed in rows}

    async def expire(self, scope: str, at_ms: int) -> None:
        await self._backend.execute("UPDATE steps SET expires_at_ms = ? WHERE scope = ?", at_ms, scope)

    async def sweep(self, claims_kept_ms: int) -> None:
        """Deletes expired payloads. Their empty claims stay while a Reset could still ask for the step again."""
        now = now_ms()
        await self._backend.execute(
            "UPDATE steps SET payload = NULL WHERE expires_at_ms <= ? AND payload IS NOT NULL", now
        )
        await self._backend.execute("DELETE FROM steps WHERE expires_at_ms <= ?", now - claims_kept_ms)

    async def erase(self, scope: str) -> None:
        await self._backend.execute("DELETE FROM steps WHERE scope = ?", scope)

    def _sealed(self, payload: Payload, scope: str, key: str) -> bytes:
        return self._sealer.seal(json.dumps(payload, separators=(",", ":")).encode(), f"{scope}/{key}")

    def _opened(self, sealed: bytes, scope: str, key: str) -> Payload:
        payload: Payload = json.loads(self._sealer.open(sealed, f"{scope}/{key}"))
        return payload
