"""When a session last got context for each reason, in the file in which Total Recall keeps the same."""

import time

from workbench.ledger.canonical import Record, read_record, write_record
from workbench.ledger.store import Store

_KEPT = 100


class Cooldowns:
    def __init__(self, store: Store, session_id: str) -> None:
        self._store, self._session_id, self._file = store, session_id, store.folder / "state/auto_rehydrate.json"

    def is_cooling(self, reason: str, seconds: float) -> bool:
        last = self._read()["last"].get(f"{self._session_id}:{reason}")
        return isinstance(last, int | float) and 0 <= time.time() - last < seconds

    def note(self, reason: str, *, is_ok: bool) -> None:
        """A failure starts no cooldown."""
        with self._store.locked():
            record, now = self._read(), time.time()
            event = {"ts": now, "session_id": self._session_id, "reason": reason, "ok": is_ok}
            last = {key: at for key, at in record["last"].items() if isinstance(at, int | float)}
            last |= {f"{self._session_id}:{reason}": now} if is_ok else {}
            newest = dict(sorted(last.items(), key=lambda one: one[1])[-10 * _KEPT :])
            write_record(self._file, {"last": newest, "events": [*record["events"], event][-_KEPT:]})

    def _read(self) -> Record:
        try:
            record = read_record(self._file)
            return {"last": dict(record["last"]), "events": list(record["events"])}
        except (ValueError, KeyError, TypeError):
            return {"last": {}, "events": []}
