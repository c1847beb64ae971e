"""`workbench forget`."""

from argparse import Namespace

from workbench.assistant.conversations import Conversations
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import confirm, print_aligned, print_json, require_terminal, say, warn
from workbench.errors import UsageError
from workbench.files import REPLACED, workbench_home
from workbench.formatting import counted, money
from workbench.history import History
from workbench.recall.book import Book
from workbench.sessions.forgetting import Chosen, Shared, notebooks_with_outputs
from workbench.sqltext import literal

_SHOWN = 25


def forget(options: Namespace) -> None:
    if options.demo or options.store:
        raise UsageError("--demo and --store use a temporary archive, so there is nothing to forget.")
    if options.team_target:
        raise UsageError("Forget a session on the machine that pushed it. Its next push takes it from the team.")
    history = open_history(options)
    sync_aloud(history, text=True)
    session = options.id or options.session
    chosen = history.sessions.to_forget(session, project=options.project, before=options.before, usage=options.usage)
    will_erase = bool(chosen) and not options.dry_run
    # Age is no reason to take the opening of a newer fork.
    keeps_shared, shared = options.keep_shared or not (session or options.project), history.sessions.shared_with(chosen)
    if options.format == "text":
        _preview(history, chosen, has_usage=options.usage)
        _preview_shared(shared, is_kept=keeps_shared)
    if will_erase and not options.yes:
        require_terminal()
        confirm(f"Erase {counted(len(chosen), 'session')} for good?")
    if will_erase:
        history.sessions.forget(chosen, usage=options.usage, keep_shared=keeps_shared)
    if options.format == "json":
        others = [one._asdict() | {"keeps_them": keeps_shared or one.is_owner} for one in shared]
        print_json({"is_erased": will_erase, "rows": [one._asdict() for one in chosen], "shared": others})
    else:
        print("Erased. The agents' own files are as they were." if will_erase else "Nothing was erased.")
    for folder in sorted((workbench_home() / REPLACED).glob("*")) if will_erase else ():
        warn(f"A restore set {folder} aside, and that may still hold them. Delete it.")


def _preview(history: History, chosen: list[Chosen], *, has_usage: bool) -> None:
    if not chosen:
        print("No archived text matches.")
        return
    cells = [
        [
            one.session_id,
            f"{one.last_at:%Y-%m-%d}" if one.last_at else "",
            one.project or "",
            f"{one.messages:,}",
            (one.title or "")[:50],
        ]
        for one in chosen[:_SHOWN]
    ]
    print_aligned(["Session", "Last", "Project", "Messages", "Title"], cells, [False, False, False, True, False])
    if len(chosen) > _SHOWN:
        print(f"and {len(chosen) - _SHOWN:,} more; --dry-run --json lists them all.")
    cost = money(sum(one.cost_usd or 0 for one in chosen), history.config.currency)
    messages = counted(sum(one.messages for one in chosen), "message")
    print(f"\nThis erases {messages} of {counted(len(chosen), 'session')}.")
    print(f"Their usage ({cost}) {'is erased too' if has_usage else 'is kept'}.")
    ids = literal([one.session_id for one in chosen])
    if unlogged := history.database.count("message_tokens", f"session_id in {ids}"):
        print(f'The "not logged" figure is counted from text, so it loses {counted(unlogged, "message")}.')
    if marked := sum(one.is_marked for one in chosen):
        print(f"{marked:,} of them have stars, labels or pins, which go too.")
    names = [one.session_id for one in chosen]
    if entries := Book(history.catalog).citing(names):
        print(f"Recall entries that cite them go too: {entries:,}.")
    if talks := Conversations(history.catalog).quoting(names):
        print(f"Answers and results that may quote them go from {counted(talks, 'conversation')}. Your questions stay.")
    for path in notebooks_with_outputs(history.sessions.notebooks) if history.sessions.notebooks else ():
        say(f"The saved outputs of {path} are cleared, as they may quote them.")


def _preview_shared(shared: list[Shared], *, is_kept: bool) -> None:
    for one in shared[:_SHOWN]:
        fate = "keeps" if is_kept or one.is_owner else "LOSES"
        marked = ", which has a star, label or pin," * one.is_marked
        say(f"{one.session_id}{marked} {fate} {counted(one.messages, 'message')} that it shares with them.")
    if len(shared) > _SHOWN:
        print(f"So do {len(shared) - _SHOWN:,} more; --dry-run --json lists them all.")
    if not is_kept and not all(one.is_owner for one in shared):
        print("With --keep-shared, such messages stay.")
