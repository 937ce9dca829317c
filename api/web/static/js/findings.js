// Plan comparisons, recommendations and profiles.
import { h } from "./dom.js";
import { citation } from "./evidence.js";
import { prose, unchecked } from "./prose.js";
import { sqlBlock } from "./sql.js";
import { grid } from "./table.js";
import { badge, section } from "./widgets.js";
import { ACCESS, count, number, spoken } from "./words.js";

const FINDINGS = {
  high_null: "Mostly null",
  constant: "Constant",
  low_cardinality: "Few values",
  suspected_pii: "Possibly personal",
  fk_unindexed: "Unindexed key",
};
const ACCESS_TONES = { "full-scan": "warn", index: "good" };
const cite = (run, { correlationId }) => citation(run, { source: "artifact", correlationId });

export function comparison(run, { before, after }) {
  const side = (title, plan) => {
    const { access, estimatedRows, estimatedCost, uninterpretedStep } = plan.summary;
    const estimates = Object.entries({ rows: estimatedRows, cost: estimatedCost }).filter(
      ([, value]) => value !== undefined,
    );
    return h(
      ".stack.tight",
      h(".row", h("h3", title), badge(ACCESS[access], ACCESS_TONES[access]), cite(run, plan)),
      sqlBlock(plan.sql),
      estimates.map(([name, value]) => h("p.row.spread", h("span.muted", `Estimated ${name}`), h("b", number(value)))),
      uninterpretedStep && h("p.note", "This plan has a step that dbsleuth could not interpret."),
    );
  };
  const caveat = h(
    "p.muted.small",
    "These are the engine's plans, not timings. They do not show that both statements return the same rows.",
  );
  return section("Plan comparison", null, h(".pair", side("Before", before), side("After", after)), caveat);
}

export function recommendation(run, { change, statement, rationale, evidence }) {
  return section(
    `Recommended ${change}`,
    badge("Not applied: yours to review and run"),
    sqlBlock(statement),
    unchecked(prose(rationale)),
    h(
      ".row",
      h("span.muted.small", "Rests on"),
      evidence.map((item) => citation(run, item)),
    ),
  );
}

export function profiles(run, events) {
  return section(
    "Table profiles",
    null,
    h(
      ".profiles",
      events.map((event) => profile(run, event, events.length === 1)),
    ),
  );
}

function profile(
  run,
  { artifact, profile: { table, rowCount, columns, findings, estimated, uncoveredColumns } },
  open,
) {
  const counted = new Map(columns.map((counts) => [counts.column, counts]));
  const row = (name) => {
    const { present, distinct } = counted.get(name) ?? {};
    const filled = h("meter", { max: Math.max(rowCount, 1), value: present, "aria-label": `Filled rows of ${name}` });
    const own = findings.filter(({ column }) => column === name);
    return [
      name,
      present === undefined ? "–" : h("span.filled", number(present), filled),
      distinct === undefined ? "–" : number(distinct),
      h(
        "span.row",
        own.map(({ code, detail }) => h("span.badge.warn", { title: detail }, FINDINGS[code] ?? spoken(code))),
      ),
    ];
  };
  const names = [...new Set([...counted.keys(), ...findings.map(({ column }) => column)])];
  const size = h("span.muted", ` · ${estimated ? "an estimated " : ""}${count(rowCount, "row")} `);
  return h(
    "details.fold",
    { open },
    h("summary", h("b", table), size, findings.length > 0 && badge(count(findings.length, "finding"), "warn")),
    h(
      ".stack.tight",
      grid(`Profile of ${table}`, ["Column", "Not null", "Distinct", "Findings"], names.map(row), [false, true, true]),
      estimated && h("p.note", "Counting timed out, so these are the engine's estimates."),
      uncoveredColumns &&
        h("p.note", `${count(uncoveredColumns, "more column is", "more columns are")} not in this profile.`),
      h(".row", cite(run, artifact)),
    ),
  );
}
