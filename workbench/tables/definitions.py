"""The tables of one DuckDB connection. Each is defined, with all that it reads, when it is first needed."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.segments import columns_of
from workbench.archive.status import SOURCE_COLUMNS, source_statuses
from workbench.caches import Cache, fingerprint
from workbench.cost.prices import SAVINGS_MODEL, Price, Priceable, PriceBook
from workbench.masking import mask_sql, secrets_sql, suspect_sql
from workbench.readers.contract import Root
from workbench.readers.records import TABLES
from workbench.sqltext import columns_of_struct, filled, literal, query_file, query_rules, read_parquet, rows_as_sql
from workbench.tables import by_session, unlogged
from workbench.tables.engine import connect, duckdb
from workbench.tables.schema import MACHINE_COLUMNS, without_text
from workbench.tables.spend_updates import SPEND, update_spend, with_billing_links

# Small, dear to compute and read by every report or page: these stay on disk until their segments change.
_CACHED = {
    SPEND: TABLES["usage"],
    "staging.session_facts": ("threads",),
    "staging.session_titles": ("titles", "parts"),
    "staging.session_ends": ("parts", "own_totals"),
}
# These are mostly empty, and as tables they let the planner skip the search for forks, second-hand rows and prices.
_MATERIALIZED: tuple[str, ...] = ("staging.families", "staging.outranked_text", "message_tokens")
# A server reads these again and again, and they have few rows.
_MATERIALIZED += ("session_health", "staging.dropped_parts")
# Where only some sessions or the tables of `by_session` are worked out, these are read many times.
_STEPS = (
    "staging.unique_parts",
    "staging.unique_calls",
    "staging.call_outcomes",
    "staging.message_order",
    "staging.context_steps",
)
_MACROS = {
    "staging.readable": "field, text",
    "staging.category": "name",
    "staging.weight": "text",
    "staging.joined": "parts",
    "staging.command_in": "input",
    "staging.paths_read": "name, input",
}
_WHOLE = ("threads",)  # Names and ancestry depend on all sessions, so these are never narrowed.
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
_REFERENCE = re.compile(r"\b(?:archived|staging|given|pushed|once)\.\w+|(?<=\bfrom )(?:spend|sessions)\b")


def references_in(query: str) -> list[str]:
    return _REFERENCE.findall(query)


class Overlay(Protocol):
    """Tables that come from elsewhere, in place of those that are worked out from the archive."""

    folder: Path

    def query_of(self, name: str, segments: list[Segment], *, for_text: bool) -> str | None:
        """None for a table that it leaves as it is. `for_text` asks only for what the archive's own text needs."""


