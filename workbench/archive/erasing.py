"""Erase what is forgotten from the segments, and from all that was made of them. It can be cut short and run again."""

import os
import shutil
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from workbench.archive import upkeep
from workbench.archive.catalog import Catalog, Segment
from workbench.archive.quoting import erase_quotations
from workbench.archive.segments import new_segment, write_segment
from workbench.archive.tombstones import KEYS, Sieve, Tombstone
from workbench.readers.records import TABLES, Layer

LOCKS = ("backup", "push", "usage", "text", "index", "documents", "signals", "attribution", "vectors")


def erase(catalog: Catalog, tombstones: list[Tombstone]) -> None:
    """Add these tombstones, and carry out all that are not carried out yet."""
    with alone(catalog):
        upkeep.check(catalog)  # A damaged segment would pass for intact once it is rewritten.
        catalog.add_tombstones(tombstones)
        pending = catalog.tombstones(only_pending=True)
        forgotten = [one.session_id for one in pending]
        for layer, tables in TABLES.items():
            upkeep.delete_drafts(catalog, layer)
            # All that these sessions have in the segments is from before.
            if sieve := Sieve((one._replace(until=float("inf")) for one in pending), layer):
                for segment in catalog.segments():
                    if segment.table in tables and segment.table in KEYS:
                        _sift(catalog, layer, segment, sieve, set(forgotten))
        erase_derived(catalog, forgotten, has_usage=any(one.has_usage for one in pending))
        catalog.finish_tombstones()


@contextmanager
def alone(catalog: Catalog) -> Iterator[None]:
    """Nothing else writes a segment, an index or a cache meanwhile."""
    with ExitStack() as locks:
        for name in LOCKS:
            locks.enter_context(catalog.writing(name))
        yield


def erase_derived(catalog: Catalog, sessions: list[str], *, has_usage: bool) -> None:
    """All but the listed segments that may quote these sessions."""
    erase_quotations(catalog, dict.fromkeys(sessions))
    erase_unlisted(catalog)
    outputs = {catalog.outputs(has_text=True), catalog.outputs(has_text=not has_usage)}
    for folder in [catalog.folder / "cache", *outputs, *catalog.folder.glob("spill-*")]:
        if os.path.exists(folder):
            shutil.rmtree(folder)


def erase_unlisted(catalog: Catalog) -> None:
    catalog.delete_retired(before=float("inf"))
    listed = {catalog.path_of(segment.name) for segment in catalog.segments()}
    for unlisted in set(catalog.folder.glob("segments/*/*")) - listed:
        unlisted.unlink()


def _sift(catalog: Catalog, layer: Layer, segment: Segment, sieve: Sieve, forgotten: Container[str]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with ParquetFile(catalog.path_of(segment.name)) as file:
        keys = file.read(["session_id", KEYS[segment.table]]).to_pylist()
        kept = [sieve.keeps(segment.table, SimpleNamespace(**row)) for row in keys]
        if all(kept):
            return
        rows = file.read().filter(pa.array(kept))
        if segment.table == "parts":  # A fork's copies were quoted under its name, if they counted as its own then.
            lost = defaultdict(list)
            for row in file.read(["session_id", "message_id"]).filter(pa.array([not one for one in kept])).to_pylist():
                if row["session_id"] not in forgotten:
                    lost[row["session_id"]].append(row["message_id"])
            erase_quotations(catalog, lost)
    made: list[Segment] = []
    if rows.num_rows:
        with new_segment(catalog.folder, layer, segment.table, segment.job_number, made) as draft:
            write_segment(draft, segment.table, rows.to_batches())
    catalog.replace([segment], made)
