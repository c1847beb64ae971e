"""Encrypted backups: make one, list them, and delete those that a newer one holds whole."""

import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from pathlib import Path

import msgspec

from workbench.errors import UsageError, WorkbenchError
from workbench.files import require_folder
from workbench.ledger.canonical import Record, moment_of, new_id, read_record, timestamp, write_record
from workbench.ledger.keys import Keys
from workbench.ledger.ledger import Ledger
from workbench.ledger.problems import DeclinedError
from workbench.ledger.state import VARIANTS
from workbench.ledger.transfer import recipients
from workbench.ledger.transfer.adopting import files_to_check
from workbench.ledger.transfer.arrivals import SIDECAR
from workbench.ledger.transfer.bundles import FORMAT_VERSION, LEGACY_KEY, SIGNING_KEYS, write_bundle
from workbench.ledger.transfer.devices import Devices
from workbench.ledger.transfer.envelopes import NEEDS_PASSPHRASE, seal, unseal
from workbench.ledger.transfer.places import Folder, Place, is_folder, place_at
from workbench.ledger.transfer.scratch import scratch_of, sha256_of
from workbench.ledger.verifying import Verdict

HEAD = "HEAD.json"
NAME = re.compile(r"total-recall-backup-[\w-]+\.tar\.gz\.enc", re.ASCII)
PLACES = "state/workbench-backups.json"  # Where this store's backups went, and what was last seen there.


class Protection(msgspec.Struct, frozen=True):
    """Who can open a backup besides the approved devices, and whether it has the store's signing keys."""

    passphrase: str | None = None
    this_device_only: bool = False
    include_keys: bool = False

    def __repr__(self) -> str:
        return "Protection(…)"


class Backup(msgspec.Struct):
    """As its sidecar describes it. Only the name and size are known of one that has none."""

    name: str
    place: str
    bytes: int
    created_at: str = ""
    event_count: int | None = None
    last_event_hash: str | None = None
    checkpoint_id: str | None = None
    sha256: str | None = None
    devices: list[str] = []
    has_passphrase: bool = False
    is_damaged: bool = False
    is_out_of_reach: bool = False

    def is_part_of(self, verdict: Verdict) -> bool:
        return verdict.signs(self.event_count or 0, self.last_event_hash)


class Made(msgspec.Struct):
    backup: Backup
    deleted: list[str]


def back_up(
    ledger: Ledger, out_dir: str | Path, *, passphrase: str | None = None, keep: int = 14, keep_days: int | None = None,
    this_device_only: bool = False, include_keys: bool = False, at: datetime | None = None,
) -> Made:  # fmt: skip
    """Sign the ledger and encrypt it. Of its older backups there, `keep` stay with the new one; 0 keeps them all."""
    place, protection = place_at(out_dir), Protection(passphrase, this_device_only, include_keys)
    require_retention(keep, keep_days)
    ledger.require()
    require_reach(ledger, place)
    with scratch_of(ledger) as scratch:
        with ledger.store.locked():
            verdict = bundle_signed(ledger, ledger.verified(), scratch, protection, at)
        backup = send(ledger, verdict, scratch, place, protection, at)
        return Made(backup, prune(ledger, verdict, place, backup, keep, keep_days))


def list_backups(
    ledger: Ledger, out_dir: str | Path | None = None, *, check: bool = False, verdict: Verdict | None = None
) -> list[Record]:
    """The newest first, in one place or in all that this ledger has used. `check` compares each with its hash.

    Unless it is named or checked, a place beyond this machine is not asked, and is listed as it was last seen.
    """
    if not verdict and ledger.store.exists():
        verdict = ledger.verify()
    found = []
    for address, remembered in ({str(out_dir): []} if out_dir else places_of(ledger)).items():
        try:
            found += _surveyed(ledger, address, check=check) if out_dir or check or is_folder(address) else remembered
        except (WorkbenchError, OSError) as error:
            if out_dir:
                raise
            ledger.warn(str(error))
            found += [msgspec.structs.replace(one, is_out_of_reach=True) for one in remembered]
    return [
        msgspec.structs.asdict(one) | _standing(one, verdict) | {"opens_with": opens_with(one)}
        for one in _newest_first(found)
    ]


def opens_with(backup: Backup) -> str:
    devices = "one device's key" if len(backup.devices) == 1 else f"the key of any of {len(backup.devices)} devices"
    return " or ".join(["the passphrase"] * backup.has_passphrase + [devices] * bool(backup.devices))


