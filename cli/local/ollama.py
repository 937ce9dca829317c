"""Runs a private Ollama on a free loopback port, and imports models into it."""

import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cli.local.children import free_ports
from cli.local.conversion import convert, needs_conversion
from runtime.configuration import environment
from runtime.errors import SetupError

START_SECONDS = 60

# Runs a command until its own standard input closes, which the system does for a parent that was killed.
# Ollama must be asked to stop, not killed, or the process that holds its model is left behind.
# Ctrl-C reaches the whole process group, and is left to the parent and the command.
_TETHER = """
import os, signal, subprocess, sys, threading, time
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, lambda *_: child.terminate())
def watch():
    os.read(0, 1)
    child.terminate()
    time.sleep(5)
    child.kill()
threading.Thread(target=watch, daemon=True).start()
sys.exit(child.wait())
"""
# Ollama guesses a template from the model's own, and falls back to none when the guess is poor.
_CHATML = '''TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
'''
# SmolLM3 thinks at length unless its system prompt and an empty thought tell it not to.
# Ollama's default penalty on repeats would steer it away from the names that a statement must repeat.
_CHATML_WITHOUT_THINKING = '''TEMPLATE """<|im_start|>system
## Metadata

Reasoning Mode: /no_think

## Custom Instructions

{{ or .System "You are a helpful AI assistant." }}

{{ range .Messages }}{{ if eq .Role "assistant" }}<|im_start|>assistant
<think>

</think>
{{ .Content }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
<think>

</think>
"""
PARAMETER repeat_penalty 1
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
'''
_GGUF_METADATA_BYTES = 16 * 1024 * 1024


@contextmanager
def serving(program: Path, folder: Path) -> Iterator[str]:
    """Yields the server's URL. It keeps its models, keys and log in `folder`, apart from any Ollama of the user's."""
    (port,) = free_ports(1)
    url, log = f"http://127.0.0.1:{port}", folder / "ollama.log"
    with log.open("wb") as output:
        command = [sys.executable, "-I", "-S", "-c", _TETHER, str(program), "serve"]
        tether = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=_variables(folder, url)
        )
    with tether:  # closes its input and waits
        deadline = time.monotonic() + START_SECONDS
        while not _listening(port):
            if tether.poll() is not None or time.monotonic() > deadline:
                raise SetupError(f"Ollama ({program}) did not start; see {log}, or put a working ollama on PATH.")
            time.sleep(0.05)
        yield url


def import_model(program: Path, folder: Path, name: str, source: Path) -> None:
    """Imports a GGUF file as it is, or quantises a folder of safetensors. Ollama draws the progress bars."""
    with serving(program, folder) as url, tempfile.TemporaryDirectory(dir=folder) as scratch:
        modelfile = Path(scratch, "Modelfile")
        template, quantise = _template(source), ["-q", "q4_K_M"] if source.is_dir() else []
        if needs_conversion(source):
            converted = Path(scratch, "model.gguf")
            convert(source, converted)
            source = converted
        modelfile.write_text(f'FROM "{source}"\n{template}', encoding="utf-8")
        command = [str(program), "create", name, "-f", str(modelfile), *quantise]
        # Off a terminal its bars would be thousands of lines.
        bars = None if sys.stderr.isatty() else subprocess.PIPE
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=bars, env=_variables(folder, url))
    if done.returncode:
        said = re.search(r"Error: ([ -~]{1,200})", (done.stderr or b"").decode(errors="replace"))
        raise SetupError(
            f"Ollama could not import {name} ({said[1] if said else f'see {folder}/ollama.log'}); "
            "name a repository with a GGUF file in LLM_MODEL."
        )
    _prune(folder / "ollama")


def _variables(folder: Path, url: str) -> dict[str, str]:
    inherited = {name: value for name, value in environment().items() if not name.startswith(("OLLAMA_", "LLM_"))}
    return inherited | {
        "HOME": str(folder),
        "OLLAMA_HOST": url,
        "OLLAMA_MODELS": str(folder / "ollama"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # a server that starts would delete the files of another's unfinished import
        "OLLAMA_KEEP_ALIVE": "30m",
    }


def _listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def _template(source: Path) -> str:
    """Ours, if the model's chat template, and not merely its vocabulary, opens an assistant's turn in ChatML."""
    files = [source / "tokenizer_config.json", source / "chat_template.jinja"] if source.is_dir() else [source]
    for file in filter(Path.exists, files):
        with file.open("rb") as content:
            start = content.read(_GGUF_METADATA_BYTES)
        if b"<|im_start|>assistant" in start:
            return _CHATML_WITHOUT_THINKING if b"Reasoning Mode: " in start else _CHATML
    return ""


def _prune(models: Path) -> None:
    """Deletes the unquantised copies that an import leaves, which are several times the model's size."""
    manifests = "".join(file.read_text(errors="replace") for file in models.glob("manifests/**/*") if file.is_file())
    for blob in models.glob("blobs/sha256-*"):
        if blob.name.replace("-", ":") not in manifests:
            blob.unlink()
