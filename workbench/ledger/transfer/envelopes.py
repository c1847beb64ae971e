"""An encrypted bundle: JSON around one long string of AES-256-GCM, which is streamed both ways."""

import json
import os
import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import AES256
from cryptography.hazmat.primitives.ciphers.modes import GCM

from workbench.errors import WorkbenchError
from workbench.files import private_file
from workbench.ledger.canonical import Record, canonical
from workbench.ledger.keys import Keys
from workbench.ledger.problems import DeclinedError
from workbench.ledger.transfer import recipients
from workbench.ledger.transfer.bundles import MAX_BYTES
from workbench.ledger.transfer.recipients import as_bytes, as_text
from workbench.ledger.transfer.scratch import CHUNK_BYTES, sha256_of

SCHEMA = "total-recall-encrypted-backup-v1"
NEEDS_PASSPHRASE = "PASSPHRASE_NEEDED"
MAX_ENVELOPE_BYTES = MAX_BYTES * 3 // 2

_CLONE_SCHEMA = "total-recall-portable-clone-v1"
_OPENING = re.compile(rb'"ciphertext"\s*:\s*"')
_TAG_BYTES = 16


class Opened(NamedTuple):
    manifest: Record
    by_passphrase: bool


def seal(bundle: Path, out: Path, about: Record, devices: dict[str, str], passphrase: str | None) -> Record:
    """`devices` has each one's X25519 key by its id. Returns the manifest, which anyone can read."""
    key, nonce, hashed = os.urandom(32), os.urandom(12), sha256()
    cipher, size = Cipher(AES256(key), GCM(nonce)).encryptor(), bundle.stat().st_size
    with bundle.open("rb") as plain, private_file(out).open("wb") as file:
        file.write(b'{"ciphertext":"')
        while plain.tell() < size:
            block = cipher.update(plain.read(CHUNK_BYTES))
            if plain.tell() == size:
                block += cipher.finalize() + cipher.tag
            hashed.update(block)
            file.write(b64encode(block))
        wrapped = [recipients.for_device(key, *device) for device in devices.items()]
        wrapped += [recipients.for_passphrase(key, passphrase)] if passphrase else []
        manifest = about | {
            "schema": SCHEMA, "bundle_sha256": sha256_of(bundle), "ciphertext_sha256": hashed.hexdigest(),
            "plaintext_bytes": size, "ciphertext_bytes": size + _TAG_BYTES, "recipients": wrapped,
            "provider_receipts": [],
        }  # fmt: skip
        encryption = {"algorithm": "AES-256-GCM", "nonce": as_text(nonce)}
        file.write(b'",%b\n' % canonical({"schema": SCHEMA, "encryption": encryption, "manifest": manifest})[1:])
    return manifest


def unseal(envelope: Path, out: Path, name: str, keys: Keys, passphrase: str | None) -> Opened:
    """Write the bundle to `out`, which means nothing if this raises. A portable clone opens too."""
    ciphertext = private_file(out.with_suffix(".ciphertext"))
    try:
        record = _split(envelope, ciphertext)
        manifest = record["manifest"]
        if record["schema"] != manifest["schema"] or record["schema"] not in (SCHEMA, _CLONE_SCHEMA):
            raise ValueError("its format is not a known one")
        if record["schema"] == _CLONE_SCHEMA:
            if not passphrase:
                raise DeclinedError(NEEDS_PASSPHRASE, f"{name} opens only with its passphrase.")
            settings, expected = manifest["encryption"], manifest["plaintext"]["sha256"]
            key, by_passphrase = recipients.stretched(passphrase, settings), True
            fault = "the passphrase is wrong, or it has been changed"
        else:
            if sha256_of(ciphertext) != manifest["ciphertext_sha256"]:
                raise ValueError("its content does not match its hash")
            settings, expected, fault = record["encryption"], manifest["bundle_sha256"], "it has been changed"
            key, by_passphrase = _key_of(manifest["recipients"], name, keys, passphrase)
        if not _decrypt(ciphertext, out, key, as_bytes(settings["nonce"])) or sha256_of(out) != expected:
            raise WorkbenchError(f"{name} cannot be decrypted: {fault}.")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "a field is missing or of the wrong type"
        raise WorkbenchError(f"{name} is damaged, or is no backup of a ledger: {cause}.") from None
    finally:
        ciphertext.unlink()
    return Opened(manifest, by_passphrase)


def _split(envelope: Path, ciphertext: Path) -> Record:
    """Decode the long string into a file, and return the rest."""
    if envelope.stat().st_size > MAX_ENVELOPE_BYTES:
        raise ValueError(f"it has over {MAX_ENVELOPE_BYTES >> 30} GiB")
    with envelope.open("rb") as file, ciphertext.open("wb") as out:
        if not (opening := _OPENING.search(start := file.read(CHUNK_BYTES))):
            raise ValueError("it holds no ciphertext")
        file.seek(opening.end())
        quote = rest = b""
        while not quote and (block := file.read(CHUNK_BYTES)):
            text, quote, rest = block.partition(b'"')
            out.write(as_bytes(text))
        if not quote:
            raise ValueError("it has been cut short")
        return dict(json.loads(start[: opening.end()] + quote + rest + file.read(CHUNK_BYTES)))


def _key_of(wrapped: list[Record], name: str, keys: Keys, passphrase: str | None) -> tuple[bytes, bool]:
    """A passphrase that is given must be right, so that a wrong one is noticed before it is the only way in."""
    by_passphrase = next((one for one in wrapped if one["type"] == recipients.PASSPHRASE), None)
    own_id, secret, device_key = keys.known_device_id(), keys.exchange_secret(), None
    own = next((one for one in wrapped if one["type"] == recipients.DEVICE and one["device_id"] == own_id), None)
    if own and secret:
        device_key = recipients.unwrapped(own, recipients.shared_key(secret, own["ephemeral_public_key"]))
    if passphrase and by_passphrase:
        if key := recipients.unwrapped(by_passphrase, recipients.stretched(passphrase, by_passphrase)):
            return key, True
        advice = " Without one, this device's key opens it." * bool(device_key)
        raise DeclinedError("WRONG_PASSPHRASE", f"The passphrase is wrong for {name}.{advice}")
    if device_key:
        return device_key, False
    if by_passphrase:
        raise DeclinedError(NEEDS_PASSPHRASE, f"{name} was not encrypted for this device, so it needs its passphrase.")
    advice = "`workbench ledger device init` shows how to approve it where the backup is made."
    raise DeclinedError("NOT_A_RECIPIENT", f"{name} has no passphrase, and was not encrypted for this device. {advice}")


def _decrypt(ciphertext: Path, out: Path, key: bytes, nonce: bytes) -> bool:
    cipher, left = Cipher(AES256(key), GCM(nonce)).decryptor(), max(ciphertext.stat().st_size - _TAG_BYTES, 0)
    with ciphertext.open("rb") as file, private_file(out).open("wb") as plain:
        while block := file.read(min(CHUNK_BYTES, left)):
            left -= len(block)
            plain.write(cipher.update(block))
        try:
            plain.write(cipher.finalize_with_tag(file.read()))
        except InvalidTag:
            return False
    return True
