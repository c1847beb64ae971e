"""The machines that share a ledger. An approved one can open its backups, and what it pushes is believed."""

import os
from pathlib import Path

import msgspec

from workbench.errors import UsageError, suggestion
from workbench.ledger.canonical import Record, records_in, timestamp, write_record
from workbench.ledger.keys import DEVICE_SCHEMA, Keys, id_of
from workbench.ledger.ledger import Ledger
from workbench.ledger.transfer.recipients import shared_key


class Device(msgspec.Struct):
    device_id: str
    public_key: str
    x25519_public_key: str
    label: str | None = None
    created_at: str | None = None
    approved_at: str | None = None
    revoked_at: str | None = None
    last_seen_at: str | None = None

    def __post_init__(self) -> None:
        if len(public := bytes.fromhex(self.public_key)) != 32 or id_of(public) != self.device_id:
            raise ValueError
        shared_key(os.urandom(32), self.x25519_public_key)

    @property
    def status(self) -> str:
        return "revoked" if self.revoked_at else "approved" if self.approved_at else "waiting"


class Devices:
    def __init__(self, ledger: Ledger) -> None:
        self._store, self._keys = ledger.store, Keys(ledger.store)

    def own(self, label: str | None = None) -> Device:
        """This machine, whose keys are made if it has none. The ledger need not exist yet."""
        with self._store.locked():
            device_id = self._keys.device_id()
            if not (device := self.known().get(device_id)):  # Its record is damaged, and is made anew.
                self._path(device_id).unlink()
                device = self._named(self._keys.device_id())
            if label:
                device.label = label
                self._save(device)
            return device

    def known(self, folder: Path | None = None) -> dict[str, Device]:
        """By id, in this store or in another's `folder`. A record that does not fit its keys counts for nothing."""
        found = {}
        for path, record in records_in((folder or self._store.folder) / "devices").items():
            try:
                device = msgspec.convert(record, Device)
            except msgspec.ValidationError:
                continue
            if path.name == self._path(device.device_id).name:
                found[device.device_id] = device
        return found

    def rows(self) -> list[Record]:
        own_id = self._keys.known_device_id()
        return [
            msgspec.structs.asdict(one) | {"status": one.status, "is_this_device": one.device_id == own_id}
            for one in sorted(self.known().values(), key=lambda one: one.device_id != own_id)
        ]

    def approve(
        self, device_id: str | None = None, *, public_key: str | None = None, x25519_public_key: str | None = None,
        label: str | None = None,
    ) -> Device:  # fmt: skip
        """One that is listed, by its id, or any by both its public keys."""
        if public_key or x25519_public_key or not device_id:
            try:
                public = bytes.fromhex(public_key or "")
                exchange = bytes.fromhex(x25519_public_key or "")
                device = Device(device_id or id_of(public), public.hex(), exchange.hex(), created_at=timestamp())
            except ValueError:
                raise UsageError(
                    "Give a listed device's id, or both keys that `workbench ledger device init` prints on it. "
                    "Each has 64 hexadecimal digits, and an id beside them must be theirs."
                ) from None
        else:
            device = self._named(device_id)
        with self._store.locked():
            if device.device_id == (own := self.own()).device_id:
                device = own
            device.approved_at, device.revoked_at, device.label = timestamp(), None, label or device.label
            self._save(device)
        return device

    def revoke(self, device_id: str) -> Device:
        """It can still open the backups that were made before."""
        if (device := self._named(device_id)).device_id == self._keys.known_device_id():
            raise UsageError("That is this device. Revoke it on another.")
        with self._store.locked():
            device.revoked_at = timestamp()
            self._save(device)
        return device

    def recipients(self) -> dict[str, str]:
        """The X25519 keys of this device and of the approved ones, by id."""
        devices = [self.own(), *(one for one in self.known().values() if one.status == "approved")]
        return {one.device_id: one.x25519_public_key for one in devices}

    def merge(self, folder: Path, *, is_believed: bool) -> list[str]:
        """List another store's devices, and take its word on them if it is believed. Returns those newly approved.

        Nothing from outside lifts a revocation, or changes the keys of an approved device.
        """
        known, own_id, approved = self.known(), self._keys.known_device_id(), []
        for device in self.known(folder).values():
            if device.device_id == own_id:
                continue
            held = known.get(device.device_id)
            if not held or (is_believed and held.status == "waiting"):
                device.approved_at = device.approved_at if is_believed else None
                approved += [device.device_id] * (device.status == "approved")
                self._save(device)
            elif is_believed and device.revoked_at:
                self.heed({device.device_id: device.revoked_at})
        return approved

    def revocations(self) -> dict[str, str]:
        """The time of each, by the device's id."""
        return {one.device_id: one.revoked_at for one in self.known().values() if one.revoked_at}

    def heed(self, revocations: dict[str, str]) -> None:
        """Another device's, unless a device has been approved here since."""
        with self._store.locked():
            for device in self.known().values():
                at, is_own = revocations.get(device.device_id), device.device_id == self._keys.known_device_id()
                if at and not (is_own or device.revoked_at) and at >= (device.approved_at or ""):
                    device.revoked_at = at
                    self._save(device)

    def _named(self, device_id: str) -> Device:
        if not (device := (known := self.known()).get(device_id.strip().lower())):
            raise UsageError(f'There is no device "{device_id}". {suggestion(device_id, known, "Listed")}')
        return device

    def _path(self, device_id: str) -> Path:
        return self._store.folder / f"devices/device_{device_id}.json"

    def _save(self, device: Device) -> None:
        device.label = (device.label or "").encode(errors="replace").decode()
        write_record(self._path(device.device_id), msgspec.structs.asdict(device) | {"schema": DEVICE_SCHEMA})
