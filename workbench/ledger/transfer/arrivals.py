"""A ledger from elsewhere, unpacked and checked before anything here is touched."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from workbench.errors import UsageError, WorkbenchError
from workbench.files import private_file
from workbench.ledger.canonical import Record
from workbench.ledger.checkpoints import Signatures
from workbench.ledger.keys import Keys
from workbench.ledger.ledger import Ledger
from workbench.ledger.store import Store
from workbench.ledger.transfer.bundles import LEGACY_KEY, SIGNING_KEYS, unpack_bundle
from workbench.ledger.transfer.envelopes import unseal
from workbench.ledger.transfer.places import Folder
from workbench.ledger.transfer.scratch import sha256_of
from workbench.ledger.verifying import Verdict, Visit, verify
from workbench.ledger.witness import Witness

SIDECAR = ".manifest.json"

_GZIP = b"\x1f\x8b"
_HASH_BYTES = 32


@dataclass
class Arrival:
    name: str
    sha256: str  # Of the bundle.
    store: Store
    verdict: Verdict
    signing_keys: Path  # A folder, which has them if the bundle had.
    by_passphrase: bool  # Then whoever made it knew the passphrase.
    hashes: BinaryIO

    @property
    def signers(self) -> set[str]:
        return {one.signer for one in self.verdict.checkpoints if one.signer}

    def has(self, number: int, event_hash: str | None) -> bool:
        """Whether its event with this number has this hash, and so whether all before are the same too."""
        self.hashes.seek(max(number - 1, 0) * _HASH_BYTES)
        return not number or self.hashes.read(_HASH_BYTES).hex() == event_hash


class Comparison:
    """Counts the first events that a ledger shares with an arrival, as it is being checked."""

    def __init__(self, arrival: Arrival) -> None:
        self._arrival, self.common = arrival, 0

    def visit(self, number: int, _line: int, event: Record, _encode: object) -> None:
        if number == self.common + 1 and self._arrival.has(number, event["hash"]):
            self.common = number


@contextmanager
def arriving(
    ledger: Ledger, file: Path, scratch: Path, passphrase: str | None, sha256: str | None = None
) -> Iterator[Arrival]:
    """From an export or an encrypted backup, which must have that hash, or else the one in any sidecar."""
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
    if (expected := sha256 or _hash_in_sidecar(file)) and sha256_of(file) != expected:
        source = "the signed head" if sha256 else f"its {SIDECAR}"
        raise WorkbenchError(f"{file.name} does not match the hash in {source}. It has been changed or damaged.")
    with file.open("rb") as opened:
        is_plain = opened.read(len(_GZIP)) == _GZIP
    bundle, claimed, by_passphrase = file, dict[str, object](), False
    if not is_plain:
        bundle = scratch / "bundle.tar.gz"
        claimed, by_passphrase = unseal(file, bundle, file.name, Keys(ledger.store), passphrase)
    unpack_bundle(bundle, folder := scratch / "store", file.name)
    # It is checked with the keys that will be there afterwards.
    for name in (name for name in SIGNING_KEYS if (folder / name).is_file()):
        (folder / name).replace(private_file(scratch / name))
    if (ledger.store.folder / LEGACY_KEY).is_file():
        shutil.copyfile(ledger.store.folder / LEGACY_KEY, private_file(folder / LEGACY_KEY))
    with private_file(scratch / "hashes").open("rb+") as hashes:

        def note(_number: int, _line: int, event: Record, _encode: object) -> None:
            hashes.write(bytes.fromhex(event["hash"]))

        verdict = _checked(store := Store(folder), scratch, file.name, note)
        if claimed.get("last_event_hash", verdict.last_event_hash) != verdict.last_event_hash:
            raise WorkbenchError(f"{file.name} does not hold the events that its manifest says. It has been changed.")
        yield Arrival(file.name, sha256_of(bundle), store, verdict, scratch, by_passphrase, hashes)


def _checked(store: Store, scratch: Path, name: str, visit: Visit) -> Verdict:
    """Any signer passes here. Whether to trust them is decided by the ledger that takes it."""
    witness = Witness(scratch, store)
    witness.remember({one.signer for one in Signatures(store).checkpoints if one.signer})
    if not (verdict := verify(store, witness, visit)).is_sound:
        raise WorkbenchError(f"The ledger in {name} fails its check, so nothing is taken. {verdict.failures[0]}")
    return verdict


def _hash_in_sidecar(file: Path) -> str | None:
    try:
        return str(json.loads(Folder(file.parent).read(file.name + SIDECAR) or "")["encrypted"]["sha256"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
