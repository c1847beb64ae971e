"""`open()` and `History`: the one way in."""

import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from workbench import magic, spark
from workbench.archive.catalog import Catalog
from workbench.archive.sync import Progress, SyncReport, sync_for_report, sync_layer
from workbench.config import Budget, Config, load_config
from workbench.cost.prices import PriceBook
from workbench.cost.report import cost_sql, parse_dimensions, with_selection
from workbench.cost.selection import TEAM_FILTERS, Selection
from workbench.discovery.places import HOLDS_NOTHING, roots_of_store
from workbench.discovery.registry import READERS
from workbench.discovery.walking import Discovery
from workbench.errors import RefusedError, UsageError, WorkbenchError, suggestion
from workbench.files import workbench_home
from workbench.formatting import printable
from workbench.progress import ProgressBar
from workbench.readers.contract import Root
from workbench.scope import Scope, choose_scope
from workbench.search.semantic import is_built
from workbench.sqltext import literal
from workbench.stores import other
from workbench.zones import Day, parse_zone, zone_in_variable

if TYPE_CHECKING:
    import duckdb
    import polars as pl

    from workbench.codegraph import CodeGraph, CodeGraphs
    from workbench.cost.seals import Seals
    from workbench.ledger import Ledger
    from workbench.memory.memories import Memories
    from workbench.models.models import Models
    from workbench.recall.recall import Recall
    from workbench.search.results import Mode, Results
    from workbench.search.searcher import Searcher
    from workbench.search.semantic.meaning import Meaning
    from workbench.sessions.sessions import Sessions
    from workbench.tables.attachments import Attachments
    from workbench.tables.database import Database
    from workbench.tables.guard import Guard, GuardedResult, Limits
    from workbench.tables.isolation import IsolatedGuard
    from workbench.tables.ledgers import Ledgers
    from workbench.tables.schema import Table
    from workbench.team.outgoing import Pushed
    from workbench.why.asking import Row
    from workbench.why.audit import Audit
    from workbench.why.why import Why


class Imported(NamedTuple):
    sessions: int
    new_sessions: int
    agents: list[str]
    problems: list[str]
    failed_files: list[str]


def open(  # noqa: A001
    *,
    demo: bool = False,
    stores: str | Path | Iterable[str | Path] = (),
    team: str | Path | None = None,
    path: str | Path | None = None,
    tz: str | None = None,
    engine: str | None = None,
    reveal: bool = False,
    sync: bool = True,
) -> "History":
    """Find the agents' transcripts, archive what is new, and return the history.

    Args:
        demo: Open an invented history instead, in a disposable archive.
        stores: Read only these folders, transcripts, SQLite stores or chat exports, into a disposable archive.
        team: Read only what has been pushed to this folder or bucket, or to the one of this name in `config.toml`.
        path: The project whose own stores and agent folders are read too.
        tz: The zone in which days are cut. The default is that of `config.toml`, or else the system's.
        engine: A Spark Connect server, as `sc://HOST`, that answers `sql`, `cost` and `why` in place of DuckDB.
        reveal: Show secrets in text instead of masking them.
        sync: Whether to archive what is new first.
    """
    config = load_config(workbench_home())
    stores = [stores] if isinstance(stores, str | Path) else stores
    if team is None:
        scope = choose_scope(config, demo=demo, stores=stores, path=path)
    elif demo or path or list(stores):
        raise UsageError("--team reads only what has been pushed, so it cannot go with --demo, --store or --path.")
    else:
        from workbench.team.targets import scope_of_team

        scope = scope_of_team(config, str(team))
    if engine is not None:
        scope = replace(scope, engine=spark.parse_address(engine))
    if scope.engine and reveal:
        raise UsageError("Secrets are never sent to Spark, so --reveal cannot go with --engine.")
    history = History(replace(scope, zone=tz or scope.zone), config, reveal=reveal)
    if sync and not history.scope.is_synced_elsewhere:
        report = history.sync()
        for problem in report.problems:
            if scope.team or problem in scope.problems or problem.startswith(tuple(report.failed_files)):
                history.warn(problem)
    magic.register(history)
    return history


def guard_of(scope: Scope, config: Config, limits: "Limits") -> "Guard":
    from workbench.tables.guard import Guard

    return Guard(History(replace(scope, engine=None), config).database, limits)


