"""The SQLite store, in both its versions."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from workbench.readers.agents.opencode.sessions import Message, Part, Session, data_folder, take_session
from workbench.readers.contract import Position, Variables
from workbench.readers.databases import DatabaseReader
from workbench.readers.records import Rows
from workbench.readers.shapes import (
    decoded,
)
from workbench.readers.sqlite import Database


class Store(DatabaseReader):
    signatures = (
        {"session": "id directory time_created", "message": "id session_id data", "part": "message_id data"},
        {"session_v2": "id directory time_created", "session_message": "id session_id type data"},
    )

    def __init__(self, name: str) -> None:
        self.name, self.patterns = name, (f"{name}.db", f"{name}-*.db")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        folder, chosen = data_folder(self.name, home, variable), variable(f"{self.name.upper()}_DB")
        return [folder, folder / chosen] if chosen and chosen != ":memory:" else [folder]

    def claims_database(self, database: Database) -> bool:
        """The two agents' stores are alike, so their names tell them apart."""
        is_kilo = "kilo" in "/".join(Path(database.path).parts[-2:]).lower()
        return is_kilo == (self.name == "kilo") and self.fits(database)

    def sessions(self, database: Database, position: Position) -> Iterable[tuple[str, Any]]:
        changes = " || ' ' || ".join(
            f"(select count(*) || ':' || total(changed.time_updated) from {table} as changed where session_id = s.id)"
            for table in ("message", "part", "session_message")
            if "session_id" in database.tables.get(table, {})
        )
        found: dict[str | None, Session] = {}
        for table in ("session", "session_v2"):
            query = database.fitted(f"""
                select id, s.parent_id as parentID, s.fork_session_id as fork_of, directory, s.title as title,
                    s.version as version, time_created as created, {changes} as changes
                from {table} as s
            """)
            found |= {session.id: session for session in database.records(query, Session, position)} if query else {}
        return ((str(key), session) for key, session in found.items())

    def read_session(self, database: Database, session: Session, position: Position, rows: Rows) -> None:
        def select(query: str) -> list[Any]:
            return database.rows(fitted, id=session.id) if (fitted := database.fitted(query)) else []

        parts: dict[str, list[Part]] = {}
        if rows.layer == "text":
            stored = select(
                "select message_id, cast(data as blob) from part "
                "where message_id in (select id from message where session_id = :id) order by id"
            )
            for number, part in decoded([data or b"{}" for _, data in stored], Part, position):
                parts.setdefault(stored[number - 1][0], []).append(part)
        # Version 2 keeps the old tables, and repeats most of their messages under the same ids.
        messages = {}
        for table in ("message", "session_message"):
            stored = select(
                f"select id, m.type, cast(data as blob) from {table} as m "
                "where session_id = :id order by m.time_created, id"
            )
            for number, message in decoded([data or b"{}" for *_, data in stored], Message, position):
                message.id, kind, _ = stored[number - 1]
                message.role = message.role or kind
                messages[message.id] = message, message.content or parts.get(message.id, [])
        take_session(
            rows, self.name, session, messages.values(), lambda made: made in _original_times(database), revision=1
        )


@lru_cache(1)
def _original_times(database: Database) -> set[int]:
    """When each message that is not a fork's copy was made."""
    queries = (
        database.fitted(
            f"select m.time_created from {messages} as m join {sessions} as s on s.id = session_id "
            "where m.time_created >= s.time_created"
        )
        for messages, sessions in (("message", "session"), ("session_message", "session_v2"))
    )
    return {made for query in queries if query for (made,) in database.rows(query)}
