"""Bring a database up to date in one transaction. Killed at any point, it has all of the last push or all of this."""

import time
from collections.abc import Container
from typing import TYPE_CHECKING

from workbench.archive.quoting import files_in
from workbench.caches import fingerprint, stamp_of
from workbench.errors import WorkbenchError
from workbench.formatting import counted
from workbench.search.semantic import is_built
from workbench.team.allowed import Layer
from workbench.team.origins import OwnState
from workbench.team.outgoing import BATCH_SIZES, Outgoing, Pushed, Rejection, batches
from workbench.team.postgres import schema, vectors
from workbench.team.postgres.holdings import Held, Holdings
from workbench.team.postgres.server import Connection, Server

if TYPE_CHECKING:
    from workbench.history import History
    from workbench.search.semantic.index import SemanticIndex


class Loader:
    def __init__(self, outgoing: Outgoing, state: OwnState, address: str, history: "History") -> None:
        self._outgoing, self._state, self._history, self._server = outgoing, state, history, Server(address)
        self._origin, self._pushed = outgoing.origin, Pushed(self._server.name, outgoing.origin)
        self._is_whole = True  # Unless some vectors have to wait.

    def push(self, *, dry_run: bool, full: bool) -> Pushed:
        name, is_demo = self._server.name, self._history.scope.is_demo
        with self._server.connected() as connection:
            there = Holdings(connection, self._outgoing, self._state)
            if dry_run:
                self._rehearse(there, exists=schema.check(connection, name, is_demo), full=full)
            else:
                schema.prepare(connection, name, is_demo)
                self._state.keep_origin()
                if self._is_current(there, full=full):
                    there.report_in()
                    there.read()
                else:
                    self._send(connection, there, full=full)
                self._state.clear_former(name, self._outgoing, there.token_of, there.take_from)
        pushed = self._pushed
        for layer, held in there.held.items():
            pushed.rejected += [
                Rejection(name, layer, one.version, one.cause) for name, one in held.items() if one.cause
            ]
        pushed.sessions, pushed.text_sessions = len(there.sessions("figures")), len(there.sessions("text"))
        pushed.text_projects = self._outgoing.text_projects
        return pushed

    def _rehearse(self, there: Holdings, *, exists: bool, full: bool) -> None:
        if exists:
            self._is_current(there, full=full)
            there.read()
        for layer in BATCH_SIZES:
            self._renew(there, layer, full=full, dry_run=True)
        if there.sessions("text") and is_built(self._outgoing.catalog):
            self._pushed.notes.append(f"With pgvector, that text's passages go too: {', '.join(vectors.COLUMNS)}.")

    def _send(self, connection: Connection, there: Holdings, *, full: bool) -> None:
        (index, behind), token = self._index(connection), self._state.begin()
        with connection.transaction():
            there.claim(token)
            self._is_current(there, full=full)  # Another copy of this archive may have pushed meanwhile.
            there.read()
            changed = {layer: self._renew(there, layer, full=full, dry_run=False) for layer in BATCH_SIZES}
            embedded = self._renew_vectors(connection, there, index, behind) if index else []
            there.write({*changed["figures"], *changed["text"], *embedded})
            there.finish(token, self._key() if self._is_whole else "")
            there.link(sorted({*changed["figures"], *changed["text"]}))
        if self._pushed.sent_sessions > len(there.held["figures"]) // 2:
            there.analyse()

    def _renew(self, there: Holdings, layer: Layer, *, full: bool, dry_run: bool) -> list[str]:
        """Returns the sessions that were sent or withdrawn."""
        wanted = {one.session_id: one for one in self._outgoing.shares if one.layer == layer}
        held = there.held[layer]
        same = {name for name in wanted.keys() & held.keys() if wanted[name].version == held[name].version and not full}
        changed = sorted({*wanted, *held} - same)
        there.held[layer] = held = {name: held[name] for name in same}
        if not dry_run:
            there.withdraw(layer, changed)
        for batch in batches(one for name, one in wanted.items() if name not in same):
            causes = {one.session_id: one.cause for one in self._outgoing.load(layer, batch)}
            held |= {one.session_id: Held(one.version, causes.get(one.session_id)) for one in batch}
            self._pushed.sent_sessions += (len(batch) - len(causes)) * (layer == "figures")
            if not dry_run:
                self._pushed.sent_bytes += there.add_loaded(layer, [one.session_id for one in batch])
        return changed

    def _index(self, connection: Connection) -> tuple["SemanticIndex | None", Container[str]]:
        """The semantic index, if any of it can go, and the sessions for which it is behind."""
        if not is_built(self._outgoing.catalog):
            return None, ()
        if not (sessions := {one.session_id for one in self._outgoing.shares if one.layer == "text"}):
            self._pushed.notes.append("No embeddings were sent. They go only with a project's text: see --text.")
            return None, ()
        try:
            index, _ = self._history.meaning.fresh(is_patient=True)
        except WorkbenchError as error:
            self._without_vectors(f"Embeddings were skipped. {error}")
            return None, ()
        if cause := vectors.prepare(connection, index):
            self._without_vectors(f"Embeddings were skipped, as {cause}.")
            return None, ()
        if behind := sessions & index.outdated(self._history.searcher.sessions()).keys():
            self._without_vectors(f"The embeddings of {counted(len(behind), 'session')} go with the next push.")
        return index, behind

    def _without_vectors(self, note: str) -> None:
        self._pushed.notes.append(note)
        self._is_whole = False

    def _renew_vectors(
        self, connection: Connection, there: Holdings, index: "SemanticIndex", behind: Container[str]
    ) -> list[str]:
        model, held = index.embedder.model_id, there.held["text"]
        missing = [name for name in there.sessions("text") if held[name].model_id != model and name not in behind]
        there.delete("passages", missing)
        self._pushed.sent_bytes += vectors.copy(connection, self._origin.id, index, missing)
        held |= {name: held[name]._replace(model_id=model) for name in missing}
        return missing

    def _key(self) -> str:
        indexes = files_in(self._outgoing.catalog, "semantic-*")
        return fingerprint(self._outgoing.key, [(path.name, stamp_of(path)) for path in indexes])

    def _is_current(self, there: Holdings, *, full: bool) -> bool:
        """It raises unless the origin's rows there are this archive's own."""
        if not (last := there.last_push()):
            return False
        self._state.check_own(self._origin, self._server.name, last.token, (last.user, last.machine), full=full)
        return not full and last.key == self._key() and time.time() < (last.settles_at or float("inf"))
