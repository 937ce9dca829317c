// Rows, exactly as they came: no rounding, no grouping, and a null that cannot be taken for text.
import { h } from "./dom.js";

const DECIMAL = /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i;

/** The finite number that a cell holds, also as a string; otherwise null. */
export function numberIn(cell) {
  const value = typeof cell === "string" && DECIMAL.test(cell) ? Number(cell) : cell;
  return Number.isFinite(value) ? value : null;
}

export const cellText = (cell) => (cell === null ? "NULL" : String(cell));

/** `rows` are lists of nodes or text; `numeric` says which columns align right. */
export function grid(label, headings, rows, numeric = []) {
  const cell = (tag) => (content, column) => h(`${tag}${numeric[column] ? ".number" : ""}`, content);
  const body = h(
    "tbody",
    rows.map((row) => h("tr", row.map(cell("td")))),
  );
  const table = h("table", h("thead", h("tr", headings.map(cell("th")))), body);
  return h(
    headings.length > 2 ? ".grid" : ".grid.narrow",
    { role: "region", "aria-label": label, tabindex: "0" },
    table,
  );
}

export function rowsTable({ fields, rows, note }, label = "Rows") {
  const numeric = fields.map((field) => rows.every((row) => row[field] === null || numberIn(row[field]) !== null));
  const cells = rows.map((row) =>
    fields.map((field) => (row[field] === null ? h("i.null", "NULL") : String(row[field]))),
  );
  return [
    fields.length > 0 && grid(label, fields, cells, numeric),
    !rows.length && h("p.muted", "No rows."),
    note && h("p.note", note),
  ];
}
