"""Cursor: its agent's transcripts, and the conversations in the editor's database. Neither has dependable usage."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Raw

from workbench.caches import fingerprint
from workbench.readers.blocks import CALL_BLOCKS, Block, blocks_of, json_text
from workbench.readers.contract import Position, Reader, Source, Variables, editor_folders
from workbench.readers.conversation import Conversation, ConversationParser
from workbench.readers.databases import DatabaseReader
from workbench.readers.jsonl import read_lines
from workbench.readers.records import Rows, SourceRank, TitleRank
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import Count, Shape, Time, decoded, decoded_one, moment
from workbench.readers.sqlite import Database

_QUERY = re.compile(r"<user_query>\s*(.*?)\s*</user_query>", re.DOTALL)
_SENT_AT = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d\d?, \d{4}, \d\d?:\d\d [AP]M) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_PLAIN_TURN = re.compile(r"^(user|assistant):[ \t]*\r?$", re.MULTILINE)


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
            # Lines have no ids, and another may come to stand in one's place.
            blocks = blocks_of(line.message.content)
            key = f"{self.session_id}:{number}:{fingerprint([block.text or block.name for block in blocks])[:8]}"
            if line.role == "user":
                text = "\n\n".join(block.text for block in blocks if block.text)
                self.now = _sent_at(text) or self.now
                talk.say(key, number, self.now, "prompt", "\n\n".join(_QUERY.findall(text)) or text)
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
    day, year, hour, minute = map(int, re.findall(r"\d+", match[2]))
    hour, month = hour % 12 + 12 * match[2].endswith("PM"), _MONTHS.find(match[1]) // 3 + 1
    return moment(
        f"{year}-{month:02}-{day:02}T{hour:02}:{minute:02}{match[3] or '+'}{int(match[4] or 0):02}:{match[5] or '00'}"
    )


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


class Named(Shape, rename="camel"):
    """The small objects within a conversation or a message."""

    bubble_id: str | None = None
    model_name: str | None = None
    text: str | None = None
    fs_path: str | None = None
    repo_path: str | None = None
    uri: "Named | None" = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None


class Tool(Shape, rename="camel"):
    tool_call_id: str | None = None
    name: str | None = None
    raw_args: Any = None
    params: Any = None
    result: Any = None
    status: str | None = None


class Bubble(Shape, rename="camel"):
    bubble_id: str | None = None
    type: int | None = None
    text: str | None = None
    created_at: Time = None
    thinking: Named | None = None
    model_info: Named | None = None
    token_count: Named | None = None
    tool_former_data: Tool | None = None


class Composer(Shape, rename="camel"):
    name: str | None = None
    created_at: Time = None
    full_conversation_headers_only: list[Named] | None = None
    conversation: list[Raw] | None = None
    model_config: Named | None = None
    workspace_identifier: Named | None = None
    tracked_git_repos: list[Named] | None = None


class Editor(DatabaseReader):
    name = "cursor-editor"
    patterns = ("state.vscdb",)
    signatures = ({"cursorDiskKV": "key value"},)
    logs_usage = False

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return editor_folders(home, variable, "Cursor")

    def sessions(self, database: Database, position: Position) -> Iterable[tuple[str, Any]]:
        # A row that is written again gets a new rowid, so the index alone tells what has changed.
        conversations = database.rows("""
            select substr(key, 14), rowid, (
                select count(*) || ':' || total(bubbles.rowid) from cursorDiskKV as bubbles
                where bubbles.key between 'bubbleId:' || substr(chats.key, 14) || ':'
                    and 'bubbleId:' || substr(chats.key, 14) || ';'
            ), cast(value as blob)
            from cursorDiskKV as chats where key between 'composerData:' and 'composerData;'
        """)
        return ((row[0], row) for row in conversations)

    def read_session(self, database: Database, session: Any, position: Position, rows: Rows) -> None:
        composer_id, composer = session[0], decoded_one(session[-1], Composer, position)
        stored = database.rows(
            "select substr(key, length(:prefix) + 2), cast(value as blob) from cursorDiskKV "
            "where key between :prefix || ':' and :prefix || ';' and value is not null order by rowid",
            prefix=f"bubbleId:{composer_id}",
        )
        order = {header.bubble_id: index for index, header in enumerate(composer.full_conversation_headers_only or [])}
        stored.sort(key=lambda row: order.get(row[0], len(order)))
        if not (texts := [text for _, text in stored] or composer.conversation):
            return
        workspace, repositories = composer.workspace_identifier or Named(), composer.tracked_git_repos or [Named()]
        cwd = (workspace.uri or workspace).fs_path or repositories[0].repo_path
        talk = Conversation.begin(rows, f"cursor:{composer_id}", started_at=moment(composer.created_at), cwd=cwd)
        talk.name(composer.name, TitleRank.GENERATED)
        model, at = (composer.model_config or Named()).model_name, talk.thread.started_at
        for number, bubble in decoded(texts, Bubble, position):
            model, at = (bubble.model_info or Named()).model_name or model, moment(bubble.created_at) or at
            key = f"{talk.session_id}:{stored[number - 1][0] if stored else bubble.bubble_id or number}"
            _take_bubble(talk, key, number, at, bubble, None if model == "default" else model)


def _take_bubble(
    talk: Conversation, key: str, number: int, at: datetime | None, bubble: Bubble, model: str | None
) -> None:
    if (used := bubble.token_count) and (used.input_tokens or used.output_tokens):  # Only old versions count.
        talk.bill(
            key, number, at, model, (used.input_tokens, used.output_tokens, 0, 0), is_aggregate=True, request_count=None
        )
    tool, thinking = bubble.tool_former_data or Tool(), bubble.thinking and bubble.thinking.text
    if bubble.type == 1:
        talk.say(key, number, at, "prompt", bubble.text)
    elif talk.wants_text and (bubble.text or thinking or tool.name):
        reply = talk.say(key, number, at, "reply", bubble.text, thinking=thinking, model=model)
        if tool.name:
            talk.call(reply, call_id := tool.tool_call_id or "0", tool.name, tool.raw_args or tool.params)
            if tool.result is not None or tool.status in ("completed", "error", "cancelled"):
                talk.answer(call_id, None, json_text(tool.result), tool.status != "completed" if tool.status else None)


READERS = [Transcripts(), Editor()]
