"""Every setting, with its default. `runtime.configuration` fills these in from a file and the environment."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from agent.records.turns import Tier
from runtime.files import default_data_folder

LOOPBACK = ("127.0.0.1", "localhost", "::1")
Role = Literal["user", "admin"]
LOCAL_USER = "local"

_HEADER_VALUE = re.compile(r"\s*[!-~][ -~]*\s*")
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"(\d+)\s*(?:(s|m|h|d)(?:ec(?:ond)?s?|in(?:ute)?s?|ours?|ays?)?)?", value.strip())
    if not found or (found[2] is None and int(found[1])):
        raise ValueError('write a duration with its unit, such as "7d", "12h" or "30s"')
    return int(found[1]) * _SECONDS_PER_UNIT[found[2] or "s"]


def _duration(value: object) -> object:
    return _seconds(str(value) if isinstance(value, int | float) else value)


def _identifier(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", value):
        raise ValueError("an id is up to 64 letters, digits, - and _")
    return value


def _known_finding(value: str) -> str:
    if not re.fullmatch(r"\s*[A-Za-z*-]+\s*(:.+)?", value):
        raise ValueError('write a rule, or a rule and an object, such as "no-primary-key:public.events"')
    return value


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


def web_address(url: str) -> str:
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise ValueError("write an address that starts with http:// or https://")
    return url


def trusted_address(url: str) -> str:
    """Whoever can alter what comes from here can sign in as anyone."""
    if urlsplit(web_address(url)).scheme != "https" and not is_loopback(url):
        raise ValueError("use an https:// address; only loopback may be plain http")
    return url


def _origin(url: str) -> str:
    if not re.fullmatch(r"https?://[A-Za-z0-9.:\[\]-]+/?", url):
        raise ValueError("write an address with no path, such as https://dbsleuth.example.org")
    return url.removesuffix("/")


Seconds = Annotated[int, BeforeValidator(_duration), Field(ge=0, le=36_500 * 86_400)]
Identifier = Annotated[str, AfterValidator(_identifier)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class ConnectionSettings(Section):
    url: SecretStr
    allow_privileged: bool = False
    allow_functions: tuple[str, ...] = ()
    max_connections: PositiveInt = 4
    roles: tuple[Role, ...] = ("user", "admin")
    mask: tuple[str, ...] = ()
    allow_tables: tuple[str, ...] | None = None
    deny_tables: tuple[str, ...] = ()
    knowledge: Path | None = None
    max_cost: PositiveFloat | None = None
    # Left out when unset, because the id of a connection that the command line adds is a hash of its settings.
    # Its length is not in the pattern, which would then take a tenth of a second to compile.
    task_queue: str | None = Field(
        default=None, max_length=200, pattern=r"^[\w.:/-]+$", exclude_if=lambda name: name is None
    )
    probes: bool = Field(default=True, exclude_if=lambda is_on: is_on)
    sample_values: bool = Field(default=True, exclude_if=lambda is_on: is_on)
    explain_analyze: bool = Field(default=True, exclude_if=lambda is_allowed: is_allowed)
    show_query_literals: bool = Field(default=False, exclude_if=lambda shown: not shown)
    accept: tuple[Annotated[str, AfterValidator(_known_finding)], ...] = Field(default=(), exclude_if=lambda v: not v)

    @property
    def withholds(self) -> bool:
        return bool(self.mask or self.deny_tables or self.allow_tables is not None)

    @property
    def policy(self) -> str | None:
        """A digest of what is withheld, by which a run tells whether that has changed since it opened."""
        rules = (sorted(self.mask), sorted(self.deny_tables), self.allow_tables and sorted(self.allow_tables))
        return hashlib.sha256(repr(rules).encode()).hexdigest()[:16] if self.withholds else None

    def revealed(self) -> dict[str, object]:
        """The settings with the URL in the clear, for the encrypted store or the local server."""
        return self.model_dump(mode="json") | {"url": self.url.get_secret_value()}


class UserSettings(Section):
    token: SecretStr | None = Field(default=None, min_length=16)
    token_sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    role: Role = "user"

    @model_validator(mode="after")
    def _has_one_token(self) -> Self:
        if (self.token is None) == (self.token_sha256 is None):
            raise ValueError("give exactly one of token and token_sha256")
        return self

    @property
    def digest(self) -> str:
        if self.token is not None:
            return hashlib.sha256(self.token.get_secret_value().encode()).hexdigest()
        return str(self.token_sha256).lower()


class LimitSettings(Section):
    runs_per_minute: PositiveInt = 20
    open_runs_per_user: PositiveInt = 8
    tokens_per_run: PositiveInt = 1_000_000
    output_tokens_per_call: PositiveInt = 8_000
    list_rows: PositiveInt = 1_000_000


class BudgetSettings(Section):
    """An operator's replacements for one workflow's ceilings."""

    turns: PositiveInt | None = Field(default=None, le=200)
    statements: PositiveInt | None = Field(default=None, le=200)
    deadline: Seconds | None = None
    database_time: Seconds | None = None
    statement_timeout: Seconds | None = None
    idle: Seconds | None = None
    """Only for the runs of MCP clients."""


class RetentionSettings(Section):
    results: Seconds = 7 * 86_400
    history: Seconds = 90 * 86_400


class StoreSettings(Section):
    url: SecretStr | None = None
    key: SecretStr | None = None
    previous_keys: tuple[SecretStr, ...] = ()


class TemporalSettings(Section):
    task_queue: str = "dbsleuth"
    worker_queues: tuple[str, ...] = ()
    """The task queues that a worker serves. With none named, it serves them all."""
    ui_url: str | None = None
    codec: Literal["off", "decode", "on"] = "off"
    """`on` encrypts history with the store's key. `decode` only reads it, while switching on or off."""


