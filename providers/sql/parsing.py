"""The one place where SQL is parsed, with sqlglot. Short hostile text can keep it busy, so it runs in a child."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from agent.records.results import Result
from agent.sql.facts import ResultColumns, StatementFacts, unparsed
from agent.sql.scanner import Lexicon
from providers.core.errors import StatementFailed
from providers.core.isolation import ChildPool
from providers.sql.dialect import Dialect

if TYPE_CHECKING:
    from sqlglot import exp

Value = TypeVar("Value")

_CHILDREN = 2
_PARSE_CPU_SECONDS = 2.0
_STUCK_MS = 60_000


class Parser:
    """Has children of its own, and limits a parse by its processor time, so load never makes a statement unreadable."""

    def __init__(self) -> None:
        self._children = ChildPool(_CHILDREN)
        self._turns = asyncio.Semaphore(_CHILDREN)
        self._warming: dict[str, asyncio.Task[StatementFacts]] = {}

    def warm(self, dialect: Dialect) -> None:
        """Starts a child in the background, so that the first statement does not wait for sqlglot's import."""
        if dialect.parser not in self._warming:
            self._warming[dialect.parser] = asyncio.create_task(self.facts("SELECT 1", dialect, Result(("n",), ())))

    async def facts(
        self, sql: str, dialect: Dialect, result: Result, results: ResultColumns | None = None, rows: int | None = None
    ) -> StatementFacts:
        """The facts of the statement that gave `result`. Raises nothing: what cannot be parsed is `unparsed`."""
        try:
            arguments = (sql, dialect.parser, dialect.lexicon, result.fields, rows or len(result.rows), results)
            return await self.call(
                dialect.parser, _facts_of, *arguments, result.rows[0] if len(result.rows) == 1 else ()
            )
        except StatementFailed:
            return unparsed(len(result.fields))

    async def call(self, parser: str, function: Callable[..., Value], *arguments: object) -> Value:
        """Runs a module-level function that parses. Raises `StatementFailed` if it takes too much processor time."""
        async with self._turns:
            return await self._children.call(_STUCK_MS, _in_time, parser, function, arguments)

    async def close(self) -> None:
        for task in self._warming.values():
            task.cancel()
        await asyncio.gather(*self._warming.values(), return_exceptions=True)
        await self._children.close()


def _in_time(parser: str, function: Callable[..., Value], arguments: Sequence[object]) -> Value:
    statements_in("", parser)  # imports the dialect before the clock starts
    signal.setitimer(signal.ITIMER_VIRTUAL, _PARSE_CPU_SECONDS)  # the signal ends this process
    try:
        return function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _facts_of(
    sql: str,
    parser: str,
    lexicon: Lexicon,
    fields: Sequence[str],
    row_count: int,
    results: ResultColumns | None,
    only_row: Sequence[object],
) -> StatementFacts:
    from providers.sql.facts import facts_of

    return facts_of(sql, parser, lexicon, fields, row_count, results, only_row)


def statements_in(sql: str, dialect: str) -> "list[exp.Expr]":
    """Empty for text that cannot be parsed."""
    import sqlglot

    try:
        parsed = sqlglot.parse(sql, read=dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return []
    return [tree for tree in parsed if tree is not None and not isinstance(tree, sqlglot.exp.Semicolon)]


def query_in(sql: str, dialect: str) -> "exp.Expr | None":
    """None unless the text reads as one query."""
    from sqlglot import exp

    trees = statements_in(sql, dialect)
    changes = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into, exp.Lock, exp.Command, exp.Copy)
    is_one = len(trees) == 1 and isinstance(trees[0], exp.Query | exp.Values) and trees[0].find(*changes) is None
    return trees[0] if is_one else None


def is_query(sql: str, dialect: str) -> bool:
    """sqlglot is a poor judge, so this only ever marks a draft."""
    return query_in(sql, dialect) is not None


def named_tables(sql: str, dialect: str) -> tuple[tuple[str, ...], ...]:
    """Prefers a miss to a false alarm: text that cannot be parsed names nothing."""
    return tuple(dict.fromkeys(parts for tree in statements_in(sql, dialect) for parts in tables_in(tree)))


def tables_in(tree: "exp.Expr") -> tuple[tuple[str, ...], ...]:
    from sqlglot import exp

    own = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    named = (table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier))
    stored = (table for table in named if table.db or table.name.lower() not in own)
    return tuple(dict.fromkeys(tuple(part.name for part in table.parts) for table in stored))
