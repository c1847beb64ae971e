"""The catalog: the list of segments, how far each source has been read, and the user's marks and tombstones."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from workbench.archive.tombstones import Tombstone
from workbench.errors import WorkbenchError
from workbench.readers.contract import Source
from workbench.readers.records import Layer
from workbench.state import StateFile, exclusively

FORMAT_VERSION = 1

_SCHEMA = """
create table if not exists segments (
    name text primary key,  -- TABLE/FILE.parquet
    size integer not null,
    retired_at real  -- When a merged segment replaced it.
);
create table if not exists sources (
    layer text not null,
    key text not null,
    stamp text not null,  -- The reader's version and the file's state, when it was read.
    reader text not null,
    account text not null,
    path text not null,
    size integer not null,
    error text,
    primary key (layer, key)
) without rowid;
-- Apart from `sources`, as every sync reads all of that and few of these.
create table if not exists positions (
    layer text not null,
    key text not null,
    position blob not null,
    primary key (layer, key)
);
create table if not exists marks (
    session_id text not null,
    kind text not null,  -- star, label or pin
    value text not null,
    primary key (session_id, kind, value)
) without rowid;
create table if not exists tombstones (
    session_id text not null,
    has_usage integer not null,
    until real not null,
    is_erased integer not null default 0,
    digests blob not null
)
"""


class Segment(NamedTuple):
    name: str
    size: int

    @property
    def table(self) -> str:
        return self.name.partition("/")[0]

    @property
    def job_number(self) -> int:
        """Of the last job that has rows in it."""
        return int(self.name.partition("/")[2][:10])


class Reading(NamedTuple):
    """A source, and the state in which a sync found it or left it."""

    source: Source
    stamp: str
    position: bytes
    error: str | None = None


class Catalog:
    """Holds no connection between calls, so threads and processes can share an archive freely."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        file = folder / "catalog.sqlite"
        # SQLite takes an empty file for a new database, in which no segment would count.
        if (folder / "segments").exists() and not (file.exists() and file.stat().st_size):
            raise WorkbenchError(
                f"{file} is missing or empty. Restore it from a backup, or move {folder} away to start anew."
            )
        self._transaction = StateFile(file, _SCHEMA, FORMAT_VERSION).transaction

    def path_of(self, name: str) -> Path:
        return self.folder / "segments" / name

    def outputs(self, *, has_text: bool) -> Path:
        """Where scheduled runs leave theirs, so that forgetting reaches them."""
        return self.folder / "outputs" / ("text" if has_text else "figures")

    def segments(self) -> list[Segment]:
        return [
            Segment(*row)
            for row in self._select("select name, size from segments where retired_at is null order by name")
        ]

    def size(self) -> int:
        return sum(segment.size for segment in self.segments())

    def stamps(self, layer: Layer) -> dict[str, str]:
        return dict(self._select("select key, stamp from sources where layer = ?", layer))

    def stamps_of_readers(self, readers: list[str]) -> list[tuple[str, str]]:
        query = f"select key, stamp from sources where layer = 'text' and reader in ({', '.join('?' * len(readers))})"
        return self._select(query, *readers)

    def errors(self, layer: Layer) -> dict[str, str]:
        return dict(self._select("select key, error from sources where layer = ? and error is not null", layer))

    def positions(self, layer: Layer, keys: Iterable[str]) -> dict[str, bytes]:
        query = "select key, position from positions where layer = ? and key = ?"
        with self._transaction() as database:
            return dict(row for key in keys for row in database.execute(query, (layer, key)))

    def sources(self) -> list[tuple[str, Layer, str, str, str, int, str | None, bytes]]:
        return self._select(
            "select key, layer, reader, account, path, size, error, position "
            "from sources join positions using (layer, key) order by key, layer desc"
        )

    def publish(self, layer: Layer, segments: Iterable[Segment], readings: list[Reading]) -> None:
        """Add segments and move positions, all or nothing."""
        with self._transaction() as database:
            database.executemany("insert into segments (name, size) values (?, ?)", segments)
            database.executemany(
                "insert or replace into sources values (?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    (layer, source.key, stamp, source.root.reader, source.root.account, source.path, source.size, error)
                    for source, stamp, _, error in readings
                ],
            )
            database.executemany(
                "insert or replace into positions values (?, ?, ?)",
                [(layer, reading.source.key, reading.position) for reading in readings],
            )

    def replace(self, old: Iterable[Segment], new: Iterable[Segment]) -> None:
        with self._transaction() as database:
            database.executemany("insert into segments (name, size) values (?, ?)", new)
            database.executemany(
                "update segments set retired_at = ? where name = ?", [(time.time(), name) for name, _ in old]
            )

    def give_up(self, layer: Layer, segments: Iterable[Segment]) -> None:
        """Stop counting these, and have the layer's sources read again from their start."""
        with self._transaction() as database:
            database.executemany("delete from segments where name = ?", [(name,) for name, _ in segments])
            database.execute("update sources set stamp = '' where layer = ?", (layer,))

    def delete_retired(self, before: float) -> None:
        with self._transaction() as database:
            for (name,) in database.execute("select name from segments where retired_at < ?", (before,)).fetchall():
                self.path_of(name).unlink(missing_ok=True)
                database.execute("delete from segments where name = ?", (name,))

    def marks(self) -> list[tuple[str, str, str]]:
        return self._select("select session_id, kind, value from marks")

    def set_mark(self, session_id: str, kind: str, value: str, *, is_set: bool) -> None:
        unset = "delete from marks where (session_id, kind, value) = (?, ?, ?)"
        with self._transaction() as database:
            database.execute(
                "insert or ignore into marks values (?, ?, ?)" if is_set else unset, (session_id, kind, value)
            )

    def tombstones(self, *, only_pending: bool = False) -> list[Tombstone]:
        query = "select session_id, has_usage, until, digests from tombstones where not (is_erased and ?)"
        return [Tombstone(*row) for row in self._select(query, only_pending)]

    def forgotten(self) -> list[str]:
        """A session for each tombstone."""
        return [session_id for (session_id,) in self._select("select session_id from tombstones order by rowid")]

    def add_tombstones(self, tombstones: list[Tombstone]) -> None:
        with self._transaction() as database:
            database.execute("pragma secure_delete = on")
            database.executemany("insert into tombstones values (?, ?, ?, 0, ?)", tombstones)
            database.executemany("delete from marks where session_id = ?", [one[:1] for one in tombstones])

    def finish_tombstones(self) -> None:
        with self._transaction() as database:
            database.execute("update tombstones set is_erased = 1 where not is_erased")

    def writing(self, name: str, on_wait: Callable[[], None] = lambda: None) -> AbstractContextManager[None]:
        """Be the only writer of a layer or a cache."""
        return exclusively(self.folder / f"{name}.lock", on_wait)

    def _select(self, query: str, *parameters: object) -> list[Any]:
        with self._transaction() as database:
            return database.execute(query, parameters).fetchall()
