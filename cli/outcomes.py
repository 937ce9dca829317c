"""A run's record as the commands read it, and the exit code that follows from it."""

from dataclasses import dataclass, field

from cli.client import Client, Json, ServerError, run_path
from runtime.errors import SetupError

EXIT_CODES = {"answered": 0, "unanswered": 1, "failed": 3, "cancelled": 130}
LAST = "last"


@dataclass(frozen=True)
class Outcome:
    record: Json
    results: dict[str, Json] = field(default_factory=dict)
    """By correlation id: the artifact, or `{error}` where its rows cannot be had."""
    provider_words: tuple[str, ...] = ()

    def all(self, kind: str) -> list[Json]:
        return [event for event in self.record["events"] if event["kind"] == kind]

    def last(self, kind: str) -> Json:
        """Empty when there is none."""
        return next(reversed(self.all(kind)), {})

    @property
    def claims(self) -> list[Json]:
        return list(self.last("report-composed").get("claims", ()))

    @property
    def word(self) -> str:
        verdict = self.last("run-finished").get("goalVerdict", {}).get("outcome")
        return word_for(self.record["status"], None if verdict is None else verdict == "answered")

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.word]

    def cited(self) -> list[str]:
        """The correlation ids that the answer rests on, in the order in which it mentions them."""
        backed = (*self.claims, *self.all("recommendation"))
        ids = [item["correlationId"] for one in backed for item in one["evidence"] if item["source"] == "artifact"]
        ids += [answer["artifact"]["correlationId"] for answer in self.all("answer-composed")]
        ids += [pair[side]["correlationId"] for pair in self.all("plan-comparison") for side in ("before", "after")]
        return list(dict.fromkeys(ids))

    def wire(self) -> Json:
        words = {"providerWords": self.provider_words} if self.provider_words else {}
        brief = {"runId": self.record["runId"], "status": self.record["status"], "outcome": self.word}
        return brief | {"claims": self.claims, "results": self.results, "record": self.record} | words


def word_for(status: str, answered: bool | None) -> str:
    if status != "succeeded":
        return status
    return "unanswered" if answered is False else "answered"


def fetch_outcome(client: Client, run_id: str) -> Outcome:
    bare = Outcome(client.get(run_path(run_id))["record"])
    results = {name: _or_error(client, run_path(run_id, "artifacts", name)) for name in bare.cited()}
    blames_model = bare.word == "failed" and bare.all("model-failed") and bare.record["actor"]["role"] == "admin"
    words = _or_error(client, run_path(run_id, "sent")).get("providerWords", []) if blames_model else []
    return Outcome(bare.record, results, tuple(words[-1:]))


def run_id_of(client: Client, typed: str) -> str:
    if typed != LAST:
        return typed
    if not (conversations := client.get("/runs?limit=1")["conversations"]):
        raise SetupError("You have no runs yet; start one with `dbsleuth ask` or `dbsleuth checkup`.")
    return str(conversations[0]["steps"][-1]["runId"])


def _or_error(client: Client, path: str) -> Json:
    try:
        return client.get(path)
    except ServerError as error:
        return {"error": str(error)}
