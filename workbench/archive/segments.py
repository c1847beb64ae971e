"""Write records as Parquet segments."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, get_args

from msgspec import to_builtins
from msgspec.structs import astuple

from workbench.archive.catalog import Segment
from workbench.files import private_file, private_folder, unique_name
from workbench.readers.contract import Source
from workbench.readers.records import RECORD_TYPES, Layer, Rows

TABLES: dict[Layer, tuple[str, ...]] = {
    "usage": ("threads", "requests"),
    "text": ("parts", "calls", "results", "edits", "titles"),
}

_SQL_TYPES = {int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN", datetime: "TIMESTAMPTZ"}
_REPETITIVE = ("session_id", "model", "branch", "kind", "name", "source_path")


@cache
def columns_of(table: str) -> dict[str, str]:
    """A table's columns and their SQL types: its record's fields, then where each row came from."""
    annotations = RECORD_TYPES[table].__annotations__.items()
    columns = {name: _SQL_TYPES.get((get_args(kind) or [kind])[0], "VARCHAR") for name, kind in annotations}
    # `row_id` is unique in its table, and is larger for a later sync.
    columns |= {"row_id": "BIGINT", "reader_version": "BIGINT", "source_path": "VARCHAR"}
    return columns | ({"agent": "VARCHAR", "root": "VARCHAR", "account": "VARCHAR"} if table == "threads" else {})


def last_job_number(archive: Path, layer: Layer) -> int:
    """The highest number in use, by the segments of a killed sync too."""
    folders = [private_folder(archive / "segments" / table) for table in TABLES[layer]]
    return max((int(name[:10]) for folder in folders for name in os.listdir(folder) if name[:10].isdigit()), default=0)


@contextmanager
def new_segment(archive: Path, layer: Layer, table: str, job_number: int, made: list[Segment]) -> Iterator[Path]:
    """Yield a draft to write. Once it is safely in place, it is added to `made`."""
    draft = private_file(archive / "drafts" / layer / unique_name())
    yield draft
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    segment = Segment(f"{table}/{job_number:010}-{draft.name}.parquet", draft.stat().st_size)
    draft.replace(archive / "segments" / segment.name)
    made.append(segment)


class SegmentWriter:
    """Gathers the rows of one job, and writes a segment per table at each flush."""

    def __init__(self, archive: Path, layer: Layer, job_number: int) -> None:
        self.rows = Rows()
        self.segments: list[Segment] = []
        self._archive, self._layer, self._job_number = archive, layer, job_number
        self._origins: dict[str, list[tuple[Any, ...]]] = {table: [] for table in TABLES[layer]}
        self._next_row_id = job_number << 32

    def attribute_to(self, source: Source, reader_version: int) -> None:
        """Mark the rows added since the last call as read from `source`."""
        origin = (reader_version, source.path, source.root.agent, source.root.path, source.root.account)
        for table, origins in self._origins.items():
            origins += [origin] * (len(getattr(self.rows, table)) - len(origins))

    def flush(self) -> None:
        for table, origins in self._origins.items():
            if records := getattr(self.rows, table):
                row_ids = range(self._next_row_id, self._next_row_id + len(records))
                self._next_row_id = row_ids.stop
                columns = [*_transposed(list(map(astuple, records))), row_ids, *_transposed(origins)]
                with new_segment(self._archive, self._layer, table, self._job_number, self.segments) as draft:
                    _write_parquet(draft, columns_of(table), columns)
                records.clear()
                origins.clear()


def _transposed(rows: list[tuple[Any, ...]]) -> list[list[Any]]:
    values, width = list(chain.from_iterable(rows)), len(rows[0])
    return [values[column::width] for column in range(width)]


def _write_parquet(path: Path, types: dict[str, str], columns: Sequence[Sequence[Any]]) -> None:
    # arro3 imports in 5 ms and pyarrow in 120 ms, which is a third of a whole repeat report.
    from arro3.core import Array, DataType, Table
    from arro3.io import write_parquet

    plain = {
        "VARCHAR": DataType.string(),
        "BIGINT": DataType.int64(),
        "DOUBLE": DataType.float64(),
        "BOOLEAN": DataType.bool(),
    }
    arrays: dict[str, Any] = {}
    for (name, kind), values in zip(types.items(), columns, strict=False):
        if kind in plain:
            arrays[name] = Array(values, plain[kind])
        else:
            arrays[name] = Array(to_builtins(values), DataType.string()).cast(DataType.timestamp("us", tz="UTC"))
    write_parquet(
        Table.from_pydict(arrays),
        path,
        compression="zstd(2)",
        data_page_size_limit=8 * 2**20,
        dictionary_enabled=False,
        column_dictionary_enabled={name: True for name in _REPETITIVE if name in types},
        skip_arrow_metadata=True,
    )
