"""SQLite files beside the archive that quote sessions, such as the semantic index, Recall and conversations.

Each has a view `forgotten`, whose trigger erases what is derived from a session that is inserted into it. A session
that only loses what it shared with a forgotten one comes with `message_ids`, as JSON.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from workbench.archive.catalog import Catalog
from workbench.state import StateFile

_FORGETTING = "insert into forgotten values (?, ?)"


class QuotingFile(StateFile):
    def __init__(self, catalog: Catalog, name: str, schema: str, on_forgetting: str) -> None:
        """`on_forgetting` is statements in which `new.session_id` names the session."""
        self._catalog = catalog
        view = "create view if not exists forgotten as select null as session_id, null as message_ids"
        trigger = f"create trigger if not exists forgetting instead of insert on forgotten begin {on_forgetting}; end"
        super().__init__(path_of(catalog, name), f"{schema}; {view}; {trigger}")

    def mark(self) -> int:
        """To be taken before any text is read that will be written here."""
        return len(self._catalog.forgotten()) - len(self._catalog.tombstones(only_pending=True))

    @contextmanager
    def quoting(self, mark: int) -> Iterator[sqlite3.Connection]:
        """Whatever is written of a session that has been forgotten since the mark never reaches the file."""
        with self.changing() as database:
            yield database
            database.executemany(_FORGETTING, [(one, None) for one in self._catalog.forgotten()[mark:]])


def path_of(catalog: Catalog, name: str) -> Path:
    return catalog.folder / "quoting" / f"{name}.sqlite"


def files_in(catalog: Catalog, pattern: str = "*") -> list[Path]:
    return sorted(path_of(catalog, "any").parent.glob(f"{pattern}.sqlite"))


def erase_quotations(catalog: Catalog, sessions: Mapping[str, list[str] | None]) -> None:
    """Each session with the messages that it loses, or with None if it is forgotten."""
    rows = [(name, None if lost is None else json.dumps(lost)) for name, lost in sessions.items()]
    for path in files_in(catalog) if rows else ():
        with StateFile(path, None).changing() as database:
            if database.execute("select 1 from sqlite_master where name = 'forgotten'").fetchone():
                database.executemany(_FORGETTING, rows)
