"""The files that a Codex call changed, from its patch or from the event that followed it."""

import ntpath
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from workbench.readers.diffs import diff_counts, line_count
from workbench.readers.jsonl import Shape

PATCH_START = "*** Begin Patch"
_FILE_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+?)\r?$", re.MULTILINE)
_MOVE = re.compile(r"\s*\*\*\* Move to: (.+?)\r?$", re.MULTILINE)
_OPERATIONS = {"add": "create", "update": "update", "delete": "delete"}


class Change(Shape):
    type: str | None = None
    content: str | None = None
    unified_diff: str | None = None
    move_path: str | None = None


class FileChange(NamedTuple):
    path: str
    operation: str | None
    lines_added: int | None
    lines_removed: int | None


def in_patch(patch: str, cwd: str | None) -> Iterator[FileChange]:
    _, *sections = _FILE_HEADER.split(patch.partition("*** End Patch")[0])
    for action, path, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        added, removed = diff_counts(body.split("\n"))
        moved = _MOVE.match(body)
        operation = "move" if moved else _OPERATIONS[action.lower()]
        yield FileChange(
            _absolute(moved[1] if moved else path, cwd), operation, added, None if action == "Delete" else removed
        )


def in_event(changes: dict[str, Change], cwd: str | None) -> Iterator[FileChange]:
    for path, change in changes.items():
        size = None if change.content is None else line_count(change.content)
        added, removed = (0, size) if change.type == "delete" else (size, None if size is None else 0)
        if change.unified_diff:
            added, removed = diff_counts(change.unified_diff[max(change.unified_diff.find("@@"), 0) :].split("\n"))
        operation = "move" if change.move_path else _OPERATIONS.get(change.type or "")
        yield FileChange(_absolute(change.move_path or path, cwd), operation, added, removed)


def _absolute(path: str, cwd: str | None) -> str:
    paths = ntpath if cwd and "\\" in cwd else posixpath
    return str(paths.normpath(paths.join(cwd or "", path)))
