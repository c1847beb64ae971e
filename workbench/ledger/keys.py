"""A store's keys, and what they sign. `cryptography` is imported on first use, as an append needs none of it."""

import hmac
import os
import platform
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.errors import WorkbenchError
from workbench.ledger.canonical import Record, canonical, timestamp, without, write_durably, write_record
from workbench.ledger.store import Store

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

ED25519, HMAC, DEVICE = "ed25519-local-v1", "hmac-sha256-local-v1", "ed25519-device-v1"
DEVICE_SCHEMA = "total-recall-device-v1"
KEY_ID_LENGTH = 16


def fingerprint_of(key: bytes) -> str:
    """What is pinned. Its start is the key's id."""
    return sha256(key).hexdigest()


def is_signed_by(public_key: bytes, message: bytes, signature: object) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(bytes.fromhex(str(signature)), message)
    except (InvalidSignature, ValueError):
        return False
    return True


def id_of(public_key: bytes) -> str:
    return fingerprint_of(public_key)[:KEY_ID_LENGTH]


def has_device_signature(record: Record, device_id: str | None = None) -> bool:
    """Whether a record is signed by that device, or else by the one that it names."""
    try:
        signed = record["signature"]
        key = bytes.fromhex(signed["public_key"])
        is_named = signed["device_id"] == (device_id or record["device_id"]) == id_of(key)
        message = canonical(without(record, "signature"))
        return is_named and signed["algorithm"] == DEVICE and is_signed_by(key, message, signed["signature"])
    except (KeyError, TypeError, ValueError):
        return False


class Keys:
    """Whatever may create a key needs the store's lock."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def anchor_public(self) -> bytes | None:
        return self._read("anchor.ed25519.pub")

    def legacy(self) -> bytes | None:
        """The HMAC key is the text of its file, and not the bytes that it spells."""
        path = self._store.keys / "anchor.key"
        return path.read_bytes().strip() if path.is_file() else None

    def own(self) -> set[str]:
        return {fingerprint_of(key) for key in (self.anchor_public(), self.legacy()) if key}

    def has_anchor_key(self) -> bool:
        return (self._store.keys / "anchor.ed25519").exists()

    def is_legacy_signature(self, message: bytes, signature: object) -> bool:
        expected = hmac.new(self.legacy() or b"", message, sha256).hexdigest()
        return hmac.compare_digest(expected.encode(), str(signature).encode())

    def anchor(self) -> "Ed25519PrivateKey":
        return self._pair("anchor.ed25519")

    def device_id(self) -> str:
        """This machine's, in this store. It is registered when it is first needed."""
        public = self._read("device.ed25519.pub") or self._pair("device.ed25519").public_key().public_bytes_raw()
        device_id = id_of(public)
        if not (path := self._store.folder / f"devices/device_{device_id}.json").exists():
            self._register(path, device_id, public)
        return device_id

    def known_device_id(self) -> str | None:
        """Likewise, but nothing is created."""
        return id_of(public) if (public := self._read("device.ed25519.pub")) else None

    def exchange_secret(self) -> bytes | None:
        """The X25519 key that opens what was encrypted for this device."""
        return self._read("device.x25519")

    def signed_by_device(self, record: Record) -> Record:
        return self.with_device_signature(record | {"device_id": self.device_id()})

    def with_device_signature(self, record: Record) -> Record:
        key = self._pair("device.ed25519")
        signer = {"algorithm": DEVICE, "device_id": self.device_id()}
        signer |= {"public_key": key.public_key().public_bytes_raw().hex()}
        return record | {"signature": signer | {"signature": key.sign(canonical(record)).hex()}}

    def _register(self, path: Path, device_id: str, public: bytes) -> None:
        from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

        exchange = X25519PrivateKey.from_private_bytes(self._secret("device.x25519")).public_key().public_bytes_raw()
        self._write("device.x25519.pub", exchange)
        record = {"schema": DEVICE_SCHEMA, "device_id": device_id, "label": platform.node()}
        record |= {"public_key": public.hex(), "x25519_public_key": exchange.hex()}
        times = dict.fromkeys(("created_at", "approved_at", "last_seen_at"), timestamp())
        write_record(path, {**record, **times, "revoked_at": None})

    def _pair(self, name: str) -> "Ed25519PrivateKey":
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        key = Ed25519PrivateKey.from_private_bytes(self._secret(name))
        if not (twin := self._store.keys / f"{name}.pub").exists():
            self._write(twin.name, key.public_key().public_bytes_raw())
        if self._read(twin.name) != key.public_key().public_bytes_raw():
            raise WorkbenchError(f"{twin} does not belong to the private key beside it, so nothing is signed.")
        return key

    def _secret(self, name: str) -> bytes:
        if not (path := self._store.keys / name).exists():
            if path.with_name(f"{name}.pub").exists():
                raise WorkbenchError(f"{path} is missing. Restore it, or move its .pub file away to start a new key.")
            self._write(name, os.urandom(32))
        if not (secret := self._read(name)):
            raise WorkbenchError(f"{path} is not a key of 64 hexadecimal digits.")
        return secret

    def _read(self, name: str) -> bytes | None:
        try:
            key = bytes.fromhex((self._store.keys / name).read_text("ascii"))
        except (FileNotFoundError, ValueError):
            return None
        return key if len(key) == 32 else None

    def _write(self, name: str, key: bytes) -> None:
        write_durably(self._store.keys / name, f"{key.hex()}\n".encode())
