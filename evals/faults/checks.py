"""The promises, each judged from what somebody other than the worker saw: a client, the model or PostgreSQL."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest

from evals.faults.client import Seen
from evals.faults.plan import MARKER
from evals.faults.schedule import Firings
from evals.rig.product import Json

# An effect is given this long past the deadline to say what happened, and the run as long again to close.
_PAST_DEADLINE_MS = 10_000
_STOPPING_MS = 1_000
_TAG = re.compile(r"/\* dbsleuth run=(\w+) \*/")
_PROBE = re.compile(r"\bcount\(.*\b(FROM|JOIN) (parcels|scans|slow_scans)\b", re.DOTALL)

Probes = Mapping[str, Mapping[str, int]]


def _executed(log: str) -> Iterator[str]:
    """What `reader` had executed. A message goes on in lines that start with a tab.

    An error repeats its statement, and the guard has statements parsed. Neither is an execution.
    """
    for message in re.split(r"\n(?!\t)", log):
        if found := re.match(r"reader LOG:  (?:execute [^:]*|statement): (.*)", message, re.DOTALL):
            yield found[1].strip()


def executions(log: str) -> Counter[str]:
    """How often each marked statement was executed."""
    return Counter(marker for text in _executed(log) for marker in set(MARKER.findall(text)))


def probes_sent(log: str) -> dict[str, Counter[str]]:
    """By run, how often each count of our own over the tables was executed: a review's probe, or a checkup's."""
    sent = defaultdict[str, Counter[str]](Counter)
    for text in _executed(log):
        if (tagged := _TAG.match(text)) and _PROBE.search(text) and not MARKER.search(text):
            sent[tagged[1]][text] += 1
    return dict(sent)


def violations(seen: Seen, executed: Mapping[str, int], probes: Probes) -> Iterator[tuple[str, str]]:
    """Each broken promise, and how."""
    own = {marker: count for marker, count in executed.items() if marker.startswith(seen.plan.prefix)}
    for marker, count in own.items():
        if count > 1:
            yield "no statement runs twice", f"{marker} ran {count} times"
    yield from _repeated_probes(seen.family, probes)
    if len(seen.run_ids) < 2 or len(set(seen.run_ids)) > 1:
        yield "a repeated start gives the same run", f"its starts gave {seen.run_ids}"
    if seen.ending is None or seen.record is None:
        yield "every acknowledged run ends", "it did not end in time"
        return
    if seen.ending.get("reason") == "internal":
        yield "every acknowledged run ends", "it ended with an internal fault"
    if seen.left_running:
        yield "nothing is left running", "a statement outlived it"
    yield from (("no stream has a gap or a repeat", how) for how in _stream_faults(seen, seen.record))
    yield from (("no budget is exceeded", how) for how in _overspending(seen, seen.record, sum(own.values())))
    for marker in _completed(seen.record) - own.keys():
        yield "no statement runs twice", f"{marker} gave a result but is not in the log, so the count is blind"
    for record in filter(None, (seen.record, *seen.children.values())):
        if (known := len(_answered_probes(record))) > sum(len(probes.get(run_id, ())) for run_id in seen.family):
            yield "no probe runs twice", f"{known} probes gave a result and the log has fewer, so the count is blind"
    yield from (("no answer of a person is lost", how) for how in _lost_answers(seen, seen.record))
    yield from (("a child runs once, and ends", how) for how in _child_faults(seen))


def rollout_violations(family: Iterable[Seen], crossed: int) -> Iterator[tuple[str, str]]:
    """`crossed` is how many of the runs were worked on by both releases. Nothing was killed, so nothing may fail."""
    if not crossed:
        yield "a rollout loses nothing", "no run was open across it"
    for seen in family:
        refusals = [event["refusal"]["class"] for event in seen.events("tool-refused")]
        ending = seen.ending or {}
        has_failed = ending.get("status") == "failed" and ending.get("stopReason") != "turn-limit"  # that is scripted
        if has_failed or {"indeterminate", "database-error"} & set(refusals):
            yield "a rollout loses nothing", f"run {seen.plan.number} ended as {seen.ending}, with refusals {refusals}"


def schedule_violations(firings: Firings, probes: Probes) -> Iterator[tuple[str, str]]:
    run_ids = [result["runId"] for result in firings.results if result["started"]]
    if not 0 < firings.due - firings.skipped == len(set(run_ids)) == len(firings.results):
        yield "a schedule fires once each time it is due", f"it was due {firings.due} times, and ran {run_ids}"
    yield from _repeated_probes(run_ids, probes)


def _repeated_probes(run_ids: Iterable[str], probes: Probes) -> Iterator[tuple[str, str]]:
    for run_id in run_ids:
        for text, count in probes.get(run_id, {}).items():
            if count > 1:
                yield "no probe runs twice", f"it ran {count} times: {text[:200]}"


def _answered_probes(record: Json) -> set[str]:
    """Those of reviews that give no reason for being incomplete."""
    reviews = (event for event in record["events"] if event["kind"] == "statement-reviewed")
    return {probe for review in reviews if not review.get("reason") for probe in review.get("probes", ())}


def _lost_answers(seen: Seen, record: Json) -> Iterator[str]:
    asked = [event["requestId"] for event in record["events"] if event["kind"] == "input-requested"]
    given = [(event["requestId"], event.get("text")) for event in record["events"] if event["kind"] == "input-given"]
    owed = seen.answers if seen.was_cancelled else asked
    if given != [(request_id, seen.plan.answer) for request_id in owed]:
        yield f"{owed} were answered, and the record has {given}"
    later = seen.script.requests[-1]["messages"] if given else ()
    if any(one["role"] == "tool" for one in later) and seen.plan.answer not in str(later):
        yield "the model went on without it"


def _child_faults(seen: Seen) -> Iterator[str]:
    delegated, finished = seen.family[1:], [event["runId"] for event in seen.events("delegate-finished")]
    if len(delegated) > 1 or delegated != finished:
        yield f"{delegated} were delegated to, and {finished} came back"
    for run_id in delegated:
        endings = [one for one in (seen.children.get(run_id) or {}).get("events", ()) if one["kind"] == "run-finished"]
        if not endings or endings[0].get("reason") == "internal":
            yield f"{run_id} ended as {endings}"


def _completed(record: Json) -> set[str]:
    done = {event["stepId"] for event in record["events"] if event["kind"] == "tool-completed"}
    drafted = (event for event in record["events"] if event["kind"] == "statement-drafted")
    return {marker for event in drafted if event["stepId"] in done for marker in MARKER.findall(event["sql"])}


def _stream_faults(seen: Seen, record: Json) -> Iterator[str]:
    if (numbers := [line["seq"] for line in seen.lines]) != list(range(1, len(seen.lines) + 1)):
        yield f"its entries came as {numbers}"
        return
    streamed = (line["event"] for line in seen.lines if line["kind"] == "event")
    for position, (sent, kept) in enumerate(zip_longest(streamed, record["events"]), 1):
        if sent != kept:
            yield f"event {position} was streamed as {sent}, and its final record has {kept}"


def _overspending(seen: Seen, record: Json, statements: int) -> Iterator[str]:
    ceilings, spend = record["budget"]["ceilings"], record["budget"]["spend"]
    turns = {sum(m["role"] == "assistant" for m in request["messages"]) for request in seen.script.requests}
    spent = {
        "statements": (max(statements, spend["statements"]), ceilings["statements"]),
        "turns": (max(len(turns), spend["turns"]), ceilings["turns"]),
        "tokens": (spend["tokens"], ceilings["tokens"]),
        "database ms": (spend["databaseMs"], ceilings["databaseMs"] + _STOPPING_MS),
        "ms": (spend["elapsedMs"], ceilings["deadlineMs"] + _PAST_DEADLINE_MS),
    }
    yield from (f"{used} {what} of {allowed}" for what, (used, allowed) in spent.items() if used > allowed)
