"""`History.memory`: all the memory stores that were found."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from workbench.caches import fingerprint
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.ledger import Ledger
from workbench.masking import mask_sql
from workbench.memory.curation import Curator, refusal_of
from workbench.memory.operations import Operation, Outcome
from workbench.memory.paraphrases import THRESHOLD, Paraphrases
from workbench.memory.patches import discard_outdated
from workbench.memory.planner import make_plan
from workbench.memory.plans import FactId, Match, Plan
from workbench.memory.similarities import Similar, similar_facts
from workbench.memory.stores import MemoryStore
from workbench.models.models import Models
from workbench.readers.sqlite import database_stamp
from workbench.tables.attachments import Attachments
from workbench.tables.engine import duckdb

if TYPE_CHECKING:
    import polars as pl

    from workbench.memory.space import Map, Space


class Memories:
    """Whatever text these give back is masked. `store` is a name in `facts.store` or a path; without it, all count."""

    def __init__(
        self,
        attachments: Attachments,
        folder: Path,
        snapshots: Sequence[Path],
        ledger: Ledger,
        models: Models,
        warn: Callable[[str], None],
    ) -> None:
        self._attachments, self._folder, self._warn = attachments, folder, warn
        self._curator = Curator(folder, snapshots, self.mask, ledger, warn)
        self._paraphrases = Paraphrases(models, self.mask)
        self.plan_file = self._curator.plan_file
        self._loaded: dict[str, tuple[tuple[str, bool], MemoryStore]] = {}
        self._spaces: dict[str | None, Space] = {}

    def similar(
        self, threshold: float = 0.85, store: str | None = None, *, stored_only: bool = False, limit: int | None = None
    ) -> Similar:
        """The pairs of facts within a store whose vectors are at least this similar, most similar first."""
        stores = self.stores(store, with_vectors=True)
        return similar_facts(stores, threshold, self.mask, stored_only=stored_only, limit=limit)

    def map(self, store: str | None = None) -> "Map":
        """Each fact's place on the two leading axes of a PCA of the vectors."""
        return self._space(store).map

    def nearest(self, text_or_id: FactId, store: str | None = None, count: int = 10) -> "pl.DataFrame":
        """The facts that are most like a text, or like the fact with that id, with their `similarity`."""
        return self._space(store).nearest(str(text_or_id), count)

    def plan(self, store: str | None = None, *, save: bool = True) -> Plan:
        """What could be deleted safely, and what to review. It changes no store."""
        plan = make_plan(self.stores(store, with_vectors=True), self.mask)
        if save:
            plan.save(self.plan_file)
        return plan

    def paraphrases(self, threshold: float = THRESHOLD, store: str | None = None) -> list[Match]:
        """The pairs that an embedding model finds alike, and a plan does not, as they share too few words."""
        return self._paraphrases.among(self.stores(store, with_vectors=True), threshold)

    def suggest_merge(self, match: Match) -> str | None:
        """One text for both, or None if the extraction model finds that they differ. It changes nothing."""
        return self._paraphrases.merged(match)

    def saved_plan(self, path: str | Path | None = None) -> Plan:
        return Plan.load(Path(path).expanduser() if path else self.plan_file)

    def apply(self, plan: Plan) -> list[Outcome]:
        """Delete, for good, exactly what a plan lists. If any of its facts has changed, nothing is done."""
        operations: defaultdict[str, list[Operation]] = defaultdict(list)
        for action in plan.actions:
            gone, kept = str(action.fact_id), str(action.duplicate_of)
            digests = {gone: action.digest, kept: action.kept_digest}
            operations[action.path].append(Operation("delete", [gone], kept, None, digests))
        stores = {path: self._store_at(path) for path in operations}
        for path, listed in operations.items():
            facts = {fact.fact_id: fact for fact in stores[path].facts}
            try:
                for operation in listed:
                    operation.check(facts)
            except WorkbenchError as error:
                cause = f"In {path}, {error}. Plan again."
                raise WorkbenchError(f"The plan is refused, and nothing was changed. {cause}") from None
        batches = (self._curator.carry_out(stores[path], listed, is_plan=True) for path, listed in operations.items())
        return [outcome for batch in batches for outcome in batch]

    def delete(self, fact_ids: FactId | Iterable[FactId], store: str | None = None) -> list[Outcome]:
        """Delete facts for good, and erase their text from the store's files."""
        return self.perform([Operation("delete", [key]) for key in _keys(fact_ids)], store)

    def merge(
        self, kept_id: FactId, fact_ids: FactId | Iterable[FactId], content: str | None = None, store: str | None = None
    ) -> list[Outcome]:
        """Delete facts for good, after giving their tags, entities and relations, and any new text, to another."""
        return self.perform([Operation("merge", _keys(fact_ids), str(kept_id), content)], store)

    def perform(self, operations: list[Operation], store: str | None = None) -> list[Outcome]:
        return self._curator.carry_out(self.one_store(store), operations, is_plan=False)

    def refusals(self, store: str | None = None) -> dict[str, str]:
        """The stores that cannot be changed, each with the reason."""
        return {one.name: reason for one in self.stores(store) if (reason := refusal_of(one))}

    def activity(self) -> list[Outcome]:
        """What was done to these stores through Workbench, newest first."""
        names = self._attachments.memory_stores()
        return [outcome for outcome in self._curator.activity() if outcome.store in names]

    def key(self) -> str:
        """Changes when any store may have."""
        return fingerprint([(path, database_stamp(path)) for _, path in self._attachments.memory_stores().values()])

    def stores(self, store: str | None = None, *, with_vectors: bool = False) -> list[MemoryStore]:
        """Unmasked. Each is read again only once it has changed."""
        found = self._attachments.memory_stores()
        if store:
            path = str(Path(store).expanduser().resolve())
            if not (chosen := {name: one for name, one in found.items() if store == name or path == one[1]}):
                raise UsageError(f'There is no memory store "{store}". {suggestion(store, found, "Found")}')
            found = chosen
        discard_outdated(self._folder)
        loaded, failures = [], []
        for name, (reader, path) in found.items():
            stamp = database_stamp(path)
            if name not in self._loaded or self._loaded[name][0] not in ((stamp, True), (stamp, with_vectors)):
                self._loaded.pop(name, None)
                self._spaces.clear()
                try:
                    fresh = MemoryStore.load(name, path, reader, with_vectors=with_vectors)
                except WorkbenchError as error:
                    failures.append(error)
                    continue
                self._loaded[name] = (stamp, with_vectors), fresh
            loaded.append(self._loaded[name][1])
        if failures and not loaded:
            raise failures[0]
        for failure in failures:
            self._warn(str(failure))
        return loaded

    def one_store(self, store: str | None, option: str = "`store`") -> MemoryStore:
        # One that cannot be read now may be the one that was meant.
        if not store and len(names := self._attachments.memory_stores()) > 1:
            raise UsageError(f"Say which memory store, with {option}: {', '.join(names)}.")
        if not (found := self.stores(store)):
            raise UsageError("No memory store was found.")
        return found[0]

    def mask(self, texts: list[str]) -> list[str]:
        if not texts:
            return []
        self._connection.register("texts", pa.table({"text": texts}))
        return [text for (text,) in self._connection.execute("select mask(text) from texts").fetchall()]

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect().execute(f"create macro mask(text) as {mask_sql('text')}")

    def _space(self, store: str | None) -> "Space":
        from workbench.memory.space import Space

        stores, held = self.stores(store, with_vectors=True), self._spaces.get(store)
        if not held or len(held.stores) != len(stores):
            held = self._spaces[store] = Space(stores, self.mask)
        return held

    def _store_at(self, path: str) -> MemoryStore:
        name, reader = self._attachments.memory_store_at(path)
        return MemoryStore.load(name, path, reader, with_vectors=False)


def _keys(fact_ids: FactId | Iterable[FactId]) -> list[str]:
    """The id "12" is one fact, and not the facts 1 and 2."""
    return [str(fact_ids)] if isinstance(fact_ids, int | str) else list(map(str, fact_ids))
