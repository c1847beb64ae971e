"""Changes to Markdown. Those files are the user's own, so the result is a patch."""

import difflib
import re
import shlex
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.caches import fingerprint
from workbench.errors import WorkbenchError
from workbench.files import replacing
from workbench.stores.facts import Fact


class _Record(msgspec.Struct):
    file: str
    digest: str
    lines: set[int]  # Those to delete, from 0.


class Patch:
    """It takes in the earlier deletes that have not been applied to the file yet."""

    def __init__(self, file: Path, folder: Path) -> None:
        self._file, self._target = file, folder / "patches" / f"{file.name}-{fingerprint(str(file))[:8]}.patch"
        text = file.read_bytes().decode()
        self._has_odd_breaks = bool(re.search("\r(?!\n)", text))
        self._before = re.findall(r".*\n|.+", text)
        self._record = _Record(str(file), fingerprint(text.encode()), set())
        if (earlier := _record_of(self._target)) and earlier.digest == self._record.digest:
            self._record.lines = earlier.lines

    def delete(self, facts: list[Fact], kept: Fact | None) -> None:
        if self._has_odd_breaks:
            raise WorkbenchError("its lines end in a way that a patch cannot express")
        if any(fact.is_anchor for fact in facts):
            raise WorkbenchError("other lines hang on it, so edit the file itself")
        if kept and (kept.line or 1) - 1 in self._record.lines:
            raise WorkbenchError(f"{self._target} already deletes the fact that should stay; apply or remove it first")
        for fact in facts:
            start, end = (fact.line or 1) - 1, fact.end_line or 0
            # A paragraph takes one of the blank lines around it along.
            self._record.lines.update(range(start, end + (self._is_blank(start - 1) and self._is_blank(end))))

    def save(self) -> Path:
        name, after = self._file.name, [line for at, line in enumerate(self._before) if at not in self._record.lines]
        lines = difflib.unified_diff(self._before, after, f"a/{name}", f"b/{name}", n=1)
        text = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
        with replacing(self._target) as draft:  # `patch` passes over what stands before the first header.
            draft.write_bytes(msgspec.json.encode(self._record) + b"\n" + text.encode())
        return self._target

    def _is_blank(self, index: int) -> bool:
        return 0 <= index < len(self._before) and not self._before[index].strip()


def discard_outdated(folder: Path) -> None:
    """A patch quotes its lines, secrets too, so it goes once its file has changed or gone."""
    for patch in folder.glob("patches/*.patch"):
        with suppress(OSError):
            if (record := _record_of(patch)) and fingerprint(Path(record.file).read_bytes()) == record.digest:
                continue
        patch.unlink(missing_ok=True)


def patch_command(file: str, patch: str) -> str:
    return shlex.join(["patch", "--binary", file, patch])


def _record_of(patch: Path) -> _Record | None:
    with suppress(OSError, ValueError):
        return msgspec.json.decode(patch.read_bytes().partition(b"\n")[0], type=_Record)
    return None
