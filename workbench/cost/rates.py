"""Work out a model's rates for every date, time of day and context size."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import groupby, pairwise
from typing import NamedTuple

from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from workbench.config import PriceRule
from workbench.cost import overlay
from workbench.cost.catalogue import Catalogue, spellings
from workbench.cost.lists import PriceList
from workbench.cost.prices import Price, Priceable
from workbench.readers.records import LOCAL

_FIRST_DAY, _END_OF_DAYS = date(1970, 1, 1), date(9999, 1, 1)
_MINUTES_A_DAY = 24 * 60
_RATE_KEYS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
_CONTEXTS = {"fast": [{"speed": "fast"}, {"service_tier": "priority"}, {"service_tier": "fast"}]}


Rates = tuple[Decimal, Decimal, Decimal, Decimal, Decimal]


class Band(NamedTuple):
    """The rates of every request whose context is above some size, in the order of `_RATE_KEYS`."""

    rates: Rates
    source: str

    def times(self, factor: Decimal, note: str) -> "Band":
        return Band(_filled(*(rate * factor for rate in self.rates)), f"{self.source}; {note}")


Bands = dict[int, Band]


def prices_of(
    wanted: Priceable, catalogue: Catalogue, overrides: list[PriceRule], lists: list[PriceList]
) -> Iterator[Price]:
    """Rows that never overlap, so that a request matches one at most. An unknown model has none."""
    is_hosted = wanted.region != LOCAL
    listed, label = (is_hosted and catalogue.find(wanted.model)) or (None, "")
    names = [*spellings(wanted.model), *([listed.id] if listed else [])]
    # The override whose name is nearest to the logged id applies.
    nearest = next((name for name in names if any(rule.model.lower() == name for rule in overrides)), None)
    rules = [rule for rule in overrides if rule.model.lower() == nearest]
    offers = ((one.find(name), one) for name in names for one in lists) if is_hosted and not listed else iter([])
    offer, offered_by = next(((found, one) for found, one in offers if found), ([], None))
    fallback = {rule.above_context: _band_of(rule, offered_by.label) for rule in offer if offered_by}
    days, minutes = _turning_points(listed, rules)
    for from_minute, to_minute in pairwise(minutes):

        def bands_on(period: tuple[date, date], minute: int = from_minute) -> Bands:
            moment = datetime.combine(period[0], time(*divmod(minute, 60)), UTC)
            return _bands(wanted, moment, listed, label, rules, fallback)

        for bands, run in groupby(pairwise(days), bands_on):
            periods = list(run)
            first, end = periods[0][0], periods[-1][1]
            for above, up_to in pairwise([*sorted(bands), None]):
                assert above is not None
                yield Price(
                    wanted.model,
                    wanted.tier,
                    wanted.region,
                    listed.id if listed else nearest or (offer[0].model if offer else wanted.model),
                    None if first == _FIRST_DAY else first,
                    None if end == _END_OF_DAYS else end - timedelta(days=1),
                    from_minute,
                    to_minute,
                    above,
                    up_to,
                    *bands[above].rates,
                    overlay.WEB_SEARCH_USD,
                    bands[above].source,
                )


def _turning_points(listed: ModelInfo | None, rules: list[PriceRule]) -> tuple[list[date], list[int]]:
    """The days, and the minutes of a UTC day, at which a price may change."""
    days, minutes = {_FIRST_DAY, _END_OF_DAYS}, {0, _MINUTES_A_DAY}
    days |= {rule.valid_from for rule in rules if rule.valid_from}
    days |= {rule.valid_to + timedelta(days=1) for rule in rules if rule.valid_to and rule.valid_to < _END_OF_DAYS}
    dated = listed.prices if listed and isinstance(listed.prices, list) else []
    variants = listed.price_variants or [] if listed else []
    for constraint in [price.constraint for price in dated] + [variant.constraint for variant in variants]:
        if isinstance(constraint, StartDateConstraint):
            days.add(constraint.start_date)
        elif isinstance(constraint, TimeOfDateConstraint):
            for edge in (constraint.start_time, constraint.end_time):
                offset = (edge.utcoffset() or timedelta()) // timedelta(minutes=1)
                minutes.add((edge.hour * 60 + edge.minute - offset) % _MINUTES_A_DAY)
    return sorted(day for day in days if _FIRST_DAY <= day <= _END_OF_DAYS), sorted(minutes)


def _bands(
    wanted: Priceable, moment: datetime, listed: ModelInfo | None, label: str, rules: list[PriceRule], fallback: Bands
) -> Bands:
    in_force = [rule for rule in rules if (rule.valid_from or date.min) <= moment.date() <= (rule.valid_to or date.max)]
    own = {rule.above_context: _band_of(rule, "config.toml") for rule in in_force if rule.tier == wanted.tier}
    if 0 in own:
        return own
    bands = (
        _listed_bands(listed, moment, wanted.tier, label) if listed else fallback if wanted.tier == "standard" else {}
    )
    if not bands:
        # A lower bound, and labelled as one.
        standard = (
            _bands(wanted._replace(tier="standard"), moment, listed, label, rules, fallback)
            if wanted.tier != "standard"
            else {}
        )
        return {
            above: band.times(Decimal(1), f"no {wanted.tier} rate is known") for above, band in standard.items()
        } | own
    if listed and wanted.region == "us" and not re.fullmatch(overlay.WITHOUT_US_FACTOR, listed.id):
        note = f"×{overlay.US_FACTOR} for US-only inference"
        bands = {above: band.times(overlay.US_FACTOR, note) for above, band in bands.items()}
    return bands | own


def _listed_bands(listed: ModelInfo, moment: datetime, tier: str, label: str) -> Bands:
    standard = listed.get_prices(moment)
    bands = _bands_in(standard, label)
    if bands and len(bands) == 1:
        bands |= {
            rule.above_context: _band_of(rule, overlay.SOURCE) for rule in overlay.BANDS if rule.model == listed.id
        }
    if tier == "standard":
        return bands
    for context in _CONTEXTS.get(tier, [{"service_tier": tier}]):
        if (variant := listed.get_prices(moment, context)) != standard:
            return _bands_in(variant, label)
    if tier == "fast" and (factor := overlay.FAST_FACTORS.get(listed.id)):
        return {above: band.times(factor, f"×{factor} for fast, {overlay.SOURCE}") for above, band in bands.items()}
    return {}


def _bands_in(price: ModelPrice, source: str) -> Bands:
    rates = [vars(price).get(key) for key in _RATE_KEYS]
    if rates[0] is None or rates[1] is None:
        return {}
    starts = {0} | {tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return {start: Band(_filled(*(_rate_above(rate, start) for rate in rates)), source) for start in starts}


def _rate_above(rate: Decimal | TieredPrices | None, context: int) -> Decimal | None:
    if not isinstance(rate, TieredPrices):
        return rate
    return max([(0, rate.base)] + [(tier.start + 1, tier.price) for tier in rate.tiers if tier.start <= context])[1]


def _band_of(rule: PriceRule, source: str) -> Band:
    return Band(_filled(rule.input, rule.output, rule.cache_read, rule.cache_write, rule.cache_write_1h), source)


def _filled(*rates: Decimal | None) -> Rates:
    """A missing cache rate is the input rate, and a missing one-hour rate is the write rate."""
    fresh, output, read, write, write_1h = rates
    assert fresh is not None
    assert output is not None
    write = fresh if write is None else write
    return fresh, output, fresh if read is None else read, write, write if write_1h is None else write_1h
