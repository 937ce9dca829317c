"""Keeps masked columns and hidden tables inside the database."""

from dataclasses import dataclass

from agent.engine import Engine
from providers.base import Provider
from providers.errors import Unreachable
from providers.isolation import ChildPool


@dataclass(frozen=True)
class Policy:
    mask: tuple[str, ...] = ()
    allow_tables: tuple[str, ...] | None = None
    deny_tables: tuple[str, ...] = ()


def restricted(provider: Provider, policy: Policy, engine: Engine, children: ChildPool) -> Provider:
    if not policy.mask and policy.allow_tables is None and not policy.deny_tables:
        return provider
    raise Unreachable("This connection's mask or table list cannot be enforced, so it is not used.")
