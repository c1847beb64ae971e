"""`workbench session`: read, follow, export or mark one."""

import sys
import time
from argparse import Namespace
from pathlib import Path
from textwrap import indent

from workbench.api.sessions import transcript_answer
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import (
    print_json,
    say,
    session_command,
    warn,
)
from workbench.formatting import counted, printable_lines
from workbench.history import History
from workbench.sessions.describing import call_line, facts_of, message_line
from workbench.sessions.transcript import Message, Transcript

_AROUND = 3
_FAILURE_LINES = 6
_FOLLOW_SECONDS = 0.5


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
