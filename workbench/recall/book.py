"""Where the entries are kept. One goes when any session that it cites is forgotten."""

import msgspec

from workbench.archive.catalog import Catalog
from workbench.archive.quoting import QuotingFile
from workbench.errors import NotFoundError
from workbench.recall.entries import Entry

NAME = "recall"

_SCHEMA = """
create table if not exists entries (
    entry_id text primary key,
    source_key text unique,  -- What it was imported or extracted from, so that this happens once.
    entry text not null,  -- JSON
    embedded_by text,
    vector blob
);
create table if not exists cited (
    session_id text not null, entry_id text not null, primary key (session_id, entry_id)
) without rowid
"""
_FORGETTING = """
delete from entries
where entry_id in (select entry_id from cited where session_id = new.session_id)
and (new.message_ids is null or exists (
    select 1 from json_each(entry, '$.citations')
    where json_extract(value, '$.message_id') in (select value from json_each(new.message_ids))
));
delete from cited where session_id = new.session_id and entry_id not in (select entry_id from entries)
"""


class Book:
    def __init__(self, catalog: Catalog) -> None:
        self.file = QuotingFile(catalog, NAME, _SCHEMA, _FORGETTING)

    def entries(self) -> list[Entry]:
        """The newest first."""
        rows = self.file.rows("select entry from entries order by rowid desc")
        return [msgspec.json.decode(row["entry"], type=Entry) for row in rows]

    def get(self, entry_id: str) -> Entry:
        for row in self.file.rows("select entry from entries where entry_id = ?", entry_id.strip().lower()):
            return msgspec.json.decode(row["entry"], type=Entry)
        raise NotFoundError(f'There is no entry "{entry_id}". `workbench recall list` has them.')

    def ids_by_source(self) -> dict[str, str]:
        return {
            row["source_key"]: row["entry_id"] for row in self.file.rows("select source_key, entry_id from entries")
        }

    def add(self, mark: int, entries: dict[str, Entry]) -> list[Entry]:
        """Those, by their source keys, that are not here yet."""
        added = []
        with self.file.quoting(mark) as database:
            for key, entry in entries.items():
                values = entry.entry_id, key, msgspec.json.encode(entry).decode()
                inserting = "insert into entries values (?, ?, ?, null, null) on conflict (source_key) do nothing"
                if database.execute(inserting, values).rowcount:
                    added.append(entry)
                    sessions = {entry.session_id, *(one.session_id for one in entry.citations)}
                    database.executemany("insert into cited values (?, ?)", [(one, entry.entry_id) for one in sessions])
        return added

    def save(self, *entries: Entry) -> None:
        with self.file.changing() as database:
            values = [(msgspec.json.encode(one).decode(), one.entry_id) for one in entries]
            database.executemany("update entries set entry = ? where entry_id = ?", values)
            cited = [(cited.session_id, one.entry_id) for one in entries for cited in one.citations]
            database.executemany("insert or ignore into cited values (?, ?)", cited)

    def delete(self, entry_id: str) -> None:
        with self.file.changing() as database:
            for table in ("entries", "cited"):
                database.execute(f"delete from {table} where entry_id = ?", [entry_id])

    def citing(self, sessions: list[str]) -> int:
        query = "select distinct entry_id from entries join cited using (entry_id) where session_id in"
        return len(self.file.rows(f"{query} (select value from json_each(?))", msgspec.json.encode(sessions).decode()))

    def vectors(self, model: str) -> dict[str, bytes]:
        rows = self.file.rows("select entry_id, vector from entries where embedded_by = ?", model)
        return {row["entry_id"]: row["vector"] for row in rows}

    def keep_vectors(self, model: str, vectors: dict[str, bytes]) -> None:
        with self.file.changing() as database:
            values = [(model, vector, entry_id) for entry_id, vector in vectors.items()]
            database.executemany("update entries set embedded_by = ?, vector = ? where entry_id = ?", values)
