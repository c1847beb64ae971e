"""Find the segments that are not as they were written, and go on without them."""

import shutil

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.erasing import alone
from workbench.archive.upkeep import damaged
from workbench.errors import WorkbenchError
from workbench.readers.records import TABLES


def check(catalog: Catalog) -> None:
    suspects = damaged(catalog, catalog.segments())
    # Another process may have replaced some meanwhile.
    if paths := [str(catalog.path_of(one.name)) for one in catalog.segments() if one in suspects]:
        raise WorkbenchError(
            f"Damaged or missing: {', '.join(paths)}. Restore from a backup, or run `workbench doctor --repair`, "
            "which gives up their rows and reads the transcripts that remain again."
        )


def repair(catalog: Catalog) -> list[Segment]:
    """Returns those that count no more. Their files stay. The caches go, as they may be damaged too."""
    with alone(catalog):
        lost = damaged(catalog, catalog.segments())
        shutil.rmtree(catalog.folder / "cache", ignore_errors=True)
        for layer, tables in TABLES.items():
            if of_layer := [one for one in lost if one.table in tables]:
                catalog.give_up(layer, of_layer)
    return lost
