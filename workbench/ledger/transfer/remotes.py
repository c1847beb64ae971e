"""Keep one ledger in step between machines, through a place that holds its backups and a signed head."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

from msgspec import to_builtins

from workbench.errors import UsageError, WorkbenchError
from workbench.ledger.appending import Entry
from workbench.ledger.canonical import Record, read_record, timestamp, write_durably, write_record
from workbench.ledger.keys import Keys
from workbench.ledger.ledger import Ledger
from workbench.ledger.problems import DeclinedError, UnverifiedError
from workbench.ledger.transfer import backups
from workbench.ledger.transfer.adopting import FORK_ADVICE, Outcome, adopt, is_blank, receipts_of
from workbench.ledger.transfer.arrivals import SIDECAR, Arrival, arriving
from workbench.ledger.transfer.backups import HEAD, Made, Protection
from workbench.ledger.transfer.bundles import STORE_ID
from workbench.ledger.transfer.devices import Devices
from workbench.ledger.transfer.heads import Head, Lease, read_head, write_head
from workbench.ledger.transfer.places import place_at
from workbench.ledger.transfer.scratch import scratch_of
from workbench.ledger.verifying import Verdict
from workbench.ledger.witness import new_incident

LEASE_SECONDS = 3600
MAX_LEASE_SECONDS = 30 * 86_400

_RECEIPTS_IN_HEAD = 100


class Remote:
    def __init__(self, ledger: Ledger, target: str | Path, *, at: datetime | None = None) -> None:
        """`target` is a folder or an fsspec address. `at` stands in for the present."""
        self.ledger, self.place, self._at, self._keys = ledger, place_at(target), at, Keys(ledger.store)

    def head(self) -> Head:
        if not (head := read_head(self.place)):
            raise DeclinedError(
                "NO_HEAD", f"There is no {HEAD} in {self.place.address}. Nothing has been pushed there."
            )
        return head

    def status(self) -> Record:
        """`IN_SYNC`, `LOCAL_AHEAD`, `REMOTE_AHEAD` or `DIVERGED`, by the head alone.

        A longer remote may still turn out to have diverged, when a pull reads its events.
        """
        head, verdict, is_held = self.head(), None, False
        if not is_blank(self.ledger.store):
            verdict, is_held = self._compared(head, must_be_sound=True)
        count, theirs = verdict.event_count if verdict else 0, head.latest.event_count
        status = "REMOTE_AHEAD" if theirs > count else "LOCAL_AHEAD" if theirs < count else "IN_SYNC"
        return {
            "status": status if is_held or theirs > count else "DIVERGED", "event_count": count,
            "remote": to_builtins(head.latest), "lease": to_builtins(head.lease(self._at)),
        }  # fmt: skip

    def push(
        self, *, passphrase: str | None = None, keep: int = 14, keep_days: int | None = None,
        this_device_only: bool = False, include_keys: bool = False,
    ) -> Made:  # fmt: skip
        """Only if this ledger has all that the remote has, and no other device holds the lease."""
        ledger, protection = self.ledger, Protection(passphrase, this_device_only, include_keys)
        backups.require_retention(keep, keep_days)
        ledger.require()
        backups.require_reach(ledger, self.place)
        with scratch_of(ledger) as scratch:
            if head := read_head(self.place):
                self.require_free(head)
            with ledger.store.locked():
                verdict = self._following(head) if head else ledger.verified()
                self._heed_revocations(head)
                backups.require_a_way_in(ledger, protection)
                store_id = self._store_id(head)
                verdict = backups.bundle_signed(ledger, verdict, scratch, protection, self._at)
                receipts = list(map(json.loads, receipts_of(ledger.store)[-_RECEIPTS_IN_HEAD:]))
            made = backups.send(ledger, verdict, scratch, self.place, protection, self._at)
            latest = {
                "bundle": made.name, "manifest": made.name + SIDECAR, "bundle_sha256": made.sha256,
                "checkpoint_id": made.checkpoint_id, "event_count": made.event_count, "created_at": made.created_at,
                "last_event_hash": made.last_event_hash, "device_id": self._keys.known_device_id(),
                "revoked_devices": Devices(ledger).revocations(),
            }  # fmt: skip
            signed = self._keys.with_device_signature({"latest": latest, "receipts": receipts})
            try:
                write_head(self.place, head, signed | {"store_id": store_id}, self._at)
            except DeclinedError:
                backups.discard(self.place, made.name)
                raise
            self._remember()
            return Made(made, backups.prune(ledger, verdict, self.place, made, keep, keep_days))

    def pull(self, *, passphrase: str | None = None, replace: bool = False) -> Outcome:
        """Take the remote's events if they continue this ledger's. With `replace`, also if they have diverged."""
        ledger, head = self.ledger, self.head()
        is_first = is_blank(ledger.store) and not ledger.witness.pins().signers
        is_approved = self._is_approved(head)
        if not is_blank(ledger.store) and (outcome := self._without_fetching(head, replace=replace)):
            self._heed_revocations(head)
            self._remember()
            return outcome
        with self.fetching(head, passphrase) as arrival:
            if not (is_approved or arrival.by_passphrase or is_first):
                raise DeclinedError(
                    "UNKNOWN_DEVICE",
                    f"The device {head.latest.device_id} pushed this, and is not approved here. Give the passphrase, "
                    "or approve it as `workbench ledger device init` says there.",
                )
            # A passphrase lets events in. Devices are approved only on a device's word.
            believes_devices = is_approved or not arrival.by_passphrase
            outcome = adopt(ledger, arrival, replace=replace, trusted=None, believes_devices=believes_devices)
        backups.remember(ledger, self.place, backups.backups_in(self.place))
        self._remember()
        return outcome

    @contextmanager
    def fetching(self, head: Head, passphrase: str | None) -> Iterator[Arrival]:
        with scratch_of(self.ledger) as scratch:
            latest = head.latest
            if latest.bundle not in self.place.sizes():
                raise WorkbenchError(f"{latest.bundle}, which the head names, is not in {self.place.address}.")
            file = self.place.fetch(latest.bundle, scratch)
            with arriving(self.ledger, file, scratch, passphrase, latest.bundle_sha256) as arrival:
                found = arrival.verdict.event_count, arrival.verdict.last_event_hash
                if found != (latest.event_count, latest.last_event_hash):
                    raise WorkbenchError(f"{latest.bundle} does not hold the events that the signed head says.")
                yield arrival

    def require_free(self, head: Head) -> None:
        if (lease := head.lease(self._at)) and lease.holder_device_id != self._keys.known_device_id():
            raise DeclinedError("LEASE_HELD", f"{lease} Release it there, or see `workbench ledger lease steal`.")

    def require_turn(self) -> None:
        """Raise if a write here would fork the ledger: another device holds the lease, or has pushed more."""
        was_used = self.place.address in backups.places_of(self.ledger)
        if head := self.head() if was_used else read_head(self.place):
            self.require_free(head)
            if not self._has_pulled(head):
                raise self._behind()

    def acquire(self, seconds: int = LEASE_SECONDS) -> Lease:
        """Become the one device that may push, or stay it for longer."""
        self.require_free(head := self.head())
        lease = self._take(head, seconds)
        if not self._has_pulled(head):
            self.ledger.warn(f"{self.place.address} has events that this ledger may lack. Pull before you write.")
        return lease

    def release(self) -> bool:
        """Returns whether this device held the lease."""
        self.require_free(head := self.head())
        if is_held := bool(head.lease(self._at)):
            write_head(self.place, head, {"lease": None}, self._at)
        return is_held

    def steal(self, seconds: int = LEASE_SECONDS) -> Lease:
        """Take the lease from its holder. That is recorded, as an event and as an incident."""
        head, said = self.head(), "A lease with a false signature was replaced."
        try:
            old = head.lease(self._at)
        except DeclinedError:
            pass
        else:
            if not old or old.holder_device_id == self._keys.known_device_id():
                return self.acquire(seconds)
            said = f"The lease was taken from {old.holder_label} ({old.holder_device_id})."
        if is_blank(self.ledger.store):
            raise self._behind()
        self._following(head)
        lease, about = self._take(head, seconds), {"target": self.place.address}
        incident = new_incident(
            "Remote lease stolen", "DEGRADED", said,
            about | {"oldLease": head.record["lease"], "device_id": lease.holder_device_id},
        )  # fmt: skip
        write_record(self.ledger.store.folder / f"incidents/{incident['incident_id']}.json", incident)
        metadata = about | {"old_lease": head.record["lease"], "incident_id": incident["incident_id"]}
        self.ledger.record([Entry(said, "lease_steal", "lease", source="lease.steal", metadata=metadata)])
        return lease

    def holds(self, count: int, event_hash: str | None) -> tuple[Verdict, bool]:
        """The ledger's verdict, and whether its event with this number has this hash."""
        found = [None]

        def visit(number: int, _line: int, event: Record, _encode: object) -> None:
            if number == count:
                found[0] = event["hash"]

        verdict = self.ledger.verify(visit)
        return verdict, count <= verdict.event_count and found[0] == event_hash

    def _compared(self, head: Head, *, must_be_sound: bool) -> tuple[Verdict, bool]:
        verdict, is_held = self.holds(head.latest.event_count, head.latest.last_event_hash)
        if must_be_sound and not verdict.is_sound:
            raise UnverifiedError(verdict)
        return verdict, is_held

    def _following(self, head: Head) -> Verdict:
        verdict, is_held = self._compared(head, must_be_sound=True)
        if not is_held:
            raise self._behind() if head.latest.event_count > verdict.event_count else self._diverged()
        return verdict

    def _without_fetching(self, head: Head, *, replace: bool) -> Outcome | None:
        verdict, is_held = self._compared(head, must_be_sound=False)
        if not verdict.is_sound or head.latest.event_count > verdict.event_count:
            return None
        if not (is_held or replace):
            raise self._diverged()
        if is_held and head.latest.event_count < verdict.event_count:
            return Outcome("LOCAL_AHEAD", verdict.event_count)
        # The same events may come with other signatures, approvals or items in quarantine.
        seen = backups.places_of(self.ledger).get(self.place.address, [])
        is_seen = is_held and head.latest.bundle in (one.name for one in seen)
        return Outcome("IN_SYNC", verdict.event_count) if is_seen else None

    def _is_approved(self, head: Head) -> bool:
        device = Devices(self.ledger).known().get(head.latest.device_id)
        if device and device.status == "revoked":
            advice = f"To go on without what it sent, move {HEAD} away and push."
            raise DeclinedError("REVOKED_DEVICE", f"The revoked device {device.device_id} pushed this. {advice}")
        return bool(device and device.status == "approved")

    def _heed_revocations(self, head: Head | None) -> None:
        devices = Devices(self.ledger)
        if head and (sender := devices.known().get(head.latest.device_id)) and sender.status == "approved":
            devices.heed(head.latest.revoked_devices)

    def _has_pulled(self, head: Head) -> bool:
        """A push ends at a checkpoint, so this needs no pass over the events."""
        return self.ledger.store.is_signed(head.latest.last_event_hash or "")

    def _take(self, head: Head, seconds: int) -> Lease:
        require_lease_time(seconds)
        device, now = Devices(self.ledger).own(), self._at or datetime.now(UTC)
        lease = Lease(device.device_id, device.label or "", timestamp(now + timedelta(seconds=seconds)))
        record = to_builtins(lease) | {"acquired_at": timestamp(now), "ttl_seconds": seconds}
        write_head(self.place, head, {"lease": self._keys.with_device_signature(record)}, self._at)
        return lease

    def _remember(self) -> None:
        with self.ledger.store.locked():
            write_record(self.ledger.store.remotes, dict.fromkeys([*_remotes_of(self.ledger), self.place.address]))

    def _store_id(self, head: Head | None) -> str:
        """Total Recall pulls only from a remote with its own. Here the chain says whether two are one ledger."""
        path = self.ledger.store.folder / STORE_ID
        own = path.read_text("ascii", "replace").strip() if path.exists() else ""
        store_id = str((head.record.get("store_id") if head else None) or own or uuid4())
        if store_id != own:
            write_durably(path, f"{store_id}\n".encode(errors="replace"))
        return store_id

    def _behind(self) -> DeclinedError:
        return DeclinedError("REMOTE_AHEAD", f"{self.place.address} has events that this ledger lacks. Pull first.")

    def _diverged(self) -> DeclinedError:
        said = f"The ledgers have diverged: {self.place.address} has other events than this one."
        return DeclinedError("DIVERGED", f"{said} {FORK_ADVICE}")


def heed_leases(ledger: Ledger) -> None:
    """Raise if another device holds the lease at a remote that this ledger has used. Working offline is allowed."""
    for address in _remotes_of(ledger):
        try:
            (remote := Remote(ledger, address)).require_free(remote.head())
        except (WorkbenchError, OSError) as error:
            if isinstance(error, DeclinedError) and error.status == "LEASE_HELD":
                raise
            ledger.warn(f"It is not known who holds the lease. {error}")


def _remotes_of(ledger: Ledger) -> list[str]:
    with suppress(ValueError):
        return list(read_record(ledger.store.remotes))
    return []


def require_lease_time(seconds: int) -> None:
    if not 0 < seconds <= MAX_LEASE_SECONDS:
        raise UsageError(f"A lease lasts from 1 to {MAX_LEASE_SECONDS:,} seconds.")