def places_of(ledger: Ledger) -> dict[str, list[Backup]]:
    try:
        return msgspec.convert(read_record(ledger.store.folder / PLACES), dict[str, list[Backup]])
    except ValueError:
        return {}


def remember(ledger: Ledger, place: Place, backups: list[Backup]) -> None:
    with ledger.store.locked():
        write_record(ledger.store.folder / PLACES, msgspec.to_builtins(places_of(ledger) | {place.address: backups}))


def backups_in(place: Place) -> list[Backup]:
    found = [Backup(name, place.address, size) for name, size in place.sizes().items() if NAME.fullmatch(name)]
    return _newest_first([_described(one, place.read(one.name + SIDECAR) or b"") for one in found])


def require_retention(keep: int, keep_days: int | None) -> None:
    if keep < 0 or not 0 <= (keep_days or 0) <= 36_500:
        raise UsageError("--keep is a number from 0, and --keep-days one from 0 to 36,500. 0 sets no limit.")


def require_reach(ledger: Ledger, place: Place) -> None:
    """Backups must not go to the disk beneath a drive that is not mounted."""
    if isinstance(place, Folder) and not place.path.exists():
        require_folder(place.path if place.address in places_of(ledger) else place.path.parent)
        ledger.warn(f"There is no folder {place.address} yet, so this makes a new one.")


def require_a_way_in(ledger: Ledger, protection: Protection) -> None:
    own_id = Keys(ledger.store).known_device_id()
    others = [one for one in Devices(ledger).known().values() if one.status == "approved" and one.device_id != own_id]
    if not (protection.passphrase or protection.this_device_only or others):
        raise DeclinedError(
            NEEDS_PASSPHRASE,
            "Only a key inside the ledger's own folder could open this backup, and it would be lost with the ledger. "
            "Give a passphrase, approve another device, or add --this-device-only.",
        )


def files_with(verdict: Verdict, *, include_keys: bool) -> tuple[str, ...]:
    """What a bundle has besides the usual. A device's private keys never leave it."""
    needed = files_to_check(verdict)
    if LEGACY_KEY in needed and not include_keys:
        raise UsageError(f"Its older checkpoints can be checked only with the secret {LEGACY_KEY}. Add --include-keys.")
    return needed + SIGNING_KEYS * include_keys


def bundle_signed(
    ledger: Ledger, verdict: Verdict, scratch: Path, protection: Protection, at: datetime | None
) -> Verdict:
    """The caller has held the lock since before `verdict`. A ledger that is signed to its end is not signed again."""
    require_a_way_in(ledger, protection)
    more = files_with(verdict, include_keys=protection.include_keys)
    is_signed = verdict.ok and verdict.signed_events == verdict.event_count > 0
    if not (is_signed and verdict.checkpoints[-1].has_receipt and verdict.state_variant == VARIANTS[0].name):
        verdict = ledger.sign(verdict, "backup", "automatic_backup", at)
    Devices(ledger).own()
    write_bundle(ledger.store, scratch / "bundle.tar.gz", verdict.checkpoints[-1], more)
    return verdict


def send(
    ledger: Ledger, verdict: Verdict, scratch: Path, place: Place, protection: Protection, at: datetime | None
) -> Backup:
    """Encrypt what `bundle_signed` has left, see that it opens, and put it in its place."""
    stamp, newest = f"{(at or datetime.now(UTC)).astimezone(UTC):%Y%m%d-%H%M%S}", verdict.checkpoints[-1]
    file, keys = scratch / f"total-recall-backup-{stamp}-{os.urandom(3).hex()}.tar.gz.enc", Keys(ledger.store)
    head = {name: getattr(newest, name) for name in ("checkpoint_id", "event_count", "last_event_hash")}
    about = head | {
        "backupId": new_id("backup", at), "created_at": timestamp(at), "version": FORMAT_VERSION,
        "source_device_id": keys.known_device_id(), "export": {"ok": True, "includeKeys": protection.include_keys},
        "latestCheckpoint": head | {"created_at": newest.created_at, "state_hash": newest.state_hash},
    }  # fmt: skip
    manifest = seal(scratch / "bundle.tar.gz", file, about, Devices(ledger).recipients(), protection.passphrase)
    unseal(file, scratch / "bundle.tar.gz", file.name, keys, None if keys.exchange_secret() else protection.passphrase)
    _warn_of_another_passphrase(ledger, place, verdict, protection.passphrase)
    encrypted = {"path": file.name, "sha256": sha256_of(file), "bytes": (size := file.stat().st_size)}
    write_record(sidecar := scratch / (file.name + SIDECAR), manifest | {"encrypted": encrypted})
    try:
        place.put(file)
        place.put(sidecar)
    except BaseException:  # Without its sidecar, no retention would ever delete it.
        with suppress(WorkbenchError, OSError):
            discard(place, file.name)
        raise
    return _described(Backup(file.name, place.address, size), sidecar.read_bytes())


