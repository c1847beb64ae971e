"""Keep a source that changes in place from being archived whole at every change."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import xxhash

from workbench.readers.contract import Position
from workbench.readers.records import TABLES, Rows


class Rewrites:
    """Remembers each session's version and, once it has changed, a digest of each of its records."""

    def __init__(self, position: Position, rows: Rows) -> None:
        self._position, self._rows = position, rows
        self._sessions = msgspec.msgpack.decode(position.sessions or b"\x80", type=dict[str, tuple[str, bytes]])
        self._size, self._unmeasured = 0, list[object]()

    def is_unchanged(self, session: str, version: str) -> bool:
        return session in self._sessions and self._sessions[session][0] == version

    @contextmanager
    def only_new(self, session: str = "", version: str = "") -> Iterator[None]:
        """Drop the records added within this block that its last reading added too."""
        tables = [getattr(self._rows, table) for table in TABLES[self._rows.layer]]
        starts = [len(records) for records in tables]
        yield
        digests = array("Q")
        if session in self._sessions:
            known = set(array("Q", self._sessions[session][1]))
            for records, start in zip(tables, starts, strict=True):
                own = [xxhash.xxh3_64_intdigest(msgspec.msgpack.encode(record)) for record in records[start:]]
                records[start:] = [one for one, digest in zip(records[start:], own, strict=True) if digest not in known]
                digests.extend(own)
        self._sessions[session] = version, digests.tobytes()
        self._unmeasured += (records[start:] for records, start in zip(tables, starts, strict=True))

    def size(self) -> int:
        """About how many bytes of source the new records stand for."""
        while self._unmeasured:
            self._size += len(msgspec.msgpack.encode(self._unmeasured.pop()))
        return self._size * (8 if self._rows.layer == "usage" else 1)

    def save(self) -> None:
        self._position.sessions = msgspec.msgpack.encode(self._sessions)


@contextmanager
def rewritten(position: Position, rows: Rows) -> Iterator[None]:
    """Read a file that holds one session and is written anew each time."""
    position.problems, position.bad_lines = [], 0
    rewrites = Rewrites(position, rows)
    with rewrites.only_new():
        yield
    rewrites.save()
