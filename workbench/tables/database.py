"""One in-memory DuckDB over the archive and the stores. It works out which tables a query needs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.archive.catalog import Catalog, Segment
from workbench.caches import fingerprint
from workbench.cost.prices import PriceBook
from workbench.errors import RefusedError, UsageError
from workbench.readers.contract import Root
from workbench.readers.records import RECORD_TYPES
from workbench.sqltext import ascii_lower, identifier, literal, query_file, rows_as_sql
from workbench.stores.inventory import RESERVED_NAMES, STORE_COLUMNS
from workbench.stores.snapshots import MAPPED
from workbench.tables.attachments import Attachments
from workbench.tables.by_session import SIGNALS, current_queries
from workbench.tables.definitions import Definitions, Overlay, references_in
from workbench.tables.engine import connect, duckdb
from workbench.tables.parsing import parse
from workbench.tables.schema import PUBLIC_TABLES, WITHOUT_TEXT

_FROM_FILES = ("events", "checkpoints", "incidents", "instructions", "instruction_revisions")
_ARCHIVED = tuple(f"archived.{table}" for table in RECORD_TYPES)
_CATALOG_VIEW = re.compile(r"\b(information_schema|pg_catalog|duckdb_(tables|views|columns)|sqlite_master|pragma)\b")
_QUALIFIED = re.compile(r'\b(?:from|join|describe|summarize|copy)\s+"?(\w+)"?\s*\.\s*(?:"([^"]+)"|(\w+))')
_WRITTEN = re.compile(r'\b(?:insert\s+into|update|delete\s+from|(?:drop|alter|create)\s+table)\s+"?(\w+)"?\s*\.')

Engine = Callable[[str], duckdb.DuckDBPyRelation]


class Database:
    def __init__(
        self,
        catalog: Catalog,
        prices: PriceBook,
        accounts: list[Root],
        attachments: Attachments,
        stored: Callable[[list[str]], dict[str, str]],
        *,
        reveal: bool = False,
        shows_text: bool = True,
        overlay: Overlay | None = None,
    ) -> None:
        self.connection = connect(catalog.folder)
        self.folders: list[Path] = [catalog.folder / "segments", catalog.folder / "cache"]  # All that tables use.
        self.folders += [overlay.folder] if overlay else []
        self._tables = Definitions(self.connection, catalog, prices, accounts, reveal, shows_text, overlay)
        self._attachments, self._stored = attachments, stored
        self._is_frozen = False
        self._attached: set[str] = set()  # From stores, since the last refresh.
        self._ever_named: set[str] = set()
        self._engine: Engine | None = None

    def answer_with(self, engine: Callable[[Definitions], Engine]) -> None:
        """From now on, `select` and `analyse` run there."""
        self._engine = engine(self._tables)

    @property
    def zone(self) -> str:
        """The zone in which timestamps become dates: the system's, until another is set."""
        return str(self._tables.column("select current_setting('TimeZone')")[0])

    @zone.setter
    def zone(self, zone: str) -> None:
        self.connection.execute(f"set global TimeZone = {literal(zone)}")

    @contextmanager
    def frozen(self) -> Iterator[str]:
        """Let several queries see the same rows, whatever is written meanwhile. Yields a key for the archive's."""
        self._refresh()
        was_frozen, self._is_frozen = self._is_frozen, True
        try:
            yield fingerprint(self._tables.segments, self._tables.prices_key, len(self._tables.forgotten))
        finally:
            self._is_frozen = was_frozen

    def freeze(self) -> None:
        """From now on the rows stay as they are."""
        self._refresh()
        self._is_frozen = True

    def prepare(self, query: str) -> None:
        """Define the tables that a query may read, over the segments and stores as they are now."""
        self._refresh()
        names = self._tables_in(query)
        for name in () if self._tables.shows_text else sorted(names.intersection(PUBLIC_TABLES) - {*WITHOUT_TEXT}):
            raise RefusedError(f'The table "{name}" holds text, which this link does not show.')
        self._attach(names - self._attached)
        self._tables.define(table for table in (*PUBLIC_TABLES, *_ARCHIVED) if table in names)

    def select(self, query: str) -> duckdb.DuckDBPyRelation:
        """Run any SQL over the public tables."""
        self.prepare(query)
        return (self._engine or self.connection.sql)(query)

    def internal(self, query: str) -> duckdb.DuckDBPyConnection:
        """Run a query of our own, which may read the tables behind the public ones, and so unmasked text."""
        self._prepare_internal(query)
        return self.connection.execute(query)

    def analyse(self, query: str) -> duckdb.DuckDBPyConnection | duckdb.DuckDBPyRelation:
        """The same for a query of figures, which another engine may answer."""
        self._prepare_internal(query)
        return (self._engine or self.connection.execute)(query)

    def _prepare_internal(self, query: str) -> None:
        self._refresh()
        public = {name for name in re.findall(r"\b(?:from|join) (\w+)\b", query) if name in PUBLIC_TABLES}
        self._attach((public | set(re.findall(r"\bstored\.(\w+)", query))) - self._attached)
        self._tables.define([*public, *references_in(query)])

    def hold(self, sessions: list[str]) -> None:
        """From now on the rows stay as they are, and only those of these sessions are whole."""
        self._is_frozen = False
        self._refresh()
        self._tables.hold(sessions)
        self._is_frozen = True

    def has_signals(self) -> bool:
        """Whether those of all sessions are in the cache, as of now."""
        self._refresh()
        return bool(current_queries(self._tables, SIGNALS))

    @property
    def segments(self) -> list[Segment]:
        """Those that the last query saw."""
        return self._tables.segments

    def count(self, table: str, condition: str = "true") -> int:
        """The rows of any table, also one of those behind the public ones."""
        return int(self._select("count(*)", table, condition)[0])

    def distinct(self, table: str, column: str, condition: str = "true") -> list[str]:
        return sorted(self._select(f"distinct {column}", table, f"{column} is not null and {condition}"))

    def _select(self, column: str, table: str, condition: str) -> list[str]:
        if not self._is_frozen:
            self._tables.refresh()
        self._tables.define([table, *references_in(condition)])
        return self._tables.column(f"select {column} from {table} where {condition}")

    def _refresh(self) -> None:
        if not self._is_frozen:
            self._tables.refresh()
            self._attached = set()

    def _tables_in(self, query: str) -> set[str]:
        found, text = parse(self.connection, query), ascii_lower(query)
        if found.lists_catalog or _CATALOG_VIEW.search(text):
            return {*PUBLIC_TABLES, *found.tables}
        names = found.tables
        if not found.select_count or found.table_functions:  # The parse does not show all that it reads.
            names |= set(re.findall(r"\w+", text)).intersection(PUBLIC_TABLES)
            names |= {f"{store}.{quoted or plain}" for store, quoted, plain in _QUALIFIED.findall(text)}
        if not found.select_count:
            if (written := _WRITTEN.search(text)) and written[1] in self._attachments.stores():
                raise UsageError(f"The store {written[1]} is read-only.")
            self._ever_named |= names
        is_known = all("." in name or name in found.steps or name in PUBLIC_TABLES for name in found.tables)
        return names if is_known else names | self._ever_named  # The user's own view may read any of those.

    def _attach(self, names: set[str]) -> None:
        read = " ".join(query_file(table) for table in PUBLIC_TABLES if table in names)
        mapped = [table for table in MAPPED if re.search(rf"\bstored\.{table}\b", read)]
        qualified = (name.partition(".") for name in sorted(names) if "." in name)
        raw = [(store, table) for store, _, table in qualified if store not in RESERVED_NAMES]
        if from_files := [table for table in _FROM_FILES if table in names]:
            for name, query in self._stored(from_files).items():
                self._tables.create("view" if name == "stored.events" else "table", name, query)
        if "stores" in names:
            self._tables.create("table", "stored.stores", rows_as_sql(STORE_COLUMNS, self._attachments.descriptions()))
        for name, query in (
            self._attachments.queries(mapped, raw, self._tables.forgotten).items() if mapped or raw else ()
        ):
            schema, _, table = name.partition(".")
            if schema == "stored":
                self._tables.create("table", name, query)
            else:
                self._define_raw(identifier(schema), identifier(table), query)
        self._attached |= names

    def _define_raw(self, schema: str, table: str, query: str) -> None:
        self._tables.define(["staging.mask"])
        rows = self.connection.sql(query)
        masks = {"VARCHAR": "staging.mask({0})", "BLOB": "coalesce(encode(staging.mask(try(decode({0})))), {0})"}
        columns = (
            f"{masks.get(kind, '{0}').format(name)} as {name}"
            for name, kind in zip(map(identifier, rows.columns), map(str, rows.types), strict=True)
        )
        self.connection.execute(f"create schema if not exists {schema}")
        self._tables.create("view", f"{schema}.{table}", f"select {', '.join(columns)} {query}")
