"""From each line of usage in the sources to the total."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from workbench.archive.catalog import Catalog
from workbench.discovery.registry import READERS
from workbench.errors import UsageError, suggestion
from workbench.parquet import record_batch, write_stream
from workbench.sqltext import filled, literal, query_file, read_parquet, typed_columns
from workbench.why.asking import Row, rows_of
from workbench.why.rows import Rows

if TYPE_CHECKING:
    from arro3.core import RecordBatch

    from workbench.tables.database import Database

FATES = {
    "counted": "Counted and priced",
    "placeholder": "Counted, with only an early output count: it cost more",
    "unpriced": "Counted, but its model has no price",
    "repeat": "Dropped: another line of its file is the same request",
    "copy": "Dropped: counted from another file",
    "inherited": "Dropped: a fork's copy of its original's request",
    "outranked": "Dropped: a better source has its session",
    "empty": "Dropped: it bills no tokens",
    "unread": "Written since the sync",
    "forgotten": "Not in the archive, from which some usage was erased",
    "unexplained": "In the file, but not in the archive",
}

_LINES = typed_columns("file line:BIGINT key is_empty:BOOLEAN")


class Audit:
    """Claude Code's and Codex's files are read again, apart from the readers. For other agents it starts from the
    archive."""

    def __init__(self, database: "Database", catalog: Catalog) -> None:
        self._database = database
        with TemporaryDirectory(dir=catalog.folder) as folder:
            write_stream(file := Path(folder, "lines"), _LINES, _usage_lines(catalog))
            database.internal(f"create or replace table working.lines as from {read_parquet([file])}")
        has_forgotten = any(one.has_usage for one in catalog.tombstones())
        database.internal(
            f"create or replace table working.fates as {filled(query_file('why/fates'), has_forgotten=has_forgotten)}"
        )
        database.internal("drop table working.lines")

    def summary(self) -> list[Row]:
        """The lines add up to all of them, and the requests and cost to the report's."""
        query = """
            select fate, count(*) as lines, coalesce(sum(requests), 0) as requests,
                cast(sum(microdollars) * 0.000001 as decimal(18, 6)) as cost_usd, min(file || ':' || line) as example
            from working.fates
            group by fate
        """
        rows = rows_of(self._database, query)
        found = {row["fate"]: row | {"meaning": FATES[row["fate"]]} for row in rows}
        return Rows((found[fate] for fate in FATES if fate in found), [*rows.columns, "meaning"])

    def lines(self, fate: str | None = None) -> list[Row]:
        if fate and fate not in FATES:
            raise UsageError(f'There is no fate "{fate}". {suggestion(fate, FATES)}')
        columns = (
            "file, line, fate, request_id, counted_at, cast(microdollars * 0.000001 as decimal(18, 6)) as cost_usd"
        )
        where = f"fate = {literal(fate)}" if fate else "true"
        return rows_of(
            self._database, f"select {columns} from working.fates where {where} order by file, line, request_id"
        )


def _usage_lines(catalog: Catalog) -> Iterator["RecordBatch"]:
    for _, layer, reader, _, path, *_ in catalog.sources():
        if layer == "usage" and reader in READERS:
            with suppress(OSError, EOFError):  # The agent has deleted it, and the archive has what it held.
                if lines := [(path, *line) for line in READERS[reader].usage_lines(path)]:
                    yield record_batch(_LINES, list(zip(*lines, strict=True)))