class Definitions:
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        catalog: Catalog,
        prices: PriceBook,
        accounts: list[Root],
        reveal: bool,
        shows_text: bool = True,
        overlay: Overlay | None = None,
    ) -> None:
        self._overlay, self._is_apart = overlay, False
        self.connection, self.catalog = connection, catalog
        self.forgotten: list[str] = []
        self._is_direct = False  # Whether tables are worked out here, whatever is cached.
        self._only: list[str] | None = None
        self.segments: list[Segment] = []
        self.prices_key = ""
        self.defined: set[str] = set()
        self.views: dict[str, str | None] = {}  # The SQL of each that was ever defined. None for any but a view.
        self.revision = 0  # It rises whenever one is defined anew.
        self._prices, self._accounts, self._reveal, self.shows_text = prices, accounts, reveal, shows_text

    def refresh(self) -> None:
        """Forget whatever the segments and prices of now outdate."""
        segments, prices_key = self.catalog.segments(), self._prices.key
        if (segments, prices_key) != (self.segments, self.prices_key):
            self.segments, self.prices_key, self.defined = segments, prices_key, set()
        if (forgotten := self.catalog.forgotten()) != self.forgotten:
            self.forgotten, self.defined = forgotten, set()
        self.defined -= {"sources", "given.sources", "marks", "given.marks"}  # These change without a new segment.

    def rules(self, *, is_priced: bool = True) -> str:
        """Changes with all that a cached table depends on, apart from its segments."""
        priced = (self._accounts, self.prices_key) if is_priced else None
        return fingerprint(query_rules(), mask_sql("text"), len(self.forgotten), priced)

    def apart(self) -> "Definitions":
        """The same segments on a connection of their own, to be narrowed."""
        other = Definitions(connect(self.catalog.folder), self.catalog, self._prices, self._accounts, reveal=False)
        other.segments, other.prices_key, other.forgotten = self.segments, self.prices_key, self.forgotten
        other._overlay, other._is_apart = self._overlay, True
        return other

    def hold(self, sessions: list[str]) -> None:
        """Take these sessions' signals from the cache if that is current, and else work out only their rows."""
        if self._overlay:
            return
        if not (cached := by_session.current_queries(self, by_session.SIGNALS)):
            self.narrow(sessions)
        for name, query in cached.items():
            self.create("table", name, f"{query} where session_id in {literal(sessions)}")
            self.defined.add(name)

    def narrow(self, sessions: list[str] | None) -> None:
        """From now on, work out the tables for these sessions or for all, without the caches.

        The tables also have rows of the sessions that share something with these, but only theirs are right.
        """
        self._is_direct, self._only = True, None
        self.defined = {name for name in self.defined if name in ("staging.mask", "staging.session_facts")}
        self._only = sessions and self.with_linked(sessions)
        self.defined -= {"archived.parts", "archived.requests"}

    def with_linked(self, sessions: list[str]) -> list[str]:
        """These sessions, and those that could own or have copied a message or request of theirs."""
        if not sessions:
            return []
        self.define(["archived.parts"])
        sharing = self.column(filled(query_file("staging/text_links"), sessions=sessions))
        return with_billing_links(self, sorted({*sessions, *sharing})) or []

    def define(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.defined:
                continue
            schema, _, table = name.rpartition(".")
            if macro := self._macro(name):
                self.create("macro", *macro)
            elif query := self._overlay and self._overlay.query_of(name, self.segments, for_text=self._is_apart):
                self.create("view", name, self._ready(name, query))
            elif name == unlogged.NAME:
                unlogged.define_message_sizes(self, self._cache(name))
            elif schema == "archived":
                self.create("view", name, self._archived(table))
            elif schema == "given":
                self.create("table", name, self._given(table))
            elif self._is_direct and name in (*_STEPS, *by_session.GROUP_OF):
                self.create("table", name, self.query_of(name))
            elif name in by_session.GROUP_OF:
                self.create("view", name, by_session.query_of_cached(self, name))
            elif name in _CACHED and (self._only is None or _CACHED[name] == _WHOLE):
                self._define_cached(name)
            else:
                self.create("table" if name in _MATERIALIZED else "view", name, self.query_of(name))
            self.defined.add(name)

    def create(self, kind: str, name: str, query: str) -> None:
        self.connection.execute(f"create or replace {kind} {name} as {query}")
        self.revision += name in self.views
        self.views[name] = query if kind == "view" else None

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
        return self._ready(name, query)

    def _ready(self, name: str, query: str) -> str:
        self.define(references_in(query))
        return query if self.shows_text or "." in name else without_text(name, query)

    def rows_of(self, table: str, segments: Iterable[Segment]) -> str:
        paths = [self.catalog.path_of(segment.name) for segment in segments if segment.table == table]
        return f"from {read_parquet(paths)}" if paths else f"from ({rows_as_sql(columns_of(table), [])})"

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

    def _archived(self, table: str) -> str:
        segments = [segment for segment in self.segments if segment.table == table]
        if self._only is None or table in _WHOLE or not segments:
            return self.rows_of(table, segments)
        among = f"session_id in ({', '.join(map(literal, self._only or ['']))})"
        among += " or session_id is null" * (table == "titles")
        # The table is read many times, and most of its files have none of these rows.
        places = self.column(f"select distinct file_index {self.rows_of(table, segments)} where {among} order by 1")
        return f"{self.rows_of(table, [segments[int(place)] for place in places])} where {among}"

    def _macro(self, name: str) -> tuple[str, str] | None:
        match name:
            case "staging.mask":
                return f"{name}(text)", "text" if self._reveal else mask_sql("text")
            case "staging.masked":  # For what is kept on disk, which `reveal` must not reach.
                return f"{name}(text)", mask_sql("text")
            case "staging.is_suspect":
                return f"{name}(text)", suspect_sql("text")
            case "staging.secrets_in":
                return f"{name}(text)", secrets_sql("text")
        return (f"{name}({_MACROS[name]})", f"\n{self.query_of(name)}") if name in _MACROS else None

    def _cache(self, name: str) -> Cache:
        return Cache(self.catalog.folder / "cache", name, ".parquet")

    def _given(self, table: str) -> str:
        """The tables that come from Python and not from segments."""
        if table == "accounts":
            accounts = {(root.reader, root.path): root.account for root in reversed(self._accounts)}
            rows = [{"reader": reader, "root": root, "account": name} for (reader, root), name in accounts.items()]
            return rows_as_sql(dict.fromkeys(["reader", "root", "account"], "VARCHAR"), rows)
        if table == "forgotten":
            return f"select unnest({literal(self.forgotten)}::text[]) as session_id"
        if table == "marks":
            columns = dict.fromkeys(["session_id", "kind", "value"], "VARCHAR")
            return rows_as_sql(columns, [dict(zip(columns, mark, strict=True)) for mark in self.catalog.marks()])
        if table == "machines":
            return rows_as_sql(MACHINE_COLUMNS, [])
        if table == "sources":
            return rows_as_sql(SOURCE_COLUMNS, source_statuses(self.catalog))
        self.define(references_in(_PRICEABLES[table]))
        wanted = self.connection.execute(f"from ({_PRICEABLES[table]}) where model is not null").fetchall()
        return rows_as_sql(columns_of_struct(Price), self._prices.prices(Priceable(*row) for row in wanted))

    def _define_cached(self, name: str) -> None:
        inputs = [segment.name for segment in self.segments if segment.table in _CACHED[name]]
        rules = fingerprint(self.rules(), self._reveal)
        cache, key = self._cache(name), f"{rules}-{fingerprint(inputs)}"
        if self.load(name, cache.path(key)):
            return
        if not (name == SPEND and any(update_spend(self, earlier) for earlier in cache.paths(rules))):
            self.create("table", name, self.query_of(name))
        if not self._reveal:
            with cache.writing(key) as draft:
                self.save(name, draft, " ".join(inputs))
