import os
import re
import subprocess
import sys
from pathlib import Path

from evals.rig.model import Script, query, report
from evals.rig.product import TOKENS
from runtime.programs import find_program
from tests.runs.estate import ORDERS

DOCS = Path(__file__).parents[2] / "docs"


def test_the_walk_through_runs_as_written(product):
    [commands] = re.findall(r"```bash\n(.*?)```", (DOCS / "http.md").read_text(), re.DOTALL)
    script = Script([query(ORDERS), report("There are 1800 orders.")], marker="How many orders are there?")
    product.model.scripts.insert(0, script)
    path = os.pathsep.join([os.environ["PATH"], *(str(find_program(name, name).parent) for name in ("curl", "jq"))])
    try:
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", commands],
            env={"PATH": path, "URL": product.url, "TOKEN": TOKENS["analyst"]},
            capture_output=True,
            text=True,
        )
    finally:
        product.model.scripts.remove(script)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert lines[0] == "shop"
    assert lines[-4:] == ["run-finished", "There are 1800 orders.", '[{"orders":1800}]', "true"]


def test_generated_requests_find_no_server_error_and_no_undocumented_answer(product, tmp_path):
    run = product.run("shop", query(ORDERS), report(), user="other")
    known = {"path.runId": run.id, "path.correlationId": run.artifact(), "path.connectionId": "shop"}
    parameters = "".join(f'"{name}" = "{value}"\n' for name, value in known.items())
    # Reads meet a real run; the routes that change one meet only generated ids.
    (tmp_path / "schemathesis.toml").write_text(
        f'[[operations]]\ninclude-method = "GET"\n[operations.parameters]\n{parameters}'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{product.url}/openapi.json"]
    command += ["-H", f"Authorization: Bearer {TOKENS['other']}", "--seed", "1", "--max-examples", "10"]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "coverage,fuzzing"]
    done = subprocess.run([*command, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 200
