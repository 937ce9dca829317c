"""Which engine a connection string means. Nothing here imports a driver until a provider is made."""

import contextlib
import hashlib
import importlib
import importlib.util
import os
import pkgutil
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from agent.connection_strings import PARTS, keywords_of, may_hold_password, plain, unwrapped
from agent.records.engine import Engine
from providers.core.contract import Provider, Target
from providers.core.errors import Unreachable
from providers.core.isolation import ChildPool
from providers.core.spec import EngineSpec
from providers.core.spellings import url_of
from providers.core.urls import file_location, parse_server, scheme_of

# Each name is a folder of providers/engines. Engines that read files are asked in this order whether a file is theirs.
_FOLDERS = (
    "sqlite",
    "duckdb",
    "files",
    "postgres",
    "mysql",
    "mssql",
    "clickhouse",
    "trino",
    "mongodb",
    "redis",
    "opensearch",
    "oracle",
    "cassandra",
    "couchbase",
    "druid",
    "libsql",
)
NEITHER = (
    "That is neither an existing file nor a connection string that can be read; check the path, or write "
    "scheme://user:password@host/database."
)
SPECS: tuple[EngineSpec, ...] = tuple(
    importlib.import_module(f"providers.engines.{name}.spec").SPEC for name in _FOLDERS
)


def standard(text: str) -> str:
    """The URL or path that a connection string in any form means. A URL stays as it is, and so does its identity."""
    if os.path.lexists(text):
        return text
    keywords = keywords_of(text := unwrapped(text))
    return url_of(keywords, {spec.schemes: spec.spellings for spec in SPECS}) if keywords else text


def spec_of(url: str) -> EngineSpec:
    """The engine that a connection string or a path means. Raises `Unreachable` for a scheme that none has."""
    url = standard(url)
    scheme = scheme_of(url)
    if scheme is None:
        return _by_content(file_location(url)[0])
    for spec in SPECS:
        if scheme.partition("+")[0] in spec.schemes:
            return spec
    known = ", ".join(spec.schemes[0] for spec in SPECS)
    raise Unreachable(f'"{scheme}" is not a kind of database that dbsleuth reads; use a file path or one of {known}.')


def spec_for(engine: Engine) -> EngineSpec:
    """The spec of an engine that a run recorded. Files have the id of the engine that they are loaded into."""
    return next(spec for spec in SPECS if (spec.engine.id, spec.engine.loads_copy) == (engine.id, engine.loads_copy))


def engine_of(url: str) -> Engine:
    spec, scheme = spec_of(url), (scheme_of(standard(url)) or "").partition("+")[0]
    return spec.engine.model_copy(update={"system": spec.systems[scheme]}) if spec.systems else spec.engine


def is_file(url: str) -> bool:
    return spec_of(url).is_file


def located(url: str, base: Path) -> str:
    """The URL with a file's path made absolute against `base`, so that any process reads it alike."""
    url = url if os.path.lexists(base / url) else standard(url)
    scheme = scheme_of(url)
    if scheme is not None and not spec_of(url).is_file:
        return url
    path, options = file_location(url)
    if scheme and scheme != "file":
        return f"{scheme}:///{base / path}"
    return f"{base / path}?{urlencode(options, safe=',;|')}" if options else str(base / path)


def identity_of(url: str) -> str:
    """Which database a URL reaches, and as whom. A new password leaves it unchanged."""
    spec = spec_of(url := standard(url))
    if spec.is_file:
        path, options = file_location(url)  # options change how files are read, and so what the database holds
        place: object = (str(path.resolve()), sorted(options.items())) if options else str(path.resolve())
    else:
        server = parse_server(url)
        elsewhere = [server.options.get(name) for name in spec.identity_options]
        place = (server.hosts.lower(), server.database, server.user, elsewhere)
    return hashlib.sha256(repr((spec.engine.id, place)).encode()).hexdigest()[:16]


def require_present(url: str) -> None:
    """The checks that need no connection: a known scheme, a readable URL, an installed driver, an existing file."""
    spec = spec_of(url := standard(url))
    if not spec.is_file:
        _require_one_place(url)
    elif not os.path.exists(path := file_location(url)[0]):  # noqa: PTH110 - a name that is too long is missing too
        if may_hold_password(str(path)):
            raise Unreachable(NEITHER)
        raise Unreachable(f"There is no file at {path}; check the path.")
    if spec.requires and importlib.util.find_spec(spec.requires) is None:
        raise Unreachable(
            f"The {spec.engine.label} driver is not installed; in dbsleuth's environment, run "
            f"`pip install {spec.package or spec.requires}` (or install dbsleuth with its `{spec.engine.id}` extra)."
        )


def _require_one_place(url: str) -> None:
    """To pass over `?host=db` would send the login to another server than the one that was meant."""
    server = parse_server(url)
    parts = {"host": server.host, "port": str(server.port), "user": server.user, "database": server.database}
    for name in ignored_options(url):
        if (part := PARTS.get(plain(name), "")) in parts and server.options.get(name) not in ("", parts[part]):
            raise Unreachable(
                f'The option "{name}" is not read for this kind of database; give the {part} in its place in '
                f"{server.scheme}://user:password@host:port/database."
            )


def ignored_options(url: str) -> list[str]:
    """The names of the options that could matter to another client, and that have no effect here."""
    spec = spec_of(url := standard(url))
    options = () if spec.is_file else parse_server(url).pairs
    understood = re.compile(spec.spellings.understood, re.DOTALL)
    return [name[:40] for name, value in options if not understood.fullmatch(f"{plain(name)}={value.lower()}")]


def store_url(text: str) -> str:
    """A connection string for the step store, as the one URL that its driver takes."""
    from providers.engines.postgres import address, spec

    if spec_of(text) is not spec.SPEC:
        raise Unreachable("It is not a PostgreSQL connection string; write postgresql://user:password@host/database.")
    return address.session_url(parse_server(standard(text)))


def open_provider(target: Target, children: ChildPool) -> Provider:
    target = replace(target, url=standard(target.url))
    require_present(target.url)
    from providers.core.provider import EngineProvider  # the command line asks about URLs, and never needs this

    spec = spec_of(target.url)
    return EngineProvider(
        spec, pkgutil.resolve_name(spec.executor)(pkgutil.resolve_name(spec.driver), target, children)
    )


def _by_content(path: Path) -> EngineSpec:
    """A file that no engine recognises goes to the first, which says what is wrong with it."""
    head = b""
    if os.path.isfile(path):  # noqa: PTH113 - it does not raise for a name that is too long
        with contextlib.suppress(OSError), path.open("rb") as file:
            head = file.read(16)
    return next((spec for spec in SPECS if spec.recognises and spec.recognises(path, head)), SPECS[0])
