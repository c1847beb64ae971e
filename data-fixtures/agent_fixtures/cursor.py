"""Cursor: its agent's transcripts, and its editor's database."""

import json
from pathlib import Path

from agent_fixtures.story import (
    CWD,
    MODEL,
    Fixture,
    Record,
    Session,
    store,
    write_lines,
)

SCHEMA = """
create table ItemTable (key text unique on conflict replace, value blob);
create table cursorDiskKV (key text unique on conflict replace, value blob);
insert into ItemTable values ('cursorAuth/accessToken', 'never-read');
"""


def write_transcript(home: Path, session: Session) -> Path:
    lines: list[Record] = []
    for turn in session.turns:
        sent = f"<timestamp>{turn.at:%A, %b %d, %Y, %I:%M %p} (UTC)</timestamp>"
        prompt = f"{sent}\n<user_query>\n{turn.prompt}\n</user_query>"
        reply = [
            {"type": "text", "text": f"{turn.reply}\n\n[REDACTED]"},
            {"type": "tool_use", "name": "StrReplace", "input": turn.edit},
        ]
        lines += [
            {"role": "user", "message": {"content": [{"type": "text", "text": prompt}]}},
            {"role": "assistant", "message": {"content": reply}},
        ]
    return write_lines(home / f".cursor/projects/code-app/agent-transcripts/{session.id}/{session.id}.jsonl", lines)


def write_database(home: Path, session: Session) -> Path:
    path, bubbles = home / ".config/Cursor/User/globalStorage/state.vscdb", dict[str, Record]()
    for turn in session.turns:
        tool = {
            "toolCallId": turn.id,
            "name": "search_replace",
            "rawArgs": json.dumps(turn.edit),
            "result": turn.result,
        }
        tool["status"] = "error" if turn.has_failed else "completed"
        bubbles[f"u{turn.id}"] = {
            "type": 1,
            "text": turn.prompt,
            "createdAt": turn.iso,
            "modelInfo": {"modelName": MODEL},
        }
        bubbles[f"v{turn.id}"] = {
            "type": 2,
            "text": turn.reply,
            "thinking": {"text": turn.thinking},
            "toolFormerData": tool,
        }
    composer = {"createdAt": session.turns[0].ms, "workspaceIdentifier": {"uri": {"fsPath": CWD}}}
    with store(path, SCHEMA) as put:
        put(
            "cursorDiskKV",
            f"composerData:{session.id}",
            composer | {"fullConversationHeadersOnly": [{"bubbleId": key} for key in bubbles]},
        )
        for key, bubble in bubbles.items():
            put(
                "cursorDiskKV",
                f"bubbleId:{session.id}:{key}",
                bubble | {"tokenCount": {"inputTokens": 0, "outputTokens": 0}},
            )
    return path


FIXTURES = [
    Fixture("cursor", "cursor", write_transcript, "usage thinking results failures project model"),
    Fixture("cursor-editor", "cursor", write_database, "usage"),
]
