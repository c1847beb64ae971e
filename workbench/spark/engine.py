"""Answer a query on Spark. DuckDB checks it first, and gives its result's names and types."""

from collections.abc import Callable
from functools import cache, partial

from workbench.spark.casts import LOCAL
from workbench.spark.resolving import refuse
from workbench.spark.session import Session
from workbench.spark.views import Views
from workbench.tables.definitions import Definitions
from workbench.tables.engine import duckdb


class SparkEngine:
    def __init__(self, address: str, team: str | None, warn: Callable[[str], None], tables: Definitions) -> None:
        self._tables, self._session = tables, cache(partial(Session, address))
        self._new_views = partial(Views, self._session, tables, team, warn)
        self._views, self._revision = self._new_views(), tables.revision

    def __call__(self, query: str) -> duckdb.DuckDBPyRelation:
        """The tables that it names must be defined."""
        connection = self._tables.connection
        if [one.type for one in connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            refuse("Anything but one SELECT")
        if self._revision != self._tables.revision:
            self._views, self._revision = self._new_views(), self._tables.revision
        shape, sql = connection.sql(query), self._views.translated(query)
        columns = (
            duckdb.SQLExpression(f"timezone('UTC', c{number})" if str(kind) == LOCAL else f"c{number}").cast(kind)
            for number, kind in enumerate(shape.types)
        )
        rows = connection.from_arrow(self._session().rows_of(sql))
        return rows.project(*(column.alias(name) for column, name in zip(columns, shape.columns, strict=True)))
