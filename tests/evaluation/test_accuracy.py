"""A small model's whole runs, through the benchmark that measures them, against a mock of Ollama."""

import json

import pytest

from agent.evaluation.cases import Case
from evals.accuracy.__main__ import chosen, run_results, summary
from evals.accuracy.plain import plain_results
from evals.accuracy.relay import relay
from tests.support.wires.base import Answer
from tests.support.wires.ollama import Ollama

GOLD = "SELECT sum(shipping_fee) AS shipping FROM orders"
REPEATED = f"{GOLD} JOIN order_item ON order_id = orders.id"
FEES = Case(id="fees", db="shop", question="What was paid for shipping?", sql=GOLD)
NAMES = Case(id="names", db="shop", question="Which products are there?", sql="SELECT name FROM product")


def block(sql):
    return Answer(f"```sql\n{sql}")


@pytest.fixture
def ollama():
    with Ollama() as mock:
        yield mock


def test_a_small_model_writes_blocks_and_sentences_and_mends_what_it_is_told_of(ollama, shop, tmp_path):
    ready = Answer(json.dumps({"tool": "report_ready", "arguments": {"ready": True}}))
    refusal = ollama.failure(400, "it does not support tools")
    drafts = [block("SELECT sum(shipping_fee) FROM order_item"), block(REPEATED), block(GOLD)]
    listing = [block(NAMES.sql), Answer("There are 30 products.")]
    ollama.script(refusal, ready, ready, *drafts, Answer("The total shipping is 8,517."), *listing)
    with relay(ollama.url, tmp_path) as url:
        fees, names = run_results([FEES, NAMES], {"shop": shop}, url, "acme/small", reviewed=True)
    assert (fees.outcome, fees.ticked, fees.turns, fees.sql) == ("right", True, 4, GOLD)
    assert (names.outcome, names.turns) == ("right", 2)

    bodies = [request.body for request in ollama.requests[3:]]
    asked, failed, doubted, shown, _, long = (body["messages"][-1]["content"] for body in bodies)
    assert asked.endswith("```sql block and nothing else.")
    assert "shipping_fee is a column of orders" in failed and "order_item.order_id = orders.id" in failed
    assert "error fan-out" in doubted and doubted.endswith("corrected query in a ```sql block and nothing else.")
    assert "8517" in shown and shown.endswith("from these rows.")
    assert "30 rows" in long and "Kettle Basic" in long and "Rucksack" not in long
    assert not any(word in json.dumps(bodies) for word in ("compose_report", "correlationId", '"format"'))
    assert bodies[3]["messages"][: len(bodies[2]["messages"])] == bodies[2]["messages"]


async def test_the_plain_prompt_is_scored_like_a_run_and_asked_only_once(ollama, shop, tmp_path):
    ollama.stream = lambda answer: iter([ollama.line({"done": True}, content=answer.text)])
    ollama.script(block(REPEATED), Answer("```sql\nSELECT name AS product FROM product;\n```\nThat lists them."))
    with relay(ollama.url, tmp_path) as url:
        first, again = [await plain_results([FEES, NAMES], {"shop": shop}, url, "acme/small") for _ in range(2)]
    assert [result.outcome for result in first] == ["wrong", "right"]
    assert (again, len(ollama.requests)) == (first, 2)
    assert "CREATE TABLE orders" in ollama.requests[0].body["messages"][0]["content"]
    assert summary({"plain": first})[0].startswith("plain: right 1 of 2 (50%")


def test_fresh_cases_share_no_gold_with_skipped_ones():
    cases = [Case(id=f"c{n}", db=f"d{n // 20}", question="?", sql=f"SELECT {n // 2}") for n in range(40)]
    early, late = chosen(cases, 2, 1, skip=0, after=0), chosen(cases, 2, 1, skip=15, after=0)
    assert sorted(case.db for case in early) == sorted(case.db for case in late) == ["d0", "d0", "d1", "d1"]
    assert len({case.sql for case in (*early, *late)}) == 8
    following = chosen(cases, 2, 1, skip=0, after=2)
    assert len({case.sql for case in (*early, *following)}) == 8


@pytest.mark.parametrize("gold", ["SELECT id FROM orders", "SELECT id FROM no_such_table"])
async def test_the_plain_prompt_leaves_out_a_case_whose_gold_does_not_run(ollama, shop, gold):
    ollama.stream = lambda answer: iter([ollama.line({"done": True}, content=answer.text)])
    ollama.script(block(GOLD))
    [result] = await plain_results([FEES.model_copy(update={"sql": gold})], {"shop": shop}, ollama.url, "acme/small")
    assert (result.outcome, result.is_scored) == ("gold-failed", False)
