"""One store's graph, held as arrays so that a step takes time by its answer and not by the graph."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workbench.errors import UsageError

Indices = NDArray[Any]


class CodeGraph:
    """`symbols` has a row for each symbol, with its `degree`. Methods take a symbol's id, or its one name."""

    def __init__(self, symbols: pl.DataFrame, edges: pl.DataFrame) -> None:
        self._places = dict(zip(symbols["symbol_id"].to_list(), range(symbols.height), strict=True))
        self._edges = edges
        sources, targets = edges["source"].to_numpy(), edges["target"].to_numpy()
        # Each edge is listed at both of its ends, and a symbol's entries lie together.
        ends = np.concatenate([sources, targets])
        self._entries = np.argsort(ends, kind="stable")
        self._others = np.concatenate([targets, sources])[self._entries]
        degrees = np.bincount(ends, minlength=symbols.height)
        self._starts = np.concatenate([[0], np.cumsum(degrees)])
        self.symbols = symbols.with_columns(degree=degrees)

    def index_of(self, symbol: str) -> int:
        if symbol in self._places:
            return self._places[symbol]
        for column in ("qualified_name", "name"):
            if len(found := self.symbols[column].eq(symbol).arg_true()) == 1:
                return int(found[0])
            if len(found):
                raise UsageError(f'{len(found)} symbols are named "{symbol}". Give a qualified name or an id.')
        raise UsageError(f'There is no symbol "{symbol}".')

    def id_of(self, symbol: str) -> str | None:
        """None unless it names exactly one symbol."""
        with suppress(UsageError):
            return str(self.symbols["symbol_id"][self.index_of(symbol)])
        return None

    def neighbours(self, symbol: str) -> pl.DataFrame:
        """One row for each edge at a symbol: the symbol at its other end, its `edge` kind, `line` and `direction`."""
        index = self.index_of(symbol)
        span = slice(self._starts[index], self._starts[index + 1])
        entries, count = self._entries[span], max(self._edges.height, 1)
        edges = self._edges[entries % count].select(edge="kind", line="line")
        return (
            self.symbols[self._others[span]]
            .hstack(edges)
            .with_columns(direction=pl.Series(np.where(entries < count, "out", "in"), dtype=pl.String))
        )

    def callers(self, symbol: str) -> pl.DataFrame:
        """One row for each call site."""
        return self.neighbours(symbol).filter(edge="calls", direction="in")

    def callees(self, symbol: str) -> pl.DataFrame:
        return self.neighbours(symbol).filter(edge="calls", direction="out")

    def path(self, start: str, end: str) -> pl.DataFrame | None:
        """The symbols on a shortest path, over edges of any kind in either direction. None if there is none."""
        ends = self.index_of(start), self.index_of(end)
        # Search from both ends, always on the side that has less to look at.
        parents, frontiers = np.full((2, self.symbols.height), -1), [np.array([index]) for index in ends]
        parents[0, ends[0]], parents[1, ends[1]] = ends
        meeting = ends[0] if ends[0] == ends[1] else None
        while meeting is None:
            side = int(np.argmin([(self._starts[one + 1] - self._starts[one]).sum() for one in frontiers]))
            origins, reached = self._step(frontiers[side])
            is_new = parents[side, reached] < 0
            parents[side, reached[is_new]] = origins[is_new]
            frontiers[side] = np.unique(reached[is_new])
            if not len(frontiers[side]):
                return None
            if len(met := frontiers[side][parents[1 - side, frontiers[side]] >= 0]):
                meeting = int(met[0])
        halves = [[meeting], [meeting]]
        for side, half in enumerate(halves):
            while half[-1] != ends[side]:
                half.append(int(parents[side, half[-1]]))
        return self.symbols[halves[0][::-1] + halves[1][1:]]

    def around(self, symbols: Iterable[str], limit: int, allowed: Indices | None = None) -> Indices:
        """These symbols, each with a share of its best-connected neighbours. With none, the hubs."""
        seeds = list(dict.fromkeys(map(self.index_of, symbols)))
        degrees = np.diff(self._starts)
        chosen = dict.fromkeys(seeds)
        pools = [np.unique(self._step(np.array([seed]))[1]) for seed in seeds] or [np.arange(len(degrees))]
        for done, pool in enumerate(pools):
            pool = pool[~np.isin(pool, list(chosen)) & (True if allowed is None else allowed[pool])]
            share = max(limit - len(chosen), 0) // (len(pools) - done)
            chosen |= dict.fromkeys(pool[np.argsort(-degrees[pool], kind="stable")[:share]].tolist())
        return np.array(list(chosen), np.intp)

    def edges_among(self, indices: Indices) -> list[tuple[int, int]]:
        """Each linked pair once, from source to target, by their places in `indices`."""
        places = np.full(self.symbols.height, -1)
        places[indices] = range(len(indices))
        origins, reached = self._step(indices, is_outward=True)
        inside = (places[reached] >= 0) & (origins != reached)
        return sorted(set(zip(places[origins[inside]].tolist(), places[reached[inside]].tolist(), strict=True)))

    def links_among(self, indices: Indices) -> pl.DataFrame:
        """One row for each `source`, `target` and `kind` of edge between these symbols, with its first `line`."""
        inside = self._edges.filter(pl.col("source").is_in(indices.tolist()), pl.col("target").is_in(indices.tolist()))
        links = inside.group_by("source", "target", "kind").agg(pl.col("line").min()).sort("kind", "source", "target")
        return links.with_columns(
            self.symbols["symbol_id"].gather(links[end]).alias(end) for end in ("source", "target")
        )

    def _step(self, frontier: Indices, *, is_outward: bool = False) -> tuple[Indices, Indices]:
        """For each edge at these symbols: that symbol, and the one at its other end."""
        counts = self._starts[frontier + 1] - self._starts[frontier]
        slots = np.repeat(self._starts[frontier] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        kept = self._entries[slots] < self._edges.height if is_outward else slice(None)
        return np.repeat(frontier, counts)[kept], self._others[slots][kept]
