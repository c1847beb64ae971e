"""Reciprocal rank fusion."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

FUSED_HITS = 200  # Of each kind, unless more are asked for.

_DAMPING = 60


def fused(*rankings: Iterable[Key]) -> list[Key]:
    """Of two with equal scores, the one from the earlier ranking comes first."""
    scores: defaultdict[Key, float] = defaultdict(float)
    for ranking in rankings:
        for rank, key in enumerate(ranking, 1):
            scores[key] += 1 / (_DAMPING + rank)
    return sorted(scores, key=lambda key: -scores[key])
