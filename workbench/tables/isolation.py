"""The guard in a process of its own. DuckDB checks neither time nor memory within one call of a function."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any

import psutil

from workbench.errors import WorkbenchError
from workbench.processes import python_command, take_input
from workbench.tables.guard import Guard, GuardedResult, Limits

_IDLE_SECONDS = 60
_GRACE_SECONDS = 2  # For DuckDB to stop by itself.
_ENDED = "ended"


class IsolatedGuard:
    def __init__(self, make: Callable[[Limits], Guard], limits: Limits, archive: Path) -> None:
        """`make` is called in the other process."""
        self._make, self.limits, self._archive = make, limits, archive
        self._worker: _Worker | None = None

    def select(self, query: str) -> GuardedResult:
        for _ in range(2):  # One that has been idle may have just left.
            self._worker = self._worker or _Worker(self._make, self.limits, self._archive)
            try:
                answer = self._worker.ask(query)
            except BaseException:
                self._worker.stop()
                self._worker = None
                raise
            if isinstance(answer, GuardedResult):
                return answer
            if isinstance(answer, Exception):
                raise answer
            self._worker = None
        raise WorkbenchError("The process that runs queries cannot start.")


class _Worker:
    def __init__(self, make: Callable[[Limits], Guard], limits: Limits, archive: Path) -> None:
        command = python_command(f"{__name__}:serve")
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._limits, self._answers = limits, SimpleQueue[Any]()
        self._pids = {self._process.pid}
        self.stop = weakref.finalize(self, _end, self._process, self._pids, archive)
        Thread(target=_relay, args=[self._process.stdout, self._answers, self._process.wait], daemon=True).start()
        self._send((make, limits))

    def ask(self, query: str) -> object:
        self._send(query)
        # It answers with its id as a query begins. In a venv on Windows, the process that we started is a launcher.
        if not isinstance(pid := self._answers.get(), int):
            return pid
        self._pids.add(pid)
        with suppress(psutil.NoSuchProcess):
            if (answer := self._watch(psutil.Process(pid))) != _ENDED:
                return answer
        raise WorkbenchError("The query ended the process that ran it. Narrow it.")

    def _watch(self, process: psutil.Process) -> object:
        deadline = time.monotonic() + self._limits.seconds + _GRACE_SECONDS
        most = process.memory_info().rss + (self._limits.memory_mb * 1.25 + 4 * self._limits.result_mb) * 10**6
        while True:
            with suppress(Empty):
                return self._answers.get(timeout=0.02)
            if time.monotonic() > deadline:
                raise self._limits.too_slow()
            if process.memory_info().rss > most:
                raise self._limits.too_large()

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError):
            _write(self._process.stdin, message)


def _end(process: subprocess.Popen[bytes], pids: set[int], archive: Path) -> None:
    process.kill()
    process.wait()
    for folder in (folder for pid in pids for folder in archive.glob(f"spill-{pid}-*")):
        shutil.rmtree(folder, ignore_errors=True)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    questions = SimpleQueue[Any]()
    Thread(target=_relay, args=[os.fdopen(take_input(), "rb"), questions, lambda: os._exit(0)], daemon=True).start()
    make, limits = questions.get()
    guard = None
    with suppress(Empty):
        while query := questions.get(timeout=_IDLE_SECONDS) or " ":
            try:
                guard = guard or make(limits)
                answer = guard.select(query, lambda: _write(sys.stdout.buffer, os.getpid()))
            except (WorkbenchError, OSError) as error:
                answer = error
            _write(sys.stdout.buffer, answer)
    os._exit(0)


def _relay(source: IO[bytes], queue: SimpleQueue[Any], at_end: Callable[[], object]) -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            queue.put(pickle.load(source))
    at_end()
    queue.put(_ENDED)


def _write(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
