"""The hash of the state that a ledger's first events add up to, taken as they stream by."""

from hashlib import sha256
from typing import NamedTuple

from workbench.ledger.canonical import Record, canonical
from workbench.ledger.chain import Encoder


class Variant(NamedTuple):
    """Total Recall has changed the state twice under one schema name."""

    name: str
    version: str
    has_origin: bool


VARIANTS = (Variant("A", "1.3.0", True), Variant("B", "1.3.0", False), Variant("C", "1.2.0", False))


class State:
    """The count and the last hash open the hashed text, so they must be known beforehand."""

    def __init__(self, count: int, last_hash: str | None, variant: Variant = VARIANTS[0]) -> None:
        self.count, self._variant = count, variant
        self._hash = sha256(canonical({"event_count": count, "last_event_hash": last_hash})[:-1] + b',"memories":[')
        self._comma, self._promoted = b"", list[bytes]()
        self._sessions: dict[str, tuple[int, str, object]] = {}

    def add(self, event: Record, encode: Encoder) -> None:
        get = event.get
        memory = {
            "event_id": get("event_id"),
            "hash": event["hash"],
            "kind": get("kind"),
            "metadata": get("metadata") or {},
            "origin": get("origin") or {},
            "scope": get("scope"),
            "session_id": (session_id := str(get("session_id") or "default")),
            "source": get("source"),
            "text": get("text"),
            "timestamp": get("timestamp"),
        }
        if not self._variant.has_origin:
            del memory["origin"]
        self._hash.update(self._comma + (text := encode(memory)))
        self._comma = b","
        if memory["kind"] == "external_promoted":
            self._promoted.append(text)
        known = self._sessions.get(session_id)
        self._sessions[session_id] = known[0] + 1 if known else 1, event["hash"], memory["timestamp"]

    def hexdigest(self) -> str:
        sessions = {
            name: {"event_count": count, "last_event_hash": last_hash, "updated_at": at}
            for name, (count, last_hash, at) in self._sessions.items()
        }
        rest = canonical({"schema": "total-recall-state-v1", "sessions": sessions, "version": self._variant.version})
        whole = self._hash.copy()
        whole.update(b'],"promoted_external":[%b],%b' % (b",".join(self._promoted), rest[1:]))
        return whole.hexdigest()

    def summary(self) -> Record:
        counts = {"session_count": len(self._sessions), "promoted_external_count": len(self._promoted)}
        return {"event_count": self.count, "memory_count": self.count, **counts}
