"""The semantic index: keep it in line with the archive, and find what is nearest."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xxhash

from workbench.archive.catalog import Catalog
from workbench.caches import fingerprint
from workbench.errors import WorkbenchError
from workbench.masking import mask_sql, masked
from workbench.models.embedders import Embedder, Vectors
from workbench.search.index import Session
from workbench.search.results import Bounds, Found
from workbench.search.semantic import passages
from workbench.search.semantic.matrix import Matrix
from workbench.search.semantic.store import Passage, PassageStore, as_bytes, unpacked
from workbench.sqltext import filled, query_file

if TYPE_CHECKING:
    from workbench.tables.database import Database

Progress = Callable[[float], None]  # Takes the share that is done.

_SESSIONS_AT_ONCE = 200
_SAVED_AT_ONCE = 512
_MOST_DRIFT = 0.25  # A cosine of 0.97. Servers are not exact.


class Updated(NamedTuple):
    model: str
    embedded: int
    passages: int
    pending_sessions: int


class SemanticIndex:
    def __init__(self, catalog: Catalog, embedder: Embedder) -> None:
        self.embedder, self.store = embedder, PassageStore(catalog, embedder)
        self.matrix = Matrix(catalog, self.store)

    def outdated(self, sessions: Mapping[str, Session]) -> dict[str, str | None]:
        """The version that each should have, or None if it is gone."""
        rules = fingerprint(mask_sql("text"), passages.CHARACTERS, passages.OVERLAP, passages.MIN_CHARACTERS)[:8]
        wanted, held = {name: f"{rules} {one.version}" for name, one in sessions.items()}, self.store.versions()
        return {name: wanted.get(name) for name in sorted({name for name, _ in wanted.items() ^ held.items()})}

    def update(
        self, outdated: dict[str, str | None], database: "Database", most: float = float("inf"),
        progress: Progress = lambda _: None,
    ) -> Updated:  # fmt: skip
        """It stops before the sessions that would take it past `most` new passages. The caller holds the lock."""
        names, embedded, done = list(outdated), 0, 0
        while some := names[done : done + _SESSIONS_AT_ONCE]:
            mark = self.store.file.mark()
            wanted, held = _passages_in(database, some), self.store.passages(some)
            if (most := most - len(new := [one for one in wanted if one not in held])) < 0:
                break
            for start in range(0, len(new), _SAVED_AT_ONCE):
                progress((done + len(some) * start / len(new)) / len(names))
                embedded += self._add(mark, {one: wanted[one] for one in new[start : start + _SAVED_AT_ONCE]})
            gone = (number for one, number in held.items() if one not in wanted)
            self.store.finish(mark, {name: outdated[name] for name in some}, gone)
            done += len(some)
        self.matrix.refresh()
        return Updated(self.embedder.name, embedded, self.store.count(), len(names) - done)

    def nearest(self, text: str, bounds: Bounds, count: int) -> list[Found]:
        """Texts, each with its best passage."""
        (vector,) = self._embed([masked(text)[: passages.CHARACTERS]])
        best: dict[int, Found] = {}
        for found in self.store.found(self.matrix.nearest(vector, self.store.ids_within(bounds), 2 * count)):
            best.setdefault(found.key, found)
        return list(best.values())[:count]

    def alike(self, session_id: str, sessions: Mapping[str, Session]) -> list[tuple[str, float]]:
        """Other sessions, each taken with its subagents, by the cosine between their mean passages."""
        families = defaultdict(list)
        for name, centre in self.store.centres().items():
            if name in sessions:
                families[sessions[name].root_session_id].append(centre)
        if (own := sessions[session_id].root_session_id if session_id in sessions else session_id) not in families:
            return []
        centres = np.array([unpacked(some).mean(axis=0) for some in families.values()])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-9)
        scores = dict(zip(families, (centres @ centres[list(families).index(own)]).tolist(), strict=True))
        return sorted(((name, score) for name, score in scores.items() if name != own), key=lambda one: -one[1])

    def _add(self, mark: int, texts: dict[Passage, str]) -> int:
        """A text that any passage has had is not embedded again."""
        vectors = self.store.vectors_of({one.digest for one in texts})
        missing = {one.digest: text for one, text in texts.items() if one.digest not in vectors}
        vectors |= zip(missing, map(as_bytes, self._embed(list(missing.values()))), strict=True)
        self.store.add(mark, [(one, vectors[one.digest], text) for one, text in texts.items()])
        return len(missing)

    def _embed(self, texts: list[str]) -> Vectors:
        """A passage that is here goes along, to show that the model is still the same."""
        if not (texts and self.embedder.may_change and (sample := self.store.sample())):
            return self.embedder.embed(texts)
        vectors, (before,) = self.embedder.embed([*texts, sample[0]]), unpacked([sample[1]])
        if len(before) != len(vectors[-1]) or np.linalg.norm(before - vectors[-1]) > _MOST_DRIFT:
            advice = "Run `workbench embed --rebuild`."
            raise WorkbenchError(f"{self.embedder.name} is no longer the model that made the index. {advice}")
        return vectors[:-1]


def _passages_in(database: "Database", sessions: list[str]) -> dict[Passage, str]:
    query = query_file("reports/texts_to_embed").replace("{searchable}", query_file("reports/searchable"))
    rows = database.internal(filled(query, sessions=sessions)).fetchall()
    return {
        Passage(*place, xxhash.xxh3_64_hexdigest(passage.encode())): passage  # type: ignore[call-arg]
        for *place, text in rows
        for passage in passages.passages_of(text or "")
    }
