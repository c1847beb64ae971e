"""Amp: one JSON document per thread. Current versions keep threads on a server, and leave only stubs."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Raw, field

from workbench.readers.blocks import Block, output_of
from workbench.readers.contract import Position, Reader, Source, Variables, folder_named
from workbench.readers.conversation import Conversation
from workbench.readers.records import KINDS_OF_ROLES, Rows, TitleRank
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import Count, Shape, Time, decoded, moment, read_document
from workbench.readers.worktrees import folder_of_uri


class Run(Shape):
    status: str | None = None
    result: Any = None
    error: Any = None


class AmpBlock(Block):
    call_id: str | None = field(default=None, name="toolUseID")
    run: Run | None = None


class Usage(Shape, rename="camel"):
    model: str | None = None
    timestamp: Time = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class Meta(Shape, rename="camel"):
    sent_at: Time = None


class Message(Shape, rename="camel"):
    role: str | None = None
    message_id: int | str | None = None
    content: list[AmpBlock] | None = None
    usage: Usage | None = None
    meta: Meta | None = None


class Tokens(Shape):
    input: Count | None = None
    output: Count | None = None


class LedgerEvent(Shape, rename="camel"):
    id: int | str | None = None
    timestamp: Time = None
    model: str | None = None
    tokens: Tokens | None = None
    to_message_id: int | str | None = None


class Ledger(Shape):
    events: list[Raw] | None = None


class Tree(Shape):
    uri: str | None = None


class Environment(Shape):
    initial: "Environment | None" = None
    trees: list[Tree] | None = None


class Document(Shape, rename="camel"):
    id: str | None = None
    created: Time = None
    title: str | None = None
    env: Environment | None = None
    messages: list[Raw] | None = None
    usage_ledger: Ledger | None = None


class Amp(Reader):
    name = "amp"
    patterns = ("threads",)
    endings = (".json",)

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        usual = home / ".local/share"
        return [folder / "amp" for folder in dict.fromkeys([folder_named(variable("XDG_DATA_HOME"), usual), usual])]

    def recognises(self, record: dict[str, Any]) -> bool:
        return "messages" in record and str(record.get("id")).startswith("T-")

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        with rewritten(position, rows):
            document = read_document(source.path, Document)
            if document.messages or document.usage_ledger:
                trees = (document.env and document.env.initial and document.env.initial.trees) or [Tree()]
                session_id = f"amp:{document.id or Path(source.path).stem}"
                talk = Conversation.begin(
                    rows, session_id, cwd=folder_of_uri(trees[0].uri), started_at=moment(document.created)
                )
                talk.name(document.title, TitleRank.GENERATED)
                _take_messages(talk, document, position)
        yield source.size


def _take_messages(talk: Conversation, document: Document, position: Position) -> None:
    """An older thread has a ledger too. It repeats the messages' usage, so it only fills in what they lack."""
    events = list(decoded((document.usage_ledger or Ledger()).events or [], LedgerEvent, position))
    unclaimed = {event.to_message_id: event for _, event in events if event.to_message_id is not None}
    at, is_logged = talk.thread.started_at, False
    for number, message in decoded(document.messages or [], Message, position):
        event = unclaimed.pop(message.message_id, None) if message.usage and message.message_id is not None else None
        usage = message.usage or Usage()
        own_time = moment(usage.timestamp or (event or LedgerEvent()).timestamp or (message.meta or Meta()).sent_at)
        at, model = own_time or at, usage.model or (event.model if event else None)
        key = f"{talk.session_id}:{number if message.message_id is None else message.message_id}"
        if message.usage:
            is_logged = True
            _bill(talk, key, number, at, model, usage)
        content: list[Block] = [block for block in message.content or [] if block.type != "tool_result"]
        kind = KINDS_OF_ROLES.get(message.role, "injected")
        talk.say(key, number, at, kind, content, model=model, request_id=key if message.usage else None)
        for block in message.content or [] if talk.wants_text else []:
            if block.call_id and (run := block.run) and run.status not in ("in-progress", "queued", "blocked-on-user"):
                talk.answer(block.call_id, None, output_of(run.result or run.error), run.status != "done")
    for number, event in events:
        if event.tokens and (event.to_message_id in unclaimed or (event.to_message_id is None and not is_logged)):
            usage = Usage(input_tokens=event.tokens.input, output_tokens=event.tokens.output)
            _bill(
                talk,
                f"{talk.session_id}:ledger:{event.id or number}",
                number,
                moment(event.timestamp) or at,
                event.model,
                usage,
            )


def _bill(talk: Conversation, key: str, number: int, at: datetime | None, model: str | None, usage: Usage) -> None:
    fresh, written = usage.input_tokens or 0, usage.cache_creation_input_tokens or 0
    if model and model.startswith(("gpt-", "o1", "o3", "o4")):
        fresh, written = fresh + written, 0  # Amp files OpenAI's uncached prompt as a cache write.
    talk.bill(key, number, at, model, (fresh, usage.output_tokens, usage.cache_read_input_tokens, written))


READERS = [Amp()]
