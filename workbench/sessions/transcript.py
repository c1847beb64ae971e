"""One session, ready to be read a few messages at a time."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from workbench.archive.catalog import Catalog
from workbench.errors import NotFoundError
from workbench.sessions.names import resolve, resume_command
from workbench.sqltext import filled, literal, query_file, read_parquet
from workbench.tables.database import Database

if TYPE_CHECKING:
    import polars as pl

Row = dict[str, Any]

_BATCH = 2000


class Call(Struct):
    tool_call_id: str
    name: str | None
    category: str
    input: str | None
    output: str | None
    is_failed: bool
    is_retry: bool
    seconds: float | None
    child_session_id: str | None


class Image(Struct):
    name: str | None
    media_type: str | None
    content: bytes | None


class Message(Struct):
    message_id: str
    ordinal: int
    role: str
    kind: str
    created_at: datetime | None
    model: str | None
    context_tokens: int | None
    cost_usd: Decimal | None
    text: str | None
    thinking: str | None
    calls: list[Call]
    images: list[Image]


class Transcript:
    """As of one moment. `session` is its row of `session_health`, with its `cwd` and `branch`."""

    def __init__(
        self, database: Database, catalog: Catalog, session_id: str, sessions: dict[str, Row], above: set[str]
    ) -> None:
        self._database, self._catalog, self.session_id = database, catalog, session_id
        self._sessions, self._above = sessions, above
        self._seen, self._is_outdated = set(database.segments), False

    @classmethod
    def open(cls, typed: str, database: Database, catalog: Catalog, *, is_lent: bool = False) -> "Transcript":
        """`database` is the session's own from now on, unless it is only lent."""
        parents = dict(database.internal("select session_id, parent_session_id from staging.session_facts").fetchall())
        family = frontier = {session_id := resolve(typed, parents)}
        while frontier := {child for child, parent in parents.items() if parent in frontier} - family:
            family = family | frontier
        if not is_lent:
            database.hold(sorted(family))
        query = filled(query_file("reports/transcript_sessions"), sessions=sorted(family))
        sessions = {row["session_id"]: row for row in _rows(database, query)}
        if session_id not in sessions:
            raise NotFoundError(f"Nothing is left of the session {session_id}.")
        return cls(database, catalog, session_id, sessions, set())

    @property
    def session(self) -> Row:
        return self._sessions[self.session_id]

    @property
    def subagents(self) -> list[Row]:
        children = (row for row in self._sessions.values() if row["parent_session_id"] == self.session_id)
        return sorted(children, key=lambda row: (row["started_at"] is None, row["started_at"], row["session_id"]))

    @property
    def resume_command(self) -> str | None:
        return resume_command(self.session["root_session_id"], self.session["cwd"])

    @cached_property
    def penalties(self) -> list[Row]:
        return self._rows("from health_penalties where session_id = {session} order by points desc, penalty")

    def subagent(self, session_id: str) -> "Transcript | None":
        if self._sessions.get(session_id, {}).get("parent_session_id") != self.session_id or session_id in self._above:
            return None
        return Transcript(self._database, self._catalog, session_id, self._sessions, {*self._above, self.session_id})

    def sql(self, query: str) -> "pl.DataFrame":
        """Run a query in which `{session}` stands for this session's id. Only its own rows are whole."""
        return self._database.internal(filled(query, session=self.session_id)).pl()

    def ordinal_of(self, message_id: str) -> int | None:
        return self._ordinals.get(message_id)

    def find(self, message: str) -> int:
        """The ordinal of the message with that id or number."""
        is_number = message.isdecimal() and len(message) < 10 and 0 < int(message) <= self.session["messages"]
        if not (ordinal := self.ordinal_of(message) or (is_number and int(message))):
            raise NotFoundError(f'This session has no message "{message}". It has {self.session["messages"]:,}.')
        return ordinal

    def messages(self, first: int = 1, count: int | None = None) -> Iterator[Message]:
        """From the one with the ordinal `first`."""
        last = self.session["messages"] if count is None else min(first + count - 1, self.session["messages"])
        for start in range(first, last + 1, _BATCH):
            yield from self._batch(start, min(start + _BATCH - 1, last))

    def is_outdated(self) -> bool:
        """Whether any of its sessions has new rows, or a segment that it reads has been replaced."""
        segments = set(self._catalog.segments())
        if not self._is_outdated and (new := segments - self._seen):
            having = (f"select session_id from {read_parquet([self._catalog.path_of(one.name)])}" for one in new)
            query = f"from ({' union all '.join(having)}) where session_id in {literal(list(self._sessions))} limit 1"
            self._is_outdated = bool(self._database.connection.execute(query).fetchall())
        self._is_outdated |= not self._seen <= segments
        self._seen = segments
        return self._is_outdated

    @cached_property
    def _ordinals(self) -> dict[str, int]:
        rows = self._rows("select message_id, ordinal from timeline where session_id = {session}")
        return {row["message_id"]: row["ordinal"] for row in rows}

    def _batch(self, first: int, last: int) -> Iterator[Message]:
        def rows(name: str) -> list[Row]:
            return self._rows(filled(query_file(f"reports/transcript_{name}"), first=first, last=last))

        calls, images = defaultdict(list), defaultdict(list)
        for row in rows("calls"):
            calls[row.pop("message_id")].append(Call(**row))
        for row in rows("images") if any(one.table == "images" for one in self._seen) else []:
            images[row.pop("message_id")].append(Image(**row))
        for row in rows("messages"):
            yield Message(**row, calls=calls[row["message_id"]], images=images[row["message_id"]])

    def _rows(self, query: str) -> list[Row]:
        return _rows(self._database, filled(query, session=self.session_id))


def _rows(database: Database, query: str) -> list[Row]:
    result = database.internal(query)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
