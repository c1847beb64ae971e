"""The `workbench` command. Each command's module is imported only when it runs."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from workbench.errors import UsageError, WorkbenchError


def main() -> None:
    gc.disable()  # Collections would take a tenth of a short command. Servers turn them on again.
    # On Windows, a pipe or file would be in a code page that lacks most letters. Its console is in UTF-8 already.
    encoding = "utf-8" if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING") else None
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    if encoding and sys.stdin and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status: 0 done, 1 failed, 2 wrong usage."""
    from workbench.cli.options import parse
    from workbench.cli.output import print_json, warn

    options = None
    try:
        options = parse(arguments)
        status = dispatch(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (WorkbenchError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        warn(f"workbench: {cause}")
        if (verdict := getattr(error, "verdict", None)) and options and options.format == "json":
            print_json({"ok": False, "status": "FAIL_CLOSED", "failures": verdict.failures, "rows": []})
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return status


def dispatch(options: Namespace) -> int:
    module, _, function = options.handler.partition(":")
    try:
        return getattr(import_module(f"workbench.cli.{module}"), function)(options) or 0
    except Exception:
        if "_duckdb" not in sys.modules:
            raise
        from workbench.tables.mistakes import explained

        with explained():  # Our own queries too can meet Ctrl-C, a full disk or a damaged file.
            raise
