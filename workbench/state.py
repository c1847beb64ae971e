"""SQLite files of our own, and locks. No connection outlives a call, so threads and processes can share them."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any

from workbench.errors import WorkbenchError
from workbench.files import private_file, replacing

Row = dict[str, Any]

_OLDEST_SQLITE = (3, 32)  # The first with `iif`.
_ADVICE = "Restore it from a backup, or move it away to start anew."


class StateFile:
    def __init__(self, path: Path, schema: str | None, version: int = 1) -> None:
        """With no schema, it is taken as it is."""
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise WorkbenchError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Workbench needs 3.32 or later. "
                "A Python from uv or conda-forge brings its own."
            )
        self.path = path
        if schema is None:
            private_file(path)
            return
        if not path.exists():
            _create(path, f"begin; {schema}; pragma user_version = {version}; commit")
        with self.transaction() as database:
            (found,) = database.execute("pragma user_version").fetchone()
        if found == 0:  # SQLite takes an empty file for a new database.
            raise WorkbenchError(f"Cannot use {path}: it has been emptied. {_ADVICE}")
        if found > version:
            raise WorkbenchError(
                f"{path} has format {found}, and this Workbench reads up to {version}. Upgrade Workbench."
            )

    def rows(self, query: str, *parameters: object) -> list[Row]:
        """Of any one statement."""
        with self.transaction() as database:
            database.row_factory = sqlite3.Row
            return list(map(dict, database.execute(query, parameters)))

    def changed(self, statement: str, *parameters: object) -> int:
        """How many rows one statement has changed. `returning` would need SQLite 3.35, which RHEL 9 lacks."""
        with self.transaction() as database:
            return database.execute(statement, parameters).rowcount

    @contextmanager
    def changing(self) -> Iterator[sqlite3.Connection]:
        """No other process writes between this one's reads and writes. What it deletes is overwritten."""
        with self.transaction() as database:
            database.row_factory = sqlite3.Row
            database.execute("pragma secure_delete = on")
            database.execute("begin immediate")
            yield database

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """It never creates the file: one that was moved away would come back empty, and then be refused."""
        try:
            address = address_of(self.path.absolute(), "mode=rw")
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise _unusable(self.path, error) from error


def address_of(path: PurePath, options: str) -> str:
    """SQLite refuses a host, so that of a network path on Windows goes into the path."""
    return f"{re.sub('^file://(?!/)', 'file:////', path.as_uri())}?{options}"


@contextmanager
def exclusively(path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Be the only holder of a lock. The system releases it if this process dies."""
    with closing(sqlite3.connect(private_file(path), timeout=0.5)) as lock:
        while True:
            try:
                lock.execute("pragma journal_mode = off")
                lock.execute("begin exclusive")
                break
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise _unusable(path, error) from error
                on_wait()
        yield


def _create(path: Path, script: str) -> None:
    """It appears with its tables, so that an empty one is always damage."""
    with exclusively(path.with_name("creating.lock")):
        if not path.exists():
            Path(f"{path}-journal").unlink(missing_ok=True)  # That of a former file would be played into this one.
            with replacing(path) as draft, StateFile(draft, None).transaction() as database:
                database.executescript(f"pragma journal_mode = off; pragma synchronous = off; {script}")


def _unusable(path: Path, error: sqlite3.Error) -> WorkbenchError:
    is_damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    advice = f" {_ADVICE}" if is_damaged else ""
    return WorkbenchError(f"Cannot use {path}: {error}.{advice}")
