import pytest

from agent.evaluation.cases import Case
from agent.evaluation.scoring import Judgement, offers, result_of
from evals.rig.model import artifacts, call, citing, query

GOLD, OTHER = "SELECT max(price) AS price FROM product", "SELECT max(unit_price) AS price FROM order_item"
CASE = Case(id="dearest", db="shop", question="How dear is the dearest product?", sql=GOLD)
TICKED, UNTICKED = "The highest price is 170.", "Prices look reasonable."


@pytest.mark.parametrize(("on_gold", "on_other", "counts"), [(TICKED, UNTICKED, True), (UNTICKED, TICKED, False)])
def test_a_tick_is_right_only_if_it_rests_on_the_statement_that_was_right(in_process, on_gold, on_other, counts):
    def both(request):
        said = zip((on_gold, on_other), artifacts(request), strict=True)
        return call("compose_report", claims=[{"claim": claim, "evidence": citing(name)} for claim, name in said])

    ledger = in_process.run("shop", query(GOLD), query(OTHER), both, question=CASE.question).ledger
    assert ledger.answered and sorted(claim.status for claim in ledger.claims) == ["checked", "cited"]
    assert [offer.sql for offer in offers(CASE, ledger)] == ([GOLD, OTHER] if counts else [OTHER, GOLD])  # ticks first
    assert result_of(0, CASE, Judgement("right", sql=GOLD), ledger).ticked == counts
    assert result_of(0, CASE, Judgement("wrong", sql=OTHER), ledger).ticked
