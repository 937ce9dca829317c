"""EXPLAIN's JSON as a plan. ClickHouse has no costs, but it counts the granules that its indexes leave to read."""

from typing import Any

from agent.records.plans import Plan, PlanSummary
from agent.records.results import Limits
from providers.core.plans import access_of, plan_rows, walked

_CHEAP_GRANULES = 12  # about 100,000 rows


def plan_of(explained: Any, limits: Limits) -> Plan:
    steps = list(walked(explained[0]["Plan"], "Plans"))
    leaves = [node for _, node in steps if not node.get("Plans")]
    reads = [_granules(node) for node in leaves if node["Node Type"] == "ReadFromMergeTree"]
    seeks = [left is not None and held is not None and left < held for left, held in reads]
    is_unknown = len(reads) < len(leaves)
    summary = PlanSummary(access=access_of(not all(seeks), any(seeks)), uninterpreted_step=is_unknown or None)
    is_small = len(reads) == 1 and (reads[0][0] or 0) <= _CHEAP_GRANULES  # a join can multiply even a few rows
    rows = [
        (depth, f"{node['Node Type']} {node.get('Description', '')}".strip(), *_granules(node)) for depth, node in steps
    ]
    return Plan(
        plan_rows(("step", "granules", "of_granules"), rows, limits),
        summary,
        is_small and all(seeks) and not is_unknown,
    )


def _granules(node: Any) -> tuple[int | None, int | None]:
    """Those left after every index, and those that the table holds."""
    indexes = [index for index in node.get("Indexes", ()) if "Selected Granules" in index]
    return (indexes[-1]["Selected Granules"], indexes[0].get("Initial Granules")) if indexes else (None, None)
