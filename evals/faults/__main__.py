"""`python -m evals.faults`: exits with 1 if a promise was broken, or a fault did not strike."""

import os
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from evals.faults.cluster import Cluster, export_release
from evals.faults.exercise import Exercise, Findings
from evals.faults.plan import BUDGET, FAULTS, ROLLOUT

_LAST_RELEASE = "bb91dc5"
_TAKEOVER_MS = 10_000


def _figures(findings: Findings) -> dict[str, object]:
    endings = Counter(
        f"{end['status']} ({end.get('reason') or end.get('stopReason')})" for end in findings.events("run-finished")
    )
    refusals = (event["refusal"] for event in findings.events("tool-refused"))
    waits, executed = findings.takeovers_ms or [0], findings.executed
    firings, checkups = findings.firings, Counter(one["status"] for one in findings.firings.results)
    probes = [count for sent in findings.probes.values() for count in sent.values()]
    return {
        "runs acknowledged": sum(bool(seen.run_ids) for seen in findings.seen),
        "runs ended": f"{endings.total()} {dict(endings)}",
        "faults": {f"{fault} in a {kind}": count for (fault, kind), count in sorted(findings.struck.items())},
        "runs that both releases worked on": findings.crossed,
        "statements reviewed": len(findings.events("statement-reviewed")),
        "waits for a person": (
            f"{len(findings.events('input-requested'))}, {len(findings.events('input-given'))} answered"
        ),
        "child runs": (
            f"{len(findings.events('question-delegated'))}, {len(findings.events('delegate-finished'))} ended"
        ),
        "scheduled checkups": f"{firings.due} due, {firings.skipped} skipped, {dict(checkups)}",
        "failed model requests": len(findings.events("model-failed")),
        "statements executed": f"{executed.total()}, of them twice: {sum(n > 1 for n in executed.values())}",
        "probes and checkups' counts executed": f"{sum(probes)}, of them twice: {sum(n > 1 for n in probes)}",
        "refusals": dict(Counter(refusal.get("reasonCode", refusal["class"]) for refusal in refusals)),
        "streams re-attached": sum(max(0, seen.attachments - 1) for seen in findings.seen),
        "takeover": f"{len(findings.takeovers_ms)} tasks, median {statistics.median(waits)} ms, worst {max(waits)} ms",
        "load average": f"{min(findings.loads):.1f} to {max(findings.loads):.1f} on {os.cpu_count()} cores",
    }


@click.command()
@click.option("--runs", type=click.IntRange(1, 1_000), default=200, show_default=True)
@click.option("--rounds", type=click.IntRange(1, 10), default=2, show_default=True, help="Of every fault.")
@click.option("--seed", default=1, show_default=True)
@click.option("--minutes", type=click.IntRange(1, 120), default=20, show_default=True, help="When to give up.")
@click.option("--release", default=_LAST_RELEASE, show_default=True, help="The git revision that is rolled out over.")
@click.option("--rollout/--no-rollout", default=True, show_default=True, help="Begin on that release.")
@click.option("--eager", is_flag=True, help="Have Temporal hand activities over eagerly, as the embedded one does.")
def main(runs: int, rounds: int, seed: int, minutes: int, release: str, rollout: bool, eager: bool) -> None:
    """Drive runs through two workers and two API replicas on loopback, while their parts are killed."""
    faults, began = [*FAULTS, "worker"] * rounds + [ROLLOUT] * rollout, time.monotonic()
    if runs < len(faults):
        raise click.UsageError(f"Each fault needs a run to strike; ask for {len(faults)} runs or more.")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    folder = Path(tempfile.mkdtemp(prefix="dbsleuth-faults-"))
    try:
        old = export_release(release, folder / "release") if rollout else None
    except (LookupError, FileNotFoundError) as error:
        folder.rmdir()
        raise click.UsageError(f"git cannot give {release} ({error}); fetch it, or add --no-rollout.") from None
    click.echo(f"Logs are in {folder}, and are kept if anything fails.")
    with Cluster(folder, old, eager=eager, budgets={"investigation": BUDGET}) as cluster:
        findings = Exercise(cluster, seed, minutes * 60, click.echo).run(runs, faults)
    for name, figure in (_figures(findings) | {"seconds": round(time.monotonic() - began)}).items():
        click.echo(f"{name}: {figure}")
    broken = list(findings.violations)
    if max(findings.takeovers_ms, default=sys.maxsize) > _TAKEOVER_MS:
        broken.append(("another worker takes over within 10 s", "see above"))
    if missed := Counter(faults) - Counter(fault for fault, _ in findings.struck.elements()):
        broken.append(("every fault strikes", f"{dict(missed)} did not"))
    for promise, how in broken:
        click.echo(f"BROKEN: {promise}: {how}")
    if broken:
        sys.exit(1)
    shutil.rmtree(folder)
    click.echo("Every promise held.")


if __name__ == "__main__":
    main()
