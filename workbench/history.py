"""`History`, which gathers the functions of every subject."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from workbench import connecting, syncing
from workbench.archive.catalog import Catalog
from workbench.archive.sync import Progress, SyncReport
from workbench.config import Budget, Config
from workbench.cost.filters import check_filters
from workbench.cost.prices import PriceBook
from workbench.cost.report import cost_sql, parse_dimensions
from workbench.cost.selection import Selection
from workbench.errors import RefusedError, UsageError, suggestion
from workbench.files import workbench_home
from workbench.formatting import printable
from workbench.progress import ProgressBar
from workbench.scope import Scope
from workbench.tables.plain_errors import plain_errors
from workbench.zones import Day, parse_zone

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
        return syncing.sync(self, text, progress or ProgressBar())

    @plain_errors()
    def import_path(self, path: str | Path, *, progress: Progress | None = None) -> syncing.Imported:
        """Add a chat export, a session store, or a folder of transcripts to the archive for good."""
        return syncing.import_path(self, Path(path).expanduser().absolute(), progress or ProgressBar())

    @plain_errors()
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

    @plain_errors()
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
        return connecting.connect(self, reveal=False) if self._reveal else self.database

    @cached_property
    def sessions(self) -> "Sessions":
        """Read, mark and forget sessions."""
        from workbench.sessions.sessions import Sessions

        self._require_text()
        notebooks = None if self.scope.is_disposable else workbench_home() / "notebooks"
        return Sessions(self.catalog, self.database, lambda: connecting.connect(self, reveal=self._reveal), notebooks)

    def keep_up(self, *, index: bool = True) -> None:
        """Apply any retention rule, note changed instructions, and renew the index."""
        syncing.keep_up(self, index=index)

    @plain_errors()
    def check_filters(self, selection: Selection, by: Sequence[str] = ()) -> None:
        """Refuse a filter that names something which this history has never seen, and a group that it lacks."""
        check_filters(self, selection, by)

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

    @plain_errors()
    def budgets(self, budgets: "list[Budget] | None" = None, now: datetime | None = None) -> list["Row"]:
        """How these budgets stand, or those in config.toml."""
        from workbench.why.budgets import standing

        given = self.config.budgets if budgets is None else budgets
        if not (fitting := [one for one in given if self.scope.team or not (one.team or one.user)]) and budgets:
            raise UsageError("Those budgets are of a team or a user. Add --team and where it is kept.")
        return standing(self.database, fitting, self.zone, now)

    @plain_errors()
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
        return connecting.with_engine(self, connecting.connect(self, reveal=self._reveal))

    @cached_property
    def attachments(self) -> "Attachments":
        return connecting.all_attachments(self)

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
        return connecting.connect(self, reveal=False)
