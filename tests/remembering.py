"""Memory stores for tests."""

import sqlite3
from contextlib import closing

from demo_memory import add_fact, new_store


def memory_store(home, *facts):
    """Each fact is a text, or a text and its other columns. Their ids count from 1."""
    with new_store(path := home / ".tracedecay/user-memory.db") as store:
        for fact in facts:
            content, columns = (fact, {}) if isinstance(fact, str) else fact
            add_fact(store, content, **columns)
    return path


def sqlite(path, query, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query, parameters).fetchall()


def instructions(folder, text, name="CLAUDE.md"):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def deletes(plan):
    return [(action.fact_id, action.duplicate_of) for action in plan.actions]
