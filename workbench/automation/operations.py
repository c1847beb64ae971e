"""All that runs unattended for one history."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from workbench.automation.book import Book
from workbench.automation.deliveries import Deliveries
from workbench.automation.hooks import Hooks
from workbench.automation.log import Log
from workbench.automation.runs import Runs
from workbench.automation.schedules import Schedules
from workbench.files import workbench_home
from workbench.history import History
from workbench.state import Row

_TICK_SECONDS = 1


class _BusyError(Exception):
    """Another process is doing the work."""


def _give_way() -> None:
    raise _BusyError


class Operations:
    """The demo and `--store` have schedules of their own, which go with their archive."""

    def __init__(self, history: History, clock: Callable[[], float] = time.time) -> None:
        self.book = Book(Path(history.scope.archive) if history.scope.is_disposable else workbench_home())
        self.log, self._clock = Log(history.catalog.folder), clock
        self.schedules = Schedules(self.book)
        self.runs = Runs(self.book, history.scope, history.catalog, self.log, clock)
        self.deliveries = Deliveries(self.book, self.runs, self.log, clock)
        self.hooks = Hooks(self.book, self.runs, clock)

    def run_due(self, stop: Event | None = None) -> list[Row]:
        self.schedules.queue_due(self._clock())
        with suppress(_BusyError):
            return self.runs.work(stop or Event(), _give_way)
        return []

    def deliver_due(self, stop: Event | None = None) -> list[Row]:
        with suppress(_BusyError):
            return self.deliveries.work(stop or Event(), _give_way)
        return []

    def run_now(self, name: str) -> tuple[Row, list[Row]]:
        """Wait for the run and for the first attempt at each of its deliveries, whichever process does them."""
        run_id = self.runs.request(name)
        try:
            for queue in (self.runs, self.deliveries):
                queue.work(Event(), lambda: None)
        except KeyboardInterrupt:
            self.runs.withdraw(run_id)
            raise
        return self.runs.history(run_id=run_id)[0], [one for one in self.deliveries.listed() if one["run_id"] == run_id]

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """A run that the exit cuts short starts again next time."""
        stop = Event()
        threads = [
            Thread(target=self._repeat, args=[one, stop], daemon=True) for one in (self.run_due, self.deliver_due)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(5)

    def _repeat(self, step: Callable[[Event], object], stop: Event) -> None:
        while not stop.wait(_TICK_SECONDS):
            try:
                step(stop)
            except Exception as error:  # Such as a full disk, which may pass.
                self.log.write("error", "schedule", f"{type(error).__name__}: {error}")
                stop.wait(30)
