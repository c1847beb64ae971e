"""What the archive asks of a reader."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct

from workbench.readers.records import Layer, Problem, Rows


class Root(NamedTuple):
    """A folder in which an agent keeps its files."""

    agent: str
    path: str
    account: str = "default"
    is_loose: bool = False  # Transcripts lie anywhere under `path`, or it is one itself.


class Source(Struct, order=True, gc=False):
    """One file to read."""

    key: str  # Stays the same when the agent moves or compresses the file.
    path: str
    size: int
    modified_ns: int
    stamp: str  # Changes whenever the content may have changed.
    root: Root


class Position(Struct):
    """How far a file has been read, and all that is needed to go on from there."""

    offset: int = 0
    lines: int = 0
    digest: str = ""  # Of every byte before `offset`.
    state: bytes = b""
    bad_lines: int = 0
    unknown_records: int = 0
    problems: list[Problem] = []


class Reader(Protocol):
    """The module of one agent."""

    VERSION: int  # Raise it after a fix: the sources that still exist are read again, and their rows win.
    FOLDERS: tuple[str, ...]  # Those under a root that hold transcripts.
    KEEPS_DAYS: int | None  # After this many days the agent deletes a transcript.

    def default_roots(self, home: Path, variable: Callable[[str], str | None]) -> list[Path]:
        """The folders in which the agent keeps its files, given a way to look up its variables."""

    def find(self, root: Root, walk: Callable[[str, Root], Iterator[Source]]) -> Iterator[Source]:
        """The files to read under a root."""

    def recognises(self, record: dict[str, object]) -> bool:
        """Whether a JSON object is a whole line of this agent's transcripts."""

    def read(self, path: str, layer: Layer, position: Position, rows: Rows) -> Iterator[int]:
        """Add what lies past `position` to `rows`, and move it. Yields the offset reached, piece by piece."""
