"""One in-memory DuckDB over the archive. Tables are defined when a query first needs them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import duckdb

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.segments import TABLES, columns_of
from workbench.archive.status import SOURCE_COLUMNS, source_statuses
from workbench.caches import Cache, fingerprint, stamp_of
from workbench.cost.prices import Price, Priceable, PriceBook
from workbench.files import shipped
from workbench.masking import mask_sql
from workbench.readers.contract import Root
from workbench.sqltext import literal, query_file, rows_as_sql
from workbench.tables.schema import PUBLIC_TABLES

# Small, dear to compute and read by every report or page: these are kept on disk until their inputs change.
_CACHED = {"spend": ["usage"], "staging.session_facts": ["usage"], "staging.session_titles": ["text"]}
_REFERENCE = re.compile(r"\b(?:archived|staging|given)\.\w+|(?<=\bfrom )spend\b")
_PRICE_TYPES = {"str": "VARCHAR", "int": "BIGINT", "date": "DATE", "Decimal": "DECIMAL(18, 9)"}


class Database:
    def __init__(self, catalog: Catalog, prices: PriceBook, accounts: list[Root], *, reveal: bool = False) -> None:
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": str(catalog.folder / "spill"),
            }
        )
        self.connection.execute("create schema archived; create schema staging; create schema given")
        self._catalog, self._prices, self._accounts, self._reveal = catalog, prices, accounts, reveal
        self._segments: list[Segment] = []
        self._version = ""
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

    def prepare(self, query: str) -> None:
        """Define the tables that a query may read, over the segments that are published now."""
        self.refresh()
        self.define(table for table in PUBLIC_TABLES if re.search(rf"(?i)\b{table}\b", query))

    def refresh(self) -> None:
        segments = self._catalog.segments()
        if (version := fingerprint(segments, self._prices.key)) != self._version:
            self._segments, self._version, self._defined = segments, version, set()
        self._defined -= {"sources", "given.sources"}  # A source can change without a new segment.

    def define(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._defined:
                self._define(name)
                self._defined.add(name)

    def _define(self, name: str) -> None:
        schema, _, table = name.rpartition(".")
        if name == "staging.mask":
            self.connection.execute(
                f"create or replace macro {name}(text) as {'text' if self._reveal else mask_sql('text')}"
            )
        elif schema == "archived":
            self.connection.execute(f"create or replace view {name} as {self._segments_sql(table)}")
        elif schema == "given":
            self.connection.execute(f"create or replace table {name} as {self._given_sql(table)}")
        elif name in _CACHED:
            self._define_cached(name)
        else:
            self.connection.execute(f"create or replace view {name} as {self._query_of(name)}")

    def _query_of(self, name: str) -> str:
        """The SQL of a table, once all that it reads is defined."""
        query = query_file(name.replace(".", "/"))
        self.define(_REFERENCE.findall(query))
        return query

    def _segments_sql(self, table: str) -> str:
        if paths := [self._catalog.path_of(segment.name) for segment in self._segments if segment.table == table]:
            return f"from read_parquet({literal(paths)}, hive_partitioning = false)"
        return rows_as_sql(columns_of(table), [])

    def _given_sql(self, table: str) -> str:
        """The tables that come from Python and not from segments."""
        if table == "accounts":
            rows = {(root.agent, root.path): root for root in reversed(self._accounts)}.values()
            columns = dict.fromkeys(["agent", "root", "account"], "VARCHAR")
            return rows_as_sql(columns, [dict(zip(columns, root, strict=False)) for root in rows])
        if table == "sources":
            return rows_as_sql(SOURCE_COLUMNS, source_statuses(self._catalog))
        self.define(["archived.requests"])
        wanted = self.connection.execute(
            "select distinct model, coalesce(tier, 'standard'), coalesce(region, 'global') "
            "from archived.requests where model is not null"
        ).fetchall()
        types = {
            name: _PRICE_TYPES[(get_args(kind) or [kind])[0].__name__] for name, kind in Price.__annotations__.items()
        }
        return rows_as_sql(types, self._prices.prices(Priceable(*row) for row in wanted))

    def _define_cached(self, name: str) -> None:
        inputs = [
            segment for segment in self._segments if any(segment.table in TABLES[layer] for layer in _CACHED[name])
        ]
        rules = [stamp_of(path) for path in sorted(shipped("queries").rglob("*.sql"))]
        key = fingerprint(inputs, rules, mask_sql("text"), self._reveal, self._accounts, self._prices.key)
        cache = Cache(self._catalog.folder / "cache", name, ".parquet")
        with suppress(duckdb.Error):  # A missing or damaged cache is made again.
            path = literal(cache.path(key))
            self.connection.execute(
                f"create or replace table {name} as from read_parquet({path}, hive_partitioning = false)"
            )
            return
        self.connection.execute(f"create or replace table {name} as {self._query_of(name)}")
        if not self._reveal:
            with cache.writing(key) as draft:
                self.connection.execute(f"copy {name} to {literal(draft)} (format parquet, use_tmp_file false)")
