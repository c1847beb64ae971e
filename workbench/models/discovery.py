"""The models that a provider offers, with their prices."""

from collections.abc import AsyncIterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from msgspec import Struct

from workbench.models.billing import Billing, Usage
from workbench.models.providers import Provider, ProviderError
from workbench.models.waiting import waited_for

MAX_MODELS = 10_000

_SAMPLE_TOKENS = 10_000  # Within every model's first price band.


class Offer(Struct):
    model: str
    name: str | None = None
    context_tokens: int | None = None
    input_usd_per_mtok: Decimal | None = None
    output_usd_per_mtok: Decimal | None = None


def offers_of(provider: Provider, billing: Billing) -> list[Offer]:
    """Our own rates come first, as they are what reports will use, and then any that the provider lists."""

    async def gather() -> list[Offer]:
        listing = {"openai": _of_openai, "anthropic": _of_anthropic, "gemini": _of_gemini}[provider.settings.kind]
        found: list[Offer] = []
        async for offer in listing(provider.client()):
            if len(found) >= MAX_MODELS:
                raise ProviderError(f"{provider.name} lists over {MAX_MODELS:,} models, or the same ones without end.")
            found.append(offer)
        return sorted({one.model: one for one in found}.values(), key=lambda one: one.model.lower())

    with provider.explaining():
        offers = waited_for(gather)
    samples = Usage(_SAMPLE_TOKENS), Usage(0, _SAMPLE_TOKENS)
    costs = billing.costs([(one.model, usage) for one in offers for usage in samples], provider.region_for)
    for offer, read, written in zip(offers, costs[::2], costs[1::2], strict=True):
        if read is not None and written is not None:
            offer.input_usd_per_mtok, offer.output_usd_per_mtok = (
                _plain(cost * 10**6 / _SAMPLE_TOKENS) for cost in (read, written)
            )
    return offers


async def _of_openai(client: Any) -> AsyncIterator[Offer]:
    """OpenAI has one page. Other servers say `has_more`, as its other lists do."""
    query: dict[str, str] | None = {}
    while query is not None:
        page = await client.models.list(extra_query=query)
        for one in page.data:
            more = one.model_extra or {}
            rates = (_per_million(more.get("pricing"), name) for name in ("prompt", "completion"))
            yield Offer(one.id, more.get("name"), more.get("context_length"), *rates)
        query = {"after": page.data[-1].id} if page.data and getattr(page, "has_more", False) else None


async def _of_anthropic(client: Any) -> AsyncIterator[Offer]:
    async for one in client.models.list(limit=1000):
        yield Offer(one.id, one.display_name, getattr(one, "max_input_tokens", None))


async def _of_gemini(client: Any) -> AsyncIterator[Offer]:
    async for one in await client.aio.models.list(config={"page_size": 1000}):
        if "generateContent" in (one.supported_actions or ["generateContent"]):
            yield Offer(one.name.removeprefix("models/"), one.display_name, one.input_token_limit)


def _per_million(pricing: Any, name: str) -> Decimal | None:
    """OpenRouter gives dollars per token, and -1 where the price varies."""
    with suppress(TypeError, LookupError, ArithmeticError):
        return _plain(rate * 10**6) if (rate := Decimal(str(pricing[name]))) >= 0 else None
    return None


def _plain(number: Decimal) -> Decimal:
    return Decimal(f"{number.normalize():f}")
