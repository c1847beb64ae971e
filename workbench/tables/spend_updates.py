"""Bring the cached spend up to date without pricing the whole history again."""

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
    sessions: list[str] = []
    more = tables.column(
        " union ".join(f"select session_id from ({tables.rows_of(table, new)})" for table in TABLES["usage"])
    )
    while more:
        sessions += more
        if len(sessions) > _MAX_SESSIONS:
            return False
        tables.define(["archived.requests"])
        tables.create("table", "working.sessions", f"select unnest({literal(sessions)}) as session_id")
        tables.create("table", "working.requests", f"from archived.requests where session_id in {literal(sessions)}")
        more = tables.column(tables.query_of("staging.linked_sessions"))
    if sessions:
        with tables.narrowed("requests", "from working.requests", derived=["given.prices", "staging.priced_requests"]):
            tables.connection.execute(f"delete from {SPEND} where session_id in (from working.sessions)")
            tables.connection.execute(f"insert into {SPEND} {tables.query_of(SPEND)}")
    return True
