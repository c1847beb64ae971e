"""What the archive asks of a reader."""

import glob
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from workbench.caches import stamp_of
from workbench.readers.records import Problem, Rows, SourceRank

MAX_LISTED_PROBLEMS = 100

Variables = Callable[[str], str | None]


class Root(NamedTuple):
    """A place in which a reader looks."""

    reader: str
    path: str
    account: str = "default"
    is_loose: bool = False  # Its files lie anywhere under `path`, or it is one itself.


class Source(Struct, order=True, gc=False):
    """One file to read."""

    key: str  # Stays the same when the agent moves or compresses the file.
    path: str
    size: int
    modified_ns: int
    stamp: str  # Changes whenever the content may have changed.
    root: Root


Walk = Callable[[str, Root], Iterator[Source]]


class Position(Struct):
    """How far a file has been read, and all that is needed to go on from there."""

    offset: int = 0
    lines: int = 0
    digest: str = ""  # Of every byte before `offset`.
    state: bytes = b""
    sessions: bytes = b""  # What `rewrites.py` remembers of a source that changes in place.
    bad_lines: int = 0
    unknown_records: int = 0
    problems: list[Problem] = []
    past: bytes = b""  # What the source has overwritten since it was archived. Only this outlives a reader's version.

    def note(self, line: int, cause: str) -> None:
        if (problem := Problem(line, cause)) not in self.problems:
            self.bad_lines += 1
            if len(self.problems) < MAX_LISTED_PROBLEMS:
                self.problems.append(problem)


class Reader:
    """Finds and reads one kind of source."""

    name: str
    version = 1  # Raise it after a fix: the sources that still exist are read again, and their rows win.
    rank = SourceRank.TRANSCRIPT
    patterns: tuple[str, ...] = ()  # Globs under a root, for its files or the folders that hold them.
    endings: tuple[str, ...] = (".jsonl",)
    companions: tuple[str, ...] = ()  # Files beside a source that are read with it.
    keeps_days: int | None = None  # After this many days the agent deletes a transcript.
    logs_usage = True  # If some of its sessions have none, a cost report needs their text.
    holds_sessions = True

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        """Where the agent keeps its files, given a way to look up its variables."""
        return []

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        """The files to read under a root."""
        tops = [root.path] if root.is_loose or os.path.isfile(root.path) else self.matches(root.path)
        for top in tops:
            for source in walk(top, root):
                if source.path.endswith(self.endings) or source.path == root.path:
                    for name in self.companions:
                        source.stamp += stamp_of(Path(source.path).with_name(name))
                    yield source

    def matches(self, folder: str) -> list[str]:
        names = (name for pattern in self.patterns for name in glob.glob(pattern, root_dir=folder, include_hidden=True))
        return [os.path.join(folder, name) for name in sorted(names)]

    def claims(self, path: str, records: list[dict[str, Any]]) -> bool:
        """Whether a file that the user named is of this kind, given its first JSON objects."""
        return any(map(self.recognises, records))

    def recognises(self, record: dict[str, Any]) -> bool:
        """Whether a JSON object is a whole record of this agent's, and of no other's."""
        return False

    def usage_lines(self, path: str) -> Iterator[tuple[int, str, bool]]:
        """For an audit: each line with usage, a key that it shares with its repeats, and whether it bills nothing."""
        return iter(())

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        """Add what is new since `position` to `rows`, and move it. Yields the bytes read so far, piece by piece."""
        raise NotImplementedError


def folder_named(value: str | None, default: Path) -> Path:
    """The folder in one of an agent's variables, if it is set."""
    return Path(value).expanduser().absolute() if value else default


def editor_folders(home: Path, variable: Variables, *editors: str) -> list[Path]:
    """The `globalStorage` folders of VS Code and its kin, as Linux, macOS and Windows place them."""
    bases = [
        folder_named(variable("XDG_CONFIG_HOME"), home / ".config"),
        home / "Library/Application Support",
        folder_named(variable("APPDATA"), home / "AppData/Roaming"),
    ]
    present = [base for base in bases if base.is_dir()] or bases[:1]
    return [base / editor / "User/globalStorage" for base in present for editor in editors]
