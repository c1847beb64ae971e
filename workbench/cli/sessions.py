"""`workbench sessions`, `workbench session` and `workbench secrets`."""

import sys
import time
from argparse import Namespace
from pathlib import Path
from textwrap import indent

from workbench.api.rows import Row, fetch
from workbench.api.sessions import session_table, sessions_answer, transcript_answer
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import (
    print_aligned,
    print_csv,
    print_json,
    print_rows,
    print_table,
    say,
    session_command,
    warn,
)
from workbench.cost.selection import TEAM_FILTERS, Selection
from workbench.errors import UsageError
from workbench.formatting import UNKNOWN, counted, money, printable_lines
from workbench.history import History
from workbench.sessions.describing import call_line, facts_of, message_line
from workbench.sessions.listing import coverage_of
from workbench.sessions.transcript import Message, Transcript
from workbench.sqltext import query_file
from workbench.why.rows import Rows

_LISTED = 30
_AROUND = 3
_FAILURE_LINES = 6
_FOLLOW_SECONDS = 0.5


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


def session(options: Namespace) -> None:
    history = open_history(options, reveal=options.reveal)
    sync_aloud(history, text=True)
    transcript = history.sessions.read(options.id)
    if _mark(history, transcript, options):
        return
    if options.out:
        from workbench.views.exports import export

        export(transcript, Path(options.out).expanduser().absolute(), history.config.currency)
        print(f"Wrote {options.out}")
        return
    first, count = 1, None
    if options.at:
        first, count = max(transcript.find(options.at) - _AROUND, 1), 2 * _AROUND + 1
    elif options.follow:
        first = max(transcript.session["messages"] - 2 * _AROUND, 1)
    if options.format == "json":
        print_json(transcript_answer(transcript, first, count))
        return
    say(transcript.session["title"] or "Untitled")
    for name, value in facts_of(transcript, history.config.currency).items():
        say(f"  {name}: {value}")
    wanted = transcript.find(options.at) if options.at else None
    for message in transcript.messages(first, count):
        _print_message(message, history, options, is_full=options.full or message.ordinal == wanted)
    if options.follow:
        _follow(history, transcript, options)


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


def _mark(history: History, transcript: Transcript, options: Namespace) -> bool:
    """Says whether any was asked for."""
    if options.star is None and not (options.label or options.no_label or options.pin or options.no_pin):
        return False
    if history.scope.is_disposable:
        warn("--demo and --store use a temporary archive, so this mark will not last.")
    marks, session_id = history.sessions, transcript.session_id
    for remove, labels, pins in ((False, options.label, options.pin), (True, options.no_label, options.no_pin)):
        for label in labels:
            marks.label(session_id, label, remove=remove)
        for pin in pins:
            marks.pin(session_id, next(transcript.messages(transcript.find(pin), 1)).message_id, remove=remove)
    if options.star is not None:
        marks.star(session_id, remove=not options.star)
    now = marks.marks(session_id)
    if options.format == "json":
        print_json({"is_starred": bool(now["star"]), "labels": now["label"], "pins": now["pin"]})
    else:
        labels = f"labels: {', '.join(now['label']) or 'none'}"
        say(f"{'Starred' if now['star'] else 'No star'}; {labels}; {counted(len(now['pin']), 'pin')}.")
    return True


def _print_message(message: Message, history: History, options: Namespace, *, is_full: bool) -> None:
    print()
    say(message_line(message, history.config.currency))
    is_folded = message.kind == "injected" and not is_full
    for text in (message.thinking if is_full else None, (message.text or "")[:200] if is_folded else message.text):
        _print_block(text, "  ")
    for image in message.images:
        say(f"  [image {image.name or ''}]")
    for call in message.calls:
        say(f"  > {call_line(call)}")
        if is_full:
            _print_block(call.input, "    | ")
        if is_full or call.is_failed:
            _print_block(
                call.output if is_full else "\n".join((call.output or "").splitlines()[:_FAILURE_LINES]), "    "
            )
        if call.child_session_id:
            say(f"    {session_command(options, call.child_session_id)}")


def _print_block(text: str | None, prefix: str) -> None:
    if text:
        print(indent(printable_lines(text).rstrip(), prefix))


def _follow(history: History, transcript: Transcript, options: Namespace) -> None:
    """A reply that has grown since it was printed is printed again."""
    last = next(transcript.messages(max(transcript.session["messages"], 1)), None)
    while True:
        sys.stdout.flush()
        time.sleep(_FOLLOW_SECONDS)
        history.sync()
        if transcript.is_outdated():
            transcript = history.sessions.read(transcript.session_id)
            for message in transcript.messages(last.ordinal if last else 1):
                if not last or _said(message) != _said(last):
                    _print_message(message, history, options, is_full=options.full)
                last = message


def _said(message: Message) -> object:
    return message.message_id, message.text, [(call.tool_call_id, call.is_failed) for call in message.calls]
