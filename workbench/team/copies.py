"""Find the sessions that several machines have, whole or in part. Only these need a choice when a table is read.

A pull compares the new files with all the others, and works out again only the machines that they link.
"""

import math
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from workbench.archive.catalog import Catalog, Segment
from workbench.files import replacing, unique_name
from workbench.sqltext import literal, named_queries, query_file, read_parquet, typed_columns
from workbench.tables.engine import connect
from workbench.team import snapshots
from workbench.team.layout import columns_of
from workbench.team.snapshots import Snapshot

TABLES = {
    "links": typed_columns("origin session_id partner"),
    "standings": typed_columns(
        "origin session_id is_outranked:BOOLEAN seniority:BIGINT arrival:BIGINT fullness:BIGINT"
    ),
    "copied_requests": typed_columns("origin request_id"),
    "contested_spend": columns_of("spend"),
}

_KEYS = {"requests": "request_hash", "sessions": "session_id", "kinship": "kin_hash"}
_COMPARED = ("requests", "fingerprints", "timeline")
_KEYS_AT_ONCE = 12_000_000
_MEMORY_LIMIT = "2GB"


def rows_of(catalog: Catalog, segments: list[Segment], table: str) -> str:
    paths = [catalog.path_of(one.name) for one in segments if one.table == table]
    return f"select * from {read_parquet(paths)}" if paths else snapshots.no_rows(TABLES[table])


def fork_steps() -> dict[str, str]:
    """They end in `pushed.copied_requests`, by the rules that hold on one machine. Each reads those before it."""
    written = named_queries("team/forks")
    names = "archived.requests staging.session_facts staging.families staging.copied_requests"
    names += " staging.copied_messages pushed.copied_requests"
    return {name: written.get(name.replace(".", "_")) or query_file(name.replace(".", "/")) for name in names.split()}


def renew(catalog: Catalog, segments: list[Segment], old: Snapshot, new: Snapshot) -> list[Segment] | None:
    """A segment for each of `TABLES`, or None if those there still hold. It notes in `new` who has copies."""

    def files(snapshot: Snapshot, origin: str) -> list[list[str] | None]:
        return [snapshot[origin].files.get(table) for table in (*_KEYS, *_COMPARED)] if origin in snapshot else []

    if not (changed := {origin for origin in {*old, *new} if files(old, origin) != files(new, origin)}):
        return None
    work = _Work(catalog, new)
    with closing(work.connection):
        work.create("table pushed.links", rows_of(catalog, segments, "links"))
        for table in _KEYS if len(new) > 1 else ():
            work.link(table, old)
        pairs = work.rows("select distinct origin, partner from pushed.links")
        work.show("sessions", {origin for pair in pairs for origin in pair})
        work.create("table pushed.standings", query_file("team/standings"))
        contesting = {origin for (origin,) in work.rows("select distinct origin from pushed.standings")}
        new |= {origin: replace(member, has_copies=origin in contesting) for origin, member in new.items()}
        linked = _linked(pairs, changed)
        for table in _COMPARED:
            work.show(table, linked)
        for name, query in fork_steps().items():
            work.create(f"table {name}", query)
        chosen = query_file("team/contested_requests").format(table="pushed.requests")
        work.create("view working.contested_requests", chosen)

        def updated(table: str, query: str) -> Segment:
            kept = f"from ({rows_of(catalog, segments, table)}) where origin not in {literal(sorted(linked | changed))}"
            return work.save(table, f"{kept} union all by name ({query}\n)")

        live = "select distinct * from pushed.links semi join pushed.standings using (origin, session_id)"
        return [
            work.save("links", live),
            work.save("standings", "from pushed.standings"),
            updated("copied_requests", "from pushed.copied_requests"),
            updated("contested_spend", query_file("team/contested_spend")),
        ]


def _linked(pairs: list[tuple[str, str]], changed: set[str]) -> set[str]:
    """The origins that have copies in common with a changed one, at any remove."""
    found, size = set(changed), 0
    while len(found) > size:
        size = len(found)
        found.update(*(pair for pair in pairs if not found.isdisjoint(pair)))
    return found & {origin for pair in pairs for origin in pair}


class _Work:
    def __init__(self, catalog: Catalog, snapshot: Snapshot) -> None:
        self._catalog, self._snapshot, self.connection = catalog, snapshot, connect(catalog.folder)
        self.connection.execute(f"set memory_limit = '{_MEMORY_LIMIT}'; set preserve_insertion_order = false")

    def create(self, name: str, query: str) -> None:
        self.connection.execute(f"create or replace {name} as {query}")

    def rows(self, query: str) -> list[Any]:
        return self.connection.execute(query).fetchall()

    def show(self, table: str, origins: set[str] | None = None) -> None:
        paths = snapshots.paths_of(self._catalog, self._snapshot, table, origins)
        self.create(f"view pushed.{table}", snapshots.rows_in(paths, table))

    def link(self, table: str, old: Snapshot) -> None:
        self.show(table)
        if suspects := self._suspects(table, old):
            self.create("table working.suspects", suspects)
            self.rows(f"insert into pushed.links {query_file('team/links').format(table=table, key=_KEYS[table])}")

    def save(self, table: str, query: str) -> Segment:
        path = self._catalog.path_of(name := f"{table}/{unique_name()}.parquet")
        with replacing(path) as draft:
            self.connection.execute(f"copy ({query}\n) to {literal(draft)} (format parquet, use_tmp_file false)")
        return Segment(name, path.stat().st_size)

    def _suspects(self, table: str, old: Snapshot) -> str | None:
        """The keys in the new files if those are few, and else all that occur twice, found a slice at a time."""
        key, known = _KEYS[table], set(snapshots.paths_of(self._catalog, old, table))
        if not (fresh := [one for one in snapshots.paths_of(self._catalog, self._snapshot, table) if one not in known]):
            return None
        keys = f"select {key} from {read_parquet(fresh)}"
        if self._count(keys) <= _KEYS_AT_ONCE // 4:
            return keys
        slices = math.ceil(self._count(f"from pushed.{table}") / _KEYS_AT_ONCE)
        return " union all ".join(self._repeated(table, slices, number) for number in range(slices))

    def _repeated(self, table: str, slices: int, number: int) -> str:
        key = _KEYS[table]
        rows = f"select {key} from pushed.{table} where hash({key}) % {slices} = {number}"
        self.create(f"table working.slice_{number}", f"{rows} group by {key} having count(*) > 1")
        return f"from working.slice_{number}"

    def _count(self, query: str) -> int:
        return int(self.rows(f"select count(*) from ({query})")[0][0])
