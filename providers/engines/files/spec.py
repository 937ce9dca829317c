"""Tabular files are read by DuckDB, so they share its spec apart from how they are recognised and opened."""

from dataclasses import replace

from providers.engines.duckdb.spec import SPEC as DUCKDB
from providers.engines.files.folders import format_of

SPEC = replace(
    DUCKDB,
    engine=DUCKDB.engine.model_copy(update={"loads_copy": True}),
    schemes=("file",),
    executor="providers.engines.files.executor:FilesExecutor",
    checkup="providers.checkup.sources:NONE",
    recognises=lambda path, head: path.is_dir() or format_of(path) is not None,
)
