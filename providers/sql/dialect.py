"""All that shared code knows about an engine's SQL."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from agent.catalog.tables import Column
from agent.sql.scanner import Lexicon


@dataclass(frozen=True)
class Habits:
    """Where an engine gives an answer that another would refuse, and what a review needs to measure it.

    By default an engine is strict, and keeps no promise that would spare a probe."""

    as_number: str
    """Text `{0}` as a number, or null where it holds none. It never fails."""
    any_order: str = ""
    """What a window holds when the order of its rows does not matter."""
    enforces_references: bool = False
    """Whether a foreign key always finds its row."""
    loose_types: bool = False
    """A column's type is a hint: dates are text, a decimal may be an integer, and text can be compared with 5."""
    loose_groups: bool = False
    """A column that is not grouped takes the value of any row of its group."""
    follows_extreme: bool = False
    """Beside a lone min or max, such a column takes the value of that row."""
    takes_first_row: bool = False
    """A subquery that stands for one value may give several, and the first is used."""
    quoted_strings: bool = False
    """A quoted name that no column has is a string."""
    views_read_as_owner: bool = False
    """Row security on a table need not apply through a view, so the catalog says of each view whether it does."""
    whole_means: bool = False
    """The mean of integers is an integer."""
    one: str = "1.0"
    """What to multiply an integer by, so that its quotient keeps the fraction."""
    lowers_names: bool = False
    """A bare name is read in lower case, and names must then match exactly."""
    indexes_share_names: bool = False
    """An index's name must differ from all those in its schema, and not only from those on its table."""
    plain_functions: str = ""
    """A pattern for functions that give one exact value for each row. Any other that the parser does not know, in a
    place where it could fold rows or make them, leaves its statement unreviewed."""
    own_rules: str = ""
    """The engine's own review `Rules`, as `module:name`."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Only the spellings that most engines share have a default. Each `{}` stands for an expression."""

    parser: str
    """sqlglot's name for the dialect."""
    lexicon: Lexicon
    as_text: str
    """Any value as text, compared by its exact spelling."""
    as_shown: Mapping[str, str]
    """For the types whose cast to text differs from what a row shows: a pattern for the type, and an expression."""
    nine_digits: str
    """Whether text holds a run of nine digits."""
    literal: Callable[[str], str]
    comparable: Callable[[Column], bool]
    """Whether a column's type has the equality that DISTINCT needs."""
    present: str = "{} IS NOT NULL"
    """Whether a value is not null."""
    length: str = "length({})"
    count: str = "count"
    """The name of the aggregate that counts past 2^31."""
    first_rows: str = "SELECT {body} LIMIT {count}"
    """A query for the first `{count}` rows, where `{body}` is all that follows SELECT."""
    own_catalogs: str
    """A pattern for the lower-case, dot-joined names of the engine's own tables."""
    statement_logs: str
    """A pattern for the names of the engine's own tables that hold other sessions' statements. Empty if it has none."""
    habits: Habits


def standard_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
