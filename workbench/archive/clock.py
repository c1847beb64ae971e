"""The present, for erasing by age. That cannot be undone, so a leap of the clock is believed only once it has held."""

import time

from workbench.archive.catalog import Catalog
from workbench.state import StateFile

LEAP_DAYS, SETTLING_DAYS = 7, 3

_DAY = 86_400
_SCHEMA = "create table readings (believed real not null, leapt_to real)"


def believed_time(catalog: Catalog) -> float:
    """In seconds. It is never ahead of the clock."""
    with StateFile(catalog.folder / "clock.sqlite", _SCHEMA).changing() as database:
        now = time.time()
        believed, leapt_to = database.execute("select believed, leapt_to from readings").fetchone() or (now, None)
        if leapt_to and now >= leapt_to + SETTLING_DAYS * _DAY:
            believed, leapt_to = leapt_to, None
        if now <= believed + LEAP_DAYS * _DAY:
            believed, leapt_to = now, None
        else:
            leapt_to = min(leapt_to or now, now)
        database.execute("delete from readings")
        database.execute("insert into readings values (?, ?)", (believed, leapt_to))
    return float(believed)
