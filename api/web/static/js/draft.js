// What a plan-mode run drafted, and what the guard made of it.
import { h } from "./dom.js";
import { prose, unchecked } from "./prose.js";
import { sqlBlock } from "./sql.js";
import { badge, notice, section } from "./widgets.js";

function guardReading({ readOnly, guardApplicable, guardViolation }) {
  if (guardApplicable === false) {
    const text = "No guard reads this engine's language, so it may change data. Read it before you run it.";
    return ["warn", "Not checked", notice("warn", "Nothing has checked this statement", h("p", text))];
  }
  if (readOnly) return ["good", "Read-only"];
  const text = h("p", "Running it may change or delete data. dbsleuth has not run it, and will not.");
  const reason = guardViolation && h("p.small", "The guard's reason: ", h("code", guardViolation));
  return ["bad", "Not read-only", notice("bad", "This statement is not read-only", text, reason)];
}

export function draft(drafted, closing) {
  const [tone, word, warning] = guardReading(drafted);
  const { kind, unknownTables = [] } = drafted.identifiers;
  return section(
    "Drafted statement",
    h(".row", badge("Not run"), badge(word, tone)),
    warning,
    sqlBlock(drafted.sql, `Copy the statement (${word.toLowerCase()})`),
    unknownTables.length > 0 &&
      notice("warn", "It names what the schema does not have", h("p", unknownTables.join(", "))),
    kind === "no-inventory" && h("p.note", "The schema could not be read, so its names are unchecked."),
    closing && unchecked(prose(closing.text, drafted.sql)),
  );
}
