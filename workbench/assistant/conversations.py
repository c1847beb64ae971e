"""Conversations as they are kept. Each message knows which sessions had been read by then, for `forget`."""

import secrets
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

import msgspec

from workbench.archive.catalog import Catalog
from workbench.archive.quoting import QuotingFile
from workbench.errors import NotFoundError, WorkbenchError
from workbench.models.messages import Call, Message

NAME = "conversations"
ANY_SESSION = "*"

_SCHEMA = """
create table if not exists messages (
    conversation_id text not null,
    number integer not null,
    created_at text not null,
    message text not null,  -- JSON
    sessions text not null,  -- JSON: those whose text it may repeat.
    primary key (conversation_id, number)
)
"""
_TOUCHED = "exists (select 1 from json_each(sessions) where value in ({}))"
_FORGETTING = f"""
update messages
set message = json_object(
    'kind', 'erased', 'cost_usd', json_extract(message, '$.cost_usd'),
    'counted_usd', coalesce(json_extract(message, '$.counted_usd'), '0')
), sessions = '[]'
where {_TOUCHED.format(f"new.session_id, '{ANY_SESSION}'")}
"""


@dataclass
class Conversation:
    conversation_id: str = field(default_factory=lambda: secrets.token_hex(4))
    messages: list[Message] = field(default_factory=list)
    sessions: set[str] = field(default_factory=set)

    @property
    def title(self) -> str:
        return " ".join(self.messages[0].text.split())[:100] if self.messages else ""

    @property
    def turn(self) -> list[Message]:
        """From the last question on."""
        return self.messages[self._last("question") :]

    @property
    def context(self) -> list[Message]:
        """What the model is sent: all from the last summary on."""
        turn = self._last("question")
        return [
            one if place >= turn else msgspec.structs.replace(one, native=None)
            for place, one in list(enumerate(self.messages))[self._last("summary") :]
            if one.kind not in ("notice", "erased")
        ]

    @property
    def is_plan(self) -> bool:
        return bool(self.messages) and self.turn[0].is_plan

    @property
    def waiting(self) -> list[Call]:
        """The steps of a plan that wait to be approved."""
        return self.messages[-1].calls if self.is_plan else []

    def _last(self, kind: str) -> int:
        return max((place for place, one in enumerate(self.messages) if one.kind == kind), default=0)


def cost_of(messages: Iterable[Message]) -> Decimal | None:
    costs = [one.cost_usd for one in messages if one.cost_usd is not None]
    return sum(costs, Decimal(0)) if costs else None


class Conversations:
    def __init__(self, catalog: Catalog) -> None:
        self.file = QuotingFile(catalog, NAME, _SCHEMA, _FORGETTING)

    def listed(self) -> list[dict[str, object]]:
        """The latest first."""
        rows = self.file.rows(
            """
            select conversation_id, max(created_at) as last_at, sum(json_extract(message, '$.cost_usd')) as cost_usd,
                sum(json_extract(message, '$.kind') = 'question') as questions,
                max(iif(number = 0, substr(json_extract(message, '$.text'), 1, 100), '')) as title
            from messages group by 1 order by 2 desc
            """
        )
        return [row | {"last_at": datetime.fromisoformat(row["last_at"])} for row in rows]

    def get(self, conversation_id: str) -> Conversation:
        """`last` is the latest one."""
        wanted = conversation_id.strip().lower()
        wanted = next((str(row["conversation_id"]) for row in self.listed()), "") if wanted == "last" else wanted
        if not (rows := self.file.rows("select * from messages where conversation_id = ? order by number", wanted)):
            raise NotFoundError(
                f'There is no conversation "{conversation_id}". `workbench conversation list` has them.'
            )
        messages = [msgspec.json.decode(row["message"], type=Message) for row in rows]
        return Conversation(wanted, messages, {one for row in rows for one in msgspec.json.decode(row["sessions"])})

    def text_of(self, conversation_id: str, number: int) -> str:
        """Of one message, for a saved notebook."""
        query = "select json_extract(message, '$.text') as text from messages where conversation_id = ? and number = ?"
        return next((row["text"] for row in self.file.rows(query, conversation_id, number)), None) or "[Erased.]"

    def add(self, conversation: Conversation, message: Message, mark: int) -> None:
        """What the user has typed is the user's own, and stays."""
        sessions = [] if message.kind in ("question", "notice") else sorted(conversation.sessions)
        texts = (msgspec.json.encode(one).decode() for one in (message, sessions))
        key, number = conversation.conversation_id, len(conversation.messages)
        with self.file.quoting(mark) as database:
            if _count(database, key) != number:
                raise WorkbenchError("This conversation has gone on, or was deleted, somewhere else.")
            database.execute("insert into messages values (?, ?, ?, ?, ?)", [key, number, _now(), *texts])
        conversation.messages.append(message)

    def delete(self, conversation_id: str) -> None:
        key = self.get(conversation_id).conversation_id
        with self.file.changing() as database:
            database.execute("delete from messages where conversation_id = ?", [key])

    def quoting(self, sessions: list[str]) -> int:
        """How many may quote any of them."""
        query = (
            f"select distinct conversation_id from messages where {_TOUCHED.format('select value from json_each(?)')}"
        )
        return len(self.file.rows(query, msgspec.json.encode([*sessions, ANY_SESSION]).decode()))


def _count(database: sqlite3.Connection, key: str) -> int:
    return int(database.execute("select count(*) from messages where conversation_id = ?", [key]).fetchone()[0])


def _now() -> str:
    return datetime.now(UTC).isoformat()
