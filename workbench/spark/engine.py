"""Answer a query on Spark. DuckDB checks it first, and gives its result's names and types."""

from collections.abc import Callable, Iterable
from functools import cached_property

from workbench.scope import Scope
from workbench.spark import aggregates, scalars  # noqa: F401  (They add their rules.)
from workbench.spark.casts import LOCAL
from workbench.spark.resolving import Columns, Resolved, refuse, resolve
from workbench.spark.session import Session
from workbench.spark.translating import Translation
from workbench.sqltext import identifier
from workbench.tables.definitions import Definitions
from workbench.tables.engine import duckdb

# Spark works these out from their own files in `queries/`. Of any other table, it is sent the columns that it needs.
_WORKED_OUT = ("spend", "staging.rated_spend", "requests", "cache_misses", "timeline")
_BATCH_ROWS = 2048


class SparkEngine:
    def __init__(self, scope: Scope, tables: Definitions, warn: Callable[[str], None]) -> None:
        self._scope, self._tables, self._connection, self._warn = scope, tables, tables.connection, warn
        self._views: dict[tuple[str, frozenset[str]], str] = {}
        self._revision = tables.revision

    def select(self, query: str) -> duckdb.DuckDBPyRelation:
        """The tables that it names are defined."""
        if [one.type for one in self._connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            refuse("Anything but one SELECT")
        shape = self._connection.sql(query)
        sql = self._translated(resolve(query, self._columns_of))
        rows = self._connection.from_arrow(self._session.rows_of(sql))
        columns = (
            duckdb.SQLExpression(f"timezone('UTC', c{number})" if str(kind) == LOCAL else f"c{number}").cast(kind)
            for number, kind in enumerate(shape.types)
        )
        return rows.project(*(column.alias(name) for column, name in zip(columns, shape.columns, strict=True)))

    @cached_property
    def _session(self) -> Session:
        return Session(self._scope.engine or "")

    def _translated(self, resolved: Resolved) -> str:
        """What is not offered is refused before any row is sent."""
        (zone,) = self._tables.column("select current_setting('TimeZone')")
        translation = Translation(resolved, zone)
        return translation.sql({name: self._view(name, columns) for name, columns in resolved.tables.items()})

    def _columns_of(self, table: str) -> Columns:
        rows = self._connection.sql(f"from {_quoted(table)}")
        return {name.lower(): str(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}

    def _view(self, table: str, columns: Iterable[str]) -> str:
        if self._revision != self._tables.revision:
            self._revision, self._views = self._tables.revision, {}
        wanted = frozenset(columns)
        for (name, held), view in self._views.items():
            if name == table and wanted <= held:
                return view
        listed = ", ".join(map(identifier, sorted(wanted))) or "true as is_row"
        if table in _WORKED_OUT and (definition := self._tables.views.get(table)):
            resolved = resolve(f"select {listed} from (\n{definition}\n)", self._columns_of)
            view = self._session.view_of_query(self._translated(resolved))
        else:
            session, rows = self._session, self._connection.sql(f"select {listed} from {_quoted(table)}")
            view = session.view_of_rows(rows.to_arrow_reader(_BATCH_ROWS))
        self._views[table, wanted] = view
        return view


def _quoted(table: str) -> str:
    return ".".join(map(identifier, table.split(".")))
