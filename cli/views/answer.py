"""A finished run's conclusion: the answer first, then what it rests on, then how the run ended."""

import re
from collections.abc import Iterable, Mapping, Sequence

from rich.text import Text

from agent.claims.types import Figure
from agent.records import conclusion as c
from agent.records.events import DriverResolved, ToolCompleted
from agent.records.marks import Remark, unsupported
from agent.records.record import all_of, last_of
from agent.records.words import counted, duration
from api.schemas import ArtifactRows, Problem, RunState
from cli.text import flowed
from cli.views.findings import EVERY_FINDING, Selection, show_findings
from cli.views.page import ALARM, BAD, GOOD, QUIET, TONES, WARNING, Page, sentence
from cli.views.rows import cell_text, show_bars, show_rows, show_table

Results = Mapping[str, ArtifactRows | Problem]

OUTCOME_STYLES = {"answered": GOOD, "unanswered": WARNING, "failed": BAD, "cancelled": WARNING}
MARKS = {"tick": ("✓ ", GOOD), "none": ("• ", ""), "warning": ("✗ ", BAD)}
_ANSWER_ROWS = 40
_EVIDENCE_ROWS = 12


def shows_rows(state: RunState, *, full: bool) -> bool:
    """Whether `show_answer` needs the run's results."""
    return full or state.record.workflow_type != "checkup"


def show_answer(
    state: RunState,
    results: Results,
    *,
    full: bool,
    titled: bool,
    source: str = "",
    selection: Selection = EVERY_FINDING,
) -> None:
    page, record, conclusion = Page(), state.record, state.conclusion
    is_checkup = record.workflow_type == "checkup"  # it reads every table, which is too much for a terminal
    shown = set[str]()
    if titled and not conclusion.review:
        page.heading("Question", f"on {record.connection_id}")
        page.quote(record.objective)
    if conclusion.notices:
        page.gap()
        _show_notes(page, conclusion.notices)
    if review := conclusion.review:
        page.heading(review.title, source or f"on {record.connection_id}")
        page.sql(review.sql, 4)
        page.gap()
        for note in review.notes:
            mark = {"bad": "✗ ", "warn": "! "}.get(note.tone, "• ")
            page.put(sentence(note.cited_text, TONES[note.tone]), mark=Text(mark, TONES[note.tone]))
        if review.caution and not review.errors:
            page.say(review.caution, QUIET)
    if conclusion.claims:
        page.heading(conclusion.title, conclusion.tally.text if is_checkup else "")
    show_findings(page, conclusion.claims, selection, full=full)
    for claim in (claim for claim in conclusion.claims if not claim.finding):
        label = [sentence(claim.label.upper(), ALARM), Text(" ")] if claim.label else []
        text = Text.assemble(*label, claim_text(claim.claim, claim.figures, claim.citations))
        if claim.is_headline:
            text.stylize("bold")
        page.put(text, mark=Text(*MARKS[claim.mark]))
        _show_notes(page, claim.notes, 2)
    if lacking := conclusion.unanswerable:
        _open(page, lacking)
        page.quote(lacking.missing)
    for answer in conclusion.answers:
        if _show_result(page, answer, results[answer.artifact.correlation_id], full=full):
            shown.add(answer.artifact.correlation_id)
        if total := answer.artifact.summary.total_rows:
            command = f"dbsleuth export {record.run_id} --artifact {answer.number} -o list.xlsx"
            page.say(f"The list has {total:,} rows. `{command}` writes them all; so do .csv and .parquet.", WARNING, 2)
    if draft := conclusion.draft:
        page.heading(draft.title, draft.caution)
        if draft.guard.tone == "bad":
            page.put(sentence(draft.guard.text.upper(), ALARM), mark=Text("✗ ", BAD))
        _show_notes(page, draft.notes)
        page.sql(draft.sql, 4, to_copy=True)
    for comparison in conclusion.comparisons:
        _show_comparison(page, comparison)
    for advice in conclusion.recommendations:
        _open(page, advice, advice.citations)
        page.sql(advice.statement, 4, to_copy=True)
        page.quote(advice.rationale, 2)
    for profiled in () if is_checkup else conclusion.profiles:
        _show_profile(page, profiled)
        shown.add(profiled.artifact.correlation_id)
    if closing := conclusion.closing:
        _open(page, closing)
        if closing.gaps is None:
            page.quote(closing.text)
        for gap in closing.gaps or ():
            page.put(sentence(gap), mark=Text("- ", QUIET))
    if conclusion.evidence and shows_rows(state, full=full):
        _show_evidence(page, state, results, shown, full=full)
    elif conclusion.evidence:
        _list_evidence(page, state)
    _show_ending(page, state)


def claim_text(claim: str, figures: Sequence[Figure], citations: Sequence[str]) -> Text:
    text, failed = sentence(claim), unsupported(figures)
    for figure in figures:
        spelled = rf"(?<![\d.,]){re.escape(flowed(figure.text))}(?!\d|[.,]\d)"
        text.highlight_regex(spelled, ALARM if figure.text in failed else "bold")
    return Text.assemble(text, " ", sentence(f"[{', '.join(citations)}]", "cyan"))


def _open(page: Page, section: c.Section, citations: Sequence[str] = ()) -> None:
    page.heading(section.title, f"[{', '.join(citations)}] {section.caution}" if citations else section.caution)
    _show_notes(page, section.notes, 2)


def _show_notes(page: Page, notes: Iterable[Remark], indent: int = 0) -> None:
    for note in notes:
        page.say(note.cited_text, TONES[note.tone], indent)


