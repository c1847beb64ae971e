"""Bring the index in line with the archive. Only the texts that have come or gone are touched."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import tantivy

from workbench.archive.catalog import Catalog
from workbench.files import private_file, unique_name
from workbench.parquet import record_batch, write_parquet
from workbench.search.index import UNSURE, Index, Session, State, folded
from workbench.search.results import UNDATED, Found
from workbench.sqltext import filled, query_file, read_parquet
from workbench.tables.database import Database
from workbench.terms import COLOUR

TEXT_TABLES = ("parts", "calls", "results")

_KEPT_CHARACTERS = 300  # Ranking favours short texts, so most hits are read from the index, not from a segment.
_LONG_WORD = 16_000  # Characters, of up to four bytes.
_HEAP_BYTES = 160_000_000
_BATCH_ROWS = 1024
_STRETCH_TEXTS = 40_000


def update(catalog: Catalog, database: Database, folder: Path, rules: str, key: str) -> State:
    """The caller holds the lock. The state is saved last, and until then any difference is found again."""
    old = State.load(folder)
    if old.rules != rules or not tantivy.Index.exists(str(folder)):
        shutil.rmtree(folder, ignore_errors=True)
        old = State()
    index = Index(folder)
    State(rules).save(folder)  # If this is cut short, the next one compares every session.
    with database.frozen():
        database.internal(f"create or replace view working.documents as {query_file('reports/searchable')}")
        rows = database.internal(query_file("reports/searchable_sessions")).fetchall()
        state = State(rules, key, {row[0]: Session(*row[1:]) for row in rows}, _ranges(catalog, database, old))
        versions = [{name: one.version for name, one in known.sessions.items()} for known in (old, state)]
        changed = sorted({name for name, _ in versions[0].items() ^ versions[1].items()})
        if changed or not old.key:
            _renew(index, database, changed, folder, is_whole=not old.key)
    for path in folder.iterdir():
        with suppress(OSError):
            path.chmod(0o600)
            if path.suffix and not path.name.startswith("."):
                state.file_sizes[path.name] = path.stat().st_size
    state.save(folder)
    return state


def _ranges(catalog: Catalog, database: Database, old: State) -> list[tuple[str, int, int]]:
    known = {name: (name, first, last) for name, first, last in old.segments}
    names = [segment.name for segment in database.segments if segment.table in TEXT_TABLES]
    if new := [name for name in names if name not in known]:
        files = read_parquet([catalog.path_of(name) for name in new])
        query = f"select file_index, min(row_id), max(row_id) from {files} group by 1"
        known |= {new[place]: (new[place], first, last) for place, first, last in database.internal(query).fetchall()}
    return [known[name] for name in names]


def _renew(index: Index, database: Database, sessions: list[str], folder: Path, *, is_whole: bool) -> None:
    writer = index.engine.writer(_HEAP_BYTES)
    if is_whole:
        writer.delete_all_documents()
    held = private_file(folder / unique_name())
    types = {"session_id": "VARCHAR", "key": "BIGINT"}
    keys = {} if is_whole else {one: index.keys_of(one) for one in sessions}
    columns: list[list[Any]] = [
        [one for one in keys for _ in keys[one]],
        [key for some in keys.values() for key in some],
    ]
    write_parquet(held, types, [record_batch(types, columns)], (), None)
    among = "true" if is_whole else filled("session_id in {sessions}", sessions=sessions)
    current, indexed = f"(from working.documents where {among})", read_parquet([held])
    # A session that has lost a text is indexed anew. That is rare, and saves an index of keys.
    shrunk = f"select distinct session_id from {indexed} anti join {current} using (session_id, key)"
    for (session_id,) in database.internal(shrunk).fetchall():
        writer.delete_documents_by_term("session_id", session_id)
    kept = f"(from {indexed} anti join ({shrunk}) using (session_id))"
    wanted = f"from {current} anti join {kept} using (session_id, key) order by key"
    database.internal(f"create or replace table working.wanted as {wanted}")
    held.unlink()
    encode = msgspec.msgpack.Encoder().encode
    for key, session_id, message_id, role, tool, second, is_masked, text in _texts(database):
        whole = text if is_masked or len(text) <= _KEPT_CHARACTERS else None
        found = Found(key, session_id, message_id, role, tool, second, whole)
        words, document = folded(text), tantivy.Document()
        document.add_text("words", words)
        document.add_text("session_id", session_id)
        document.add_text("role", role)
        document.add_integer("key", key)
        document.add_integer("second", UNDATED if second is None else second)
        document.add_bytes("found", encode(found))
        if tool:
            document.add_text("tool", tool)
        if "\x1b" in text:  # A colour's code ends in a letter, which would join the next word.
            document.add_text("words", folded(re.sub(COLOUR, "", text)))
        if len(words) > _LONG_WORD and max(map(len, words.split()), default=0) > _LONG_WORD:
            document.add_text("words", UNSURE)
        writer.add_document(document)
    database.internal("drop table working.wanted")
    writer.commit()
    writer.wait_merging_threads()


def _texts(database: Database) -> Iterator[tuple[Any, ...]]:
    """A stretch of row ids at a time, which bounds the memory however large the archive is."""
    numbered = "select key, key < 0 as is_summary, row_number() over (order by key) as number from working.wanted"
    spans = f"select min(key), max(key) from ({numbered}) group by is_summary, number // {_STRETCH_TEXTS} order by 1"
    for first, last in database.internal(spans).fetchall():
        result = database.internal(filled(query_file("reports/documents_to_index"), first=first, last=last))
        while rows := result.fetchmany(_BATCH_ROWS):
            yield from rows
