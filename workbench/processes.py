"""Run one of our own functions in another process."""

import sys
from pathlib import Path

# The working directory stays off the path. The last argument finds a checkout that is not installed.
_START = "import sys; sys.path.append(sys.argv.pop()); from {} import {} as start; start()"


def python_command(entry: str, *arguments: str) -> list[str]:
    """`entry` is `module:function`."""
    return [sys.executable, "-P", "-c", _START.format(*entry.split(":")), *arguments, str(Path(__file__).parents[1])]


def workbench_command(*arguments: str) -> list[str]:
    return python_command("workbench.cli:main", *arguments)
