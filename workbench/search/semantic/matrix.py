"""All of a store's vectors in one flat file, which is a cache. One product with it compares every passage."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from workbench.archive.catalog import Catalog
from workbench.caches import Cache, stamp_of
from workbench.files import private_file
from workbench.models.embedders import Vectors
from workbench.search.semantic.store import PassageStore, unpacked

_BATCH_ROWS = 8192
_MOST_DEAD_ROWS = 100


class Matrix:
    def __init__(self, catalog: Catalog, store: PassageStore) -> None:
        self._catalog, self._store = catalog, store
        self._cache = Cache(catalog.folder / "cache", "vectors", ".f32")
        self._stamp, self._path, self._width = "", Path(), 0

    def nearest(self, vector: Vectors, among: list[int] | None, count: int) -> list[int]:
        """The ids of the passages, best first. A few may have been deleted."""
        with self._catalog.writing("vectors"):
            if not len(rows := self._rows()):
                return []
            ids, scores = np.array(rows["id"]), np.asarray(rows["vector"] @ vector)
            del rows  # Windows lets the next holder of the lock neither cut nor delete a mapped file.
        if among is not None:
            ids, scores = ids[(is_wanted := np.isin(ids, among))], scores[is_wanted]
        count += _MOST_DEAD_ROWS
        best = np.argpartition(-scores, count)[:count] if count < len(ids) else np.arange(len(ids))
        nearest: list[int] = ids[best[np.lexsort((ids[best], -scores[best]))]].tolist()
        return nearest

    def refresh(self) -> None:
        with self._catalog.writing("vectors"):
            self._rows()

    def _rows(self) -> NDArray[np.void]:
        if self._stamp != (stamp := stamp_of(self._store.file.path)) or not self._path.is_file():
            self._catch_up()
            self._stamp = stamp
        return self._mapped()

    def _mapped(self) -> NDArray[np.void]:
        layout = self._layout()
        count = self._path.stat().st_size // layout.itemsize
        return np.memmap(self._path, layout, "r", shape=count) if count else np.empty(0, layout)

    def _layout(self) -> np.dtype[np.void]:
        return np.dtype([("id", "<i8"), ("vector", "<f4", (self._width,))])

    def _catch_up(self) -> None:
        """Ids only grow, so new passages are added at the end."""
        with self._store.file.transaction() as database:
            database.execute("begin")
            about = "select name, coalesce((select length(vector) / 2 from passages limit 1), 1) from generation"
            generation, self._width = database.execute(about).fetchone()
            self._path = private_file(self._cache.path(f"{generation}-{self._width}"))
            for other in set(self._cache.paths()) - {self._path}:
                other.unlink()
            held = len(rows := self._mapped())
            last = int(rows["id"][-1]) if held else 0
            del rows
            counts = "select (select count(*) from passages) - (select count(*) from passages where id > ?)"
            if not 0 <= held - database.execute(counts, [last]).fetchone()[0] <= _MOST_DEAD_ROWS:
                held = last = 0
            new = database.execute("select id, vector from passages where id > ? order by id", [last])
            with self._path.open("ab") as file:
                file.truncate(held * self._layout().itemsize)
                while batch := new.fetchmany(_BATCH_ROWS):
                    packed = np.empty(len(batch), self._layout())
                    packed["id"], packed["vector"] = [one[0] for one in batch], unpacked([one[1] for one in batch])
                    file.write(packed.data)
