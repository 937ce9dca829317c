// Opens runs.
import { post, runPath } from "./api.js";
import { thisTab } from "./memory.js";
import { go, runsChanged } from "./navigation.js";
import { toast } from "./widgets.js";

let unanswered = {};
let newest;

/** What is known of a run that this tab has just opened, before its record comes. */
export const justOpened = (runId) => (newest?.runId === runId ? newest : undefined);

/**
 * A start whose answer was lost keeps its key, so trying again cannot open a second run.
 * `leaving(opened)` is called just before the run is shown, and may add to what is known of it.
 */
async function open(path, body, leaving) {
  const request = JSON.stringify([path, body]);
  if (unanswered.request !== request)
    unanswered = { request, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  try {
    const opened = await post(path, body, { "Idempotency-Key": unanswered.key });
    unanswered = {};
    thisTab.set(`handover:${opened.runId}`, opened.autoExecute && "due");
    newest = { ...body, statement: body.sql, ...opened, ...leaving?.(opened) };
    runsChanged();
    go(runPath(opened.runId));
  } catch (error) {
    if (!error.isPassing) unanswered = {};
    throw error;
  }
}

/** A time zone that the server does not know must not keep its people from asking. */
async function ask(question, leaving) {
  const [body, { timeZone }] = [{ ...question, interactive: true }, Intl.DateTimeFormat().resolvedOptions()];
  try {
    await open("/runs", { ...body, timeZone }, leaving);
  } catch (error) {
    if (error.status !== 400 || !error.message.startsWith("timeZone")) throw error;
    await open("/runs", body, leaving);
    toast(`The server does not know the time zone ${timeZone}, so “today” is by UTC.`);
  }
}

export const startCheckup = (connectionId, deep) => open("/checkups", { connectionId, deep });
export const startReview = (connectionId, sql, rows) => open("/reviews", { connectionId, sql, rows });

export function startRun({ workflowType, tier, ...choices }, connection, say, leaving) {
  say(workflowType ? "Starting…" : "Choosing a workflow…");
  const workflow = workflowType ? { workflowType, workflowSource: "chosen" } : { workflowType: "auto" };
  const body = { ...choices, ...workflow, connectionId: connection.id, tier: tier || undefined };
  return ask(body, leaving);
}

export function askAgain(record) {
  const { objective, mode, tier, autoExecute, workflowType, connectionId, connectionIds, thread, statement } = record;
  if (statement) return startReview(connectionId, statement, record.showsRows);
  if (workflowType === "checkup") return startCheckup(connectionId, record.deep);
  const previousRunId = thread.steps.at(-1)?.runId;
  const further = mode === "agent" ? connectionIds : undefined;
  return ask({ objective, mode, tier, autoExecute, workflowType, connectionId, connectionIds: further, previousRunId });
}

/** True once, in the tab that asked for it: a reload or a shared link never executes anything. */
export function takeDueHandover(runId) {
  const isDue = thisTab.get(`handover:${runId}`);
  thisTab.set(`handover:${runId}`, null);
  return Boolean(isDue);
}
