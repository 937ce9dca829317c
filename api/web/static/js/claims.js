// Claims, each with what the check made of its figures and the results it cites.
import { h } from "./dom.js";
import { citation } from "./evidence.js";
import { icon } from "./icons.js";
import { badge, fold } from "./widgets.js";
import { count } from "./words.js";

const MEANINGS = {
  found: "found in the cited rows",
  derived: "derived from the cited rows",
  unsupported: "not supported by the cited rows",
};
// Anything that the check did not pass counts as unsupported.
const isUnsupported = ({ status }) => status !== "found" && status !== "derived";
const meaning = (figure) =>
  `${MEANINGS[figure.status] ?? MEANINGS.unsupported}${figure.basis ? ` (${figure.basis})` : ""}`;

/** The text in pieces, its figures as objects. A figure never matches part of a longer number. */
export function pieces(text, figures) {
  const spellings = [...new Set(figures.map((figure) => figure.text))]
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
  if (!spellings.length) return [text];
  const any = spellings.map((spelling) => spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  return text.split(new RegExp(`(?<!\\w|\\d[.,])(${any})(?!\\w|[.,]\\d)`)).map((piece, position) => {
    if (position % 2 === 0) return piece;
    const alike = figures.filter((figure) => figure.text === piece);
    return alike.find(isUnsupported) ?? alike[0];
  });
}

export function markedText({ claim, figures }) {
  const mark = (figure) =>
    h(`mark.${isUnsupported(figure) ? "unsupported" : figure.status}`, { title: meaning(figure) }, figure.text);
  return pieces(claim, figures).map((piece) => (typeof piece === "string" ? piece : mark(piece)));
}

function warning({ figures }) {
  const wrong = figures.filter(isUnsupported).map((figure) => figure.text);
  return wrong.length ? `Not supported by the cited rows: ${wrong.join("; ")}` : null;
}

export function claimList(run) {
  // A tick beside a checkup's finding would read as "all is well".
  const passed = run.record.workflowType === "checkup" ? ["plain", "dot"] : ["good", "checked"];
  const item = (claim) => {
    const wrong = warning(claim);
    const [tone, sign] = wrong ? ["bad", "alert"] : claim.figures.length ? passed : ["plain", "dot"];
    const citations = claim.evidence.map((evidence) => [" ", citation(run, evidence)]);
    const text = h("p", h("span.text", markedText(claim)), citations);
    return h(`li.claim.${tone}`, icon(sign), h(".stack.tight", text, wrong && h("p.warning", wrong)));
  };
  return h("ul.claims", run.claims.map(item));
}

export function figureTally(claims) {
  const figures = claims.flatMap((claim) => claim.figures);
  const wrong = figures.filter(isUnsupported).length;
  if (wrong) return badge(`${wrong} of ${count(figures.length, "figure")} unsupported`, "bad");
  return figures.length ? badge(`${count(figures.length, "figure")} checked`, "good") : badge("No figures to check");
}

export function figureDetails(claims) {
  const lines = claims
    .flatMap((claim) => claim.figures)
    .map((figure) => h("li", h("b", figure.text), `: ${meaning(figure)}`));
  const scope = h(
    "p.muted",
    "The check compares figures with the cited rows. Whether a statement asks the right thing is yours to judge.",
  );
  return lines.length > 0 && fold("How the figures were checked", h("ul", lines), scope);
}

/** For the clipboard. A warning travels with its claim. */
export function claimsAsText(claims) {
  return claims.map((claim) => (warning(claim) ? `${claim.claim} [${warning(claim)}]` : claim.claim)).join("\n");
}
