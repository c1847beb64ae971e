"""Copy the semantic index to pgvector. A vector can give its text away, so it goes only where that text goes."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import psycopg

from workbench.sqltext import filled, identifier
from workbench.team.postgres import schema
from workbench.team.postgres.server import PUSHED, Connection

if TYPE_CHECKING:
    from workbench.search.semantic.index import SemanticIndex

COLUMNS = {
    "origin": "text", "session_id": "text", "message_id": "text", "role": "text", "created_at": "timestamptz",
    "model_id": "text", "model": "text", "text": "text", "embedding": "bytea",
}  # fmt: skip

_MOST_INDEXED = 4000  # Dimensions. Longer vectors are compared one by one.


def use_pgvector(connection: Connection) -> bool:
    """Whether the database has it. From then on its types and operators are found, whatever their schema."""
    found = connection.execute(schema.statement("pgvector")).fetchone()
    if found:
        connection.execute(f"set search_path = {PUSHED}, {identifier(found[0])}")
    return bool(found)


def prepare(connection: Connection, index: "SemanticIndex") -> str | None:
    """Returns why the database cannot take vectors."""
    try:
        with connection.transaction():
            schema.be_alone(connection)
            if not use_pgvector(connection):
                connection.execute("create extension if not exists vector schema public")
            if not use_pgvector(connection):
                return "its pgvector is older than 0.7"
            if ("passages", "embedding") not in schema.columns_there(connection):
                connection.execute(schema.statement("create_passages"))
    except (psycopg.errors.FeatureNotSupported, psycopg.errors.UndefinedFile):
        return "the server has no pgvector"
    except psycopg.errors.InsufficientPrivilege:
        return "this role may not set up pgvector. An administrator can, with `create extension vector`"
    for row in index.store.file.rows("select length(vector) / 2 as size from passages limit 1"):
        name = f"passages_by_{(model := index.embedder.model_id)}"
        if row["size"] <= _MOST_INDEXED and connection.execute("select to_regclass(%s)", [name]).fetchone() == (None,):
            # Only the table's owner may, and another machine may just have.
            with suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.UniqueViolation):
                connection.execute(filled(schema.statement("index_passages"), model=model, **row).format(name=name))
    return None


def copy(connection: Connection, origin: str, index: "SemanticIndex", sessions: list[str]) -> int:
    """Returns how many bytes were sent."""
    size = 0
    with connection.cursor().copy(f"copy passages ({', '.join(COLUMNS)}) from stdin (format binary)") as stream:
        stream.set_types(list(COLUMNS.values()))
        for *values, text, vector in _rows(index, sessions):
            stream.write_row([origin, *values, text, vector])
            size += len(str(text).encode()) + len(vector)  # type: ignore[arg-type]
    return size


def _rows(index: "SemanticIndex", sessions: list[str]) -> Iterator[tuple[object, ...]]:
    import numpy as np

    model = index.embedder.model_id, index.embedder.name.replace("\\", "/").rpartition("/")[2]  # It may be a path.
    # An LCM summary is in no table that is sent.
    query = "select * from passages where session_id = ? and (key >= 0 or role = 'title') order by id"
    for session in sessions:
        for row in index.store.file.rows(query, session):
            at = None if row["second"] is None else datetime.fromtimestamp(row["second"], UTC)
            halves = np.frombuffer(row["vector"], "<f2").astype(">f2")
            vector = struct.pack(">hh", len(halves), 0) + halves.tobytes()  # As `halfvec` travels.
            yield session, row["message_id"], row["role"], at, *model, row["text"].replace("\0", "\ufffd"), vector
