"""Hermes: its state before it had usage per model, and the store of its LCM plugin."""

from functools import partial
from pathlib import Path

from agent_fixtures.story import CWD, MODEL, Fixture, Session, row_id, store

STATE_SCHEMA = """
create table sessions (
    id text primary key, source, model, cwd, started_at, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, api_call_count
);
create table messages (
    id integer primary key, session_id, role, content, tool_call_id, tool_calls, timestamp, reasoning
);
create index by_session on messages (session_id);
"""
LCM_SCHEMA = """
create table messages (
    store_id integer primary key, session_id, role, content, tool_call_id, tool_calls, timestamp, pinned
);
create table summary_nodes (node_id, session_id, depth, summary, created_at);
create index by_session on messages (session_id);
"""


def write(home: Path, session: Session, *, name: str) -> Path:
    path = home / f".hermes/{name}.db"
    with store(path, STATE_SCHEMA if name == "state" else LCM_SCHEMA) as put:
        if name == "state":
            totals = map(session.total, ("input", "output", "cache_read", "cache_write"))
            put("sessions", session.id, "cli", MODEL, CWD, session.turns[0].ms / 1000, *totals, len(session.turns))
        for index, turn in enumerate(session.turns):
            rows = [
                ("user", turn.prompt, None, None, turn.ms / 1000, None),
                ("assistant", turn.reply, None, turn.function_calls, turn.ms / 1000 + 1, turn.thinking),
                ("tool", turn.result, f"call-{turn.id}", None, turn.ms / 1000 + 2, None),
            ]
            for place, row in enumerate(rows, 3 * index):
                put("messages", row_id(session.id, place), session.id, *row)
    return path


FIXTURES = [
    Fixture("hermes", "hermes", partial(write, name="state"), "failures"),
    Fixture("hermes-lcm", "hermes", partial(write, name="lcm"), "usage thinking failures project model"),
]
