"""The labelled cases of `evals/cases`: no false sentence has a tick, and no true one is flagged."""

from pathlib import Path

import pytest

from agent.claims.judge import judge
from agent.claims.types import Fact
from evals.claims import cited, trials

CASES = Path(__file__).parents[2] / "evals" / "cases"


@pytest.fixture(scope="module")
def judged():
    return [trial for path in sorted(CASES.glob("*-sentences.jsonl")) for trial in trials(path, CASES)]


def claims(judged, is_true, status):
    return [trial.judgement.claim for trial in judged if (trial.is_true, trial.judgement.status) == (is_true, status)]


def test_no_false_sentence_has_a_tick(judged):
    assert claims(judged, False, "checked") == []


def test_no_true_sentence_is_flagged(judged):
    assert claims(judged, True, "unsupported") == []


def test_abstaining_is_not_the_rule(judged):
    assert len(claims(judged, True, "checked")) > 2 * len(claims(judged, True, "cited"))
    refutable = [
        trial for trial in judged if trial.kind != "other-rows"
    ]  # those misdescribe the statement, not its rows
    assert len(claims(refutable, False, "unsupported")) > len(claims(refutable, False, "cited"))


@pytest.mark.parametrize(
    ("sql", "ending"),
    [
        ("SELECT sum(rent) AS rent FROM clubs", "21,900."),
        ("SELECT sum(rent) AS rent FROM (SELECT rent FROM clubs LIMIT 2)", "the rows that the statement selects."),
        ("SELECT sum(rent) FILTER (WHERE city = 'York') AS rent FROM clubs", "as the statement computes it."),
    ],
)
def test_our_own_sentence_says_when_its_figure_covers_only_some_rows(sql, ending):
    assert judge("{1}", [cited(CASES, "gym", sql)], facts=[Fact(kind="value")]).claim.endswith(ending)


def test_our_own_sentence_names_the_end_that_a_rank_counts_from():
    times = cited(CASES, "race", "SELECT name, finish_seconds FROM runner")
    assert judge("{1}", [times], facts=[Fact(kind="rank", row="Ida")]).claim.endswith("is first from the highest.")


def test_a_row_of_totals_is_not_ranked_among_the_others():
    result = cited(CASES, "gym", "SELECT name, rent FROM clubs UNION ALL SELECT 'Total', sum(rent) FROM clubs")
    assert judge("Harbour has the highest rent.", [result]).status == "cited"
    assert "total of the others" in judge("{1}", [result], facts=[Fact(kind="rank", row="Harbour")]).note
