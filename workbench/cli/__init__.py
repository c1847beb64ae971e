"""The `workbench` command. Each command's module is imported only when it runs."""

import errno
import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from workbench.errors import UsageError, WorkbenchError
from workbench.extras import without_iri_grammar
from workbench.tables.plain_errors import plain_errors


def main() -> None:
    gc.disable()  # Collections would take a tenth of a short command. Servers turn them on again.
    # On Windows, a pipe or file would be in a code page that lacks most letters. Its console is in UTF-8 already.
    encoding = "utf-8" if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING") else None
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    if encoding and sys.stdin and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # type: ignore[union-attr]
    try:
        with without_iri_grammar():
            status = run(sys.argv[1:])
    except KeyboardInterrupt:  # During its imports, or a second one.
        status = 130
    except ImportError as error:  # A compiled module that is interrupted as it loads says this instead.
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        status = 130
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status: 0 done, 1 failed, 2 wrong usage."""
    from workbench.cli.options import parse
    from workbench.cli.output import in_scope, print_json, warn

    options = None
    try:
        options = parse(arguments)
        status = dispatch(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (WorkbenchError, OSError) as error:
        cause = _cause_of(error) if isinstance(error, OSError) else error
        warn(f"workbench: {in_scope(str(cause), options) if options else cause}")
        if (verdict := getattr(error, "verdict", None)) and options and options.format == "json":
            print_json({"ok": False, "status": "FAIL_CLOSED", "failures": verdict.failures, "rows": []})
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return status


def dispatch(options: Namespace) -> int:
    module, _, function = options.handler.partition(":")
    with plain_errors():
        return getattr(import_module(f"workbench.cli.{module}"), function)(options) or 0


def _cause_of(error: OSError) -> str:
    if not isinstance(error.filename, str | Path):
        return str(error)
    from workbench.files import workbench_home

    home, path = workbench_home(), Path(error.filename)
    is_ours = error.errno in (errno.EACCES, errno.EROFS) and (path in home.parents or path.is_relative_to(home))
    advice = f". Workbench keeps its files in {home}. Set WORKBENCH_HOME to a folder that you can write to."
    return f"{path}: {error.strerror}{advice * is_ours}"
