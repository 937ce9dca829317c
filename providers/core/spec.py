"""The one record that describes an engine. Each engine's `spec.py` holds one as `SPEC`, and imports no driver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agent.records.engine import Engine
from providers.core.spellings import Spellings
from providers.masking.traits import Traits
from providers.sql.dialect import Dialect

ASYNC = "providers.core.executors:Pool"
THREAD = "providers.core.executors:ThreadPool"
CHILD = "providers.core.executors:ChildExecutor"


@dataclass(frozen=True, kw_only=True)
class EngineSpec:
    engine: Engine
    """The part that rests in a run's history, and all that `agent/` and `api/` know."""
    dialect: Dialect | None
    """None where the language is not SQL."""
    schemes: tuple[str, ...]
    """The URL schemes that mean this engine, the usual one first. A suffix such as `+asyncpg` is ignored."""
    driver: str
    """The `Driver`, as `module:class`. It is imported when a database is first opened."""
    executor: str
    """Where the driver runs: `ASYNC`, `THREAD`, `CHILD`, or the `module:class` of the engine's own `Executor`."""
    masking: Traits
    """How a masked value could be reached: `SqlTraits` for an engine that takes SQL."""
    checkup: str = ""
    """Its tuple of `Source` records, as `module:name`. Without one, a checkup looks only at connections and values."""
    requires: str = ""
    """The module of a client library that comes with the extra named after the engine's id."""
    package: str = ""
    """What to `pip install` for that module, where the two names differ."""
    spellings: Spellings = field(default_factory=Spellings)
    """How its clients write a connection string."""
    systems: Mapping[str, str] = field(default_factory=dict)
    """OpenTelemetry's `db.system.name` for each scheme, where that is not the label in lower case."""
    identity_options: tuple[str, ...] = ("host", "port", "dbname", "database", "db", "user")
    """The URL options that change which database is reached, or as whom. Changing them disowns open runs."""
    recognises: Callable[[Path, bytes], bool] | None = None
    """For an engine that reads files: whether this path, which begins with these 16 bytes, is one of its own."""
    over_results: str = ""
    """For the one engine that serves `compute`: the module that is its `Computer`."""

    def __post_init__(self) -> None:
        if self.dialect:  # workflow code sees only `engine`, and must cut text as this server does
            object.__setattr__(self, "engine", self.engine.model_copy(update={"lexicon": self.dialect.lexicon}))

    @property
    def is_file(self) -> bool:
        return self.recognises is not None
