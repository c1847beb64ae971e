"""A provider's key, and its maker's own client. A key only ever goes to the address that it was given for."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from workbench.addresses import is_loopback
from workbench.config import ProviderSettings
from workbench.errors import WorkbenchError
from workbench.extras import require_extra
from workbench.masking import masked
from workbench.readers.records import LOCAL, region_of

if TYPE_CHECKING:
    import httpx2

PRESETS = {
    "openai": ProviderSettings("https://api.openai.com/v1", "openai", "OPENAI_API_KEY"),
    "anthropic": ProviderSettings("https://api.anthropic.com", "anthropic", "ANTHROPIC_API_KEY"),
    "gemini": ProviderSettings("https://generativelanguage.googleapis.com", "gemini", "GEMINI_API_KEY"),
    "openrouter": ProviderSettings("https://openrouter.ai/api/v1", "openai", "OPENROUTER_API_KEY"),
    "ollama": ProviderSettings("http://127.0.0.1:11434/v1"),
    "llama-cpp": ProviderSettings("http://127.0.0.1:8080/v1"),
}
RETRIES = 2

# The other servers of OpenAI's kind get its Chat Completions.
APIS = {"openai.com": "responses", "openai.azure.com": "responses", "openrouter.ai": "openrouter"}

_KEYRING = "workbench"
_NO_KEY = "none"  # A client that is given none would take one from the environment.
_OWN_HEADERS = re.compile(
    r"host|accept.*|content-.*|connection|user-agent|authorization|anthropic-(version|beta)|x-stainless-.*|x-goog-api-.*"
)
# The families whose weights are not published.
_ONLY_HOSTED = re.compile(
    r"(?i)(^|/|anthropic\.)(claude-|gpt-[3-9]|chatgpt-|o[134]($|-)|gemini-|grok-([3-9]|code)|text-embedding-(3|ada))"
)
_ADVICE = {
    401: "Check its key",
    403: "Check its key",
    404: "Check its address and the model's name",
    429: "Its rate limit or quota is used up",
}


class ProviderError(WorkbenchError):
    """A provider could not be reached, or did not answer in full."""


class Provider:
    def __init__(self, name: str, settings: ProviderSettings, new_key: str | None = None) -> None:
        """`new_key` is tried in place of the stored one."""
        self.name, self.settings, self._new_key = name, settings, (new_key or "").strip()
        host = urlsplit(settings.url).hostname or ""
        self.is_local = is_loopback(host)
        self.api = next((api for domain, api in APIS.items() if f".{host}".endswith(f".{domain}")), "completions")
        self.is_ollama = name == "ollama" or urlsplit(settings.url).port == urlsplit(PRESETS["ollama"].url).port
        self._is_https = settings.url.lower().startswith("https:")
        self._key: str | None = None

    def region_for(self, model: str) -> str:
        """Known once it has a client. A server that takes no key may be a gateway that holds one."""
        if self._key or (self._is_https and not self.is_local):
            return "global"
        runs_models = self.is_ollama or region_of(self.name)  # There, such a name is an alias of another model.
        return "global" if _ONLY_HOSTED.search(model) and not runs_models else LOCAL

    def key_source(self) -> str:
        variable = self.settings.key_variable
        return f"${variable}" if variable and os.environ.get(variable) else "keyring" if self._stored_key() else "none"

    def store_key(self, key: str | None) -> None:
        """In the system's keyring. None removes it."""
        if not (key or self._stored_key()):
            return
        require_extra("ask")
        import keyring
        from keyring.errors import KeyringError

        try:
            if key:
                keyring.set_password(_KEYRING, self.settings.url, key.strip())
            else:
                keyring.delete_password(_KEYRING, self.settings.url)
        except KeyringError:
            advice = "Put the key in a variable, and name that with --key-variable."
            raise WorkbenchError(f"This system has no keyring that can be used. {advice}") from None

    def client(self) -> Any:
        """An asynchronous one, for the running loop."""
        require_extra("ask")
        import httpx2

        settings, key = self.settings, self._checked_key()
        is_makers = settings.url == PRESETS[settings.kind].url
        hooks: list[Any] = [] if is_makers else [partial(_without_others_headers, key)]
        http = httpx2.AsyncClient(
            timeout=settings.timeout_seconds, trust_env=not self.is_local, event_hooks={"request": hooks}
        )
        if settings.kind == "gemini":
            return self._gemini(key, http)
        options: dict[str, Any] = {"api_key": key, "base_url": settings.url, "http_client": http}
        options |= {"timeout": settings.timeout_seconds, "max_retries": RETRIES}
        if settings.kind == "anthropic":
            from anthropic import AsyncAnthropic

            return AsyncAnthropic(**options)
        from openai import AsyncOpenAI

        return AsyncOpenAI(**options)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Each client has errors of its own, and a server can send anything."""
        try:
            yield
        except WorkbenchError:
            raise
        except Exception as error:
            cause = self._cause_of(error)
            cause = masked(cause.replace(self._key, "[secret]") if self._key else cause)
            raise ProviderError(f"{self.name} ({self.settings.url}) {cause}") from None

    def _cause_of(self, error: BaseException) -> str:
        chain = [error]
        while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
            chain.append(cause)
        kinds = " ".join(type(one).__name__ for one in chain)
        codes = (getattr(one, name, None) for one in chain for name in ("status_code", "code"))
        said = " ".join(str(getattr(error, "body", None) or error).split())[:300]
        if status := next((code for code in codes if isinstance(code, int) and code >= 400), None):
            return f"answered {status}. {_ADVICE.get(status, 'It did not take the request')}: {said}"
        if "Timeout" in kinds:
            return f"did not answer within {self.settings.timeout_seconds:g} s. Its timeout_seconds allows more."
        if "ConnectError" in kinds:
            return f"cannot be reached: {chain[-1]}"
        return f"broke off, or sent what its kind, {self.settings.kind}, does not: {said}"

    def _gemini(self, key: str, http: "httpx2.AsyncClient") -> Any:
        from google.genai import Client, types

        options = types.HttpOptions(
            base_url=self.settings.url,
            api_version="v1beta",
            timeout=round(self.settings.timeout_seconds * 1000),
            httpx_async_client=http,
            retry_options=types.HttpRetryOptions(attempts=RETRIES + 1, initial_delay=0.5, jitter=0.25),
        )
        return Client(vertexai=False, api_key=key, http_options=options)

    def _checked_key(self) -> str:
        variable = self.settings.key_variable
        self._key = os.environ.get(variable or "", "").strip() or self._new_key or self._stored_key()
        if variable and not self._key:
            raise WorkbenchError(
                f"{self.name} has no key. Set {variable}, or run `workbench provider key {self.name}`."
            )
        if self._key and not (self.is_local or self._is_https):
            raise WorkbenchError(f"The key of {self.name} would cross the network in clear. Give it an https address.")
        return self._key or _NO_KEY

    def _stored_key(self) -> str | None:
        if not find_spec("keyring"):
            return None
        import keyring
        from keyring.errors import KeyringError

        with suppress(KeyringError):
            return keyring.get_password(_KEYRING, self.settings.url)
        return None


async def _without_others_headers(key: str, request: "httpx2.Request") -> None:
    """A client takes headers from the environment, which are meant for its maker alone."""
    for name in [name for name in request.headers if not _OWN_HEADERS.fullmatch(name)]:
        del request.headers[name]
    if "authorization" in request.headers:
        request.headers["authorization"] = f"Bearer {key}"
