"""SQL Server, through pymssql."""

from providers.mssql.provider import MssqlProvider

__all__ = ["MssqlProvider"]
