"""Our tables as temporary views on Spark. Each has only the columns that a query has needed."""

from collections.abc import Callable, Iterable
from functools import cached_property

from workbench.errors import WorkbenchError
from workbench.spark import aggregates, scalars  # noqa: F401  (They add their rules.)
from workbench.spark.resolving import Columns, resolve
from workbench.spark.session import Session
from workbench.spark.team_files import TeamFiles
from workbench.spark.translating import Translation
from workbench.sqltext import identifier, literal
from workbench.tables.definitions import Definitions

# Spark works these out from their own SQL. Of any other table it is sent the rows, unless it can read a team's files.
_WORKED_OUT = ("spend", "staging.rated_spend", "requests", "cache_misses", "timeline")
_WORKED_OUT_FOR_TEAM = (*_WORKED_OUT, "message_tokens", "call_signals", "context_steps", "context_items")
_BATCH_ROWS = 2048


class Views:
    """They hold until any table is defined anew."""

    def __init__(
        self, session: Callable[[], Session], tables: Definitions, team: str | None, warn: Callable[[str], None]
    ) -> None:
        self._session, self._tables, self._connection = session, tables, tables.connection
        self._team, self._warn = team, warn
        self._made: dict[tuple[str, frozenset[str]], str] = {}
        self._can_read = True

    def translated(self, query: str) -> str:
        """What is not offered is refused before any row is sent."""
        resolved = resolve(query, self._columns_of)
        translation = Translation(resolved, *self._tables.column("select current_setting('TimeZone')"))
        return translation.sql({name: self._view(name, columns) for name, columns in resolved.tables.items()})

    def _columns_of(self, table: str) -> Columns:
        rows = self._connection.sql(f"from {_quoted(table)}")
        return {name.lower(): str(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}

    def _view(self, table: str, columns: Iterable[str]) -> str:
        wanted = frozenset(columns)
        for (name, held), view in self._made.items():
            if name == table and wanted <= held:
                return view
        listed, definition = _listed(sorted(wanted)), self._tables.views.get(table)
        if definition and table in (_WORKED_OUT_FOR_TEAM if self._team else _WORKED_OUT):
            view = self._session().view_of_query(self.translated(f"select {listed} from (\n{definition}\n)"))
        else:
            view = self._of_team(table, sorted(wanted)) or self._sent(f"select {listed} from {_quoted(table)}")
        self._made[table, wanted] = view
        return view

    def _sent(self, query: str) -> str:
        return self._session().view_of_rows(self._connection.sql(query).to_arrow_reader(_BATCH_ROWS))

    def _of_team(self, table: str, columns: list[str]) -> str | None:
        """Copies are settled here, so only the rows of the machines that have any are sent."""
        schema, _, name = table.partition(".")
        if not (schema == "once" and self._can_read and (files := self._files.of(name))):
            return None
        session, among = self._session(), f"origin in ({', '.join(map(literal, files))})"
        try:
            read = session.view_of_files([address for addresses in files.values() for address in addresses])
            (count,) = session.rows_of(f"select count(*) from {read}").column(0).to_pylist()
            if [count] != self._tables.column(f"select count(*) from {table} where {among}"):
                raise WorkbenchError("It finds other rows there.")
        except WorkbenchError as error:
            self._can_read = False
            self._warn(f"Spark cannot read {self._team}, so it is sent the rows from here, which is slower. {error}")
            return None
        self._tables.define(["given.machines"])
        teams = self._sent('select distinct "user" as member, team from given.machines where "user" is not null')
        rest = self._sent(f"select {_listed(columns)} from {table} where not {among}")
        listed = _listed(columns).replace('"', "`")
        joined = f"{read} left join {teams} on member = {read}.`user`" if "team" in columns else read
        return session.view_of_query(f"select {listed} from {joined} union all select {listed} from {rest}")

    @cached_property
    def _files(self) -> TeamFiles:
        return TeamFiles(self._tables.catalog, self._tables.segments, self._team or "")


def _listed(columns: list[str]) -> str:
    return ", ".join(map(identifier, columns)) or "true as is_row"


def _quoted(table: str) -> str:
    return ".".join(map(identifier, table.split(".")))
