"""The user's `config.toml`."""

import os
import re
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from workbench.discovery.registry import READERS
from workbench.errors import WorkbenchError, suggestion
from workbench.readers.contract import Root
from workbench.zones import parse_zone

Tier = Literal["standard", "fast", "flex", "ultrafast"]

_FORMS = {
    "currency": '[currency], code = "EUR" and per_usd = 0.92',
    "accounts": '[accounts.work] and claude = "~/.claude-work"',
    "budgets": '[[budgets]], limit_usd = 500 and project = "NAME"',
    "clients": '[clients] and Acme = ["shop", "acme-*"]',
    "dashboard": '[dashboard] and url = "https://workbench.example.com"',
    "providers": '[providers.NAME] and url = "http://127.0.0.1:11434/v1"',
    "models": '[models] and chat = "PROVIDER:MODEL"',
    "ask": "[ask] and max_usd = 0.5",
    "push": '[push] and machine = "laptop"',
    "targets": '[targets.NAME] and url = "s3://bucket/team"',
    "teams": '[teams] and Platform = ["USER", "ci-*"]',
    "prices": '[[prices]], model = "NAME", input = 3 and output = 15',
}


class Currency(Struct, forbid_unknown_fields=True):
    """The currency that reports show. Tables and JSON are always in US dollars."""

    code: str = "USD"
    per_usd: Decimal | None = None

    def __post_init__(self) -> None:
        self.code = self.code.upper()
        if not re.fullmatch("[A-Z]{3}", self.code):
            raise ValueError('`code` must be three letters, such as "EUR"')
        if self.code == "USD":
            if self.per_usd not in (None, 1):
                raise ValueError('`per_usd` needs the `code` of its currency, such as "EUR"')
            self.per_usd = Decimal(1)
        elif self.per_usd is None or not (self.per_usd.is_finite() and 0 < self.per_usd < 10**9):
            raise ValueError(f"`per_usd` must say how many {self.code} one US dollar buys")


class PriceRule(Struct, forbid_unknown_fields=True):
    """Rates in US dollars per million tokens. Dates are inclusive, in UTC."""

    model: str
    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None
    valid_from: date | None = None
    valid_to: date | None = None
    tier: Tier = "standard"
    above_context: Annotated[int, Meta(ge=0, le=10**12)] = 0

    def __post_init__(self) -> None:
        for name in ("input", "output", "cache_read", "cache_write", "cache_write_1h"):
            if (rate := getattr(self, name)) is not None and not (rate.is_finite() and 0 <= rate <= 1000):
                raise ValueError(f"`{name}` must be dollars per million tokens, from 0 to 1000")
        if self.valid_from and self.valid_to and self.valid_from > self.valid_to:
            raise ValueError("`valid_from` is after `valid_to`")


class Budget(Struct, forbid_unknown_fields=True):
    limit_usd: Decimal
    period: Literal["day", "week", "month"] = "month"
    project: str | None = None  # A name, a path or a pattern.
    team: str | None = None  # With one of these, it holds only for a team's history.
    user: str | None = None

    def __post_init__(self) -> None:
        if not (self.limit_usd.is_finite() and 0 < self.limit_usd < 10**12):
            raise ValueError("`limit_usd` must be a number of US dollars above 0")


class DashboardSettings(Struct, forbid_unknown_fields=True):
    url: str | None = None  # At which colleagues reach it, as through a reverse proxy.
    max_pages: Annotated[int, Meta(ge=2, le=1000)] = 24

    def __post_init__(self) -> None:
        if self.url is not None and not re.fullmatch(
            r"(?i)https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", self.url
        ):
            raise ValueError('`url` must be an address with no path, such as "https://workbench.example.com"')


class ProviderSettings(Struct, forbid_unknown_fields=True):
    url: str
    kind: str = "openai"
    key_variable: str | None = None
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 120

    def __post_init__(self) -> None:
        self.kind = self.kind.lower()
        if self.kind not in ("openai", "anthropic", "gemini"):
            raise ValueError(f'`kind` is "openai", "anthropic" or "gemini", and not "{self.kind}"')
        address = re.fullmatch(r"(?i)(https?://(?:[\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?)(/[^\s?#]*)?", self.url)
        if not address or int(address[2] or 0) > 65535:
            raise ValueError('`url` must be an address with no password or query, such as "http://127.0.0.1:11434/v1"')
        if self.key_variable is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError('`key_variable` must be the name of a variable, such as "OPENAI_API_KEY", and not the key')
        # OpenAI's client wants the version in the address, and the others add it.
        path = (address[3] or "").rstrip("/")
        self.url = address[1] + ((path or "/v1") if self.kind == "openai" else re.sub(r"/v1(beta)?$", "", path))


class ModelSettings(Struct, forbid_unknown_fields=True):
    """Each is PROVIDER:MODEL. One for embedding may also be a local model."""

    chat: str | None = None
    extraction: str | None = None
    embedding: str | None = None


class AskSettings(Struct, forbid_unknown_fields=True):
    """The limits of one turn."""

    max_steps: Annotated[int, Meta(ge=1, le=100)] = 12
    max_usd: Decimal = Decimal(1)

    def __post_init__(self) -> None:
        if not (self.max_usd.is_finite() and self.max_usd > 0):
            raise ValueError("`max_usd` must be a number of US dollars above 0")


