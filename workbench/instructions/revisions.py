"""How an instruction file has changed: by git where that tracks it, and else by snapshots of our own."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from difflib import unified_diff
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from workbench.caches import fingerprint
from workbench.files import replacing
from workbench.instructions.files import Instruction, instructions_in
from workbench.masking import masked
from workbench.readers.contract import Root

_MOST_COMMITS = 50
_DIFF_CHARACTERS = 20_000
# A repository's own settings could otherwise make git run programs.
_LOG = (
    "git",
    "--literal-pathspecs",
    "log",
    "--no-show-signature",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "-p",
    "-U1000000",
)


class Revision(Struct):
    path: str
    changed_at: datetime
    source: str
    summary: str | None
    is_first_sight: bool
    diff: str


def take_snapshots(roots: list[Root], projects: list[str], folder: Path) -> list[Instruction]:
    """Find the instructions, and keep the masked text of each that has changed, named for the file's time."""
    for one in (found := instructions_in(roots, projects)):
        with suppress(OSError):
            taken = _snapshots(one.path, folder)
            if one.text is not None and [(text := masked(one.text))] != [
                last.read_text("utf-8") for last in taken[-1:]
            ]:
                moment = max([Path(one.path).stat().st_mtime_ns, *(int(last.stem) + 1 for last in taken[-1:])])
                with replacing(folder / fingerprint(one.path) / f"{moment:020}.txt") as draft:
                    draft.write_text(text, "utf-8")
    return found


def revisions_of(instructions: Iterable[Instruction], folder: Path) -> list[Revision]:
    paths = dict.fromkeys(one.path for one in instructions if one.text is not None)
    return [revision for path in paths for revision in _commits(path) or _own(path, folder)]


def _snapshots(path: str, folder: Path) -> list[Path]:
    return sorted((folder / fingerprint(path)).glob("[0-9]*.txt"))


def _own(path: str, folder: Path) -> list[Revision]:
    taken = _snapshots(path, folder)
    diffs = (_diff(old, new) for old, new in pairwise(["", *(one.read_text("utf-8") for one in taken)]))
    return [
        Revision(
            path,
            datetime.fromtimestamp(int(one.stem) / 1e9, UTC),
            "snapshot",
            None,
            one is taken[0],
            diff,
        )
        for one, diff in zip(taken, diffs, strict=True)
    ]


def _commits(path: str) -> list[Revision]:
    file = Path(path).resolve()
    if not any((folder / ".git").exists() for folder in file.parents):
        return []
    command = [*_LOG, f"-{_MOST_COMMITS}", "--format=%x00%ct %s", "--", file.name]
    try:
        log = subprocess.run(command, cwd=file.parent, capture_output=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    commits = (entry.partition("\n") for entry in log.decode(errors="replace").split("\0")[1:])
    return [
        Revision(
            path,
            datetime.fromtimestamp(int(seconds), UTC),
            "git",
            subject,
            False,
            _diff(*_versions_in(patch)),
        )
        for heading, _, patch in commits
        for seconds, _, subject in [heading.partition(" ")]
        if seconds.isdecimal()
    ]


def _versions_in(patch: str) -> tuple[str, str]:
    """Each is masked whole, as a part of a private key looks like nothing."""
    lines = patch.partition("\n@@")[2].split("\n")[1:]
    old, new = (masked("\n".join(line[1:] for line in lines if line.startswith((" ", sign)))) for sign in "-+")
    return old, new


def _diff(old: str, new: str) -> str:
    return "\n".join(list(unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""))[2:])[:_DIFF_CHARACTERS]