def _domain(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", name):
        raise ValueError('write a whole domain, such as "example.org", with no @ or *')
    return name.lower()


class OidcSettings(Section):
    issuer: Annotated[str, AfterValidator(trusted_address)]
    audience: str = Field(min_length=1)
    jwks_url: Annotated[str, AfterValidator(trusted_address)] | None = None
    groups_claim: str = "groups"
    admin_groups: tuple[str, ...] = ()
    user_groups: tuple[str, ...] | None = None
    """None admits everyone whom the issuer gives a token for this audience."""
    email_domains: Annotated[tuple[Annotated[str, AfterValidator(_domain)], ...], Field(min_length=1)] | None = None
    client_id: str | None = Field(default=None, min_length=1)
    client_secret: SecretStr | None = None
    scopes: tuple[str, ...] = ("email", "profile")
    session: Annotated[Seconds, Field(gt=0)] = 12 * 3_600

    @property
    def admits_anyone(self) -> bool:
        return self.user_groups is None and self.email_domains is None


class TelemetrySettings(Section):
    metrics: bool = False
    worker_host: str = "127.0.0.1"
    worker_port: int = Field(default=9464, ge=1, le=65_535)
    otlp_url: Annotated[str, AfterValidator(web_address)] | None = None
    otlp_headers: tuple[SecretStr, ...] = ()
    sample_ratio: float = Field(default=1, ge=0, le=1)

    @model_validator(mode="after")
    def _headers_are_pairs(self) -> Self:
        if not all(re.fullmatch(r"[\w-]+=[ -~]+", header.get_secret_value()) for header in self.otlp_headers):
            raise ValueError('write each of otlp_headers as "name=value"')
        return self


class NotifySettings(Section):
    url: SecretStr
    """In Apprise's form, such as `slack://…`, `mailto://…` or `jsons://…`."""
    send_values: bool = False
    roles: tuple[Role, ...] = ("user", "admin")


class ShutdownSettings(Section):
    notice: Seconds = 0
    """How long the API goes on serving after SIGTERM with its readiness failing."""
    drain: Seconds = 12


def _headers(value: object) -> object:
    """In a variable, headers are a JSON object or lines of `Name: value`. No error repeats what was given."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            raise ValueError("it starts like a JSON object, but is not one") from None
    elif isinstance(value, str):
        value = {name.strip(): text for name, _, text in (line.partition(":") for line in value.splitlines()) if name}
    if not isinstance(value, dict):
        return value
    given = {name: text.get_secret_value() if isinstance(text, SecretStr) else text for name, text in value.items()}
    for name, text in given.items():
        if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and isinstance(text, str) and _HEADER_VALUE.fullmatch(text)):
            raise ValueError("write each header as Name: value, in plain ASCII")
        if name.lower() in ("host", "content-length", "content-type", "transfer-encoding", "accept-encoding"):
            raise ValueError(f"dbsleuth sets {name} itself; remove it")
    return {name.lower(): text.strip() for name, text in given.items()}


Provider = Literal["openai", "gemini", "anthropic", "azure", "bedrock", "vertex", "ollama", "custom", "local"]


class ModelSettings(Section):
    provider: Provider | None = None
    model: str | None = None
    model_fast: str | None = None
    model_balanced: str | None = None
    model_deep: str | None = None
    api_key: SecretStr | None = None
    api_url: str | None = None
    region: Identifier | None = None
    project: Annotated[str, Field(pattern=r"^[\w.:-]+$")] | None = None
    headers: Annotated[dict[str, SecretStr] | None, BeforeValidator(_headers)] = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    tuning: Path | None = None
    time_scale: PositiveFloat | None = Field(default=None, le=100)

    @property
    def configured(self) -> bool:
        return self.provider == "local" or bool(self.provider and self.model)

    @property
    def slowness(self) -> float:
        """What deadlines and turn timeouts are multiplied by. A model on a CPU needs minutes for a turn."""
        return self.time_scale or (8 if self.provider == "local" else 1)

    def name_for(self, tier: Tier | None) -> str | None:
        by_tier = {"fast": self.model_fast, "balanced": self.model_balanced, "deep": self.model_deep}
        return by_tier.get(tier or "") or self.model

    def identity(self, tier: Tier | None = None) -> str:
        """Which model answers, and where. A new key leaves it unchanged."""
        return hashlib.sha256(repr((self.provider, self.name_for(tier), self.api_url)).encode()).hexdigest()[:16]


def template_names() -> list[str]:
    from agent.templates import TEMPLATES  # slow to import, and most commands need no template

    return list(TEMPLATES)


def _template_name(name: str) -> str:
    if name not in template_names():
        raise ValueError(f"must be one of {', '.join(template_names())}")
    return name


class Settings(Section):
    enabled: bool = True
    conversations: bool = True
    public_url: Annotated[str, AfterValidator(_origin)] | None = None
    data_dir: Path = Field(default_factory=default_data_folder)
    connections: dict[Identifier, ConnectionSettings] = {}
    users: dict[Identifier, UserSettings] = {}
    limits: LimitSettings = LimitSettings()
    budgets: dict[Annotated[str, AfterValidator(_template_name)], BudgetSettings] = {}
    retention: RetentionSettings = RetentionSettings()
    store: StoreSettings = StoreSettings()
    temporal: TemporalSettings = TemporalSettings()
    oidc: OidcSettings | None = None
    telemetry: TelemetrySettings = TelemetrySettings()
    notify: dict[Identifier, NotifySettings] = {}
    shutdown: ShutdownSettings = ShutdownSettings()
    llm: ModelSettings = ModelSettings()

    @property
    def has_users(self) -> bool:
        return bool(self.users or self.oidc)

    def notify_for(self, role: Role) -> dict[str, NotifySettings]:
        return {name: destination for name, destination in self.notify.items() if role in destination.roles}

    @property
    def own_queues(self) -> dict[str, str]:
        """By connection id, each task queue that is not the main one."""
        shared = (None, self.temporal.task_queue)
        return {name: str(own.task_queue) for name, own in self.connections.items() if own.task_queue not in shared}

    @model_validator(mode="after")
    def _users_are_distinct(self) -> Self:
        if LOCAL_USER in self.users:
            raise ValueError(f'the user name "{LOCAL_USER}" is kept for the command line; choose another')
        if len({user.digest for user in self.users.values()}) < len(self.users):
            raise ValueError("two users have the same token; give each their own")
        return self
