"""The facts of some stores as points in one space."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from workbench.errors import UsageError
from workbench.memory import hrr, vectors
from workbench.memory.hrr import Array, Kind
from workbench.memory.planner import Mask
from workbench.memory.projection import project
from workbench.memory.stores import MemoryStore, encoded


class Map(NamedTuple):
    frame: pl.DataFrame  # `store`, `fact_id`, `x` and `y`.
    explained: list[float]  # Each axis's share of the variance.


class Space:
    """Stores of different kinds share no space, so those of Hermes are then encoded as tracedecay would."""

    def __init__(self, stores: Sequence[MemoryStore], mask: Mask) -> None:
        self.stores, self._mask = stores, mask
        filled = [store for store in stores if store.facts]
        self._facts = [fact for store in filled for fact in store.facts]
        names = [store.name for store in filled for _ in store.facts]
        self._keys = pl.DataFrame(
            [names, [fact.fact_id for fact in self._facts]],
            dict.fromkeys(["store", "fact_id"], pl.String),
            orient="col",
        )
        shapes = {(store.kind, store.vectors.shape[1]) for store in filled}
        self._kind: Kind = filled[0].kind if len(shapes) == 1 else "real"
        parts = [store.vectors if store.kind == self._kind else _as_real(store) for store in filled]
        parts = parts or [np.empty((0, hrr.DIMENSIONS["real"]))]
        self._matrix = parts[0] if len(parts) == 1 else np.concatenate(parts, dtype=np.float32)

    @cached_property
    def map(self) -> Map:
        points, explained = project(self._matrix, 2, self._kind)
        return Map(self._keys.with_columns(x=points[:, 0], y=points[:, 1]), explained.tolist())

    def nearest(self, text_or_id: str, count: int) -> pl.DataFrame:
        own = (self._keys["fact_id"] == text_or_id).arg_true().to_numpy()
        if len(own) > 1:
            raise UsageError(f"Several stores have a fact {text_or_id}. Say which.")
        query = self._matrix[own[0]] if len(own) else encoded(text_or_id, [], self._kind, self._matrix.shape[1])
        unit = vectors.features(query[None], self._kind)[0]
        scores = self._features @ unit.astype(self._features.dtype)
        best = np.argsort(-scores, kind="stable")[: count + 1]
        best = best[~np.isin(best, own)][:count]
        shown = pl.Series(self._mask([self._facts[index].content for index in best]), dtype=pl.String)
        return self._keys[best].with_columns(content=shown, similarity=scores[best].astype(np.float64))

    @cached_property
    def _features(self) -> Array:
        return vectors.features(self._matrix, self._kind)


def _as_real(store: MemoryStore) -> Array:
    matrix = np.empty((len(store.facts), hrr.DIMENSIONS["real"]), np.float32)
    for row, fact in zip(matrix, store.facts, strict=True):
        row[:] = hrr.tracedecay_vector(fact.content, fact.entity_names)
    return matrix
