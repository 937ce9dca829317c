// Statements, coloured and otherwise exactly as written.
import { h } from "./dom.js";
import { copyButton } from "./widgets.js";

const KEYWORDS =
  "select from where group order by having limit offset top join left right full inner outer cross on using as and or " +
  "not in is null like between case when then else end with union all distinct over partition asc desc exists create " +
  "unique index table view insert into values update set delete drop alter truncate";
const TOKENS = new RegExp(`(--.*|'[^']*'|"[^"]*"|\\b(?:${KEYWORDS.replaceAll(" ", "|")}|\\d+(?:\\.\\d+)?)\\b)`, "i");

function coloured(piece, position) {
  if (position % 2 === 0 || piece[0] === '"') return piece;
  return h(piece[0] === "-" ? "span.muted" : /^['\d]/.test(piece) ? "span.literal" : "span.keyword", piece);
}

function block(text, content, copyLabel) {
  const mayScroll = text.length > 160 || text.split("\n").length > 6;
  return h(
    ".code",
    h("pre", { tabindex: mayScroll && "0" }, h("code", content)),
    copyButton(copyLabel, () => text, ".quiet.bare"),
  );
}

export const sqlBlock = (sql, copyLabel = "Copy the statement") =>
  block(sql, sql.split(TOKENS).map(coloured), copyLabel);
export const codeBlock = (text) => block(text, text, "Copy");
