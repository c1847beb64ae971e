"""Stream the conversations out of an export, one at a time. Nothing is extracted to disk."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from workbench.caches import fingerprint
from workbench.readers.contract import Position
from workbench.readers.exports import LISTING, chatgpt, claude_ai
from workbench.readers.exports.files import Files
from workbench.readers.exports.splitting import objects_in
from workbench.readers.records import Rows
from workbench.readers.rewrites import Rewrites
from workbench.readers.shapes import decoded

MAX_EXPANSION = 200  # Chat text packs to about a fifth.
_SMALL_BYTES = 2**26


def read_export(path: Path, position: Position, rows: Rows) -> Iterator[int]:
    rewrites = Rewrites(position, rows)
    position.lines, position.problems, position.bad_lines = 0, [], 0
    try:
        with ExitStack() as stack:
            files, listings = _open(path, stack)
            for name, opener in listings:
                for text, fields in objects_in(stack.enter_context(opener()), name):
                    _take(text, fields, files, rewrites, position, rows)
                    position.lines += 1
                    yield rewrites.size()
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise ValueError(f"a damaged or encrypted zip ({error}); download it again") from None
    rewrites.save()


def _take(text: bytes, fields: set[str], files: Files, rewrites: Rewrites, position: Position, rows: Rows) -> None:
    if rewrites.is_unchanged(key := fingerprint(text), ""):
        return
    with rewrites.only_new(key):
        # Both exports use the same file names, so only the fields tell them apart.
        if "mapping" in fields:
            for _, tree in decoded([text], chatgpt.Conversation, position):
                chatgpt.take(tree, files, rows)
        elif "chat_messages" in fields:
            for _, chat in decoded([text], claude_ai.Chat, position):
                claude_ai.take(chat, files, rows)
        else:
            position.note(position.lines + 1, "not a conversation of ChatGPT or claude.ai; skipped")


def _open(path: Path, stack: ExitStack) -> tuple[Files, list[tuple[str, Callable[[], IO[bytes]]]]]:
    if path.suffix.lower() != ".zip":
        beside = [*path.parent.glob("file*"), *path.parent.glob("*/file*")]
        files = Files({file.name: _opener(file) for file in beside if file.is_file() and not file.is_symlink()})
        return files, [(path.name, _opener(path))]
    archives = [stack.enter_context(zipfile.ZipFile(path))]
    for member in _members(archives[0]):
        if (match := LISTING.search(member.filename)) and match[1] == "zip":
            archives.append(stack.enter_context(zipfile.ZipFile(stack.enter_context(archives[0].open(member)))))
    members = [(member.filename, partial(archive.open, member)) for archive in archives for member in _members(archive)]
    listings = [(name, opener) for name, opener in members if (match := LISTING.search(name)) and match[1] == "json"]
    if not listings:
        raise ValueError("holds no conversations.json")
    return Files({name.rpartition("/")[2]: opener for name, opener in members}), list(listings)


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [one for one in archive.infolist() if not one.is_dir() and not one.filename.startswith("__MACOSX/")]
    size = sum(member.file_size for member in members)
    if size > max(_SMALL_BYTES, MAX_EXPANSION * sum(member.compress_size for member in members)):
        raise ValueError(f"unpacks to over {MAX_EXPANSION} times its size, which no export does; skipped")
    return members
