"""Scores a finished run against its case."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent.evaluation import expectations
from agent.evaluation.cases import Case
from agent.evaluation.comparison import difference
from agent.evaluation.records import CaseOutcome, CaseResult
from agent.records import events as e
from agent.records.ledger import Ledger
from agent.records.reads import ComputeRead, StatementRead
from agent.records.results import Result
from agent.sql.facts import StatementFacts
from agent.sql.scanner import Lexicon
from agent.sql.text import FIRST_LEXICON, tokens

_OVERSHOOT_MS = 4_000
_SQL_KEPT = 2_000
_QUOTE_END = re.compile(r"```|(?<=\d)\.(?!\S)")
"""A fence, or a full stop that would otherwise be read as part of a number."""


@dataclass(frozen=True)
class Judgement:
    outcome: CaseOutcome
    detail: str | None = None
    sql: str | None = None


@dataclass(frozen=True)
class Offer:
    """A statement that the run put forward as its answer. `step_id` is None if it was only drafted."""

    sql: str
    step_id: str | None = None


@dataclass(frozen=True)
class Rows:
    """What a statement returned, or why it did not."""

    sql: str
    result: Result | None = None
    problem: str = ""
    is_too_large: bool = False
    is_outage: bool = False
    facts: StatementFacts | None = None


def interruption(ledger: Ledger, *, restarted: bool = False) -> Judgement | None:
    """What cut the run short, if the model was not at fault. `restarted` means that a worker started during it."""
    if (ending := ledger.ending) is None or ending.reason == "internal":
        return Judgement("internal", "The run was ended by a fault of dbsleuth's, or from outside; see the log.")
    if ending.status == "cancelled":
        return Judgement("cancelled")
    if ending.reason or ending.stop_reason == "model-timeout":
        outcome: CaseOutcome = "rate-limited" if ending.reason == "model-rate-limited" else "outage"
        return Judgement(outcome, f"{ending.reason or ending.stop_reason}: {ending.message}")
    if ending.stop_reason != "deadline-exceeded":
        return None
    retried = {event.fault for event in ledger.all(e.ModelFailed) if event.retry_in_ms is not None}
    if "model-rate-limited" in retried:
        return Judgement("rate-limited", "The run ran out of time after waiting on the model's rate limit.")
    overshot = ledger.spend().elapsed_ms > ledger.spec.ceilings.deadline_ms + _OVERSHOOT_MS
    if retried or restarted or overshot or not ledger.all(e.ModelAnswered):
        return Judgement("outage", "The run ran out of time while the model or the worker was away.")
    return None


def offers(case: Case, ledger: Ledger) -> list[Offer]:
    """The statements to compare with the gold. If the run presented a result, only that one counts."""
    if case.workflow_type == "query-optimization":
        proposed = [event.statement for event in ledger.all(e.Recommendation) if event.change == "rewrite"]
        proposed = proposed or [event.after.sql for event in ledger.all(e.PlanComparison)]
        proposed += [draft.sql for draft in ledger.all(e.PlanStatementDrafted)]
        lexicon = ledger.spec.engine.lexicon or FIRST_LEXICON
        return [Offer(sql) for sql in proposed[-1:] if not _quotes(case.question, sql, lexicon)]
    if draft := ledger.last(e.PlanStatementDrafted):
        return [Offer(draft.sql)]
    if answer := next(iter(ledger.all(e.AnswerComposed)), None):
        steps = [ledger.steps()[answer.artifact.correlation_id]]
    else:
        # The first that matches the gold decides whether the right answer had a tick.
        claims = sorted(ledger.claims, key=lambda claim: claim.status != "checked")
        steps = ledger.cited(item for claim in claims for item in claim.evidence)
    return [Offer(step.read.sql, step.id) for step in steps if isinstance(step.read, StatementRead | ComputeRead)]


def _quotes(question: str, sql: str, lexicon: Lexicon) -> bool:
    """Whether a rewrite is only the slow statement again, which ends the question or a line or block of it."""
    wanted = tokens(sql, lexicon)
    starts = (at for at in range(len(question)) if wanted and question[at:].lower().startswith(wanted[0]))
    for found in (tokens(_QUOTE_END.sub(";", question[at:]), lexicon) for at in starts):
        if found[: len(wanted)] == wanted and found[len(wanted) : len(wanted) + 1] in ([], [";"], ["?"], ["."]):
            return True
    return False


def gold_fault(gold: Rows) -> Judgement | None:
    if gold.result is not None:
        return None
    outcome: CaseOutcome = "outage" if gold.is_outage else "gold-too-large" if gold.is_too_large else "gold-failed"
    return Judgement(outcome, f"The gold statement did not run: {gold.problem}")


def judged(case: Case, ledger: Ledger, golds: Sequence[Rows], given: Sequence[Rows]) -> Judgement:
    """`golds` holds the case's statement, which ran, and then its alternatives."""
    if not case.is_labelled:
        return Judgement("unlabelled", "The case does not say what is right.")
    problems, sql = list(expectations.unmet(case, ledger)), None
    if case.sql and not given:
        problems.append("It presented, cited or drafted no statement that could be compared.")
    elif case.sql:
        differences = [(mismatch(case, golds, rows), rows.sql) for rows in given]
        problem, sql = next((pair for pair in differences if pair[0] is None), differences[-1])
        if problem and (lost := next((rows for rows in (*golds, *given) if rows.is_outage), None)):
            return Judgement("outage", lost.problem)
        if problem:
            problems.append(problem)
    if not problems:
        return Judgement("right", sql=sql)
    if not (given or ledger.claims or ledger.answered):
        return Judgement("no-answer", ledger.ending.message if ledger.ending else None)
    return Judgement("wrong", " ".join(problems), sql)


