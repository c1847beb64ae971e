"""Checkpoints, the anchors that sign them and their receipts: read and checked, or written."""

import json
import os
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from msgspec import Struct

from workbench.ledger.canonical import (
    Record,
    canonical,
    digest,
    new_id,
    read_record,
    safe,
    timestamp,
    without,
    write_durably,
    write_record,
)
from workbench.ledger.keys import (
    ED25519,
    HMAC,
    KEY_ID_LENGTH,
    Keys,
    fingerprint_of,
    has_device_signature,
    is_signed_by,
)
from workbench.ledger.problems import Problem
from workbench.ledger.state import State
from workbench.ledger.store import Store

_RECEIPTS = "anchors/receipts.jsonl"
_PINNED = ("checkpoint_id", "state_hash", "event_count", "last_event_hash")


class Checkpoint(Struct):
    checkpoint_id: str
    created_at: str | None = None
    session_id: str | None = None
    label: str | None = None
    event_count: int | None = None  # None if the file is not as it was written.
    last_event_hash: str | None = None
    state_hash: str | None = None
    algorithm: str | None = None
    signer: str | None = None  # The fingerprint of the key, if the signature holds.
    has_receipt: bool = False

    @property
    def file(self) -> str:
        return f"checkpoints/{self.checkpoint_id}.json"


class Claim(NamedTuple):
    """That the ledger's event with this number has this hash."""

    number: int
    event_hash: object
    code: str
    file: str
    line: int | None = None


class Signatures:
    """All that has been signed in a store, as far as it can be judged without the events."""

    def __init__(self, store: Store) -> None:
        self._store, self._keys = store, Keys(store)
        self.failures: list[Problem] = []
        self.warnings: list[Problem] = []
        self.claims: list[Claim] = []
        self.own_keys = self._keys.own()
        found = [self._checkpoint(path) for path in sorted(store.checkpoints.glob("[!.]*.json"))]
        self.checkpoints = sorted(found, key=lambda one: (one.event_count or 0, one.created_at or ""))
        self._by_id = {one.checkpoint_id: one for one in found}
        self.receipts = 0
        for number, line in enumerate(store.receipts.read_bytes().split(b"\n") if store.receipts.exists() else [], 1):
            if line.strip():
                self._receipt(line, number)
        for path in sorted(store.anchors.glob("[!.]*.json")):
            if not (store.checkpoints / path.name).exists():
                cause = "its checkpoint is missing. Signing was cut short, or the file was removed."
                self.warnings.append(Problem("anchor_without_checkpoint", cause, file=f"anchors/{path.name}"))

    def _checkpoint(self, path: Path) -> Checkpoint:
        found = Checkpoint(path.stem)

        def fail(code: str, cause: str) -> Checkpoint:
            self.failures.append(Problem(code, cause, file=found.file))
            return found

        try:
            record = read_record(path)
        except ValueError as error:
            return fail("checkpoint_unreadable", f"it cannot be read: {error}.")
        found.created_at, found.session_id, found.label = (
            str(record.get(name) or "") or None for name in ("created_at", "session_id", "label")
        )
        if digest(without(record, "checkpoint_hash")) != record.get("checkpoint_hash"):
            return fail("checkpoint_hash_mismatch", "it does not match its own hash, so it was changed.")
        if normalize("NFC", str(record.get("checkpoint_id"))) != normalize("NFC", path.stem):
            return fail("checkpoint_misnamed", "it is a copy of another checkpoint, or was renamed.")
        if type(count := record.get("event_count")) is not int or not 0 <= count < 2**63:
            return fail("checkpoint_event_count_invalid", "its number of events is not a count.")
        found.checkpoint_id, found.event_count = str(record["checkpoint_id"]), count
        found.last_event_hash, found.state_hash = (
            None if record.get(name) is None else str(record[name]) for name in ("last_event_hash", "state_hash")
        )
        self.claims.append(Claim(count, found.last_event_hash, "last_event_hash_mismatch", found.file))
        if fault := self._anchor_fault(found, path.name, record["checkpoint_hash"]):
            self.failures.append(Problem(*fault, file=f"anchors/{path.name}"))
        return found

    def _anchor_fault(self, found: Checkpoint, name: str, signed: str) -> tuple[str, str] | None:
        if not (path := self._store.anchors / name).exists():
            return "anchor_not_found", "it is missing, so nothing signs its checkpoint."
        try:
            anchor = read_record(path)
            found.algorithm = str(anchor.get("algorithm") or HMAC)
            embedded = bytes.fromhex(str(anchor.get("public_key") or ""))
        except ValueError as error:
            return "anchor_unreadable", f"it cannot be read: {error}."
        if anchor.get("checkpoint_hash") != signed:
            return "anchor_checkpoint_hash_mismatch", "it signs something other than its checkpoint, which was changed."
        if found.algorithm not in (ED25519, HMAC):
            return "anchor_algorithm_unknown", f'"{found.algorithm}" is no known way to sign.'
        is_legacy, message, signature = found.algorithm == HMAC, signed.encode(), anchor.get("signature")
        if not (key := self._keys.legacy() if is_legacy else embedded or self._keys.anchor_public()):
            missing = "anchor.key" if is_legacy else "anchor.ed25519.pub"
            return "anchor_key_missing", f"its signature cannot be checked without keys/{missing}."
        if not (
            self._keys.is_legacy_signature(message, signature) if is_legacy else is_signed_by(key, message, signature)
        ):
            return "anchor_signature_mismatch", "its signature is false, or was made with another key."
        found.signer = fingerprint_of(key)
        return None

    def _receipt(self, line: bytes, number: int) -> None:
        self.receipts += 1
        try:
            receipt = json.loads(line)
        except (ValueError, RecursionError):
            self.warnings.append(
                Problem("receipt_unreadable", "it is not JSON, and is passed over.", number, _RECEIPTS)
            )
            return
        if not (has_device_signature(receipt) and type(receipt.get("event_count")) is int):
            cause = "it does not match its device's signature, so it was changed."
            self.failures.append(Problem("receipt_signature_mismatch", cause, number, _RECEIPTS))
        elif not (found := self._by_id.get(name := str(receipt.get("checkpoint_id")))):
            cause = f"this receipt is for {name}, of {receipt['event_count']:,} events, which has been removed."
            self.failures.append(Problem("checkpoint_missing", cause, number, _RECEIPTS))
            self.claims.append(
                Claim(
                    receipt["event_count"],
                    receipt.get("last_event_hash"),
                    "receipt_lineage_mismatch",
                    _RECEIPTS,
                    number,
                )
            )
        elif all(receipt.get(field) == getattr(found, field) for field in _PINNED):
            found.has_receipt = True
        elif found.event_count is not None:
            cause = f"this receipt disagrees with {name}."
            self.failures.append(Problem("receipt_lineage_mismatch", cause, number, _RECEIPTS))


