"""The base of readers whose source is a SQLite file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.caches import fingerprint
from workbench.readers.contract import Position, Reader, Root, Source, Walk
from workbench.readers.records import Rows
from workbench.readers.rewrites import Rewrites
from workbench.readers.sqlite import ENDINGS, Database, StoreError, database_stamp, reading


class DatabaseReader(Reader):
    """Reads the sessions that have changed, all as of one moment."""

    endings: tuple[str, ...] = ENDINGS
    signatures: tuple[dict[str, str], ...] = ()  # For each generation, some tables with some of their columns.
    tables: tuple[str, ...] = ()  # Those of ours that are queried from the store, and not archived.

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        for source in super().find(root, walk):
            source.stamp = database_stamp(source.path)
            yield source

    def fits(self, database: Database) -> bool:
        return any(map(database.has, self.signatures))

    def claims_database(self, database: Database) -> bool:
        """Whether a database that the user named is of this kind."""
        return self.fits(database)

    def store_name(self, path: Path) -> str:
        """The schema under which its tables can be queried."""
        return self.name

    def note_on(self, database: Database) -> str | None:
        """What a user should know about this generation of the store."""
        return None

    def query(self, database: Database, name: str) -> str | None:
        """The SQL, in SQLite's dialect, that maps the store onto one of our tables."""
        return None

    def version_of(self, database: Database) -> str | None:
        return database.value("select nullif(user_version, 0) from pragma_user_version")

    def prepare(self, database: Database) -> None:
        """Define the functions that its SQL calls."""

    @contextmanager
    def opened(self, path: str) -> Iterator[Database]:
        with reading(path) as database:
            if not (database.tables or database.skipped):
                raise StoreError("empty")
            if not self.fits(database):
                raise StoreError(f"unknown: its tables are not those of {self.name}")
            self.prepare(database)
            yield database

    def sessions(self, database: Database, position: Position) -> Iterable[tuple[str, Any]]:
        """Each session's key, and anything that differs once the session has changed."""
        return []

    def read_session(self, database: Database, session: Any, position: Position, rows: Rows) -> None:
        """Add all the records of a session, given what `sessions` said of it."""
        raise NotImplementedError

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        rewrites = Rewrites(position, rows)
        with self.opened(source.path) as database:
            for key, session in self.sessions(database, position):
                if not rewrites.is_unchanged(key, version := fingerprint(session)):
                    with rewrites.only_new(key, version):
                        self.read_session(database, session, position, rows)
                    yield rewrites.size()
        rewrites.save()