def mismatch(case: Case, golds: Sequence[Rows], given: Rows) -> str | None:
    if given.result is None:
        return f"Its statement did not run: {given.problem}"
    found = [
        difference(gold.result, given.result, _order(case, gold.facts, len(gold.result.fields)), case.tolerance)
        for gold in golds
        if gold.result is not None
    ]
    if None in found:
        return None
    return f"{found[0]} An alt_sql did not run." if len(found) < len(golds) else found[0]


def _order(case: Case, gold: StatementFacts | None, width: int) -> Sequence[int] | None:
    keys = None if case.ordered is False else order_keys(gold, width)
    return range(width) if keys is None and case.ordered else keys


def order_keys(gold: StatementFacts | None, width: int) -> tuple[int, ...] | None:
    """None when it does not order. Else the columns it orders by: rows that agree on them may come either way round.

    Where it orders by something that it does not return, or was not parsed, every column counts.
    """
    if gold is None or not gold.parsed or any(key.column is None for key in gold.order):
        return tuple(range(width))
    return tuple(key.column for key in gold.order if key.column is not None) or None


def result_of(position: int, case: Case, judgement: Judgement, ledger: Ledger | None = None) -> CaseResult:
    result = CaseResult(
        **case.model_dump(include={"id", "db", "question", "mode", "category"}),
        position=position,
        digest=case.digest,
        workflow_type=case.workflow_type,
        outcome=judgement.outcome,
        detail=judgement.detail,
        sql=judgement.sql and judgement.sql[:_SQL_KEPT],
    )
    if ledger is None:
        return result
    verdict = ledger.ending.goal_verdict if ledger.ending else None
    was_cut_short = judgement.outcome in ("rate-limited", "outage", "cancelled", "internal")
    shortfalls = verdict.unmet if verdict and verdict.unmet and not was_cut_short else ()
    return result.model_copy(
        update={
            **ledger.spend().model_dump(include={"turns", "tokens", "cost_usd", "elapsed_ms"}, by_alias=False),
            "run_id": ledger.spec.run_id,
            "model": driver.model_id if (driver := ledger.last(e.DriverResolved)) else None,
            "answered": bool(ledger.answered),
            # Where no rows is the right answer, empty evidence is no fault.
            "passed": judgement.outcome == "right" and set(shortfalls) <= {"empty-evidence"},
            "ticked": bool(ledger.answered) and _is_ticked(ledger, judgement),
            "shortfalls": shortfalls,
            "unsupported_figures": sum(len(claim.unsupported) for claim in ledger.claims),
        }
    )


def _is_ticked(ledger: Ledger, judgement: Judgement) -> bool:
    """Any cited statement can make a run right, but a tick that rests on another has not been shown to be right."""
    ticked = [claim for claim in ledger.claims if claim.status == "checked"]
    if judgement.outcome != "right" or judgement.sql is None:
        return bool(ticked)
    reads = (step.read for step in ledger.cited(item for claim in ticked for item in claim.evidence))
    return any(isinstance(read, StatementRead | ComputeRead) and read.sql == judgement.sql for read in reads)
