"""A ledger's folder, and its lock."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import local

from workbench.files import LEDGER_EVENTS, private_file


class Store:
    def __init__(self, path: Path) -> None:
        """`path` is the folder, one that holds it, or its file of events."""
        path = Path(os.path.realpath(path.expanduser()))
        places = (
            [path.parents[1]] if path.match(LEDGER_EVENTS) else [path, path / ".total-recall", path / "total-recall"]
        )
        self.folder = next((place for place in places if (place / LEDGER_EVENTS).is_file()), places[0])
        self.events = self.folder / LEDGER_EVENTS
        self.checkpoints, self.anchors = self.folder / "checkpoints", self.folder / "anchors"
        self.receipts, self.keys = self.anchors / "receipts.jsonl", self.folder / "keys"
        self.remotes = self.folder / "state/workbench-remotes.json"  # Those that it is kept in step with.
        self._lock, self._thread = self.folder / ".total-recall.lock", local()

    def exists(self) -> bool:
        return self.events.is_file()

    def is_signed(self, event_hash: str = "") -> bool:
        """Whether it has any checkpoint, or one that ends at that event."""
        return any(event_hash.encode() in path.read_bytes() for path in self.checkpoints.glob("[!.]*.json"))

    @contextmanager
    def locked(self, *, to_write: bool = True) -> Iterator[None]:
        """Total Recall takes the same lock. A reader creates no file, and a writer may take it again."""
        if getattr(self._thread, "has_lock", False) or not (to_write or self._lock.exists()):
            yield
            return
        with locking(self._lock, to_write=to_write):
            self._thread.has_lock = True
            try:
                yield
            finally:
                self._thread.has_lock = False


@contextmanager
def locking(path: Path, *, to_write: bool = True) -> Iterator[None]:
    """The system releases the lock if this process dies."""
    # NFS gives an exclusive lock only to a file that is open for writing. A shared folder's may be another user's.
    with private_file(path).open("rb+" if to_write and os.access(path, os.W_OK) else "rb") as file:
        if sys.platform == "win32":
            import errno
            import msvcrt

            while True:
                try:
                    msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                    break
                except OSError as error:  # It gives up after ten seconds.
                    if error.errno != errno.EDEADLOCK:
                        raise
            try:
                yield
            finally:  # Closing the file would release it only some time later.
                msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX if to_write else fcntl.LOCK_SH)
            yield
