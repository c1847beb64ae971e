"""Change a store of tracedecay or Hermes as its owner would. No other code writes to another tool's file."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from workbench.errors import WorkbenchError
from workbench.memory import hrr
from workbench.memory.hrr import Kind
from workbench.memory.stores import encoded, usual_vector
from workbench.readers.sqlite import Database
from workbench.state import address_of
from workbench.stores.facts import SEPARATOR, Fact, entities_in

WRITABLE_VERSIONS = range(14, 19)
_LOCK_WAIT_SECONDS = 10


class Writer:
    """Works within one transaction."""

    facts: str
    links: str
    entities: str
    kind: Kind

    def __init__(self, database: Database) -> None:
        self.database, self.execute = database, database.connection.execute
        self.categories: set[str | None] = set()

    def refusal(self) -> str | None:
        """Why this generation of the store cannot be written safely."""
        return None

    def delete(self, fact: Fact, kept: Fact | None, *, is_erased: bool) -> None:
        self._unlink(fact, is_erased=is_erased)
        self.execute(f"delete from {self.facts} where fact_id = ?", (fact.fact_id,))
        self.categories.add(fact.category)

    def absorb(self, kept: Fact, others: list[Fact], content: str | None) -> Fact:
        """Give a fact the tags and entities of others, and perhaps a new text. Returns it as it now is."""
        facts, text = [kept, *others], content or kept.content
        tags = list(dict.fromkeys(tag for fact in facts for tag in fact.tag_names))
        # A name that was taken from a text goes with that text, as it may be a secret.
        names = [
            name
            for fact in facts
            for name in fact.entity_names
            if name.casefold() in text.casefold() or name.casefold() not in fact.content.casefold()
        ]
        self._unlink(kept, but=names, is_erased=True)
        for name in [*names, *entities_in(content or "")]:
            link = (kept.fact_id, self._entity_id(name))
            self.execute(f"insert or ignore into {self.links} (fact_id, entity_id) values (?, ?)", link)
        query = f"select name from {self.entities} join {self.links} using (entity_id) where fact_id = ?"
        linked = [name for (name,) in self.execute(query, (kept.fact_id,))]
        width, is_single = self._vector_form
        vector = hrr.to_blob(encoded(text, linked, self.kind, width), self.kind, is_single=is_single)
        self._update(kept, text, tags, vector)
        self.categories.add(kept.category)
        return replace(
            kept, content=text, tags=",".join(tags), tags_json=json.dumps(tags), entities=SEPARATOR.join(linked)
        )

    def finish(self, summary: dict[str, object]) -> None:
        """Bring the banks in line."""
        raise NotImplementedError

    def rebuild_index(self) -> None:
        """A delete leaves the fact's words in the full-text index."""
        if self.database.rows("select 1 from sqlite_master where name = :name", name=(index := f"{self.facts}_fts")):
            self.execute(f"insert into {index} ({index}) values ('rebuild')")

    def _unlink(self, fact: Fact, but: Collection[str] = (), *, is_erased: bool) -> None:
        query = (
            f"select entity_id, name from {self.links} left join {self.entities} using (entity_id) where fact_id = ?"
        )
        for entity_id, name in self.execute(query, (fact.fact_id,)).fetchall():
            if name in but:
                continue
            self.execute(f"delete from {self.links} where fact_id = ? and entity_id = ?", (fact.fact_id, entity_id))
            if is_erased:  # An entity's name is a piece of the text.
                is_unused = f"not exists (select 1 from {self.links} where entity_id = ?1)"
                self.execute(f"delete from {self.entities} where entity_id = ?1 and {is_unused}", (entity_id,))

    def _entity_id(self, name: str) -> int:
        raise NotImplementedError

    def _update(self, fact: Fact, content: str, tags: list[str], vector: bytes) -> None:
        raise NotImplementedError

    @cached_property
    def _vector_form(self) -> tuple[int, bool]:
        """The length and precision that most of the store's vectors have."""
        if (
            vector := usual_vector(self.database, f"select hrr_vector as vector from {self.facts}", self.kind)
        ) is not None:
            return len(vector), vector.itemsize == 4
        return hrr.DIMENSIONS[self.kind], "hrr_precision" in self.database.tables[self.facts]


