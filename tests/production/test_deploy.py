"""No container engine is needed: the files are rendered by their own tools, and their commands run as processes."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cli.local.children import DBSLEUTH, free_ports
from evals.faults.cluster import NAMESPACE, Process
from evals.rig.model import query, report
from evals.rig.product import TOKENS, Api, model_variables
from runtime.programs import find_program
from runtime.store.sealing import new_key

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "dbsleuth"


def helm(*arguments):
    program = find_program("helm", "kubernetes-helm")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=True).stdout


def rendered(*settings):
    documents = yaml.safe_load_all(helm("template", "dbsleuth", CHART, *(f"--set={one}" for one in settings)))
    return {(found["kind"], found["metadata"]["name"]): found for found in documents if found}


def pod_of(document):
    return document["spec"]["template"]["spec"]


def compose(folder, **secrets):
    shutil.copytree(DEPLOY, folder / "deploy")
    filled = "".join(f"{name}={value}\n" for name, value in secrets.items())
    (folder / "deploy" / ".env").write_text((DEPLOY / "example.env").read_text() + filled)
    command = [find_program("docker-compose", "docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder / "deploy", capture_output=True, text=True)


def answers_a_question(cluster, folder, config, roles):
    """Runs each role's arguments with its variables. Only the addresses and the file's place are changed."""
    (folder / "mounted.toml").write_text(config)
    api_port, worker_port = free_ports(2)
    local = {"0.0.0.0": "127.0.0.1", "8420": str(api_port)}
    moved = {
        "DBSLEUTH_CONFIG": str(folder / "mounted.toml"),
        "TEMPORAL_ADDRESS": cluster.address,
        "TEMPORAL_NAMESPACE": NAMESPACE,
    }
    own = {
        "DBSLEUTH_TELEMETRY_WORKER_HOST": "127.0.0.1",
        "DBSLEUTH_TELEMETRY_WORKER_PORT": str(worker_port),
        "DBSLEUTH_TEMPORAL_TASK_QUEUE": folder.name,
    }

    def start(role, port):
        arguments, variables = roles[role]
        variables = os.environ | {name: moved.get(name, value) for name, value in variables.items()} | own
        return Process([*DBSLEUTH, *(local.get(a, a) for a in arguments)], variables, folder / f"{role}.log", port)

    assert (migration := start("migrate", 0)).popen.wait() == 0, migration.log.read_text()
    running = [start("api", api_port), start("worker", worker_port)]
    try:
        for process in running:
            process.wait_until_ready()
        run = Api(running[0].url, cluster.model).run("main", query("SELECT id FROM parcels"), report(), user="root")
        return run.answered
    finally:
        for process in running:
            process.kill()


def secrets_for(cluster):
    database_url = cluster.target.url(database="parcels")
    return {"ADMIN_TOKEN": TOKENS["root"], "DATABASE_URL": database_url} | model_variables(cluster.model)


def test_the_compose_files_commands_answer_a_question(cluster, tmp_path):
    password = "a/b+c=d"  # as base64 makes them
    cluster.store.sql(f"CREATE ROLE dbsleuth LOGIN PASSWORD '{password}'; CREATE DATABASE dbsleuth OWNER dbsleuth")
    done = compose(tmp_path, STORE_PASSWORD=password, STORE_KEY=new_key(), **secrets_for(cluster))
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    assert set(services) == {"postgres", "temporal", "temporal-ui", "migrate", "api", "worker"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert not {"ports", "container_name"} & services["worker"].keys(), "either would keep it from scaling"
    assert services["worker"]["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
    roles = {name: (services[name]["command"], services[name]["environment"]) for name in ("migrate", "api", "worker")}
    config = (DEPLOY / "dbsleuth.toml").read_text().replace("postgres:5432", f"127.0.0.1:{cluster.store.port}")
    assert answers_a_question(cluster, tmp_path, config, roles)


def test_compose_names_a_secret_that_is_missing(tmp_path):
    done = compose(tmp_path, STORE_PASSWORD="x", ADMIN_TOKEN="x", DATABASE_URL="x")
    assert done.returncode and "set STORE_KEY in deploy/.env" in done.stderr


def test_the_charts_commands_answer_a_question(cluster, tmp_path):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART)
    documents = rendered()
    cluster.store.sql("CREATE DATABASE chart")
    secret = {"DBSLEUTH_STORE_URL": cluster.store.url("postgres", "chart"), "DBSLEUTH_STORE_KEY": new_key()}
    secret |= secrets_for(cluster)
    roles = {}
    for kind, role in (("Job", "migrate"), ("Deployment", "api"), ("Deployment", "worker")):
        pod = pod_of(documents[kind, f"dbsleuth-{role}"])
        [container] = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"] and not pod["enableServiceLinks"]
        variables = {
            v["name"]: v.get("value") or secret[v["valueFrom"]["secretKeyRef"]["key"]] for v in container["env"]
        }
        roles[role] = (container["args"], (secret if "envFrom" in container else {}) | variables)
        if kind == "Deployment":
            paths = [container[f"{name}Probe"]["httpGet"]["path"] for name in ("liveness", "readiness")]
            assert paths == ["/healthz", "/readyz"]
    config = documents["ConfigMap", "dbsleuth"]["data"]["dbsleuth.toml"] + '[connections.main]\nurl = "${DATABASE_URL}"'
    assert answers_a_question(cluster, tmp_path, config, roles)


def test_the_charts_options_reach_the_right_pods():
    documents = rendered(
        *("worker.secretName=model", "temporal.tlsSecretName=certificates", "temporal.tls=false"),
        *("migration.enabled=false", "env.DBSLEUTH_LIMITS_TOKENS_PER_RUN=2000000", "env.DBSLEUTH_SHUTDOWN_NOTICE=9s"),
    )
    api, worker = (pod_of(documents["Deployment", f"dbsleuth-{role}"])["containers"][0] for role in ("api", "worker"))
    assert [[s["secretRef"]["name"] for s in c["envFrom"]] for c in (api, worker)] == [
        ["dbsleuth"],
        ["dbsleuth", "model"],
    ]
    assert {variable["name"]: variable["value"] for variable in worker["env"]}.items() >= {
        ("TEMPORAL_TLS", "false"),
        ("TEMPORAL_TLS_CLIENT_KEY_PATH", "/etc/temporal/tls.key"),
        ("DBSLEUTH_LIMITS_TOKENS_PER_RUN", "2000000"),
        ("DBSLEUTH_SHUTDOWN_NOTICE", "9s"),
    }
    assert "Job" not in {kind for kind, _ in documents}


@pytest.mark.parametrize(
    ("setting", "trusts_the_secret"),
    [
        ("temporal.address=temporal-frontend:7233", True),
        ("temporal.address=shop.a1b2c.tmprl.cloud:7233", False),
        ("temporal.publicCertificate=true", False),
    ],
)
def test_the_secrets_authority_does_not_replace_a_public_one(setting, trusts_the_secret):
    """For Temporal Cloud, the user's authority signs only the clients (docs.temporal.io/cloud/certificates)."""
    documents = rendered("temporal.tlsSecretName=certificates", setting)
    names = {one["name"] for one in pod_of(documents["Deployment", "dbsleuth-worker"])["containers"][0]["env"]}
    assert "TEMPORAL_TLS_CLIENT_CERT_PATH" in names
    assert ("TEMPORAL_TLS_SERVER_CA_CERT_PATH" in names) == trusts_the_secret


@pytest.fixture(scope="module")
def project():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_the_image_pins_a_version_of_every_dependency_that_the_project_allows(project):
    lines = [line for line in (DEPLOY / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines)
    pinned, extras = dict(line.split("==") for line in lines), project["project"]["optional-dependencies"]
    engines = [line for extra in Requirement(extras["all"][0]).extras for line in extras[extra]]
    for wanted in map(Requirement, [*project["project"]["dependencies"], *engines]):
        assert pinned.get(canonicalize_name(wanted.name), "0") in wanted.specifier, f"renew the pin of {wanted.name}"


def test_the_image_gets_the_whole_source_and_the_projects_version(project):
    sent = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert all(f"!{name}" in sent for name in [*wheel["only-include"], wheel["hooks"]["custom"]["path"]])
    assert re.findall(r"^USER (\d+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    version = project["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    assert f"image: dbsleuth:{version}" in (DEPLOY / "compose.yaml").read_text()
