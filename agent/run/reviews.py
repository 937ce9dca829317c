"""What a statement's review means for a run: its budget, what the model hears, and the status of a claim."""

from agent.records import events as e
from agent.records.ledger import Ledger
from agent.records.reports import Claim
from agent.records.reviews import Review, joined, with_review
from agent.records.spec import Ceilings
from agent.run.effects import Probing
from agent.run.fence import fence, one_line

PROBES_PER_STATEMENT = 24
CHECKED = "Checked against the data:"
MEND_A_CAVEAT = "Mend the statement if a caveat matters to the question; the reader is shown each one."
MEND_THE_ERROR = "An error makes this result wrong. Mend the statement and cite the new result."


def probing(ledger: Ledger, time_left_ms: int, step: str, suffix: str) -> Probing:
    """Probes get as much database time again as the run's statements, and leave it the time to report."""
    ceilings = ledger.spec.ceilings
    spent_ms = sum(review.probe_ms for review in ledger.all(e.StatementReviewed))
    return Probing(
        probes=PROBES_PER_STATEMENT,
        timeout_ms=min(ceilings.statement_timeout_ms, ceilings.database_ms - spent_ms, time_left_ms // 3),
        within_ms=time_left_ms - ceilings.reserve_ms // 2,
        any_size=ledger.spec.statement is not None and not ledger.spec.shows_rows,
        suffix=f"_{step.rpartition('_')[2]}" if ledger.spec.serves_client else suffix,
    )


def probing_again(ceilings: Ceilings) -> Probing:
    """For each statement of a recheck."""
    each_ms = ceilings.statement_timeout_ms
    return Probing(probes=PROBES_PER_STATEMENT, timeout_ms=each_ms, within_ms=3 * each_ms)


def told(review: Review | None) -> str:
    """What the model hears with a result. A doubt may quote the database's names and spellings, so it is fenced."""
    if review is None or not review.doubts:
        return ""
    lines = "\n".join(one_line(f"{doubt.severity} {doubt.code}: {doubt.detail}") for doubt in review.doubts)
    advice = MEND_THE_ERROR if review.errors else MEND_A_CAVEAT
    return f"\n{CHECKED}\n{fence(lines)}\n{advice}"


def reviewed(ledger: Ledger, claim: Claim) -> Claim:
    reviews = (ledger.review_of(step.id) for step in ledger.cited(claim.evidence))
    return with_review(claim, joined(filter(None, reviews)))
