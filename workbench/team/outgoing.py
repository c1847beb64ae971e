"""What this machine shares with one target, of any kind.

A target must come to hold exactly `Outgoing.shares`. So it drops a session that is no longer among them, and replaces
one whose version has changed: that is how `forget`, and a project that opts out again, reach it.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from workbench.archive.catalog import Catalog
from workbench.caches import fingerprint
from workbench.errors import WorkbenchError
from workbench.sqltext import identifier, literal, query_file, query_rules
from workbench.team.allowed import IDENTITY, REDUCED, TABLES, Layer, allowed_sql, tables_of
from workbench.team.origins import Origin
from workbench.why.budgets import matches

if TYPE_CHECKING:
    from workbench.tables.database import Database

MEMORY_LIMIT = "1GB"  # Past this, DuckDB works on disk.
BATCH_SIZES: dict[Layer, int] = {"figures": 400_000, "text": 32 * 2**20}

_SETTLING_SECONDS = 600  # A session has no outcome until it has been quiet for this long.
_MAX_FAILURES = 20  # More in one batch is no fault of theirs.


class Share(NamedTuple):
    """One layer of one session."""

    session_id: str
    layer: Layer
    month: str  # In which it began, in UTC.
    version: str
    size: int  # Rows of figures, or bytes of text.


class Rejection(Struct, frozen=True):
    """A share that cannot be sent. It is tried again when its version changes."""

    session_id: str
    layer: Layer
    version: str
    cause: str  # This is sent too, so it quotes nothing.


@dataclass
class Pushed:
    """What a push did or, in a dry run, would do."""

    target: str
    origin: Origin
    sessions: int = 0  # That the target now has of this origin.
    text_sessions: int = 0
    text_projects: list[str] = field(default_factory=list)
    sent_sessions: int = 0
    sent_bytes: int = 0
    rejected: list[Rejection] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Outgoing:
    def __init__(
        self,
        catalog: Catalog,
        connect: Callable[[], "Database"],
        rules: object,
        origin: Origin,
        text_patterns: list[str],
        max_session_mb: float,
    ) -> None:
        """`connect` gives masked tables. `rules` is whatever else their rows depend on, such as prices."""
        self.catalog, self.origin, self.text_patterns = catalog, origin, text_patterns
        self._connect, self._max_session_mb = connect, max_session_mb
        self._rules = fingerprint(query_rules(), TABLES, REDUCED, rules, origin, max_session_mb)
        # Until `settles_at`, the same key means the same shares. It is known without DuckDB.
        self.key = fingerprint(self._rules, catalog.segments(), len(catalog.forgotten()), text_patterns)
        self.settles_at: float | None = None
        self.text_projects: list[str] = []
        self.unmatched_patterns: list[str] = []

    @cached_property
    def database(self) -> "Database":
        """It stays as it is now, whatever is archived meanwhile."""
        database = self._connect()
        database.connection.execute(f"set memory_limit = '{MEMORY_LIMIT}'; set global TimeZone = 'UTC'")
        database.freeze()
        return database

    @cached_property
    def shares(self) -> list[Share]:
        """The oldest first. Those of text name the only sessions whose text, or vectors of it, may be sent."""
        rows = self.database.internal(query_file("team/versions")).fetchall()
        now = time.time()
        ends = (last_at + _SETTLING_SECONDS for *_, last_at in rows if last_at)
        self.settles_at = min((end for end in ends if end > now - 60), default=None)
        projects = self._opted_in({(project, path) for _, project, path, *_ in rows})
        text_sizes = self._text_sizes([row[0] for row in rows if row[1:3] in projects])
        shares = []
        for session_id, _, _, month, mark, size, _ in rows:
            version = fingerprint(self._rules, mark)[:16]
            shares.append(Share(session_id, "figures", month, version, size))
            if session_id in text_sizes:
                shares.append(Share(session_id, "text", month, version, text_sizes[session_id]))
        return shares

    def load(self, layer: Layer, shares: list[Share]) -> list[Rejection]:
        """Put the rows of some shares into `working.TABLE`, for each table of their layer. Returns those left out."""
        limit = self._max_session_mb * 2**20 if layer == "text" else float("inf")
        too_large = f"it has over {self._max_session_mb:g} MB of text"
        rejected = [Rejection(one.session_id, layer, one.version, too_large) for one in shares if one.size > limit]
        shares = [one for one in shares if one.size <= limit]
        if self._try(layer, shares):
            failures = list(self._failures(layer, shares))
            failed = {one.session_id for one in failures}
            if cause := self._try(layer, [one for one in shares if one.session_id not in failed]):
                raise WorkbenchError(f"The history cannot be exported: {cause}.")
            rejected += failures
        return rejected

    def _opted_in(self, projects: set[tuple[str | None, str | None]]) -> set[tuple[str | None, str | None]]:
        found = {
            pattern: {(name, path) for name, path in projects if matches({"project": name, "path": path}, pattern)}
            for pattern in self.text_patterns
        }
        chosen = set().union(*found.values())
        self.unmatched_patterns = [pattern for pattern, matched in found.items() if not matched]
        self.text_projects = sorted({name for name, _ in chosen if name})
        return chosen

    def _text_sizes(self, sessions: list[str]) -> dict[str, int]:
        if not sessions:
            return {}
        listed = f"select unnest({literal(sessions)}) as session_id"
        self.database.connection.execute(f"create or replace table working.opted_in as {listed}")
        return dict(self.database.internal(query_file("team/text_sizes")).fetchall())

    def _try(self, layer: Layer, shares: list[Share]) -> str | None:
        """Returns why it failed. DuckDB's own message may quote a value."""
        from workbench.tables.engine import duckdb

        identity = ", ".join(
            f"{literal(one)} as {identifier(name)}" for name, one in zip(IDENTITY, self.origin, strict=True)
        )
        among = ", ".join(literal(one.session_id) for one in shares) or "''"
        try:
            for name in tables_of(layer):
                rows = f"select {identity}, * from ({allowed_sql(name)} where session_id in ({among}))"
                self.database.internal(f"create or replace table working.{name} as {rows}")
        except duckdb.OutOfMemoryException:
            return f"its {name} need over {MEMORY_LIMIT} of memory"
        except (duckdb.DataError, duckdb.InvalidInputException):
            return f"a value in its {name} is out of range"
        return None

    def _failures(self, layer: Layer, shares: list[Share]) -> Iterator[Rejection]:
        """Find those that fail, by halves."""
        if cause := self._try(layer, []):
            raise WorkbenchError(f"The history cannot be exported: {cause}.")
        suspects, count = [shares], 0
        while suspects:
            some = suspects.pop()
            if not (cause := self._try(layer, some)):
                continue
            if len(some) > 1:
                suspects += some[len(some) // 2 :], some[: len(some) // 2]
            elif (count := count + 1) > _MAX_FAILURES:
                raise WorkbenchError(f"Over {_MAX_FAILURES} sessions cannot be exported. Of the last, {cause}.")
            else:
                yield Rejection(some[0].session_id, layer, some[0].version, cause)


def batches(shares: Iterable[Share], most: int | None = None) -> Iterator[list[Share]]:
    """Shares of one layer, in runs that are small enough to load at once."""
    batch: list[Share] = []
    size = 0
    for share in shares:
        if batch and size + share.size > (most or BATCH_SIZES[share.layer]):
            yield batch
            batch, size = [], 0
        batch.append(share)
        size += share.size
    if batch:
        yield batch