def prune(ledger: Ledger, verdict: Verdict, place: Place, new: Backup, keep: int, keep_days: int | None) -> list[str]:
    """Another ledger's backup stays, as does one with events that this ledger has lost, and a remote's newest."""
    found, head = backups_in(place), place.read(HEAD) or b""
    older = [one for one in found if one.is_part_of(verdict) and one.name != new.name]
    oldest = timestamp((moment_of(new.created_at) or datetime.now(UTC)) - timedelta(days=keep_days or 0))
    # One that was made after a recent one is recent too, whatever the clock said.
    expired = list(takewhile(lambda one: keep_days and one.created_at < oldest, reversed(older)))
    deleted = [
        one.name
        for rank, one in enumerate(older, 2)
        if (0 < keep < rank or one in expired) and one.name.encode() not in head
    ]
    for name in deleted:
        discard(place, name)
    remember(ledger, place, [one for one in found if one.name not in deleted])
    return deleted


def discard(place: Place, name: str) -> None:
    place.delete(name)
    place.delete(name + SIDECAR)


def _surveyed(ledger: Ledger, address: str, *, check: bool) -> list[Backup]:
    if isinstance(place := place_at(address), Folder) and not place.path.exists():
        raise UsageError(f"There is no folder {place.address}.")
    backups = backups_in(place)
    for one in (one for one in backups if check and one.sha256):
        with scratch_of(ledger) as scratch:
            one.is_damaged |= sha256_of(place.fetch(one.name, scratch)) != one.sha256
    return backups


def _described(backup: Backup, sidecar: bytes) -> Backup:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        record = json.loads(sidecar)
        fields = {name: record[name] for name in ("created_at", "event_count", "last_event_hash", "checkpoint_id")}
        fields |= {
            "sha256": record["encrypted"]["sha256"],
            "is_damaged": record["encrypted"]["bytes"] != backup.bytes,
            "devices": [one["device_id"] for one in record["recipients"] if one["type"] == recipients.DEVICE],
            "has_passphrase": any(one["type"] == recipients.PASSPHRASE for one in record["recipients"]),
        }
        return msgspec.convert(msgspec.structs.asdict(backup) | fields, Backup)
    return backup


def _newest_first(backups: list[Backup]) -> list[Backup]:
    """A ledger only grows, while a clock can be set back."""
    return sorted(backups, key=lambda one: (one.event_count or 0, one.created_at, one.name), reverse=True)


def _standing(backup: Backup, verdict: Verdict | None) -> Record:
    """`current` or `behind` this ledger; `other` if it has other events; `unknown` if that cannot be told."""
    behind = verdict.event_count - (backup.event_count or 0) if verdict and backup.is_part_of(verdict) else None
    if backup.is_damaged or backup.is_out_of_reach:
        return {"status": "damaged" if backup.is_damaged else "unreachable", "events_behind": None}
    if behind is None:
        return {
            "status": "other" if verdict and verdict.is_sound and backup.sha256 else "unknown",
            "events_behind": None,
        }
    return {"status": "behind" if behind else "current", "events_behind": behind}


def _warn_of_another_passphrase(ledger: Ledger, place: Place, verdict: Verdict, passphrase: str | None) -> None:
    last = next((one for one in backups_in(place) if one.is_part_of(verdict)), None)
    if last and last.has_passphrase:
        with suppress(ValueError, KeyError, TypeError):
            listed = json.loads(place.read(last.name + SIDECAR) or b"")["recipients"]
            wrapped = {one["type"]: one for one in listed}[recipients.PASSPHRASE]
            if not (passphrase and recipients.unwrapped(wrapped, recipients.stretched(passphrase, wrapped))):
                ledger.warn(f"The passphrase of the last backup in {place.address} will not open this one.")
