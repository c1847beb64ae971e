"""One in-memory DuckDB over the archive. Tables are defined when a query first needs them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.segments import TABLES, columns_of
from workbench.archive.status import SOURCE_COLUMNS, source_statuses
from workbench.caches import Cache, fingerprint, stamp_of
from workbench.cost.prices import Price, Priceable, PriceBook
from workbench.files import shipped, unique_name
from workbench.masking import mask_sql
from workbench.readers.contract import Root
from workbench.sqltext import columns_of_struct, literal, query_file, read_parquet, rows_as_sql
from workbench.tables.parsing import parse
from workbench.tables.schema import PUBLIC_TABLES

# Small, dear to compute and read by every report or page: these stay on disk until their segments change.
_CACHED = {
    "staging.session_spend": TABLES["usage"],
    "staging.session_facts": ("threads",),
    "staging.session_titles": ("titles", "parts"),
    "staging.session_ends": ("parts", "own_totals"),
}
_REFERENCE = re.compile(r"\b(?:archived|staging|given)\.\w+|(?<=\bfrom )spend\b")
_MAX_SESSIONS_TO_UPDATE = 200  # With more, it is as quick to compute everything.


class Database:
    def __init__(self, catalog: Catalog, prices: PriceBook, accounts: list[Root], *, reveal: bool = False) -> None:
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": str(catalog.folder / f"spill-{unique_name()}"),
            }
        )
        self.connection.execute(
            "".join(f"create schema {name};" for name in ("archived", "given", "staging", "working"))
        )
        self._catalog, self._prices, self._accounts, self._reveal = catalog, prices, accounts, reveal
        self._segments: list[Segment] = []
        self._prices_key = ""
        self._is_frozen = False
        self._defined: set[str] = set()

    @property
    def folders(self) -> list[Path]:
        """All that the tables read and write."""
        return [self._catalog.folder / "segments", self._catalog.folder / "cache"]

    @property
    def zone(self) -> str:
        """The zone in which timestamps become dates: the system's, until another is set."""
        ((zone,),) = self.connection.execute("select current_setting('TimeZone')").fetchall()
        return str(zone)

    @zone.setter
    def zone(self, zone: str) -> None:
        self.connection.execute(f"set global TimeZone = {literal(zone)}")

    @contextmanager
    def frozen(self) -> Iterator[str]:
        """Let several queries see the same rows, whatever a sync publishes meanwhile. Yields a key for those rows."""
        self._refresh()
        was_frozen, self._is_frozen = self._is_frozen, True
        try:
            yield fingerprint(self._segments, self._prices_key)
        finally:
            self._is_frozen = was_frozen

    def prepare(self, query: str) -> None:
        """Define the tables that a query may read, over the segments that are published now."""
        self._refresh()
        found = parse(self.connection, query)
        is_plain = found.select_count and not (found.table_functions or found.lists_catalog)
        is_known = is_plain and found.tables <= found.steps.union(PUBLIC_TABLES)
        self._define(table for table in PUBLIC_TABLES if table in found.tables or not is_known)

    def _refresh(self) -> None:
        if self._is_frozen:
            return
        segments, prices_key = self._catalog.segments(), self._prices.key
        if (segments, prices_key) != (self._segments, self._prices_key):
            self._segments, self._prices_key, self._defined = segments, prices_key, set()
        self._defined -= {"sources", "given.sources"}  # A source can change without a new segment.

    def _define(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._defined:
                continue
            schema, _, table = name.rpartition(".")
            if name == "staging.mask":
                self._create("macro", f"{name}(text)", "text" if self._reveal else mask_sql("text"))
            elif schema == "archived":
                self._create("view", name, self._rows_of(table, self._segments))
            elif schema == "given":
                self._create("table", name, self._given(table))
            elif name in _CACHED:
                self._define_cached(name)
            else:
                # `families` is mostly empty, and as a table it lets the planner skip the search for forks.
                self._create("table" if name == "staging.families" else "view", name, self._query_of(name))
            self._defined.add(name)

    def _create(self, kind: str, name: str, query: str) -> None:
        self.connection.execute(f"create or replace {kind} {name} as {query}")

    def _query_of(self, name: str) -> str:
        """The SQL of a table, once all that it reads is defined."""
        query = query_file(name.replace(".", "/"))
        self._define(_REFERENCE.findall(query))
        return query

    def _rows_of(self, table: str, segments: Iterable[Segment]) -> str:
        paths = [self._catalog.path_of(segment.name) for segment in segments if segment.table == table]
        return f"from {read_parquet(paths)}" if paths else rows_as_sql(columns_of(table), [])

    def _given(self, table: str) -> str:
        """The tables that come from Python and not from segments."""
        if table == "accounts":
            accounts = {(root.agent, root.path): root.account for root in reversed(self._accounts)}
            rows = [{"agent": agent, "root": root, "account": name} for (agent, root), name in accounts.items()]
            return rows_as_sql(dict.fromkeys(["agent", "root", "account"], "VARCHAR"), rows)
        if table == "sources":
            return rows_as_sql(SOURCE_COLUMNS, source_statuses(self._catalog))
        self._define(["archived.requests"])
        wanted = self.connection.execute(
            "select distinct model, coalesce(tier, 'standard'), coalesce(region, 'global') "
            "from archived.requests where model is not null"
        ).fetchall()
        return rows_as_sql(columns_of_struct(Price), self._prices.prices(Priceable(*row) for row in wanted))

    def _define_cached(self, name: str) -> None:
        inputs = [segment.name for segment in self._segments if segment.table in _CACHED[name]]
        rules = fingerprint(_rules(), self._reveal, self._accounts, self._prices_key)
        store, key = Cache(self._catalog.folder / "cache", name, ".parquet"), f"{rules}-{fingerprint(inputs)}"
        with suppress(duckdb.Error):  # A missing or damaged cache is made again.
            self._create("table", name, f"from {read_parquet([store.path(key)])}")
            return
        is_updated = name == "staging.session_spend" and any(map(self._update_spend, store.paths(rules)))
        if not is_updated:
            self._create("table", name, self._query_of(name))
        if not self._reveal:
            with store.writing(key) as draft:
                options = f"format parquet, use_tmp_file false, kv_metadata {{segments: {literal(' '.join(inputs))}}}"
                self.connection.execute(f"copy {name} to {literal(draft)} ({options})")

    def _update_spend(self, earlier: Path) -> bool:
        """Compute again only the sessions that have new rows, and those whose requests these could affect."""
        name = "staging.session_spend"
        try:
            covered = self._column(f"select decode(value) from parquet_kv_metadata({literal(earlier)})")[0].split()
            self._create("table", name, f"from {read_parquet([earlier])}")
        except duckdb.Error:
            return False
        new = [segment for segment in self._segments if segment.name not in covered]
        sessions: list[str] = []
        more = self._column(
            " union ".join(f"select session_id from ({self._rows_of(table, new)})" for table in TABLES["usage"])
        )
        while more:
            sessions += more
            if len(sessions) > _MAX_SESSIONS_TO_UPDATE:
                return False
            self._define(["archived.requests"])
            self._create("table", "working.sessions", f"select unnest({literal(sessions)}) as session_id")
            self._create(
                "table", "working.requests", "from archived.requests semi join working.sessions using (session_id)"
            )
            more = self._column(self._query_of("staging.linked_sessions"))
        if sessions:
            with self._requests_from("working.requests"):
                self.connection.execute(f"delete from {name} where session_id in (from working.sessions)")
                self.connection.execute(f"insert into {name} {self._query_of(name)}")
        return True

    @contextmanager
    def _requests_from(self, table: str) -> Iterator[None]:
        """Let the usual queries see only some of the archived requests."""
        narrowed, defined = {"archived.requests", "given.prices"}, self._defined
        self._create("view", "archived.requests", f"from {table}")
        self._defined = defined - {"given.prices", "staging.priced_requests"}
        try:
            yield
        finally:
            self._defined = defined - narrowed
            self._define(sorted(defined & narrowed))

    def _column(self, query: str) -> list[str]:
        return [value for (value,) in self.connection.execute(query).fetchall()]


@cache
def _rules() -> str:
    """Changes when a table's SQL or the mask does."""
    return fingerprint([stamp_of(path) for path in sorted(shipped("queries").glob("staging/*.sql"))], mask_sql("text"))
