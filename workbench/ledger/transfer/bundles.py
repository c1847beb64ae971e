"""A store as one gzipped tar, with a manifest of its files."""

import gzip
import shutil
import tarfile
import zlib
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import msgspec

from workbench.errors import WorkbenchError
from workbench.files import LEDGER_EVENTS, private_file, replacing
from workbench.ledger.canonical import canonical, sync_folder, timestamp
from workbench.ledger.checkpoints import Checkpoint
from workbench.ledger.store import Store
from workbench.ledger.transfer.scratch import CHUNK_BYTES, sha256_of

FORMAT_VERSION = "1.3.0"
STORE_ID, STATE = "state/store_id", "state/current.json"
LEGACY_KEY, SIGNING_KEYS = "keys/anchor.key", ("keys/anchor.ed25519", "keys/anchor.ed25519.pub")
PAPERS = ("continuation", "incidents", "reports", "reviews")  # Folders whose files decide nothing.

MAX_BYTES = 16 * 2**30
MAX_FILES = 100_000
MAX_FILE_BYTES = 64 * 2**20  # Of each that is read whole.
MAX_EXPANSION, FREE_EXPANSION_BYTES = 200, 256 * 2**20

_SCHEMA, _MANIFEST = "total-recall-export-v1", "MANIFEST.json"
_MAX_PATH_BYTES = 1024


class _Listed(msgspec.Struct):
    path: str
    sha256: str
    bytes: int


class _Manifest(msgspec.Struct):
    schema: str
    files: list[_Listed]


def write_bundle(store: Store, out: Path, newest: Checkpoint | None = None, more: tuple[str, ...] = ()) -> int:
    """The caller holds the lock. Keys go in only if `more` names them. Returns the number of files."""
    found = [*store.checkpoints.glob("[!.]*.json"), *store.anchors.glob("[!.]*.json"), store.receipts]
    for folder in ("devices", "external-memory", *PAPERS):
        found += [path for path in (store.folder / folder).rglob("[!.]*") if not path.is_symlink()]
    found += [store.folder / name for name in (LEDGER_EVENTS, STORE_ID, *more)]
    # Total Recall checks only the checkpoint that it has unpacked last.
    names = sorted(
        (path.relative_to(store.folder).as_posix() for path in found if path.is_file()),
        key=lambda name: (newest is not None and name == newest.file, name),
    )
    files = [_Listed(name, sha256_of(store.folder / name), (store.folder / name).stat().st_size) for name in names]
    manifest = canonical({
        "schema": _SCHEMA, "version": FORMAT_VERSION, "created_at": timestamp(), "include_index": False,
        "include_keys": any(name.startswith("keys/") for name in names), "files": msgspec.to_builtins(files),
    })  # fmt: skip
    total = sum(one.bytes for one in files) + len(manifest)
    try:  # What could not be read back is not written.
        _check_totals(len(files) + 1, total, total)
        for one in files:
            _checked_name(one.path, one.bytes)
    except ValueError as error:
        raise WorkbenchError(f"{store.folder} cannot be bundled: {error}.") from None
    with replacing(out) as draft:
        _pack(store, manifest, files, draft, level=3)
        if _expands_too_far(total, draft.stat().st_size):
            _pack(store, manifest, files, draft, level=0)
    sync_folder(out.parent)
    return len(files)


def unpack_bundle(bundle: Path, folder: Path, name: str) -> None:
    """Into an empty folder. It raises unless the files are just those of the manifest."""
    try:
        with _Bounded(bundle) as stream:
            _unpack(stream, bundle.stat().st_size, folder)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError) as error:
        raise WorkbenchError(f"{name} is damaged, or is no export of a ledger: {error}.") from None
    except ValueError as error:
        raise WorkbenchError(f"{name} is refused: {error}.") from None


