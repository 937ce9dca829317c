"""PostgreSQL, through asyncpg."""

from providers.postgres.provider import PostgresProvider

__all__ = ["PostgresProvider"]
