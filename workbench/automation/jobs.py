"""What a schedule does. Each job is one of our commands, in a process that can be stopped."""

import os
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Event

import psutil
from msgspec import Struct

from workbench.automation.timing import MANUAL, next_after
from workbench.cost.selection import Selection
from workbench.errors import UsageError, suggestion
from workbench.files import private_file
from workbench.notebook_files import PAGES_WITHOUT_TEXT, all_pages
from workbench.processes import workbench_command
from workbench.scope import Scope

FORMATS = ("html", "pdf", "md", "ipynb")
OUTPUT, PAYLOAD = "output.txt", "payload"
# Each one's command, and the parameters that it takes.
COMMANDS = {
    "sync": ("sync", ()),
    "budget-check": ("budget --strict", ("limit", "project", "period")),
    "ledger-check": ("ledger verify", ("store",)),
    "learning-review": ("ledger learning review", ("store", "since", "limit")),
}


class Schedule(Struct, kw_only=True):
    name: str
    job: str  # One of COMMANDS, a page, or the path of a notebook.
    zone: str
    when: str = MANUAL
    parameters: dict[str, str] = {}
    format: str = "html"
    destinations: list[str] = []
    with_text: bool = False
    always: bool = False  # Whether a check or a sync that finds nothing wrong is delivered too.
    max_runs: int | None = None
    minutes: float = 10
    retries: int = 2

    @property
    def is_check(self) -> bool:
        return self.job.endswith("-check") and self.job in COMMANDS

    @property
    def has_text(self) -> bool:
        """Whether its output may quote a transcript."""
        return self.with_text or self.job not in (*PAGES_WITHOUT_TEXT, "budget-check")

    @property
    def report_name(self) -> str | None:
        return None if self.job in COMMANDS else f"{self.name}.{self.format}"

    def check(self) -> None:
        """Refuse now what would fail later, and name a notebook so that any folder finds it."""
        next_after(self.when, self.zone, time.time())
        if not (0 < self.minutes <= 1440 and 0 <= self.retries <= 10 and 0 < (self.max_runs or 1) <= 10**9):
            raise UsageError("A run has up to 1,440 minutes and 10 retries, and a run limit is 1 or more.")
        if self.format not in FORMATS:
            raise UsageError(f'There is no format "{self.format}". {suggestion(self.format, FORMATS)}')
        if self.job.lower() in (known := [*COMMANDS, *all_pages()]):
            self.job = self.job.lower()
        elif (path := Path(self.job).expanduser()).is_file():
            self.job = str(path.absolute())
        else:
            raise UsageError(
                f'There is no job "{self.job}". {suggestion(self.job, known, "Give a notebook, or one of")}'
            )
        if self.job in COMMANDS:
            for name in self.parameters.keys() - set(taken := COMMANDS[self.job][1]):
                raise UsageError(f'{self.job} has no parameter "{name}". {suggestion(name, taken, "It has")}')
            if store := self.parameters.get("store"):
                self.parameters["store"] = str(Path(store).expanduser().absolute())
            return
        from workbench.automation.reports import Report

        Report(self.job, Path(f"{os.devnull}.{self.format}"), self.parameters)
        if self.job in PAGES_WITHOUT_TEXT:
            since, until, period = map(self.parameters.get, ("since", "until", "period"))
            Selection.parse(self.zone, since, until, period)

    def arguments(self, folder: Path) -> list[str]:
        if self.report_name:
            given = (f"-p{name}={value}" for name, value in self.parameters.items())
            return ["report", self.job, f"--out={folder / self.report_name}", "--summary", *given]
        return [*COMMANDS[self.job][0].split(), *(f"--{name}={value}" for name, value in self.parameters.items())]


def parameters_in(texts: Iterable[str]) -> dict[str, str]:
    parameters = {}
    for text in texts:
        name, has_value, value = text.partition("=")
        if not has_value:
            raise UsageError(f'"{text}" has no value. Write {text}=VALUE.')
        parameters[name.strip()] = value
    return parameters


def perform(schedule: Schedule, scope: Scope, folder: Path, stop: Event) -> int | None:
    """Returns the exit status, or None if it was stopped or ran out of time."""
    environment = {name: value for name, value in os.environ.items() if name != "WORKBENCH_TOKEN"}
    environment |= scope.environment(is_synced_elsewhere=False, shows_text=schedule.has_text, zone=schedule.zone)
    environment |= {
        "PYTHONIOENCODING": "utf-8",
        "WORKBENCH_PAYLOAD": str(folder / PAYLOAD) * (folder / PAYLOAD).exists(),
    }
    with private_file(folder / OUTPUT).open("wb") as output:
        process = subprocess.Popen(
            workbench_command(*schedule.arguments(folder)), env=environment, stdin=subprocess.DEVNULL, stdout=output,
            stderr=output, start_new_session=True,
        )  # fmt: skip
    deadline = time.monotonic() + schedule.minutes * 60
    try:
        while process.poll() is None and time.monotonic() < deadline and not stop.wait(0.05):
            pass
        return process.poll()
    finally:
        if process.poll() is None:
            _kill_with_children(process)


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    process.kill()
    process.wait()
