"""Other tools' stores as DuckDB sees them. A store is not touched until a query needs one of its tables."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from workbench.discovery.places import root_of_database
from workbench.discovery.registry import READERS
from workbench.discovery.walking import Discovery
from workbench.errors import UsageError, WorkbenchError
from workbench.readers.contract import Root
from workbench.readers.databases import DatabaseReader
from workbench.readers.sqlite import StoreError
from workbench.sqltext import literal, read_parquet, rows_as_sql
from workbench.stores.inventory import RESERVED_NAMES, Description, Found, describe, named
from workbench.stores.snapshots import Wanted, mapped_columns, snapshot

_ATTACH = re.compile(
    r"""(?:\s|--[^\n]*\n|/\*(?s:.*?)\*/)*+attach\s+(?:database\s+)?(?:if\s+not\s+exists\s+)?'(?:sqlite:)?((?:[^']|'')+)'\s*(?:as\s+"?(\w+)"?\s*)?"""
    r"(\([^)]*\))?\s*(?:;|$)",
    re.IGNORECASE,
)


class Attachments:
    def __init__(self, roots: Iterable[Root], folder: Path, warn: Callable[[str], None]) -> None:
        self._roots = [root for root in roots if isinstance(READERS.get(root.reader), DatabaseReader)]
        self._folder, self._warn = folder, warn
        self.failures: dict[str, str] = {}  # The stores that the last query left out, each with the cause.
        self._added: dict[str, Found] = {}

    def stores(self) -> dict[str, Found]:
        found = ((READERS[source.root.reader], source.key) for source in Discovery().find(self._roots))
        return named(Found(reader, path) for reader, path in found if isinstance(reader, DatabaseReader)) | self._added

    def descriptions(self) -> list[Description]:
        return [describe(name, store, self._folder) for name, store in self.stores().items()]

    def take_attach_statements(self, query: str) -> str:
        """Do the ATTACH statements for SQLite files with which a query starts, and return the rest of it."""
        while match := _ATTACH.match(query):
            path, options = Path(match[1].replace("''", "'")).expanduser(), (match[3] or "").lower()
            if "sqlite" not in options + match[0].rpartition(match[1])[0][-9:] and (
                "type" in options or not path.is_file()
            ):
                break
            if not path.is_file():
                raise UsageError(f"There is no file {path}.")
            root, name = root_of_database(str(path)), (match[2] or re.sub(r"\W", "_", path.stem)).lower()
            reader = READERS[root.reader]
            assert isinstance(reader, DatabaseReader)
            if error := describe(name, Found(reader, root.path), self._folder).error:
                if "sqlite" not in match[0].lower():
                    break  # It may be one of DuckDB's own files.
                raise WorkbenchError(f"{path}: {error}")
            if name in RESERVED_NAMES:
                raise UsageError(f'The name "{name}" is taken. Attach {path.name} AS another.')
            self._added[name], query = Found(reader, root.path), query[match.end() :]
        return query

    def queries(self, mapped: list[str], raw: list[tuple[str, str]]) -> dict[str, str]:
        """The SQL of `stored.TABLE` for each mapped table, and of each `STORE.TABLE` whose store exists."""
        branches = {table: [rows_as_sql({"store": "VARCHAR"} | mapped_columns(table), [])] for table in mapped}
        queries, paths, self.failures = {}, set(), {}
        for name, (reader, path) in self.stores().items():
            wanted = [Wanted(table, False) for table in mapped if table in reader.tables and path not in paths]
            wanted += [Wanted(table, True) for store, table in raw if store == name]
            paths.add(path)
            try:
                files = snapshot(reader, path, wanted, self._folder) if wanted else {}
            except (StoreError, OSError) as error:
                if isinstance(error, OSError) and os.path.exists(path) and error.filename != path:
                    raise
                self.failures[path] = "is gone" if isinstance(error, OSError) else str(error)
                problem = f"{path}: {self.failures[path]}"
                if any(one.is_raw for one in wanted):
                    raise WorkbenchError(problem) from None
                self._warn(problem)
                continue
            for (table, is_raw), file in files.items():
                if is_raw:
                    queries[f"{name}.{table}"] = f"from {read_parquet([file])}"
                else:
                    branches[table].append(f"select {literal(name)}, * from {read_parquet([file])}")
        return queries | {f"stored.{table}": " union all ".join(selects) for table, selects in branches.items()}
