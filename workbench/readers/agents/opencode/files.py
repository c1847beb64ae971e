"""A JSON file for each session, message and part. There are so many that pathlib would take most of the time."""

import os
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from workbench.caches import fingerprint, stamp_of
from workbench.readers.agents.opencode.sessions import Message, Part, Session, Times, data_folder, take_session
from workbench.readers.contract import Position, Reader, Root, Source, Variables, Walk
from workbench.readers.records import Rows
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import (
    decoded,
    decoded_one,
    read_companion,
    read_document,
)

_OPEN_SECONDS = 7 * 86400
_READ_BYTES = 2**16
_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Files(Reader):
    """Where the database has the same message, its row wins."""

    patterns = ("storage/session",)
    endings = (".json",)

    def __init__(self, agent: str) -> None:
        self.name, self._agent = f"{agent}-files", agent

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [data_folder(self._agent, home, variable)]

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
            messages, size = [], source.size
            for key, file in _files(storage, "message", path.stem):
                message = decoded_one(_content(file), Message, position)
                message.id = key
                parts = [_content(part) for _, part in _files(storage, "part", key)] if rows.layer == "text" else []
                messages.append((message, [part for _, part in decoded(parts, Part, position)] if parts else []))
                size += sum(map(len, parts))
            take_session(rows, self._agent, session, messages, lambda made: made in originals(), revision=0)
        yield size


def _stamp_of_messages(storage: Path, session_id: str) -> str:
    """Files are rewritten in place while a session is open. There are too many to look at those of the others."""
    folder = storage / "message" / session_id
    if not folder.is_dir() or folder.stat().st_mtime < time.time() - _OPEN_SECONDS:
        return stamp_of(folder)
    messages = _files(str(storage), "message", session_id)
    parts = [part for key, _ in messages[-2:] for part in _files(str(storage), "part", key)]
    return fingerprint([stamp_of(file) for _, file in messages + parts])


def _original_times_beside(session_file: Path) -> set[int]:
    """When each message of the project's sessions was made that is not a fork's copy."""
    times = set()
    for file in session_file.parent.glob("*.json"):
        began = (read_companion(file, Session).time or Times()).created or 0
        files = _files(str(file.parents[2]), "message", file.stem)
        messages = (decoded_one(_content(one), Message) for _, one in files)
        times |= {made for one in messages if (made := (one.time or Times()).created or 0) >= began}
    return times


def _files(*names: str) -> list[tuple[str, str]]:
    """The id and path of each object in a folder."""
    folder = os.sep.join([*names, ""])
    try:
        listed = sorted(os.listdir(folder))
    except FileNotFoundError:
        return []
    return [(name.removesuffix(".json"), folder + name) for name in listed if name.endswith(".json")]


def _content(path: str) -> bytes:
    """With half of the system calls that `open` makes. A file that the agent has just deleted is empty."""
    try:
        descriptor = os.open(path, _READ_ONLY)
    except FileNotFoundError:
        return b""
    try:
        pieces = []
        while piece := os.read(descriptor, _READ_BYTES):
            pieces.append(piece)
        return b"".join(pieces)
    finally:
        os.close(descriptor)
