"""Disposable results, each kept in a file that is named for everything it came from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import xxhash

from workbench.files import replacing


def fingerprint(*inputs: object) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode(inputs))


def checksum(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while piece := file.read(2**20):
            digest.update(piece)
    return digest.hexdigest()


def stamp_of(path: Path | str) -> str:
    """Changes when the file does."""
    try:
        stat = os.stat(path)
    except FileNotFoundError:
        return ""
    return f"{stat.st_size}:{stat.st_mtime_ns}"


class Cache:
    """Holds the latest result of one kind."""

    def __init__(self, folder: Path, kind: str, suffix: str) -> None:
        self._folder, self._kind, self._suffix = folder, kind, suffix

    def path(self, key: str) -> Path:
        return self._folder / f"{self._kind}-{key}{self._suffix}"

    def paths(self, key_prefix: str = "") -> list[Path]:
        return list(self._folder.glob(f"{self._kind}-{key_prefix}*{self._suffix}"))

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        with replacing(self.path(key)) as draft:
            yield draft
        for older in self.paths():
            if older != self.path(key):
                with suppress(OSError):  # Another process has deleted it or, on Windows, is reading it.
                    older.unlink()