class History:
    """Everything that the agents have done, as tables. Each query sees what has been archived by then."""

    def __init__(self, scope: Scope, config: Config, *, reveal: bool = False) -> None:
        self.scope, self.config = scope, config
        self.catalog = Catalog(Path(scope.archive))
        self.price_book = PriceBook(workbench_home(), config.prices, self.catalog.folder / "cache")
        self.chosen_zone = parse_zone(zone) if (zone := scope.zone or config.timezone) else None
        self._reveal = reveal
        self._told: set[str] = set()

    def __repr__(self) -> str:
        return f"<History in {self.scope.archive}>"

    def sync(self, *, text: bool = True, progress: Progress | None = None) -> SyncReport:
        """Archive what is new: usage first, and then text unless `text` is false."""
        if self.scope.team:
            from workbench.team.mirror import pull

            return pull(self.catalog, self.scope.team, progress or ProgressBar())
        report = self._sync(self.scope.roots, text, progress or ProgressBar())
        report.problems += self.scope.problems
        # Nothing in these feeds the archive, but whoever named one should hear at once that it is of no use.
        named = [root for root in self.scope.roots if root.reader == other.KIND.name]
        for store in self._attachments(named).descriptions() if named else []:
            report.problems.append(f"{store.path}: {store.error or store.note}")
            report.failed_files |= {store.path} if store.error else set()
        return report

    def import_path(self, path: str | Path, *, progress: Progress | None = None) -> "Imported":
        """Add a chat export, a session store, or a folder of transcripts to the archive for good."""
        if self.scope.is_disposable:
            raise UsageError("An import goes into your own archive, so it cannot go with --demo, --store or --team.")
        if not (path := Path(path).expanduser().absolute()).exists():
            raise UsageError(f"There is no file or folder {path}.")
        found = roots_of_store(path)
        if not (roots := [root for root in found if READERS[root.reader].holds_sessions]):
            causes = (store.error for store in self._attachments(found).descriptions() if store.error)
            if cause := next(causes, None):
                raise WorkbenchError(f"{path}: {cause}")
            raise UsageError(f"{path}: {'holds no sessions. Query it with --store.' if found else HOLDS_NOTHING}")
        before = self.database.count("sessions")
        report = self._sync(roots, True, progress or ProgressBar())
        if not report.files_found:
            raise UsageError(f"{path}: holds no sessions.")
        if len(report.failed_files) == report.files_found:
            raise WorkbenchError(report.problems[-1])
        places = " or ".join(f"starts_with(source_path, {literal(root.path)})" for root in roots)
        held = f"session_id in (select unnest([session_id, parent_session_id]) from archived.threads where {places})"
        added, agents = self.database.count("sessions") - before, self.database.distinct("sessions", "agent", held)
        return Imported(
            self.database.count("sessions", held), added, agents, report.problems, sorted(report.failed_files)
        )

    def _sync(self, roots: list[Root], text: bool, progress: Progress) -> SyncReport:
        if self.catalog.tombstones(only_pending=True):
            from workbench.archive.erasing import erase

            erase(self.catalog, [])
        discovery = Discovery()
        sources = discovery.find(
            root for root in roots if root.reader in READERS and READERS[root.reader].holds_sessions
        )
        report = SyncReport(len(sources), problems=[f"{path}: {cause}" for path, cause in discovery.failures.items()])
        report.sources = sources
        sync_layer(self.catalog, "usage", sources, report, progress)
        if text:
            sync_layer(self.catalog, "text", sources, report, progress)
        else:
            sync_for_report(self.catalog, sources, report, progress)
        return report

    def push(
        self, target: str | Path, *, text: Iterable[str] = (), dry_run: bool = False, full: bool = False,
        new_origin: bool = False,
    ) -> "Pushed":  # fmt: skip
        """Send what has been archived to a folder or a bucket: usage and signals, and no text.

        Args:
            target: Its path or address, or its name under `[targets]` in config.toml.
            text: Projects whose masked text goes too, beside those that config.toml names for this target.
            dry_run: Only say what would be sent.
            full: Send everything again, under the present names of this user and machine.
            new_origin: Leave what this archive has sent so far, and go on as another machine.
        """
        from workbench.team.pushing import push

        self._require_text()
        return push(self, str(target), text=text, dry_run=dry_run, full=full, new_origin=new_origin)

    def sql(self, query: str) -> "pl.DataFrame":
        """Run any SQL, and return its result as a Polars frame."""
        import polars as pl

        from workbench.tables.frames import for_polars
        from workbench.tables.mistakes import explained

        with explained(query):
            relation = self.relation(query)
            return pl.DataFrame() if relation is None else for_polars(relation).pl()

    def relation(self, query: str) -> "duckdb.DuckDBPyRelation | None":
        """Run any SQL. A query comes back as a lazy DuckDB relation, and any other statement as None."""
        from workbench.tables.added import with_added_queries
        from workbench.tables.mistakes import explained

        with explained(query):
            return self.database.select(with_added_queries(self.attachments.take_attach_statements(query)))

    def guarded_sql(self, query: str) -> "GuardedResult":
        """Run SQL that someone else typed: one SELECT over the public tables, masked and within limits."""
        from workbench.tables.added import with_added_queries

        return self._guard.select(with_added_queries(query))

    def tables(self) -> list["Table"]:
        """Those that SQL may read, each with its description and those of its columns."""
        from workbench.tables.added import added_queries
        from workbench.tables.schema import PUBLIC_TABLES, WITHOUT_TEXT, describe

        own = [describe(name) for name in PUBLIC_TABLES if self.scope.shows_text or name in WITHOUT_TEXT]
        return own + [describe(name, query) for name, query in added_queries().items()]

    def cost(
        self,
        by: str | Sequence[str] = "day",
        *,
        since: Day = None,
        until: Day = None,
        range: str | None = None,  # noqa: A002
        tz: str | None = None,
        now: datetime | None = None,
        **filters: str | None,
    ) -> "pl.DataFrame":
        """Requests, tokens and API list price for each group.

        Args:
            by: Any of day, week, month, agent, account, model, project, branch and session. For a team, also user,
                machine and team.
            since: The first day, in the user's zone.
            until: The last day, in the user's zone.
            range: `today`, `all`, or a number of days that end today, such as `7d`.
            tz: Another zone in which to cut days.
            now: The moment that `range` counts back from.
            filters: An exact value of any of those but the periods.
        """
        selection = Selection.parse(tz or self.zone, since, until, range, now, filters)
        self.check_filters(selection, by := parse_dimensions(by))
        return self.sql(cost_sql(by, selection))

    def search(
        self,
        text: str,
        mode: "Mode" = "words",
        *,
        since: Day = None,
        until: Day = None,
        range: str | None = None,  # noqa: A002
        now: datetime | None = None,
        ignore_case: bool = False,
        limit: int = 20,
        offset: int = 0,
        facets: bool = False,
        **filters: str | None,
    ) -> "Results":
        """Find text in prompts, replies, thinking, tool calls and summaries. Secrets are always masked.

        Args:
            mode: `words` ranks the texts that have them all, and takes "a phrase" and a prefix*. `exact` finds a
                substring, and `regex` a pattern in RE2's syntax; both give the newest first. `semantic` ranks by
                meaning, once `meaning.build()` has run, and `hybrid` fuses that with `words`.
            facets: Whether to count the hits by each filter too.
            filters: An exact role, agent, project, session or tool.
        """
        period = (
            Selection.parse(self.zone, since, until, range, now).seconds() if since or until or range else (None, None)
        )
        return self.searcher.search(
            text, mode, filters, period, ignore_case=ignore_case, limit=limit, offset=offset, facets=facets
        )

    @cached_property
    def searcher(self) -> "Searcher":
        from workbench.search.searcher import Searcher

        self._require_text()
        return Searcher(self.catalog, lambda: self._masked, lambda: self.meaning)

    @cached_property
    def meaning(self) -> "Meaning":
        """The semantic index, and the sessions that are like another."""
        from workbench.search.semantic.meaning import Meaning

        is_disposable = self.scope.is_disposable
        return Meaning(self.catalog, self.models, self.searcher, lambda: self._masked, is_disposable=is_disposable)

    @cached_property
    def models(self) -> "Models":
        """The providers, and the model for each job."""
        from workbench.models.models import Models

        return Models(workbench_home(), self.price_book)

    @cached_property
    def recall(self) -> "Recall":
        """What was learned in sessions, each entry tied to its messages."""
        from workbench.recall.recall import Recall

        self._require_text()
        ledger = self.ledgers.at(self.catalog.folder / "ledger" if self.scope.is_disposable else None)
        return Recall(self.catalog, self._masked, ledger, self.models)

    @cached_property
    def _masked(self) -> "Database":
        """For what is kept on disk or sent to a model, which `reveal` must not reach."""
        return self._connect(reveal=False) if self._reveal else self.database

    @cached_property
    def sessions(self) -> "Sessions":
        """Read, mark and forget sessions."""
        from workbench.sessions.sessions import Sessions

        self._require_text()
        notebooks = None if self.scope.is_disposable else workbench_home() / "notebooks"
        return Sessions(self.catalog, self.database, lambda: self._connect(reveal=self._reveal), notebooks)

    def keep_up(self, *, index: bool = True) -> int:
        """Apply any retention rule, note changed instructions, and renew the index. Returns how many sessions
        expired."""
        days = None if self.scope.is_disposable else self.config.retention_days
        expired = self.sessions.expire(days, self.recall.sessions_relied_on()) if days else []
        from workbench.instructions.revisions import take_snapshots

        take_snapshots(*self._instruction_places())
        if index:
            self.searcher.refresh()
            if is_built(self.catalog):
                try:
                    self.meaning.fresh(is_patient=True)
                except WorkbenchError as error:
                    self.warn(f"The semantic index is not renewed. {error}")
        return len(expired)

    def check_filters(self, selection: Selection, by: Sequence[str] = ()) -> None:
        """Refuse a filter that names something which this history has never seen, and a group that it lacks."""
        for name in () if self.scope.team else {*selection.filters, *by}.intersection(TEAM_FILTERS):
            raise UsageError(f'Only a team\'s history has a "{name}". Add --team and where it is kept.')
        for name, value in selection.filters.items():
            tables = ["selected", "unlogged"] if selection.table == "spend" else ["selected"]
            tables = ["machines"] if name in TEAM_FILTERS else tables
            query = " union ".join(f"select distinct {name} from {table}" for table in tables)
            relation = self.relation(
                with_selection(f"{query} order by 1", Selection(selection.zone, table=selection.table))
            )
            seen = [known for (known,) in relation.fetchall() if known] if relation is not None else []
            if value not in seen:
                raise UsageError(f'There is no {name} "{value}". {suggestion(value, seen, "Seen in this history")}')

    def why(
        self,
        *,
        since: Day = None,
        until: Day = None,
        range: str | None = None,  # noqa: A002
        now: datetime | None = None,
        **filters: str | None,
    ) -> "Why":
        """Why some requests cost what they did. It takes the dates and filters of `cost`."""
        from workbench.why.why import Why

        selection = Selection.parse(self.zone, since, until, range, now, filters)
        self.check_filters(selection)
        return Why(self.database, self.price_book, self.config, selection)

    def budgets(self, budgets: "list[Budget] | None" = None, now: datetime | None = None) -> list["Row"]:
        """How these budgets stand, or those in config.toml."""
        from workbench.why.budgets import standing

        given = self.config.budgets if budgets is None else budgets
        if not (fitting := [one for one in given if self.scope.team or not (one.team or one.user)]) and budgets:
            raise UsageError("Those budgets are of a team or a user. Add --team and where it is kept.")
        return standing(self.database, fitting, self.zone, now)

    def audit(self) -> "Audit":
        """Read the sources again, and account for each line of usage."""
        from workbench.why.audit import Audit

        if self.scope.team:
            raise UsageError("An audit reads the transcripts again, so run it on their machine, without --team.")
        return Audit(self.database, self.catalog)

    @property
    def zone(self) -> str:
        """The time zone in which days are cut."""
        return self.chosen_zone or self.database.zone

    @cached_property
    def database(self) -> "Database":
        database = self._connect(reveal=self._reveal)
        if self.scope.engine:
            from workbench.spark.engine import SparkEngine

            database.answer_with(partial(SparkEngine, self.scope.engine, self.scope.team, self.warn))
        return database

    @cached_property
    def attachments(self) -> "Attachments":
        # An agent's sessions tell of projects, but --store and --demo read only what they name.
        return self._attachments(self.scope.roots, list if self.scope.is_disposable else self._project_folders)

    @cached_property
    def memory(self) -> "Memories":
        """The facts that agents remember: their similarity, map and curation."""
        from workbench.memory.memories import Memories

        self._require_text()
        archives = {self.catalog.folder, workbench_home() / "archive"}
        snapshots = [archive / "cache/stores" for archive in archives]
        return Memories(
            self.attachments, self._home / "memory", snapshots, self.ledgers.at(None), self.models, self.warn
        )

    def ledger(self, store: str | Path | None = None) -> "Ledger":
        """The ledger with this name or in this folder. The default is Workbench's own, or the one that was opened."""
        if store is None and not self.scope.is_disposable:
            return self.ledgers.at(None)
        found = self.ledgers.found()
        if store is None and len(found) != 1:
            raise UsageError(f"Say which ledger. {suggestion('', found, 'Found')}")
        return found.get(str(store or next(iter(found)))) or self.ledgers.at(store)

    @cached_property
    def ledgers(self) -> "Ledgers":
        from workbench.tables.ledgers import Ledgers

        self._require_text()
        return Ledgers(self.scope.roots, self._home, self.catalog.folder / "cache/stores", self.warn)

    def seals(self, ledger: "Ledger | None" = None) -> "Seals":
        """Sign a period's requests and cost in a ledger, or check what was signed."""
        from workbench.cost.seals import Seals

        return Seals(ledger or self.ledger(), lambda query: self.database.internal(query).fetchall())

    @property
    def _home(self) -> Path:
        """The demo leaves nothing in the user's own folder."""
        return self.catalog.folder if self.scope.is_demo else workbench_home()

    def code_graph(self, store: str | None = None) -> "CodeGraph":
        """The symbols and edges of a tracedecay store: the one with that name, or else the largest."""
        return self.code_graphs.get(store)

    @cached_property
    def code_graphs(self) -> "CodeGraphs":
        from workbench.codegraph import CodeGraphs

        self._require_text()
        return CodeGraphs(self.attachments, self.sql)

    def _require_text(self) -> None:
        if not self.scope.shows_text:
            raise RefusedError("That holds text, which this link does not show.")

    def _stored(self, tables: list[str]) -> dict[str, str]:
        """The SQL of those tables that come from ledgers and from instruction files."""
        from workbench.tables import instructions

        of_files = [table for table in tables if table in instructions.TABLES]
        of_ledgers = [table for table in tables if table not in of_files]
        queries = self.ledgers.queries(of_ledgers) if of_ledgers else {}
        return queries | (instructions.queries(of_files, *self._instruction_places()) if of_files else {})

    def _instruction_places(self) -> tuple[list[Root], list[str], Path]:
        """The agents' folders, the projects, and where snapshots are kept."""
        if self.scope.is_disposable:
            return self.scope.roots, [], self.catalog.folder / "instructions"
        return self.scope.roots, self._project_folders(), workbench_home() / "instructions"

    def _project_folders(self) -> list[str]:
        return self.database.distinct("staging.session_facts", "project_path")

    def _attachments(self, roots: list[Root], projects: Callable[[], list[str]] = list) -> "Attachments":
        from workbench.tables.attachments import Attachments

        return Attachments(roots, self.catalog.folder / "cache/stores", self.warn, projects)

    def warn(self, problem: str) -> None:
        """Say, once, why a source is left out."""
        if problem not in self._told:
            self._told.add(problem)
            print(printable(problem), file=sys.stderr)

    @cached_property
    def _guard(self) -> "IsolatedGuard":
        from workbench.tables.guard import Limits
        from workbench.tables.isolation import IsolatedGuard

        return IsolatedGuard(partial(guard_of, self.scope, self.config), Limits(), self.catalog.folder)

    def connect_apart(self) -> "Database":
        """The masked tables on a connection of their own, whose settings the caller may change."""
        return self._connect(reveal=False)

    def _connect(self, *, reveal: bool) -> "Database":
        from workbench.tables.database import Database

        accounts = [root for root in self.scope.roots if root.account != "default"]
        overlay = None
        if self.scope.team:
            from workbench.team.overlay import TeamTables

            overlay = TeamTables(self.catalog, self.config)
        database = Database(
            self.catalog,
            self.price_book,
            accounts,
            self.attachments,
            self._stored,
            reveal=reveal,
            shows_text=self.scope.shows_text,
            overlay=overlay,
        )
        if zone := self.chosen_zone or zone_in_variable():
            database.zone = zone
        return database
