"""A backup's file: three lines of header, then a stream of Zstandard inside Cobblestone-256, C2SP's chunked AES-GCM."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

import pyzstd
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag

from workbench.errors import WorkbenchError
from workbench.ledger import DeclinedError
from workbench.ledger.canonical import without
from workbench.ledger.transfer import recipients
from workbench.ledger.transfer.envelopes import NEEDS_PASSPHRASE

BLOCK_BYTES = 2**20

_NAME = b"workbench-backup "
_FIRST_LINE = _NAME + b"1\n"
_MAX_LINE_BYTES = 4096


@contextmanager
def encrypting(path: Path, passphrase: str) -> Iterator[IO[bytes]]:
    key = Cobblestone256Encryptor.generate_key()
    wrapped = without(recipients.for_passphrase(key, passphrase), "passphrase_env")
    header, cipher = json.dumps(wrapped).encode() + b"\n", Cobblestone256Encryptor(key, _FIRST_LINE)
    with path.open("wb") as file:
        file.write(_FIRST_LINE + header + _checksum(header))
        with pyzstd.ZstdFile(cast(BinaryIO, _Encrypting(file, cipher)), "w", level_or_option=1) as stream:
            yield cast(IO[bytes], stream)
        file.write(cipher.finalize())


class Unlocked:
    """A backup whose passphrase is known to be right."""

    def __init__(self, path: Path, passphrase: str | None) -> None:
        self.path = path
        with path.open("rb") as file:
            first, header, checksum = (file.readline(_MAX_LINE_BYTES) for _ in range(3))
            self._start = file.tell()
        if not first.startswith(_NAME):
            advice = "A ledger's own opens with `workbench ledger import`."
            raise WorkbenchError(f"{path} is damaged, or was not made by `workbench backup`. {advice}")
        if first != _FIRST_LINE:
            raise WorkbenchError(f"{path} is damaged, or has a newer format than this Workbench reads.")
        if checksum != _checksum(header):  # This tells a changed header from a wrong passphrase.
            raise _damaged(path)
        if not passphrase:
            raise DeclinedError(NEEDS_PASSPHRASE, f"{path} opens only with its passphrase.")
        try:
            wrapped = json.loads(header)
            key = recipients.unwrapped(wrapped, recipients.stretched(passphrase, wrapped))
        except (ValueError, KeyError, TypeError):
            raise _damaged(path) from None
        if not key:
            raise DeclinedError("WRONG_PASSPHRASE", f"The passphrase is wrong for {path}.")
        self._key = key

    @contextmanager
    def reading(self) -> Iterator[IO[bytes]]:
        """Each byte is authentic when it is read. That none is missing is known only once this has ended."""
        with self.path.open("rb") as file:
            file.seek(self._start)
            plain = _Decrypting(file, Cobblestone256Decryptor(self._key, _FIRST_LINE))
            try:
                with pyzstd.ZstdFile(cast(BinaryIO, plain)) as stream:
                    yield cast(IO[bytes], stream)
                    while stream.read(BLOCK_BYTES):
                        pass
            except (InvalidTag, pyzstd.ZstdError, EOFError):
                raise _damaged(self.path) from None


class _Encrypting(io.RawIOBase):
    def __init__(self, file: BinaryIO, cipher: Cobblestone256Encryptor) -> None:
        self._file, self._cipher = file, cipher

    def write(self, data: Any) -> int:
        self._file.write(self._cipher.update(data))
        return len(data)


class _Decrypting(io.RawIOBase):
    def __init__(self, file: BinaryIO, cipher: Cobblestone256Decryptor) -> None:
        self._file, self._cipher, self._ready, self._is_done = file, cipher, io.BytesIO(), False

    def readinto(self, buffer: Any) -> int:
        while not (count := self._ready.readinto(buffer)) and not self._is_done:
            self._is_done = not (block := self._file.read(BLOCK_BYTES))
            self._ready = io.BytesIO(self._cipher.update(block) if block else self._cipher.finalize())
        return count


def _checksum(header: bytes) -> bytes:
    return sha256(header).hexdigest().encode() + b"\n"


def _damaged(path: Path) -> WorkbenchError:
    return WorkbenchError(f"{path} is damaged: it has been changed or cut short.")
