"""Put a backup in the Workbench folder. All is checked and made ready beside it, and what was there is set aside."""

import os
import shutil
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.archive.catalog import Catalog
from workbench.archive.erasing import LOCKS, erase
from workbench.archive.tombstones import Tombstone
from workbench.backup.cipher import Unlocked
from workbench.backup.contents import ARCHIVE, About, parts_of
from workbench.backup.unpacking import unpack
from workbench.errors import UsageError, WorkbenchError
from workbench.files import REPLACED, private_folder, unique_name, workbench_home
from workbench.ledger import Ledger
from workbench.ledger.canonical import sync_folder
from workbench.ledger.witness import Pins
from workbench.sessions.forgetting import clear_outputs
from workbench.state import exclusively
from workbench.team.origins import OwnState

_LOGIN = "access.sqlite"


class Restored(NamedTuple):
    is_restored: bool
    created_at: datetime
    files: int
    size: int
    sessions: int | None = None
    set_aside: Path | None = None  # Where all that was here has gone.
    missing_sessions: int | None = None  # Those that were here, and are not in the backup. None if it is not known.
    still_forgotten: int | None = None  # Those in the backup that have been forgotten since. Likewise.
    keeps_login: bool = False


def restore(file: str | Path, passphrase: str | None, *, replace: bool = False, dry_run: bool = False) -> Restored:
    """`replace` allows it in a folder that is in use. `dry_run` only checks every byte."""
    if not (path := Path(file).expanduser()).is_file():
        raise UsageError(f"{path} is a folder. Name a backup in it." if path.is_dir() else f"There is no file {path}.")
    home, backup = workbench_home(), Unlocked(path, passphrase)
    about, files, size = unpack(backup, None)
    if dry_run:
        return Restored(False, about.created_at, files, size)
    _require_room(home, size, replace=replace)
    with exclusively(home / "restore.lock"), ExitStack() as stack:
        shutil.rmtree(staged := home / ARCHIVE / "spill-restore", ignore_errors=True)
        for name in LOCKS:
            stack.enter_context(exclusively(home / ARCHIVE / f"{name}.lock"))
        stack.callback(shutil.rmtree, staged, ignore_errors=True)
        _require_room(home, 0, replace=replace)  # A first sync may have ended meanwhile.
        unpack(backup, private_folder(staged))
        ledger = Ledger(home=home)
        _move_pins(staged, about, ledger)
        sessions = _sessions_in(staged)
        forgotten, missing = _forget_again(home, staged, sessions), None
        with suppress(WorkbenchError):  # A damaged archive is a reason to restore.
            missing = len(_sessions_in(home) - sessions)
        _inherit_origins(home, staged)
        # An older login would bring back a revoked link or a changed password.
        kept = {_LOGIN, f"{_LOGIN}-journal"} if (home / _LOGIN).exists() else set()
        if os.name != "nt":  # Windows moves no folder in which a file is open, and the lock lies in the ledger's.
            stack.enter_context(ledger.store.locked(to_write=ledger.store.exists()))
        aside = _swap(home, staged, kept)
    return Restored(True, about.created_at, files, size, len(sessions), aside, missing, forgotten, bool(kept))


def _require_room(home: Path, size: int, *, replace: bool) -> None:
    if not replace and (parts := sorted({part.partition("/")[0] for part in parts_of(home)})):
        advice = f"Add --replace to move that to {home / REPLACED}, or set WORKBENCH_HOME to an empty folder."
        raise WorkbenchError(f"{home} already holds {', '.join(parts)}. Nothing was changed. {advice}")
    place = next(folder for folder in (home / ARCHIVE, home, *home.parents) if folder.exists())
    if (free := shutil.disk_usage(place).free) < size:
        raise WorkbenchError(f"The backup needs {size / 1e6:,.0f} MB, and {place} has {free / 1e6:,.0f} MB free.")


def _catalog_in(home: Path) -> Catalog | None:
    """Asking makes none."""
    exists = any((home / ARCHIVE / name).exists() for name in ("catalog.sqlite", "segments"))
    return Catalog(home / ARCHIVE) if exists else None


def _sessions_in(home: Path) -> set[str]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    found: set[str] = set()
    if not (catalog := _catalog_in(home)):
        return found
    for segment in catalog.segments():
        try:
            if segment.table == "threads":
                with ParquetFile(catalog.path_of(segment.name)) as file:
                    # A parent whose own file is missing is a session too.
                    for column in file.read(["session_id", "parent_session_id"]).columns:
                        found.update(column.drop_null().to_pylist())
        except (OSError, ArrowException) as error:
            raise WorkbenchError(f"The segment {segment.name} cannot be read: {error}") from None
    return found


def _forget_again(home: Path, staged: Path, sessions: set[str]) -> int | None:
    """Erase from the backup's copy what has been forgotten here. A restore that was killed has set that aside."""
    tombstones, is_known = dict[Tombstone, None](), False
    for folder in (*sorted((home / REPLACED).glob("*")), home):
        with suppress(WorkbenchError):
            if catalog := _catalog_in(folder):
                tombstones |= dict.fromkeys(catalog.tombstones())
                is_known = folder == home
    restored = Catalog(staged / ARCHIVE)
    held = set(restored.tombstones())
    if (newer := [one for one in tombstones if one not in held]) or restored.tombstones(only_pending=True):
        clear_outputs(staged / "notebooks")
        erase(restored, newer)
    return len(sessions.intersection(one.session_id for one in newer)) if is_known else None


def _inherit_origins(home: Path, staged: Path) -> None:
    origins = [(restored := OwnState(Catalog(staged / ARCHIVE))).id()]
    with suppress(WorkbenchError):
        if catalog := _catalog_in(home):
            replaced = OwnState(catalog)
            origins += [replaced.id(), *replaced.inherited()]
    restored.inherit(origins)


def _move_pins(staged: Path, about: About, ledger: Ledger) -> None:
    """They are kept by the ledger's path, which may be another here."""
    old, new = staged / "trust" / about.witness, staged / "trust" / ledger.witness.folder.name
    if old != new and old.is_dir():
        shutil.rmtree(new, ignore_errors=True)
        with suppress(FileNotFoundError, ValueError):
            pins = msgspec.json.decode((file := old.rename(new) / "pins.json").read_bytes(), type=Pins)
            pins.path = str(ledger.store.folder)
            file.write_bytes(msgspec.json.encode(pins))


def _swap(home: Path, staged: Path, kept: set[str]) -> Path | None:
    aside = home / REPLACED / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{unique_name()[:4]}"
    old, new = ([part for part in parts_of(folder) if part not in kept] for folder in (home, staged))
    new.sort(key=lambda part: part.endswith("catalog.sqlite"))  # It is never here without its segments.
    moves = [(home / part, aside / part) for part in old] + [(staged / part, home / part) for part in new]
    shutil.rmtree(home / ARCHIVE / "cache", ignore_errors=True)
    with ExitStack() as undoing:
        for source, target in moves:
            private_folder(target.parent)
            shutil.move(source, target)
            undoing.callback(shutil.move, target, source)
        undoing.pop_all()
    for folder in (home / ARCHIVE, home):
        sync_folder(folder)
    return aside if old else None
