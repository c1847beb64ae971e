"""Give a history its tables: the archive's, those of stores, ledgers and instruction files, and a team's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.files import workbench_home
from workbench.readers.contract import Root
from workbench.tables.plain_errors import plain_errors
from workbench.zones import zone_in_variable

if TYPE_CHECKING:
    from workbench.history import History
    from workbench.tables.attachments import Attachments
    from workbench.tables.database import Database


def connect(history: "History", *, reveal: bool) -> "Database":
    from workbench.tables.database import Database

    accounts = [root for root in history.scope.roots if root.account != "default"]
    overlay = None
    if history.scope.team:
        from workbench.team.overlay import TeamTables

        overlay = TeamTables(history.catalog, history.config)
    database = Database(
        history.catalog,
        history.price_book,
        accounts,
        history.attachments,
        partial(_stored, history),
        reveal=reveal,
        shows_text=history.scope.shows_text,
        overlay=overlay,
    )
    if zone := history.chosen_zone or zone_in_variable():
        database.zone = zone
    return database


def with_engine(history: "History", database: "Database") -> "Database":
    if history.scope.engine:
        from workbench.spark.engine import SparkEngine

        database.answer_with(partial(SparkEngine, history.scope.engine, history.scope.team, history.warn))
    return database


def all_attachments(history: "History") -> "Attachments":
    # An agent's sessions tell of projects, but --store and --demo read only what they name.
    projects = list if history.scope.is_disposable else partial(_project_folders, history)
    return attachments_of(history, history.scope.roots, projects)


def attachments_of(history: "History", roots: list[Root], projects: Callable[[], list[str]] = list) -> "Attachments":
    from workbench.tables.attachments import Attachments

    return Attachments(roots, history.catalog.folder / "cache/stores", history.warn, projects)


def instruction_places(history: "History") -> tuple[list[Root], list[str], Path]:
    """The agents' folders, the projects, and where snapshots are kept."""
    if history.scope.is_disposable:
        return history.scope.roots, [], history.catalog.folder / "instructions"
    return history.scope.roots, _project_folders(history), workbench_home() / "instructions"


@plain_errors()
def _project_folders(history: "History") -> list[str]:
    return history.database.distinct("staging.session_facts", "project_path")


def _stored(history: "History", tables: list[str]) -> dict[str, str]:
    """The SQL of those tables that come from ledgers and from instruction files."""
    from workbench.tables import instructions

    of_files = [table for table in tables if table in instructions.TABLES]
    of_ledgers = [table for table in tables if table not in of_files]
    queries = history.ledgers.queries(of_ledgers) if of_ledgers else {}
    return queries | (instructions.queries(of_files, *instruction_places(history)) if of_files else {})
