"""Price lists from OpenRouter and LiteLLM. They have no history, so they price only what nothing else does."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import msgspec

from workbench.config import PriceRule
from workbench.errors import WorkbenchError
from workbench.files import replacing

MAX_LIST_BYTES = 100 * 2**20

_RATES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_OPENROUTER_KEYS = ("prompt", "completion", "input_cache_read", "input_cache_write", "input_cache_write_1h")
_LITELLM_KEYS = (
    "input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost", "cache_creation_input_token_cost",
    "cache_creation_input_token_cost_above_1hr",
)  # fmt: skip
_LITELLM_BAND = re.compile(r"input_cost_per_token(_above_(\d{1,6})k_tokens)")


class PriceList(msgspec.Struct):
    origin: str
    imported_on: date
    models: dict[str, list[PriceRule]]  # By id in lower case: the base rates, then any bands.

    @property
    def label(self) -> str:
        return f"{self.origin} list, imported {self.imported_on} (undated fallback)"

    def find(self, name: str) -> list[PriceRule] | None:
        """An id without its vendor matches only where all the vendors that list it agree."""
        if name in self.models:
            return self.models[name]
        offers = [
            rules for listed, rules in self.models.items() if listed.count("/") == 1 and listed.endswith(f"/{name}")
        ]
        rates = {repr([msgspec.structs.astuple(rule)[1:] for rule in rules]) for rules in offers}
        return offers[0] if len(rates) == 1 else None


def load_lists(folder: Path) -> list[PriceList]:
    lists = []
    for path in sorted(folder.glob("*.json")):
        try:
            lists.append(msgspec.json.decode(path.read_bytes(), type=PriceList))
        except ValueError:
            raise WorkbenchError(f"{path} is damaged. Delete it, or import the list again.") from None
    return lists


def import_list(path: Path, folder: Path) -> PriceList:
    """Keep a list, in place of any earlier one from the same origin."""
    if path.stat().st_size > MAX_LIST_BYTES:
        raise WorkbenchError(f"{path} is over {MAX_LIST_BYTES >> 20} MiB, which no price list is.")
    try:
        payload = json.loads(path.read_bytes(), parse_float=Decimal)
    except (ValueError, RecursionError) as error:
        raise WorkbenchError(f"{path} is not JSON: {error}.") from None
    entries = payload.get("data") if isinstance(payload, dict) else payload
    is_openrouter = isinstance(entries, list)
    models: dict[str, list[PriceRule]] = {}
    for rule in _openrouter(entries) if is_openrouter else _litellm(payload):
        if not rule.above_context or rule.model in models:
            models.setdefault(rule.model, []).append(rule)
    if not models:
        raise WorkbenchError(
            f"{path} has no prices. Give OpenRouter's /api/v1/models or LiteLLM's model_prices_and_context_window.json."
        )
    imported = PriceList("OpenRouter" if is_openrouter else "LiteLLM", datetime.now(UTC).date(), models)
    with replacing(folder / f"{imported.origin.lower()}.json") as draft:
        draft.write_bytes(msgspec.json.encode(imported))
    return imported


def _openrouter(entries: Any) -> Iterator[PriceRule]:
    for entry in entries:
        match entry:
            case {"id": str(model), "pricing": dict(pricing)} if not model.startswith("~"):
                yield from _rule(model, [pricing.get(key) for key in _OPENROUTER_KEYS])
                for band in pricing["overrides"] if isinstance(pricing.get("overrides"), list) else []:
                    if isinstance(band, dict) and isinstance(start := band.get("min_prompt_tokens"), int) and start > 1:
                        yield from _rule(model, [(pricing | band).get(key) for key in _OPENROUTER_KEYS], start - 1)


def _litellm(payload: Any) -> Iterator[PriceRule]:
    for model, entry in payload.items() if isinstance(payload, dict) else ():
        if isinstance(entry, dict) and model != "sample_spec":
            yield from _rule(model, [entry.get(key) for key in _LITELLM_KEYS])
            for band in filter(None, map(_LITELLM_BAND.fullmatch, entry)):
                yield from _rule(
                    model, [entry.get(key + band[1], entry.get(key)) for key in _LITELLM_KEYS], int(band[2]) * 1000
                )


def _rule(model: str, per_token: list[Any], above_context: int = 0) -> list[PriceRule]:
    """No rule if a rate is missing or negative, which is how a price that varies is listed. Zero is a price."""
    try:
        rates = [None if rate is None else (Decimal(rate) * 10**6).quantize(Decimal("1e-6")) for rate in per_token]
        fields = {
            "model": model.strip().lower(),
            "above_context": above_context,
            **dict(zip(_RATES, rates, strict=True)),
        }
        return [msgspec.convert(fields, PriceRule)] if model.isprintable() else []
    except (ValueError, TypeError, InvalidOperation):
        return []
