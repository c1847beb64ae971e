"""Find the day on which a measure of sessions shifted, if one did.

The test is on ranks, so that a few huge sessions decide nothing, and it shuffles whole days, as one day's sessions
are alike.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MIN_SESSIONS, MIN_DAYS = 20, 12
SIGNIFICANCE = 0.01  # Of each of four measures, so that fewer than 5% of unchanged histories show any change.

_SIDE_DAYS, _SIDE_SESSIONS = 4, 8
_DRAWS = 1999
_MOST_SHIFTS = 3

Numbers = NDArray[np.float64]


class Level(NamedTuple):
    """A ratio of sums over sessions, with a 95% interval from resampling them."""

    sessions: int
    value: float
    low: float
    high: float


class Shift(NamedTuple):
    day: int  # The first one after it.
    before: Level
    after: Level
    is_rise: bool  # Of most sessions, whatever a few huge ones do to the levels.


def has_enough(days: NDArray[np.int64]) -> bool:
    return len(days) >= MIN_SESSIONS and len(set(days.tolist())) >= MIN_DAYS


def shifts_in(days: NDArray[np.int64], amounts: Numbers, counts: Numbers) -> list[Shift]:
    """Each session has a day, in order, and an amount over a count, such as its cost over its prompts."""
    random, cuts, waiting = np.random.default_rng(0), [0, len(days)], [(0, len(days))]
    while waiting and len(cuts) < _MOST_SHIFTS + 2:
        start, end = waiting.pop(0)
        if cut := _cut(days[start:end], amounts[start:end] / counts[start:end], random):
            cuts = sorted([*cuts, start + cut])
            waiting += [(start, start + cut), (start + cut, end)]
    if len(cuts) == 2:
        return []
    levels = [level_of(amounts[start:end], counts[start:end]) for start, end in pairwise(cuts)]
    ranks = _ranks(amounts / counts)
    rises = np.diff([ranks[start:end].mean() for start, end in pairwise(cuts)]) > 0
    return [Shift(int(days[cut]), levels[at], levels[at + 1], bool(rises[at])) for at, cut in enumerate(cuts[1:-1])]


def level_of(amounts: Numbers, counts: Numbers) -> Level:
    random = np.random.default_rng(0)
    draws = (random.integers(len(amounts), size=len(amounts)) for _ in range(400))
    low, high = np.quantile([amounts[draw].sum() / counts[draw].sum() for draw in draws], [0.025, 0.975])
    return Level(len(amounts), float(amounts.sum() / counts.sum()), float(low), float(high))


def _ranks(values: Numbers) -> Numbers:
    """About 0, with equal values at the middle of theirs."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - len(values)) / 2


def _cut(days: NDArray[np.int64], values: Numbers, random: np.random.Generator) -> int | None:
    """How many sessions come before the likeliest shift, if that is beyond chance."""
    if not has_enough(days):
        return None
    ranks = _ranks(values)
    _, starts, sizes = np.unique(days, return_index=True, return_counts=True)
    sums, in_order = np.add.reduceat(ranks, starts), np.arange(len(starts))
    orders = np.vstack([in_order, random.permuted(np.tile(in_order, (_DRAWS, 1)), axis=1)])
    inner = slice(_SIDE_DAYS - 1, -_SIDE_DAYS)
    before = np.cumsum(sizes[orders], axis=1)[:, inner]
    strengths = np.abs(np.cumsum(sums[orders], axis=1)[:, inner]) / np.sqrt(before * (len(values) - before))
    strengths[np.minimum(before, len(values) - before) < _SIDE_SESSIONS] = 0
    strongest = strengths.max(axis=1)
    is_chance = np.mean(strongest >= strongest[0] - 1e-9) > SIGNIFICANCE
    return None if is_chance else int(before[0, strengths[0].argmax()])
