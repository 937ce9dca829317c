"""What history says of an engine's error. Engines quote row values in every way, so none of their text is kept."""

import re

from agent.records.reads import DatabaseError
from agent.run.fence import fence, one_line
from providers.core.errors import StatementFailed, TimedOut
from runtime.stored import StoredStep

_MISSING = "(?:does not|doesn't) exist|not found"
# The first whose pattern is found in the error's first line wins.
_KINDS = (
    ("CONNECTION_LOST", "connection was lost", "The connection was lost while it ran."),
    (
        "UNKNOWN_FUNCTION",
        r"unknown function|not a recognized.*function|^function .* does not exist|for routine",
        "No such function.",
    ),
    ("PERMISSION_DENIED", "permission|denied|not authorized|privilege", "The login may not read that."),
    ("BAD_VALUE", "conver|invalid input|out of range|overflow|by zero|malformed", "A value could not be worked out."),
    ("SYNTAX_ERROR", "syntax|parser error|incomplete input", "The engine could not parse the statement."),
    ("AMBIGUOUS_NAME", "ambiguous", "A name could mean several things."),
    ("BAD_GROUPING", "group by|aggregate", "A column is neither grouped nor aggregated as it must be."),
    ("UNKNOWN_COLUMN", f"(?:no such|unknown|invalid) column|column.*(?:{_MISSING})|have a column", "No such column."),
    ("UNKNOWN_FUNCTION", f"no (?:such )?function|(?:function|operator).*(?:{_MISSING})", "No such function."),
    ("UNKNOWN_TABLE", f"no such table|invalid object|(?:table|relation).*(?:{_MISSING})", "No such table."),
)


def failed_step(error: StatementFailed, elapsed_ms: int, hint: str = "") -> StoredStep:
    outcome = DatabaseError(message=recorded(error), elapsed_ms=elapsed_ms, unsent=error.unsent or None)
    return StoredStep(outcome=outcome, shown=fence(f"{error}\n{one_line(hint)}".rstrip()), engine_message=str(error))


def is_about_a_column(error: StatementFailed) -> bool:
    return recorded(error).endswith(("(UNKNOWN_COLUMN).", "(AMBIGUOUS_NAME)."))


def recorded(error: StatementFailed) -> str:
    """A code and a sentence of ours."""
    if isinstance(error, TimedOut):
        return str(error)
    line = str(error).strip().partition("\n")[0].lower()
    found = (f"{sentence[:-1]} ({code})." for code, pattern, sentence in _KINDS if re.search(pattern, line))
    return next(found, "The engine rejected it (ENGINE_ERROR).")
