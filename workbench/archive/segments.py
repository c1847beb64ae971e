"""Write records as Parquet segments."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import astuple

from workbench.archive.catalog import Segment
from workbench.archive.tombstones import Sieve
from workbench.caches import checksum
from workbench.files import await_disk, private_file, private_folder, unique_name
from workbench.parquet import record_batch, write_parquet
from workbench.readers.contract import Reader, Source
from workbench.readers.records import RECORD_TYPES, TABLES, Layer, Rows
from workbench.sqltext import columns_of_struct

if TYPE_CHECKING:
    from arro3.core import RecordBatch

_CHECKSUM_DIGITS = 32  # What a team's mirror works out has a shorter, random name.
COPY_OPTIONS = "format parquet, compression zstd, row_group_size 2048, use_tmp_file false"  # Where DuckDB writes one.

_BATCH_ROWS = 500  # Records become columns while they are still in the processor's cache.
_REPETITIVE = ("session_id", "model", "branch", "kind", "name", "source_path")
_GROUP_ROWS = {"parts": 2048, "calls": 2048, "results": 256}  # One text is read without unpacking many others.


@cache
def columns_of(table: str) -> dict[str, str]:
    """A table's columns and their SQL types: its record's fields, then where each row came from."""
    columns = columns_of_struct(RECORD_TYPES[table])
    # `row_id` is unique in its table, and is larger for a later sync.
    columns |= {"row_id": "BIGINT", "reader_version": "BIGINT", "source_rank": "BIGINT", "source_path": "VARCHAR"}
    return columns | ({"reader": "VARCHAR", "root": "VARCHAR", "account": "VARCHAR"} if table == "threads" else {})


def last_job_number(archive: Path, layer: Layer) -> int:
    """The highest number in use, by the segments of a killed sync too."""
    folders = [private_folder(archive / "segments" / table) for table in TABLES[layer]]
    return max((int(name[:10]) for folder in folders for name in os.listdir(folder) if name[:10].isdigit()), default=0)


@contextmanager
def new_segment(
    archive: Path, layer: Layer, table: str, job_number: int, made: list[Segment], *, awaits_disk: bool = True
) -> Iterator[Path]:
    """Yield a draft to write. Once it is in place, it is added to `made`. It must be on disk before it is listed."""
    draft = private_file(archive / "drafts" / layer / unique_name())
    yield draft
    if awaits_disk:
        await_disk(draft)
    segment = Segment(f"{table}/{job_number:010}-{checksum(draft)}.parquet", draft.stat().st_size)
    draft.replace(archive / "segments" / segment.name)
    made.append(segment)


def is_intact(path: Path, size: int) -> bool:
    """Parquet readers notice only some damage, so a segment is named for its content."""
    named = path.stem.partition("-")[2]
    if not path.is_file() or path.stat().st_size != size:
        return False
    return len(named) != _CHECKSUM_DIGITS or named == checksum(path)


def write_segment(path: Path, table: str, batches: list["RecordBatch"]) -> None:
    write_parquet(path, columns_of(table), batches, _REPETITIVE, _GROUP_ROWS.get(table))


class SegmentWriter:
    """Gathers the rows of one job, and writes a segment per table at each flush."""

    def __init__(self, archive: Path, layer: Layer, job_number: int, sieve: Sieve) -> None:
        self.rows, self._sieve = Rows(layer), sieve
        self.segments: list[Segment] = []
        self._archive, self._layer, self._job_number = archive, layer, job_number
        self._batches: dict[str, list[RecordBatch]] = {table: [] for table in TABLES[layer]}
        # For each run of rows that is not in a batch yet: where it ends, and the values of its origin's columns.
        self._runs: dict[str, list[tuple[int, tuple[object, ...]]]] = {table: [] for table in TABLES[layer]}
        self._next_row_id = job_number << 32

    def attribute_to(self, source: Source, reader: Reader) -> None:
        """Mark the rows added since the last call as read from `source`."""
        origin = (reader.version, int(reader.rank), source.path, reader.name, source.root.path, source.root.account)
        for table, runs in self._runs.items():
            records, start = getattr(self.rows, table), runs[-1][0] if runs else 0
            if self._sieve:
                records[start:] = [record for record in records[start:] if self._sieve.keeps(table, record)]
            count = len(records)
            runs.append((count, origin))
            if count >= _BATCH_ROWS:
                self._close_batch(table)

    def flush(self) -> None:
        for table, batches in self._batches.items():
            self._close_batch(table)
            if batches:
                with new_segment(
                    self._archive, self._layer, table, self._job_number, self.segments, awaits_disk=False
                ) as draft:
                    write_segment(draft, table, batches)
                batches.clear()

    def _close_batch(self, table: str) -> None:
        records, runs, types = getattr(self.rows, table), self._runs[table], columns_of(table)
        if records:
            row_ids = range(self._next_row_id, self._next_row_id + len(records))
            self._next_row_id = row_ids.stop
            columns: list[Sequence[Any]] = [*zip(*map(astuple, records), strict=True), row_ids]
            for index in range(len(types) - len(columns)):
                column: list[object] = []
                for end, origin in runs:
                    column += [origin[index]] * (end - len(column))
                columns.append(column)
            self._batches[table].append(record_batch(types, columns))
        records.clear()
        runs.clear()
