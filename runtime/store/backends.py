"""The two places a store can live. Both take the same SQL, with `?` for each parameter."""

import asyncio
import itertools
import re
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qsl

from agent.connection_strings import blamed
from runtime.errors import SetupError
from runtime.interpreter import hiding

Row = Sequence[Any]


class StoreUnavailable(Exception):
    """The store did not answer. It holds no text of the driver's, because exceptions land in history."""


class Backend(Protocol):
    async def execute(self, sql: str, *parameters: object) -> Sequence[Row]:
        """Runs one statement in its own transaction."""

    async def script(self, statements: Sequence[str]) -> None:
        """Runs the statements in one transaction, one writer at a time. `BYTES` stands for the binary type."""

    async def has_table(self, name: str) -> bool: ...

    async def close(self) -> None: ...


class SqliteBackend:
    def __init__(self, path: Path) -> None:
        with hiding("pandas", "numpy"):  # half a second, where they are installed
            import sqlite_utils

        path.touch(mode=0o600)
        connection = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        self._database = sqlite_utils.Database(connection, execute_plugins=False)
        self._connection, self._path = connection, path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        try:
            self._database.enable_wal()
            # A step's lock must be on disk before its statement is sent, or a power cut could send it twice.
            self._database.execute("PRAGMA synchronous = FULL")
            self._database.execute("PRAGMA secure_delete = FAST")
        except sqlite3.DatabaseError as error:
            raise SetupError(f"The step store {path} cannot be opened ({error}); restore it from a backup.") from None

    async def execute(self, sql: str, *parameters: object) -> Sequence[Row]:
        def run() -> Sequence[Row]:
            return self._connection.execute(sql, parameters).fetchall()

        try:
            return await asyncio.wrap_future(self._thread.submit(run))
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from None

    async def script(self, statements: Sequence[str]) -> None:
        def run() -> None:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                for statement in statements:
                    self._connection.execute(statement.replace("BYTES", "BLOB"))

        try:
            await asyncio.wrap_future(self._thread.submit(run))
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from None

    def _failure(self, error: sqlite3.DatabaseError) -> Exception:
        if type(error) is sqlite3.DatabaseError:
            return SetupError(f"The step store {self._path} is damaged; restore it from a backup.")
        return StoreUnavailable(error.sqlite_errorname) if isinstance(error, sqlite3.OperationalError) else error

    async def has_table(self, name: str) -> bool:
        return bool(await self.execute("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name))

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._database.close))
        self._thread.shutdown()


class PostgresBackend:
    _MIGRATION_LOCK = 0x6462736C
    _SCRIPT_S = 600

    def __init__(self, pool: Any) -> None:
        import asyncpg

        self._pool = pool
        self._outages = (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError, asyncpg.PostgresError)

    @classmethod
    async def connect(cls, url: str) -> "PostgresBackend":
        import asyncpg

        async def make_durable(connection: Any) -> None:
            """Commits synchronously: if a crash undid a step's lock, its statement could be sent twice."""
            if await connection.fetchval("SHOW synchronous_commit") == "off":
                await connection.execute("SET synchronous_commit = on")

        async def keep_session(connection: Any) -> None:
            """The driver's own reset costs a round trip for each statement, and would undo `make_durable`."""

        try:
            limits = {"min_size": 1, "max_size": 8, "timeout": 5, "command_timeout": 10}
            return cls(await asyncpg.create_pool(url, **limits, init=make_durable, reset=keep_session))
        except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            is_other = isinstance(error, OSError) or (getattr(error, "sqlstate", None) or "").startswith(("28", "3D"))
            option = not is_other and blamed(dict(parse_qsl(url.partition("?")[2])), str(error))
            advice = f'correct or remove the option "{option}" in store.url' if option else "check store.url"
            raise SetupError(
                f"The step store did not accept a connection ({type(error).__name__}); {advice}."
            ) from None

    async def execute(self, sql: str, *parameters: object) -> Sequence[Row]:
        try:
            async with self._pool.acquire(timeout=10) as connection:
                rows: Sequence[Row] = await connection.fetch(_numbered(sql), *parameters)
        except self._outages as error:
            raise StoreUnavailable(type(error).__name__) from None
        return rows

    async def script(self, statements: Sequence[str]) -> None:
        try:
            async with self._pool.acquire() as connection, connection.transaction():
                for statement in (f"SELECT pg_advisory_xact_lock({self._MIGRATION_LOCK})", *statements):
                    await connection.execute(statement.replace("BYTES", "BYTEA"), timeout=self._SCRIPT_S)
        except self._outages as error:
            raise StoreUnavailable(type(error).__name__) from None

    async def has_table(self, name: str) -> bool:
        return bool((await self.execute("SELECT to_regclass(?::text) IS NOT NULL", name))[0][0])

    async def close(self) -> None:
        self._pool.terminate()


@cache
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
