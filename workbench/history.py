"""`open()` and `History`: the one way in."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from workbench import magic
from workbench.archive.catalog import Catalog
from workbench.archive.sync import Progress, SyncReport, count_expiring, sync_layer
from workbench.config import Config, load_config, workbench_home
from workbench.cost.prices import PriceBook
from workbench.cost.report import cost_sql, parse_dimensions
from workbench.cost.selection import Day, Selection
from workbench.errors import UsageError, suggestion
from workbench.progress import ProgressBar
from workbench.readers.discovery import Discovery
from workbench.scope import Scope, choose_scope
from workbench.zones import parse_zone

if TYPE_CHECKING:
    import duckdb
    import polars as pl

    from workbench.tables.database import Database
    from workbench.tables.guard import Guard, GuardedResult


def open(  # noqa: A001
    *,
    demo: bool = False,
    stores: Iterable[str | Path] = (),
    path: str | Path | None = None,
    tz: str | None = None,
    reveal: bool = False,
    sync: bool = True,
) -> "History":
    """Find the agents' transcripts, archive what is new, and return the history.

    Args:
        demo: Open an invented history instead, in a disposable archive.
        stores: Read only these folders or transcripts, into a disposable archive.
        path: A project whose own `.claude` and `.codex` folders are read too.
        tz: The zone in which days are cut. The default is that of `config.toml`, or else the system's.
        reveal: Show secrets in text instead of masking them.
        sync: Whether to archive what is new first.
    """
    config = load_config(workbench_home())
    stores = [stores] if isinstance(stores, str | Path) else stores
    scope = choose_scope(config, demo=demo, stores=stores, path=path)
    history = History(replace(scope, zone=tz or scope.zone), config, reveal=reveal)
    if sync and not history.scope.is_synced_elsewhere:
        history.sync()
    magic.register(history)
    return history


class History:
    """Everything that the agents have done, as tables. Each query sees what has been archived by then."""

    def __init__(self, scope: Scope, config: Config, *, reveal: bool = False) -> None:
        self.scope, self.config = scope, config
        self.catalog = Catalog(Path(scope.archive))
        self.price_book = PriceBook(workbench_home(), config.prices, self.catalog.folder / "cache")
        self._zone = parse_zone(zone) if (zone := scope.zone or config.timezone) else None
        self._reveal = reveal

    def __repr__(self) -> str:
        return f"<History in {self.scope.archive}>"

    def sync(self, *, text: bool = True, progress: Progress | None = None) -> SyncReport:
        """Archive what is new: usage first, and then text unless `text` is false."""
        progress = progress or ProgressBar()
        discovery = Discovery()
        sources = discovery.find(self.scope.roots)
        report = SyncReport(len(sources), problems=[f"{path}: {cause}" for path, cause in discovery.failures.items()])
        sync_layer(self.catalog, "usage", sources, report, progress)
        if text:
            sync_layer(self.catalog, "text", sources, report, progress)
        else:
            report.expiring_files = count_expiring(self.catalog, sources)
        return report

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
        from workbench.tables.mistakes import explained

        with explained(query):
            self.database.prepare(query)
            return self.database.connection.sql(query)

    def guarded_sql(self, query: str) -> "GuardedResult":
        """Run SQL that someone else typed: one SELECT over the public tables, masked and within limits."""
        return self._guard.select(query)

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
            by: Any of day, week, month, agent, account, model, project, branch and session.
            since: The first day, in the user's zone.
            until: The last day, in the user's zone.
            range: `today`, `all`, or a number of days that end today, such as `7d`.
            tz: Another zone in which to cut days.
            now: The moment that `range` counts back from.
            filters: An exact agent, account, model, project, branch or session.
        """
        selection = Selection.parse(tz or self.zone, since, until, range, now, filters)
        self.check_filters(selection)
        return self.sql(cost_sql(parse_dimensions(by), selection))

    def check_filters(self, selection: Selection) -> None:
        """Refuse a filter that names something which this history has never seen."""
        for name, value in selection.filters.items():
            relation = self.relation(f"select distinct {name} from ({Selection(selection.zone).sql()}) order by 1")
            seen = [known for (known,) in relation.fetchall() if known] if relation is not None else []
            if value not in seen:
                raise UsageError(f'There is no {name} "{value}". {suggestion(value, seen, "Seen in this history")}')

    @property
    def zone(self) -> str:
        """The time zone in which days are cut."""
        return self._zone or self.database.zone

    @cached_property
    def database(self) -> "Database":
        return self._connect(reveal=self._reveal)

    @cached_property
    def _guard(self) -> "Guard":
        from workbench.tables.guard import Guard, Limits

        return Guard(self._connect(reveal=False), Limits())

    def _connect(self, *, reveal: bool) -> "Database":
        from workbench.tables.database import Database

        accounts = [root for root in self.scope.roots if root.account != "default"]
        database = Database(self.catalog, self.price_book, accounts, reveal=reveal)
        if self._zone:
            database.zone = self._zone
        return database
