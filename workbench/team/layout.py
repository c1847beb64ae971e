"""What lies at a target. Only the files that a manifest lists count.

workbench-team.json
manifests/ORIGIN.json
data/ORIGIN/TABLE/month=YYYY-MM/HASH.parquet
"""

import re
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta, Struct

from workbench.caches import checksum
from workbench.errors import WorkbenchError
from workbench.files import private_file
from workbench.sqltext import literal
from workbench.team.allowed import IDENTITY, TABLES, Layer
from workbench.team.outgoing import Rejection

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FORMAT_VERSION = 1
MARKER = "workbench-team.json"
MANIFESTS = "manifests"
# Beside the allowed columns, for readers to find copies by, and to give each to the machine that sent it first.
ADDED = {
    "requests": ("request_hash", "cast(md5_number_lower(request_id) >> 1 as bigint)"),
    "sessions": ("first_pushed_at", "make_timestamptz(first_pushed_at)"),
}

# A column's type follows from its name, and any other is a count. To change one is to change the format.
_TYPES = {
    r"(is|has|lasts|may)_.*": "BOOLEAN",
    r".*_at": "TIMESTAMPTZ",
    r".*_usd": "DECIMAL(18, 6)",
    r".*(seconds|_per_token|_share|_pressure)": "DOUBLE",
    r".*_id|origin|user|machine|agent|agent_version|account|project|branch|model|tier|region|.*source|basis|vocabulary|"
    r".*kind|name|cause|role|category|outcome|confidence|grade|signal|penalty|title|text|thinking|input|output|path|"
    r"operation|.*_fingerprint": "VARCHAR",
    r".*_ids": "VARCHAR[]",
    r"rates": 'STRUCT(above_context BIGINT, region VARCHAR, "input" BIGINT, output BIGINT, "read" BIGINT, '
    '"write" BIGINT, write_1h BIGINT, "search" BIGINT)',
}
_MANIFEST_NAME = re.compile(r"([0-9a-f]{16})\.json")


class DamagedError(WorkbenchError):
    """A file at a target is not as it was written."""


class Marker(Struct):
    format: int = FORMAT_VERSION
    is_demo: bool = False


class Part(Struct):
    """One layer of some sessions that began in one month."""

    layer: Layer
    month: Annotated[str, Meta(pattern=r"\A(\d{4}-\d\d|unknown)\Z")]
    version: str
    sessions: int
    # For each table that has rows: the hash of its file, which names it, and its size.
    files: dict[Annotated[str, Meta(pattern=r"\A\w+\Z")], tuple[Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")], int]]


class Manifest(Struct):
    format: int
    origin: str
    user: str
    machine: str
    pushed_at: Annotated[datetime, Meta(tz=True)]
    token: str
    key: str  # See `Outgoing`.
    settles_at: float | None
    forgotten: int  # When this changes, readers must not keep the files that have gone.
    parts: list[Part]
    rejected: list[Rejection]

    def files(self) -> dict[str, int]:
        """The size of each, by its name at the target."""
        return {name: size for part in self.parts for name, size in files_of(self.origin, part).items()}


@cache
def columns_of(table: str) -> dict[str, str]:
    """Those of a table's files, with their SQL types."""
    names = [*IDENTITY, *TABLES[table].columns, *ADDED.get(table, ())[:1]]
    return {name: next((kind for one, kind in _TYPES.items() if re.fullmatch(one, name)), "BIGINT") for name in names}


def write_file(connection: "DuckDBPyConnection", rows: str, draft: Path) -> tuple[str, int] | None:
    """Its hash and size, as a part lists them, or None if there are no rows."""
    options = "format parquet, compression zstd, use_tmp_file false"
    written = connection.execute(f"copy ({rows}) to {literal(private_file(draft))} ({options})").fetchall()
    return None if written == [(0,)] else (checksum(draft), draft.stat().st_size)


def files_of(origin: str, part: Part) -> dict[str, int]:
    return {file_name(origin, table, part.month, digest): size for table, (digest, size) in part.files.items()}


def file_name(origin: str, table: str, month: str, digest: str) -> str:
    return f"{data_folder(origin)}/{table}/month={month}/{digest}.parquet"


def data_folder(origin: str) -> str:
    return f"data/{origin}"


def manifest_name(origin: str) -> str:
    return f"{MANIFESTS}/{origin}.json"


def origin_of(name: str) -> str | None:
    """None for any other file among the manifests, such as a draft or a sync tool's copy."""
    match = _MANIFEST_NAME.fullmatch(name.removeprefix(f"{MANIFESTS}/"))
    return match[1] if match else None


def parse_marker(content: bytes, name: str) -> Marker:
    try:
        marker = msgspec.json.decode(content, type=Marker)
    except ValueError as error:
        raise DamagedError(f"{name} is damaged: {error}.") from None
    if marker.format > FORMAT_VERSION:
        raise WorkbenchError(
            f"{name} has format {marker.format}, and this Workbench reads up to {FORMAT_VERSION}. Upgrade Workbench."
        )
    return marker


def parse_manifest(content: bytes, origin: str) -> Manifest:
    parse_marker(content, name := manifest_name(origin))
    try:
        manifest = msgspec.json.decode(content, type=Manifest)
    except ValueError as error:
        raise DamagedError(f"{name} is damaged: {error}.") from None
    if manifest.origin != origin:
        raise DamagedError(f"{name} is a copy of another origin's manifest.")
    return manifest
