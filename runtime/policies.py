"""Carries the masks and table rules of configured connections over to another that reaches the same database."""

from collections.abc import Callable, Mapping

from runtime.errors import SetupError
from runtime.settings import ConnectionSettings

Overlap = Callable[[str, str], str | None]
"""Whether two URLs reach the `same` database, or `shared-files`. Handed in, because only providers can tell."""


def reaching(url: str, configured: Mapping[str, ConnectionSettings], overlap: Overlap) -> dict[str, ConnectionSettings]:
    """The configured connections to that database. Raises `SetupError` if the URL reaches part of a masked one."""
    found = {name: overlap(url, other.url.get_secret_value()) for name, other in configured.items()}
    for name, how in found.items():
        if how == "shared-files" and configured[name].withholds:
            raise SetupError(
                f'That path shares files with the connection "{name}", which hides some of them; ask {name}.'
            )
    return {name: configured[name] for name, how in found.items() if how == "same"}


def under_policies(connection: ConnectionSettings, *others: ConnectionSettings) -> ConnectionSettings:
    """The connection, also withholding whatever one of the others does."""
    every = (connection, *others)
    allowed = [one.allow_tables for one in every if one.allow_tables is not None]
    policy = {
        "mask": tuple(dict.fromkeys(column for one in every for column in one.mask)),
        "deny_tables": tuple(dict.fromkeys(table for one in every for table in one.deny_tables)),
        "allow_tables": tuple(t for t in allowed[0] if all(t in tables for tables in allowed)) if allowed else None,
        "show_query_literals": all(one.show_query_literals for one in every),
    }
    return connection.model_copy(update=policy)
