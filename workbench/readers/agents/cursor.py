"""Cursor: the transcripts of its agent, which have no usage."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from workbench.caches import fingerprint
from workbench.readers.blocks import CALL_BLOCKS, Block, blocks_of
from workbench.readers.contract import Position, Reader, Source, Variables
from workbench.readers.conversation import ConversationParser
from workbench.readers.jsonl import read_lines
from workbench.readers.records import Rows, SourceRank
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import Shape, moment
from workbench.regexes import regex

_QUERY = regex(r"<user_query>(.*?)</user_query>", re.DOTALL)
_SENT_AT = regex(
    r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d) ([AP])M \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_PLAIN_TURN = regex(r"^(user|assistant):[ \t]*\r?$", re.MULTILINE)


class Message(Shape):
    content: list[Block] | str | None = None


class Line(Shape):
    role: str | None = None
    message: Message | None = None


class Parser(ConversationParser):
    shape = Line
    session_id: str = ""
    modified_at: datetime | None = None
    now: datetime | None = None  # Only a prompt has a time, and only in later versions.

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows) -> None:
        talk = self.conversation(rows, self.session_id)
        for number, line in lines:
            if not line.message:
                self.unknown_records += 1
                continue
            if talk.thread.started_at and not talk.wants_text:
                continue
            # Lines have no ids, and another may come to stand in one's place.
            blocks = blocks_of(line.message.content)
            key = f"{self.session_id}:{number}:{fingerprint([block.text or block.name for block in blocks])[:8]}"
            if line.role == "user":
                text = "\n\n".join(block.text for block in blocks if block.text)
                self.now = _sent_at(text) or self.now
                talk.say(key, number, self.now, "prompt", "\n\n".join(map(str.strip, _QUERY.findall(text))) or text)
            elif talk.wants_text:
                for block in blocks:
                    block.text = block.text and block.text.replace("[REDACTED]", "").strip()
                talk.say(key, number, self.now, "reply", blocks)
                for _ in (block for block in blocks if block.type in CALL_BLOCKS):
                    talk.answer(None, None, None, None)  # No result is logged.
            talk.describe(started_at=self.now or self.modified_at)


def _sent_at(text: str) -> datetime | None:
    """From `<timestamp>Monday, Apr 6, 2026, 3:07 PM (UTC+2)`."""
    if not (match := _SENT_AT.search(text)):
        return None
    name, day, year, on_dial, minute, half, sign, hours, minutes = match.groups("0")
    month, hour = _MONTHS.find(name) // 3 + 1, int(on_dial) % 12 + 12 * (half == "P")
    offset = f"{'-' if sign == '-' else '+'}{hours:0>2}:{minutes:0>2}"
    return moment(f"{year}-{month:02}-{day:0>2}T{hour:02}:{minute}{offset}")


@cache
def _project_folder(name: str) -> str:
    """On Windows it starts with the letter of a drive, as in `c-Users-me-app`."""
    drive, _, rest = name.partition("-")
    on_drive = len(drive) == 1 and _decoded_folder(rest, f"{drive.upper()}:{os.sep}")
    return on_drive or _decoded_folder(name, os.sep) or name


def _decoded_folder(name: str, within: str) -> str | None:
    """A project's path is written with dashes for all its punctuation, so only the disk can tell it."""
    try:
        entries = sorted(entry.name for entry in os.scandir(within) if entry.is_dir())
    except OSError:
        return None
    for entry in entries:
        encoded, path = re.sub(r"[^A-Za-z0-9]+", "-", entry).strip("-"), os.path.join(within, entry)
        if name == encoded:
            return path
        if encoded and name.startswith(f"{encoded}-") and (found := _decoded_folder(name[len(encoded) + 1 :], path)):
            return found
    return None


class Transcripts(Reader):
    name = "cursor"
    rank = SourceRank.SECOND_COPY  # The editor's database has times, models and results too.
    patterns = ("projects/*/agent-transcripts",)
    endings = (".jsonl", ".txt")
    logs_usage = False

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [home / ".cursor"]

    def claims(self, path: str, records: list[dict[str, Any]]) -> bool:
        return super().claims(path, records) or (path.endswith(".txt") and "agent-transcripts" in path)

    def recognises(self, record: dict[str, Any]) -> bool:
        return record.keys() == {"role", "message"}

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        path = Path(source.path)
        parser = Parser(session_id=f"cursor:{path.stem}", modified_at=moment(source.modified_ns // 1000))
        project = next((folder.parent.name for folder in path.parents if folder.name == "agent-transcripts"), None)
        parser.conversation(rows, parser.session_id).describe(
            cwd=project and _project_folder(project),
            parent_session_id=path.parent.name == "subagents" and f"cursor:{path.parent.parent.name}",
        )
        if path.suffix != ".txt":
            yield from read_lines(source.path, parser, self.recognises, position, rows)
            return
        with rewritten(position, rows):
            _, *turns = _PLAIN_TURN.split(path.read_text(encoding="utf-8-sig", errors="replace"))
            lines = (Line(role, Message(text.strip())) for role, text in zip(turns[::2], turns[1::2], strict=True))
            parser.feed(enumerate(lines, 1), rows)
            parser.finish(rows)
        yield source.size


READERS = [Transcripts()]
