"""Keep the archive up to date while the dashboard runs. Pages never sync."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from heapq import nlargest
from pathlib import Path
from threading import Event, Thread

from workbench.archive.sync import Progress
from workbench.automation.log import Log
from workbench.caches import stamp_of
from workbench.config import load_config
from workbench.errors import WorkbenchError
from workbench.files import workbench_home
from workbench.formatting import counted, printable
from workbench.history import History
from workbench.processes import python_command

_PAUSE_SECONDS = 5
_WATCH_SECONDS = 0.1
_WATCHED_FILES = 50
_UPKEEP_SECONDS = 30


class _StopRequested(Exception):
    pass


class _Stoppable(Progress):
    def __init__(self, stop: Event) -> None:
        self._stop = stop

    def waiting(self) -> None:
        if self._stop.is_set():
            raise _StopRequested

    def advanced(self, size: int) -> None:
        self.waiting()


class _Upkeep:
    """Renews the index and the caches in a process of its own, which holds up neither a sync nor the exit."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._started, self._done_for = -float("inf"), object()

    def start_if_due(self, history: History) -> None:
        state = history.catalog.segments(), history.config, time.time() // 86400
        is_busy = self._process and self._process.poll() is None
        if state != self._done_for and not is_busy and time.monotonic() - self._started > _UPKEEP_SECONDS:
            environment = os.environ | history.scope.environment(is_synced_elsewhere=True)
            command = python_command("workbench.server.upkeep:main")
            self._process = subprocess.Popen(command, env=environment)
            self._started, self._done_for = time.monotonic(), state

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def keep_in_sync(history: History) -> Iterator[None]:
    stop, upkeep = Event(), _Upkeep()
    thread = Thread(target=_sync_until, args=[history, stop, upkeep], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        upkeep.stop()


def _sync_until(history: History, stop: Event, upkeep: _Upkeep) -> None:
    told, log = set[str](), Log(history.catalog.folder)
    watched: list[str] = []
    took = [0.0]
    while not stop.is_set():
        started, stamps = time.monotonic(), _stamps(watched)
        try:
            # Pages read config.toml afresh, and the caches must be the ones that they will look for.
            if (config := load_config(workbench_home())) != history.config:
                history = History(history.scope, config)
            if not watched:
                history.relation("from sessions")  # Before the first sync of text, which may be long.
            report = history.sync(progress=_Stoppable(stop))
            latest = nlargest(_WATCHED_FILES, report.sources, key=lambda source: source.modified_ns)
            problems, watched = report.problems, [source.path for source in latest]
            upkeep.start_if_due(history)
            if report.files_read:
                log.write("info", "sync", f"Read {counted(len(report.files_read), 'file')}.")
        except _StopRequested:
            return
        except (WorkbenchError, OSError) as error:
            problems = [f"Cannot sync: {error}"]
        for problem in set(problems) - told:
            print(printable(problem), file=sys.stderr)
            log.write("warning", "sync", problem)
        told.update(problems)
        took = [took[-1], time.monotonic() - started]  # One long sync says little about the next.
        _wait(stop, _stamps(watched) | stamps, min(took))


def _wait(stop: Event, stamps: dict[str, str], took: float) -> None:
    """However large the history, an idle sync takes a tenth of the time at most. A running session ends the wait."""
    until = time.monotonic() + min(max(_PAUSE_SECONDS, 10 * took), 60)
    while not stop.wait(_WATCH_SECONDS) and time.monotonic() < until and _stamps(list(stamps)) == stamps:
        pass


def _stamps(paths: list[str]) -> dict[str, str]:
    """A database's new rows are in its log."""
    stamps = {}
    for path in paths:
        try:
            stamps[path] = stamp_of(Path(path)) + stamp_of(Path(f"{path}-wal"))
        except OSError:
            stamps[path] = ""
    return stamps
