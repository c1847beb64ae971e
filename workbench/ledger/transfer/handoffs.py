"""Move a session to another machine. The file only says where to look: nothing in it is believed or run."""

from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import asdict

from workbench.errors import UsageError, WorkbenchError
from workbench.ledger.canonical import Record, new_id, timestamp, write_record
from workbench.ledger.gate import checks_of
from workbench.ledger.keys import Keys
from workbench.ledger.ledger import Ledger
from workbench.ledger.problems import DeclinedError
from workbench.ledger.transfer.arrivals import SIDECAR
from workbench.ledger.transfer.backups import Protection, places_of, require_a_way_in
from workbench.ledger.transfer.heads import read_head
from workbench.ledger.transfer.places import MAX_RECORD_BYTES, is_folder
from workbench.ledger.transfer.remotes import LEASE_SECONDS, Remote, require_lease_time

_SCHEMA = "total-recall-handoff-bootstrap-v1"


class _Pushed(msgspec.Struct):
    event_count: int = 0
    last_event_hash: str | None = None


class _Handoff(msgspec.Struct):
    schema: str
    target: str
    session_id: str = "default"
    bundle: _Pushed = msgspec.field(default_factory=_Pushed)


def issue_handoff(
    ledger: Ledger, target: str | Path, session_id: str = "default", *, passphrase: str | None = None,
    include_keys: bool = False,
) -> Record:  # fmt: skip
    """Sign, save a resume packet, push, and only then give up the lease. `handoffFile` is for the other machine."""
    remote = Remote(ledger, target)
    ledger.require()
    require_a_way_in(ledger, Protection(passphrase))
    if head := read_head(remote.place):
        remote.require_free(head)
    if not any(one.session_id == session_id for one in ledger.events()):
        ledger.warn(f'The ledger has no event of the session "{session_id}".')
    packet = Path(ledger.write_packet(session_id))
    made = remote.push(passphrase=passphrase, include_keys=include_keys).backup
    remote.release()
    handoff_id, device_id = new_id("handoff"), Keys(ledger.store).known_device_id()
    path = ledger.store.folder / f"handoff/{handoff_id}.json"
    record = {
        "ok": True, "schema": _SCHEMA, "handoff_id": handoff_id, "created_at": timestamp(), "session_id": session_id,
        "target": remote.place.address, "store_id": remote.head().record.get("store_id"),
        "issued_by_device_id": device_id, "handoffFile": str(path),
        "bundle": {
            "name": made.name, "manifest": made.name + SIDECAR, "sha256": made.sha256, "device_id": device_id,
            "checkpoint_id": made.checkpoint_id, "event_count": made.event_count,
            "last_event_hash": made.last_event_hash,
        },
        "packet": {"packet_id": packet.stem, "relative_path": packet.relative_to(ledger.store.folder).as_posix()},
    }  # fmt: skip
    write_record(path, record)
    return record


def accept_handoff(
    ledger: Ledger, file: str | Path, *, target: str | Path | None = None, passphrase: str | None = None,
    seconds: int = LEASE_SECONDS, max_characters: int = 12_000, at: datetime | None = None,
) -> Record:  # fmt: skip
    """Pull, pass the trust gate, take the lease, and give the session's `context_block`."""
    require_lease_time(seconds)
    handoff = _read(Path(file).expanduser())
    remote = Remote(ledger, target or _target_of(handoff, ledger), at=at)
    remote.require_free(head := remote.head())
    lacking = DeclinedError("STALE_REMOTE", f"{remote.place.address} does not have the events of this handoff.")
    if head.latest.event_count < handoff.bundle.event_count:
        raise lacking
    outcome = remote.pull(passphrase=passphrase)
    if not remote.holds(handoff.bundle.event_count, handoff.bundle.last_event_hash)[1]:
        raise lacking
    for check in checks_of(ledger, is_gate=True):
        if check["is_required"] and not check["ok"]:
            said = f"The ledger is pulled, but fails the trust gate at {check['name']}. {check['summary']}"
            raise DeclinedError("FAIL_CLOSED", f"{said} The lease was not taken.")
    lease = remote.acquire(seconds)
    resumed = ledger.rehydrate(handoff.session_id, mode="resume", max_characters=max_characters)
    return resumed | {"session_id": handoff.session_id, "pull": asdict(outcome), "lease": asdict(lease)}


def _read(path: Path) -> _Handoff:
    try:
        with path.open("rb") as file:
            handoff = msgspec.json.decode(file.read(MAX_RECORD_BYTES), type=_Handoff)
    except (ValueError, RecursionError) as error:
        raise WorkbenchError(f"{path} is not a handoff: {error}.") from None
    if handoff.schema != _SCHEMA:
        raise WorkbenchError(f'{path} is not a handoff: its format is "{handoff.schema[:60]}".')
    return handoff


def _target_of(handoff: _Handoff, ledger: Ledger) -> str:
    """A file from elsewhere does not get to choose a host to contact."""
    target = handoff.target
    if target in places_of(ledger):
        return target
    if not is_folder(target) or target.removeprefix("file://").replace("\\", "/").startswith("//"):
        raise UsageError(f"The handoff is at {target}, which this ledger has not used. Confirm it with --target.")
    if not Path(target).is_dir():
        raise UsageError(f"The handoff's folder, {target}, is not on this machine. Say where it is with --target.")
    return target
