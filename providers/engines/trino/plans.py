"""EXPLAIN's JSON as a plan. What a connector does with a filter that it was handed is its own affair."""

from typing import Any

from agent.records.plans import Plan, PlanSummary
from agent.records.results import Limits
from providers.core.plans import access_of, plan_rows, walked


def plan_of(logical: Any, inputs: Any, limits: Limits) -> Plan:
    steps = list(walked(logical, "children"))
    scans = [node for _, node in steps if "Scan" in node["name"]]
    is_pushed = [
        "constraint" in (table := node["descriptor"].get("table", ""))
        or "Query[" in table
        or "::" in str(node["details"])
        for node in scans
    ]
    summary = PlanSummary(
        access="unknown" if any(is_pushed) else access_of(bool(scans), False),
        estimated_rows=_rows(logical["estimates"]),
        uninterpreted_step=any(is_pushed) or None,
    )
    rows = [
        (depth, " ".join([node["name"], *filter(None, node["descriptor"].values())]), _rows(node["estimates"]))
        for depth, node in steps
    ]
    for read in inputs["inputTableColumnInfos"]:  # some connectors' steps do not name their table
        rows.append((0, "Reads {schema}.{table}".format(**read["table"]["schemaTable"]), _rows([read["estimate"]])))
    return Plan(plan_rows(("step", "rows"), rows, limits), summary, cheap=False)


def _rows(estimates: Any) -> float | None:
    """An unknown figure is the text NaN."""
    rows = estimates[-1]["outputRowCount"] if estimates else None
    return round(rows, 2) if isinstance(rows, int | float) else None
