"""A session, its messages and their parts, which are alike in the database and in the files."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from msgspec import Raw, field

from workbench.readers.blocks import Block, output_of
from workbench.readers.contract import Variables, folder_named
from workbench.readers.conversation import Conversation
from workbench.readers.records import MessageKind, MessagePart, Rows, TitleRank, region_of
from workbench.readers.shapes import (
    Count,
    Dollars,
    Shape,
    SmallInteger,
    moment,
)

_KINDS: dict[str | None, MessageKind] = {"user": "prompt", "assistant": "reply", "compaction": "summary"}
_DEFAULT_TITLES = ("New session - ", "Child session - ")


class Times(Shape):
    created: SmallInteger | None = None
    completed: SmallInteger | None = None
    end: SmallInteger | None = None


class Session(Shape):
    id: str | None = None
    parent: str | None = field(default=None, name="parentID")
    fork_of: str | None = None
    directory: str | None = None
    title: str | None = None
    version: str | None = None
    created: SmallInteger | None = None
    time: Times | None = None
    changes: str | None = None


class Cache(Shape):
    read: Count | None = None
    write: Count | None = None


class Tokens(Shape):
    total: Count | None = None
    input: Count | None = None
    output: Count | None = None
    reasoning: Count | None = None
    cache: Cache | None = None

    def counts(self) -> tuple[int, int, int, int]:
        """Reasoning is apart from the output, unless the total shows that it is within."""
        cache, fresh, output = self.cache or Cache(), self.input or 0, self.output or 0
        read, written = cache.read or 0, cache.write or 0
        is_within = self.total == fresh + output + read + written
        return fresh, output if is_within else output + (self.reasoning or 0), read, written


class Metadata(Shape, rename="camel"):
    exit: SmallInteger | None = None
    session_id: str | None = None


class State(Shape):
    status: str | None = None
    input: Raw = Raw()
    output: str | None = None
    content: Any = None
    error: Any = None
    metadata: Metadata | None = None
    time: Times | None = None


class Part(Shape):
    type: str | None = None
    text: str | None = None
    synthetic: bool | None = None
    mime: str | None = None
    tool: str | None = None
    call_id: str | None = field(default=None, name="callID")
    state: State | None = None
    id: str | None = None  # These three are in version 2.
    name: str | None = None
    time: Times | None = None


class Model(Shape):
    id: str | None = None
    provider: str | None = field(default=None, name="providerID")


class Message(Shape):
    id: str | None = None
    role: str | None = None
    time: Times | None = None
    model_id: str | None = field(default=None, name="modelID")
    provider: str | None = field(default=None, name="providerID")
    cost: Dollars | None = None
    tokens: Tokens | None = None
    model: Model | None = None  # These three are in version 2.
    text: str | None = None
    content: list[Part] | None = None


def take_session(
    rows: Rows,
    agent: str,
    session: Session,
    messages: Iterable[tuple[Message, list[Part]]],
    has_original: Callable[[int], bool],
    revision: int,
) -> None:
    talk = Conversation.begin(
        rows, f"{agent}:{session.id}", cwd=session.directory, agent_version=session.version,
        started_at=moment(session.created), parent_session_id=session.parent and f"{agent}:{session.parent}",
        forked_from_session_id=session.fork_of and f"{agent}:{session.fork_of}",
    )  # fmt: skip
    talk.name(None if (session.title or "").startswith(_DEFAULT_TITLES) else session.title, TitleRank.GENERATED)
    for number, (message, parts) in enumerate(messages, 1):
        # The same under both names, as a copy of Kilo's store elsewhere is taken for OpenCode's.
        key, times, named = f"opencode:{message.id}", message.time or Times(), message.model or Model()
        at, model = moment(times.created), message.model_id or named.id
        counts = message.tokens.counts() if message.tokens else (0, 0, 0, 0)
        provider = message.provider or named.provider
        is_in_claude = provider == "claude-agent"  # Claude Code logs these itself.
        if message.tokens and any(counts) and not is_in_claude:
            # A fork copies each message under a new id, with its times and counts.
            likeness = f"opencode:{times.created}:{times.completed}:{model}:{counts}" if times.created else None
            talk.bill(
                key, number, at, model, counts, reasoning_tokens=message.tokens.reasoning, region=region_of(provider),
                reported_cost_usd=message.cost, line_fingerprint=likeness, revision=revision,
            )  # fmt: skip
        if not talk.wants_text or (
            times.created and times.created < (session.created or 0) and has_original(times.created)
        ):
            continue
        kind, texts = _KINDS.get(message.role, "injected"), [part for part in parts if part.type == "text"]
        if kind == "prompt" and texts and all(part.synthetic for part in texts):
            kind = "injected"
        said = talk.say(
            key, number, at, kind, [Block(text=message.text), *(_block(part, kind) for part in parts)],
            model=model if kind == "reply" else None, request_id=key if any(counts) and not is_in_claude else None,
            is_unlogged=not any(counts), revision=revision,
        )  # fmt: skip
        for index, part in enumerate(parts):
            if part.state:
                _take_call(talk, agent, said, part.call_id or part.id or str(index), part, part.state)


def _block(part: Part, kind: MessageKind) -> Block:
    if part.type == "file":
        return Block("image" if (part.mime or "").startswith("image/") else "document")
    if part.type == "reasoning":
        return Block(thinking=part.text)
    return Block(text=None if part.type != "text" or (part.synthetic and kind == "prompt") else part.text)


def _take_call(talk: Conversation, agent: str, reply: MessagePart, call_id: str, part: Part, state: State) -> None:
    talk.call(reply, call_id, name := part.tool or part.name, state.input)
    if state.status in ("completed", "error"):
        details, times = state.metadata or Metadata(), state.time or part.time or Times()
        failure = state.error.get("message") if isinstance(state.error, dict) else state.error
        talk.answer(
            call_id, moment(times.end or times.completed), state.output or output_of(state.content or failure),
            state.status == "error" or bool(details.exit) or name == "invalid",
            exit_code=details.exit, child_session_id=details.session_id and f"{agent}:{details.session_id}",
        )  # fmt: skip


def data_folder(agent: str, home: Path, variable: Variables) -> Path:
    return folder_named(variable("XDG_DATA_HOME"), home / ".local/share") / agent
