"""The process of a scheduled job. It runs one command, and ends when its runner does."""

import os
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil

from workbench.automation.jobs import Exit, kill_children
from workbench.cli import dispatch
from workbench.cli.options import parse
from workbench.cli.output import warn
from workbench.errors import UsageError, WorkbenchError
from workbench.files import private_file

_WATCH_SECONDS = 0.2


def main() -> None:
    """The arguments are the runner's process id, the file for the type of an error, and the command."""
    runner, error_file, *arguments = sys.argv[1:]
    Thread(target=_end_with, args=[int(runner)], daemon=True).start()
    try:
        sys.exit(Exit.ALERT if dispatch(parse(arguments)) else Exit.OK)
    except Exception as error:
        private_file(Path(error_file)).write_text(getattr(error, "type_name", type(error).__name__), encoding="utf-8")
        if isinstance(error, WorkbenchError | OSError):
            warn(f"workbench: {error}")
        else:
            traceback.print_exc()
        sys.exit(Exit.MISTAKE if isinstance(error, UsageError) else Exit.FAILED)


def _end_with(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        runner = psutil.Process(pid)
        while runner.is_running() and runner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    kill_children(os.getpid())
    os._exit(Exit.FAILED)
