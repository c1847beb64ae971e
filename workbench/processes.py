"""Run one of our own functions in another process."""

import os
import sys
from pathlib import Path

# The working directory stays off the path. The last argument finds a checkout that is not installed.
_START = "import sys; sys.path.append(sys.argv.pop()); from {} import {} as start; start()"


def python_command(entry: str, *arguments: str) -> list[str]:
    """`entry` is `module:function`."""
    return [sys.executable, "-P", "-c", _START.format(*entry.split(":")), *arguments, str(Path(__file__).parents[1])]


def workbench_command(*arguments: str) -> list[str]:
    return python_command("workbench.cli:main", *arguments)


def take_input() -> int:
    """Move standard input to a descriptor of its own, for a thread to wait on.

    On Windows, a read that waits on standard input holds up every child process that inherits it, and NumPy's import.
    """
    taken = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return taken
