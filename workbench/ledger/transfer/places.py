"""Where backups are kept: a folder, or whatever fsspec can reach."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workbench.errors import UsageError, WorkbenchError
from workbench.extras import require_extra
from workbench.files import private_file
from workbench.ledger.canonical import write_durably
from workbench.ledger.store import locking
from workbench.ledger.transfer.envelopes import MAX_ENVELOPE_BYTES
from workbench.ledger.transfer.scratch import copy_durably
from workbench.masking import masked

MAX_RECORD_BYTES = 2**20


class Place(ABC):
    address: str  # Without any password.

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Of its files, by name."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """A small file, which is cut at `MAX_RECORD_BYTES`."""

    @abstractmethod
    def fetch(self, name: str, scratch: Path) -> Path:
        """A large file, on this machine."""

    @abstractmethod
    def put(self, source: Path) -> None: ...

    @abstractmethod
    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        """Write `new` only if the file still holds `old`."""

    @abstractmethod
    def delete(self, name: str) -> None: ...


def is_folder(address: str | Path) -> bool:
    return "://" not in str(address).removeprefix("file://")


def place_at(address: str | Path) -> Place:
    if not str(address).strip():
        raise UsageError("The folder or address is empty.")
    if re.match(r"(?:hf|s3|gs):(?!//)", str(address)):
        raise UsageError(f'"{address}" is no whole address. Write it as s3://bucket/path or hf://datasets/owner/name.')
    folder = re.sub(r"^file://(/(?=[A-Za-z]:))?", "", str(address))
    return Folder(Path(folder)) if is_folder(address) else Bucket(str(address))


class Folder(Place):
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.abspath(path.expanduser()))
        self.address = str(self.path)
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"{self.path} is not a folder.")

    def sizes(self) -> dict[str, int]:
        found = {}
        for path in self.path.glob("[!.]*"):
            with suppress(FileNotFoundError):
                found[path.name] = path.stat().st_size
        return found

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), (self.path / name).open("rb") as file:
            return file.read(MAX_RECORD_BYTES)
        return None

    def fetch(self, name: str, scratch: Path) -> Path:
        return self.path / name

    def put(self, source: Path) -> None:
        copy_durably(source, self.path / source.name)

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        with locking(self.path / f".{name}.lock"):
            if is_same := self.read(name) == old:
                write_durably(self.path / name, new)
            return is_same

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)


class Bucket(Place):
    def __init__(self, address: str) -> None:
        import fsspec  # type: ignore[import-untyped, import-not-found, unused-ignore]

        self.address = masked(address.rstrip("/"))
        if address.startswith("s3://") and not find_spec("s3fs"):
            require_extra("team")
        with self._reaching():
            self._system, self._root = fsspec.url_to_fs(address.rstrip("/"))

    def sizes(self) -> dict[str, int]:
        with self._reaching(), suppress(FileNotFoundError):
            self._system.invalidate_cache()
            return {one["name"].rpartition("/")[2]: one["size"] for one in self._system.ls(self._root, detail=True)}
        return {}

    def read(self, name: str) -> bytes | None:
        with self._reaching(), suppress(FileNotFoundError):
            size = min(self._info(name)["size"], MAX_RECORD_BYTES)
            end = size if size == MAX_RECORD_BYTES else None
            return bytes(self._system.cat_file(self._path(name), end=end))
        return None

    def fetch(self, name: str, scratch: Path) -> Path:
        with self._reaching():
            if self._info(name)["size"] > MAX_ENVELOPE_BYTES:
                raise ValueError(f"{name} has over {MAX_ENVELOPE_BYTES >> 30} GiB")
            self._system.get_file(self._path(name), str(private_file(scratch / name)))
        return scratch / name

    def put(self, source: Path) -> None:
        with self._reaching():
            if not self._is_s3():  # There it would create a mistyped bucket.
                self._system.makedirs(self._root, exist_ok=True)
            self._system.put_file(str(source), self._path(source.name))

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        """S3 decides a race itself. Elsewhere a writer can still come between the look and the write."""
        with self._reaching():
            condition: dict[str, str] = {}
            if self._is_s3():
                condition = {"IfNoneMatch": "*"} if old is None else {"IfMatch": self._info(name)["ETag"]}
            if self.read(name) != old:
                return False
            try:
                self._system.pipe_file(self._path(name), new, **condition)
            except OSError:
                if (found := self.read(name)) == old:
                    raise
                return found == new
        return True

    def delete(self, name: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            self._system.rm_file(self._path(name))

    def _is_s3(self) -> bool:
        return "s3" in self._system.protocol

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def _info(self, name: str) -> dict[str, Any]:
        self._system.invalidate_cache()
        return dict(self._system.info(self._path(name)))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except WorkbenchError:
            raise
        except Exception as error:  # Each backend has its own kinds.
            cause = f"not found: {error}" if isinstance(error, FileNotFoundError) else str(error) or repr(error)
            raise WorkbenchError(f"{self.address} cannot be used: {masked(cause)}") from None
