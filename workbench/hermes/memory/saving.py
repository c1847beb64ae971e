"""Add an agent's events to its ledger or, while it may not be written, to a queue beside it."""

import json
import time

import msgspec

from workbench.errors import WorkbenchError
from workbench.files import private_file
from workbench.ledger import Entry, Ledger
from workbench.ledger.canonical import canonical, new_id, sync_file, write_durably

_SCHEMA = "total-recall-pending-event-v1"


class Saving:
    def __init__(self, ledger: Ledger, remote: str | None) -> None:
        self._ledger, self._remote = ledger, remote
        self._queue = ledger.store.folder / "state/pending_events.jsonl"

    def may_write(self) -> bool:
        """Not while another device has the remote's lease or has pushed more, nor if that cannot be told."""
        if self._remote:
            from workbench.ledger.transfer import Remote

            try:
                Remote(self._ledger, self._remote).require_turn()
            except (WorkbenchError, OSError) as error:
                self._ledger.warn(f"New events wait in {self._queue}. {error}")
                return False
        return True

    def waiting(self) -> bool:
        return self._queue.exists()

    def save(self, entries: list[Entry]) -> None:
        """After any that wait. If the ledger does not take them, they wait too."""
        with self._ledger.store.locked():
            queued, unreadable = self._queued()
            try:
                head = self._ledger.record(queued + entries).last_event_hash if queued or entries else None
            except WorkbenchError as error:
                self._ledger.warn(f"New events wait in {self._queue}. {error}")
                self.hold(entries)
                return
            if unreadable:
                write_durably(aside := self._queue.with_name(f"{new_id('unreadable')}.txt"), b"\n".join(unreadable))
                self._ledger.warn(f"Some waiting events cannot be read, and are set aside in {aside}.")
            self._queue.unlink(missing_ok=True)
            if head:  # Nobody looks before the next checkpoint, so it must not sign a rewrite of these.
                with self._ledger.witness.changing() as pins:
                    pins.written.append(head)

    def hold(self, entries: list[Entry]) -> None:
        if not entries:
            return
        records = (msgspec.structs.asdict(one) | {"schema": _SCHEMA, "queued_at": time.time()} for one in entries)
        with self._ledger.store.locked(), private_file(self._queue).open("ab") as file:
            # The first line break ends a line that was cut short.
            file.write(b"\n" * bool(file.tell()) + b"".join(canonical(record) + b"\n" for record in records))
            file.flush()
            sync_file(file.fileno())

    def _queued(self) -> tuple[list[Entry], list[bytes]]:
        entries, unreadable = [], []
        for line in filter(bytes.strip, self._queue.read_bytes().split(b"\n") if self.waiting() else []):
            try:
                record = json.loads(line)
                fields = {name: record[name] for name in Entry.__struct_fields__ if record.get(name)}
                entries.append(msgspec.convert(fields, Entry))
            except (ValueError, AttributeError, RecursionError):
                unreadable.append(line)
        return entries, unreadable
