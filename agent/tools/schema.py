"""A tool as a model is offered it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema with nothing but type, properties, required, items, enum and description."""
    reads: bool = False
    """Whether it reaches the database, rather than working on what was read."""
