"""Tables that are dear to work out and grow with the text. They stay on disk, and are renewed session by session.

In a large archive each lies in a few files, by a hash of the session, so that a new message rewrites only one.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from workbench.files import private_file, replacing, unique_name
from workbench.readers.records import TABLES
from workbench.sqltext import literal, read_parquet

if TYPE_CHECKING:
    from workbench.tables.definitions import Definitions

_SHARDS = 8
_SMALL_BYTES = 2 * 2**20
_MAX_SESSIONS = 200  # With more, it is as quick to compute everything.
_SPARE_BYTES = 10**9
_GRACE_SECONDS = 60  # A query that began before a renewal still reads the old files.


class Group(NamedTuple):
    """Tables that are worked out together."""

    name: str
    tables: tuple[str, ...]
    inputs: tuple[str, ...]
    is_priced: bool


DOCUMENTS = Group("documents", ("staging.documents",), ("threads", "parts", "calls", "results"), False)
SIGNALS = Group(
    "signals",
    tuple(
        f"staging.{name}"
        for name in ("call_facts", "message_facts", "compaction_facts", "session_counts", "located_evidence", "copies")
    ),
    (*TABLES["usage"], "parts", "calls", "results", "edits"),
    True,
)
ATTRIBUTION = Group(
    "attribution",
    ("staging.request_steps", "staging.item_costs", "staging.attributed"),
    (*TABLES["usage"], "parts", "calls", "results"),
    True,
)
GROUP_OF = {table: group for group in (DOCUMENTS, SIGNALS, ATTRIBUTION) for table in group.tables}


class Manifest(msgspec.Struct):
    rules: str = ""
    segments: list[str] = []
    files: dict[str, list[str]] = {}  # For each table, a name for each shard.


def query_of_cached(tables: "Definitions", name: str) -> str:
    """A query for the table as of the present segments."""
    group = GROUP_OF[name]
    if not (queries := current_queries(tables, group)):
        with tables.catalog.writing(group.name):
            if not (queries := current_queries(tables, group)):
                _renew(tables, group, *_state(tables, group))
                queries = current_queries(tables, group)
    return queries[name]


def current_queries(tables: "Definitions", group: Group) -> dict[str, str]:
    """One for each table of the group, or none if the cache is behind."""
    folder, manifest, segments = _state(tables, group)
    files = manifest.files if manifest.segments == segments else {}
    return {name: f"from {read_parquet([folder / file for file in shards])}" for name, shards in files.items()}


def _state(tables: "Definitions", group: Group) -> tuple[Path, Manifest, list[str]]:
    """The group's folder, what is in it, and the segments that it should be of."""
    folder, rules = tables.catalog.folder / "cache" / group.name, tables.rules(is_priced=group.is_priced)
    return folder, _load(folder, rules), [segment.name for segment in tables.segments if segment.table in group.inputs]


def _load(folder: Path, rules: str) -> Manifest:
    """One that is damaged, or was made by other rules, is as good as none."""
    with suppress(OSError, ValueError):
        manifest = msgspec.json.decode((folder / "manifest.json").read_bytes(), type=Manifest)
        names = (name for names in manifest.files.values() for name in names)
        if manifest.rules == rules and all((folder / name).stat().st_size == _size_in(name) for name in names):
            return manifest
    return Manifest(rules)


def _renew(tables: "Definitions", group: Group, folder: Path, old: Manifest, segments: list[str]) -> None:
    work, changed = tables.apart(), None
    archive_bytes = sum(one.size for one in work.segments)
    count = _SHARDS if archive_bytes > _SMALL_BYTES else 1
    try:
        _limit_memory(work, _SPARE_BYTES + archive_bytes)
        if {len(names) for names in old.files.values()} == {count}:
            new = [one for one in tables.segments if one.table in group.inputs and one.name not in old.segments]
            having_rows = " union ".join(f"select session_id from ({work.rows_of(one, new)})" for one in group.inputs)
            changed = work.column(having_rows)
            # New rows may take a message or a request away from another session.
            changed = work.with_linked(changed) if len(changed) <= _MAX_SESSIONS else None
        work.narrow(changed)
        work.define(group.tables)
        files = {name: [""] * count if changed is None else list(old.files[name]) for name in group.tables}
        shard_of = f"hash(session_id) % {count}"
        touched = f"select distinct {shard_of} from (select unnest({literal(changed)}::text[]) as session_id)"
        queries = {}
        for shard in range(count) if changed is None else map(int, work.column(touched)):
            for name in group.tables:
                rows = f"from {name} where {shard_of} = {shard}"
                if changed is not None:
                    among, kept = f"session_id in {literal(changed)}", read_parquet([folder / files[name][shard]])
                    rows = f"{rows} and {among} union all from {kept} where not {among}"
                queries[name, shard] = rows
        for (name, shard), file in zip(queries, _write_all(work, folder, queries.values()), strict=True):
            files[name][shard] = file
    finally:
        work.connection.close()
    manifest = Manifest(old.rules, segments, files)
    with replacing(folder / "manifest.json") as draft:
        draft.write_bytes(msgspec.json.encode(manifest))
    _delete_unused(folder, old, manifest)


def _limit_memory(work: "Definitions", enough: int) -> None:
    """Past this, DuckDB works on disk, which costs a tenth more time. Left alone, it takes five times the archive."""
    usual = "parse_formatted_bytes(current_setting('memory_limit'))"
    work.connection.execute(f"set memory_limit = least({usual}, {enough}) || 'B'")


def _write_all(work: "Definitions", folder: Path, queries: Iterable[str]) -> list[str]:
    """Two at a time, as DuckDB gives a small file only one thread."""
    from concurrent.futures import ThreadPoolExecutor

    def write(query: str) -> str:
        draft = private_file(folder / unique_name())
        with work.connection.cursor() as cursor:
            cursor.execute(f"copy ({query}) to {literal(draft)} (format parquet, compression zstd, use_tmp_file false)")
        return draft.rename(folder / f"{draft.name}-{draft.stat().st_size}.parquet").name

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(write, queries))


def _size_in(name: str) -> int:
    return int(name.removesuffix(".parquet").partition("-")[2])


def _delete_unused(folder: Path, old: Manifest, new: Manifest) -> None:
    was_used, is_used = ({name for names in one.files.values() for name in names} for one in (old, new))
    for path in folder.iterdir():
        with suppress(OSError):
            if path.name in was_used - is_used:
                path.touch()
            elif path.name not in {*is_used, "manifest.json"} and path.stat().st_mtime < time.time() - _GRACE_SECONDS:
                path.unlink()
