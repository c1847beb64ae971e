"""Go on without the segments that are not as they were written."""

import shutil

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.erasing import alone
from workbench.archive.upkeep import damaged
from workbench.readers.records import TABLES


def repair(catalog: Catalog) -> list[Segment]:
    """Returns those that count no more. Their files stay. The caches go, as they may be damaged too."""
    with alone(catalog):
        lost = damaged(catalog, catalog.segments())
        shutil.rmtree(catalog.folder / "cache", ignore_errors=True)
        for layer, tables in TABLES.items():
            if of_layer := [one for one in lost if one.table in tables]:
                catalog.give_up(layer, of_layer)
    return lost
