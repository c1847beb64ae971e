"""Claude Code: `projects/**/*.jsonl`, from version 1.0 on."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from workbench.readers.contract import Position, Root, Source
from workbench.readers.records import Layer, Rows

VERSION: int = 1
FOLDERS: tuple[str, ...] = ("projects",)
KEEPS_DAYS: int | None = 30

_WORKFLOW_JOURNAL = f"{os.sep}journal.jsonl"


def default_roots(home: Path, variable: Callable[[str], str | None]) -> list[Path]:
    if chosen := variable("CLAUDE_CONFIG_DIR"):
        folders = [chosen] if os.path.isdir(chosen) else chosen.split(",")
        return [Path(folder.strip()).expanduser() for folder in folders if folder.strip()]
    return [home / ".claude", Path(variable("XDG_CONFIG_HOME") or home / ".config") / "claude"]


def find(root: Root, walk: Callable[[str, Root], Iterator[Source]]) -> Iterator[Source]:
    projects = os.path.join(root.path, *FOLDERS)
    for source in walk(root.path if root.is_loose else projects, root):
        if source.path.endswith((".jsonl", ".meta.json")) and not source.path.endswith(_WORKFLOW_JOURNAL):
            yield source


def recognises(record: dict[str, object]) -> bool:
    return "type" in record and ("sessionId" in record or "leafUuid" in record)


def read(path: str, layer: Layer, position: Position, rows: Rows) -> Iterator[int]:
    from workbench.readers.jsonl import read_lines

    file_session = Path(path).stem
    if layer == "usage":
        from workbench.readers.claude.usage import UsageParser

        if path.endswith(".jsonl"):
            yield from read_lines(path, UsageParser(file_session=file_session), recognises, position, rows)
    else:
        from workbench.readers.claude.text import TextParser, read_subagent_title

        if path.endswith(".jsonl"):
            yield from read_lines(path, TextParser(file_session=file_session), recognises, position, rows)
        else:
            read_subagent_title(Path(path), rows)
