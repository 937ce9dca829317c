"""Which reads a checkup of an engine makes."""

import pkgutil
from collections.abc import Sequence

from agent.records.reads import CheckRead
from providers.checkup.common import CONNECTIONS
from providers.checkup.rules import Source
from providers.core.spec import EngineSpec

NONE: tuple[Source, ...] = ()
"""For an engine that has only its tables' values to check."""
_TABLES_A_READ = 12


def sources_of(spec: EngineSpec) -> tuple[Source, ...]:
    return tuple(pkgutil.resolve_name(spec.checkup)) if spec.checkup else (CONNECTIONS,)


def reads_of(spec: EngineSpec, tables: Sequence[str], *, deep: bool) -> tuple[CheckRead, ...]:
    step = 1 if deep or spec.engine.loads_copy else _TABLES_A_READ  # the tables of one read share its time limit
    return (
        *(CheckRead(source=source.id, subject=source.subject) for source in sources_of(spec)),
        *(
            CheckRead(source="values", subject="the tables' values", tables=tuple(tables[at : at + step]), deep=deep)
            for at in range(0, len(tables), step)
        ),
    )
