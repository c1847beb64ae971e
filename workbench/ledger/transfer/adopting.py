"""Let a checked arrival into a store. Its chain must hold the store's, so that no event is lost."""

import json
import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from workbench.errors import WorkbenchError
from workbench.files import replacing
from workbench.ledger.canonical import canonical, new_id, read_record, sync_folder, write_durably
from workbench.ledger.keys import HMAC, KEY_ID_LENGTH, Keys
from workbench.ledger.ledger import Ledger
from workbench.ledger.problems import DeclinedError
from workbench.ledger.state import VARIANTS
from workbench.ledger.store import Store
from workbench.ledger.transfer.arrivals import Arrival, Comparison
from workbench.ledger.transfer.bundles import LEGACY_KEY, PAPERS, STATE, STORE_ID, write_bundle
from workbench.ledger.transfer.devices import Devices
from workbench.ledger.transfer.forks import MAX_FORK_EVENTS, quarantine_branch
from workbench.ledger.transfer.scratch import copy_durably
from workbench.ledger.verifying import Verdict

FORK_ADVICE = (
    "Nothing was changed. `workbench ledger sync fork-import` puts the other side's later events in quarantine. "
    "A pull or an import with --replace takes the other side, and puts this one's there."
)


class Outcome(Struct):
    status: Literal["IN_SYNC", "LOCAL_AHEAD", "UPDATED", "REPLACED"]
    event_count: int  # Of the ledger afterwards.
    added: int = 0
    signers: list[str] = []  # The ids of the keys that were pinned for it.
    devices: list[str] = []  # Those that are approved by its word.
    set_aside: str | None = None  # An export of the store as it was.
    quarantined: int = 0


def adopt(
    ledger: Ledger, arrival: Arrival, *, replace: bool, trusted: Collection[str] | None, believes_devices: bool = False
) -> Outcome:
    """`trusted` has the ids of further keys that may have signed it. None says that its sender vouches for them."""
    store, theirs, comparison = ledger.store, arrival.verdict, Comparison(arrival)
    with store.locked():
        own = None if is_blank(store) else ledger.verify(comparison.visit)
        pins, count, common = ledger.witness.pins(), own.event_count if own else 0, comparison.common
        if own and own.is_sound and common == theirs.event_count < count and not replace:
            return Outcome("LOCAL_AHEAD", count)
        obstacle = _obstacle(own, common, arrival, pins.event_count, pins.last_event_hash)
        if obstacle and not replace:
            raise obstacle
        known = set(pins.signers) or Keys(store).own()
        new = sorted(signer[:KEY_ID_LENGTH] for signer in arrival.signers - known)
        if trusted is not None and (count or pins.signers) and (unknown := [one for one in new if one not in trusted]):
            options = " ".join(f"--trust {one}" for one in unknown)
            raise DeclinedError(
                "UNKNOWN_SIGNER",
                f"{arrival.name} is signed by a key that is not pinned. If you know it, add {options}.",
            )
        status: Literal["IN_SYNC", "UPDATED"] = "UPDATED" if common < theirs.event_count else "IN_SYNC"
        outcome = Outcome("REPLACED" if obstacle else status, theirs.event_count, theirs.event_count - common, new)
        if own and obstacle:
            outcome.set_aside, outcome.quarantined = _set_aside(ledger, own, common)
        elif own:
            _require_same_signatures(store, arrival)
        ledger.witness.remember(known | arrival.signers)
        if has_new_events := outcome.status != "IN_SYNC" or not store.exists():
            with replacing(store.events) as draft:  # Nothing is given up until they have found room.
                shutil.copyfile(arrival.store.events, draft)
                if obstacle or not own:
                    ledger.witness.forget_head()
                    _clear_signatures(store)
            sync_folder(store.events.parent)
        _install(store, arrival, has_new_events=has_new_events)
        ledger.witness.remember(set(), [one for one in theirs.checkpoints if one.signer])
        ledger.quarantine.merge(arrival.store.folder)
        outcome.devices = Devices(ledger).merge(arrival.store.folder, is_believed=believes_devices)
    return outcome


def is_blank(store: Store) -> bool:
    return not ((store.exists() and store.events.stat().st_size) or store.is_signed() or store.receipts.exists())


