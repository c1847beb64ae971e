"""The one way in for SQL that comes from a page, and not from the user's own process."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from threading import Timer
from typing import TYPE_CHECKING

import pyarrow as pa

from workbench.errors import UsageError, WorkbenchError
from workbench.sqltext import literal
from workbench.tables.database import Database
from workbench.tables.engine import duckdb
from workbench.tables.frames import for_polars
from workbench.tables.mistakes import explained, no_such_table
from workbench.tables.parsing import parse
from workbench.tables.schema import PUBLIC_TABLES

if TYPE_CHECKING:
    import polars as pl

MAX_QUERY_CHARACTERS = 100_000

_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
# These show settings or the catalog, bind SQL that is given as text, or hold the process up.
_FORBIDDEN_FUNCTIONS = re.compile(
    r"current_setting|getenv|getvariable|json_serialize_plan|json_execute.*|write_log|sleep_ms|nextval|pg_.*|format_type|"
    r"get_block_size"
)


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    memory_mb: int = 2000
    rows: int = 10_000
    result_mb: int = 64

    def too_slow(self) -> WorkbenchError:
        return WorkbenchError(f"The query was stopped after {self.seconds:g} s. Narrow it.")

    def too_large(self) -> WorkbenchError:
        return WorkbenchError(f"The query needs over {self.memory_mb} MB. Narrow it.")


@dataclass(frozen=True)
class GuardedResult:
    table: pa.Table
    is_truncated: bool
    types: dict[str, str]  # Each column's, as DuckDB names it.

    @cached_property
    def frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.table)


class Guard:
    """Owns a masked database and locks it. Locking alone would still let `COPY` overwrite a segment."""

    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self.limits = database, limits
        database.connection.execute(f"""
            set memory_limit = '{limits.memory_mb}MB';
            set max_temp_directory_size = '{limits.memory_mb * 5}MB';
            set allowed_directories = {literal(database.folders)};
            set enable_external_access = false;
            set lock_configuration = true;
        """)
        built_in = database.connection.execute("select lower(view_name) from duckdb_views() where internal").fetchall()
        self._built_in_views = {name for (name,) in built_in}

    def select(self, query: str, on_start: Callable[[], None] = lambda: None) -> GuardedResult:
        """Run exactly one SELECT over the public tables, within the limits."""
        with explained(query):
            self._check(query)
            self._database.prepare(query)
            on_start()
            timer = Timer(self.limits.seconds, self._database.connection.interrupt)
            timer.start()
            try:
                table, types = self._fetch(query)
            except (duckdb.Error, OSError) as error:  # An error that comes mid-result arrives as Arrow's OSError.
                if timer.finished.is_set() or "INTERRUPT" in str(error)[:20]:
                    raise self.limits.too_slow() from None
                if str(error).startswith("Out of Memory"):
                    raise self.limits.too_large() from None
                raise (duckdb.Error(str(error)) if isinstance(error, OSError) else error) from None
            finally:
                timer.cancel()
        return GuardedResult(table.slice(0, self.limits.rows), table.num_rows > self.limits.rows, types)

    def _fetch(self, query: str) -> tuple[pa.Table, dict[str, str]]:
        relation = for_polars(self._database.connection.sql(query)).limit(self.limits.rows + 1)
        reader = relation.to_arrow_reader(512)
        batches, size = [], 0
        for batch in reader:
            batches.append(batch)
            if (size := size + batch.nbytes) > self.limits.result_mb * 10**6:
                limit = self.limits.result_mb
                raise WorkbenchError(f"The result is over {limit} MB. Select fewer rows, or left(text, 200).")
        table = pa.Table.from_batches(batches, reader.schema)
        try:
            table.select([field.name for field in table.schema if re.search("date|time", str(field.type))]).to_pylist()
        except (OverflowError, ValueError):  # Polars would panic on it later.
            raise UsageError("The result has a date outside the years 1 to 9999. Cast it with ::text.") from None
        return table, dict(zip(relation.columns, map(str, relation.types), strict=True))

    def _check(self, query: str) -> None:
        if len(query) > MAX_QUERY_CHARACTERS or "\0" in query:
            raise UsageError(f"A query must be text of at most {MAX_QUERY_CHARACTERS:,} characters.")
        found = parse(self._database.connection, query)
        if found.syntax_error:
            raise UsageError(found.syntax_error)
        if found.select_count != 1:
            raise UsageError("Only a single SELECT can run here. `workbench sql` runs any statement.")
        if found.lists_catalog:
            raise UsageError(f"SHOW cannot run here. The tables are: {', '.join(PUBLIC_TABLES)}.")
        for step in found.steps:
            # Where such a name is out of scope, DuckDB would take it for a file or for one of its own views.
            if not re.fullmatch(r"\w+", step) or step in self._built_in_views:
                raise UsageError(f'A step cannot be named "{step}". Use a plain word.')
        for table in found.tables - found.steps.union(PUBLIC_TABLES):
            raise no_such_table(table)
        for function in found.table_functions - _TABLE_FUNCTIONS:
            raise UsageError(f"{function}() cannot be used here. Queries read Workbench's tables only.")
        for function in filter(_FORBIDDEN_FUNCTIONS.fullmatch, found.functions):
            raise UsageError(f"{function}() cannot be used here.")