class Tracedecay(Writer):
    facts, links, entities, kind = "memory_facts", "memory_fact_entities", "memory_entities", "real"

    def refusal(self) -> str | None:
        ((version,),) = self.database.rows("pragma user_version")
        if version not in WRITABLE_VERSIONS or any(name.startswith("memory_v2_") for name in self.database.tables):
            return f"this generation of tracedecay's store (user_version {version}) cannot be written safely"
        return None

    def delete(self, fact: Fact, kept: Fact | None, *, is_erased: bool) -> None:
        if kept and "memory_fact_relations" in self.database.tables:
            for end, other in (("source_fact_id", "target_fact_id"), ("target_fact_id", "source_fact_id")):
                moved = (
                    f"update or ignore memory_fact_relations set {end} = :kept where {end} = :gone and {other} != :kept"
                )
                self.database.rows(moved, kept=int(kept.fact_id), gone=int(fact.fact_id))
        super().delete(fact, kept, is_erased=is_erased)
        self._log("remove", fact, category=fact.category, content_hash=sha256(fact.content.encode()).hexdigest())

    def finish(self, summary: dict[str, object]) -> None:
        """tracedecay rebuilds a bank that is marked dirty when it next needs it."""
        for bank in ["all", *sorted(filter(None, self.categories))]:
            self.execute(
                "insert into memory_bank_dirty (bank_name, updated_at) values (?1, ?2) "
                "on conflict (bank_name) do update set updated_at = max(?2, updated_at + 1)",
                (bank, int(time.time())),
            )
        self._log("curate_apply", None, **summary)

    def _entity_id(self, name: str) -> int:
        normal, now = name.encode().lower().decode(), int(time.time())
        known = self.execute("select entity_id from memory_entities where normalized_name = ?", (normal,)).fetchone()
        insert = "insert into memory_entities (name, normalized_name, created_at) values (?, ?, ?)"
        return int(known[0] if known else self.execute(insert, (name, normal, now)).lastrowid or 0)

    def _update(self, fact: Fact, content: str, tags: list[str], vector: bytes) -> None:
        self.execute(
            "update memory_facts set content = ?, tags = ?, hrr_vector = ?, updated_at = ? where fact_id = ?",
            (
                content,
                json.dumps(tags, ensure_ascii=False, separators=(",", ":")),
                vector,
                int(time.time()),
                fact.fact_id,
            ),
        )
        if "hrr_precision" in self.database.tables[self.facts]:
            precision = "f32" if len(vector) == 8 + 4 * hrr.DIMENSIONS["real"] else "f64"
            self.execute("update memory_facts set hrr_precision = ? where fact_id = ?", (precision, fact.fact_id))
        self._log("update", fact, category=fact.category, content_changed=content != fact.content)

    def _log(self, op: str, fact: Fact | None, **detail: object) -> None:
        row = (
            int(time.time()),
            op,
            fact and int(fact.fact_id),
            json.dumps(detail, sort_keys=True, separators=(",", ":")),
        )
        self.execute("insert into memory_oplog (ts, op, fact_id, detail_json) values (?, ?, ?, ?)", row)


class Hermes(Writer):
    facts, links, entities, kind = "facts", "fact_entities", "entities", "phase"

    def finish(self, summary: dict[str, object]) -> None:
        """Hermes has no mark for a stale bank, so they are rebuilt now."""
        width, is_single = self._vector_form
        for category in self.categories - {None}:
            total, count = np.zeros(width, complex), 0
            for (blob,) in self.execute("select hrr_vector from facts where category is ?", (category,)):
                if (vector := hrr.from_blob(blob, "phase")) is not None and len(vector) == width:
                    total, count = total + np.exp(1j * vector), count + 1
            name = f"cat:{category}"
            if not count:
                self.execute("delete from memory_banks where bank_name = ?", (name,))
                continue
            self.execute(
                "insert into memory_banks (bank_name, vector, dim, fact_count, updated_at) "
                "values (?1, ?2, ?3, ?4, current_timestamp) on conflict (bank_name) do update "
                "set vector = ?2, dim = ?3, fact_count = ?4, updated_at = current_timestamp",
                (name, hrr.to_blob(np.angle(total) % hrr.TURN, "phase", is_single=is_single), width, count),
            )

    def _entity_id(self, name: str) -> int:
        known = self.execute("select entity_id from entities where name = ? collate nocase", (name,)).fetchone()
        return int(
            known[0] if known else self.execute("insert into entities (name) values (?)", (name,)).lastrowid or 0
        )

    def _update(self, fact: Fact, content: str, tags: list[str], vector: bytes) -> None:
        self.execute(
            "update facts set content = ?, tags = ?, hrr_vector = ?, updated_at = current_timestamp where fact_id = ?",
            (content, ",".join(tags), vector, fact.fact_id),
        )


WRITERS: dict[str, type[Writer]] = {"tracedecay-memory": Tracedecay, "hermes-memory": Hermes}


@contextmanager
def writing(path: str, kind: str) -> Iterator[Writer]:
    """All that is done within the block is committed together, or none of it."""
    with _connection(path) as connection:
        connection.execute("begin immediate")
        yield WRITERS[kind](Database(path, connection))
        connection.execute("commit")
    if kind == "tracedecay-memory":  # tracedecay's own saved preview quotes the facts, and is out of date now.
        with suppress(OSError):
            (Path(path).parent / "dashboard/curation_preview.json").unlink()


def erase(path: str) -> bool:
    """Remove what deleted facts have left in free pages and in the log. Says whether that is whole.

    VACUUM keeps the row ids of a table that has an index, and so those by which `nodes_fts` knows `nodes`.
    """
    with suppress(WorkbenchError), _connection(path) as connection:
        connection.execute("vacuum")
        return not connection.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
    return False


@contextmanager
def _connection(path: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(
            sqlite3.connect(
                address_of(Path(path), "mode=rw"), timeout=_LOCK_WAIT_SECONDS, isolation_level=None, uri=True
            )
        ) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            connection.execute("pragma foreign_keys = on")
            connection.execute("pragma secure_delete = on")
            yield connection
    except sqlite3.Error as error:
        raise WorkbenchError(f"{path} cannot be written: {error}") from None
