"""Keep the archive up to date while the dashboard runs. Pages never sync."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from workbench.archive.sync import Progress
from workbench.config import load_config, workbench_home
from workbench.errors import WorkbenchError
from workbench.formatting import printable
from workbench.history import History

_PAUSE_SECONDS = 5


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


@contextmanager
def keep_in_sync(history: History) -> Iterator[None]:
    stop = Event()
    thread = Thread(target=_sync_until, args=[history, stop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _sync_until(history: History, stop: Event) -> None:
    told: set[str] = set()
    while not stop.is_set():
        started = time.monotonic()
        try:
            # Pages read config.toml afresh, and the caches must be the ones that they will look for.
            if (config := load_config(workbench_home())) != history.config:
                history = History(history.scope, config)
            history.relation("from sessions")  # Before the sync too, as the first one of text may be long.
            problems = history.sync(progress=_Stoppable(stop)).problems
            history.relation("from sessions")
        except _StopRequested:
            return
        except (WorkbenchError, OSError) as error:
            problems = [f"Cannot sync: {error}"]
        for problem in set(problems) - told:
            print(printable(problem), file=sys.stderr)
        told.update(problems)
        # However large the history, syncing takes a tenth of the time at most, or a minute's pause.
        stop.wait(min(max(_PAUSE_SECONDS, 10 * (time.monotonic() - started)), 60))
