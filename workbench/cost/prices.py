"""The rate table for the models in a history, cached so that a repeat report never imports the catalogue."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.caches import Cache, fingerprint, stamp_of
from workbench.config import PriceRule

SAVINGS_MODEL = "claude-sonnet-4-6"  # tracedecay values a saved token at this model's input rate.


class Priceable(NamedTuple):
    """What selects a rate, beside a request's time and size."""

    model: str
    tier: str = "standard"
    region: str = "global"


class Price(msgspec.Struct):
    """One row of the `prices` table."""

    model: str
    tier: str
    region: str
    priced_as: str
    valid_from: date | None
    valid_to: date | None
    from_minute: int
    to_minute: int
    above_context: int
    up_to_context: int | None
    input_usd_per_mtok: Decimal
    output_usd_per_mtok: Decimal
    cache_read_usd_per_mtok: Decimal
    cache_write_usd_per_mtok: Decimal
    cache_write_1h_usd_per_mtok: Decimal
    web_search_usd: Decimal
    source: str


class PriceBook:
    def __init__(self, home: Path, overrides: list[PriceRule], cache_folder: Path) -> None:
        self.download = home / "prices.json"
        self.lists = home / "price-lists"
        self._overrides = overrides
        self._cache = Cache(cache_folder, "prices", ".json")

    @property
    def key(self) -> str:
        """Changes whenever any rate may have: with the overrides, a download or list, the library or our rules."""
        lists = [stamp_of(path) for path in sorted(self.lists.glob("*.json"))]
        return fingerprint(self._overrides, stamp_of(self.download), lists, self._code_stamps)

    @cached_property
    def _code_stamps(self) -> list[str]:
        library = find_spec("genai_prices")
        assert library
        return [stamp_of(path) for path in [Path(str(library.origin)), *sorted(Path(__file__).parent.glob("*.py"))]]

    def preload(self) -> None:
        """Import the catalogue now, if it is going to be needed."""
        if not self._cache.path(self.key).exists():
            import_module("genai_prices.data")

    def prices(self, wanted: Iterable[Priceable]) -> list[Price]:
        key, wanted = self.key, sorted(wanted)
        try:
            known = dict(
                msgspec.json.decode(self._cache.path(key).read_bytes(), type=list[tuple[Priceable, list[Price]]])
            )
        except (OSError, ValueError):
            known = {}
        if missing := [one for one in wanted if one not in known]:
            from workbench.cost.catalogue import Catalogue
            from workbench.cost.lists import load_lists
            from workbench.cost.rates import prices_of

            catalogue, lists = Catalogue(self.download), load_lists(self.lists)
            known |= {one: list(prices_of(one, catalogue, self._overrides, lists)) for one in missing}
            with self._cache.writing(key) as draft:
                draft.write_bytes(msgspec.json.encode(list(known.items())))
        return [price for one in wanted for price in known[one]]
