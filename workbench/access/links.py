"""Links with which colleagues can look, and do nothing else."""

import secrets
import time
from datetime import UTC, datetime
from pathlib import Path

from workbench.access.credentials import Level, credentials_in, digest_of
from workbench.errors import NotFoundError, UsageError, suggestion
from workbench.state import Row

MAX_DAYS = 366


class Links:
    def __init__(self, home: Path) -> None:
        self._file = credentials_in(home)

    def add(self, name: str, days: float = 30, *, shows_text: bool = False) -> str:
        """Returns the link's path, which cannot be had again."""
        if not (0 < len(name := name.strip()) <= 60 and name.isprintable()):
            raise UsageError("Name the link, in up to 60 characters, for whoever gets it.")
        if not 0 < days <= MAX_DAYS:
            raise UsageError(f"A link lasts up to {MAX_DAYS} days.")
        secret, now = secrets.token_urlsafe(32), time.time()
        with self._file.changing() as database:
            if not database.execute("select 1 from owner").fetchone():
                raise UsageError("A shared dashboard needs a password. Set one with `workbench login password`.")
            for old in database.execute("select * from links").fetchall():
                if old["name"].casefold() == name.casefold():
                    if old["expires_at"] >= now:
                        raise UsageError(f'There is a link "{old["name"]}" already. Revoke it first.')
                    database.execute("delete from links where name = ?", [old["name"]])
            link = name, digest_of(secret), shows_text, now + days * 86400
            database.execute("insert into links values (?, ?, ?, ?)", link)
        return f"/view/{secret}"

    def revoke(self, name: str) -> None:
        known = [one["name"] for one in self.listed()]
        if not (found := [one for one in known if one.casefold() == name.strip().casefold()]):
            raise NotFoundError(f'There is no link "{name}". {suggestion(name, known)}')
        for one in found:
            self._file.rows("delete from links where name = ?", one)

    def listed(self) -> list[Row]:
        return [
            {"name": row["name"], "status": "active" if row["expires_at"] > time.time() else "expired"}
            | {"shows": "text" if row["shows_text"] else "figures"}
            | {"expires_at": datetime.fromtimestamp(row["expires_at"], UTC)}
            for row in self._file.rows("select * from links order by name")
        ]

    def level_of(self, secret: str) -> Level | None:
        query = "select shows_text from links where digest = ? and expires_at > ?"
        found = self._file.rows(query, digest_of(secret), time.time())
        return (Level.TEXT if found[0]["shows_text"] else Level.FIGURES) if found else None
