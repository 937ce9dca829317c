"""MySQL and MariaDB, through PyMySQL."""

from providers.mysql.provider import MysqlProvider

__all__ = ["MysqlProvider"]
