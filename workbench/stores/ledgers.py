"""Where ledgers lie. `workbench/ledger` reads them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workbench.files import LEDGER_EVENTS
from workbench.readers.contract import Reader, Root, Source, Variables, Walk, folder_named
from workbench.stores.hermes import homes


class Ledgers(Reader):
    name = "ledger"
    patterns = (LEDGER_EVENTS,)
    holds_sessions = False

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        usual = [folder_named(variable("TOTAL_RECALL_HOME"), home / ".total-recall"), home / ".total-recall"]
        profiles = [one for top in homes(home, variable) for one in [top, *sorted(top.glob("profiles/*/"))]]
        return list(dict.fromkeys([*usual, *(profile / "total-recall" for profile in profiles)]))

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        return (source for source in super().find(root, walk) if Path(source.path).match(LEDGER_EVENTS))

    def recognises(self, record: dict[str, Any]) -> bool:
        return {"event_id", "hash", "prev_hash"} <= record.keys()

    def holds(self, path: Path) -> bool:
        """Even an empty or a damaged one is known by its place."""
        return os.path.isfile(path / LEDGER_EVENTS) or path.match(LEDGER_EVENTS)


KIND = Ledgers()
