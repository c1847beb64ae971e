"""Split the change in cost between two periods into five factors that add up to it.

Cost is a product: of requests, the models' shares of them, tokens a request, how those divide among the cache's
buckets, and prices. Each factor gets its Shapley value: its mean effect over all the orders in which they could change.
"""

from itertools import combinations
from math import comb
from typing import NamedTuple

FACTORS = {
    "requests": "the number of requests",
    "tokens_per_request": "the size of requests",
    "cache": "cache behaviour",
    "model_mix": "the mix of models",
    "prices": "prices",
}

_CONTEXT = (
    4  # The first buckets: input, cache reads, and writes for five minutes and for an hour. Then output and searches.
)


class Volume(NamedTuple):
    """One model's requests at one kind of rate."""

    requests: int
    microdollars: int
    amounts: list[int]
    rates: list[float]  # Pico-dollars each.


Period = dict[str, Volume]


class _Terms(NamedTuple):
    """What one period gives for one model."""

    requests: int
    tokens_per_request: list[float]  # Context, output and searches.
    cache: list[float]
    model_mix: float
    prices: list[float]


def split(before: Period, after: Period) -> dict[str, int]:
    """In micro-dollars. What the rounding of single requests leaves over goes to the largest."""
    change = sum(one.microdollars for one in after.values()) - sum(one.microdollars for one in before.values())
    if not (before and after):
        return dict.fromkeys(FACTORS, 0) | {"requests": change}
    pairs = [(_terms(cell, before, after), _terms(cell, after, before)) for cell in sorted({*before, *after})]
    subsets = [frozenset(one) for size in range(len(FACTORS) + 1) for one in combinations(FACTORS, size)]
    costs = {
        changed: sum(_cost(old._replace(**{name: getattr(new, name) for name in changed})) for old, new in pairs)
        for changed in subsets
    }
    shares = {
        name: round(
            sum(
                (costs[others | {name}] - costs[others]) / comb(len(FACTORS) - 1, len(others))
                for others in subsets
                if name not in others
            )
            / len(FACTORS)
        )
        for name in FACTORS
    }
    shares[max(shares, key=lambda name: abs(shares[name]))] += change - sum(shares.values())
    return shares


def _terms(cell: str, period: Period, other: Period) -> _Terms:
    """A model that the period lacks gets the sizes of those that it replaced, or else of all, and its own later
    prices."""
    replaced = [one for name, one in period.items() if name not in other]
    like = [period[cell]] if cell in period else replaced or list(period.values())
    requests, amounts = (
        sum(one.requests for one in like),
        [sum(column) for column in zip(*(one.amounts for one in like), strict=True)],
    )
    context, total = sum(amounts[:_CONTEXT]), sum(one.requests for one in period.values())
    return _Terms(
        total,
        [amount / max(requests, 1) for amount in (context, *amounts[_CONTEXT:])],
        [amount / context for amount in amounts[:_CONTEXT]] if context else [1, 0, 0, 0],
        period[cell].requests / max(total, 1) if cell in period else 0,
        (period.get(cell) or other[cell]).rates,
    )


def _cost(terms: _Terms) -> float:
    context, *rest = terms.tokens_per_request
    amounts = [*(context * share for share in terms.cache), *rest]
    return terms.requests * terms.model_mix * sum(map(float.__mul__, terms.prices, map(float, amounts))) / 1e6
