"""Reads the configuration file and the environment. No other module reads the environment."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin
from urllib.parse import quote

from pydantic import BaseModel, SecretStr, ValidationError

from agent.connection_strings import as_keyword_value, is_path, keywords_of, unwrapped
from runtime.errors import SetupError
from runtime.settings import ModelSettings, Settings, template_names

DEFAULT_FILE = Path("dbsleuth.toml")
# These tell the command line where to look, and are not settings of the file.
_COMMAND_VARIABLES = frozenset({"DBSLEUTH_CONFIG", "DBSLEUTH_SERVER", "DBSLEUTH_TOKEN"})
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def environment() -> dict[str, str]:
    """A copy of this process's environment, to start a child from."""
    return dict(os.environ)


def configuration_file(given: Path | None, variables: Mapping[str, str]) -> Path | None:
    if named := given or variables.get("DBSLEUTH_CONFIG"):
        return Path(named).absolute()
    return DEFAULT_FILE.absolute() if DEFAULT_FILE.is_file() else None


def load_settings(given: Path | None = None, variables: Mapping[str, str] | None = None) -> Settings:
    variables = os.environ if variables is None else variables
    file = configuration_file(given, variables)
    tree = _expanded(_read(file), variables) if file else {}
    if file and isinstance(tree.get("data_dir"), str):
        tree["data_dir"] = _data_folder(_with_home(Path(tree["data_dir"])), file.parent)
    written, chosen = tree.get("llm"), variables.get("LLM_PROVIDER")
    if isinstance(written, dict) and chosen and written.get("provider", chosen) != chosen:
        # Another provider's key and address must not follow the choice to this one.
        tree["llm"] = {name: value for name, value in written.items() if name == "tuning"}
    for field in ModelSettings.model_fields:
        if value := variables.get(f"LLM_{field.upper()}"):
            _place(tree, ["llm", field], value)
    for name, value in variables.items():
        if name.startswith("DBSLEUTH_") and name not in _COMMAND_VARIABLES and value:
            _place(tree, *_override(name, value, tree))
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        raise SetupError(_explained(error, file)) from None
    return _anchored(settings, file.parent if file else Path.cwd())


def _read(file: Path) -> dict[str, Any]:
    try:
        content = file.read_bytes()
        return tomllib.loads(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise SetupError(f"The configuration file {file} cannot be read ({error.strerror}); check the path.") from None
    except UnicodeDecodeError:
        raise SetupError(f"The configuration file {file} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{file} is not valid TOML: {error}; correct that line.") from None


def _expanded(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, variables) for item in value]
    if not isinstance(value, str):
        return value

    def substitute(found: re.Match[str]) -> str:
        if found[1] not in variables:
            raise SetupError(f"The configuration uses ${{{found[1]}}}, which is not set; export {found[1]} first.")
        before, after, secret = value[: found.start()], value[found.end() :], variables[found[1]]
        if re.fullmatch(r"\s*[\w+]+://[^/:]*:", before) and after.startswith("@"):
            return quote(secret, safe="")
        is_password = re.search(r"(?i)\b(password|pwd)\s*=\s*$", before) and re.match(r"[;\s]|$", after)
        keywords = keywords_of(unwrapped(_VARIABLE.sub("0", value))) if is_password else None
        return as_keyword_value(secret, keywords.form) if keywords else secret

    return _VARIABLE.sub(substitute, value)


def _override(name: str, value: str, tree: dict[str, Any]) -> tuple[list[str], object]:
    found = _find(re.sub("_+", "_", name.removeprefix("DBSLEUTH_").lower()), Settings, tree)
    if found is None:
        raise SetupError(f"{name} names no setting; unset it, or see docs/configuration.md for the names.")
    path, annotation = found
    is_list = any(get_origin(option) is tuple for option in (annotation, *get_args(annotation)))
    return path, [item.strip() for item in value.split(",")] if is_list else value


