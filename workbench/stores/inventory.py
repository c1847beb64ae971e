"""The stores that were found: the name of each, and what it holds."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.caches import Cache, fingerprint
from workbench.readers.databases import DatabaseReader
from workbench.readers.sqlite import StoreError, database_stamp
from workbench.sqltext import identifier, query_rules
from workbench.stores import other

STORE_COLUMNS = {
    "store": "VARCHAR",
    "kind": "VARCHAR",
    "path": "VARCHAR",
    "version": "VARCHAR",
    "size_bytes": "BIGINT",
    "row_counts": "MAP(VARCHAR, BIGINT)",
    "skipped": "MAP(VARCHAR, VARCHAR)",
    "note": "VARCHAR",
    "error": "VARCHAR",
}
RESERVED_NAMES = (
    "main", "temp", "system", "memory", "information_schema", "pg_catalog", "archived", "given", "staging", "stored",
    "working", "pushed", "once",
)  # fmt: skip


class Found(NamedTuple):
    reader: DatabaseReader
    path: str


class Description(msgspec.Struct):
    """One row of the `stores` table."""

    store: str
    kind: str
    path: str
    version: str | None = None
    size_bytes: int | None = None
    row_counts: dict[str, int] = {}
    skipped: dict[str, str] = {}
    note: str | None = None
    error: str | None = None


def named(stores: Iterable[Found]) -> dict[str, Found]:
    """A name comes from the store's kind and path. Where two would share one, each gets its path's hash too."""
    by_path = {store.path: store for store in reversed(list(stores))}
    names = {path: _plain(store.reader.store_name(Path(path))) for path, store in sorted(by_path.items())}
    uses = Counter([*names.values(), *RESERVED_NAMES])
    return {
        name if uses[name] == 1 else f"{name}_{fingerprint(path)[:6]}": by_path[path] for path, name in names.items()
    }


def _plain(name: str) -> str:
    return re.sub(r"^(?=\d|$)", "store_", re.sub(r"[\W_]+", "_", name.lower()).strip("_"))


def describe(name: str, store: Found, folder: Path) -> Description:
    """The store is opened only if it has changed since it was last described."""
    reader, path = store
    cache = Cache(folder / fingerprint(path), "description", ".json")
    key = fingerprint(name, reader.name, database_stamp(path), query_rules())
    try:
        return msgspec.json.decode(cache.path(key).read_bytes(), type=Description)
    except (OSError, ValueError):
        found = Description(name, reader.name, path)
    try:
        found.size_bytes = os.path.getsize(path)
        with reader.opened(path) as database:
            found.version, found.note, found.skipped = (
                reader.version_of(database),
                reader.note_on(database),
                database.skipped,
            )
            for table in database.tables.keys() - database.views:
                ((found.row_counts[table],),) = database.rows(f"select count(*) from {identifier(table)}")
    except (StoreError, OSError) as error:
        found.error = getattr(error, "strerror", None) or str(error)
        return found
    found.row_counts = dict(sorted(found.row_counts.items()))
    if reader is other.KIND:
        found.note = f"unknown: not a store of any tool that Workbench reads. Query its tables as {name}.TABLE"
    with cache.writing(key) as draft:
        draft.write_bytes(msgspec.json.encode(found))
    return found
