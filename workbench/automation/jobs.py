"""What a schedule does. Each job is one of our commands, in a process that can be stopped."""

import os
import re
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import NamedTuple

import psutil
from msgspec import Struct

from workbench.automation.timing import MANUAL, next_after
from workbench.config import load_config
from workbench.cost.selection import Selection
from workbench.errors import UsageError, suggestion
from workbench.files import private_file, workbench_home
from workbench.notebook_files import PAGES_WITHOUT_TEXT, all_pages
from workbench.processes import python_command
from workbench.scope import Scope

FORMATS = ("html", "pdf", "md", "ipynb")
# Each one's command, and the parameters that it takes.
COMMANDS = {
    "sync": ("sync", ()),
    "push": ("push", ("target",)),
    "budget-check": ("budget --strict", ("limit", "project", "period")),
    "ledger-check": ("ledger verify", ("store",)),
    "learning-review": ("ledger learning review", ("store", "since", "limit")),
}


class Exit(IntEnum):
    """How a job's process ends. A crash is never taken for an alert."""

    OK = 0
    FAILED = 1
    MISTAKE = 2  # Another try would not help.
    ALERT = 10  # The command ran to its end, and found something wrong.


class RunFiles(NamedTuple):
    folder: Path  # For what a job prints, and its report.
    text_folder: Path  # For its warnings and errors, which may quote a transcript whatever the job.
    payload: Path

    @property
    def output(self) -> Path:
        return self.folder / "output.txt"

    @property
    def errors(self) -> Path:
        return self.text_folder / "errors.txt"

    @property
    def error_type(self) -> Path:
        return self.text_folder / "error-type.txt"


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
    def needs_text(self) -> bool:
        """Whether its job has no form without text."""
        return self.job not in (*PAGES_WITHOUT_TEXT, "budget-check", "ledger-check", "sync", "push")

    @property
    def has_text(self) -> bool:
        """Whether its job may read text."""
        return self.with_text or self.job not in (*PAGES_WITHOUT_TEXT, "budget-check")

    @property
    def report_name(self) -> str | None:
        return None if self.job in COMMANDS else f"{self.name}.{self.format}"

    def check(self) -> None:
        """Refuse now what would fail later, and name a notebook so that any folder finds it."""
        next_after(self.when, self.zone, time.time())
        if not (
            0 < self.minutes <= 1440
            and 0 <= self.retries <= 10
            and (self.max_runs is None or 0 < self.max_runs <= 10**9)
        ):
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
        if self.destinations and self.needs_text and not self.with_text:
            raise UsageError(
                f"{Path(self.job).name} may quote transcripts. To deliver it, add --with-text, "
                'or on the page tick "Include text".'
            )
        if self.job in COMMANDS:
            self._check_parameters()
            return
        from workbench.automation.reports import Report

        Report(self.job, Path(f"{os.devnull}.{self.format}"), self.parameters)
        if self.job in PAGES_WITHOUT_TEXT:
            since, until, period = map(self.parameters.get, ("since", "until", "period"))
            Selection.parse(self.zone, since, until, period)

    def _check_parameters(self) -> None:
        from workbench.ledger.times import parse_time
        from workbench.team.targets import address_of
        from workbench.why.budgets import chosen_budgets

        given = self.parameters
        for name, value in given.items():
            if name not in (taken := COMMANDS[self.job][1]):
                raise UsageError(f'{self.job} has no parameter "{name}". {suggestion(name, taken, "It has")}')
            if not value.strip():
                raise UsageError(f'The parameter "{name}" is empty.')
        if self.job == "push":
            if "target" not in given:
                raise UsageError("Say where to push: -p target=FOLDER, an address, or a name from config.toml.")
            if re.search(r"://[^/]*:.*@|[?&]\w*password=", given["target"]):  # Schedules are listed and logged.
                raise UsageError("Put the password in ~/.pgpass, or the address under [targets] in config.toml.")
            if given["target"] not in (config := load_config(workbench_home())).targets:
                given["target"] = address_of(config, given["target"])
        elif self.job == "budget-check":
            chosen_budgets(load_config(workbench_home()).budgets, **given, limit_option="-p limit=USD")
        elif not ((limit := given.get("limit", "1")).isdecimal() and len(limit) < 10 and int(limit)):
            raise UsageError(f'The limit is a whole number above 0, not "{limit}".')
        parse_time(given.get("since"), self.zone)
        if "store" in given:
            if not (store := Path(given["store"]).expanduser().absolute()).exists():
                raise UsageError(f"There is no ledger at {store}.")
            given["store"] = str(store)

    def arguments(self, folder: Path) -> list[str]:
        if self.report_name:
            given = (f"-p{name}={value}" for name, value in self.parameters.items())
            return ["report", self.job, f"--out={folder / self.report_name}", "--summary", *given]
        if self.job == "push":
            return ["push", "--", self.parameters["target"]]
        return [*COMMANDS[self.job][0].split(), *(f"--{name}={value}" for name, value in self.parameters.items())]


def parameters_in(texts: Iterable[str]) -> dict[str, str]:
    parameters = {}
    for text in texts:
        name, has_value, value = text.partition("=")
        if not has_value:
            raise UsageError(f'"{text}" has no value. Write {text}=VALUE.')
        parameters[name.strip()] = value
    return parameters


def perform(arguments: list[str], scope: Scope, files: RunFiles, deadline: float, stop: Event) -> int | None:
    """Run a command. Returns its exit status, or None if it was stopped or `time.monotonic` passed the deadline."""
    environment = {name: value for name, value in os.environ.items() if name != "WORKBENCH_TOKEN"}
    environment |= scope.environment(is_synced_elsewhere=False)
    environment |= {
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "WORKBENCH_PAYLOAD": str(files.payload) * files.payload.exists(),
    }
    command = python_command("workbench.cli.operations.job:main", str(os.getpid()), str(files.error_type), *arguments)
    # A job that is killed cannot delete its temporary files, which may hold a report.
    with TemporaryDirectory(prefix="wb-", ignore_cleanup_errors=True) as temporary:
        environment["TMPDIR"] = temporary
        with private_file(files.output).open("wb") as output, private_file(files.errors).open("wb") as errors:
            process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, start_new_session=True
            )
        try:
            while process.poll() is None and time.monotonic() < deadline and not stop.wait(0.05):
                pass
            return process.poll()
        finally:
            if process.poll() is None:
                kill_children(process.pid)
                process.kill()
                process.wait()


def kill_children(pid: int) -> None:
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
