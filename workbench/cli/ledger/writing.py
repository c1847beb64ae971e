"""The ways into a ledger."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workbench.cli.ledger.opening import open_ledger, report, tabled, telling_refusals
from workbench.cli.output import command, warn
from workbench.errors import UsageError
from workbench.files import private_folder, workbench_home
from workbench.formatting import counted
from workbench.ledger import Entry, Ledger, ways_in
from workbench.ledger.appending import MAX_EVENT_BYTES
from workbench.ledger.canonical import Record
from workbench.ledger.times import parse_time

MAX_PIPED_BYTES = 2**30


@telling_refusals
def ingest(options: Namespace) -> int:
    fields = {name: getattr(options, name) for name in ("kind", "session_id", "scope", "source")}
    fields["metadata"] = _metadata(options)
    if options.jsonl is None:
        entry = Entry(_text(options), **fields)
        ids, last_hash = _to_write(options).append([entry])
    else:
        with _piped() if options.jsonl == "-" else open(options.jsonl, "rb") as file:
            ids, last_hash = _to_write(options).append(ways_in.notes_in(file, options.jsonl, fields))
    result = {"count": len(ids), "event_id": ids[-1] if ids else None, "last_event_hash": last_hash}
    return report(options, result, [f"Added {ids[0] if len(ids) == 1 else counted(len(ids), 'event')}."])


@telling_refusals
def documents(options: Namespace) -> int:
    paths = [Path(path).expanduser() for path in options.paths]
    rows = _to_write(options).ingest_documents(paths, session_id=options.session_id, scope=options.scope)
    for row in rows:
        if row["skipped"] and options.format != "json":
            warn(f"Passed over: {row['skipped']}")
    files, events = sum(not row["skipped"] for row in rows), sum(row["events"] for row in rows)
    result = {"ok": any(row["status"] != "skipped" for row in rows), "count": events, "rows": rows}
    return report(options, result, [f"Added {counted(files, 'file')} as {counted(events, 'event')}."])


@telling_refusals
def source(options: Namespace) -> int:
    file_name = Path(options.file).name if options.file not in (None, "-") else ""
    entry = ways_in.source_entry(
        options.type, _text(options), title=options.title or file_name,
        occurred_at=parse_time(options.occurred_at, options.tz), actor=options.actor, participants=options.participant,
        session_id=options.session_id, scope=options.scope, metadata=_metadata(options),
    )  # fmt: skip
    (event_id,) = _to_write(options).append([entry]).event_ids
    return report(options, {"event_id": event_id}, [f"Added {event_id}."])


def quarantine(options: Namespace) -> int:
    added = _to_write(options).quarantine.add(_text(options), options.source, _metadata(options))
    return report(
        options,
        {"external_id": added},
        [f"{added} waits for `{command(options, 'ledger', 'external', 'promote')}` or `reject`."],
    )


def quarantined(options: Namespace) -> int:
    (ledger := open_ledger(options)).require()
    rows = ledger.quarantine.items()
    lines = tabled(rows, ["external_id", "status", "source", "text"], "There are none.")
    columns = ["created_at", "source", "text", "reject_reason", "external_id", "status"]
    return report(options, {"rows": rows}, lines, columns)


@telling_refusals
def promote(options: Namespace) -> int:
    event_id = open_ledger(options).quarantine.promote(options.id, session_id=options.session_id)
    return report(options, {"event_id": event_id}, [f"Added {event_id}."])


def reject(options: Namespace) -> int:
    open_ledger(options).quarantine.reject(options.id, options.reason)
    return report(options, {"external_id": options.id}, [f"Rejected {options.id}."])


def _to_write(options: Namespace) -> Ledger:
    if not (ledger := open_ledger(options)).store.exists():
        warn(f"There is no ledger in {ledger.store.folder} yet, so this starts one.")
    return ledger


@contextmanager
def _piped() -> Iterator[IO[bytes]]:
    """Standard input may be slow, so it waits in a nameless file before the ledger's lock is taken."""
    from tempfile import TemporaryFile

    with TemporaryFile(dir=private_folder(workbench_home())) as file:
        while block := sys.stdin.buffer.read(2**20):
            if file.tell() + len(block) > MAX_PIPED_BYTES:
                raise UsageError(f"Standard input has over {MAX_PIPED_BYTES >> 20:,} MiB. Name a file instead.")
            file.write(block)
        file.seek(0)
        yield file


def _text(options: Namespace) -> str:
    if options.file is None:
        return str(options.text)
    with sys.stdin.buffer if options.file == "-" else open(options.file, "rb") as file:
        if len(content := file.read(MAX_EVENT_BYTES + 1)) > MAX_EVENT_BYTES:
            raise UsageError(f"An event may have at most {MAX_EVENT_BYTES >> 20} MiB.")
    return ways_in.text_of(content, options.file)


def _metadata(options: Namespace) -> Record:
    try:
        return {**json.loads(options.metadata or "{}")}
    except (ValueError, TypeError, RecursionError):
        raise UsageError("""--metadata must be a JSON object, such as '{"subject": "Pricing"}'.""") from None
