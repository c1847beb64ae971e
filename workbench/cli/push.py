"""`workbench push`."""

from argparse import Namespace
from textwrap import fill

from msgspec import to_builtins

from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import print_json, say, warn
from workbench.formatting import counted
from workbench.team.allowed import TABLES
from workbench.team.layout import columns_of
from workbench.team.outgoing import Pushed


def push(options: Namespace) -> None:
    history = open_history(options)
    if history.scope.is_demo or not history.scope.is_disposable:  # Any other is about to be refused.
        sync_aloud(history, text=True, will_query=False)
    pushed = history.push(
        options.target, text=options.text, dry_run=options.dry_run, full=options.full, new_origin=options.new_origin
    )
    for note in pushed.notes:
        warn(note)
    for one in pushed.rejected:
        warn(f"Rejected, until it changes: the {one.layer} of {one.session_id}, as {one.cause}.")
    columns = {
        name: list(columns_of(name))
        for name, table in TABLES.items()
        if table.layer == "figures" or pushed.text_sessions
    }
    if options.format == "json":
        print_json(
            to_builtins(pushed) | {"origin": pushed.origin._asdict(), "dry_run": options.dry_run, "columns": columns}
        )
        return
    if options.dry_run:
        for name, names in columns.items():
            print(fill(f"{name}: {', '.join(names)}", 116, subsequent_indent="    "))
        print()
    _summarise(pushed, options.dry_run)


def _summarise(pushed: Pushed, dry_run: bool) -> None:
    amount = f"{max(pushed.sent_bytes / 1e6, 0.1):,.1f} MB" if pushed.sent_bytes else "nothing new"
    if pushed.sent_sessions and not pushed.sent_bytes:
        amount = counted(pushed.sent_sessions, "session")
    text = f"the masked text of {pushed.text_sessions:,}" if pushed.text_sessions else "no text"
    text += f" ({', '.join(pushed.text_projects)})" * bool(pushed.text_sessions and pushed.text_projects)
    who = f"{pushed.origin.user} on {pushed.origin.machine}"
    say(f"{'Would send' if dry_run else 'Sent'} {amount} to {pushed.target}, as {who}.")
    figures = f"the figures of {counted(pushed.sessions, 'session')}"
    say(f"From here it {'would have' if dry_run else 'has'} {figures}, and {text}.")
