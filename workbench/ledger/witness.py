"""What Workbench remembers of a store, outside it: who may sign, the last signed head, and its failed checks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from os import fsencode
from pathlib import Path

import msgspec

from workbench.errors import UsageError, WorkbenchError
from workbench.ledger.canonical import Record, new_id, records_in, timestamp, write_durably, write_record
from workbench.ledger.checkpoints import Checkpoint
from workbench.ledger.problems import Problem
from workbench.ledger.store import Store, locking


class Pins(msgspec.Struct):
    path: str
    format: int = 1
    signers: list[str] = []  # None until the store has passed a check, or has been signed here.
    event_count: int = 0
    last_event_hash: str | None = None
    checkpoints: list[str] = []  # Those that the store had when it last passed.
    written: list[str] = []  # Hashes of events that were added unattended, and are not signed yet.


def new_incident(title: str, severity: str, summary: str, metadata: Record) -> Record:
    return {
        "schema": "total-recall-incident-v1", "incident_id": new_id("incident"), "status": "OPEN", "title": title,
        "severity": severity, "summary": summary, "created_at": (now := timestamp()), "updated_at": now,
        "metadata": metadata,
    }  # fmt: skip


class Witness:
    def __init__(self, home: Path, store: Store) -> None:
        self._store = store
        self.folder = home / "trust" / sha256(fsencode(store.folder)).hexdigest()[:32]
        self._file = self.folder / "pins.json"

    def pins(self) -> Pins:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=Pins)
        except FileNotFoundError:
            return Pins(str(self._store.folder))
        except ValueError as error:
            raise WorkbenchError(f"{self._file} is damaged ({error}). Delete it to judge that ledger anew.") from None

    @contextmanager
    def changing(self) -> Iterator[Pins]:
        with locking(self.folder / "lock"):
            yield (pins := self.pins())
            write_durably(self._file, msgspec.json.encode(pins))

    def remember(self, signers: set[str], checkpoints: Sequence[Checkpoint] = ()) -> None:
        """The last of the checkpoints is the head, which only moves forward."""
        known, names = self.pins(), {one.checkpoint_id for one in checkpoints}
        if not (signers <= set(known.signers) and names <= set(known.checkpoints)):
            with self.changing() as pins:
                pins.signers, pins.checkpoints = sorted({*pins.signers, *signers}), sorted({*pins.checkpoints, *names})
                if checkpoints and (count := checkpoints[-1].event_count or 0) > pins.event_count:
                    pins.event_count, pins.last_event_hash = count, checkpoints[-1].last_event_hash

    def forget_head(self) -> None:
        """The signers stay pinned."""
        with self.changing() as pins:
            pins.event_count, pins.last_event_hash, pins.checkpoints, pins.written = 0, None, [], []

    def incidents(self) -> list[Record]:
        """Ours and the store's own, the newest first."""
        folders = {"workbench": self.folder, "store": self._store.folder}
        found = [
            record | {"recorded_by": name}
            for name, folder in folders.items()
            for record in records_in(folder / "incidents").values()
        ]
        return sorted(found, key=lambda record: str(record.get("updated_at")), reverse=True)

    def report(self, failures: list[Problem]) -> str:
        """The same failures belong to one incident, for as long as that is open. Returns its id."""
        listed, now = msgspec.to_builtins(failures), timestamp()
        with locking(self.folder / "lock"):
            same = (
                one
                for one in records_in(self.folder / "incidents").values()
                if one.get("status") == "OPEN" and one.get("metadata") == {"failures": listed}
            )
            record = next(same, None) or new_incident(
                "The ledger failed its check", "FAIL_CLOSED", str(failures[0]), {"failures": listed}
            )
            write_record(self.folder / f"incidents/{record['incident_id']}.json", record | {"updated_at": now})
        return str(record["incident_id"])

    def resolve(self, incident_id: str) -> None:
        with locking(self.folder / "lock"):
            for folder in (self.folder, self._store.folder):
                for path, record in records_in(folder / "incidents").items():
                    if record.get("incident_id") == incident_id:
                        write_record(path, record | {"status": "RESOLVED", "updated_at": timestamp()})
                        return
        raise UsageError(f'There is no incident "{incident_id}". `workbench ledger incidents list` shows them.')
