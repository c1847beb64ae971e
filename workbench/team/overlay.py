"""A team's tables. `pushed.TABLE` has every machine's rows, and `once.TABLE` has those that count."""

from functools import cached_property

from workbench.archive.catalog import Catalog, Segment
from workbench.config import Config
from workbench.cost.selection import TEAM_FILTERS
from workbench.sqltext import identifier, literal, named_queries, query_file, rows_as_sql
from workbench.tables.schema import MACHINE_COLUMNS, describe
from workbench.team import copies, snapshots
from workbench.team.allowed import EVIDENCE, TABLES, tables_of
from workbench.team.layout import columns_of
from workbench.team.members import Teams
from workbench.team.snapshots import Snapshot

_FOR_TEXT = ("pushed.", "once.", "staging.session_facts")
_WITHHELD = {
    "sessions": "project_path cwd",
    "requests": "source_file",
    "context_items": "target",
    "session_signals": "detail",
}


class TeamTables:
    def __init__(self, catalog: Catalog, config: Config) -> None:
        self.folder, self._catalog, self._teams = catalog.folder / snapshots.FOLDER, catalog, Teams(config)
        self._state: _State | None = None

    def query_of(self, name: str, segments: list[Segment], *, for_text: bool) -> str | None:
        if for_text and not name.startswith(_FOR_TEXT):
            return None
        if not self._state or self._state.segments != segments:
            self._state = _State(self._catalog, segments, self._teams)
        schema, _, table = name.rpartition(".")
        written = named_queries("team/tables").get(name.replace(".", "_"))
        if schema == "pushed":
            return self._state.pushed(table)
        if schema == "once":
            return self._state.once(table)
        if name == "given.machines":
            return self._state.machines()
        if name in tables_of("figures") and name not in EVIDENCE:
            withheld = _WITHHELD.get(name, "").split()
            columns = (f"null::text as {one}" if one in withheld else one for one in describe(name).columns)
            rows = f"({written}\n)" if written else f"once.{name}"
            return f"select {', '.join([*columns, *map(identifier, TEAM_FILTERS)])} from {rows}"
        return written


class _State:
    def __init__(self, catalog: Catalog, segments: list[Segment], teams: Teams) -> None:
        self._catalog, self.segments, self._teams = catalog, segments, teams

    @cached_property
    def _snapshot(self) -> Snapshot:
        return snapshots.load(self._catalog, self.segments)

    def pushed(self, table: str) -> str:
        return copies.rows_of(self._catalog, self.segments, table)

    def once(self, table: str) -> str:
        """Only the files of machines that have copies need a second look."""
        contesting = {origin for origin, member in self._snapshot.items() if member.has_copies}
        rows = [self._rows(table, self._snapshot.keys() - contesting)]
        if contesting:
            shared = f"({self._rows(table, contesting)})"
            special = {"requests": query_file("team/contested_requests").format(table=shared)}
            special["spend"] = "select * from pushed.contested_spend"
            rows += [f"select * from {shared} anti join pushed.standings using (origin, session_id)"]
            rows += [special.get(table) or TABLES[table].choice(shared)]
        listed = ", ".join(map(identifier, columns_of(table)))
        united = " union all ".join(f"select {listed} from ({one}\n)" for one in rows)
        return f"select *, {self._team_sql} as team from ({united})"

    def machines(self) -> str:
        rows: list[dict[str, object]] = [
            {name: getattr(member, name, None) for name in MACHINE_COLUMNS}
            | {"origin": origin, "team": self._teams.of(member.user)}
            for origin, member in self._snapshot.items()
        ]
        rows += [{"user": user, "team": self._teams.of(user)} for user in self._teams.absent(self._users)]
        return rows_as_sql(MACHINE_COLUMNS, rows)

    @cached_property
    def _users(self) -> set[str]:
        return {member.user for member in self._snapshot.values() if member.user}

    @cached_property
    def _team_sql(self) -> str:
        teams = {user: team for user in sorted(self._users) if (team := self._teams.of(user))}
        if not teams:
            return "null::text"
        # An enum is looked up by hash, and unlike a join costs nothing where the column is not read.
        place = f'enum_code(try_cast("user" as enum({", ".join(map(literal, teams))})))'
        return f"({literal(list(teams.values()))})[{place}::bigint + 1]"

    def _rows(self, table: str, origins: set[str]) -> str:
        return snapshots.rows_in(snapshots.paths_of(self._catalog, self._snapshot, table, origins), table)
