"""Claims with their figure checks. The tick is kept for a claim whose every figure was checked against its evidence."""

import re
from collections.abc import Sequence

from rich.text import Text

from cli.client import Json
from cli.text import flowed
from cli.views.page import ALARM, BAD, GOOD, QUIET, Page, sentence


def citations(evidence: Sequence[Json], cited: Sequence[str]) -> Text:
    labels = (str(cited.index(e["correlationId"]) + 1) if e["source"] == "artifact" else "schema" for e in evidence)
    return Text(f" [{', '.join(dict.fromkeys(labels))}]", "cyan")


def unsupported(figures: Sequence[Json]) -> list[str]:
    """A status that this version does not know is not taken for a pass."""
    return [figure["text"] for figure in figures if figure["status"] not in ("found", "derived")]


def with_figures(claim: str, figures: Sequence[Json]) -> Text:
    text, failed = sentence(claim), unsupported(figures)
    for figure in figures:
        spelled = rf"(?<![\d.,]){re.escape(flowed(figure['text']))}(?!\d|[.,]\d)"
        text.highlight_regex(spelled, ALARM if figure["text"] in failed else "bold")
    return text


def show_claim(page: Page, claim: Json, cited: Sequence[str], *, by_model: bool = True) -> None:
    figures = claim.get("figures", [])
    text = Text.assemble(with_figures(claim["claim"], figures), citations(claim["evidence"], cited))
    if failed := unsupported(figures):
        page.put(Text.assemble(("UNSUPPORTED", ALARM), " ", text), mark=Text("✗ ", BAD))
        page.say(f"Not in the cited evidence: {'; '.join(failed)}. Do not rely on this claim.", BAD, 2)
    elif not by_model:
        page.put(text, mark=Text("• "))
    elif figures:
        page.put(text, mark=Text("✓ ", GOOD))
        page.say(_checks(figures), QUIET, 2)
    else:
        page.put(text, mark=Text("• "))
        page.say("Cited, with no figure to check.", QUIET, 2)


def _checks(figures: Sequence[Json]) -> str:
    found = [figure["text"] for figure in figures if figure["status"] == "found"]
    derived = [f["text"] + (f" ({f['basis']})" if "basis" in f else "") for f in figures if f["status"] == "derived"]
    groups = (("Found in the evidence", found), ("Derived from the evidence", derived))
    return " ".join(f"{lead}: {'; '.join(dict.fromkeys(texts))}." for lead, texts in groups if texts)