def _show_result(page: Page, answer: c.ShownAnswer, artifact: ArtifactRows | Problem, *, full: bool) -> bool:
    """Returns whether every column of the result was shown."""
    spec = answer.presentation.spec if answer.presentation.kind == "chart" else None
    page.heading(answer.title, f"[{answer.number}]")
    _show_notes(page, answer.notes, 2)
    if isinstance(artifact, Problem):
        page.say(artifact.error, WARNING, 2)
        return True
    fields, rows, readable = artifact.result.fields, artifact.result.rows, None if full else artifact.result.readable
    if spec and spec.type not in ("scatter", "heatmap") and (full or len(rows) * len(spec.y) <= 2 * _ANSWER_ROWS):
        page.say(spec.title, "bold", 2)
        show_bars(page, spec, rows, 2, readable)
        if answer.caution:
            page.say(answer.caution, QUIET, 2)
        return set(spec.columns) == set(fields)
    show_rows(page, fields, rows, None if full else _ANSWER_ROWS, 2, readable=readable)
    return True


def _show_counts(page: Page, names: Sequence[str], rows: Sequence[Sequence[Text | None]]) -> None:
    """A table without the columns that have no value."""
    given = [place for place in range(len(names)) if any(row[place] is not None for row in rows)]
    if given:
        show_table(page, [names[at] for at in given], [[row[at] or Text() for at in given] for row in rows], 2)


def _count(value: float | None) -> Text | None:
    return None if value is None else Text(str(value).removesuffix(".0"))


def _show_comparison(page: Page, comparison: c.ShownComparison) -> None:
    _open(page, comparison)
    rows = []
    for side, plan in (("before", comparison.before), ("after", comparison.after)):
        estimates = (_count(plan.summary.estimated_rows), _count(plan.summary.estimated_cost))
        rows.append((Text(f"{side} [{plan.number}]"), sentence(plan.access), *estimates))
    _show_counts(page, ("plan", "access", "estimated rows", "estimated cost"), rows)


def _show_profile(page: Page, profiled: c.ShownProfile) -> None:
    _open(page, profiled)
    columns = profiled.profile.columns
    rows = [(cell_text(one.column), *map(_count, (one.present, one.distinct, one.shaped))) for one in columns]
    _show_counts(page, ("column", "present", "distinct", "shaped"), rows)
    for finding in profiled.profile.findings:
        page.put(sentence(f"{finding.column}: {finding.detail}"), 2, Text("! ", WARNING))


def _list_evidence(page: Page, state: RunState) -> None:
    page.heading("Evidence", f"`dbsleuth show {state.record.run_id} --full` has the rows.")
    artifacts = (event.artifact for event in all_of(state.record, ToolCompleted))
    empty = {artifact.correlation_id for artifact in artifacts if not artifact.summary.row_count}
    for cited in state.conclusion.evidence:
        if cited.correlation_id not in empty:
            _show_title(page, cited, cited.size)
    if numbers := [str(cited.number) for cited in state.conclusion.evidence if cited.correlation_id in empty]:
        page.put(Text.assemble((f"[{', '.join(numbers)}] ", "cyan"), f"{counted(len(numbers), 'check')} with no rows"))


def _show_title(page: Page, cited: c.CitedResult, about: str) -> None:
    page.put(
        Text.assemble(sentence(cited.title), "  ", sentence(about, QUIET)), mark=Text(f"[{cited.number}] ", "cyan")
    )


def _show_evidence(page: Page, state: RunState, results: Results, shown: set[str], *, full: bool) -> None:
    page.heading("Evidence")
    for cited in state.conclusion.evidence:
        name, fetched = cited.correlation_id, results[cited.correlation_id]
        if cited.number > 1:
            page.gap()
        size = f"{cited.size}, shown above" if name in shown else cited.size
        _show_title(page, cited, f"{size} · {'--full has its SQL' if cited.is_probe and not full else name}")
        # A probe's statement is long, and of interest to few.
        sql = fetched.sql if cited.is_probe and full and isinstance(fetched, ArtifactRows) else cited.sql
        if sql:
            page.sql(sql, 4)
        if isinstance(fetched, Problem):
            page.say(fetched.error, WARNING, 4)
            continue
        if name not in shown:
            if sql:
                page.gap()
            held, most = fetched.result, None if full else _EVIDENCE_ROWS
            show_rows(page, held.fields, held.rows, most, 4, readable=held.readable)
        if fetched.result.note:
            page.say(fetched.result.note, QUIET, 4)


def _show_ending(page: Page, state: RunState) -> None:
    record, standing, spend = state.record, state.conclusion.standing, state.record.budget.spend
    driver = last_of(record, DriverResolved)
    page.gap()
    if reason := standing.reason:
        label = sentence(f"{standing.label}.", f"bold {OUTCOME_STYLES[standing.outcome]}")
        page.put(Text.assemble(label, " ", sentence(reason)))
    if words := standing.provider_words:
        page.say("The provider said:", QUIET)
        page.quote(words)
    tokens = counted(spend.tokens, "token")
    facts = [
        f"{record.workflow_type} in plan mode" if record.mode == "planning" else record.workflow_type,
        driver.model_id if driver else "",
        counted(spend.statements, "read") if spend.statements else "",
        (f"about {tokens}" if spend.tokens_estimated else tokens) if spend.tokens else "",
        f"${spend.cost_usd:.4f}" if spend.cost_usd else "",
        duration(spend.elapsed_ms),
        record.run_id,
    ]
    page.say(" · ".join(filter(None, facts)), QUIET)