def _find(rest: str, section: type[BaseModel], tree: Any) -> tuple[list[str], Any] | None:
    """The path of the setting whose words, joined by underscores, are `rest`."""
    for name, field in section.model_fields.items():
        annotation, below = field.annotation, tree.get(name, {}) if isinstance(tree, dict) else {}
        inner = _section_of(annotation)
        if inner is None and rest == name:
            return [name], annotation
        if inner is None or not rest.startswith(f"{name}_"):
            continue
        tail = rest.removeprefix(f"{name}_")
        if get_origin(annotation) is not dict:
            if found := _find(tail, inner, below):
                return [name, *found[0]], found[1]
            continue
        keys = [*template_names(), *below] if name == "budgets" else below
        ids = {key.lower().replace("-", "_"): key for key in keys if isinstance(key, str)}
        for split in re.finditer("_", tail):
            if found := _find(tail[split.end() :], inner, {}):
                return [name, ids.get(tail[: split.start()], tail[: split.start()]), *found[0]], found[1]
    return None


def _section_of(annotation: Any) -> type[BaseModel] | None:
    options = (annotation, *get_args(annotation))
    return next((option for option in options if isinstance(option, type) and issubclass(option, BaseModel)), None)


def _place(tree: dict[str, Any], path: list[str], value: object) -> None:
    for name in path[:-1]:
        if not isinstance(tree.get(name), dict):
            tree[name] = {}
        tree = tree[name]
    tree[path[-1]] = value


def _explained(error: ValidationError, file: Path | None) -> str:
    problem = min(error.errors(), key=lambda candidate: candidate["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"] if part != "[key]"]
    key, where = ".".join(path), f" in {file}" if file else ""
    if problem["type"] == "extra_forbidden":
        section: type[BaseModel] = Settings
        for name in path[:-1]:
            if name in section.model_fields:
                section = _section_of(section.model_fields[name].annotation) or section
        close = difflib.get_close_matches(path[-1], section.model_fields, n=1)
        fix = f'did you mean "{close[0]}"?' if close else f"the settings there are {', '.join(section.model_fields)}."
        return f'"{key}"{where} is not a setting; {fix}'
    if problem["type"] == "missing":
        return f'"{key}" is missing{where}; add it.'
    message = problem["msg"].removeprefix("Value error, ")
    subject = f'The setting "{key}"' + (f" (LLM_{path[1].upper()})" if path[:1] == ["llm"] and path[1:] else "")
    return f"{subject if key else 'The configuration'} is not valid: {message[0].lower()}{message[1:]}."


def _with_home(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise SetupError(
            f"The home folder that {path.parts[0]} stands for is unknown; write the path in full."
        ) from None


def _data_folder(written: Path, base: Path) -> Path:
    """Earlier releases began a relative one at the working folder, so one that is there stays in use."""
    is_in_use = any(os.path.lexists(written / name) for name in ("steps.sqlite", "temporal.sqlite", "store.key"))
    return written if is_in_use else base / written


def _anchored(settings: Settings, base: Path) -> Settings:
    """Paths are relative to the file that names them, so that every process reads them alike."""

    def anchor(path: Path | None) -> Path | None:
        return path and base / _with_home(path)

    def anchor_url(url: str) -> str:
        if os.path.lexists(base / url):
            return str(base / url)
        url = unwrapped(url)
        scheme, marker, rest = url.partition(":///")
        if re.match(r"file://(?!/|localhost/)", url):
            url = url.removeprefix("file://")
        if is_path(url):
            return str(anchor(Path(url)))
        is_relative_file = marker and not rest.startswith("/") and os.path.isfile(base / rest)  # noqa: PTH113
        return f"{scheme}:///{base / rest}" if is_relative_file else url

    connections = {
        name: connection.model_copy(
            update={
                "knowledge": anchor(connection.knowledge),
                "url": SecretStr(anchor_url(connection.url.get_secret_value())),
            }
        )
        for name, connection in settings.connections.items()
    }
    llm = settings.llm.model_copy(update={"tuning": anchor(settings.llm.tuning)})
    data_dir = _with_home(settings.data_dir).absolute()
    return settings.model_copy(update={"connections": connections, "llm": llm, "data_dir": data_dir})
