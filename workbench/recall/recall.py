"""`History.recall`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from workbench.archive.catalog import Catalog
from workbench.caches import fingerprint, stamp_of
from workbench.errors import NotFoundError, UsageError, WorkbenchError, suggestion
from workbench.ledger import Ledger, UnverifiedError
from workbench.models.models import Models
from workbench.readers.sqlite import ENDINGS
from workbench.recall import approvals, extracting, importing, ranking
from workbench.recall.book import Book
from workbench.recall.citing import Citing
from workbench.recall.entries import Entry, Status
from workbench.search.fusion import fused
from workbench.tables.database import Database

Mode = Literal["words", "semantic", "hybrid"]

CHANGED = "A message that it cites has changed."
_GONE = "A message that it cites is gone."
_UNSIGNED = "The ledger has no signed approval of it as it is now."
_BRIEF_HEADING = "# Recall\n\nNotes that the user approved, each tied to the messages that it came from.\n"


class Checked(NamedTuple):
    entry: Entry
    doubt: str | None  # Why it is not trusted.

    def row(self) -> dict[str, object]:
        own = {name: getattr(self.entry, name) for name in Entry.__struct_fields__ if name != "salt"}
        return own | {"is_trusted": not self.doubt, "doubt": self.doubt}


class Added(NamedTuple):
    entries: list[Entry]
    known: int  # How many were here already.
    problems: list[str]


class Recall:
    """An entry is trusted while it is approved, the ledger has signed just that, and its messages are unchanged."""

    def __init__(self, catalog: Catalog, database: Database, ledger: Ledger, models: Models) -> None:
        self._catalog, self._ledger, self._models = catalog, ledger, models
        self.book, self._citing = Book(catalog), Citing(database)

    def add(
        self, session: str, messages: Iterable[str | int] | str | int, body: str, *, kind: str = "fact",
        title: str = "", trigger: str = "",
    ) -> Entry:  # fmt: skip
        """From messages of a session, by their ids or numbers. As a person wrote it, it is approved at once."""
        mark, session_id = self.book.file.mark(), self._citing.session_id(session)
        names = [str(messages)] if isinstance(messages, str | int) else list(map(str, messages))
        if not (cited := self._citing.named(session_id, names)):
            raise UsageError("Name the message that it comes from.")
        entry = Entry(
            kind=kind, title=title, body=body, trigger=trigger, session_id=session_id,
            project=self._citing.projects()[session_id], citations=[one.citation() for one in cited],
        ).checked()  # fmt: skip
        self.book.add(mark, {entry.entry_id: entry})
        return self.approve(entry.entry_id)[0]

    def import_file(
        self, path: str | Path, *, approve: bool = False, archive: Callable[[Path], object] | None = None
    ) -> Added:
        """From agentsview's sessions.db or JSON lines. With `approve`, what was reviewed there is approved here.

        `archive` adds a store's sessions, and is called if any that is cited is missing.
        """
        mark, offers = self.book.file.mark(), importing.read_offers(path := Path(path).expanduser())
        try:
            for offer in offers:
                importing.session_of(offer, self._citing)
        except UsageError as error:
            if archive and isinstance(error, NotFoundError) and path.name.endswith(ENDINGS):
                archive(path)
        placed, problems = importing.placed(offers, self._citing, self.book.ids_by_source())
        added = self.book.add(mark, {key: one.entry for key, one in placed.items()})
        waiting = {one.entry_id for one in self.book.entries() if one.status == "unreviewed"}
        vouched = [
            one.entry_id
            for one, is_vouched in placed.values()
            if is_vouched and one.status == "unreviewed" and one.entry_id in waiting
        ]
        approved = {one.entry_id: one for one in self.approve(*vouched)} if approve and vouched else {}
        known = len(offers) - len(added) - len(problems)
        return Added([approved.get(one.entry_id, one) for one in added], known, problems)

    def export(self) -> bytes:
        """JSON lines that `import_file` takes."""
        return b"".join(importing.as_line(entry) + b"\n" for entry in reversed(self.book.entries()))

    def extract(self, session: str) -> Added:
        """Send a session's prompts and replies, masked, to the extraction model. Its entries wait for a review."""
        chat, session_id = self._models.chat("extraction"), self._citing.session_id(session)
        mark, added, known, dropped = self.book.file.mark(), [], 0, 0
        messages, project = self._citing.messages(session_id), self._citing.projects()[session_id]
        problems = []
        try:
            for window in extracting.extracted(chat, messages, project, self._models.config.ask.max_usd):
                keyed = {fingerprint(one.kind, one.citations): one for one in window.entries}
                added += (new := self.book.add(mark, keyed))
                known, dropped = known + len(window.entries) - len(new), dropped + window.dropped
        except WorkbenchError as error:
            if not added:
                raise
            problems.append(f"It stopped before the end of the session. {error}")
        problems += [f"Proposals left out, as they were malformed or misquoted: {dropped}."] * bool(dropped)
        return Added(added, known, problems)

    def approve(self, *entry_ids: str, supersedes: str | None = None) -> list[Entry]:
        """As their messages are now, so this also renews an entry whose message has changed."""
        entries = list(map(self.book.get, entry_ids))
        present = self._citing.present(entries, with_text=True)
        for entry in entries:
            if not entry.citations or any(one.message_id not in present for one in entry.citations):
                raise WorkbenchError(f"{entry.entry_id} cannot be approved. {_GONE}")
            entry.citations = [present[one.message_id].citation(one.snippet) for one in entry.citations]
            entry.status, entry.superseded_by = "approved", None
        older = [self.book.get(supersedes)] if supersedes else []
        for old in older:
            if len(entries) != 1 or old.entry_id == entries[0].entry_id or old.status == "superseded":
                raise UsageError("One entry supersedes one other, which has no successor yet.")
            old.status, old.superseded_by = "superseded", entries[0].entry_id
        approvals.record(self._ledger, entries + older)
        self.book.save(*entries, *older)
        return entries

    def reject(self, *entry_ids: str) -> None:
        entries = list(map(self.book.get, entry_ids))
        withdrawn = [one for one in entries if one.status == "approved"]
        for entry in entries:
            entry.status = "rejected"
        self.book.save(*entries)
        if withdrawn:
            approvals.record(self._ledger, withdrawn)

    def delete(self, entry_id: str) -> None:
        """Erase its text for good."""
        entry = self.book.get(entry_id)
        try:
            self.reject(entry.entry_id)
        finally:
            self.book.delete(entry.entry_id)

    def entries(self, status: Status | None = None) -> list[Checked]:
        """The newest first."""
        return self._checked([one for one in self.book.entries() if status in (None, one.status)], fails_closed=False)

    def search(
        self,
        query: str = "",
        mode: Mode = "words",
        *,
        trusted: bool = True,
        project: str | None = None,
        limit: int = 10,
    ) -> list[Checked]:
        """A trusted read fails unless the ledger verifies. Any other has the unreviewed and the doubted too."""
        if mode not in get_args(Mode):
            raise UsageError(f'There is no mode "{mode}". {suggestion(mode, get_args(Mode))}')
        statuses = ("approved",) if trusted else ("approved", "unreviewed")
        entries = [one for one in self.book.entries() if one.status in statuses and project in (None, "", one.project)]
        usable = {
            one.entry.entry_id: one
            for one in self._checked(entries, fails_closed=trusted)
            if not (trusted and one.doubt)
        }
        entries, rankings = [one.entry for one in usable.values()], []
        if query.strip() and mode != "semantic":
            rankings.append(ranking.by_words(entries, query))
        if query.strip() and mode != "words":
            rankings.append(ranking.by_meaning(entries, query, self._models.embedder(), self.book))
        order = fused(*([one.entry_id for one in some] for some in rankings or [entries]))
        return [usable[entry_id] for entry_id in order[:limit]]

    def brief(self, query: str = "", mode: Mode = "words", *, project: str | None = None, max_bytes: int = 4000) -> str:
        """Trusted entries as Markdown for an agent, the best first, and each whole or not at all."""
        text = _BRIEF_HEADING
        for entry, _ in self.search(query, mode, project=project, limit=max_bytes):
            said = [
                f"{entry.title}:" * (entry.title != entry.body),
                entry.body,
                f"When: {entry.trigger}" * bool(entry.trigger),
            ]
            line = f"\n- [{entry.kind}] {' '.join(' '.join(said).split())} (recall:{entry.entry_id})"
            text += line * (len((text + line).encode()) <= max_bytes)
        return text * (text != _BRIEF_HEADING)

    def sessions_relied_on(self) -> set[str]:
        """Those that approved entries cite."""
        return {cited.session_id for one in self.book.entries() if one.status == "approved" for cited in one.citations}

    def key(self, *, with_messages: bool = False) -> str:
        """Changes when any entry or review does and, if asked, when any message may have."""
        segments = self._catalog.segments() if with_messages else None
        return fingerprint(stamp_of(self.book.file.path), stamp_of(self._ledger.store.events), segments)

    def _checked(self, entries: list[Entry], *, fails_closed: bool) -> list[Checked]:
        approved, unsigned = [one for one in entries if one.status == "approved"], _UNSIGNED
        try:
            signed = approvals.approved_digests(self._ledger) if approved else {}
        except UnverifiedError:
            if fails_closed:
                raise
            signed, unsigned = {}, "The ledger does not verify."
        present = self._citing.present(approved)

        def doubt(entry: Entry) -> str | None:
            if entry.status != "approved":
                return f"It is {entry.status}."
            if signed.get(entry.entry_id) != entry.digest:
                return unsigned
            if any(one.message_id not in present for one in entry.citations):
                return _GONE
            return CHANGED if any(present[one.message_id].digest != one.digest for one in entry.citations) else None

        return [Checked(entry, doubt(entry)) for entry in entries]
