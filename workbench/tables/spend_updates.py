"""Bring the cached spend up to date without pricing the whole history again."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.readers.records import TABLES
from workbench.sqltext import literal
from workbench.tables.engine import duckdb

if TYPE_CHECKING:
    from workbench.tables.definitions import Definitions

SPEND = "staging.session_spend"

_MAX_SESSIONS = 200  # With more, it is as quick to compute everything.


def update_spend(tables: "Definitions", earlier: Path) -> bool:
    """Compute again only the sessions that have new rows, and those whose requests these could affect."""
    try:
        covered = tables.column(f"select decode(value) from parquet_kv_metadata({literal(earlier)})")[0].split()
    except duckdb.Error:
        return False
    if not tables.load(SPEND, earlier):
        return False
    new = [segment for segment in tables.segments if segment.name not in covered]
    changed = " union ".join(f"select session_id from ({tables.rows_of(table, new)})" for table in TABLES["usage"])
    if (sessions := with_billing_links(tables, tables.column(changed), _MAX_SESSIONS)) is None:
        return False
    if sessions:
        with tables.narrowed("requests", "from working.requests", derived=["given.prices", "staging.priced_requests"]):
            tables.connection.execute(f"delete from {SPEND} where session_id in (from working.sessions)")
            tables.connection.execute(f"insert into {SPEND} {tables.query_of(SPEND)}")
    return True


def with_billing_links(tables: "Definitions", more: list[str], most: float = math.inf) -> list[str] | None:
    """These sessions and all that share requests with them, also in `working.sessions`. None if there are too many."""
    sessions: list[str] = []
    while more:
        sessions += more
        if len(sessions) > most:
            return None
        tables.define(["archived.requests"])
        tables.create("table", "working.sessions", f"select unnest({literal(sessions)}) as session_id")
        tables.create("table", "working.requests", f"from archived.requests where session_id in {literal(sessions)}")
        more = tables.column(tables.query_of("staging.linked_sessions"))
    return sessions
