"""Build one session's records. A reader tells all that happened, and only what the layer needs is kept."""

from copy import copy
from datetime import datetime
from typing import Any

from msgspec import Struct

from workbench.readers.blocks import CALL_BLOCKS, Block, blocks_of, json_text, output_of
from workbench.readers.edits import intended_changes
from workbench.readers.jsonl import LineParser
from workbench.readers.openings import offer_title
from workbench.readers.records import Call, Edit, MessageKind, MessagePart, Request, Result, Rows, Thread, Title
from workbench.readers.worktrees import repository_of


class Memory(Struct):
    """What is carried from one line of a session to the next."""

    thread: Thread
    archived_thread: Thread | None = None
    title_ranks: dict[str, int] = {}
    open_calls: dict[str, str] = {}


class Conversation:
    def __init__(self, rows: Rows, memory: Memory) -> None:
        self.rows, self.thread, self._memory = rows, memory.thread, memory
        self.session_id = memory.thread.session_id
        self.wants_text = rows.layer == "text"

    @classmethod
    def begin(cls, rows: Rows, session_id: str, **facts: Any) -> "Conversation":
        """Start on a session that is read whole. `facts` are fields of `Thread`."""
        conversation = cls(rows, Memory(Thread(session_id)))
        conversation.describe(**facts)
        if not conversation.wants_text:
            rows.threads.append(conversation.thread)
        return conversation

    def describe(self, **facts: Any) -> None:
        """Fill in the fields of `Thread` that are still unknown."""
        for name, value in facts.items():
            if value and getattr(self.thread, name) is None:
                setattr(self.thread, name, value)
                if name == "cwd" and not self.wants_text:
                    self.thread.repository = repository_of(value)

    def name(self, title: str | None, rank: int, line: int = 0) -> None:
        """Of equally ranked titles, the one on the later line counts or, on line 0, the one read later."""
        if title and self.wants_text:
            self.rows.titles.append(Title(self.session_id, rank, line, title))

    def bill(
        self,
        request_id: str,
        line: int,
        at: datetime | None,
        model: str | None,
        tokens: tuple[int | None, int | None, int | None, int | None],
        *,
        includes_cache: bool = False,
        **details: Any,
    ) -> Request:
        """`tokens` are input, output, cache reads and cache writes. `details` are further fields of `Request`."""
        fresh, output, read, written = (count or 0 for count in tokens)
        fresh = max(fresh - read - written, 0) if includes_cache else fresh
        request = Request(request_id, self.session_id, line, at, model or None, fresh, output, read, written, **details)
        request.branch = request.branch or self.thread.branch
        if not self.wants_text:
            self.rows.requests.append(request)
        return request

    def say(
        self,
        message_id: str,
        line: int,
        at: datetime | None,
        kind: MessageKind,
        content: list[Block] | str | None,
        **details: Any,
    ) -> MessagePart:
        """Add a message, with the calls and results among its blocks. `details` are fields of `MessagePart`."""
        if kind == "prompt" and self.thread.parent_session_id:
            kind = "delegation"
        part = MessagePart(message_id, message_id, self.session_id, line, at, kind, None, **details)
        if not self.wants_text:
            return part
        texts, thoughts = list[str](), [part.thinking] if part.thinking else []
        for index, block in enumerate(blocks_of(content)):
            if block.type in CALL_BLOCKS:
                self.call(part, block.id or str(index), block.name, block.input or block.arguments)
            elif block.type == "tool_result":
                output = output_of(block.content)
                if not self.answer(block.tool_use_id, at, output, bool(block.is_error)):
                    part.kind = kind if texts or kind == "reply" else "result"
                    texts.append(output)
            elif block.thinking:
                thoughts.append(block.thinking)
            elif block.type in ("image", "image_url", "document"):
                texts.append(f"[{block.type.removesuffix('_url')}]")
            elif block.text and not block.text.isspace():
                texts.append(block.text)
        part.text, part.thinking = "\n\n".join(texts) or None, "\n\n".join(thoughts) or None
        if part.text or part.omitted_characters or kind == "reply":
            self.rows.parts.append(part)
            offer_title(part, self._memory.title_ranks, self.rows)
        return part

    def call(self, reply: MessagePart, call_id: str, name: str | None, arguments: object) -> None:
        if not self.wants_text:
            return
        tool_call_id = self._memory.open_calls[call_id] = f"{reply.part_id}:{call_id}"
        text = json_text(arguments)
        self.rows.calls.append(Call(tool_call_id, reply.part_id, self.session_id, reply.line, name, text))
        for change in intended_changes(name, text, self.thread.cwd):
            self.rows.edits.append(Edit(tool_call_id, self.session_id, reply.created_at, *change, is_confirmed=False))

    def answer(
        self, call_id: str | None, at: datetime | None, output: str | None, is_error: bool | None, **details: Any
    ) -> bool:
        """End an open call, or with no id the oldest one, and say whether there was one."""
        calls = self._memory.open_calls
        if tool_call_id := calls.pop(call_id or next(iter(calls), ""), None):
            self.rows.results.append(Result(tool_call_id, self.session_id, at, output, is_error, **details))
        return bool(tool_call_id)


class ConversationParser(LineParser):
    """A parser of JSON Lines that tells its sessions through `Conversation`."""

    memories: dict[str, Memory] = {}

    def conversation(self, rows: Rows, session_id: str) -> Conversation:
        if session_id not in self.memories:
            self.memories[session_id] = Memory(Thread(session_id))
        return Conversation(rows, self.memories[session_id])

    def resume(self) -> None:
        for memory in self.memories.values():
            memory.archived_thread = copy(memory.thread)

    def finish(self, rows: Rows) -> None:
        if rows.layer == "usage":
            rows.threads += [one.thread for one in self.memories.values() if one.thread != one.archived_thread]
