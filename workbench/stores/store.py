"""A kind of store that SQL files map onto our tables. Its sessions, if it has any, feed the archive."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from workbench.readers.blocks import KNOWN_BLOCKS, Block, FunctionCall, blocks_of
from workbench.readers.contract import Position
from workbench.readers.conversation import Conversation
from workbench.readers.databases import DatabaseReader
from workbench.readers.records import MessageKind, MessagePart, Rows, TitleRank
from workbench.readers.shapes import (
    Dollars,
    RunningCount,
    SearchCount,
    Shape,
    SmallInteger,
    Time,
    decoded_one,
    moment,
    revision_at,
)
from workbench.readers.sqlite import Database
from workbench.sqltext import query_file


class Session(Shape):
    """A row of `sessions.sql`. The other files take its fields as parameters."""

    key: str | None = None  # The store's own id for it.
    scope: str | None = None  # Whatever else those files need to find or name its rows.
    session_id: str | None = None
    parent_session_id: str | None = None
    forked_from_session_id: str | None = None
    cwd: str | None = None
    branch: str | None = None
    agent_version: str | None = None
    started_at: Time = None
    is_guess: bool | None = None
    chosen_title: str | None = None
    title: str | None = None
    model: str | None = None
    revision: SmallInteger | None = None
    changes: str | None = None  # Differs once any of its rows has changed.


class Usage(Shape):
    """A row of `requests.sql`."""

    request_id: str | None = None
    line: SmallInteger | None = None
    at: Time = None
    model: str | None = None
    input_tokens: RunningCount | None = None
    output_tokens: RunningCount | None = None
    cache_read_tokens: RunningCount | None = None
    cache_write_tokens: RunningCount | None = None
    cache_write_1h_tokens: RunningCount | None = None
    reasoning_tokens: RunningCount | None = None
    web_searches: SearchCount | None = None
    tier: str | None = None
    region: str | None = None
    reported_cost_usd: Dollars | None = None
    is_aggregate: bool | None = None
    request_count: RunningCount | None = None
    has_provider_id: bool | None = None
    revision: SmallInteger | None = None  # For a total, this only decides between readings as of the same time.
    copy_rank: int | None = None


class Message(Shape):
    """A row of `messages.sql`. One with a `tool_call_id` is that call's result."""

    part_id: str | None = None
    message_id: str | None = None
    line: SmallInteger | None = None
    at: Time = None
    kind: MessageKind = "injected"
    text: str | None = None
    has_blocks: bool | None = None  # The text may be a JSON list of content blocks.
    thinking: str | None = None
    model: str | None = None
    request_id: str | None = None
    is_unlogged: bool | None = None
    omitted_characters: SmallInteger | None = None
    copy_rank: int | None = None
    tool_calls: str | None = None
    tool_call_id: str | None = None
    is_compacted: bool | None = None


class Call(Shape):
    """A row of `calls.sql`, where a store keeps them in a table of their own."""

    line: SmallInteger | None = None
    call_id: str | None = None
    name: str | None = None
    input: str | None = None
    has_ended: bool | None = None
    finished_at: Time = None
    output: str | None = None
    omitted_characters: SmallInteger | None = None
    is_error: bool | None = None
    child_session_id: str | None = None


class Lists(Shape):
    blocks: list[Block] | None = None
    calls: list[FunctionCall] | None = None


class Store(DatabaseReader):
    has_calls = False
    logs_usage = False

    def query(self, database: Database, name: str) -> str | None:
        return database.fitted(query_file(f"stores/{self.name}/{name}"))

    def distinct(self, messages: list[Message]) -> Iterable[Message]:
        """Leave out the rows that only repeat others."""
        return messages

    def sessions(self, database: Database, position: Position) -> Iterable[tuple[str, Any]]:
        query = self.query(database, "sessions")
        found = database.records(query, Session, position) if query else []
        return ((f"{session.scope}:{session.key}", session) for session in found if session.session_id)

    def read_session(self, database: Database, session: Session, position: Position, rows: Rows) -> None:
        def select(name: str, shape: type[Any]) -> list[Any]:
            query = self.query(database, name)
            return database.records(query, shape, position, **asdict(session)) if query else []

        talk = Conversation.begin(
            rows, str(session.session_id), parent_session_id=session.parent_session_id, cwd=session.cwd,
            forked_from_session_id=session.forked_from_session_id, branch=session.branch,
            agent_version=session.agent_version, started_at=moment(session.started_at),
        )  # fmt: skip
        talk.thread.is_guess = bool(session.is_guess)
        if not talk.wants_text:
            for usage in select("requests", Usage):
                _bill(talk, usage)
            return
        talk.name(session.chosen_title, TitleRank.CHOSEN)
        talk.name(session.title, TitleRank.GENERATED)
        parts = {message.line: _say(talk, message) for message in self.distinct(select("messages", Message))}
        for call in select("calls", Call) if self.has_calls else []:
            if reply := parts.get(call.line):
                talk.call(reply, call_id := str(call.call_id), call.name, call.input)
                if call.has_ended:
                    talk.answer(
                        call_id, moment(call.finished_at), call.output, call.is_error,
                        child_session_id=call.child_session_id, omitted_characters=call.omitted_characters,
                    )  # fmt: skip


def _bill(talk: Conversation, usage: Usage) -> None:
    at, is_aggregate = moment(usage.at) or talk.thread.started_at, bool(usage.is_aggregate)
    counts = usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens
    talk.bill(
        str(usage.request_id), usage.line or 0, at, usage.model, counts,
        cache_write_1h_tokens=usage.cache_write_1h_tokens or 0, reasoning_tokens=usage.reasoning_tokens or None,
        web_searches=usage.web_searches or 0, tier=usage.tier, region=usage.region,
        reported_cost_usd=usage.reported_cost_usd, has_provider_id=bool(usage.has_provider_id),
        is_aggregate=is_aggregate, request_count=usage.request_count or None if is_aggregate else 1,
        revision=(revision_at(at) * 1000 if is_aggregate else 0) + (usage.revision or 0),
        copy_rank=usage.copy_rank or 0,
    )  # fmt: skip


def _say(talk: Conversation, message: Message) -> MessagePart | None:
    at, text = moment(message.at), message.text
    blocks = decoded_one(f'{{"blocks":{text}}}', Lists).blocks if message.has_blocks and text else None
    if not blocks or not all(block.type in KNOWN_BLOCKS for block in blocks):
        blocks = blocks_of(text)  # Someone typed a JSON list.
    if message.tool_call_id:
        output = "\n".join(block.text or "" for block in blocks)
        if talk.answer(message.tool_call_id, at, output, None, omitted_characters=message.omitted_characters):
            return None
    if message.tool_calls:
        blocks += [call.block() for call in decoded_one(f'{{"calls":{message.tool_calls}}}', Lists).calls or []]
    part = talk.say(
        str(message.part_id), message.line or 0, at, message.kind, blocks, thinking=message.thinking,
        model=message.model or None if message.kind == "reply" else None, request_id=message.request_id,
        is_unlogged=message.is_unlogged, omitted_characters=message.omitted_characters,
        copy_rank=message.copy_rank or 0,
    )  # fmt: skip
    part.message_id = message.message_id or part.part_id
    return part
