"""An event that has been read from a checked chain."""

import re
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from workbench.ledger.canonical import Record, moment_of

_EFFECTIVE = ("occurred_at", "effective_at", "valid_from", "meeting_at", "sent_at", "created_at")
_ODD = re.compile(r"[^\w.:+-]")
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


class Event(Struct, gc=False):
    number: int
    event_id: str
    timestamp: str
    kind: str
    session_id: str
    scope: str
    source: str
    text: str
    metadata: dict[str, Any]
    hash: str
    is_signed: bool = False

    @classmethod
    def of(cls, number: int, record: Record) -> "Event":
        get = record.get
        return cls(
            number, _word(get("event_id") or record["hash"]), _word(get("timestamp") or ""),
            _word(get("kind") or "note"), str(get("session_id") or "default"), str(get("scope") or "private"),
            str(get("source") or ""), str(get("text") or ""),
            metadata if isinstance(metadata := get("metadata"), dict) else {}, record["hash"],
        )  # fmt: skip

    @property
    def ref(self) -> str:
        return f"ledger:{self.event_id}"

    @property
    def recorded_at(self) -> datetime:
        return moment_of(self.timestamp) or _UNDATED

    @property
    def effective_at(self) -> datetime:
        """When what it tells of happened."""
        for name in _EFFECTIVE if self.metadata else ():
            if name in self.metadata and (at := moment_of(self.metadata[name])):
                return at
        return self.recorded_at


def _word(value: object) -> str:
    """These are printed beside an event's marks, so nothing in one may pass for another line or mark."""
    return _ODD.sub("_", str(value))