def files_to_check(verdict: Verdict) -> tuple[str, ...]:
    """What its check needs besides the events and their signatures."""
    is_legacy = any(one.algorithm == HMAC for one in verdict.checkpoints)
    is_later = verdict.state_variant not in (None, *(one.name for one in VARIANTS))
    return (LEGACY_KEY,) * is_legacy + (STATE,) * is_later


def _obstacle(
    own: Verdict | None, common: int, arrival: Arrival, seen_count: int, seen_hash: str | None
) -> DeclinedError | None:
    if own and not own.is_sound:
        advice = "With --replace it is set aside, and the other takes its place."
        return DeclinedError("FAIL_CLOSED", f"The ledger in {own.path} fails its check. {own.failures[0]} {advice}")
    if own and common < own.event_count:
        counts = (
            f"{own.event_count - common:,} of its own, and {arrival.name} has {arrival.verdict.event_count - common:,}"
        )
        said = f"The ledgers have diverged. After the {common:,} events that they share, this one has {counts}."
        return DeclinedError("DIVERGED", f"{said} {FORK_ADVICE}")
    if not arrival.has(seen_count, seen_hash):
        said = f"{seen_count:,} signed events were seen here before, and {arrival.name} does not have them all."
        return DeclinedError("ROLLED_BACK", f"{said} If there is no later backup, add --replace.")
    return None


def _set_aside(ledger: Ledger, own: Verdict, common: int) -> tuple[str, int]:
    """Keep all that the store holds in one file."""
    store, quarantined = ledger.store, 0
    write_bundle(store, kept := store.folder / f"replaced/{new_id('replaced')}.tar.gz")
    if (lost := own.event_count - common) > MAX_FORK_EVENTS:
        ledger.warn(f"{lost:,} events are too many for quarantine, and are only in {kept}.")
    elif lost:
        quarantined = len(quarantine_branch(ledger, store, kept.name, common, own.event_count))
    return str(kept), quarantined


def _clear_signatures(store: Store) -> None:
    """In this order, whatever is cut short leaves a store that verifies."""
    store.receipts.unlink(missing_ok=True)
    for folder in (store.checkpoints, store.anchors):
        for path in folder.glob("[!.]*.json"):
            path.unlink()
    shutil.rmtree(store.folder / "index", ignore_errors=True)  # Total Recall's, which it makes anew.


def _require_same_signatures(store: Store, arrival: Arrival) -> None:
    for one in arrival.verdict.checkpoints:
        path = store.folder / one.file
        if path.exists() and read_record(path) != read_record(arrival.store.folder / one.file):
            raise WorkbenchError(f"{arrival.name} has another {one.file} than this ledger, so nothing is taken.")


def _install(store: Store, arrival: Arrival, *, has_new_events: bool) -> None:
    """Anchors, checkpoints, receipts: in this order, after the events, a store that is cut short still verifies."""
    source = arrival.store
    for name in (*files_to_check(arrival.verdict), STORE_ID):
        if (source.folder / name).is_file():
            copy_durably(source.folder / name, store.folder / name)
    for one in arrival.verdict.checkpoints:
        if not (path := store.folder / one.file).exists():
            copy_durably(source.anchors / path.name, store.anchors / path.name)
            copy_durably(source.folder / one.file, path)
    if has_new_events and arrival.verdict.checkpoints:  # Total Recall checks only the one that was modified last.
        os.utime(store.folder / arrival.verdict.checkpoints[-1].file, ns=(now := time.time_ns(), now))
    held = store.receipts.read_bytes().rstrip() if store.receipts.exists() else b""
    known = set(receipts_of(store))
    if missing := [line for line in receipts_of(source) if line not in known]:
        write_durably(store.receipts, b"\n".join([held, *missing, b""]).lstrip())
    for path in (path for folder in PAPERS for path in (source.folder / folder).rglob("*") if path.is_file()):
        if not (target := store.folder / path.relative_to(source.folder)).exists():
            copy_durably(path, target)


def receipts_of(store: Store) -> list[bytes]:
    """The readable ones, each in its canonical form."""
    found = []
    for line in store.receipts.read_bytes().split(b"\n") if store.receipts.exists() else []:
        with suppress(ValueError, RecursionError):
            found.append(canonical(json.loads(line)))
    return found
