"""The guard: a look at how the text begins, then SQLite's authorizer, which sees what the statement resolves to."""

import sqlite3

from providers.core.errors import Refused, forbidden_function, not_a_read
from providers.engines.sqlite import text
from providers.sql.tokens import one_statement

# The authorizer is never asked about VACUUM, or about a DROP or REINDEX that finds nothing to work on.
_OPENERS = frozenset({"select", "with", "values", "pragma"})
_FORBIDDEN_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer", "fts5", "optimize", "sqlite_log"})
_DESCRIBING_PRAGMAS = frozenset(
    [
        "table_info",
        "table_xinfo",
        "table_list",
        "index_list",
        "index_info",
        "index_xinfo",
        "foreign_key_list",
        "foreign_key_check",
        "integrity_check",
        "quick_check",
        "collation_list",
        "function_list",
        "module_list",
        "pragma_list",
        "compile_options",
    ]
)
# These set something when given an argument, and only report without one.
_REPORTING_PRAGMAS = frozenset(
    [
        "application_id",
        "auto_vacuum",
        "cache_size",
        "data_version",
        "database_list",
        "encoding",
        "foreign_keys",
        "freelist_count",
        "journal_mode",
        "page_count",
        "page_size",
        "schema_version",
        "synchronous",
        "user_version",
    ]
)


def one_read(sql: str) -> str:
    """The text's one statement, without the semicolons and comments around it."""
    tokens = one_statement(text.tokens(sql))
    statement = sql[tokens[0].start : tokens[-1].end]
    if text.first_word(text.unexplained(statement)) not in _OPENERS:
        raise not_a_read()
    return statement


class Authorizer:
    """Denies all but reading, and remembers why, because SQLite only says "not authorized"."""

    def __init__(self) -> None:
        self.refusal: Refused | None = None

    def __call__(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        refusal = _refusal(action, (first or "").lower(), second)
        self.refusal = self.refusal or refusal
        return sqlite3.SQLITE_DENY if refusal else sqlite3.SQLITE_OK


def _refusal(action: int, first: str, second: str | None) -> Refused | None:
    match action:
        case sqlite3.SQLITE_SELECT | sqlite3.SQLITE_READ | sqlite3.SQLITE_RECURSIVE:
            return None
        case sqlite3.SQLITE_FUNCTION:
            return forbidden_function(name) if (name := str(second).lower()) in _FORBIDDEN_FUNCTIONS else None
        case sqlite3.SQLITE_PRAGMA:
            reads = first in _DESCRIBING_PRAGMAS or (first in _REPORTING_PRAGMAS and second is None)
            return None if reads else not_a_read("This PRAGMA")
        case sqlite3.SQLITE_UPDATE if first == "sqlite_master":
            return None  # asked while a virtual table declares its columns; a real update of it cannot be prepared
    return not_a_read()
