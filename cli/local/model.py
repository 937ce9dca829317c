"""`--local`: a small open model from Hugging Face, served by Ollama on loopback."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cli.local.hub import HubRefused, Weights, download, find_weights
from cli.local.ollama import import_model, serving
from runtime.errors import SetupError
from runtime.programs import cache_folder, find_program
from runtime.settings import ModelSettings

Say = Callable[[str], None]

DEFAULT_MODEL = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
FALLBACK_MODEL = "HuggingFaceTB/SmolLM3-3B"
_EARLIER_FALLBACK = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
"""Used where an earlier release fetched it, so that an upgrade starts no download."""
OLLAMA_PACKAGE = "ollama ==0.24.0 cpu*"

_TIER_FIELDS = ("model_fast", "model_balanced", "model_deep")
_REPOSITORY = re.compile(r"\w[\w-]{0,79}/\w[\w.-]{0,79}", re.ASCII)


def prepare_local_model(settings: ModelSettings, say: Say) -> None:
    """Downloads and imports whatever is missing. With nothing missing it is silent and touches no network."""
    _prepared(settings, say)


@contextmanager
def local_model(settings: ModelSettings, say: Say) -> Iterator[ModelSettings]:
    """Serves the model until the block ends or this process dies, and yields the settings that reach it."""
    program, model = _prepared(settings, say)
    say(f"Using {model} on this machine. A small model is slow and its answers are weak: check the SQL behind each.")
    with serving(program, _folder()) as url:
        yield settings.model_copy(update={"provider": "local", "model": model, "api_url": url, "api_key": None})


def _prepared(settings: ModelSettings, say: Say) -> tuple[Path, str]:
    named = {field: name for field in ("model", *_TIER_FIELDS) if (name := getattr(settings, field))}
    for field, name in named.items():
        if not _REPOSITORY.fullmatch(name):
            raise SetupError(
                f"With a local model, LLM_{field.upper()} names a Hugging Face repository such as {FALLBACK_MODEL}; "
                "change it, or unset it for the default."
            )
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        program = find_program("ollama", OLLAMA_PACKAGE)
        for name in named.values():
            _ensure(program, name, say)
        return program, settings.model or _default(program, say)
    except HubRefused as refusal:
        raise SetupError(
            f"{refusal}; name a public repository in LLM_MODEL, or set HF_TOKEN for a gated one."
        ) from None
    except OSError as error:
        raise SetupError(
            f"The local model cannot be set up in {_folder()} ({error.strerror or type(error).__name__}); "
            "free some space there, or point XDG_CACHE_HOME at another folder."
        ) from None


def _default(program: Path, say: Say) -> str:
    for name in (DEFAULT_MODEL, FALLBACK_MODEL, _EARLIER_FALLBACK):
        if _marker(name).exists():
            return name
    try:
        _ensure(program, DEFAULT_MODEL, say)
    except HubRefused as refusal:
        say(f"{refusal}, so {FALLBACK_MODEL} is used. To try again later, set LLM_MODEL={DEFAULT_MODEL}.")
        _ensure(program, FALLBACK_MODEL, say)
        return FALLBACK_MODEL
    return DEFAULT_MODEL


def _ensure(program: Path, repository: str, say: Say) -> None:
    if _marker(repository).exists():
        return
    with _preparing(say):
        if _marker(repository).exists():
            return
        weights, downloads = find_weights(repository), _folder() / "downloads" / _slug(repository)
        _require_room(weights, downloads)
        size = f"{weights.size / 1e9:.1f} GB" if weights.size else "a few GB"
        say(
            f"Downloading {repository} ({size}) from Hugging Face into {_folder()}, once. "
            "A small model's answers are weak."
        )
        source = download(weights, downloads)
        say("Importing it into Ollama, which can take a few minutes.")
        import_model(program, _folder(), repository, source)
        _marker(repository).touch()
        shutil.rmtree(downloads)


@contextmanager
def _preparing(say: Say) -> Iterator[None]:
    lock = FileLock(_folder() / "preparing.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say("Another dbsleuth is preparing a local model; waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _require_room(weights: Weights, downloads: Path) -> None:
    """Ollama copies the download, and from safetensors also converts and then quantises that copy."""
    present = sum(file.stat().st_size for file in downloads.rglob("*") if file.is_file())
    needed = weights.size * (2.1 if weights.is_gguf else 3.5) - present
    if (free := shutil.disk_usage(_folder()).free) < needed:
        raise SetupError(
            f"Setting up {weights.repository} needs {needed / 1e9:.1f} GB in {_folder()} and {free / 1e9:.1f} GB is "
            "free; free some space there, or point XDG_CACHE_HOME at another folder."
        )


def _folder() -> Path:
    return cache_folder() / "models"


def _slug(repository: str) -> str:
    return repository.lower().replace("/", "--")


def _marker(repository: str) -> Path:
    return _folder() / f"{_slug(repository)}.ready"
