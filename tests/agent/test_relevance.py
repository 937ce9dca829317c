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


DEAREST = (SQL, CLAIM)
ORDERS = ("SELECT count(*) AS orders FROM orders", "There are 1,800 orders.")
UPDATED = ("SELECT count(*) AS orders FROM orders AS updated", ORDERS[1])
COUNTRIES = ("SELECT count(DISTINCT country) AS countries FROM customer", "There are 5 countries.")


@pytest.mark.parametrize(
    ("question", "answer", "lacking"),
    [
        ("What is the product category of the dearest product?", DEAREST, "category"),
        ("What is the dearest product's category?", DEAREST, "category"),
        ("What’s  the category\nof the dearest product?", DEAREST, "category"),
        ("Which category is the dearest product in?", DEAREST, "category"),
        ("What is the name of the dearest product?", DEAREST, "name"),
        ("What is the age of the dearest product?", DEAREST, "age"),
        ("What is the average price of a product?", DEAREST, "average"),
        ("What is the median price?", DEAREST, "median"),
        ("What is the lowest price of a product?", DEAREST, "lowest"),
        ("What is the total revenue of the shop?", ORDERS, "revenue"),
        ("How many customers are there?", ORDERS, "customers"),
        ("How many orders were placed in 2024?", ORDERS, "2024"),
        ("What is the date of the first order?", UPDATED, "date"),
        ("How many cancelled orders are there?", ORDERS, "cancelled"),
        ("How many orders were refunded?", ORDERS, "refunded"),
        ("How many orders are open?", ORDERS, "open"),
        ("What is the number of unpaid orders?", ORDERS, "unpaid"),
        ("How many orders were placed?", ORDERS, None),
        ("How many shop orders were opened?", ORDERS, None),
        ("What is the exact number of orders?", ORDERS, None),
        ("What is the current number of orders?", ORDERS, None),
        ("What is the grand total of orders?", ORDERS, None),
        ("What is the unique number of countries?", COUNTRIES, None),
        ("How many different countries do we sell to?", COUNTRIES, None),
        ("How many are there?", ORDERS, None),
        ("I need to find the right wording for a slide. How many orders are there?", ORDERS, None),
        ("How many orders are there? Give the answer as digits in one line.", ORDERS, None),
        ("What is the maximum product price in the shop?", DEAREST, None),
    ],
)
def test_the_tick_follows_what_each_form_of_question_asks(in_process, question, answer, lacking):
    [claim] = in_process.run("shop", query(answer[0]), report(answer[1]), question=question).ledger.claims
    assert claim.status == ("cited" if lacking else "checked"), claim
    assert not lacking or f"asks for “{lacking}”" in claim.note
