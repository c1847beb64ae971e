"""Codex (CLI, desktop app and IDE extension): its rollouts, and the files that name its threads."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from workbench.readers.contract import Position, Root, Source
from workbench.readers.records import Layer, Rows

VERSION: int = 1
FOLDERS: tuple[str, ...] = ("sessions", "archived_sessions")
KEEPS_DAYS: int | None = None

_INDEX = "session_index.jsonl"


def default_roots(home: Path, variable: Callable[[str], str | None]) -> list[Path]:
    return [Path(variable("CODEX_HOME") or home / ".codex").expanduser()]


def find(root: Root, walk: Callable[[str, Root], Iterator[Source]]) -> Iterator[Source]:
    # A rollout is known by its name, as Codex moves and compresses it. Active beats archived; plain beats compressed.
    rollouts: dict[str, Source] = {}
    for folder in [""] if root.is_loose else FOLDERS:
        for source in sorted(walk(os.path.join(root.path, folder), root)):
            name = source.path.rpartition(os.sep)[2].removesuffix(".zst")
            if name.endswith(".jsonl") and (name.startswith("rollout-") or source.path == root.path):
                rollouts.setdefault(name, replace(source, key=f"{root.path}{os.sep}{name}"))
    yield from rollouts.values()

    yield from walk(os.path.join(root.path, _INDEX), root)
    for database in Path(root.path).glob("state_*.sqlite"):
        log_stamps = "".join(log.stamp for log in walk(f"{database}-wal", root) if log.size)
        for source in walk(str(database), root):
            yield replace(source, stamp=source.stamp + log_stamps)


def recognises(record: dict[str, object]) -> bool:
    return "type" in record and "payload" in record


def read(path: str, layer: Layer, position: Position, rows: Rows) -> Iterator[int]:
    from workbench.readers.codex.lines import part_in_name, session_in_name
    from workbench.readers.jsonl import read_lines

    if path.endswith((_INDEX, ".sqlite")):
        from workbench.readers.codex.titles import IndexParser, read_database_titles

        if layer == "text" and path.endswith(_INDEX):
            yield from read_lines(path, IndexParser(), lambda record: "thread_name" in record, position, rows)
        elif layer == "text":
            read_database_titles(Path(path), position, rows)
    elif layer == "usage":
        from workbench.readers.codex.usage import UsageParser

        parser = UsageParser(session_id=session_in_name(path), part=part_in_name(path))
        yield from read_lines(path, parser, recognises, position, rows)
    else:
        from workbench.readers.codex.text import TextParser

        yield from read_lines(path, TextParser(session_id=session_in_name(path)), recognises, position, rows)
