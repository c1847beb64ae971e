"""`History.meaning`: build the semantic index, and keep it fresh for searches."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from workbench.archive.catalog import Catalog
from workbench.errors import WorkbenchError
from workbench.formatting import counted
from workbench.models.models import Models
from workbench.search.semantic import is_built
from workbench.search.semantic.index import Progress, SemanticIndex, Updated
from workbench.search.semantic.store import PassageStore
from workbench.sessions.names import resolve

if TYPE_CHECKING:
    from workbench.search.searcher import Searcher
    from workbench.tables.database import Database

# A search first embeds what is new, if there is no more than this.
_FEW_SESSIONS, _FEW_PASSAGES = 20, 200


class _Busy(Exception):
    pass


class Meaning:
    def __init__(
        self, catalog: Catalog, models: Models, searcher: "Searcher", database: Callable[[], "Database"], *,
        is_disposable: bool,
    ) -> None:  # fmt: skip
        self._catalog, self._models, self._searcher, self._database = catalog, models, searcher, database
        self._is_disposable = is_disposable
        self._index: SemanticIndex | None = None
        self._fresh_for = ""

    def build(self, *, rebuild: bool = False, progress: Progress = lambda _: None) -> Updated:
        """Embed what is new, with the local model if no other is set, which is fetched if need be.

        It can be stopped at any time, and goes on from there. Another model's index is deleted once this is whole.
        """
        embedder = self._models.fetch_embedder()
        with self._catalog.writing("semantic"):
            if rebuild:
                embedder.embed(["Nothing is deleted unless the model answers."])
                PassageStore.delete_all(self._catalog)
            index = self._index = SemanticIndex(self._catalog, embedder)
            updated = index.update(index.outdated(self._searcher.sessions()), self._database(), progress=progress)
            PassageStore.delete_all(self._catalog, but=index.store)
        return updated

    def delete(self) -> None:
        with self._catalog.writing("semantic"), self._catalog.writing("vectors"):
            PassageStore.delete_all(self._catalog)
            for path in self._catalog.folder.glob("cache/vectors-*"):
                path.unlink()

    def fresh(self, *, is_patient: bool = False) -> tuple[SemanticIndex, str]:
        """The index, and what to say if it is behind."""
        index = self._opened()
        sessions, pending = self._searcher.sessions(), 0
        if self._fresh_for != self._searcher.key and (outdated := index.outdated(sessions)):
            pending = self._catch_up(index, outdated, is_patient=is_patient or self._is_disposable)
        self._fresh_for = "" if pending else self._searcher.key
        behind = f"The newest text of {counted(pending, 'session')} is not embedded yet. `workbench embed` adds it."
        return index, behind * bool(pending)

    def alike(self, session: str, count: int = 10, *, is_fresh: bool = True) -> list[dict[str, object]]:
        """The sessions that are most like one, each with its `similarity`. Unless `is_fresh`, it reads nothing new."""
        index, known = self.fresh()[0] if is_fresh else self._opened(), self._searcher.sessions(is_fresh=is_fresh)
        # A session whose only text is its subagents' is described by one of those.
        named = {one.root_session_id: one for one in known.values()} | dict(known)
        return [
            {
                "session_id": name,
                "title": named[name].title,
                "project": named[name].project,
                "similarity": round(score, 3),
            }
            for name, score in index.alike(resolve(session, set(named)), known)[:count]
        ]

    def _opened(self) -> SemanticIndex:
        if not (self._is_disposable or is_built(self._catalog)):
            raise WorkbenchError("Search by meaning needs its index. `workbench embed` builds it.")
        embedder = self._models.embedder()
        if not (exists := PassageStore.exists(self._catalog, embedder)) and not self._is_disposable:
            raise WorkbenchError(f"The index is of another model than {embedder.name}. Run `workbench embed`.")
        if not (exists and self._index and self._index.embedder is embedder):
            self._index, self._fresh_for = SemanticIndex(self._catalog, embedder), ""
        return self._index

    def _catch_up(self, index: SemanticIndex, outdated: dict[str, str | None], *, is_patient: bool) -> int:
        if not is_patient and len(outdated) > _FEW_SESSIONS:
            return len(outdated)
        try:
            with self._catalog.writing("semantic", _give_up):
                most = float("inf") if is_patient else _FEW_PASSAGES
                return index.update(outdated, self._database(), most).pending_sessions
        except _Busy:
            return len(outdated)


def _give_up() -> NoReturn:
    raise _Busy
