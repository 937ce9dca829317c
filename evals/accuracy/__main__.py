"""Asks the local model a suite's questions three ways: by one plain prompt, and through dbsleuth with the review off
and on. A case's `db` names a `NAME.sqlite` under DATABASES. LLM_MODEL picks another Hugging Face repository.
"""

import argparse
import asyncio
import contextlib
import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from agent.evaluation.cases import Case, shuffled
from agent.evaluation.records import CaseResult
from agent.evaluation.scoreboard import change_of, score_of, wilson
from cli.evaluation.suites import load_suite
from cli.local.children import DBSLEUTH
from cli.local.model import local_model
from evals.accuracy.plain import plain_results
from evals.accuracy.relay import relay
from evals.rig.product import toml_of
from runtime.configuration import environment, load_settings

WAYS = ("plain", "unreviewed", "reviewed")
_TURNS = 6
_TIME_SCALE = "20"


def chosen(cases: Sequence[Case], each: int, seed: int, skip: int, after: int) -> list[Case]:
    """The first `each` of every database in the suite's shuffle, after `skip` of the suite and `after` of its own.

    Spider asks most things twice, so a case whose gold has come before is passed over.
    """
    seen, taken = set(), defaultdict[str, list[Case]](list)
    for position, case in enumerate(shuffled(cases, seed)):
        gold = (case.db, "".join((case.sql or "").casefold().split()))
        if position >= skip and gold not in seen:
            taken[case.db].append(case)
        seen.add(gold)
    return [case for of_one in taken.values() for case in of_one[after : after + each]]


def run_results(
    cases: Sequence[Case], databases: Mapping[str, Path], url: str, model: str, *, reviewed: bool
) -> list[CaseResult]:
    with tempfile.TemporaryDirectory() as scratch:
        suite, config = Path(scratch, "suite.jsonl"), Path(scratch, "dbsleuth.toml")
        suite.write_text("".join(case.model_dump_json(exclude_defaults=True, by_alias=False) + "\n" for case in cases))
        settings = {
            "connections": {name: {"url": str(path), "probes": reviewed} for name, path in databases.items()},
            "budgets": {"investigation": {"turns": _TURNS}},
            "limits": {"runs_per_minute": 1_000},
        }
        config.write_text(toml_of(settings))
        variables = {"LLM_PROVIDER": "local", "LLM_MODEL": model, "LLM_API_URL": url, "LLM_TIME_SCALE": _TIME_SCALE}
        done = subprocess.run(
            [*DBSLEUTH, "eval", str(suite), "--config", str(config), "--json"],
            env=environment() | variables | {"DBSLEUTH_DATA_DIR": f"{scratch}/data"},
            stdout=subprocess.PIPE,
            check=True,
        )
    return [CaseResult.model_validate(result) for result in json.loads(done.stdout)["results"]]


def _share(right: int, total: int) -> str:
    if not total:
        return "0 of 0"
    interval = wilson(right, total)
    return f"{right} of {total} ({right / total:.0%}; 95% interval {interval.low:.0%} to {interval.high:.0%})"


def summary(results: Mapping[str, Sequence[CaseResult]]) -> list[str]:
    lines = []
    for way, found in results.items():
        score = score_of(found, len(found))
        lines.append(f"{way}: right {_share(score.right, score.scored)}; outcomes {score.outcomes}")
        if way == "reviewed":
            lines.append(f"  ticked and right: {_share(score.ticked_right, score.ticked)}")
        if way != "plain" and (change := change_of("plain", results.get("plain", ()), found)):
            lines.append(f"  against plain: {change.right_after - change.right_before:+}, McNemar p = {change.p_value}")
    return lines


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("databases", type=Path)
    options.add_argument("suites", nargs="+", type=Path)
    options.add_argument("--each", type=int, nargs="+", default=[3], help="questions for each database, by suite")
    options.add_argument("--skip", type=int, default=0, help="pass over so many of each suite's shuffle")
    options.add_argument("--after", type=int, nargs="+", default=[0], help="and so many of each database's, by suite")
    options.add_argument("--only", nargs="+", help="only these databases")
    options.add_argument("--except", nargs="+", default=(), dest="left_out", help="not these databases")
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    options.add_argument("--keep", type=Path, required=True, help="a folder for the model's replies and the results")
    arguments = options.parse_args()
    cases = [
        case
        for suite, each, after in zip(arguments.suites, cycle(arguments.each), cycle(arguments.after))
        for case in chosen(load_suite(suite), each, arguments.seed, arguments.skip, after)
        if case.db in (arguments.only or [case.db]) and case.db not in arguments.left_out
    ]
    cases.sort(key=lambda case: case.db)  # Ollama then reuses what it has read of a schema
    databases = {case.db: next(arguments.databases.resolve().rglob(f"{case.db}.sqlite")) for case in cases}
    llm, results = load_settings().llm, {}
    with contextlib.ExitStack() as stack:
        llm = llm if llm.api_url else stack.enter_context(local_model(llm, print))
        url, model = stack.enter_context(relay(str(llm.api_url), arguments.keep / "replies")), str(llm.model)
        for way in arguments.ways:
            if way == "plain":
                results[way] = asyncio.run(plain_results(cases, databases, url, model))
            else:
                results[way] = run_results(cases, databases, url, model, reviewed=way == "reviewed")
            lines = (result.model_dump_json() + "\n" for result in results[way])
            (arguments.keep / f"{way}.jsonl").write_text("".join(lines))
    print("\n".join(summary(results)))


if __name__ == "__main__":
    main()