def write_checkpoint(
    store: Store, state: State, last_hash: str, session_id: str, label: str, at: datetime | None
) -> Checkpoint:
    """The caller holds the lock. In this order, whatever is cut short leaves a store that verifies."""
    keys, name = Keys(store), new_id(f"checkpoint_{safe(session_id)}", at)
    key, path, created_at = keys.anchor(), store.checkpoints / f"{name}.json", timestamp(at)
    pinned = dict(zip(_PINNED, (name, state.hexdigest(), state.count, last_hash), strict=True), created_at=created_at)
    receipt = keys.signed_by_device({"schema": "total-recall-checkpoint-receipt-v1", **pinned})
    record: Record = {
        "schema": "total-recall-checkpoint-v1", "session_id": session_id, "label": label, "summary": state.summary(),
        "home": str(store.folder), "ledger_path": str(store.events),
        "state_path": str(store.folder / "state/current.json"), **pinned,
    }  # fmt: skip
    signed, public = digest(record), key.public_key().public_bytes_raw()
    anchor = {
        "schema": "total-recall-anchor-v1", "anchor_id": name, "checkpoint_id": name, "checkpoint_file": str(path),
        "checkpoint_hash": signed, "algorithm": ED25519, "key_id": fingerprint_of(public)[:KEY_ID_LENGTH],
        "public_key": public.hex(), "signature": key.sign(signed.encode()).hex(), "created_at": created_at,
    }  # fmt: skip
    newest = max((one.stat().st_mtime_ns for one in store.checkpoints.glob("*.json")), default=0)
    write_record(store.anchors / path.name, anchor)
    write_record(path, record | {"checkpoint_hash": signed})
    if path.stat().st_mtime_ns <= newest:  # Total Recall checks only the one that was modified last.
        os.utime(path, ns=(newest + 10**6, newest + 10**6))
    earlier = store.receipts.read_bytes().rstrip() if store.receipts.exists() else b""
    write_durably(store.receipts, (earlier + b"\n" + canonical(receipt) + b"\n").lstrip())
    return Checkpoint(
        name, created_at, session_id, label or None, state.count, last_hash, state.hexdigest(), ED25519,
        fingerprint_of(public), True,
    )  # fmt: skip
