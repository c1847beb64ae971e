"""The files that a tool call asks to change, and the lines that it adds and removes."""

import ntpath
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from workbench.regexes import regex

PATCH_START = "*** Begin Patch"
OPERATIONS = {"add": "create", "update": "update", "delete": "delete"}

# Names are compared in lower case, without underscores.
_WRITE_TOOLS = frozenset({"write", "writefile", "writetofile", "create", "createfile", "newfilecreated"})
_EDIT_TOOLS = _WRITE_TOOLS | {
    "edit", "multiedit", "editfile", "notebookedit", "replace", "strreplace", "searchreplace", "replaceinfile",
    "applydiff", "applieddiff", "editedexistingfile", "patch", "applypatch",
}  # fmt: skip
_FILE_HEADER = regex(r"^\*\*\* (Add|Update|Delete) File: (.+?)\r?$", re.MULTILINE)
_MOVE = regex(r"\s*\*\*\* Move to: (.+?)\r?$", re.MULTILINE)


class FileChange(NamedTuple):
    path: str
    operation: str | None
    lines_added: int | None
    lines_removed: int | None


def intended_changes(tool: str | None, arguments: str | None, cwd: str | None) -> list[FileChange]:
    """The agents' editing tools differ only in the spelling of their names and arguments."""
    if not arguments or (tool := (tool or "").lower().replace("_", "")) not in _EDIT_TOOLS:
        return []
    try:
        wanted = msgspec.json.decode(arguments)
    except (ValueError, RecursionError):
        wanted = arguments
    patch = wanted if isinstance(wanted, str) else _text(wanted, "patchText", "patch", "input")
    if patch and PATCH_START in patch:
        return list(in_patch(patch, cwd))
    if not (path := _text(wanted, "file_path", "filePath", "path", "target_file", "notebook_path")):
        return []
    if tool in _WRITE_TOOLS:
        content = _text(wanted, "content", "contents", "file_text")
        return [FileChange(absolute(path, cwd), "write", None if content is None else line_count(content), None)]
    pairs = [
        (_text(one, "old_string", "oldString", "oldText", "old_str"), new)
        for one in (wanted["edits"] if isinstance(wanted.get("edits"), list) else [wanted])
        if (new := _text(one, "new_string", "newString", "newText", "new_str")) is not None
    ]
    counts = [replacement_counts(old or "", new) for old, new in pairs]
    added, removed = map(sum, zip(*counts, strict=True)) if counts else (None, None)
    return [FileChange(absolute(path, cwd), "update", added, removed)]


def _text(arguments: Any, *names: str) -> str | None:
    if isinstance(arguments, dict):
        for name in names:
            if isinstance(value := arguments.get(name), str):
                return value
    return None


def in_patch(patch: str, cwd: str | None) -> Iterator[FileChange]:
    _, *sections = _FILE_HEADER.split(patch.partition("*** End Patch")[0])
    for action, path, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        added, removed = diff_counts(body.split("\n"))
        moved = _MOVE.match(body)
        operation = "move" if moved else OPERATIONS[action.lower()]
        yield FileChange(
            absolute(moved[1] if moved else path, cwd), operation, added, None if action == "Delete" else removed
        )


def absolute(path: str, cwd: str | None) -> str:
    paths = ntpath if cwd and "\\" in cwd else posixpath
    return str(paths.normpath(paths.join(cwd or "", path)))


def line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n")) if text else 0


def diff_counts(lines: Iterable[str]) -> tuple[int, int]:
    """Lines added and removed by the body of a diff."""
    signs = [line[:1] for line in lines]
    return signs.count("+"), signs.count("-")


def replacement_counts(old: str, new: str) -> tuple[int, int]:
    """Lines added and removed when `old` becomes `new`, less those that they share at either end."""
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    for _ in range(2):
        while before and after and before[-1] == after[-1]:
            del before[-1], after[-1]
        before.reverse()
        after.reverse()
    return len(after), len(before)
