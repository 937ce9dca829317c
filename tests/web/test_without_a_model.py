"""A server with no model, which keeps no rows past the end of a run."""

import pytest
from playwright.sync_api import expect

from evals.rig.product import Product
from tests.web.browsing import region, sign_in, status


@pytest.fixture(scope="module")
def bare(tmp_path_factory, shop):
    connections = {"shop": {"url": str(shop), "roles": ["admin"]}}
    product = Product(tmp_path_factory.mktemp("bare"), connections, retention={"results": 0})
    product.variables = {name: value for name, value in product.variables.items() if not name.startswith("LLM_")}
    with product:
        yield product


def test_a_user_with_no_connection_is_told_whom_to_ask(page, bare):
    expect(sign_in(page, bare.url).locator(".notice")).to_contain_text("Ask an administrator to give you a connection")
    expect(page.get_by_role("navigation", name="History")).to_contain_text("Your questions will be listed here")


def test_an_admin_is_told_how_to_get_a_model(page, bare):
    expect(sign_in(page, bare.url, "root").locator(".notice")).to_contain_text("LLM_PROVIDER=local dbsleuth serve")
    expect(page.get_by_label("Question", exact=True)).to_have_count(0)


@pytest.mark.parametrize("is_deep", [False, True])
def test_a_checkup_reads_whole_tables_only_when_asked_to(page, bare, is_deep):
    sign_in(page, bare.url, "root").get_by_label("Deep: read whole tables").set_checked(is_deep)
    page.get_by_role("button", name="Run a checkup").click()
    expect(status(page)).to_have_text("Answered")
    record = bare.request("GET", f"/runs/{page.url.rpartition('/')[2]}", "root").json()["record"]
    reads = [event["read"] for event in record["events"] if event["kind"] == "tool-invoked"]
    assert {read["extent"] for read in reads if "extent" in read} == {"whole" if is_deep else "light"}
    assert record.get("deep", False) is is_deep


def test_a_checkup_needs_no_model_and_outlives_its_rows(page, bare):
    sign_in(page, bare.url, "root").get_by_role("button", name="Run a checkup").click()
    expect(status(page)).to_have_text("Answered")
    expect(region(page, "Findings")).to_contain_text("customer_id")
    page.get_by_role("searchbox", name="Filter the findings").fill("foreign-key")
    expect(page.locator(".finding")).to_have_count(1)
    page.get_by_role("button", name="Copy the fix").click()
    assert "CREATE INDEX orders_customer_id_idx" in page.evaluate("navigator.clipboard.readText()")
    expect(region(page, "Budget")).not_to_contain_text("Tokens")
    region(page, "Table profiles").get_by_text("customer", exact=True).click()
    expect(region(page, "Profile of customer").get_by_role("row", name="phone")).to_contain_text("Mostly null")
    region(page, "Findings").locator(".citation").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("These rows are no longer kept")
