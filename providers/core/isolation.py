"""Warm child processes for work that cannot be trusted to stop or to stay small: embedded engines and SQL parsing."""

import asyncio
import contextlib
import pickle
import struct
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from providers.core.errors import StatementFailed, TimedOut

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

MEMORY_CAP_BYTES = 768 * 1024 * 1024
_FRAME = struct.Struct("!Q")
# -I keeps the working directory off the child's path, where a user's own `agent` or `api` folder would shadow ours.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[2:]; from providers.core.child import serve; serve(int(sys.argv[1]))"


class ChildPool:
    """Runs module-level functions in children that are killed on a timeout or a cancellation."""

    def __init__(self, size: int, warm: int = 4) -> None:
        self._slots = asyncio.Semaphore(size)
        self._warm = warm
        self._idle: list[asyncio.subprocess.Process] = []

    async def call(
        self, timeout_ms: int, function: Callable[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        """The function's value, or the `ProviderError` it raised."""
        try:
            async with asyncio.timeout(timeout_ms / 1000), self._slots:
                succeeded, value = await self._exchange(pickle.dumps((function, args, kwargs)))
        except TimeoutError:
            raise TimedOut from None
        if not succeeded:
            raise cast(Exception, value)
        return cast(Value, value)

    async def _exchange(self, request: bytes) -> tuple[bool, object]:
        child = await self._child()
        assert child.stdin and child.stdout
        reusable = False
        try:
            child.stdin.write(_FRAME.pack(len(request)) + request)
            await child.stdin.drain()
            (length,) = _FRAME.unpack(await child.stdout.readexactly(_FRAME.size))
            succeeded, value, reusable = pickle.loads(await child.stdout.readexactly(length))
            return succeeded, value
        except (asyncio.IncompleteReadError, ConnectionError):
            raise StatementFailed("The engine stopped, most likely out of memory. Ask for less at once.") from None
        finally:
            if reusable and len(self._idle) < self._warm:
                self._idle.append(child)
            else:
                await _end(child)

    async def start_one(self) -> None:
        """So that the first call does not wait for Python to start."""
        self._idle.append(await self._child())

    async def _child(self) -> asyncio.subprocess.Process:
        while self._idle:
            if (child := self._idle.pop()).returncode is None:
                return child
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-c", _BOOTSTRAP, str(MEMORY_CAP_BYTES), *filter(None, sys.path)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )

    async def close(self) -> None:
        while self._idle:
            await _end(self._idle.pop())


async def _end(child: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        child.kill()
    await child.communicate()
