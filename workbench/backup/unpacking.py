"""Read a backup's files, and refuse any that `workbench backup` would not have written."""

import os
import shutil
import tarfile
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, NamedTuple

import msgspec

from workbench.backup.cipher import BLOCK_BYTES, Unlocked
from workbench.backup.contents import ABOUT, ARCHIVE, About, is_held
from workbench.errors import WorkbenchError
from workbench.files import private_file


class Contents(NamedTuple):
    about: About
    files: int
    size: int


def unpack(backup: Unlocked, folder: Path | None) -> Contents:
    """Into an empty folder. With none, it is only checked."""
    about, size, files, folders = None, 0, set[PurePath](), {PurePosixPath(ARCHIVE)}
    try:
        with backup.reading() as stream, tarfile.open(None, "r|", stream, 2**16) as tar:
            for member in tar:
                if not member.isreg() or member.issparse() or not (content := tar.extractfile(member)):
                    raise ValueError(f'"{member.name}" in it is a link or a special file, which is unsafe')
                if about is None and member.name == ABOUT:
                    about = msgspec.json.decode(content.read(BLOCK_BYTES), type=About)
                    _checked(f"trust/{about.witness}")
                    continue
                if (path := _checked(member.name)) in files or path in folders or files.intersection(path.parents):
                    raise ValueError(f'"{member.name}" stands twice in it')
                files.add(path)
                folders.update(path.parents)
                size += member.size
                if folder:
                    _write(member, content, folder / path)
        if about is None or PurePosixPath(ARCHIVE, "catalog.sqlite") not in files:
            raise ValueError("it holds no archive")
    except (tarfile.TarError, ValueError) as error:
        raise WorkbenchError(f"{backup.path} is refused: {error}.") from None
    return Contents(about, len(files), size)


def _checked(name: str) -> PurePosixPath:
    """On Windows, a backslash or a colon could lead out of the folder too."""
    steps = name.split("/")
    is_plain = all(step not in ("", ".", "..") and not (os.name == "nt" and {*step} & {*"\\:"}) for step in steps)
    if not (is_plain and is_held(name)):
        raise ValueError(f'the path "{name[:200]}" in it is unsafe')
    return PurePosixPath(name)


def _write(member: tarfile.TarInfo, content: IO[bytes], path: Path) -> None:
    with private_file(path).open("wb") as file:
        shutil.copyfileobj(content, file, BLOCK_BYTES)
        file.flush()
        os.fsync(file.fileno())
    path.chmod(0o600 | member.mode & 0o100)
    os.utime(path, (member.mtime, member.mtime))
