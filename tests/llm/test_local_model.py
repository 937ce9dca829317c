"""`--local` against stand-ins for Hugging Face and for the `ollama` program."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from activities.llm.activities import ModelActivities
from agent.run.endings import model_ending
from agent.run.fence import fence
from agent.templates import ASKABLE, tool_schemas
from cli.local.model import DEFAULT_MODEL, FALLBACK_MODEL, local_model, prepare_local_model
from evals.rig.processes import free_port, wait_until
from runtime.errors import SetupError
from runtime.programs import cache_folder
from runtime.settings import ModelSettings
from tests.llm.rig import READ, result, settings_for, turn, user
from tests.llm.test_conversion import smollm3_files
from tests.support.wires.base import Answer
from tests.support.wires.hub import Hub
from tests.support.wires.ollama import Ollama

LOCAL = ModelSettings(provider="local")
GGUF = {"m-Q4_K_M.gguf": b"GGUF <|im_start|>assistant", "m-Q8_0.gguf": b"GGUF", "README.md": b""}
SAFETENSORS = {"model.safetensors": b"weights", "tokenizer_config.json": b"{}", "run.py": b"", "model.bin": b""}


def aim_at(url, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", url)
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)


@pytest.fixture
def hub(monkeypatch):
    with Hub() as hub:
        aim_at(hub.url, monkeypatch)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        hub.repositories = {DEFAULT_MODEL: GGUF, FALLBACK_MODEL: SAFETENSORS}
        yield hub


@pytest.fixture
def commands(hub, tmp_path, monkeypatch):
    """Puts the stand-in on PATH, and gives what it has been asked so far."""
    program, log = tmp_path / "bin" / "ollama", tmp_path / "commands"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).with_name("stand_in_ollama.py")}" "$@"\n')
    program.chmod(0o755)
    log.touch()
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("STAND_IN_LOG", str(log))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_default_is_fetched_served_on_loopback_and_stopped(hub, commands, monkeypatch):
    monkeypatch.setenv("OLLAMA_ORIGINS", "*")
    said = []
    with local_model(ModelSettings(provider="local", api_key="a vendor's key"), said.append) as settings:
        _, create, serve = commands()
        assert (settings.provider, settings.model, settings.api_key) == ("local", DEFAULT_MODEL, None)
        assert settings.api_url == serve["environment"]["OLLAMA_HOST"] and "//127.0.0.1:" in settings.api_url
        assert serve["group"] == os.getpgrp() and not is_gone(serve["pid"])
    assert all(is_gone(command["pid"]) for command in commands())
    assert serve["environment"]["OLLAMA_NO_CLOUD"] == "1" and "OLLAMA_ORIGINS" not in serve["environment"]
    assert (
        hub.downloads() == ["m-Q4_K_M.gguf"] and "-q" not in create["arguments"] and "TEMPLATE" in create["modelfile"]
    )
    assert DEFAULT_MODEL in said[0] and " GB)" in said[0] and "weak" in said[-1]
    left = {path.name for path in cache_folder().rglob("*")}
    assert "sha256-kept" in left and not {"sha256-copy", "m-Q4_K_M.gguf"} & left


def test_a_refused_default_falls_back_and_the_hub_is_not_asked_again(hub, commands):
    hub.repositories[DEFAULT_MODEL], said = 403, []
    prepare_local_model(LOCAL, said.append)
    assert f"refused {DEFAULT_MODEL}" in said[0] and FALLBACK_MODEL in said[0]
    assert sorted(hub.downloads()) == ["model.safetensors", "tokenizer_config.json"]
    assert "-q" in commands()[1]["arguments"] and "TEMPLATE" not in commands()[1]["modelfile"]

    hub.requests.clear()
    prepare_local_model(LOCAL, pytest.fail)
    with local_model(LOCAL, said.append) as settings:
        assert (settings.model, hub.requests) == (FALLBACK_MODEL, [])


def test_the_fallback_of_an_earlier_release_is_still_used(hub, commands):
    (cache_folder() / "models").mkdir(parents=True)
    (cache_folder() / "models" / "huggingfacetb--smollm2-1.7b-instruct.ready").touch()
    with local_model(LOCAL, print) as settings:
        assert (settings.model, hub.requests) == ("HuggingFaceTB/SmolLM2-1.7B-Instruct", [])


def test_smollm3_is_converted_and_told_not_to_think(hub, commands):
    files = smollm3_files() | {"chat_template.jinja": b"Reasoning Mode: <|im_start|>assistant"}
    hub.repositories["acme/smol"] = files
    prepare_local_model(ModelSettings(provider="local", model="acme/smol"), print)
    create = commands()[1]
    assert "-q" in create["arguments"] and 'model.gguf"' in create["modelfile"] and "/no_think" in create["modelfile"]
    assert not list(cache_folder().rglob("*.gguf"))


def test_named_repositories_are_used_for_each_tier(hub, commands):
    hub.repositories |= {"acme/large": GGUF, "acme/small": GGUF}
    with local_model(ModelSettings(provider="local", model="acme/large", model_fast="acme/small"), print) as settings:
        assert (settings.name_for("deep"), settings.name_for("fast")) == ("acme/large", "acme/small")
    assert [c["arguments"][1] for c in commands() if "modelfile" in c] == ["acme/large", "acme/small"]


@pytest.mark.parametrize(
    ("name", "files", "sentence"),
    [
        ("gpt-4.1", None, "names a Hugging Face repository"),
        ("../escape", None, "names a Hugging Face repository"),
        ("acme/gated", 403, "refused acme/gated .* HF_TOKEN"),
        ("acme/pickled", {"model.bin": b""}, "neither safetensors"),
    ],
)
def test_a_named_model_that_cannot_be_used_is_explained(name, files, sentence, hub, commands):
    hub.repositories[name] = files
    with pytest.raises(SetupError, match=sentence):
        prepare_local_model(ModelSettings(provider="local", model=name), print)
    assert commands() == []


def test_no_network_is_explained(commands, monkeypatch):
    aim_at(f"http://127.0.0.1:{free_port()}", monkeypatch)
    with pytest.raises(SetupError, match="check the network"):
        prepare_local_model(LOCAL, print)


def test_a_full_disk_is_found_before_downloading(hub, commands, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(SetupError, match="free some space"):
        prepare_local_model(LOCAL, print)
    assert hub.downloads() == []


@pytest.mark.parametrize(("failing", "sentence"), [("serve", "did not start"), ("create", "unsupported architecture")])
def test_a_failure_of_ollama_is_explained_and_the_download_is_kept(failing, sentence, hub, commands, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAILS", failing)
    with pytest.raises(SetupError, match=sentence):
        prepare_local_model(LOCAL, print)
    assert all(is_gone(command["pid"]) for command in commands())
    monkeypatch.delenv("STAND_IN_FAILS")
    prepare_local_model(LOCAL, print)
    assert "modelfile" in commands()[-1] and len(hub.downloads()) == 1


def test_a_killed_parent_leaves_no_ollama(commands):
    prepare_local_model(LOCAL, print)
    code = "import cli.local.model as m\nwith m.local_model(m.ModelSettings(), len): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2], **pipes) as parent:
        parent.stdout.readline()
        server = commands()[-1]["pid"]
        assert not is_gone(server)
        parent.kill()
        wait_until(lambda: is_gone(server), "end of Ollama")


async def test_a_small_model_is_offered_the_named_tools_that_can_help_now(start, llm, tuned):
    mock = start(Ollama)
    mock.script(*[Answer(json.dumps({"tool": READ[0], "arguments": READ[1]}))] * 4)
    model = llm(mock, provider="local", tuning=tuned(mock, "native_tools = false"))
    citable = result('Cite as {"source":"artifact","correlationId":"r1"}')
    await model.take_turn(turn(0, user("Call read, then report.")))
    await model.take_turn(turn(1, citable))
    await model.take_turn(turn(2, result("You already have this result.")))
    await model.take_turn(turn(0, user("Call report."), citable, user(fence("read")), run_id="arun_2"))
    schemas = [request.body["format"] for request in mock.requests]
    offered = [[option["properties"]["tool"]["enum"][0] for option in s.get("anyOf", [s])] for s in schemas]
    assert offered == [["read"], ["read", "report"], ["report"], ["report"]]
    assert [request.body["options"]["temperature"] for request in mock.requests] == [0, 0, 0.8, 0]


async def test_a_small_model_that_only_respells_a_failed_call_is_not_asked_again(start, llm, tuned):
    mock = start(Ollama)
    spellings = ("SELECT x FROM t", "select  x FROM t", "SELECT X FROM  t")
    mock.script(*(Answer(json.dumps({"tool": "read", "arguments": {"sql": sql}})) for sql in spellings))
    model = llm(mock, provider="local", tuning=tuned(mock, "native_tools = false"))
    await model.take_turn(turn(0, user("Call read, then report.")))
    outcomes = [await model.take_turn(turn(number, result("It failed."))) for number in (1, 2, 3)]
    assert [outcome.kind for outcome in outcomes] == ["reply", "reply", "failure"]
    assert (model_ending(outcomes[-1]).stop_reason, len(mock.requests)) == ("model-stopped", 3)
    assert {request.body["options"]["num_predict"] for request in mock.requests} == {400}


async def test_a_small_model_that_repeats_itself_is_stopped_though_it_has_another_tool(start, steps, tuned):
    mock, tools = start(Ollama), ("run_read_query", "inspect_schema")
    mock.script(*[Answer(json.dumps({"tool": tools[0], "arguments": {"sql": "SELECT x FROM t"}}))] * 5)
    settings = settings_for(mock, provider="local", tuning=tuned(mock, "native_tools = false"))
    model = ModelActivities(settings, steps, tool_schemas())
    await model.take_turn(turn(0, user("Call run_read_query or inspect_schema."), tools=tools))
    outcomes = [await model.take_turn(turn(number, result("It failed."), tools=tools)) for number in (1, 2, 3, 4)]
    await model.close()
    assert [outcome.kind for outcome in outcomes] == ["reply", "reply", "reply", "failure"]


FIRST_READS = {
    "investigation": "run_read_query",
    "query-optimization": "inspect_plan",
    "database-assessment": "profile_table",
    "operations": "inspect_operations",
    "data-analysis": "run_read_query",
}


@pytest.mark.parametrize("template", ASKABLE, ids=lambda template: template.name)
async def test_a_small_model_opens_each_workflow_with_a_read(template, start, steps, tuned):
    tool = FIRST_READS[template.name]
    mock = start(Ollama)
    mock.script(*[Answer(json.dumps({"tool": tool, "arguments": {}}))] * 3)
    settings = settings_for(mock, provider="local", tuning=tuned(mock, "native_tools = false"))
    model, tools = ModelActivities(settings, steps, tool_schemas()), tuple(template.tools)
    await model.take_turn(turn(0, user(" ".join([*template.rules, "Finish with compose_report."])), tools=tools))
    await model.take_turn(turn(1, result("It failed."), tools=tools))
    await model.take_turn(turn(2, result('Cite as {"source":"artifact","correlationId":"r1"}'), tools=tools))
    await model.close()
    first, second, third = (request.body for request in mock.requests)
    if tool == "run_read_query":
        assert "format" not in first and "```sql block" in first["messages"][-1]["content"]
    else:
        assert first["format"]["properties"]["tool"]["enum"] == [tool]
    assert third["messages"][: len(second["messages"])] == second["messages"]
    assert second["messages"][: len(first["messages"])] == first["messages"]


async def test_the_gateway_knows_a_local_model_on_its_next_port(start, llm):
    before, after, call = start(Ollama), start(Ollama), Answer(json.dumps({"tool": READ[0], "arguments": READ[1]}))
    before.script(before.failure(400, "it does not support tools"), call)
    after.script(call)
    await llm(before, provider="local").take_turn(turn(0))
    assert (await llm(after, provider="local").take_turn(turn(0, run_id="arun_2"))).calls
    body = after.requests[0].body
    assert "tools" not in body and (body["options"]["num_ctx"], body["options"]["temperature"]) == (8_192, 0)
