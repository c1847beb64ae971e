"""What a mirror holds at one moment. It is one of the catalog's segments, so all that a pull changes comes at once."""

import os
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from workbench.archive.catalog import Catalog, Segment
from workbench.files import replacing, unique_name
from workbench.sqltext import identifier, read_parquet
from workbench.team.layout import columns_of

SNAPSHOT = "snapshot"
FOLDER = "pushed"


class Member(Struct):
    """An origin, as of its last push that could be read."""

    stamp: str = ""  # Of its manifest.
    user: str | None = None
    machine: str | None = None
    pushed_at: datetime | None = None
    sessions: int = 0
    text_sessions: int = 0
    rejected: int = 0
    forgotten: int = 0
    problem: str | None = None
    files: dict[str, list[str]] = {}  # The hashes of those of each table of figures.
    text: dict[str, list[str]] = {}  # The segments that each part of its text has become.
    has_copies: bool = False  # Some session of it is contested.


Snapshot = dict[str, Member]


def load(catalog: Catalog, segments: list[Segment]) -> Snapshot:
    found = [catalog.path_of(one.name) for one in segments if one.table == SNAPSHOT]
    return msgspec.msgpack.decode(found[0].read_bytes(), type=Snapshot) if found else {}


def save(catalog: Catalog, snapshot: Snapshot) -> Segment:
    name, content = f"{SNAPSHOT}/{unique_name()}.msgpack", msgspec.msgpack.encode(snapshot)
    with replacing(catalog.path_of(name)) as draft:
        draft.write_bytes(content)
    return Segment(name, len(content))


def path_of(catalog: Catalog, origin: str, table: str, digest: str) -> Path:
    return catalog.folder / FOLDER / origin / f"{table}-{digest}.parquet"


def paths_of(catalog: Catalog, snapshot: Snapshot, table: str, origins: Collection[str] | None = None) -> list[str]:
    """As text, since there may be a hundred thousand."""
    folder = catalog.folder / FOLDER
    return [
        f"{folder}{os.sep}{origin}{os.sep}{table}-{digest}.parquet"
        for origin, member in snapshot.items()
        if origins is None or origin in origins
        for digest in member.files.get(table, [])
    ]


def rows_in(paths: list[str], table: str) -> str:
    """A query for the rows of some files of a pushed table."""
    return f"select * from {read_parquet(paths)}" if paths else no_rows(columns_of(table))


def no_rows(columns: dict[str, str]) -> str:
    return f"select {', '.join(f'null::{kind} as {identifier(name)}' for name, kind in columns.items())} where false"
