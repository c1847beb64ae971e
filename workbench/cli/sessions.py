"""The lists of sessions: `workbench sessions` and `workbench secrets`."""

from argparse import Namespace

from workbench.api.rows import Row, fetch
from workbench.api.sessions import session_table, sessions_answer
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import (
    print_aligned,
    print_csv,
    print_json,
    print_rows,
    print_table,
    say,
    session_command,
)
from workbench.cost.selection import TEAM_FILTERS, Selection
from workbench.errors import UsageError
from workbench.formatting import UNKNOWN, money
from workbench.history import History
from workbench.sessions.listing import coverage_of
from workbench.sqltext import query_file
from workbench.why.rows import Rows

_LISTED = 30


def sessions(options: Namespace) -> None:
    dates = options.since, options.until, options.range
    filters = {name: getattr(options, name) for name in ("agent", "project", *TEAM_FILTERS)}
    Selection.parse("UTC", *dates)  # Refuse a mistake before a long sync.
    if options.like and any([*dates, *filters.values(), options.label, options.starred]):
        raise UsageError("--like looks among all sessions, so it takes no dates or filters.")
    sync_aloud(history := open_history(options), text=True)
    if options.like:
        _print_alike(history, options)
        return
    selection = Selection.parse(history.zone, *dates, filters=filters, table="session_health")
    limit = options.limit or (_LISTED if options.format == "text" else None)
    table = session_table(history, selection, options.sort, options.label, is_starred=options.starred, limit=limit)
    if options.format == "json":
        print_json(sessions_answer(table, selection))
    elif options.format == "csv":
        print_csv(table)
    elif table.rows:
        _print_sessions(table.records(), history)
        print(f"\n{coverage_of(selection)}")
        if len(table.rows) == limit:
            print(f"These are the first {limit}; --limit shows more.")
    else:
        print("No sessions match.")


def _print_alike(history: History, options: Namespace) -> None:
    rows = history.meaning.alike(options.like, options.limit or 10)
    if options.format == "text":
        rows = [row | {"title": str(row["title"] or "")[:60]} for row in rows]
    found = Rows(rows, ["session_id", "title", "project", "similarity"])
    print_rows(found, options.format, history.config.currency, nothing="It has no text that is embedded.")


def _print_sessions(rows: list[Row], history: History) -> None:
    cells = [
        [
            row["session_id"], f"{row['last_at']:%Y-%m-%d %H:%M}" if row["last_at"] else UNKNOWN,
            row["project"] or UNKNOWN, f"{row['messages']:,}",
            UNKNOWN if row["failure_share"] is None else f"{row['failure_share']:.0%}", row["grade"] or UNKNOWN,
            *(money(row[name], history.config.currency) for name in ("wasted_usd", "cost_usd")),
            "★ " * row["is_starred"] + (row["title"] or "")[:50],
        ]
        for row in rows
    ]  # fmt: skip
    header = ["Session", "Last", "Project", "Messages", "Failed", "Grade", "Wasted", "Cost", "Title"]
    print_aligned(header, cells, [False, False, False, True, True, False, True, True, False])


def secrets(options: Namespace) -> None:
    history = open_history(options)
    sync_aloud(history, text=True)
    table = fetch(history, query_file("reports/secrets"))
    if options.format != "text":
        print_table(table, options.format)
    elif table.rows:
        cells = [
            [row["kind"], f"{row['secrets']:,}", f"{row['last_at']:%Y-%m-%d}" if row["last_at"] else UNKNOWN,
                row["project"] or UNKNOWN, f"{row['session_id']} --at {row['message_id']}"]
            for row in table.records()
        ]  # fmt: skip
        print_aligned(["Kind", "Secrets", "Last", "Project", "Session"], cells, [False, True, False, False, False])
        print()
        say(f"To see one: {session_command(options, 'SESSION', 'MESSAGE')} --reveal")
    else:
        print("Nothing that looks like a secret was found.")
