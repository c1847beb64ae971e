"""The files that a Codex call changed, from the event that followed it."""

from collections.abc import Iterator

from workbench.readers.edits import OPERATIONS, FileChange, absolute, diff_counts, line_count
from workbench.readers.shapes import Shape


class Change(Shape):
    type: str | None = None
    content: str | None = None
    unified_diff: str | None = None
    move_path: str | None = None


def in_event(changes: dict[str, Change], cwd: str | None) -> Iterator[FileChange]:
    for path, change in changes.items():
        size = None if change.content is None else line_count(change.content)
        added, removed = (0, size) if change.type == "delete" else (size, None if size is None else 0)
        if change.unified_diff:
            added, removed = diff_counts(change.unified_diff[max(change.unified_diff.find("@@"), 0) :].split("\n"))
        operation = "move" if change.move_path else OPERATIONS.get(change.type or "")
        yield FileChange(absolute(change.move_path or path, cwd), operation, added, removed)
