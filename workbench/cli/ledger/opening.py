"""The ledger that a command's options name, and the ways in which its results are printed."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any

from workbench.api.rows import Table
from workbench.cli.output import in_scope, print_aligned, print_csv, print_json, say, warn
from workbench.errors import UsageError
from workbench.formatting import plain
from workbench.ledger import DeclinedError, Ledger
from workbench.ledger.canonical import Record

EVENT_COLUMNS = (
    "event_id", "source_ref", "is_signed", "kind", "session_id", "scope", "timestamp", "effective_at", "text",
    "evidence_hash", "flags",
)  # fmt: skip
JUDGED_COLUMNS = (*EVENT_COLUMNS, "category", "subject", "freshness", "reasons", "superseded_by")


def open_ledger(options: Namespace) -> Ledger:
    if len(options.store) + options.demo > 1:
        raise UsageError("A ledger command works on one ledger. Give one --store, or --demo.")
    if options.demo:
        import workbench

        warn("The demo's ledger is made anew each time, so no change to it lasts.")
        return workbench.open(demo=True, sync=False).ledger()
    if options.store and not options.store[0]:
        raise UsageError("--store is empty.")
    return Ledger(options.store[0] if options.store else None, warn=lambda advice: warn(in_scope(advice, options)))


def report(options: Namespace, result: Record, lines: Iterable[str], columns: Sequence[str] = ()) -> int:
    """Print the result, or as text its lines. The status is 1 if it says that it is not `ok`. `columns` are those of
    a CSV that has no rows."""
    result = {"ok": True} | result
    if options.format == "json":
        print_json(result)
    elif options.format == "csv":
        columns = list(dict.fromkeys(name for row in result["rows"] for name in row)) or list(columns)
        print_csv(Table(columns, [tuple(_cell(row.get(name)) for name in columns) for row in result["rows"]]))
    else:
        for line in lines:
            say(line)
    return int(not result["ok"])


def telling_refusals(command: Callable[[Namespace], int]) -> Callable[[Namespace], int]:
    """With --json, a script also learns why a command declined."""

    @wraps(command)
    def run(options: Namespace) -> int:
        try:
            return command(options)
        except DeclinedError as error:
            if options.format == "json":
                print_json({"ok": False, "status": error.status, "error": str(error)})
            raise

    return run


def tabled(rows: list[Record], columns: Sequence[str], nothing: str) -> Iterable[str]:
    """For `report`: it prints the table when its lines are asked for."""
    if not rows:
        yield nothing
        return
    cells = [[" ".join(plain(_cell(row.get(name))).split())[:100] for name in columns] for row in rows]
    header = [name.removeprefix("is_").replace("_", " ").capitalize() for name in columns]
    print_aligned(header, cells, [type(rows[0].get(name)) is int for name in columns])


def _cell(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, list) else value