def _pack(store: Store, manifest: bytes, files: list[_Listed], out: Path, level: int) -> None:
    with out.open("wb") as file, gzip.GzipFile("", "wb", level, file) as stream, tarfile.open(None, "w", stream) as tar:

        def add(name: str, size: int, content: BinaryIO) -> None:
            member = tarfile.TarInfo(name)
            member.size, member.mode, member.mtime = size, 0o600, int(out.stat().st_mtime)
            tar.addfile(member, content)

        add(_MANIFEST, len(manifest), BytesIO(manifest))
        for one in files:
            with (store.folder / one.path).open("rb") as content:
                add(one.path, one.bytes, content)


class _Bounded(gzip.GzipFile):
    """`tarfile` reads a header of any stated length at once, and headers count towards no file's size."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "rb")
        self._packed = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= 2 * CHUNK_BYTES:
            raise ValueError("one of its headers is too long")
        # Each file has up to 2 KiB of headers and padding.
        _check_totals(0, self.tell() - MAX_FILES * 2048, self._packed)
        return super().read(size)


def _unpack(stream: _Bounded, packed: int, folder: Path) -> None:
    found, total, manifest = dict[str, tuple[str, int]](), 0, None
    with tarfile.open(None, "r:", stream) as tar:
        for count, member in enumerate(tar, 1):
            name = _checked_name(member.name, member.size)
            _check_totals(count, total := total + member.size, packed)
            if member.isdir():
                continue
            if not member.isreg() or member.issparse() or not (content := tar.extractfile(member)):
                raise ValueError(f'"{name}" in it is a link or a special file, which is unsafe')
            if (path := folder / name).exists() or any(parent.is_file() for parent in path.parents):
                raise ValueError(f'"{name}" stands twice in it')
            with private_file(path).open("wb") as file:
                shutil.copyfileobj(content, file, CHUNK_BYTES)
            if name == _MANIFEST:
                manifest = _manifest_in(path, packed)
            else:
                found[name] = sha256_of(path), member.size
    while stream.read(CHUNK_BYTES):  # The checksum comes last.
        pass
    if manifest is None:
        raise ValueError(f"it has no {_MANIFEST}")
    listed = {_checked_name(one.path, one.bytes): (one.sha256, one.bytes) for one in manifest.files}
    for name in sorted(listed.keys() | found.keys()):
        if listed.get(name) != found.get(name):
            fault = "is missing" if name not in found else "has been changed" if name in listed else "has been added"
            raise ValueError(f'by its manifest, "{name}" {fault}')
    if LEDGER_EVENTS not in found:
        raise ValueError(f"it has no {LEDGER_EVENTS}")


def _manifest_in(path: Path, packed: int) -> _Manifest:
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=_Manifest)
    except msgspec.DecodeError as error:
        raise ValueError(f"its manifest cannot be read: {error}") from None
    if manifest.schema != _SCHEMA:
        raise ValueError(f'its format is "{manifest.schema[:60]}", and only "{_SCHEMA}" is known')
    _check_totals(len(manifest.files), sum(one.bytes for one in manifest.files), packed)
    return manifest


def _checked_name(name: str, size: int) -> str:
    path = PurePosixPath(name)
    is_odd = any(letter in "\\:" or not letter.isprintable() for letter in name) or len(name.encode()) > _MAX_PATH_BYTES
    if is_odd or path.is_absolute() or any(not part.strip(". ") for part in path.parts):
        raise ValueError(f'the path "{name[:200]}" in it is unsafe')
    if size < 0 or (size > MAX_FILE_BYTES and str(path) not in (LEDGER_EVENTS, STATE) and path.parts[:1] != ("index",)):
        raise ValueError(f'"{name}" in it is past the limit of {MAX_FILE_BYTES >> 20} MiB')
    return str(path)


def _check_totals(files: int, size: int, packed: int) -> None:
    if files > MAX_FILES:
        raise ValueError(f"it has over {MAX_FILES:,} files")
    if size > MAX_BYTES:
        raise ValueError(f"it holds over {MAX_BYTES >> 30} GiB")
    if _expands_too_far(size, packed):
        raise ValueError(f"it expands to over {MAX_EXPANSION} times its size")


def _expands_too_far(size: int, packed: int) -> bool:
    return size > max(FREE_EXPANSION_BYTES, packed * MAX_EXPANSION)
