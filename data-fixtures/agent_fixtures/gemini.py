"""Gemini CLI, in both of its formats."""

from functools import partial
from pathlib import Path

from agent_fixtures.story import CWD, MODEL, Fixture, Record, Session, Turn, write_json, write_lines, write_text


def messages(turn: Turn) -> list[Record]:
    """A reply is written when it ends, and again when its tool calls have."""
    tokens = {"input": turn.context, "cached": turn.cache_read, "output": turn.output - 2, "thoughts": 2, "tool": 0}
    reply = {"id": f"v{turn.id}", "timestamp": turn.iso, "type": "gemini", "content": turn.reply, "model": MODEL}
    reply_more = reply | {"thoughts": [{"description": turn.thinking}], "tokens": tokens}
    call = {"id": turn.id, "name": "replace", "args": turn.edit, "status": "error" if turn.has_failed else "success"}
    result = [{"functionResponse": {"response": {"output": turn.result}}}]
    prompt = {"id": f"u{turn.id}", "timestamp": turn.iso, "type": "user", "content": [{"text": turn.prompt}]}
    return [prompt, reply_more, reply_more | {"toolCalls": [call | {"result": result}]}]


def write(home: Path, session: Session, *, is_log: bool) -> Path:
    header = {"sessionId": session.id, "projectHash": "0" * 64, "startTime": session.turns[0].iso}
    path = write_text(home / ".gemini/tmp/app/.project_root", CWD).parent / f"chats/session-{session.id}.json"
    if is_log:
        return write_lines(
            path.with_suffix(".jsonl"), [header, *(one for turn in session.turns for one in messages(turn))]
        )
    return write_json(path, header | {"messages": [one for turn in session.turns for one in messages(turn)[::2]]})


FIXTURES = [Fixture("gemini", "gemini", partial(write, is_log=is_log), "cache-writes") for is_log in (True, False)]
