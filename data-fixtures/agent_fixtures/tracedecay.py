"""tracedecay's session store, holding its copy of Claude Code's sessions."""

from pathlib import Path

from agent_fixtures.story import CWD, MODEL, Fixture, Session, store

SCHEMA = """
create table sessions (provider, session_id, project_path, started_at, primary key (provider, session_id));
create table session_messages (
    provider, message_id, session_id, role, timestamp, ordinal, text, model, metadata_json,
    primary key (provider, message_id)
);
create index by_session on session_messages (provider, session_id, ordinal);
create table savings_ledger (id integer primary key, ts, project_path, tool_name, before_tokens, after_tokens);
"""


def write(home: Path, session: Session) -> Path:
    path = home / ".tracedecay/projects/proj_1/sessions.db"
    with store(path, SCHEMA) as put:
        put("sessions", "claude", session.id, CWD, session.turns[0].ms // 1000)
        for index, turn in enumerate(session.turns):
            rows = [
                (f"u{turn.id}", "user", turn.prompt, None, None),
                (f"msg_{turn.id}", "assistant", turn.blocks, MODEL, {"usage": turn.anthropic_usage}),
                (f"w{turn.id}", "user", [turn.result_block], None, None),
            ]
            for place, (key, role, *rest) in enumerate(rows, 3 * index):
                put("session_messages", "claude", key, session.id, role, turn.ms // 1000, place, *rest)
    return path


FIXTURES = [Fixture("tracedecay", "claude", write)]
