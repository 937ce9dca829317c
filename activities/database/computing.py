"""A statement over a run's stored results, and the facts that it inherits from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from agent.claims.table import tables_of
from agent.claims.types import Cited
from agent.records.results import Result
from agent.sql.facts import Condition, OutputColumn, RowLimit, StatementFacts, unparsed
from providers import computing
from providers.core.errors import Refused
from providers.sql.parsing import Parser
from runtime.store.steps import StepStore
from runtime.stored import StoredStep

_UNSTATED = Condition(names="", operator="")
"""Stands for a source's own choice of rows, which no sentence about the computation can restate."""


@dataclass(frozen=True)
class Source:
    result: Result
    sql: str | None
    facts: StatementFacts
    is_list: bool

    @property
    def is_cut(self) -> bool:
        """A read of our own says in its note that it is partial."""
        return self.facts.is_cut or self.is_list or (self.sql is None and bool(self.result.note))

    def uneven(self, *, is_folded: bool) -> set[str]:
        """The fields whose values, or whose sums and means, are not those of a table's own rows."""
        table = tables_of(Cited(self.result, self.sql, self.facts), "")[0]
        odd = (m.field for m in table.measures if m.per or (is_folded and table.may_miscount(m)))
        return {*self.facts.uneven, *odd}


async def load_sources(steps: StepStore, scope: str, keys: Mapping[str, str]) -> dict[str, Source]:
    sources = {}
    for name, key in keys.items():
        step = await steps.get(scope, key, StoredStep)
        if step is None or step.result is None:
            raise Refused("RESULT_RELEASED", f"The rows of {name} are not held. Read them again.")
        width = len(step.result.fields)
        facts = step.facts or (unparsed(width) if step.sql else StatementFacts((OutputColumn(),) * width))
        sources[name] = Source(step.result, step.sql, facts, bool(step.total_rows))
    return sources


async def computed_facts(parser: Parser, sql: str, result: Result, sources: Mapping[str, Source]) -> StatementFacts:
    """A constant stays a constant, and a cut or filtered result stays so, through any computation."""
    columns = {name: dict(zip(s.result.fields, s.facts.columns, strict=True)) for name, s in sources.items()}
    own = await parser.facts(sql, computing.DIALECT, result, columns)
    every = [own, *(source.facts for source in sources.values())]
    inner = (limit for facts in every[1:] for limit in facts.limits if not limit.is_outermost)
    cut = (RowLimit(None, None, is_outermost=False) for source in sources.values() if source.is_cut)
    # Columns are not traced to their sources, so one that is named anywhere marks them all.
    marked = {field for source in sources.values() for field in source.uneven(is_folded=own.aggregates)}
    has_subtotals = any(facts.has_subtotals for facts in every[1:])
    is_uneven = has_subtotals or any(field.lower() in sql.lower() for field in marked)
    return replace(
        own,
        uneven=tuple(field for field in result.fields if is_uneven or field in (*own.uneven, *marked)),
        has_subtotals=own.has_subtotals or has_subtotals,
        filters=tuple(value for facts in every for value in facts.filters),
        conditions=(*(condition for facts in every for condition in facts.conditions), *[_UNSTATED] * is_uneven),
        limits=(*own.limits, *inner, *cut),
        is_cut=own.is_cut or any(source.is_cut for source in sources.values()),
        has_having=any(facts.has_having for facts in every),
        has_arithmetic=any(facts.has_arithmetic for facts in every),
        merges_rows=any(facts.merges_rows for facts in every),
        repeats_rows=any(facts.repeats_rows for facts in every),
    )
