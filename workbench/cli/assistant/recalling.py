"""`workbench recall`."""

import sys
from argparse import Namespace

from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.operations.common import tell
from workbench.cli.output import print_json, print_rows, say, session_command, warn
from workbench.config import Currency
from workbench.errors import UsageError
from workbench.formatting import counted, printable_lines
from workbench.history import History
from workbench.recall.recall import Added, Checked, Recall
from workbench.why.rows import Rows

_COLUMNS = ("entry_id", "kind", "status", "is_trusted", "doubt", "title", "body", "trigger", "project", "session_id")


def recall_add(options: Namespace) -> None:
    about = {"kind": options.kind, "title": options.title, "trigger": options.trigger}
    entry = _lasting(options).recall.add(options.session, options.message, options.text, **about)
    tell(options, {"entry_id": entry.entry_id}, f"{entry.entry_id} is added, approved and signed.")


def recall_list(options: Namespace) -> None:
    _print(options, _recall(options).entries(options.status), "There is no such entry.")


def recall_search(options: Namespace) -> None:
    bounds = {"trusted": options.trusted, "project": options.project, "limit": options.limit}
    _print(options, _recall(options).search(" ".join(options.text), options.mode or "words", **bounds), "None matches.")


def recall_brief(options: Namespace) -> None:
    bounds = {"project": options.project, "max_bytes": options.max_bytes - 1}
    text = _recall(options).brief(" ".join(options.text), options.mode or "words", **bounds)
    if options.format == "json":
        print_json({"brief": text})
    elif text:
        print(printable_lines(text))
    else:
        warn("No trusted entry matches and fits.")


def recall_approve(options: Namespace) -> None:
    ids = [one.entry_id for one in _lasting(options).recall.approve(*options.id, supersedes=options.supersedes)]
    tell(options, {"approved": ids}, f"Approved and signed: {', '.join(ids)}.")


def recall_reject(options: Namespace) -> None:
    _lasting(options).recall.reject(*options.id)
    tell(options, {"rejected": options.id}, f"Rejected: {', '.join(options.id)}.")


def recall_delete(options: Namespace) -> None:
    _lasting(options).recall.delete(options.id)
    tell(options, {"deleted": options.id}, f"{options.id} is erased.")


def recall_import(options: Namespace) -> int:
    history = _lasting(options)

    def archive(path: object) -> None:
        warn(f"Archived {counted(history.import_path(str(path)).new_sessions, 'session')} of it, for their messages.")

    added = history.recall.import_file(options.file, approve=options.approve, archive=archive)
    _report(options, added)
    return int(bool(added.problems))


def recall_export(options: Namespace) -> None:
    sys.stdout.write(
        printable_lines(lines) if (lines := _recall(options).export().decode()) and sys.stdout.isatty() else lines
    )


def recall_extract(options: Namespace) -> None:
    results = list(map(_lasting(options).recall.extract, options.session))
    entries, problems = ([item for one in results for item in getattr(one, name)] for name in ("entries", "problems"))
    _report(options, Added(entries, sum(one.known for one in results), problems))


def _report(options: Namespace, added: Added) -> None:
    for problem in added.problems:
        warn(problem)
    waiting = sum(one.status == "unreviewed" for one in added.entries)
    said = f"New entries: {len(added.entries):,}. Here already: {added.known:,}."
    said += f" To review: {waiting:,}, on the Memory page or with `workbench recall list`." * bool(waiting)
    rows = [{"entry_id": one.entry_id, "status": one.status, "title": one.title} for one in added.entries]
    tell(options, {"rows": rows, "known": added.known, "problems": added.problems}, said)


def _print(options: Namespace, found: list[Checked], nothing: str) -> None:
    if options.format != "text":
        rows = [one.row() for one in found]
        rows = rows if options.format == "json" else [{name: row[name] for name in _COLUMNS} for row in rows]
        return print_rows(Rows(rows, _COLUMNS), options.format, Currency())
    for entry, doubt in found:
        state = "trusted" if not doubt else entry.status if entry.status != "approved" else f"NOT trusted: {doubt}"
        say(" · ".join(filter(None, [entry.entry_id, entry.kind.replace("_", " "), entry.project, state])))
        for line in entry.text.splitlines():
            say(f"  {line}")
        for cited in entry.citations[:3]:
            say(f"  “{cited.snippet[:100]}”  {session_command(options, cited.session_id, cited.message_id)}")
        print()
    return None if found else print(nothing)


def _recall(options: Namespace) -> Recall:
    sync_aloud(history := open_history(options), text=True, will_query=False, needs_sessions=False)
    return history.recall


def _lasting(options: Namespace) -> History:
    if options.demo or options.store:
        raise UsageError("--demo and --store use a temporary archive, so no entry would be kept.")
    sync_aloud(history := open_history(options), text=True, will_query=False, needs_sessions=False)
    return history
