import pytest

from evals.rig.model import query, report

SQL, CLAIM = "SELECT max(price) AS price FROM product", "The highest price is 170."


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("What is the category of the dearest product?", "cited"),
        ("Show me the launch date of the dearest product.", "cited"),
        ("What's the highest stock for any product?", "cited"),
        ("What is the price of the dearest product?", "checked"),
        ("What is the maximum list price of a product?", "checked"),
        ("What is the cost of the dearest product?", "checked"),
        ("How dear is the dearest product?", "checked"),
    ],
)
def test_a_true_claim_about_something_else_gets_no_tick(in_process, question, status):
    run = in_process.run("shop", query(SQL), report(CLAIM), question=question)
    [claim] = run.ledger.claims
    assert claim.status == status, claim
    assert ("The question asks for" in (claim.note or "")) == (status == "cited")
