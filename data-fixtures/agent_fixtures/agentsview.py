"""agentsview's archive, with only the columns of an early generation, holding an agent that we do not read."""

from pathlib import Path

from agent_fixtures.story import CWD, MODEL, Fixture, Session, row_id, store

SCHEMA = """
create table sessions (id text primary key, agent, project, cwd, started_at, ended_at, deleted_at);
create table messages (
    id integer primary key, session_id, ordinal, role, content, thinking_text, timestamp, model, token_usage,
    unique (session_id, ordinal)
);
create table tool_calls (message_id integer primary key, tool_name, tool_use_id, input_json, result_content);
"""


def write(home: Path, session: Session) -> Path:
    path, key = home / ".agentsview/sessions.db", f"goose:{session.id}"
    with store(path, SCHEMA) as put:
        put("sessions", key, "goose", "app", CWD, session.turns[0].iso, session.turns[-1].iso, None)
        for index, turn in enumerate(session.turns):
            prompt, reply = row_id(key, 2 * index), row_id(key, 2 * index + 1)
            put("messages", prompt, key, 2 * index, "user", turn.prompt, "", turn.iso, "", "")
            put(
                "messages",
                reply,
                key,
                2 * index + 1,
                "assistant",
                turn.reply,
                turn.thinking,
                turn.iso,
                MODEL,
                turn.anthropic_usage,
            )
            put("tool_calls", reply, "Edit", turn.id, turn.edit, turn.result)
    return path


FIXTURES = [Fixture("agentsview", "goose", write, "failures")]
