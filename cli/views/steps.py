"""A run's events, each as one line of what is happening."""

from rich.text import Text

from agent.records import events as e
from agent.records.reads import PlanRead, StatementRead
from agent.records.words import counted, duration, read_title, size_of
from cli.text import flowed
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


class Narrator:
    """A read with no statement takes one line, written when it ends. A statement is shown as soon as it is drafted."""

    def __init__(self) -> None:
        self.doing = "Starting"
        self._label = self._drafted = ""
        self._between_reads = "Working"

    def step(self, event: e.Event) -> Step | None:
        """None for an event that is not worth a line, or that this version does not know."""
        if isinstance(event, e.ContextCaptured | e.ContextUnavailable | e.ToolCompleted | e.ToolRefused | e.RunResumed):
            self.doing = self._between_reads
        match event:
            case e.RunStarted():
                self.doing = "Reading the schema"
            case e.DriverResolved():  # only now is it known that the run has a model
                self.doing = self._between_reads = "Thinking"
            case e.ContextCaptured():
                tables = counted(event.table_count, event.noun.singular, event.noun.plural)
                shown = f", {event.shown_count} shown to the model" if event.shown_count < event.table_count else ""
                return _note(f"Read the schema: {tables}{shown}")
            case e.ContextUnavailable():
                return _warning(f"The schema could not be read: {event.engine_message or event.detail}")
            case e.KnowledgeRetrieved():
                return _note(f"Using {counted(len(event.entries), 'entry', 'entries')} of business meaning")
            case e.StatementDrafted():
                self._drafted = event.sql
                return Text("→ ", "cyan"), Text(flowed(event.sql))
            case e.ToolInvoked():
                sql = event.read.sql if isinstance(event.read, StatementRead | PlanRead) else None
                self._label = self.doing = read_title(event) + (f": {sql}" if sql and sql != self._drafted else "")
            case e.ToolCompleted():
                return Text("· ", GOOD), Text(flowed(f"{self._label}, {size_of(event.artifact)}"), QUIET)
            case e.ToolRefused():
                return _refusal(self._label, event.refusal)
            case e.StatementReviewed() if event.doubts:
                return _warning(" ".join(f"{doubt.severity.capitalize()}: {doubt.detail}" for doubt in event.doubts))
            case e.Recommendation() if event.proof and event.is_refuted:
                return _warning(f"The {event.change} was refuted: {event.proof.detail}")
            case e.QuestionDelegated():
                self.doing = f"Asking {event.connection_id}"
                return Text("→ ", "cyan"), Text(
                    flowed(f"Asked {event.connection_id}, in {event.run_id}: {event.question}")
                )
            case e.DelegateFinished():
                self.doing = self._between_reads
                return _note("It answered") if event.answered else _warning("It did not answer")
            case e.CallDeclined():
                return _warning(f"Sent {event.tool} back: {event.detail or event.reason_code}")
            case e.ModelFailed():
                retry = "" if event.retry_in_ms is None else f"; trying again in {duration(event.retry_in_ms)}"
                return _warning(f"The model call failed ({event.fault}){retry}")
            case e.NoticeSent() if event.notice in _NOTICES:
                return _note(_NOTICES[event.notice])
            case e.RunPaused():
                self.doing = "Paused"
                return _warning("Paused, with its deadline stopped; `dbsleuth resume` goes on")
            case e.RunResumed():
                return _note("Resumed")
            case e.InputRequested():
                self.doing = "Waiting for your answer"
            case e.InputGiven():
                self.doing = self._between_reads
                refused = "Not approved" if event.actor else "Nobody answered, so it is not approved"
                return _note(f"Answered: {event.text}" if event.text else "Approved" if event.approved else refused)
            case e.KnowledgeSaved():
                return _warning(f"Not saved. {event.problem}") if event.problem else _note("Saved the answer")
        return None


def _refusal(read: str, refusal: e.Refusal) -> Step:
    match refusal.kind:
        case "reading-refused":
            return _note(f"{read}, not available here")
        case "database-error":
            return _warning(f"{read} failed: {refusal.engine_message or refusal.message or ''}")
        case "indeterminate":
            return _warning(f"{read} was cut off. What came of it is unknown, and it is not sent again.")
    return _warning(f"{read} was refused: {refusal.advice or refusal.reason_code}")


def _note(text: str) -> Step:
    return Text("· ", QUIET), Text(flowed(text), QUIET)


def _warning(text: str) -> Step:
    return Text("! ", WARNING), Text(flowed(text), WARNING)
