"""Total Recall's own search index. Workbench compares and rebuilds it, but never reads an answer from it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import zip_longest

from workbench.files import replacing
from workbench.ledger.canonical import Record, canonical, timestamp
from workbench.ledger.events import Event
from workbench.ledger.store import Store
from workbench.readers.sqlite import StoreError, reading

_FILE = "index/total_recall.sqlite"
_COLUMNS = "id, kind, item_id, timestamp, session_id, scope, source_ref, text, metadata_json"
_SCHEMA = f"""
    create table index_meta (key text primary key, value text);
    create table documents (id integer primary key, {", ".join(f"{name} text" for name in _COLUMNS.split(", ")[1:])});
    create index documents_by_scope on documents (scope);
    create index documents_by_session on documents (session_id);
    create index documents_by_time on documents (timestamp);
    create virtual table documents_fts using fts5(text, content = documents, content_rowid = id);
"""


def status(store: Store, events: list[Event]) -> Record:
    """`missing`, `current`, `stale` or `wrong`, by every row."""
    path = store.folder / _FILE
    if not path.exists():
        return {"status": "missing", "detail": "There is none, and Workbench needs none."}
    try:
        with reading(str(path)) as database:
            held = database.connection.execute(f"select {_COLUMNS} from documents order by id")
            for found, wanted in zip_longest(held, _rows(events)):
                if found is None:
                    return {"status": "stale", "detail": f"It lacks the events from number {wanted[0]:,} on."}
                if found != wanted:
                    return {"status": "wrong", "detail": f"Its row {found[0]} is not what the ledger has."}
    except (StoreError, sqlite3.Error) as error:
        return {"status": "wrong", "detail": f"It cannot be read: {error}"}
    return {"status": "current", "detail": f"Its {len(events):,} rows are the ledger's."}


def rebuild(store: Store, events: list[Event], state_hash: str) -> None:
    meta = {
        "schema": "total-recall-sqlite-fts-v1", "backend": "sqlite-fts", "built_at": timestamp(), "source": "ledger",
        "event_count": str(len(events)), "last_event_hash": events[-1].hash if events else "", "state_hash": state_hash,
        "authority": "ledger/checkpoints/anchors",
    }  # fmt: skip
    with replacing(store.folder / _FILE) as draft, closing(sqlite3.connect(draft)) as database, database:
        database.executescript(_SCHEMA)
        database.executemany("insert into index_meta values (?, ?)", meta.items())
        database.executemany(f"insert into documents values ({', '.join('?' * 9)})", _rows(events))
        database.execute("insert into documents_fts (documents_fts) values ('rebuild')")


def _rows(events: list[Event]) -> Iterator[tuple[object, ...]]:
    for event in events:
        place = event.event_id, event.timestamp, event.session_id, event.scope, event.ref
        yield event.number, "event", *place, event.text, canonical(event.metadata).decode()
