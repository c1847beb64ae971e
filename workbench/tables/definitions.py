"""The tables of one DuckDB connection. Each is defined, with all that it reads, when it is first needed."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.segments import columns_of
from workbench.archive.status import SOURCE_COLUMNS, source_statuses
from workbench.caches import Cache, fingerprint
from workbench.cost.prices import SAVINGS_MODEL, Price, Priceable, PriceBook
from workbench.masking import mask_sql
from workbench.readers.contract import Root
from workbench.readers.records import TABLES
from workbench.sqltext import columns_of_struct, literal, query_file, query_rules, read_parquet, rows_as_sql
from workbench.tables import unlogged
from workbench.tables.engine import duckdb
from workbench.tables.spend_updates import SPEND, update_spend

# Small, dear to compute and read by every report or page: these stay on disk until their segments change.
_CACHED = {
    SPEND: TABLES["usage"],
    "staging.session_facts": ("threads",),
    "staging.session_titles": ("titles", "parts"),
    "staging.session_ends": ("parts", "own_totals"),
}
# These are mostly empty, and as tables they let the planner skip the search for forks, second-hand rows and prices.
_MATERIALIZED = ("staging.families", "staging.outranked_text", "message_tokens")
# Logged usage and the sizes of other messages are priced by the same SQL.
_PRICED = {
    "staging.priced_requests": {"usage": "staging.unique_requests", "prices": "given.prices"},
    "staging.priced_messages": {"usage": "staging.message_usage", "prices": "given.message_prices"},
}
_PRICEABLES = {
    "prices": "select distinct model, coalesce(tier, 'standard'), coalesce(region, 'global') from archived.requests",
    "message_prices": "select distinct model from given.message_sizes",
    "savings_prices": f"select {literal(SAVINGS_MODEL)} as model",
}
_REFERENCE = re.compile(r"\b(?:archived|staging|given)\.\w+|(?<=\bfrom )spend\b")


def references_in(query: str) -> list[str]:
    return _REFERENCE.findall(query)


class Definitions:
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        catalog: Catalog,
        prices: PriceBook,
        accounts: list[Root],
        reveal: bool,
    ) -> None:
        self.connection = connection
        self.segments: list[Segment] = []
        self.prices_key = ""
        self.defined: set[str] = set()
        self._catalog, self._prices, self._accounts, self._reveal = catalog, prices, accounts, reveal

    def refresh(self) -> None:
        """Forget whatever the segments and prices of now outdate."""
        segments, prices_key = self._catalog.segments(), self._prices.key
        if (segments, prices_key) != (self.segments, self.prices_key):
            self.segments, self.prices_key, self.defined = segments, prices_key, set()
        self.defined -= {"sources", "given.sources"}  # A source can change without a new segment.

    def define(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.defined:
                continue
            schema, _, table = name.rpartition(".")
            if name == "staging.mask":
                self.create("macro", f"{name}(text)", "text" if self._reveal else mask_sql("text"))
            elif name == unlogged.NAME:
                unlogged.define_message_sizes(self, self._cache(name))
            elif schema == "archived":
                self.create("view", name, self.rows_of(table, self.segments))
            elif schema == "given":
                self.create("table", name, self._given(table))
            elif name in _CACHED:
                self._define_cached(name)
            else:
                self.create("table" if name in _MATERIALIZED else "view", name, self.query_of(name))
            self.defined.add(name)

    def create(self, kind: str, name: str, query: str) -> None:
        self.connection.execute(f"create or replace {kind} {name} as {query}")

    def column(self, query: str) -> list[str]:
        return [value for (value,) in self.connection.execute(query).fetchall()]

    def load(self, name: str, cached: Path) -> bool:
        """Say whether it worked. A missing or damaged cache is made again."""
        try:
            self.create("table", name, f"from {read_parquet([cached])}")
        except duckdb.Error:
            return False
        return True

    def save(self, name: str, draft: Path, note: str = "") -> None:
        options = f"format parquet, use_tmp_file false, kv_metadata {{note: {literal(note)}}}"
        self.connection.execute(f"copy {name} to {literal(draft)} ({options})")

    def query_of(self, name: str) -> str:
        """The SQL of a table, once all that it reads is defined."""
        query = (
            query_file("staging/priced").format(**_PRICED[name])
            if name in _PRICED
            else query_file(name.replace(".", "/"))
        )
        self.define(references_in(query))
        return query

    def rows_of(self, table: str, segments: Iterable[Segment]) -> str:
        paths = [self._catalog.path_of(segment.name) for segment in segments if segment.table == table]
        return f"from {read_parquet(paths)}" if paths else rows_as_sql(columns_of(table), [])

    @contextmanager
    def narrowed(self, table: str, query: str, derived: Iterable[str] = ()) -> Iterator[None]:
        """Let the usual queries see only some rows of an archived table. `derived` holds results made from it."""
        name, before = f"archived.{table}", self.defined
        self.create("view", name, query)
        self.defined = (before | {name}) - set(derived)
        try:
            yield
        finally:
            self.defined = before - {name, *derived}
            self.define([name, *(one for one in derived if one in before)])

    def _cache(self, name: str) -> Cache:
        return Cache(self._catalog.folder / "cache", name, ".parquet")

    def _given(self, table: str) -> str:
        """The tables that come from Python and not from segments."""
        if table == "accounts":
            accounts = {(root.reader, root.path): root.account for root in reversed(self._accounts)}
            rows = [{"reader": reader, "root": root, "account": name} for (reader, root), name in accounts.items()]
            return rows_as_sql(dict.fromkeys(["reader", "root", "account"], "VARCHAR"), rows)
        if table == "sources":
            return rows_as_sql(SOURCE_COLUMNS, source_statuses(self._catalog))
        self.define(references_in(_PRICEABLES[table]))
        wanted = self.connection.execute(f"from ({_PRICEABLES[table]}) where model is not null").fetchall()
        return rows_as_sql(columns_of_struct(Price), self._prices.prices(Priceable(*row) for row in wanted))

    def _define_cached(self, name: str) -> None:
        inputs = [segment.name for segment in self.segments if segment.table in _CACHED[name]]
        rules = fingerprint(query_rules(), mask_sql("text"), self._reveal, self._accounts, self.prices_key)
        cache, key = self._cache(name), f"{rules}-{fingerprint(inputs)}"
        if self.load(name, cache.path(key)):
            return
        if not (name == SPEND and any(update_spend(self, earlier) for earlier in cache.paths(rules))):
            self.create("table", name, self.query_of(name))
        if not self._reveal:
            with cache.writing(key) as draft:
                self.save(name, draft, " ".join(inputs))
