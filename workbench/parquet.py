"""Write Parquet files. arro3 imports in 5 ms and pyarrow in 120 ms, which is a third of a whole repeat report."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins

if TYPE_CHECKING:
    from arro3.core import RecordBatch


def record_batch(types: dict[str, str], columns: Sequence[Sequence[Any]]) -> "RecordBatch":
    """`types` has each column's name and SQL type."""
    from arro3.core import Array, DataType, Field, RecordBatch, Schema

    plain = {
        "VARCHAR": DataType.string(),
        "BIGINT": DataType.int64(),
        "DOUBLE": DataType.float64(),
        "BOOLEAN": DataType.bool(),
        "BLOB": DataType.binary(),
    }
    arrays = [
        Array(values, plain[kind])
        if kind in plain
        else Array(_believable(values), DataType.string()).cast(DataType.timestamp("us", tz="UTC"))
        for kind, values in zip(types.values(), columns, strict=True)
    ]
    fields = [Field(name, array.type, nullable=True) for name, array in zip(types, arrays, strict=True)]
    return RecordBatch.from_arrays(arrays, schema=Schema(fields))


def _believable(times: Sequence[Any]) -> list[str | None]:
    """As ISO text. A placeholder such as the year 1 or 9999 is unknown: in some zone, Python could not hold it."""
    return [text if text and "1900" < text < "3000" else None for text in to_builtins(times)]


def write_parquet(
    path: Path, types: dict[str, str], batches: list["RecordBatch"], repetitive: Collection[str], group_rows: int | None
) -> None:
    import arro3.io
    from arro3.core import Table

    arro3.io.write_parquet(
        Table.from_batches(batches),
        content := BytesIO(),  # arro3 panics when a disk is full.
        compression="zstd(1)",
        data_page_size_limit=8 * 2**20,
        dictionary_enabled=False,
        column_dictionary_enabled={name: True for name in repetitive if name in types},
        max_row_group_size=group_rows,
        skip_arrow_metadata=True,
    )
    path.write_bytes(content.getbuffer())


@contextmanager
def streaming(path: Path, types: dict[str, str]) -> Iterator[Callable[["RecordBatch"], None]]:
    """Yields a function that writes a batch. Only one is held at a time, which arro3 cannot do."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(
        path, pa.schema(record_batch(types, [[] for _ in types]).schema), use_dictionary=False
    ) as writer:
        yield lambda batch: writer.write_batch(pa.record_batch(batch))


def write_stream(path: Path, types: dict[str, str], batches: Iterable["RecordBatch"]) -> None:
    with streaming(path, types) as write:
        for batch in batches:
            write(batch)
