"""Who can open a backup. Its key is wrapped once for each device, and once under the passphrase."""

import os
from base64 import b64decode, b64encode

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC

from workbench.ledger.canonical import Record

DEVICE, PASSPHRASE = "device-x25519", "passphrase-pbkdf2"
PASSPHRASE_VARIABLE = "TOTAL_RECALL_BACKUP_PASSPHRASE"
MAX_ITERATIONS = 10_000_000

_KDF, _ITERATIONS = "PBKDF2HMAC-SHA256", 600_000


def for_device(key: bytes, device_id: str, public_key: str) -> Record:
    ephemeral = X25519PrivateKey.generate()
    fields = {"type": DEVICE, "device_id": device_id}
    fields |= {"ephemeral_public_key": ephemeral.public_key().public_bytes_raw().hex()}
    return fields | _wrapped(key, shared_key(ephemeral.private_bytes_raw(), public_key))


def for_passphrase(key: bytes, passphrase: str) -> Record:
    fields: Record = {"type": PASSPHRASE, "kdf": _KDF, "iterations": _ITERATIONS, "salt": as_text(os.urandom(16))}
    return fields | {"passphrase_env": PASSPHRASE_VARIABLE} | _wrapped(key, stretched(passphrase, fields))


def unwrapped(recipient: Record, wrap_key: bytes) -> bytes | None:
    try:
        return AESGCM(wrap_key).decrypt(as_bytes(recipient["nonce"]), as_bytes(recipient["wrapped_key"]), None)
    except InvalidTag:
        return None


def stretched(passphrase: str, settings: Record) -> bytes:
    if settings["kdf"] != _KDF or not 0 < settings["iterations"] <= MAX_ITERATIONS:
        raise ValueError(f"its passphrase is not stretched by {_KDF} in up to {MAX_ITERATIONS:,} rounds")
    function = PBKDF2HMAC(SHA256(), 32, as_bytes(settings["salt"]), settings["iterations"])
    return function.derive(passphrase.encode(errors="surrogateescape"))


def shared_key(secret: bytes, public_key: str) -> bytes:
    theirs = X25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    shared = X25519PrivateKey.from_private_bytes(secret).exchange(theirs)
    return HKDF(SHA256(), 32, None, b"total-recall-backup-device-wrap-v1").derive(shared)


def as_text(content: bytes) -> str:
    return b64encode(content).decode()


def as_bytes(text: str | bytes) -> bytes:
    return b64decode(text, validate=True)


def _wrapped(key: bytes, wrap_key: bytes) -> Record:
    nonce = os.urandom(12)
    return {"nonce": as_text(nonce), "wrapped_key": as_text(AESGCM(wrap_key).encrypt(nonce, key, None))}
