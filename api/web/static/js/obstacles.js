// Why a question cannot be asked, and what to do about it.
import { h } from "./dom.js";
import { codeBlock } from "./sql.js";
import { button, notice } from "./widgets.js";

const CAPABILITIES = { toolCalling: "Calling tools", structuredOutput: "Keeping to a schema", streaming: "Streaming" };
const UNAVAILABLE = {
  NO_MODEL_CONFIGURED: [
    "No model is set up yet",
    "Questions need a model. A checkup does not, so you can run one now.",
  ],
  OPERATOR_DISABLED: ["dbsleuth is switched off", "An operator has stopped new runs. Earlier ones can still be read."],
  LEDGER_UNAVAILABLE: ["Runs cannot be recorded at the moment", "Nothing starts until they can. No run is lost."],
  NO_WORKER: ["No worker is running", "Open runs wait, and go on when a worker is back."],
};

const checkAgain = () =>
  h(
    ".row",
    button("Check again", "refresh", () => dispatchEvent(new Event("restart"))),
  );

export function unavailable({ reason, detail }) {
  const [title, text] = UNAVAILABLE[reason] ?? ["Runs cannot start", ""];
  const lacksModel = reason === "NO_MODEL_CONFIGURED";
  const local = lacksModel &&
    detail && [
      h("p", "For a small model on this machine, with no key, start the server with:"),
      codeBlock("LLM_PROVIDER=local dbsleuth serve"),
    ];
  const fix = h("p", detail ?? "This needs an administrator.");
  return notice(lacksModel ? "plain" : "warn", title, h("p", text), fix, local, checkAgain());
}

export function noConnections({ actor }) {
  const fix =
    actor.role === "admin"
      ? [
          h("p", "Name a database in dbsleuth.toml, then start the server again:"),
          codeBlock('[connections.shop]\nurl = "/path/to/your/database"'),
        ]
      : h("p", "Ask an administrator to give you a connection.");
  return notice("plain", "No database to ask yet", fix, checkAgain());
}

export function refusedStart(error, choosePlanMode) {
  if (error.status !== 422) return notice("bad", "The run did not start", h("p", error.message));
  const { missing = [], disproved = [] } = error.body;
  const lacks = missing
    .filter((name) => name in CAPABILITIES)
    .map((name) =>
      h("li", `${CAPABILITIES[name]}: ${disproved.includes(name) ? "tried, and failed" : "not established"}`),
    );
  const offer = disproved.includes("streaming")
    ? h("p", "Plan mode needs streaming too. This needs an endpoint that streams, or another model.")
    : [
        h("p", "In plan mode it only drafts a statement for you to run; it reads no rows."),
        h(".row", button("Switch to plan mode", "pen", choosePlanMode)),
      ];
  return notice("warn", "This model cannot drive an agent run", h("p", error.message), h("ul", lacks), offer);
}
