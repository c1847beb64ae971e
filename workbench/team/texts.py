"""Pushed text becomes segments of the mirror's own archive."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.segments import COPY_OPTIONS, columns_of, last_job_number, new_segment
from workbench.sqltext import literal, named_queries, read_parquet
from workbench.tables.engine import connect
from workbench.team.allowed import tables_of
from workbench.team.snapshots import no_rows, rows_in


def archive(catalog: Catalog, files: dict[str, Path]) -> list[Segment]:
    """The files of one part, by table. The catalog does not list the segments yet."""
    made: list[Segment] = []
    job = last_job_number(catalog.folder, "text") + 1
    with closing(connect(catalog.folder)) as connection:
        for table in tables_of("text"):
            rows = rows_in([str(files[table])] if table in files else [], table)
            connection.execute(f"create view working.{table} as {rows}")
        for table, query in named_queries("team/text_segments").items():
            if not connection.execute(f"from ({query}) limit 1").fetchall():
                continue
            origin = f"{job << 32} + row_number() over () as row_id, 0 as reader_version, 0 as source_rank"
            rows = f"{no_rows(columns_of(table))} union all by name select *, {origin} from ({query})"
            with new_segment(catalog.folder, "text", table, job, made) as draft:
                connection.execute(f"copy ({rows}) to {literal(draft)} ({COPY_OPTIONS})")
    return made


def withdrawn(catalog: Catalog, gone: Collection[str], come: Collection[str]) -> list[str]:
    """The sessions that have a message or a title in the segments that have gone, and not in those that have come."""

    def rows(table: str, names: Collection[str]) -> str:
        paths = [catalog.path_of(name) for name in names if name.startswith(f"{table}/")]
        return read_parquet(paths) if paths else f"({no_rows(columns_of(table))})"

    lost = (
        f"select session_id from {rows(table, gone)} as gone anti join {rows(table, come)} as come using ({key})"
        for table, key in {"parts": "session_id, message_id", "titles": "session_id"}.items()
    )
    with closing(connect(catalog.folder)) as connection:
        return [session_id for (session_id,) in connection.execute(" union ".join(lost)).fetchall()]
