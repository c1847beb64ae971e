"""Add events to the end of a ledger, in a time that does not depend on its length."""

import json
import os
import platform
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple

from msgspec import Struct, structs

from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.files import private_file
from workbench.ledger.canonical import (
    Record,
    canonical,
    digest,
    escaped,
    new_id,
    safe,
    sync_file,
    sync_folder,
    timestamp,
    write_durably,
)
from workbench.ledger.chain import MAX_LINE_BYTES, REPAIR, is_whole
from workbench.ledger.keys import Keys
from workbench.ledger.store import Store
from workbench.masking import MASK, masked, masked_fields

SCOPES = ("private", "group_safe", "internal", "shared_team", "public")
MAX_EVENT_BYTES = 16 * 2**20
MAX_NESTING = 100


class Entry(Struct, forbid_unknown_fields=True):
    """An event before it is written."""

    text: str
    kind: str = "note"
    session_id: str = "default"
    scope: str = "private"
    source: str = "manual"
    metadata: dict[str, Any] = {}

    def __post_init__(self) -> None:
        self.text, self.kind, self.scope = self.text.strip(), safe(self.kind or "note"), parse_scope(self.scope)
        self.session_id, self.source = self.session_id or "default", self.source or "manual"
        if not self.text:
            raise UsageError("The text is empty.")
        try:
            self.metadata = _plain(self.metadata, 0)
            size = len(json.dumps(structs.astuple(self), allow_nan=False, ensure_ascii=False).encode())
        except (ValueError, TypeError) as error:
            cause = "it is not valid Unicode" if isinstance(error, UnicodeError) else error
            raise UsageError(f"That cannot be stored as JSON: {cause}.") from None
        if size > MAX_EVENT_BYTES:
            raise UsageError(f"An event may have at most {MAX_EVENT_BYTES >> 20} MiB.")

    def without_secrets(self) -> Record:
        """Its fields as they are stored. A ledger could never forget a secret."""
        shown = {"text": masked(self.text), "source": masked(self.source), "metadata": masked_fields(self.metadata)}
        return structs.asdict(self) | shown


class Appended(NamedTuple):
    event_ids: list[str]
    last_event_hash: str | None


def parse_scope(typed: str) -> str:
    if (scope := typed.strip().lower().replace("-", "_").replace(" ", "_") or "private") not in SCOPES:
        raise UsageError(f'There is no scope "{typed}". {suggestion(scope, SCOPES)}')
    return scope


def append(store: Store, entries: Iterable[Entry], warn: Callable[[str], None], at: datetime | None = None) -> Appended:
    """All of them or, after an error, none. They are on disk when this returns."""
    with store.locked():
        if not store.exists():
            if store.is_signed():
                raise WorkbenchError(f"{store.events} is gone, though it was signed. Restore it from a backup.")
            for folder in private_file(store.events).parents[:3]:
                sync_folder(folder)
        origin = {"device_id": Keys(store).device_id(), "host": platform.node()}
        origin["agent"] = os.environ.get("TOTAL_RECALL_AGENT", "")
        with store.events.open("rb+", buffering=0) as file:
            previous, ids = _head_of(store, file, warn), list[str]()
            start, had_secrets = file.seek(0, os.SEEK_END), False
            try:
                for entry in entries:
                    harness = "hermes" if "hermes" in entry.source.lower() else "cli"
                    event = entry.without_secrets()
                    had_secrets = had_secrets or event != structs.asdict(entry)
                    event |= {"origin": origin | {"harness": harness}, "prev_hash": previous}
                    event |= {"event_id": new_id("evt", at), "timestamp": timestamp(at)}
                    event["hash"] = previous = digest(event)
                    _write(file, escaped(canonical(event)) + b"\n")
                    ids.append(event["event_id"])
                sync_file(file.fileno())
            except BaseException:
                file.truncate(start)
                raise
    if had_secrets:
        warn(f"What looks like a secret is stored as {MASK}, since an event can never be removed.")
    return Appended(ids, previous)


def _head_of(store: Store, file: BinaryIO, warn: Callable[[str], None]) -> str | None:
    """The last event's hash. A line that was cut short is set aside, and a missing line break is added."""
    start, line, has_break = _last_line(file)
    if not line:
        return None
    try:
        event = json.loads(line)
    except (ValueError, RecursionError) as error:
        if has_break or getattr(error, "msg", "") == "Extra data":
            raise WorkbenchError(f"The last line of {store.events} is not one event. Try {REPAIR}.") from None
        if (cut := re.search(rb'"hash":"(\w{64})"', line)) and store.is_signed(cut[1].decode()):
            raise WorkbenchError(
                f"The last line of {store.events} was signed, and has been cut. Restore it from a backup."
            ) from None
        write_durably(aside := store.events.with_name(f"{new_id('torn')}.txt"), line)
        file.truncate(start)
        warn(f"The last line of the ledger had been cut short. It is set aside in {aside}.")
        return _head_of(store, file, warn)
    if not is_whole(event):
        raise WorkbenchError(f"The last event of {store.events} does not match its hash, so nothing is added to it.")
    if not has_break:
        file.seek(0, os.SEEK_END)
        _write(file, b"\n")
    return str(event["hash"])


def _last_line(file: BinaryIO) -> tuple[int, bytes, bool]:
    """Where the last line that is not blank starts, the line, and whether a line break follows it."""
    size, length = file.seek(0, os.SEEK_END), 2**13
    while True:
        start = file.seek(max(size - length, 0))
        tail = file.read()
        before, found, line = (kept := tail.rstrip()).rpartition(b"\n")
        if found or not start:
            return start + len(before + found), line, b"\n" in tail[len(kept) :]
        if length > MAX_LINE_BYTES:
            raise WorkbenchError(f"The last line of {file.name} has over {MAX_LINE_BYTES >> 20} MiB.")
        length *= 4


def _write(file: BinaryIO, content: bytes) -> None:
    """The file has no buffer, which could be flushed after a failed write has been undone."""
    while content:
        content = content[file.write(content) :]


def _plain(value: Any, depth: int) -> Any:
    """Keys become text first, as numbers would sort one way when written and another when read."""
    if depth > MAX_NESTING:
        raise ValueError(f"its metadata is nested over {MAX_NESTING} deep")
    if isinstance(value, dict):
        record: Record = {str(key): _plain(item, depth + 1) for key, item in value.items()}
        if len(record) < len(value):
            raise ValueError("two keys of its metadata are the same as text")
        return record
    return [_plain(item, depth + 1) for item in value] if isinstance(value, list | tuple) else value
