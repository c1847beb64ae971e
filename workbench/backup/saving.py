"""Write a backup. A sync may run meanwhile, and forgetting waits."""

import io
import os
import shutil
import sqlite3
import tarfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench import __version__
from workbench.archive.catalog import Catalog
from workbench.backup.cipher import BLOCK_BYTES, encrypting
from workbench.backup.contents import ABOUT, ARCHIVE, About, files_in, is_database, parts_of
from workbench.errors import UsageError, WorkbenchError
from workbench.files import OWN_LEDGER, private_file, private_folder, replacing, require_folder, workbench_home
from workbench.ledger import DeclinedError, Ledger
from workbench.ledger.canonical import sync_folder
from workbench.ledger.transfer.envelopes import NEEDS_PASSPHRASE
from workbench.state import StateFile, address_of
from workbench.team.origins import OwnState

_CATALOG, _SEGMENTS = f"{ARCHIVE}/catalog.sqlite", f"{ARCHIVE}/segments"


class Saved(NamedTuple):
    path: Path
    files: int
    size: int


def back_up(target: str | Path, passphrase: str | None, *, overwrite: bool = False) -> Saved:
    """Save the Workbench folder to a file, or to a dated file in a folder."""
    home, now = workbench_home(), datetime.now(UTC).replace(microsecond=0)
    out = file_for(target, now, overwrite=overwrite)
    if not passphrase:
        raise DeclinedError(NEEDS_PASSPHRASE, "A backup is always encrypted, so it needs a passphrase.")
    catalog, ledger = Catalog(home / ARCHIVE), Ledger(home=home)
    OwnState(catalog).id()  # So that a restore knows under which origin later pushes were made.
    about = msgspec.json.encode(About(now, __version__, ledger.witness.folder.name))
    with (
        catalog.writing("backup"),
        _scratch(catalog) as scratch,
        replacing(out) as draft,
        encrypting(draft, passphrase) as stream,
        tarfile.open(None, "w|", stream, BLOCK_BYTES, copybufsize=BLOCK_BYTES) as tar,  # type: ignore[call-overload]
    ):
        tar.addfile(_member(ABOUT, len(about), now.timestamp()), io.BytesIO(about))
        _add_archive(tar, catalog, scratch)
        # What is pinned of a ledger must not be ahead of it, so the ledger comes last.
        for part in sorted({*parts_of(home)} - {_CATALOG, _SEGMENTS}, key=lambda part: (part == OWN_LEDGER, part)):
            with ledger.store.locked(to_write=False) if part == OWN_LEDGER else nullcontext():
                for name in files_in(home, part):
                    with suppress(FileNotFoundError):  # It has just been deleted.
                        _add(tar, name, _snapshot(home / name, scratch) if is_database(name) else home / name)
        count = len(tar.getmembers()) - 1
    sync_folder(out.parent)
    return Saved(out, count, out.stat().st_size)


def file_for(target: str | Path, now: datetime, *, overwrite: bool) -> Path:
    if not str(target).strip():
        raise UsageError("Name a file or a folder for the backup.")
    out = named = Path(target).expanduser().resolve()
    if out.is_dir() or str(target).endswith(("/", os.sep)):
        out /= f"workbench-{now:%Y%m%dT%H%M%SZ}.backup"
    if "://" in str(target):
        raise UsageError("A backup goes to a file or a folder on this machine. Copy it elsewhere from there.")
    if out.is_relative_to(workbench_home().resolve()):
        raise UsageError(f"A backup cannot lie in {workbench_home()}, which is what it saves.")
    require_folder(named.parent)
    if out.exists() and not (overwrite and out.is_file()):
        raise UsageError(f"{out} exists. Name another file or a folder{', or add --overwrite' * out.is_file()}.")
    return out


def _add_archive(tar: tarfile.TarFile, catalog: Catalog, scratch: Path) -> None:
    """The catalog of one moment, and the segments that it lists. Those never change."""
    copy = _snapshot(catalog.folder / "catalog.sqlite", scratch)
    with StateFile(copy, None).changing() as database:
        database.execute("delete from segments where retired_at is not null")
    _add(tar, _CATALOG, copy)
    for segment in Catalog(scratch).segments():
        if not (path := catalog.path_of(segment.name)).is_file() or path.stat().st_size != segment.size:
            raise WorkbenchError(f"{path} is missing or damaged, so no backup was written.")
        _add(tar, f"{_SEGMENTS}/{segment.name}", path)


def _snapshot(path: Path, scratch: Path) -> Path:
    copy = private_file(scratch / path.name)
    try:
        with (
            closing(sqlite3.connect(address_of(path, "mode=rw"), uri=True, timeout=60)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
    except sqlite3.Error as error:
        path.stat()
        raise WorkbenchError(f"Cannot read {path}, so no backup was written: {error}.") from None
    return copy


def _add(tar: tarfile.TarFile, name: str, path: Path) -> None:
    with path.open("rb") as file:
        stat = os.fstat(file.fileno())
        tar.addfile(_member(name, stat.st_size, stat.st_mtime, stat.st_mode), file)


def _member(name: str, size: int, modified: float, mode: int = 0) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.size, member.mtime, member.mode = size, int(modified), 0o600 | mode & 0o100
    return member


@contextmanager
def _scratch(catalog: Catalog) -> Iterator[Path]:
    """If a killed backup leaves it, the next one deletes it, and so does forgetting."""
    shutil.rmtree(folder := catalog.folder / "spill-backup", ignore_errors=True)
    try:
        yield private_folder(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
