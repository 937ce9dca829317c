"""A run's events, each as one line of what is happening."""

from rich.text import Text

from cli.client import Json
from cli.text import counted, duration, flowed
from cli.views.page import GOOD, QUIET, WARNING

Step = tuple[Text, Text]
"""A mark and its line."""

_NOTICES = {
    "report-reserve": "The budget is nearly spent, so the model was told to report",
    "report-reminder": "The model was reminded to report",
    "cut-off": "The model's reply was cut off",
    "context-shortened": "Older results were shortened to fit the model",
    "step-reused": "A repeated read was answered from its earlier result",
}


def read_label(read: Json) -> str:
    """What was read, for a read that has no statement of the model's."""
    match read.get("kind"):
        case "catalog":
            return f"Schema: {read['listing'].replace('-', ' ')}" + (f" of {read['table']}" if "table" in read else "")
        case "profile":
            return f"Profile of {read['table']}"
        case "values":
            return f"Values like “{read['guess']}” in {read['table']}.{read['column']}"
        case "reading":
            return f"Reading: {read['reading'].replace('-', ' ')}"
        case "plan":
            return "Estimated plan"
    return "Query"


def size_of(artifact: Json) -> str:
    return f"{counted(artifact['summary']['rowCount'], 'row')} in {duration(artifact['summary']['elapsedMs'])}"


class Narrator:
    """A read with no statement takes one line, written when it ends. A statement is shown as soon as it is drafted."""

    def __init__(self) -> None:
        self.doing = "Starting"
        self._label = ""

    def step(self, event: Json) -> Step | None:
        match event["kind"]:
            case "run-started":
                self.doing = "Reading the schema"
            case "context-captured":
                self.doing = "Thinking"
                tables = counted(event["tableCount"], event["noun"]["singular"], event["noun"]["plural"])
                is_partial = event["shownCount"] < event["tableCount"]
                return _note(f"Read the schema: {tables}" + f", {event['shownCount']} shown to the model" * is_partial)
            case "context-unavailable":
                self.doing = "Thinking"
                return _warning(f"The schema could not be read: {event['detail']}")
            case "knowledge-retrieved":
                return _note(f"Using {counted(len(event['entries']), 'entry', 'entries')} of business meaning")
            case "statement-drafted":
                return Text("→ ", "cyan"), Text(flowed(event["sql"]))
            case "tool-invoked":
                read = event.get("read") or {"kind": "plan" if event["tool"] == "inspect_plan" else "statement"}
                self._label = self.doing = read_label(read) + (f": {read['sql']}" if "sql" in read else "")
            case "tool-completed":
                self.doing = "Thinking"
                return Text("· ", GOOD), Text(flowed(f"{self._label}, {size_of(event['artifact'])}"), QUIET)
            case "tool-refused":
                self.doing = "Thinking"
                if event["refusal"]["class"] == "reading-refused":
                    return _note(f"{self._label}, not available here")
                return _warning(f"{self._label} {_refusal(event['refusal'])}")
            case "call-declined":
                return _warning(f"Sent {event['tool']} back: {event.get('detail') or event['reasonCode']}")
            case "model-failed":
                retry = f"; trying again in {duration(event['retryInMs'])}" if "retryInMs" in event else ""
                return _warning(f"The model call failed ({event['fault']}){retry}")
            case "notice-sent" if event["notice"] in _NOTICES:
                return _note(_NOTICES[event["notice"]])
            case "run-paused":
                self.doing = "Paused"
                return _warning("Paused, with its deadline stopped; `dbsleuth resume` goes on")
            case "run-resumed":
                self.doing = "Thinking"
                return _note("Resumed")
        return None


def _refusal(refusal: Json) -> str:
    match refusal["class"]:
        case "database-error":
            return f"failed: {refusal.get('message', '')}"
        case "indeterminate":
            return "was cut off. What came of it is unknown, and it is not sent again."
    return f"was refused: {refusal.get('advice') or refusal.get('reasonCode')}"


def _note(text: str) -> Step:
    return Text("· ", QUIET), Text(flowed(text), QUIET)


def _warning(text: str) -> Step:
    return Text("! ", WARNING), Text(flowed(text), WARNING)
