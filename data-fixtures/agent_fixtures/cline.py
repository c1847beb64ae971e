"""Cline, Roo Code and Kilo Code: the tasks of their extensions, and the sessions of Cline's CLI."""

import json
from functools import partial
from pathlib import Path

from agent_fixtures.story import (
    CWD,
    MODEL,
    Fixture,
    Record,
    Session,
    write_json,
)

CLINE, ROO, KILO = "saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline", "kilocode.kilo-code"


def write_task(home: Path, session: Session, *, extension: str) -> Path:
    folder = home / f".config/Code/User/globalStorage/{extension}/tasks/{session.id}"
    rows: list[Record] = []
    history: list[Record] = []
    for turn in session.turns:
        usage = {"tokensIn": turn.input if extension == CLINE else turn.context, "tokensOut": turn.output, "cost": 0.5}
        usage |= {"cacheReads": turn.cache_read, "cacheWrites": turn.cache_write}
        said = [
            ("user_feedback" if rows else "task" if extension == CLINE else "text", turn.prompt),
            ("api_req_started", json.dumps(usage)),
            ("reasoning", turn.thinking),
            ("text", turn.reply),
            ("command", "make test"),
            ("command_output", turn.result),
        ]
        model = {"modelInfo": {"modelId": MODEL, "providerId": "anthropic"}} if extension == CLINE else {}
        rows += [
            {"ts": turn.ms + index, "type": "say", "say": say, "text": text} | model
            for index, (say, text) in enumerate(said)
        ]
        tag = f"<model>{MODEL}</model>" * (extension != CLINE)
        details = f"<environment_details>{tag}\n# Current Working Directory ({CWD}) Files</environment_details>"
        history += [{"role": "user", "content": turn.prompt + details}, {"role": "assistant", "content": turn.reply}]
    write_json(folder / "api_conversation_history.json", history)
    return write_json(folder / "ui_messages.json", rows)


def write_session(home: Path, session: Session) -> Path:
    messages: list[Record] = []
    for turn in session.turns:
        reply = {"content": turn.blocks, "modelInfo": {"id": MODEL}, "metrics": turn.camel_usage}
        messages += [
            {
                "id": f"u{turn.id}",
                "role": "user",
                "ts": turn.ms,
                "content": f'<user_input mode="act">{turn.prompt}</user_input>',
            },
            {"id": f"v{turn.id}", "role": "assistant", "ts": turn.ms} | reply,
            {"id": f"w{turn.id}", "role": "user", "ts": turn.ms, "content": [turn.result_block]},
        ]
    folder = home / f".cline/data/sessions/{session.id}"
    write_json(
        folder / f"{session.id}.json", {"session_id": session.id, "cwd": CWD, "started_at": session.turns[0].iso}
    )
    return write_json(folder / f"{session.id}.messages.json", {"version": 1, "messages": messages})


FIXTURES = [
    Fixture("cline", "cline", write_session),
    Fixture("cline-tasks", "cline", partial(write_task, extension=CLINE), "failures edits"),
    Fixture("roo", "roo", partial(write_task, extension=ROO), "failures edits"),
    Fixture("kilo-tasks", "kilo", partial(write_task, extension=KILO), "failures edits"),
]
