"""What a workflow delivers beside its claims: a chart, a statement, plans, recommendations and profiles."""

from collections.abc import Sequence

from rich.text import Text

from cli.client import Json
from cli.text import counted
from cli.views.claims import citations
from cli.views.page import ALARM, BAD, QUIET, WARNING, Page, sentence
from cli.views.rows import cell_text, show_bars, show_rows, show_table

_ANSWER_ROWS = 40
_ACCESS = {"full-scan": "full scan", "index": "by index", "mixed": "scans and indexes"}


def show_presented(page: Page, answer: Json, artifact: Json, number: int, *, full: bool) -> bool:
    """Returns whether every column of the result was shown."""
    spec = answer["presentation"].get("spec") if answer["presentation"]["kind"] == "chart" else None
    page.heading("Result", f"[{number}]")
    if "error" in artifact:
        page.say(artifact["error"], WARNING, 2)
        return True
    fields, rows = artifact["result"]["fields"], artifact["result"]["rows"]
    if spec and spec["type"] != "scatter" and (full or len(rows) * len(spec["y"]) <= 2 * _ANSWER_ROWS):
        page.say(f"{', '.join(spec['y'])} by {spec['x']}", "bold", 2)
        show_bars(page, spec, rows, 2)
        if spec.get("caption"):
            page.say(f"The model's caption, not checked: {spec['caption']}", QUIET, 2)
        return {spec["x"], *spec["y"]} == set(fields)
    show_rows(page, fields, rows, None if full else _ANSWER_ROWS, 2)
    return True


def show_draft(page: Page, draft: Json) -> None:
    page.heading("Drafted statement", "It has not been run.")
    if draft.get("guardApplicable") is False:
        page.say("dbsleuth cannot tell whether this only reads. Review it before you run it.", WARNING)
    elif not draft["readOnly"]:
        cause = f" ({draft['guardViolation']})" if draft.get("guardViolation") else ""
        warning = sentence(f"It could change the database{cause}. Review it before you run it.", BAD)
        page.put(Text.assemble(("NOT READ-ONLY", ALARM), " ", warning), mark=Text("✗ ", BAD))
    if unknown := draft["identifiers"].get("unknownTables"):
        page.say(f"It names tables that are not in the schema: {', '.join(unknown)}.", WARNING)
    elif draft["identifiers"]["kind"] == "no-inventory":
        page.say("The schema could not be read, so its table names are unchecked.", WARNING)
    page.sql(draft["sql"], 4, to_copy=True)


def show_comparison(page: Page, comparison: Json, cited: Sequence[str]) -> None:
    page.heading("Plans compared", "These are the engine's estimates; neither statement was run for them.")
    columns = {"estimatedRows": "estimated rows", "estimatedCost": "estimated cost"}
    sides = {side: comparison[side] for side in ("before", "after")}
    given = [name for name in columns if any(name in plan["summary"] for plan in sides.values())]
    rows = [
        [
            Text(f"{side} [{cited.index(plan['correlationId']) + 1}]"),
            sentence(_ACCESS.get(plan["summary"]["access"], "unknown")),
            *(Text(str(plan["summary"].get(name, "")).removesuffix(".0")) for name in given),
        ]
        for side, plan in sides.items()
    ]
    show_table(page, ["plan", "access", *(columns[name] for name in given)], rows, 2)
    if any(plan["summary"].get("uninterpretedStep") for plan in sides.values()):
        page.say("A step of these plans was not understood, so read the plans themselves.", WARNING, 2)


def show_recommendation(page: Page, recommendation: Json, cited: Sequence[str]) -> None:
    evidence = citations(recommendation["evidence"], cited).plain
    page.heading(f"Recommended {recommendation['change']}", f"{evidence} Not run, and its reasoning is not checked.")
    page.sql(recommendation["statement"], 4, to_copy=True)
    page.quote(recommendation["rationale"], 2)


def show_profile(page: Page, profile: Json) -> None:
    basis = "by the engine's estimate, as counting timed out" if profile.get("estimated") else "counted"
    page.heading(f"Profile of {profile['table']}", f"{counted(profile['rowCount'], 'row')}, {basis}")
    columns = profile["columns"]
    counts = [name for name in ("present", "distinct", "shaped") if any(name in column for column in columns)]
    if columns:
        rows = [
            [cell_text(column[name]) if name in column else Text() for name in ("column", *counts)]
            for column in columns
        ]
        show_table(page, ["column", *counts], rows, 2)
    for finding in profile["findings"]:
        page.put(sentence(f"{finding['column']}: {finding['detail']}"), 2, Text("! ", WARNING))
    if more := profile.get("uncoveredColumns"):
        page.say(f"This profile leaves out {counted(more, 'later column')}.", QUIET, 2)
