"""golemcore-bot: a protobuf file per session, and the usage of its model calls apart from those."""

import os
import struct
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Raw

from workbench.readers.contract import Position, Reader, Source, Variables, folder_named
from workbench.readers.conversation import Conversation, ConversationParser
from workbench.readers.jsonl import read_lines
from workbench.readers.records import KINDS_OF_ROLES, Rows
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import Count, Shape, Time, decoded, moment, read_document

Fields = dict[int, list[Any]]


class Call(Shape, rename="camel"):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    timestamp: Time = None
    session_id: str | None = None
    model: str | None = None
    calls: list[Raw] | None = None


class UsageParser(ConversationParser):
    shape = Call
    file: str = ""

    def feed(self, lines: Iterable[tuple[int, Call]], rows: Rows) -> None:
        for number, call in lines:
            talk, at = self.conversation(rows, f"golemcore:{call.session_id or 'no-session'}"), moment(call.timestamp)
            talk.describe(started_at=at)
            key = f"golemcore:{self.file}:{number}:{call.timestamp}"
            talk.bill(key, number, at, call.model, (call.input_tokens, call.output_tokens, 0, 0))


class Golemcore(Reader):
    name = "golemcore"
    patterns = ("sessions", "usage")
    endings = (".pb", ".jsonl", ".json")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [folder_named(variable("STORAGE_PATH"), home / ".golemcore/workspace")]

    def matches(self, folder: str) -> list[str]:
        """Other programs set STORAGE_PATH too, and may well have a folder named `sessions` or `usage`."""
        is_workspace = ".golemcore" in folder or all(
            os.path.isdir(os.path.join(folder, name)) for name in self.patterns
        )
        return super().matches(folder) if is_workspace or os.path.isdir(os.path.join(folder, "preferences")) else []

    def claims(self, path: str, records: list[dict[str, Any]]) -> bool:
        return super().claims(path, records) or (path.endswith(".pb") and "sessions" in Path(path).parts)

    def recognises(self, record: dict[str, Any]) -> bool:
        return "inputTokens" in record and "providerId" in record

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        path = Path(source.path)
        parser = UsageParser(file=f"{path.parent.name}/{path.stem}")
        if path.suffix == ".pb":
            with rewritten(position, rows):
                try:
                    _take_session(path, rows)
                except (IndexError, TypeError, struct.error, RecursionError):
                    raise ValueError("not a whole session; it is read again when it changes") from None
        elif rows.layer == "text" or "sessions" in path.parts[-3:-1]:
            return
        elif path.suffix == ".jsonl":
            yield from read_lines(source.path, parser, self.recognises, position, rows)
        else:
            with rewritten(position, rows):
                document = read_document(path, Call, "calls")
                parser.feed(
                    [(1, document)] if document.calls is None else decoded(document.calls, Call, position), rows
                )
                parser.finish(rows)
        yield source.size


def _take_session(path: Path, rows: Rows) -> None:
    """The numbers are those of `golemcore.sessions.v1.AgentSessionRecord` and its `Message` and `ToolCall`."""
    if not (session := _fields(memoryview(path.read_bytes()))):
        return
    below = path.with_suffix("").as_posix().rpartition("/sessions/")[2] if "sessions" in path.parts else path.stem
    session_id = f"golemcore:{_text(session, 1) or below.replace('/', ':')}"
    talk = Conversation.begin(rows, session_id, started_at=_time(session, 7))
    for number, message in enumerate(map(_fields, session.get(4, []) if talk.wants_text else []), 1):
        at, role, metadata = _time(message, 11), _text(message, 2), _mapping(message.get(10, []))
        text = _text(message, 3) or _text(message, 13)
        if role == "tool" and talk.answer(_text(message, 8), at, text, None):
            continue
        kind = (
            "injected" if metadata.get("message.internal") and role == "user" else KINDS_OF_ROLES.get(role, "injected")
        )
        model = metadata.get("model") if kind == "reply" else None
        key = f"{session_id}:{_text(message, 1) or (f'{role}:{at.isoformat()}' if at else number)}"
        said = talk.say(key, number, at, kind, text, model=model if isinstance(model, str) else None)
        for index, call in enumerate(map(_fields, message.get(7, []))):
            talk.call(said, _text(call, 1) or str(index), _text(call, 2), _mapping(call.get(3, [])))


def _fields(data: memoryview) -> Fields:
    """The values of a protobuf message by field number: integers, or the bytes of anything else."""
    fields: Fields = {}
    at, end = 0, len(data)
    while at < end:
        tag, at = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
        value: Any
        if tag & 7 in (0, 2):
            value, at = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
        else:
            value = (0, 8, 0, 0, 0, 4)[tag & 7]
        if tag & 7:
            value, at = data[at : at + value], at + value
        if at > end or tag < 8:
            raise IndexError
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (data[at + index] & 127) << 7 * index
        if data[at + index] < 128:
            return value, at + index + 1
    raise IndexError


def _text(fields: Fields, number: int) -> str | None:
    return str(fields[number][-1], "utf-8", "replace") if number in fields else None


def _time(fields: Fields, number: int) -> datetime | None:
    stamp = _fields(fields[number][-1]) if number in fields else {}
    return moment(stamp.get(1, [0])[-1] * 10**6 + stamp.get(2, [0])[-1] // 1000)


def _mapping(entries: list[memoryview]) -> dict[str, object]:
    return {_text(entry, 1) or "": _value(entry[2][-1]) if 2 in entry else None for entry in map(_fields, entries)}


def _value(data: memoryview) -> object:
    """A `JsonValue`."""
    match _fields(data):
        case {1: [*_, truth]}:
            return bool(truth)
        case {2: [*_, number]}:
            return number - (number >> 63 << 64)
        case {3: [*_, double]}:
            return struct.unpack("<d", double)[0]
        case {4: [*_, text]}:
            return str(text, "utf-8", "replace")
        case {5: [*_, mapping]}:
            return _mapping(_fields(mapping).get(1, []))
        case {6: [*_, items]}:
            return list(map(_value, _fields(items).get(1, [])))
    return None


READERS = [Golemcore()]
