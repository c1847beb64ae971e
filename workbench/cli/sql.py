"""`workbench sql`."""

import sys
from argparse import Namespace
from contextlib import suppress

from workbench.api.rows import fetch
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import print_table, warn
from workbench.errors import WorkbenchError
from workbench.history import History
from workbench.tables.schema import PUBLIC_TABLES


def sql(options: Namespace) -> None:
    history = open_history(options, reveal=options.reveal)
    sync_aloud(history, text=True, needs_sessions=False)
    if options.query is None and sys.stdin.isatty():
        _prompt(history, options.format)
    else:
        print_table(fetch(history, sys.stdin.read() if options.query is None else options.query), options.format)


def _prompt(history: History, shape: str) -> None:
    with suppress(ImportError):  # Windows edits lines by itself.
        import readline  # noqa: F401

    print(f"Tables: {', '.join(PUBLIC_TABLES)}. End a query with a semicolon, and leave with exit.")
    query = ""
    while True:
        try:
            query += input("  ... " if query.strip() else "sql> ") + "\n"
            if query.strip().rstrip(";") in ("exit", "quit"):
                return
            if query.rstrip().endswith(";"):
                statement, query = query, ""
                print_table(fetch(history, statement), shape)
        except WorkbenchError as error:
            warn(str(error))
        except KeyboardInterrupt:
            query = ""
            print()
        except EOFError:
            print()
            return
