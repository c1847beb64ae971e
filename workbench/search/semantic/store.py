"""One model's passages and vectors. They are dear to make, so forgetting erases only those of its own sessions."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from workbench.archive.catalog import Catalog
from workbench.archive.quoting import QuotingFile, files_in, path_of
from workbench.models.embedders import Embedder, Vectors
from workbench.search.results import Bounds, Found

_SCHEMA = """
create table if not exists passages (
    id integer primary key autoincrement,
    session_id text not null,
    key integer not null,  -- Of its text, as in the index of words.
    message_id text,
    role text not null,
    second integer,
    digest text not null,
    vector blob not null,  -- In half precision.
    text text not null  -- Masked.
);
create index if not exists places on passages (session_id, role, second);
create index if not exists digests on passages (digest);
-- Those whose passages are all here.
create table if not exists sessions (session_id text primary key, version text not null, centre blob);
create table if not exists generation as select lower(hex(randomblob(8))) as name
"""
_FORGETTING = """
delete from passages where session_id = new.session_id; delete from sessions where session_id = new.session_id
"""
_AMONG = "in (select value from json_each(?))"


class Passage(NamedTuple):
    session_id: str
    key: int
    message_id: str | None
    role: str
    second: int | None
    digest: str


class PassageStore:
    def __init__(self, catalog: Catalog, embedder: Embedder) -> None:
        self.file = QuotingFile(catalog, _name_of(embedder), _SCHEMA, _FORGETTING)

    @staticmethod
    def exists(catalog: Catalog, embedder: Embedder) -> bool:
        return path_of(catalog, _name_of(embedder)).exists()

    @staticmethod
    def delete_all(catalog: Catalog, but: "PassageStore | None" = None) -> None:
        for path in files_in(catalog, "semantic-*"):
            if not but or path != but.file.path:
                path.unlink()

    def count(self) -> int:
        return int(self.file.rows("select count(*) as rows from passages")[0]["rows"])

    def versions(self) -> dict[str, str]:
        with self.file.transaction() as database:
            return dict(database.execute("select session_id, version from sessions"))

    def passages(self, sessions: list[str]) -> dict[Passage, int]:
        query = f"select id, {', '.join(Passage._fields)} from passages where session_id {_AMONG}"
        with self.file.transaction() as database:
            return {Passage(*row[1:]): row[0] for row in database.execute(query, [json.dumps(sessions)])}

    def vectors_of(self, digests: Iterable[str]) -> dict[str, bytes]:
        query = "select value, (select vector from passages where digest = value) from json_each(?)"
        with self.file.transaction() as database:
            return {digest: vector for digest, vector in database.execute(query, [json.dumps([*digests])]) if vector}

    def add(self, mark: int, rows: list[tuple[Passage, bytes, str]]) -> None:
        with self.file.quoting(mark) as database:
            values = [(*passage, vector, text) for passage, vector, text in rows]
            database.executemany("insert into passages values (null, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def sample(self) -> tuple[str, bytes] | None:
        with self.file.transaction() as database:
            found: tuple[str, bytes] | None = database.execute("select text, vector from passages limit 1").fetchone()
        return found

    def finish(self, mark: int, versions: dict[str, str | None], outdated: Iterable[int]) -> None:
        """A session with no version is gone."""
        with self.file.quoting(mark) as database:
            database.executemany("delete from passages where id = ?", [(one,) for one in outdated])
            for session_id, version in versions.items():
                database.execute("delete from sessions where session_id = ?", [session_id])
                rows = database.execute("select vector from passages where session_id = ?", [session_id])
                vectors = [vector for (vector,) in rows]
                centre = as_bytes(unpacked(vectors).mean(axis=0)) if vectors else None
                if version:
                    database.execute("insert into sessions values (?, ?, ?)", [session_id, version, centre])

    def centres(self) -> dict[str, bytes]:
        with self.file.transaction() as database:
            return dict(database.execute("select session_id, centre from sessions where centre is not null"))

    def ids_within(self, bounds: Bounds) -> list[int] | None:
        """None for all."""
        conditions = {
            f"session_id {_AMONG}": bounds.sessions,
            f"role {_AMONG}": [] if bounds.tool else bounds.roles,
            "second >= ?": bounds.start,
            "second <= ?": bounds.end,
        }
        if not (given := {condition: value for condition, value in conditions.items() if value is not None}):
            return None
        values = [json.dumps(value) if isinstance(value, list) else value for value in given.values()]
        query = f"select json_group_array(id) as ids from passages indexed by places where {' and '.join(given)}"
        ids: list[int] = json.loads(self.file.rows(query, *values)[0]["ids"])
        return ids

    def found(self, ids: list[int]) -> list[Found]:
        """In the same order, less any that have been deleted."""
        query = f"select id, key, session_id, message_id, role, null, second, text from passages where id {_AMONG}"
        with self.file.transaction() as database:
            rows = {row[0]: Found(*row[1:]) for row in database.execute(query, [json.dumps(ids)])}
        return [rows[one] for one in ids if one in rows]


def as_bytes(vector: Vectors) -> bytes:
    return vector.astype("<f2").tobytes()


def unpacked(vectors: list[bytes]) -> Vectors:
    return np.frombuffer(b"".join(vectors), "<f2").reshape(len(vectors), -1).astype(np.float32)


def _name_of(embedder: Embedder) -> str:
    return f"semantic-{embedder.model_id}"
