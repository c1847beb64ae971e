"""What the server and the scheduler have done lately. It lies among the caches, so forgetting erases it."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.masking import masked
from workbench.state import Row, StateFile

LEVELS = ("info", "warning", "error")
SOURCES = ("server", "login", "sync", "schedule", "delivery", "hook")

_KEPT, _CHARACTERS = 10_000, 2000
_SCHEMA = (
    "create table if not exists log (number integer primary key, at real, level integer, source text, message text)"
)


class Log:
    def __init__(self, archive: Path) -> None:
        self.path = archive / "cache/log.sqlite"

    def write(self, level: str, source: str, message: str) -> None:
        """A log that cannot be written stops nothing."""
        text = masked(message[: 4 * _CHARACTERS].encode(errors="replace").decode())[:_CHARACTERS]
        with suppress(WorkbenchError, OSError), StateFile(self.path, _SCHEMA).transaction() as database:
            database.execute("pragma synchronous = off")
            entry = time.time(), LEVELS.index(level), source, text
            last = database.execute("insert into log values (null, ?, ?, ?, ?)", entry).lastrowid or 0
            database.execute("delete from log where number <= ?", [last - _KEPT])

    def entries(
        self, level: str = "info", source: str = "", search: str = "", after: int = 0, limit: int = 200
    ) -> list[Row]:
        """The newest first, of that level or a graver one."""
        query = """
            select * from log where level >= ? and ? in (source, '') and instr(lower(message), lower(?)) and number > ?
            order by number desc limit ?
        """
        with suppress(WorkbenchError, OSError):
            rows = StateFile(self.path, _SCHEMA).rows(query, LEVELS.index(level), source, search, after, limit)
            return [row | {"at": datetime.fromtimestamp(row["at"], UTC), "level": LEVELS[row["level"]]} for row in rows]
        return []
