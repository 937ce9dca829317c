// What a finished run produced, and why not if it did not.
import { download } from "./api.js";
import { claimList, claimsAsText, figureDetails, figureTally } from "./claims.js";
import { fill, h } from "./dom.js";
import { draft } from "./draft.js";
import { csvButton } from "./evidence.js";
import { comparison, profiles, recommendation } from "./findings.js";
import { handover, presented } from "./presented.js";
import { prose, unchecked } from "./prose.js";
import { recheck } from "./recheck.js";
import { askAgain } from "./starting.js";
import { badge, button, copyButton, notice, section } from "./widgets.js";
import { count } from "./words.js";

export function answer(run) {
  const [composed, drafted, closing] = ["answer-composed", "plan-statement-drafted", "closing-statement"].map((kind) =>
    run.last(kind),
  );
  const [unanswerable, profiled] = [run.last("question-unanswerable"), run.all("table-profiled")];
  return [
    shortfall(run),
    unanswerable && section("The model found no data for this question", null, unchecked(prose(unanswerable.missing))),
    (composed || run.claims.length > 0) && report(run, composed),
    drafted ? draft(drafted, closing) : closing && remarks(run, closing),
    composed && handover(run, composed),
    run.all("plan-comparison").map((event) => comparison(run, event)),
    run.all("recommendation").map((event) => recommendation(run, event)),
    profiled.length > 0 && profiles(run, profiled),
  ];
}

function shortfall(run) {
  const { status, message, retryable, goalVerdict } = run.ending;
  const again =
    retryable !== false &&
    h(
      ".row",
      button("Ask again", "refresh", () => askAgain(run.record)),
    );
  if (status === "cancelled")
    return notice("plain", "This run was stopped", h("p", "Nothing was changed. What it read is under Steps."), again);
  if (status === "failed") return notice("bad", "This run failed", h("p", message), again);
  return (
    goalVerdict?.outcome === "unanswered" &&
    notice("warn", "This run did not answer the question", h("p", message), again)
  );
}

function report(run, composed) {
  const hasClaims = run.claims.length > 0;
  const rechecked = h(".stack");
  const tally = h(".row", hasClaims && figureTally(run.claims));
  const again = async () => {
    const { card: found, outdated } = await recheck(run);
    card.classList.toggle("outdated", outdated > 0);
    fill(tally, outdated ? badge(`${count(outdated, "claim")} out of date`, "warn") : figureTally(run.claims));
    fill(rechecked, found).scrollIntoView({ block: "nearest" });
  };
  const save = (label, format) => button(`Export ${label}`, "download", () => download(run.id, { format }), ".quiet");
  const actions = h(
    ".row.actions",
    hasClaims && [copyButton("Copy", () => claimsAsText(run.claims)), button("Recheck", "refresh", again, ".quiet")],
    save("Markdown", "markdown"),
    save("HTML", "html"),
    composed && csvButton(run, composed.artifact.correlationId),
  );
  const title = !hasClaims ? "Result" : run.record.workflowType === "checkup" ? "Findings" : "Answer";
  const card = section(
    title,
    tally,
    hasClaims && claimList(run),
    composed && presented(run, composed),
    figureDetails(run.claims),
    actions,
  );
  return [card, rechecked];
}

function remarks(run, { text }) {
  if (run.record.workflowType === "checkup") return section("Limits of this checkup", null, prose(text));
  const copy = h(
    ".row",
    copyButton("Copy", () => text),
  );
  return section(
    run.record.mode === "planning" ? "Plan" : "Reply",
    badge("Cites no evidence"),
    unchecked(prose(text)),
    copy,
  );
}
