"""Cursor: the conversations in its editor's database. Only old versions log usage."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Raw

from workbench.readers.blocks import json_text
from workbench.readers.contract import Position, Variables, editor_folders
from workbench.readers.conversation import Conversation
from workbench.readers.databases import DatabaseReader
from workbench.readers.records import Rows, TitleRank
from workbench.readers.shapes import Count, Shape, Time, decoded, decoded_one, moment
from workbench.readers.sqlite import Database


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


READERS = [Editor()]
