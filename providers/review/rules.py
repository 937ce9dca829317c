"""What an engine adds to a review. Its `Habits.own_rules` names one record, which only the parser's child imports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlglot import exp

from providers.review.case import Finding

if TYPE_CHECKING:
    from providers.review.block import Block

Check = Callable[["Block"], Iterator[Finding]]


@dataclass(frozen=True)
class Rules:
    """With none, each form that is the engine's own leaves the statement unreviewed."""

    standardise: Callable[[exp.Query], None] = lambda tree: None
    """Turns the engine's own forms into standard ones, before names are resolved. `meta` keeps what they were."""
    restore: Callable[[exp.Expr], exp.Expr] = lambda node: node
    """Turns them back, in a copy of any part of the tree, so that a probe means what the statement does."""
    expands_aliases: bool = False
    """Whether `standardise` has put each alias's expression in the places that use it."""
    checks: tuple[Check, ...] = ()
    """Run before the shared checks, on the blocks of the statement and of its views."""
    without: tuple[Check, ...] = ()
    """The shared checks for mistakes that this engine does not make."""
