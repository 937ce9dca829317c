"""What code outside `providers` may know about an engine. Every capability is declared once, here."""

from agent.records.frozen import Frozen
from agent.sql.scanner import Lexicon


class Noun(Frozen):
    singular: str = "table"
    plural: str = "tables"


class Engine(Frozen):
    id: str
    """Also the tag of a fenced statement, and the `dialect` of a drafted one."""
    label: str
    system: str | None = None
    """OpenTelemetry's name for it, where that is not the label in lower case."""
    runs_statements: bool = True
    """False where no model-written statement is ever sent."""
    language: str = "SQL"
    """What a drafted statement is written in, as a model is told."""
    lexicon: Lexicon | None = None
    """How its server cuts SQL into tokens. None for another language, and in a run that 0.1.0 began."""
    fence_tags: tuple[str, ...] = ("sql",)
    """Other tags that mark a fenced block as a statement for this engine."""
    statement_openers: tuple[str, ...] = ()
    """Where the language is not SQL: how an unfenced statement begins."""
    index_statement: str = ""
    read_statement: str = ""
    """Where the language is not SQL: patterns for one statement that creates an index, and for one that reads."""
    noun: Noun = Noun()
    derived_inventory: bool = False
    """True when the inventory's entries are groupings we derived, which no statement can name."""
    date_literal: str | None = None
    """How a day `{}` is written, where a plain string cannot be compared with a date."""
    times_plans: bool | None = None
    """Whether it can run a statement to give its plan's real rows and times."""
    loads_copy: bool | None = None
    """Whether opening it first loads a working copy, which can take minutes."""
    case_sensitive_names: bool = False
    advice: str = ""
    """One short sentence on the dialect's traps, for the model."""
