"""The file that holds schedules, runs, destinations, deliveries and hooks. It has no text of a transcript."""

import re
from datetime import UTC, datetime
from pathlib import Path

from workbench.errors import NotFoundError, UsageError, suggestion
from workbench.state import Row, StateFile

_SCHEMA = """
create table if not exists schedules (
    name text primary key collate nocase,
    spec text not null,
    is_paused integer not null default 0,
    next_at real,
    fired integer not null default 0
);
create table if not exists runs (
    run_id integer primary key autoincrement,
    schedule text not null collate nocase,
    spec text not null,  -- As it was when the run started.
    cause text not null,  -- clock, hand, or a hook's name
    attempt integer not null default 1,
    status text not null default 'queued',
    due_at real not null,
    started_at real,
    finished_at real,
    note text
);
create index if not exists runs_by_status on runs (status);
create table if not exists destinations (name text primary key collate nocase, spec text not null);
create table if not exists deliveries (
    delivery_id text primary key,
    destination text not null collate nocase,
    run_id integer,  -- Null for a test.
    status text not null default 'pending',
    created_at real not null,
    next_at real,
    failures integer not null default 0  -- Since it was last sent by hand.
);
create index if not exists deliveries_by_status on deliveries (status);
create table if not exists attempts (delivery_id text not null, at real not null, outcome text not null);
create index if not exists attempts_by_delivery on attempts (delivery_id);
create table if not exists hooks (
    name text primary key collate nocase,
    schedule text not null collate nocase,
    auth text not null,
    secret text not null  -- Of a bearer token, only the hash.
);
create table if not exists hook_calls (hook text, key text, at real not null, run_id integer, primary key (hook, key))
"""


class Book(StateFile):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "operations.sqlite", _SCHEMA)

    def payload(self, run_id: int) -> Path:
        """Where a hook's payload waits for its run. Forgetting a session does not reach it."""
        return self.path.with_name("payloads") / str(run_id)

    def named(self, table: str, name: str) -> Row:
        rows = {row["name"].lower(): row for row in self.rows(f"select * from {table}")}
        if name.lower() not in rows:
            hint = suggestion(name, rows) if rows else f"`workbench {table[:-1]} add` adds one."
            raise NotFoundError(f'There is no {table[:-1]} "{name}". {hint}')
        return rows[name.lower()]


def check_name(name: str) -> None:
    """It goes into addresses and the names of files."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
        raise UsageError(f'"{name}" cannot be a name. Use up to 60 letters, digits and dashes, such as weekly-cost.')


def dated(row: Row) -> Row:
    return {
        name: datetime.fromtimestamp(value, UTC) if f"_{name}".endswith("_at") and value is not None else value
        for name, value in row.items()
    }
