"""What the data says against a statement."""

from collections.abc import Iterable
from typing import Annotated, Literal

from agent.records.frozen import Frozen, if_unknown
from agent.records.reports import Claim, Evidence

Severity = Literal["error", "caveat"]
ReviewStatus = Literal["clear", "doubted", "unreviewed"]

CUT_OFF = "cut-off"
"""The code of the caveat on a computation over a result that is not whole."""
ROWS_DROPPED = "rows-dropped"
"""The code of the doubt on a statement that loses rows without a condition that says so."""


class Doubt(Frozen):
    code: str
    severity: Annotated[Severity, if_unknown(lambda _: "error")]
    """An error makes the figure wrong whatever was asked. A caveat is a true fact that the reader needs."""
    detail: str
    """Plain sentences. Of the data they hold only counts, boundary dates and near spellings of a literal."""
    evidence: tuple[Evidence, ...] = ()
    """References to the probes that measured it. Empty where the catalog or the statement itself shows it."""


class Review(Frozen):
    status: Annotated[ReviewStatus, if_unknown(lambda _: "unreviewed")]
    """`doubted` with any doubt. `clear` only if there is none and every probe that was needed ran."""
    doubts: tuple[Doubt, ...] = ()
    """Errors first."""
    reason: str | None = None
    """Why the review is not whole. A `doubted` review has one too, if some of its probes could not run."""

    @property
    def errors(self) -> tuple[Doubt, ...]:
        return tuple(doubt for doubt in self.doubts if doubt.severity == "error")

    @property
    def is_whole(self) -> bool:
        return self.status != "unreviewed" and self.reason is None


class ProbedReview(Review):
    """A review with what it cost."""

    probes: tuple[str, ...] = ()
    """The id of each probe, which the artifact route opens. A probe's text may quote a row, so it is not here."""
    probe_ms: int = 0


def joined(reviews: Iterable[Review]) -> Review:
    """The review of what rests on all of these statements."""
    reviews = list(reviews)
    distinct = dict.fromkeys(doubt for review in reviews for doubt in review.doubts)
    doubts = tuple(sorted(distinct, key=lambda doubt: doubt.severity != "error"))
    reasons = dict.fromkeys(review.reason or "No reason was given." for review in reviews if not review.is_whole)
    status: ReviewStatus = "doubted" if doubts else "unreviewed" if reasons else "clear"
    return Review(status=status, doubts=doubts, reason=" ".join(reasons) or None)


def with_review(claim: Claim, review: Review) -> Claim:
    """A tick needs every statement behind the claim to have been reviewed whole, and found without an error."""
    if review.errors:
        return claim.model_copy(update={"status": "doubted", "note": claim.note if claim.is_unsupported else None})
    if claim.status == "checked" and (not review.is_whole or any(doubt.code == CUT_OFF for doubt in review.doubts)):
        return claim.model_copy(update={"status": "cited", "note": "It agrees with the cited rows."})
    return claim


def unreviewed(reason: str) -> Review:
    return Review(status="unreviewed", reason=reason)
