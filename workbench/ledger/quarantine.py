"""Text from outside waits here, out of every search, until a person promotes or rejects it."""

from pathlib import Path
from typing import TYPE_CHECKING

from workbench.errors import ChangedError, UsageError, suggestion
from workbench.ledger.appending import Entry
from workbench.ledger.canonical import Record, new_id, records_in, timestamp, write_record
from workbench.masking import masked

if TYPE_CHECKING:
    from workbench.ledger.ledger import Ledger

_QUEUES = {"inbox": "quarantine", "quarantine": "quarantine", "rejected": "rejected", "promoted": "promoted"}


class Quarantine:
    def __init__(self, ledger: "Ledger") -> None:
        self._ledger, self._folder = ledger, ledger.store.folder / "external-memory"

    def add(self, text: str, source: str = "manual", metadata: Record | None = None) -> str:
        """Returns its id."""
        item, external_id = Entry(text, source=source, metadata=metadata or {}).without_secrets(), new_id("external")
        self._ledger.record([])
        self.hold(external_id, item["text"], item["source"], "manual", item["metadata"])
        return external_id

    def hold(self, external_id: str, text: str, source: str, source_kind: str, metadata: Record) -> None:
        record = {"schema": "total-recall-external-v1", "external_id": external_id, "created_at": timestamp()}
        item = {"source": source, "source_kind": source_kind, "text": text, "metadata": metadata}
        write_record(self._folder / f"quarantine/{external_id}.json", record | item | {"status": "quarantine"})

    def records(self, folder: Path | None = None) -> dict[Path, Record]:
        """Those of every queue, unmasked, in this store or in another's `folder`."""
        top = folder / self._folder.name if folder else self._folder
        return {path: record for queue in _QUEUES for path, record in records_in(top / queue).items()}

    def merge(self, folder: Path) -> None:
        """Take over another store's items, and its decisions on those that still wait here."""
        own = {path.name: path for path in self.records()}
        for path, record in self.records(folder).items():
            held = own.get(path.name)
            if not held or _QUEUES[held.parent.name] == "quarantine" != _QUEUES[path.parent.name]:
                write_record(self._folder / path.parent.name / path.name, record)
                if held:
                    held.unlink(missing_ok=True)

    def items(self) -> list[Record]:
        """Those that wait come first."""
        found = [
            {name: str(record.get(name) or "") for name in ("created_at", "source", "text", "reject_reason")}
            | {"external_id": path.stem, "status": status}
            for queue, status in _QUEUES.items()
            for path, record in records_in(self._folder / queue).items()
        ]
        return list(masked(found))

    def promote(self, external_id: str, *, session_id: str = "default", as_shown: str | None = None) -> str:
        """Add it to the ledger, once. With `as_shown`, only if it still has that text. Returns the event's id."""
        with self._ledger.store.locked():
            path, item = self._waiting(external_id)
            text, metadata = str(item.get("text") or ""), item.get("metadata")
            if as_shown not in (None, masked(text)):
                raise ChangedError
            # An earlier try may have been cut short after its event.
            promoted = self._ledger.events(kind="external_promoted")
            ids = [event.event_id for event in promoted if event.metadata.get("external_id") == external_id]
            metadata = (metadata if isinstance(metadata, dict) else {}) | {"external_id": external_id}
            entry = Entry(text, "external_promoted", session_id, "private", f"external:{item.get('source')}", metadata)
            ids = ids or self._ledger.append([entry]).event_ids
            self._move(path, item, "promoted")
        return ids[0]

    def reject(self, external_id: str, reason: str = "") -> None:
        with self._ledger.store.locked():
            path, item = self._waiting(external_id)
            self._move(path, item | {"reject_reason": reason.encode(errors="replace").decode()}, "rejected")

    def _waiting(self, external_id: str) -> tuple[Path, Record]:
        self._ledger.require()
        known = self.records()
        for path, record in known.items():
            if path.stem == external_id and _QUEUES[path.parent.name] == "quarantine":
                return path, record
            if path.stem == external_id:
                raise UsageError(f"{external_id} has been {path.parent.name} already.")
        waiting = [path.stem for path in known if _QUEUES[path.parent.name] == "quarantine"]
        raise UsageError(f'There is no item "{external_id}". {suggestion(external_id, waiting, "Waiting")}')

    def _move(self, path: Path, item: Record, status: str) -> None:
        write_record(self._folder / status / path.name, item | {"status": status, f"{status}_at": timestamp()})
        path.unlink()
