"""What has been forgotten, and must not be archived again. Only ids and their hashes are kept."""

from array import array
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from workbench.readers.records import TABLES

# The id by which a record is known in a fork too.
KEYS = {
    "parts": "part_id",
    "calls": "part_id",
    "images": "part_id",
    "titles": "part_id",
    "notices": "part_id",
    "results": "tool_call_id",
    "edits": "tool_call_id",
    "requests": "request_id",
}
_TIMES = {
    "parts": "created_at",
    "results": "finished_at",
    "edits": "edited_at",
    "notices": "logged_at",
    "requests": "requested_at",
}


class Tombstone(NamedTuple):
    session_id: str
    has_usage: bool  # Its usage is forgotten too.
    until: float  # What it logs after this time is new, and is archived.
    digests: bytes  # Of the ids of its own messages, calls and requests.


def digests_of(ids: Iterable[str]) -> bytes:
    return array("Q", map(_digest, ids)).tobytes()


class Sieve:
    """Tells which records stay. It must see a message before its calls, and a call before its result."""

    def __init__(self, tombstones: Iterable[Tombstone], layer: str) -> None:
        self._until: dict[str, float] = {}
        self._digests: set[int] = set()
        self._new: set[str | None] = set()
        for session_id, has_usage, until, digests in tombstones:
            if has_usage or layer == "text":
                self._until[session_id] = max(until, self._until.get(session_id, until))
                self._digests.update(array("Q", digests))

    def __bool__(self) -> bool:
        return bool(self._until)

    def keeps(self, table: str, record: Any) -> bool:
        if table not in KEYS:
            return True
        key = getattr(record, KEYS[table])
        # A request's id is also that of its message, and is listed apart.
        if key and _digest(f"{'usage:' * (table in TABLES['usage'])}{key}") in self._digests:
            return False
        if table == "titles" and not record.session_id and _digest(f"title:{key}") in self._digests:
            return False
        if record.session_id not in self._until:
            return True
        at: datetime | None = getattr(record, _TIMES.get(table, ""), None)
        if is_new := key in self._new or (at is not None and at.timestamp() > self._until[record.session_id]):
            self._new |= {key, getattr(record, "tool_call_id", key)} - {None}
        return is_new


def _digest(key: str) -> int:
    return xxh3_64_intdigest(key.encode(errors="replace"))
