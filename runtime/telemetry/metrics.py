"""Prometheus metrics, in the default registry. No label holds a user's name, a run id or anything a model wrote."""

from prometheus_client import Counter, Gauge, Histogram

from agent.records import events as e
from agent.records.spec import RunSpec

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640)


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(f"dbsleuth_{name}_seconds", meaning, labels, buckets=_SECONDS)


RUNS = Counter("dbsleuth_runs", "Runs that ended.", ("workflow_type", "status", "ending", "verdict"))
TOKENS = Counter("dbsleuth_tokens", "Tokens of runs. Cached ones are part of the input.", ("workflow_type", "kind"))
COST = Counter("dbsleuth_model_cost_usd", "What runs cost, where the model's price is known.", ("workflow_type",))
REFUSALS = Counter("dbsleuth_refusals", "Reads and calls that were refused or failed.", ("reason",))
RUN_SECONDS = _seconds("run", "From a run's start request to its ending.", "workflow_type")
RUN_WAIT = _seconds("run_queue_wait", "From a run's start request until a worker took it.")
STEP_SECONDS = _seconds("step", "One attempt at a model turn, a read or other work.", "activity", "outcome")
STEP_WAIT = _seconds("step_queue_wait", "From scheduling an attempt until a worker took it.", "activity")
REQUEST_SECONDS = _seconds("http_request", "Until a response's headers were sent.", "method", "route", "status")

_OF_SUITE, _OF_CHECKUP = ("owner", "suite", "schedule"), ("owner", "schedule")
ACCURACY = Gauge("dbsleuth_evaluation_accuracy", "The share of scored cases that were right, last time.", _OF_SUITE)
DROP = Gauge("dbsleuth_evaluation_drop", "How far that fell against the previous result; 0 if not.", _OF_SUITE)
SCORED = Gauge("dbsleuth_evaluation_scored_ratio", "The share of cases that could be scored, last time.", _OF_SUITE)
FINDINGS = Gauge("dbsleuth_checkup_findings", "The findings of the last scheduled checkup.", _OF_CHECKUP)
CHECKUP_DROP = Gauge("dbsleuth_checkup_drop", "1 if that checkup had new findings or failed; else 0.", _OF_CHECKUP)


def count(spec: RunSpec, event: e.Event) -> None:
    since_start_s = max(0, event.at_ms - spec.created_at_ms) / 1000
    match event:
        case e.RunStarted():
            RUN_WAIT.observe(since_start_s)
        case e.ModelAnswered(usage=usage) | e.ModelFailed(usage=usage):
            spent = {"input": usage.input_tokens, "output": usage.output_tokens, "cached": usage.cached_tokens}
            for kind, tokens in spent.items():
                TOKENS.labels(spec.workflow_type, kind).inc(max(0, tokens))
            COST.labels(spec.workflow_type).inc(max(0, usage.cost_usd or 0))
        case e.ToolRefused():
            REFUSALS.labels(event.refusal.reason_code or event.refusal.kind).inc()
        case e.CallDeclined():
            REFUSALS.labels(event.reason_code).inc()
        case e.RunFinished():
            verdict = event.goal_verdict.outcome if event.goal_verdict else "none"
            RUNS.labels(spec.workflow_type, event.status, event.reason or event.stop_reason, verdict).inc()
            RUN_SECONDS.labels(spec.workflow_type).observe(since_start_s)
