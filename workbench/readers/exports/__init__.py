"""The chat exports of ChatGPT and claude.ai: a zip, or the folder or `conversations.json` that came out of it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workbench.readers.contract import Position, Reader, Root, Source, Walk
from workbench.readers.records import Rows
from workbench.regexes import regex

# OpenAI's privacy portal sends a zip that holds others, such as `Conversations__ID-chatgpt-0001.zip`.
LISTING = regex(r"(?:^|[/\\])(?:conversations(?:-\d+)?|Conversations_[\w-]+(?=\.zip))\.(json|zip)$")


class Exports(Reader):
    name = "export"

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        for source in walk(root.path, root):
            if source.path == root.path or self.claims(source.path, []):
                yield source

    def claims(self, path: str, records: list[dict[str, Any]]) -> bool:
        if LISTING.search(path) or not path.lower().endswith(".zip"):
            return bool(LISTING.search(path)) or super().claims(path, records)
        import zipfile

        try:
            with zipfile.ZipFile(path) as archive:
                return any(map(LISTING.search, archive.namelist()))
        except (zipfile.BadZipFile, OSError):
            return True  # It may be an export that was cut short, and reading it will say so.

    def recognises(self, record: dict[str, Any]) -> bool:
        return "mapping" in record or "chat_messages" in record

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        from workbench.readers.exports.unpacking import read_export

        return read_export(Path(source.path), position, rows)
