"""What the drivers share that keep one blocking link to a server, and the deadline that such a link works to."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from agent.sql.scanner import Token
from providers.core.contract import Target
from providers.core.driver import Reading, SqlDriver, Statement
from providers.core.errors import TimedOut
from providers.core.urls import parse_server


class Timed:
    """Has a deadline for each piece of work."""

    _deadline = 0.0

    def begin(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def allowance(self) -> float:
        """The seconds that the next request may take. Raises `TimedOut` if there are none."""
        if (seconds := self.seconds_left) <= 0:
            raise TimedOut
        return seconds


class Scanned(NamedTuple):
    """A statement that the guard has read."""

    text: str
    tokens: Sequence[Token]

    @classmethod
    def of(cls, sql: str, tokens: Sequence[Token]) -> Self:
        """Without the comments and semicolons around it."""
        return cls(sql[tokens[0].start : tokens[-1].end], tokens)


class _Link(Protocol):
    def begin(self, seconds: float) -> None: ...
    def cancel(self) -> None: ...
    def close(self) -> None: ...


Link = TypeVar("Link", bound=_Link)


class LinkedDriver(SqlDriver[Statement], Generic[Statement, Link]):
    """Its `connect` sets `_link`, which is also what a checkup's sources are given."""

    _link: Link

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._url = parse_server(target.url)
        self._allowed = frozenset(name.lower() for name in target.allow_functions)

    def begin(self, seconds: float) -> None:
        self._link.begin(seconds)

    def cancel(self) -> None:
        self._link.cancel()

    def close(self) -> None:
        self._link.close()

    def inspect(self, read: Callable[[Any], Reading]) -> Reading:
        return read(self._link)
