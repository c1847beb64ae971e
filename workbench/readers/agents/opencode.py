"""OpenCode, and Kilo under its own name: a SQLite store in two versions, and before that a JSON file per object."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from msgspec import Raw, field

from workbench.caches import fingerprint, stamp_of
from workbench.readers.blocks import Block, output_of
from workbench.readers.contract import Position, Reader, Root, Source, Variables, Walk, folder_named
from workbench.readers.conversation import Conversation
from workbench.readers.databases import DatabaseReader
from workbench.readers.records import MessageKind, MessagePart, Rows, TitleRank, region_of
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import (
    Count,
    Dollars,
    Shape,
    SmallInteger,
    decoded,
    decoded_one,
    moment,
    read_companion,
    read_document,
)
from workbench.readers.sqlite import Database

_KINDS: dict[str | None, MessageKind] = {"user": "prompt", "assistant": "reply", "compaction": "summary"}
_OPEN_SECONDS = 7 * 86400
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


def _take_session(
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


def _data_folder(agent: str, home: Path, variable: Variables) -> Path:
    return folder_named(variable("XDG_DATA_HOME"), home / ".local/share") / agent


class Store(DatabaseReader):
    signatures = (
        {"session": "id directory time_created", "message": "id session_id data", "part": "message_id data"},
        {"session_v2": "id directory time_created", "session_message": "id session_id type data"},
    )

    def __init__(self, name: str) -> None:
        self.name, self.patterns = name, (f"{name}.db", f"{name}-*.db")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        folder, chosen = _data_folder(self.name, home, variable), variable(f"{self.name.upper()}_DB")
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
        _take_session(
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


class Files(Reader):
    """Where the database has the same message, its row wins."""

    patterns = ("storage/session",)
    endings = (".json",)

    def __init__(self, agent: str) -> None:
        self.name, self._agent = f"{agent}-files", agent

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [_data_folder(self._agent, home, variable)]

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        for source in super().find(root, walk):
            path = Path(source.path)
            if path.parent.parent.name == "session":
                source.stamp += _stamp_of_messages(path.parents[2], path.stem)
                yield source

    def claims(self, path: str, records: list[dict[str, Any]]) -> bool:
        return f"{self._agent}{os.sep}storage{os.sep}session{os.sep}" in path

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        path = Path(source.path)
        storage, originals = str(path.parents[2]), cache(lambda: _original_times_beside(path))
        with rewritten(position, rows):
            session = read_document(path, Session)
            session.id, session.created = path.stem, (session.time or Times()).created
            messages = []
            for key, text in _objects(storage, "message", path.stem):
                message = decoded_one(text, Message, position)
                message.id = key
                parts = _objects(storage, "part", key) if rows.layer == "text" else []
                messages.append((message, [decoded_one(text, Part, position) for _, text in parts]))
            _take_session(rows, self._agent, session, messages, lambda made: made in originals(), revision=0)
        yield source.size


def _stamp_of_messages(storage: Path, session_id: str) -> str:
    """Files are rewritten in place while a session is open. There are too many to look at those of the others."""
    folder = storage / "message" / session_id
    if not folder.is_dir() or folder.stat().st_mtime < time.time() - _OPEN_SECONDS:
        return stamp_of(folder)
    messages = sorted(folder.iterdir())
    parts = [part for message in messages[-2:] for part in (storage / "part" / message.stem).glob("*")]
    return fingerprint(sorted(map(stamp_of, messages + parts)))


def _original_times_beside(session_file: Path) -> set[int]:
    """When each message of the project's sessions was made that is not a fork's copy."""
    times = set()
    for file in session_file.parent.glob("*.json"):
        began = (read_companion(file, Session).time or Times()).created or 0
        messages = (decoded_one(text, Message) for _, text in _objects(str(file.parents[2]), "message", file.stem))
        times |= {made for one in messages if (made := (one.time or Times()).created or 0) >= began}
    return times


def _objects(*names: str) -> list[tuple[str, bytes]]:
    """The id and text of each object in a folder. There are very many, and pathlib would take half of the time."""
    folder, objects = os.path.join(*names), []
    with suppress(FileNotFoundError):
        for name in sorted(os.listdir(folder)):
            if name.endswith(".json"):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    objects.append((name.removesuffix(".json"), file.read()))
    return objects


READERS = [Store("opencode"), Files("opencode"), Store("kilo"), Files("kilo")]
