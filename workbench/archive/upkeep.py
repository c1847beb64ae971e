"""Merge small segments, find damaged ones, and delete what nothing needs. A writer holds the layer's lock."""

import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.segments import COPY_OPTIONS, is_intact, new_segment
from workbench.errors import WorkbenchError
from workbench.readers.records import TABLES, Layer
from workbench.sqltext import literal, read_parquet

MERGE_COUNT = 24
GRACE_SECONDS = 3600  # A query that began before a merge still reads the old segments.

# Segments merge only with others of their size, so that no row is rewritten more than a few times.
_SIZE_CLASSES = list(pairwise([0, 2**15, 2**18]))


def delete_drafts(catalog: Catalog, layer: Layer) -> None:
    """Remove the half-written segments of a killed sync."""
    shutil.rmtree(catalog.folder / "drafts" / layer, ignore_errors=True)


def tidy(catalog: Catalog, layer: Layer) -> None:
    segments = catalog.segments()
    for table in TABLES[layer]:
        for low, high in _SIZE_CLASSES:
            alike = [segment for segment in segments if segment.table == table and low <= segment.size < high]
            for end in range(MERGE_COUNT, len(alike) + 1, MERGE_COUNT):
                _merge(catalog, layer, alike[end - MERGE_COUNT : end])
    with suppress(PermissionError):  # On Windows, one that is still open waits for the next sync.
        catalog.delete_retired(before=time.time() - GRACE_SECONDS)


def damaged(catalog: Catalog, segments: Iterable[Segment]) -> list[Segment]:
    return [one for one in segments if not is_intact(catalog.path_of(one.name), one.size)]


def check(catalog: Catalog) -> None:
    suspects = damaged(catalog, catalog.segments())
    # Another process may have replaced some meanwhile.
    if paths := [str(catalog.path_of(one.name)) for one in catalog.segments() if one in suspects]:
        raise WorkbenchError(
            f"Damaged or missing: {', '.join(paths)}. Restore from a backup, or run `workbench doctor --repair`, "
            "which gives up their rows and reads the transcripts that remain again."
        )


def _merge(catalog: Catalog, layer: Layer, segments: list[Segment]) -> None:
    import duckdb

    if damaged(catalog, segments):  # The merged one would pass for intact.
        return
    table, newest = segments[-1].table, segments[-1].job_number
    paths = read_parquet([catalog.path_of(segment.name) for segment in segments])
    merged: list[Segment] = []
    with new_segment(catalog.folder, layer, table, newest, merged) as draft, duckdb.connect() as connection:
        connection.execute(f"copy (from {paths}) to {literal(draft)} ({COPY_OPTIONS})")
    catalog.replace(segments, merged)
