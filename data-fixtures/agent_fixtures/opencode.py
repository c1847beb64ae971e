"""OpenCode and Kilo: both versions of their database, and their older files."""

from functools import partial
from pathlib import Path

from agent_fixtures.story import CWD, FILE, MODEL, NEW, OLD, Fixture, Record, Session, Turn, store, write_json

SCHEMA = """
create table session (id text primary key, parent_id, directory, title, time_created);
create table message (id text primary key, session_id, time_created, time_updated, data);
create table part (id text primary key, message_id, session_id, time_updated, data);
create table session_v2 (id text primary key, parent_id, directory, title, time_created);
create table session_message (id text primary key, session_id, type, time_created, time_updated, data);
create table account (id, access_token);
create index message_by_session on message (session_id);
create index part_by_message on part (message_id);
create index part_by_session on part (session_id);
create index session_message_by_session on session_message (session_id);
insert into account values (1, 'never-read');
"""


def messages(turn: Turn) -> dict[str, tuple[Record, list[Record]]]:
    tokens = {"total": turn.context + turn.output, "input": turn.input, "output": turn.output - 2, "reasoning": 2}
    reply = {
        "role": "assistant",
        "modelID": MODEL,
        "time": {"created": turn.ms + 1, "completed": turn.ms + 9},
        "cost": 0.5,
    }
    reply["tokens"] = tokens | {"cache": {"read": turn.cache_read, "write": turn.cache_write}}
    state = (
        {"status": "error", "error": turn.result} if turn.has_failed else {"status": "completed", "output": turn.result}
    )
    edit = {"filePath": FILE, "oldString": OLD, "newString": NEW}
    parts: list[Record] = [
        {"type": "reasoning", "text": turn.thinking},
        {"type": "text", "text": turn.reply},
        {"type": "tool", "tool": "edit", "callID": turn.id, "state": state | {"input": edit}},
        {"type": "step-finish", "tokens": reply["tokens"]},
    ]
    prompt = {"role": "user", "time": {"created": turn.ms}}
    return {f"msg_{turn.id}a": (prompt, [{"type": "text", "text": turn.prompt}]), f"msg_{turn.id}b": (reply, parts)}


def write_database(home: Path, session: Session, *, agent: str, version: int = 1) -> Path:
    path = home / f".local/share/{agent}/{agent}.db"
    with store(path, SCHEMA) as put:
        put("session" if version == 1 else "session_v2", session.id, None, CWD, None, session.turns[0].ms)
        for key, (message, parts) in (one for turn in session.turns for one in messages(turn).items()):
            created = message["time"]["created"]
            if version == 1:
                put("message", key, session.id, created, created, message)
                for index, part in enumerate(parts):
                    put("part", f"{key}-{index}", key, session.id, created, part)
            else:
                role, model = message.pop("role"), {"id": message.pop("modelID", None)}
                content = [
                    part | {"name": part.pop("tool", None), "id": part.pop("callID", None)} for part in parts[:3]
                ]
                said = {"text": parts[0]["text"]} if role == "user" else {"model": model, "content": content}
                put("session_message", key, session.id, role, created, created, message | said)
    return path


def write_files(home: Path, session: Session, *, agent: str) -> Path:
    storage = home / f".local/share/{agent}/storage"
    for key, (message, parts) in (one for turn in session.turns for one in messages(turn).items()):
        write_json(storage / f"message/{session.id}/{key}.json", message)
        for index, part in enumerate(parts):
            write_json(storage / f"part/{key}/prt_{index}.json", part)
    times = {"created": session.turns[0].ms, "updated": session.turns[-1].ms}
    return write_json(storage / f"session/app/{session.id}.json", {"id": session.id, "directory": CWD, "time": times})


FIXTURES = [
    Fixture("opencode", "opencode", partial(write_database, agent="opencode")),
    Fixture("opencode", "opencode", partial(write_database, agent="opencode", version=2)),
    Fixture("opencode-files", "opencode", partial(write_files, agent="opencode")),
    Fixture("kilo", "kilo", partial(write_database, agent="kilo")),
    Fixture("kilo-files", "kilo", partial(write_files, agent="kilo")),
]
