"""The messages that entries cite, as the archive has them now."""

from collections.abc import Iterable
from typing import NamedTuple

from workbench.errors import NotFoundError
from workbench.recall.entries import SNIPPET_CHARACTERS, Citation, Entry
from workbench.sessions.names import resolve
from workbench.sqltext import filled, query_file
from workbench.tables.database import Database


class Cited(NamedTuple):
    session_id: str
    message_id: str
    ordinal: int
    kind: str
    digest: str
    own_ids: list[str]  # Of its lines and its calls.
    text: str  # Masked, as is the next.
    call_text: str

    def holds(self, quotation: str) -> bool:
        return bool(wanted := _spaced(quotation)) and wanted in _spaced(f"{self.text} {self.call_text}")

    def citation(self, quotation: str = "") -> Citation:
        """A quotation is kept only if the message has it."""
        snippet = _spaced(quotation if self.holds(quotation) else self.text or self.call_text)[:SNIPPET_CHARACTERS]
        return Citation(self.session_id, self.message_id, self.digest, snippet)


class Citing:
    def __init__(self, database: Database) -> None:
        self._database = database

    def projects(self) -> dict[str, str | None]:
        """Of every session."""
        return dict(self._database.internal("select session_id, project from staging.session_facts").fetchall())

    def session_id(self, typed: str) -> str:
        return resolve(typed, self.projects())

    def messages(self, session_id: str) -> list[Cited]:
        return self._select([session_id], None, with_text=True)

    def named(self, session_id: str, names: Iterable[str]) -> list[Cited]:
        """By their ids or numbers."""
        known = {key: one for one in self.messages(session_id) for key in (one.message_id, str(one.ordinal))}
        try:
            return sorted({(one := known[name.strip().removeprefix("#")]).ordinal: one for name in names}.values())
        except KeyError as error:
            raise NotFoundError(f'This session has no message "{error.args[0]}".') from None

    def present(self, entries: Iterable[Entry], *, with_text: bool = False) -> dict[str, Cited]:
        """Those that the entries cite and that are still there, by their ids. A fork may own one by now."""
        if not (messages := sorted({one.message_id for entry in entries for one in entry.citations})):
            return {}
        owners = filled("select distinct session_id from staging.message_facts where message_id in {ids}", ids=messages)
        sessions = [one for (one,) in self._database.internal(owners).fetchall()] or [""]
        return {one.message_id: one for one in self._select(sessions, messages, with_text=with_text)}

    def _select(self, sessions: list[str], messages: list[str] | None, *, with_text: bool) -> list[Cited]:
        values = {"sessions": sessions, "messages": messages or [""], "is_all": not messages, "with_text": with_text}
        rows = self._database.internal(filled(query_file("reports/cited_messages"), **values)).fetchall()
        return [Cited(*row[:-1], *row[-1]) for row in rows]


def _spaced(text: str) -> str:
    return " ".join(text.split())
