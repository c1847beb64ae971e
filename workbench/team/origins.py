"""Who is pushing. An origin belongs to one archive, so that a new or emptied archive replaces nothing at a target."""

import getpass
import os
import platform
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from workbench.archive.catalog import Catalog
from workbench.caches import fingerprint
from workbench.config import PushSettings
from workbench.errors import WorkbenchError
from workbench.state import StateFile
from workbench.team.allowed import Layer

if TYPE_CHECKING:
    from workbench.team.outgoing import Outgoing

Unwanted = dict[Layer, list[str]]  # The sessions to take out of each layer.

_SCHEMA = """
create table if not exists origin (one integer primary key check (one = 1), id text not null);
-- One for each push that was begun. A target that holds any other has had another writer.
create table if not exists tokens (token text primary key) without rowid;
create table if not exists left_origins (id text primary key) without rowid;
-- The host's name when the archive was first found in this place. A Mac's changes with the network.
create table if not exists hosts (place text primary key, name text not null) without rowid;
create table if not exists first_pushes (session_id text primary key, at integer not null) without rowid
"""


_INHERITANCE = """
-- Those of the archive that a backup was made of, and of the one that it replaced.
create table origins (id text primary key) without rowid;
create table cleared (id text, occasion text, primary key (id, occasion)) without rowid
"""


class TakenError(WorkbenchError):
    def __init__(self, origin: "Origin", target: str) -> None:
        super().__init__(
            f"Another copy of this archive has pushed to {target} as origin {origin.id}, so nothing was replaced. "
            "Add --new-origin to go on beside it: what both have counts once."
        )


class Origin(NamedTuple):
    id: str
    user: str
    machine: str


class OwnState:
    def __init__(self, catalog: Catalog) -> None:
        self._file = StateFile(catalog.folder / "pushes.sqlite", _SCHEMA)
        with self._file.transaction() as database:
            database.executescript(_SCHEMA)  # An older file lacks some tables.
        self._inheritance = catalog.folder / "inheritance.sqlite"
        self._new_id: str | None = None

    def id(self) -> str:
        with self._file.changing() as database:
            database.execute("insert or ignore into origin values (1, ?)", [new_token()])
            return str(database.execute("select id from origin").fetchone()[0])

    def origin(self, settings: PushSettings, *, is_new: bool = False) -> Origin:
        """A new one lasts only once it is kept."""
        self._new_id = new_token() if is_new else None
        machine = settings.machine or (_host_name() if is_new else self._first_host_name())
        return Origin(self._new_id or self.id(), settings.user or _login_name(), machine)

    def keep_origin(self) -> None:
        """Call it when a target has been reached, and before anything is sent there."""
        if self._new_id:
            with self._file.changing() as database:
                database.execute("insert or ignore into left_origins select id from origin")
                database.execute("update origin set id = ?", [self._new_id])
                database.execute("delete from hosts")
            self._first_host_name()

    def begin(self) -> str:
        """A token for a push, which is on disk before the target can hold it."""
        self._file.rows("insert into tokens values (?)", token := new_token())
        return token

    def check_own(self, origin: Origin, target: str, token: str, pushed_as: tuple[str, str], *, full: bool) -> None:
        """Refuse to replace a push that this archive did not make, or that it made under other names."""
        if not self._is_own(token):
            raise TakenError(origin, target)
        if pushed_as != (origin.user, origin.machine) and not full:
            raise WorkbenchError(
                f"This archive has pushed as {' on '.join(pushed_as)}, and is now {origin.user} on {origin.machine}. "
                "If it was copied here, add --new-origin. If only the name has changed, add --full, or set the old "
                "one under [push] in config.toml."
            )

    def inherit(self, origins: Iterable[str]) -> None:
        """At a restore. What these origins have sent may be more than this archive knows of."""
        with StateFile(self._inheritance, _INHERITANCE).changing() as database:
            database.execute("delete from cleared")
            database.executemany("insert or ignore into origins values (?)", [(one,) for one in origins])

    def inherited(self) -> list[str]:
        if not self._inheritance.exists():
            return []
        return [row["id"] for row in StateFile(self._inheritance, _INHERITANCE).rows("select id from origins")]

    def clear_former(
        self,
        target: str,
        outgoing: "Outgoing",
        token_of: Callable[[str], str | None],
        withdraw: Callable[[str, Unwanted], None],
    ) -> None:
        """Take from former origins what this archive has forgotten.

        One from before a restore also loses the text that this archive has and does not send. Text that it lacks
        stays, as that may be the last copy. One that was left is not touched once another copy has pushed as it.
        """
        inherited, forgotten = set(self.inherited()), outgoing.catalog.forgotten()
        left = {row["id"] for row in self._file.rows("select id from left_origins") if forgotten}
        occasion = fingerprint(target, len(forgotten), outgoing.text_patterns)
        for former in sorted((inherited | left) - {self.id()}):
            log = StateFile(self._inheritance, _INHERITANCE)
            if log.rows("select 1 from cleared where id = ? and occasion = ?", former, occasion):
                continue
            if former in inherited or self._is_own(token_of(former)):
                shares = outgoing.shares if former in inherited else []
                unsent = {one.session_id for one in shares} - {one.session_id for one in shares if one.layer == "text"}
                erased = {one.session_id for one in outgoing.catalog.tombstones() if one.has_usage}
                withdraw(former, {"figures": sorted(erased), "text": sorted({*unsent, *forgotten})})
            log.rows("insert into cleared values (?, ?)", former, occasion)

    def first_pushes(self, sessions: list[str]) -> dict[str, int]:
        """When each was first sent anywhere, in microseconds."""
        with self._file.changing() as database:
            now = time.time_ns() // 1000
            database.executemany("insert or ignore into first_pushes values (?, ?)", [(one, now) for one in sessions])
            query = "select session_id, at from first_pushes where session_id = ?"
            return dict(tuple(database.execute(query, [one]).fetchone()) for one in sessions)

    def _is_own(self, token: str | None) -> bool:
        return bool(self._file.rows("select 1 from tokens where token = ?", token))

    def _first_host_name(self) -> str:
        """A copy of the file has another inode, and a copy of the whole disk should have another system id."""
        place = fingerprint(self._file.path.stat().st_ino, _system_id())
        self._file.rows("insert or ignore into hosts values (?, ?)", place, _host_name())
        return str(self._file.rows("select name from hosts where place = ?", place)[0]["name"])


def new_token() -> str:
    return os.urandom(8).hex()


def _host_name() -> str:
    return platform.node().partition(".")[0] or "unknown"


def _system_id() -> bytes | None:
    """Only Linux has one in a file."""
    try:
        return Path("/etc/machine-id").read_bytes()
    except OSError:
        return None


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        return "unknown"
