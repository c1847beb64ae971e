"""`History.models`: which model does which job. Nothing is sent to a provider that config.toml does not name."""

from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import convert, structs

from workbench.config import Config, ProviderSettings, load_config
from workbench.cost.prices import PriceBook
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.extras import require_extra
from workbench.models.billing import Billing
from workbench.models.messages import Message
from workbench.models.providers import PRESETS, Provider

if TYPE_CHECKING:
    from workbench.models.chat import Chat
    from workbench.models.discovery import Offer
    from workbench.models.embedders import Embedder

Job = Literal["chat", "extraction", "embedding"]
JOBS: tuple[Job, ...] = ("chat", "extraction", "embedding")
HOW_TO_ADD = "`workbench provider add NAME --chat MODEL` sets one up, as does the Ask page."


class Models:
    def __init__(self, home: Path, prices: PriceBook) -> None:
        self._home, self._billing = home, Billing(home, prices)
        self._embedders: dict[object, Embedder] = {}

    @property
    def config(self) -> Config:
        """As of now, so that a provider which was removed hears no more from a page that is open."""
        return load_config(self._home)

    def chosen(self, job: Job) -> str | None:
        """As PROVIDER:MODEL. The chat model extracts too, unless another does."""
        models = self.config.models
        return models.extraction or models.chat if job == "extraction" else getattr(models, job)

    def provider(self, name: str) -> Provider:
        if name not in (known := self.config.providers):
            raise UsageError(f'There is no provider "{name}". {suggestion(name, known, "Set up")}')
        return Provider(name, known[name])

    def offers(self, provider: str | Provider) -> list["Offer"]:
        from workbench.models.discovery import offers_of

        return offers_of(self.provider(provider) if isinstance(provider, str) else provider, self._billing)

    def chat(self, job: Job = "chat", model: str | None = None) -> "Chat":
        if not (model := model or self.chosen(job)):
            raise WorkbenchError(f"No model is set up for {job}. {HOW_TO_ADD}")
        provider, name = self._split(model)
        require_extra("ask")
        from workbench.models.chat import Chat

        return Chat(provider, name, self._billing)

    def embedder(self, model: str | None = None) -> "Embedder":
        """It downloads nothing."""
        from workbench.models.embedders import DEFAULT_MODEL, LocalEmbedder, RemoteEmbedder

        model = model or self.chosen("embedding") or DEFAULT_MODEL
        remote = self._split(model) if ":" in model and not Path(model).is_absolute() else None
        if (key := repr((model, remote and remote[0].settings))) not in self._embedders:
            made = RemoteEmbedder(*remote, self._billing) if remote else LocalEmbedder(model, self._home / "models")
            self._embedders = {key: made}
        return self._embedders[key]

    def fetch_embedder(
        self, model: str | None = None, on_download: Callable[[str], None] = lambda _: None
    ) -> "Embedder":
        """Download a local one, unless it is here."""
        from workbench.models.embedders import LocalEmbedder

        if isinstance(embedder := self.embedder(model), LocalEmbedder) and not embedder.weights:
            on_download(embedder.name)
            embedder.download()
        return embedder

    def add(
        self, name: str, url: str = "", kind: str = "", key_variable: str = "", key: str | None = None
    ) -> list["Offer"]:
        """Save a provider once it has listed its models. A name in `PRESETS` needs nothing else."""
        from workbench.settings import change_settings

        preset = PRESETS.get(name := name.strip().lower())
        if not (url or preset):
            raise UsageError(f'"{name}" needs an address. {suggestion(name, PRESETS, "These need none")}')
        given = {"url": url.strip(), "kind": kind.lower(), "key_variable": key_variable.strip()}
        # A preset's key is not for another address.
        base = (structs.asdict(preset) if not url else {"kind": preset.kind}) if preset else {}
        try:
            settings = convert(base | {key: value for key, value in given.items() if value}, ProviderSettings)
            Config(providers={name: settings})
        except ValueError as error:
            raise UsageError(f"{str(error).replace('`$.', '`')}.") from None
        offers = self.offers(provider := Provider(name, settings, key))
        if key:
            provider.store_key(key)
        change_settings(self._home, {f"providers.{name}.{key}": getattr(settings, key) or "" for key in given})
        return offers

    def remove(self, name: str) -> None:
        """With its key, and the jobs that it does."""
        from workbench.settings import change_settings

        self.provider(name).store_key(None)
        jobs = [job for job in JOBS if (getattr(self.config.models, job) or "").startswith(f"{name}:")]
        change_settings(self._home, {f"providers.{name}": ""} | {f"models.{job}": "" for job in jobs})

    def use(self, job: Job, model: str) -> None:
        """Save the choice once the model has answered. An empty name unsets it."""
        from workbench.settings import change_settings

        if model:
            self.test(job, model)
        change_settings(self._home, {f"models.{job}": model})

    def test(self, job: Job, model: str | None = None) -> None:
        """With a few words of our own."""
        if job == "embedding":
            self.fetch_embedder(model).embed(["A test."])
        else:
            asked = [Message("question", "Say only: ready")]
            self.chat(job, model).reply("test", "Be brief.", asked, left_usd=Decimal("0.25"))

    def _split(self, model: str) -> tuple[Provider, str]:
        provider, _, name = model.partition(":")
        if not name:
            raise UsageError(f'Name a model as PROVIDER:MODEL, such as ollama:qwen3:8b, and not as "{model}".')
        return self.provider(provider), name
