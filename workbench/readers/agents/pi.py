"""Pi: a header, then a tree of entries. Every branch was paid for, and a fork copies entries as they are."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec import field

from workbench.readers.blocks import Block, blocks_of
from workbench.readers.contract import Position, Reader, Source, Variables, folder_named
from workbench.readers.conversation import Conversation, ConversationParser
from workbench.readers.jsonl import read_lines
from workbench.readers.records import MessageKind, Rows, TitleRank, region_of
from workbench.readers.shapes import Count, Dollars, Instant, Shape, revision_at

# Entries from before had no ids. Pi gives them new ones when it opens their file, so there an id is no key.
_IDS_BEGAN = datetime(2026, 1, 1, tzinfo=UTC)
_SETTINGS = ("model_change", "thinking_level_change", "custom", "label")


class Cost(Shape):
    total: Dollars | None = None


class Usage(Shape, rename="camel"):
    input: Count | None = None
    output: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    cache_write_1h: Count | None = field(default=None, name="cacheWrite1h")
    reasoning: Count | None = None
    cost: Cost | None = None

    def counts(self) -> tuple[int, int, int, int]:
        return self.input or 0, self.output or 0, self.cache_read or 0, self.cache_write or 0


class Message(Shape, rename="camel"):
    role: str | None = None
    content: list[Block] | str | None = None
    model: str | None = None
    provider: str | None = None
    usage: Usage | None = None
    error_message: str | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    command: str | None = None
    output: str | None = None


class Entry(Shape, rename="camel"):
    type: str | None = None
    id: str | None = None
    timestamp: Instant | None = None
    message: Message | None = None
    content: list[Block] | str | None = None
    summary: str | None = None
    usage: Usage | None = None  # Of a call that is no reply, such as the one that wrote a summary.
    model: str | None = None
    model_id: str | None = None
    name: str | None = None
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None


class Parser(ConversationParser):
    shape = Entry
    session_id: str = ""
    model: str | None = None

    def feed(self, lines: Iterable[tuple[int, Entry]], rows: Rows) -> None:
        for number, entry in lines:
            if entry.type == "session" and entry.id and not self.memories:
                self.session_id = f"pi:{entry.id}"
            talk = self.conversation(rows, self.session_id)
            if not talk.thread.started_at:
                origin = entry.parent_session or entry.branched_from
                talk.describe(
                    started_at=entry.timestamp,
                    cwd=entry.cwd,
                    forked_from_session_id=origin and _session_in_name(origin),
                )
            self.model = entry.model_id or (entry.message and entry.message.model) or self.model
            if entry.usage:
                _bill(talk, number, entry, entry.model or self.model, entry.usage)
            if entry.message:
                _take_message(talk, number, entry, entry.message)
            elif entry.summary or entry.content:
                kind: MessageKind = "summary" if entry.summary else "injected"
                talk.say(_key(talk, number, entry, kind), number, entry.timestamp, kind, entry.summary or entry.content)
            elif entry.type == "session_info":
                talk.name(entry.name, TitleRank.CHOSEN, number)
            elif entry.type != "session" and entry.type not in _SETTINGS and not entry.usage:
                self.unknown_records += 1


def _bill(talk: Conversation, number: int, entry: Entry, model: str | None, usage: Usage) -> str:
    key = _key(talk, number, entry, "-".join(map(str, usage.counts())))
    if any(usage.counts()):
        talk.bill(
            key, number, entry.timestamp, model, usage.counts(), cache_write_1h_tokens=usage.cache_write_1h or 0,
            reasoning_tokens=usage.reasoning, reported_cost_usd=usage.cost.total if usage.cost else None,
            region=region_of(entry.message.provider if entry.message else None),
        )  # fmt: skip
    return key


def _take_message(talk: Conversation, number: int, entry: Entry, message: Message) -> None:
    at = entry.timestamp
    if message.role == "assistant":
        usage = message.usage or Usage()
        counts, key = usage.counts(), _bill(talk, number, entry, message.model, usage)
        if message.content or any(counts):
            details = {"request_id": key} if any(counts) else {"is_unlogged": True}  # It was cut off.
            talk.say(key, number, at, "reply", message.content, model=message.model, **details)
        elif message.error_message:
            talk.say(key, number, at, "error", message.error_message)
    elif not talk.wants_text:
        return
    elif message.role == "toolResult":
        output = "\n".join(
            block.text or f"[{block.type}]" * (block.type != "text") for block in blocks_of(message.content)
        )
        talk.answer(message.tool_call_id, at, output, message.is_error)
    elif message.role == "bashExecution":
        talk.say(
            _key(talk, number, entry, "shell"), number, at, "shell", f"$ {message.command}\n{message.output or ''}"
        )
    else:
        key = _key(talk, number, entry, message.role or "")
        talk.say(key, number, at, "prompt" if message.role == "user" else "injected", message.content)


def _key(talk: Conversation, number: int, entry: Entry, detail: str) -> str:
    """An id has only eight hex digits, so it is not a key alone."""
    if not entry.timestamp:
        return f"{talk.session_id}:{number}"
    return f"pi:{entry.id or '' if entry.timestamp >= _IDS_BEGAN else ''}:{revision_at(entry.timestamp)}:{detail}"


def _session_in_name(path: str) -> str:
    return f"pi:{PureWindowsPath(path).stem.rpartition('_')[2]}"


class Pi(Reader):
    name = "pi"
    version = 2
    patterns = ("sessions", "*.jsonl", "--*--")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        agent = folder_named(variable("PI_CODING_AGENT_DIR"), home / ".pi/agent")
        return list(dict.fromkeys([agent, folder_named(variable("PI_CODING_AGENT_SESSION_DIR"), agent)]))

    def recognises(self, record: dict[str, Any]) -> bool:
        kind = record.get("type")
        return "timestamp" in record and (
            (kind == "session" and "cwd" in record) or (kind == "message" and kind in record)
        )

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        return read_lines(
            source.path, Parser(session_id=_session_in_name(source.path)), self.recognises, position, rows
        )


READERS = [Pi()]
