"""A remote's `HEAD.json`: its newest backup and who may write, each signed by a device."""

import json
from datetime import UTC, datetime
from typing import Annotated

import msgspec

from workbench.ledger.canonical import Record, canonical, moment_of, timestamp
from workbench.ledger.keys import has_device_signature
from workbench.ledger.problems import DeclinedError
from workbench.ledger.transfer.backups import HEAD, NAME
from workbench.ledger.transfer.places import Place

SCHEMA = "total-recall-remote-head-v1"


class Latest(msgspec.Struct):
    bundle: str
    bundle_sha256: Annotated[str, msgspec.Meta(min_length=64)]
    event_count: Annotated[int, msgspec.Meta(ge=0)]
    last_event_hash: str | None
    device_id: str
    checkpoint_id: str | None = None
    created_at: str | None = None
    revoked_devices: dict[str, str] = {}  # So that a device which is ahead, and fetches nothing, still learns of them.


class Lease(msgspec.Struct):
    holder_device_id: str
    holder_label: str
    expires_at: str

    def __str__(self) -> str:
        return f"{self.holder_label} ({self.holder_device_id}) holds the lease until {self.expires_at}."


class Head:
    """Its signature holds. Whether the signer is trusted is for the caller to say."""

    def __init__(self, place: Place, content: bytes) -> None:
        self.content, self._address = content, place.address
        try:
            self.record: Record = dict(json.loads(content))
            self.latest = msgspec.convert(self.record["latest"], Latest)
            signed = {name: one for name, one in self.record.items() if name in ("latest", "receipts", "signature")}
            is_valid = self.record["schema"] == SCHEMA and has_device_signature(signed, self.latest.device_id)
        except (ValueError, KeyError, TypeError, RecursionError):
            is_valid = False
        if not (is_valid and NAME.fullmatch(self.latest.bundle)):
            advice = "Restore one of the backups beside it, or move it away and push anew."
            raise DeclinedError(
                "BAD_HEAD", f"{place.address}/{HEAD} is damaged, or does not match its signature. {advice}"
            )

    def lease(self, at: datetime | None = None) -> Lease | None:
        """The one that is in force."""
        if not (record := self.record.get("lease")):
            return None
        try:
            lease = msgspec.convert(record, Lease)
            ends = moment_of(lease.expires_at) if has_device_signature(record, lease.holder_device_id) else None
        except ValueError:
            ends = None
        if not ends:
            advice = "`workbench ledger lease steal --force` replaces it."
            raise DeclinedError("BAD_LEASE", f"The lease in {self._address} does not match its signature. {advice}")
        return lease if ends > (at or datetime.now(UTC)) else None


def read_head(place: Place) -> Head | None:
    return None if (content := place.read(HEAD)) is None else Head(place, content)


def write_head(place: Place, old: Head | None, changes: Record, at: datetime | None) -> None:
    record = (old.record if old else {"schema": SCHEMA, "lease": None}) | changes | {"updated_at": timestamp(at)}
    if not place.swap(HEAD, old.content if old else None, canonical(record) + b"\n"):
        raise DeclinedError("REMOTE_CHANGED", f"Another device has just written to {place.address}. Try again.")