class PushSettings(Struct, forbid_unknown_fields=True):
    user: Annotated[str, Meta(min_length=1, max_length=100)] | None = None  # The default is the login name.
    machine: Annotated[str, Meta(min_length=1, max_length=100)] | None = None  # The default is the host's name.
    max_session_mb: Annotated[float, Meta(gt=0, le=10_000)] = 256  # Of text.


class TargetSettings(Struct, forbid_unknown_fields=True):
    url: Annotated[str, Meta(min_length=1)]
    text: str | list[str] = []  # The projects whose text goes there, each as a name, a path or a pattern.


class Config(Struct, forbid_unknown_fields=True):
    timezone: str | None = None
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    currency: Currency = msgspec.field(default_factory=Currency)
    accounts: dict[str, dict[str, str | list[str]]] = {}
    prices: list[PriceRule] = []
    budgets: list[Budget] = []
    clients: dict[str, str | list[str]] = {}
    dashboard: DashboardSettings = msgspec.field(default_factory=DashboardSettings)
    providers: dict[str, ProviderSettings] = {}
    models: ModelSettings = msgspec.field(default_factory=ModelSettings)
    ask: AskSettings = msgspec.field(default_factory=AskSettings)
    push: PushSettings = msgspec.field(default_factory=PushSettings)
    targets: dict[str, TargetSettings] = {}
    teams: dict[str, str | list[str]] = {}

    def __post_init__(self) -> None:
        self.timezone = self.timezone and parse_zone(self.timezone)
        for name in self.providers:
            if not re.fullmatch(r"[\w-]{1,40}", name):
                raise ValueError(f'A provider\'s name has only letters, digits and dashes, unlike "{name}"')
        for account, agents in self.accounts.items():
            for agent in agents.keys() - READERS.keys():
                raise ValueError(f'Account "{account}" names no known agent "{agent}". {suggestion(agent, READERS)}')

    def client_patterns(self) -> dict[str, list[str]]:
        return {name: patterns_of(given) for name, given in self.clients.items()}

    def account_roots(self, home: Path) -> list[Root]:
        """The folders named under `[accounts]`. A relative one starts at the folder of `config.toml`."""
        return [
            Root(agent, os.path.normpath(home / os.path.expanduser(folder)), account)
            for account, agents in self.accounts.items()
            for agent, folders in agents.items()
            for folder in ([folders] if isinstance(folders, str) else folders)
        ]


_SECTIONS: dict[str, type[Struct]] = {
    "currency": Currency, "prices": PriceRule, "budgets": Budget, "dashboard": DashboardSettings,
    "providers": ProviderSettings, "models": ModelSettings, "ask": AskSettings, "push": PushSettings,
    "targets": TargetSettings,
}  # fmt: skip


def patterns_of(given: str | list[str]) -> list[str]:
    return list(map(os.path.expanduser, [given] if isinstance(given, str) else given))


def load_config(home: Path) -> Config:
    path = home / "config.toml"
    if not path.exists():
        return Config()
    try:
        return parse_config(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError:
        raise WorkbenchError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_config(text: str, name: object) -> Config:
    import tomllib

    try:
        return msgspec.convert(_with_plain_keys(tomllib.loads(text, parse_float=Decimal)), Config, strict=False)
    except (RecursionError, ArithmeticError):
        raise WorkbenchError(f"{name}: A value is nested too deeply, or a number is too large.") from None
    except tomllib.TOMLDecodeError as error:
        advice = " It has no-break spaces or curly quotes: type plain ones." * bool(re.search("[\xa0“”‘’]", text))
        raise WorkbenchError(f"{name}: {error}.{advice}") from None
    except ValueError as error:
        raise WorkbenchError(f"{name}: {_with_advice(str(error).replace('`$.', '`'))}") from None


def plain_key(key: str) -> str:
    return key.lower().replace("-", "_")


def _with_advice(message: str) -> str:
    if unknown := re.search(r"unknown field `(.*?)`(?: - at `(\w+))?", message):
        if unknown[2] and unknown[1] in Config.__struct_fields__:
            return f"`{unknown[1]}` stands inside [{unknown[2]}]. Move it above the first table."
        known = _SECTIONS.get(unknown[2], Config).__struct_fields__
        return f'There is no setting "{unknown[1]}". {suggestion(unknown[1], known)}'
    if misplaced := re.match(r"Expected `(?:object|array)`.* at `(\w+)", message):
        return f"{misplaced[1]} has the wrong form. Write {_FORMS[misplaced[1]]}, each on a line of its own."
    return message


def _with_plain_keys(value: Any, keep_keys: bool = False) -> Any:
    """Accept `Cache-Read` for `cache_read`. The names of accounts, clients and the like stay as typed."""
    if isinstance(value, list):
        return [_with_plain_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key if keep_keys else plain_key(key): _with_plain_keys(
            item, key.lower() in ("accounts", "clients", "providers", "targets", "teams")
        )
        for key, item in value.items()
    }
