"""Other tools' stores as DuckDB sees them. A store is not touched until a query needs one of its tables."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from msgspec.structs import asdict

from workbench.discovery.places import root_of_database, roots_of_store
from workbench.discovery.registry import READERS
from workbench.discovery.walking import Discovery
from workbench.errors import UsageError, WorkbenchError
from workbench.readers.contract import Root
from workbench.readers.databases import DatabaseReader
from workbench.readers.shapes import moment
from workbench.readers.sqlite import StoreError
from workbench.sqltext import literal, read_parquet, rows_as_sql
from workbench.stores.inventory import RESERVED_NAMES, Description, Found, describe, named
from workbench.stores.notes import MARKDOWN, NoteReader
from workbench.stores.snapshots import Wanted, mapped_columns, snapshot

_ATTACH = re.compile(
    r"""(?:\s|--[^\n]*\n|/\*(?s:.*?)\*/)*+attach\s+(?:database\s+)?(?:if\s+not\s+exists\s+)?'(?:sqlite:)?((?:[^']|'')+)'\s*(?:as\s+"?(\w+)"?\s*)?"""
    r"(\([^)]*\))?\s*(?:;|$)",
    re.IGNORECASE,
)


class Attachments:
    def __init__(
        self, roots: Iterable[Root], folder: Path, warn: Callable[[str], None], projects: Callable[[], list[str]] = list
    ) -> None:
        """`projects` gives the folders that agents have worked in, whose instruction files are memory too."""
        roots, self._projects = list(roots), projects
        self._note_roots = [root for root in roots if isinstance(READERS.get(root.reader), NoteReader)]
        self._roots = [root for root in roots if isinstance(READERS.get(root.reader), DatabaseReader)]
        self._folder, self._warn = folder, warn
        self.failures: dict[str, str] = {}  # The stores that the last query left out, each with the cause.
        self._added: dict[str, Found] = {}

    def stores(self) -> dict[str, Found]:
        found = ((READERS[source.root.reader], source.key) for source in Discovery().find(self._roots))
        return named(Found(reader, path) for reader, path in found if isinstance(reader, DatabaseReader)) | self._added

    def memory_stores(self) -> dict[str, tuple[DatabaseReader | NoteReader, str]]:
        """Each one's reader and path, by its name."""
        databases = {name: store for name, store in self.stores().items() if "facts" in store.reader.tables}
        return {**databases, **self._notes()}

    def memory_store_at(self, path: str) -> tuple[str, DatabaseReader | NoteReader]:
        """The name and reader of a store, whether or not it was found."""
        known = ((name, reader) for name, (reader, found) in self.memory_stores().items() if found == path)
        readers = (READERS[root.reader] for root in (roots_of_store(Path(path)) if os.path.isfile(path) else []))
        for name, reader in chain(known, ((path, reader) for reader in readers)):
            if isinstance(reader, NoteReader) or (isinstance(reader, DatabaseReader) and "facts" in reader.tables):
                return name, reader
        raise WorkbenchError(f"There is no memory store at {path}.")

    def _notes(self) -> dict[str, tuple[NoteReader, str]]:
        projects = [
            Root(MARKDOWN.name, folder)
            for folder in self._projects()
            if os.path.isabs(folder) and folder[:2] not in ("//", "\\\\")
        ]
        found = ((READERS[source.root.reader], source.key) for source in Discovery().find(self._note_roots + projects))
        return {
            path: (reader, path)
            for reader, path in sorted(found, key=lambda one: one[1])
            if isinstance(reader, NoteReader)
        }

    def _note_queries(self, mapped: list[str]) -> dict[str, str]:
        """`facts` and `entities` from plain files, which are few and small enough to read at each query."""
        rows: dict[str, list[dict[str, object]]] = {"facts": [], "entities": []}
        for path, (reader, _) in self._notes().items() if rows.keys() & set(mapped) else ():
            try:
                facts = reader.facts(path)
            except (OSError, ValueError) as error:
                self.failures[path] = getattr(error, "strerror", None) or str(error)
                self._warn(f"{path}: {self.failures[path]}")
                continue
            rows["facts"] += [
                asdict(fact)
                | {"store": path, "created_at": moment(fact.created_at), "updated_at": moment(fact.updated_at)}
                for fact in facts
            ]
            names = Counter(name for fact in facts for name in fact.entity_names)
            rows["entities"] += [
                {"store": path, "entity_id": str(number), "name": name, "facts": count}
                for number, (name, count) in enumerate(names.items(), 1)
            ]
        return {
            table: rows_as_sql({"store": "VARCHAR"} | mapped_columns(table), rows[table])
            for table in rows
            if table in mapped
        }

    def descriptions(self, table: str | None = None) -> list[Description]:
        """Of all stores, or of the kinds that give a table."""
        stores = self.stores().items()
        return [describe(name, one, self._folder) for name, one in stores if table in (None, *one.reader.tables)]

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

    def queries(self, mapped: list[str], raw: list[tuple[str, str]], forgotten: list[str]) -> dict[str, str]:
        """The SQL of `stored.TABLE` for each mapped table, and of each `STORE.TABLE` whose store exists."""
        branches = {table: [rows_as_sql({"store": "VARCHAR"} | mapped_columns(table), [])] for table in mapped}
        queries, paths, self.failures = {}, set(), {}
        for name, (reader, path) in self.stores().items():
            wanted = [Wanted(table, False) for table in mapped if table in reader.tables and path not in paths]
            wanted += [Wanted(table, True) for store, table in raw if store == name]
            paths.add(path)
            try:
                files = snapshot(reader, path, wanted, self._folder, forgotten) if wanted else {}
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
        for table, query in self._note_queries(mapped).items():
            branches[table].append(query)
        return queries | {f"stored.{table}": " union all ".join(selects) for table, selects in branches.items()}
