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

_LOCKS = ("usage", "text", "index", "documents", "signals", "attribution", "vectors")


@contextmanager
def alone(catalog: Catalog) -> Iterator[None]:
    """Be the only writer of all layers and caches."""
    with ExitStack() as locks:
        for name in _LOCKS:
            locks.enter_context(catalog.writing(name))
        yield


def erase(catalog: Catalog, tombstones: list[Tombstone]) -> None:
    """Add these tombstones, and carry out all that are not carried out yet."""
    with alone(catalog):
        upkeep.check(catalog)  # A damaged segment would pass for intact once it is rewritten.
        catalog.add_tombstones(tombstones)
        pending = catalog.tombstones(only_pending=True)
        forgotten = dict.fromkeys(one.session_id for one in pending)
        for layer, tables in TABLES.items():
            upkeep.delete_drafts(catalog, layer)
            # All that these sessions have in the segments is from before.
            if sieve := Sieve((one._replace(until=float("inf")) for one in pending), layer):
                for segment in catalog.segments():
                    if segment.table in tables and segment.table in KEYS:
                        _sift(catalog, layer, segment, sieve, forgotten)
        erase_quotations(catalog, forgotten)
        catalog.delete_retired(before=float("inf"))
        listed = {catalog.path_of(segment.name) for segment in catalog.segments()}
        for unlisted in set(catalog.folder.glob("segments/*/*")) - listed:
            unlisted.unlink()
        outputs = {catalog.outputs(has_text=True), catalog.outputs(has_text=not any(one.has_usage for one in pending))}
        for folder in [catalog.folder / "cache", *outputs, *catalog.folder.glob("spill-*")]:
            if os.path.exists(folder):
                shutil.rmtree(folder)
        catalog.finish_tombstones()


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
