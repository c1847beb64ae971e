"""Open the history that a command's options name, and say what its sync met."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path

import workbench
from workbench.archive.sync import SyncReport
from workbench.cli.output import warn
from workbench.discovery.registry import READERS
from workbench.errors import WorkbenchError
from workbench.formatting import counted
from workbench.history import History
from workbench.progress import ProgressBar
from workbench.readers.records import Layer

_PROBLEMS_SHOWN = 8


class _PreparingProgress(ProgressBar):
    """Loads what the report will need, while this process would only be waiting for its workers."""

    def __init__(self, history: History) -> None:
        super().__init__()
        self._history = history

    def started(self, layer: Layer, size: int) -> None:
        super().started(layer, size)
        import_module("workbench.tables.database")
        self._history.price_book.preload()


def open_history(options: Namespace, *, reveal: bool = False) -> History:
    sources = {"demo": options.demo, "stores": options.store, "team": options.team_target, "path": options.path}
    return workbench.open(**sources, tz=options.tz, engine=getattr(options, "engine", None), reveal=reveal, sync=False)


def sync_aloud(
    history: History, *, text: bool, will_query: bool = True, tells_expiry: bool = True, needs_sessions: bool = True
) -> SyncReport:
    report = history.sync(text=text, progress=_PreparingProgress(history) if will_query else None)
    warn_of(history, report.problems)
    if (
        history.scope.is_disposable
        and report.failed_files
        and len(report.failed_files) >= _store_count(history, report)
    ):
        raise WorkbenchError("Nothing that --store names could be read.")
    if needs_sessions and not (
        report.files_found or history.scope.is_disposable or history.scope.team or history.catalog.segments()
    ):
        warn(f"{nothing_found()} `workbench cost --demo` shows an example.")
    if tells_expiry:
        tell_expiry(history, report)
    return report


def tell_expiry(history: History, report: SyncReport) -> None:
    if report.expiring and not history.scope.is_disposable:
        warn(
            f"The text of {counted(len(report.expiring), 'transcript')} that the agent will soon delete "
            "is not archived. Run `workbench sync` to keep it."
        )


def warn_of(history: History, problems: list[str]) -> None:
    for problem in problems[:_PROBLEMS_SHOWN]:
        history.warn(problem)
    if len(problems) > _PROBLEMS_SHOWN:
        warn(f"{counted(len(problems) - _PROBLEMS_SHOWN, 'more problem')}: `workbench doctor` lists them.")


def _store_count(history: History, report: SyncReport) -> int:
    return report.files_found + sum(not READERS[root.reader].holds_sessions for root in history.scope.roots)


def nothing_found() -> str:
    return f"No agent's history was found under {Path.home()}. `workbench doctor` lists the places searched."
