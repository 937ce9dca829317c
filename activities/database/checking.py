"""Reads one source of a checkup, and applies its rules."""

import fnmatch
from collections.abc import Sequence
from dataclasses import replace

from activities.database.allowance import Allowance
from activities.database.databases import Database
from agent.records.findings import SEVERITIES, Checked, CheckupFinding, Sighting, listed
from agent.records.reads import CheckRead
from agent.records.results import Limits, Result, exact_cell
from agent.sql.literals import reading_without_literals
from providers.checkup import values
from providers.checkup.rules import Record, Rule
from providers.checkup.sources import sources_of
from providers.checkup.statements import with_helpful_indexes
from providers.core.errors import ReadingUnavailable, Refused, StatementFailed
from providers.core.profiles import read_within

_SAMPLE_ROWS, _COPY_ROWS = 10_000, 500_000
_LONGEST_LOCK_MS = 900
_MOST_FINDINGS = 10_000
_SECURED = "cover only the rows that row security shows this login; one that is exempt from it would see the rest"


def rows_to_read(database: Database, *, deep: bool) -> int | None:
    """Reading our own working copy of files burdens nobody."""
    return None if deep else _COPY_ROWS if database.spec.engine.loads_copy else _SAMPLE_ROWS


def light_limits(database: Database, limits: Limits) -> Limits:
    """On a server, a schema change waits for our lock on its table, and all else waits behind it."""
    return limits if database.spec.is_file else replace(limits, timeout_ms=min(limits.timeout_ms, _LONGEST_LOCK_MS))


async def check(database: Database, read: CheckRead, allowance: Allowance) -> tuple[Result, Checked]:
    if read.tables:
        return await _check_values(database, read, allowance)
    if (source := next((one for one in sources_of(database.spec) if one.id == read.source), None)) is None:
        raise ReadingUnavailable("This worker's release does not have that check.")
    records, gap = await database.provider.inspect(source.read, allowance.left())
    if source.lists_statements and database.dialect and records:
        provider, limits = database.provider, allowance.left()
        catalog, estimates = await provider.catalog(limits), await provider.estimates(limits)
        records = await with_helpful_indexes(records, catalog, estimates, database.dialect, database.parser)
    return _judged(database, source.rules, records, gap)


async def _check_values(database: Database, read: CheckRead, allowance: Allowance) -> tuple[Result, Checked]:
    provider = database.provider

    async def counts(sql: str) -> Sequence[int]:
        limits = allowance.left() if read.deep else light_limits(database, allowance.left())
        result = await read_within(provider, sql, limits, database.settings.max_cost)
        return [int(str(cell or 0)) for cell in result.rows[0]]

    catalog, dialect = await provider.catalog(allowance.left()), await provider.exact_dialect(allowance.left())
    examiner = values.Examiner(catalog, dialect, counts, rows_to_read(database, deep=read.deep))
    records, missed = list[Record](), dict[str, list[str]]()
    for table in (table for table in catalog.tables if table.spelling in read.tables):
        if table.row_security:
            missed.setdefault(_SECURED, []).append(table.spelling)
        try:
            async for record in examiner.records(table):
                records.append(record)
        except Refused as refusal:
            missed.setdefault(f"were refused ({refusal.code})", []).append(table.spelling)
        except StatementFailed:
            missed.setdefault("failed, met a lock or ran out of time", []).append(table.spelling)
    gap = " ".join(f"Counts of {listed(tables)} {cause}." for cause, tables in missed.items())
    result, checked = _judged(database, values.RULES, records, gap)
    return result, checked.model_copy(update={"sampled": tuple(examiner.sampled)})


def _judged(database: Database, rules: Sequence[Rule], records: Sequence[Record], gap: str) -> tuple[Result, Checked]:
    """The evidence is each record in which a rule found something, under that rule and its object."""
    seen: dict[str, tuple[Sighting, Record]] = {}
    for rule in rules:
        for record in records:
            if found := rule.find(record):
                finding = CheckupFinding(
                    rule=rule.id,
                    severity=found.severity or rule.severity,
                    object=found.object,
                    why=rule.why,
                    fix=found.fix or None,
                    accepted=_is_accepted(rule.id, found.object, database.settings.accept) or None,
                )
                seen.setdefault(finding.key, (Sighting(text=found.text, finding=finding), record))
    kept = sorted(seen.values(), key=lambda pair: SEVERITIES.index(pair[0].finding.severity))[:_MOST_FINDINGS]
    if len(seen) > len(kept):
        gap = f"{gap} Only {len(kept):,} of {len(seen):,} findings are kept.".strip()
    fields = list(dict.fromkeys(field for _, record in kept for field in record if not field.startswith("_")))
    rows = tuple(
        (one.finding.rule, one.finding.object, *(exact_cell(record.get(field)) for field in fields))
        for one, record in kept
    )
    result = Result(("rule", "object", *fields), rows, note=gap)
    if database.dialect and not database.settings.show_query_literals:
        result = reading_without_literals(result, database.dialect.lexicon)
    return result, Checked(sightings=tuple(one for one, _ in kept), gap=gap)


def _is_accepted(rule: str, name: str, accepted: Sequence[str]) -> bool:
    """Only `*` is special, since names hold brackets."""

    def matches(text: str, pattern: str) -> bool:
        return fnmatch.fnmatchcase(text.lower(), pattern.strip().lower().replace("[", "[[]").replace("?", "[?]"))

    entries = (entry.partition(":") for entry in accepted)
    return any(matches(rule, of_rule) and matches(name, of_name or "*") for of_rule, _, of_name in entries)
