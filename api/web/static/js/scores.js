// The cases of one evaluation.
import { get, runPath } from "./api.js";
import { h } from "./dom.js";
import { grid } from "./table.js";
import { badge, eventually, modal } from "./widgets.js";
import { moment, spoken } from "./words.js";

const TONES = { right: "good", wrong: "bad", "no-answer": "warn" };

export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

export function openCases({ evaluationId, suite, createdAtMs }) {
  const row = ({ outcome, runId, question, detail, shortfalls }) => [
    badge(spoken(outcome), TONES[outcome]),
    runId ? h("a", { href: runPath(runId) }, question) : question,
    [detail, ...shortfalls.map(spoken)].filter(Boolean).join("\n"),
  ];
  const cases = async () => {
    const { results } = await get(`/evaluations/${encodeURIComponent(evaluationId)}`);
    const lostFirst = results.toSorted((a, b) => a.passed - b.passed);
    return results.length
      ? grid("Cases", ["Outcome", "Question", "Why"], lostFirst.map(row))
      : h("p.muted", "No case has finished.");
  };
  modal(".drawer", `${suite}, ${moment(createdAtMs)}`, eventually(cases, "The cases did not load"));
}
