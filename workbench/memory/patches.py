"""Changes to Markdown. Those files are the user's own, so the result is a patch."""

import difflib
import re
import shlex
from pathlib import Path

from workbench.caches import fingerprint
from workbench.errors import WorkbenchError
from workbench.files import replacing
from workbench.stores.facts import Fact


class Patch:
    def __init__(self, file: Path) -> None:
        self._file = file
        text = file.read_bytes().decode()
        self._has_odd_breaks = bool(re.search("\r(?!\n)", text))
        self._before = re.findall(r".*\n|.+", text)
        self._after = list(self._before)

    def delete(self, facts: list[Fact]) -> None:
        if self._has_odd_breaks:
            raise WorkbenchError("its lines end in a way that a patch cannot express")
        if any(fact.is_anchor for fact in facts):
            raise WorkbenchError("other lines hang on it, so edit the file itself")
        for fact in facts:
            start, end = (fact.line or 1) - 1, fact.end_line or 0
            # A paragraph takes one of the blank lines around it along.
            end += self._is_blank(start - 1) and self._is_blank(end)
            self._after[start:end] = [""] * (end - start)

    def save(self, folder: Path) -> Path:
        name = self._file.name
        lines = difflib.unified_diff(self._before, list(filter(None, self._after)), f"a/{name}", f"b/{name}", n=1)
        text = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
        with replacing(target := _patch_file(self._file, folder)) as draft:
            draft.write_bytes(text.encode())
        return target

    def _is_blank(self, index: int) -> bool:
        return 0 <= index < len(self._before) and not self._before[index].strip()


def discard_outdated(file: Path, folder: Path) -> None:
    """A patch quotes its lines, secrets too, so it goes once its file has changed."""
    if (patch := _patch_file(file, folder)).exists() and patch.stat().st_mtime_ns < file.stat().st_mtime_ns:
        patch.unlink(missing_ok=True)


def patch_command(file: str, patch: str) -> str:
    return shlex.join(["patch", "--binary", file, patch])


def _patch_file(file: Path, folder: Path) -> Path:
    return folder / "patches" / f"{file.name}-{fingerprint(str(file))[:8]}.patch"
