"""The facts of one store, unmasked, with their vectors."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from workbench.caches import fingerprint
from workbench.errors import WorkbenchError
from workbench.memory import hrr
from workbench.memory.hrr import Array, Kind
from workbench.memory.wording import content_words, words_of
from workbench.readers.contract import Position
from workbench.readers.databases import DatabaseReader
from workbench.readers.sqlite import Database, StoreError
from workbench.stores.facts import Fact
from workbench.stores.notes import NoteReader

_MAX_DOUBLE_BYTES = 2**27  # Past this, vectors are held in single precision.


@dataclass
class MemoryStore:
    """As of one moment."""

    name: str
    path: str
    reader: DatabaseReader | NoteReader
    facts: list[Fact] = field(default_factory=list)
    stored: Array = field(default_factory=lambda: np.empty((0, 0)))  # Zeros where `has_stored` is false.
    has_stored: Array = field(default_factory=lambda: np.empty(0, bool))

    @classmethod
    def load(cls, name: str, path: str, reader: DatabaseReader | NoteReader, *, with_vectors: bool) -> "MemoryStore":
        store = cls(name, path, reader)
        try:
            if isinstance(reader, NoteReader):
                store.facts = reader.facts(path, is_fresh=True)
            else:
                with reader.opened(path) as database:
                    store.facts = facts_in(database, reader)
                    if with_vectors and (query := reader.query(database, "vectors")):
                        store._read_vectors(database, query)
        except (StoreError, OSError, ValueError) as error:
            raise WorkbenchError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
        return store

    @property
    def kind(self) -> Kind:
        return "phase" if self.reader.name == "hermes-memory" else "real"

    def other_lines(self) -> dict[int, str]:
        """The lines of a Markdown file that are in no fact, such as code and tables, by their numbers."""
        if self.reader.name != "markdown":
            return {}
        used = {line for fact in self.facts for line in range(fact.line or 0, (fact.end_line or 0) + 1)}
        lines = Path(self.path).read_text(encoding="utf-8-sig", errors="replace").split("\n")
        return {number: line for number, line in enumerate(lines, 1) if line and number not in used}

    @cached_property
    def words(self) -> list[list[str]]:
        return [words_of(fact.content) for fact in self.facts]

    @cached_property
    def bags(self) -> list[frozenset[str]]:
        return list(map(content_words, self.words))

    @cached_property
    def vectors(self) -> Array:
        """One for each fact. Those that the store lacks are encoded now."""
        if not len(self.has_stored):
            self._make_room(hrr.DIMENSIONS[self.kind])
        for index in np.flatnonzero(~self.has_stored):
            self.stored[index] = encoded(
                self.facts[index].content, self.facts[index].entity_names, self.kind, self.stored.shape[1]
            )
        return self.stored

    def _make_room(self, width: int) -> None:
        is_small = len(self.facts) * width * 8 <= _MAX_DOUBLE_BYTES
        self.stored = np.zeros((len(self.facts), width), np.float64 if is_small else np.float32)
        self.has_stored = np.zeros(len(self.facts), bool)

    def _read_vectors(self, database: Database, query: str) -> None:
        places = {fact.fact_id: index for index, fact in enumerate(self.facts)}
        # Only Hermes lets its users choose the length.
        usual = usual_vector(database, query, self.kind) if self.kind == "phase" else None
        self._make_room(hrr.DIMENSIONS[self.kind] if usual is None else len(usual))
        for fact_id, blob in database.connection.execute(query):
            if (vector := hrr.from_blob(blob, self.kind)) is None or (index := places.get(str(fact_id))) is None:
                continue
            if len(vector) == self.stored.shape[1]:
                self.stored[index], self.has_stored[index] = vector, True
        with np.errstate(all="ignore"):
            lengths = np.einsum("ij,ij->i", self.stored, self.stored)
        self.has_stored &= np.isfinite(lengths) & (lengths > 0)


def facts_in(database: Database, reader: DatabaseReader) -> list[Fact]:
    query = reader.query(database, "facts")
    return database.records(query, Fact, Position()) if query else []


def usual_vector(database: Database, query: str, kind: Kind) -> Array | None:
    """One of the most common size, from a query with a `vector` column."""
    sizes = f"select length(vector) from ({query}\n) where length(vector) > 8 group by 1 order by count(*) desc limit 1"
    rows = database.rows(f"select vector from ({query}\n) where length(vector) = ({sizes}) limit 1")
    return hrr.from_blob(rows[0][0], kind) if rows else None


def encoded(content: str, entities: list[str], kind: Kind, width: int) -> Array:
    return hrr.hermes_vector(content, entities, width) if kind == "phase" else hrr.tracedecay_vector(content, entities)


def digest_of(fact: Fact) -> str:
    """Changes with anything that a plan weighs, but for how often the fact was recalled."""
    place = fact.scope, fact.heading, fact.context, fact.is_anchor
    return fingerprint(
        fact.content, fact.category, fact.tags, fact.trust, fact.metadata, sorted(fact.entity_names), place
    )
