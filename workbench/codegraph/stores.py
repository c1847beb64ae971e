"""The stores that have a code graph."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from workbench.codegraph.graph import CodeGraph
from workbench.errors import UsageError, suggestion
from workbench.readers.sqlite import database_stamp
from workbench.sqltext import filled, query_file
from workbench.stores.tracedecay import project_of
from workbench.tables.attachments import Attachments


class CodeGraphs:
    """Holds the graph that was last asked for, until its store changes."""

    def __init__(self, attachments: Attachments, sql: Callable[[str], pl.DataFrame]) -> None:
        self._attachments, self._sql = attachments, sql
        self._held: tuple[tuple[str, str], CodeGraph] | None = None

    def names(self) -> list[str]:
        """Largest first."""
        found = (one for one in self._attachments.descriptions("symbols") if one.row_counts.get("nodes"))
        return [one.store for one in sorted(found, key=lambda one: -one.row_counts["nodes"])]

    def chosen(self, store: str | None) -> str:
        names = self.names()
        if store and store not in names:
            raise UsageError(f'There is no code graph "{store}". {suggestion(store, names, "Found")}')
        if not names:
            raise UsageError("No code graph was found. `workbench doctor` lists the stores.")
        return store or names[0]

    def get(self, store: str | None) -> CodeGraph:
        store = self.chosen(store)
        key = store, database_stamp(self._attachments.stores()[store].path)
        if not self._held or self._held[0] != key:
            queries = (filled(query_file(f"reports/graph_{name}"), store=store) for name in ("symbols", "edges"))
            self._held = key, CodeGraph(*map(self._sql, queries))
        return self._held[1]

    def activity_sql(self, store: str) -> str:
        """A query for how often agents have read and edited each file of the store's project."""
        project = project_of(Path(self._attachments.stores()[store].path))
        return filled(query_file("reports/file_activity"), root=f"{project.as_posix()}/", name=project.name)
