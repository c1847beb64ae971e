"""Bring a history's archive up to date, and what is kept beside it."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from workbench.archive.catalog import Catalog
from workbench.archive.sync import Progress, SyncReport, sync_for_report, sync_layer
from workbench.connecting import attachments_of, instruction_places
from workbench.discovery.places import HOLDS_NOTHING, roots_of_store
from workbench.discovery.registry import READERS
from workbench.discovery.walking import Discovery
from workbench.errors import UsageError, WorkbenchError
from workbench.formatting import counted
from workbench.readers.contract import Root
from workbench.search.semantic import is_built
from workbench.sqltext import literal
from workbench.stores import other

if TYPE_CHECKING:
    from workbench.history import History


class Imported(NamedTuple):
    sessions: int
    new_sessions: int
    agents: list[str]
    problems: list[str]
    failed_files: list[str]


def sync(history: "History", text: bool, progress: Progress) -> SyncReport:
    if history.scope.team:
        from workbench.team.mirror import pull

        return pull(history.catalog, history.scope.team, progress)
    report = _sync_roots(history.catalog, history.scope.roots, text, progress)
    report.problems += history.scope.problems
    # Nothing in these feeds the archive, but whoever named one should hear at once that it is of no use.
    named = [root for root in history.scope.roots if root.reader == other.KIND.name]
    for store in attachments_of(history, named).descriptions() if named else []:
        report.problems.append(f"{store.path}: {store.error or store.note}")
        report.failed_files |= {store.path} if store.error else set()
    return report


def import_path(history: "History", path: Path, progress: Progress) -> Imported:
    if history.scope.is_disposable:
        raise UsageError("An import goes into your own archive, so it cannot go with --demo, --store or --team.")
    if not path.exists():
        raise UsageError(f"There is no file or folder {path}.")
    found = roots_of_store(path)
    if not (roots := [root for root in found if READERS[root.reader].holds_sessions]):
        causes = (store.error for store in attachments_of(history, found).descriptions() if store.error)
        if cause := next(causes, None):
            raise WorkbenchError(f"{path}: {cause}")
        raise UsageError(f"{path}: {'holds no sessions. Query it with --store.' if found else HOLDS_NOTHING}")
    before = history.database.count("sessions")
    report = _sync_roots(history.catalog, roots, True, progress)
    if not report.files_found:
        raise UsageError(f"{path}: holds no sessions.")
    if len(report.failed_files) == report.files_found:
        raise WorkbenchError(report.problems[-1])
    places = " or ".join(f"starts_with(source_path, {literal(root.path)})" for root in roots)
    held = f"session_id in (select unnest([session_id, parent_session_id]) from archived.threads where {places})"
    added, agents = history.database.count("sessions") - before, history.database.distinct("sessions", "agent", held)
    return Imported(
        history.database.count("sessions", held), added, agents, report.problems, sorted(report.failed_files)
    )


def _sync_roots(catalog: Catalog, roots: list[Root], text: bool, progress: Progress) -> SyncReport:
    if catalog.tombstones(only_pending=True):
        from workbench.archive.erasing import erase

        erase(catalog, [])
    discovery = Discovery()
    sources = discovery.find(root for root in roots if root.reader in READERS and READERS[root.reader].holds_sessions)
    report = SyncReport(len(sources), problems=[f"{path}: {cause}" for path, cause in discovery.failures.items()])
    report.sources = sources
    sync_layer(catalog, "usage", sources, report, progress)
    if text:
        sync_layer(catalog, "text", sources, report, progress)
    else:
        sync_for_report(catalog, sources, report, progress)
    return report


def keep_up(history: "History", *, index: bool) -> None:
    from workbench.instructions.revisions import take_snapshots

    days = None if history.scope.is_disposable else history.config.retention_days
    if days and (expired := history.sessions.expire(days, history.recall.sessions_relied_on())):
        history.warn(f"By retention_days in config.toml, the text of {counted(len(expired), 'session')} was erased.")
    take_snapshots(*instruction_places(history))
    if index:
        history.searcher.refresh()
        if is_built(history.catalog):
            try:
                history.meaning.fresh(is_patient=True)
            except WorkbenchError as error:
                history.warn(f"The semantic index is not renewed. {error}")
