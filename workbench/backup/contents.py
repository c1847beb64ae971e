"""What a backup holds: all of the Workbench folder that cannot be made again."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path, PurePosixPath

import msgspec

from workbench.files import REPLACED

ABOUT = "backup.json"  # The first file of the tar.
ARCHIVE = "archive"

_LEFT_OUT = re.compile(
    rf"(cache|models|teams|{REPLACED}|{ABOUT}|[^/]+\.lock|trust/\w+/transfer"
    rf"|{ARCHIVE}/(cache|drafts|spill-[^/]+|tmp[^/]+|(quoting/)?[^/]+\.lock)|(.*/)?\.\w+\.draft)(/.*)?",
    re.DOTALL,
)
_OWN_DATABASE = re.compile(rf"({ARCHIVE}/(quoting/)?)?[^/]+\.sqlite")


class About(msgspec.Struct):
    created_at: datetime
    version: str  # Of Workbench.
    witness: str  # The folder in `trust` that belongs to the own ledger. It is named for the ledger's path.


def is_held(name: str) -> bool:
    return not _LEFT_OUT.fullmatch(name)


def is_database(name: str) -> bool:
    return bool(_OWN_DATABASE.fullmatch(name))


def is_journal(name: str) -> bool:
    return (database := re.sub(r"-(journal|wal|shm)$", "", name)) != name and is_database(database)


def parts_of(home: Path) -> list[str]:
    """The files and folders that are saved and replaced whole. The archive's own folder stays, with its locks."""
    paths = [*home.glob("*"), *(home / ARCHIVE).glob("*")]
    names = (path.relative_to(home).as_posix() for path in paths)
    return sorted(name for name in names if name != ARCHIVE and is_held(name))


def files_in(home: Path, name: str, above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Links are followed, as a link would not outlive the disk."""
    if not is_held(name) or is_journal(name):
        return
    if (path := home / name).is_file():
        yield name
    elif path.is_dir() and (real := path.resolve()) not in above and not home.resolve().is_relative_to(real):
        for child in sorted(path.glob("*")):
            yield from files_in(home, str(PurePosixPath(name, child.name)), above | {real})
