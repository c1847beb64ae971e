"""One ledger, and all that can be done with it. Whatever reads it checks it first, and fails closed."""

import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.files import OWN_LEDGER, workbench_home
from workbench.ledger.appending import Appended, Entry, append, parse_scope
from workbench.ledger.canonical import Record
from workbench.ledger.chain import Chain
from workbench.ledger.checkpoints import Checkpoint, Signatures, write_checkpoint
from workbench.ledger.events import Event
from workbench.ledger.keys import KEY_ID_LENGTH, Keys, fingerprint_of
from workbench.ledger.problems import UnverifiedError
from workbench.ledger.state import VARIANTS, State
from workbench.ledger.store import Store
from workbench.ledger.verifying import Verdict, Visit, verify
from workbench.ledger.witness import Witness

if TYPE_CHECKING:
    from workbench.ledger.knowledge.knowledge import Knowledge
    from workbench.ledger.quarantine import Quarantine
    from workbench.ledger.repair import Repairs
    from workbench.ledger.vault import Vault

Scopes = Sequence[str] | None


class Ledger:
    def __init__(
        self, path: str | Path | None = None, *, home: Path | None = None, warn: Callable[[str], None] | None = None
    ) -> None:
        """With no path, Workbench's own. What is remembered of it lies in `home`, the Workbench folder."""
        self._home = home = home or workbench_home()
        self.store = Store(Path(path) if path else home / OWN_LEDGER)
        self.witness = Witness(home, self.store)
        self.warn = warn or (lambda said: print(said, file=sys.stderr))

    def __repr__(self) -> str:
        return f"<Ledger in {self.store.folder}>"

    def beside(self, path: str | Path) -> "Ledger":
        """Another ledger, of which the same Workbench folder remembers."""
        return Ledger(path, home=self._home, warn=self.warn)

    def exists(self) -> bool:
        """One that was signed is still there to be checked when its events are gone."""
        return bool(self.store.exists() or self.store.is_signed() or self.witness.pins().event_count)

    def require(self) -> None:
        if not self.exists():
            raise UsageError(f"There is no ledger in {self.store.folder}. `workbench ledger ingest` starts one.")

    def ingest(self, text: str, kind: str = "note", **fields: Any) -> str:
        """Add one event, with any `session_id`, `scope`, `source` and `metadata`. Returns its id."""
        return self.append([Entry(text, kind, **fields)]).event_ids[0]

    def append(self, entries: Iterable[Entry], *, at: datetime | None = None) -> Appended:
        """All of them or none. It is refused while another device holds a lease on this ledger."""
        self._heed_leases()
        return self.record(entries, at=at)

    def record(self, entries: Iterable[Entry], *, at: datetime | None = None) -> Appended:
        """Append whoever holds the lease: for what has happened already, or for a caller who has looked."""
        return append(self.store, entries, self.warn, at)

    def ingest_documents(
        self, paths: Sequence[Path], *, session_id: str = "documents", scope: str = "private"
    ) -> list[Record]:
        """Add text files, and those in folders. One that the ledger has as it is now is not added again."""
        from workbench.ledger.ways_in import document_entries, files_in

        files, scope, rows = dict(files_in(paths)), parse_scope(scope), []
        self._heed_leases()
        with self.store.locked():
            held = self.events(kind="document") if self.store.exists() else []
            versions = {
                str(one.metadata.get("source_file")): (one.metadata.get("file_sha256"), one.scope) for one in held
            }
            for path, name in files.items():
                row: Record = {"path": name, "status": "added", "events": 0, "skipped": None}
                try:
                    entries = document_entries(path, name, session_id, scope)
                except (UsageError, PermissionError) as error:
                    row |= {"status": "skipped", "skipped": str(error)}
                else:
                    if versions.get(str(path)) == (entries[0].metadata["file_sha256"], scope):
                        row |= {"status": "unchanged", "skipped": f"{name} has not changed since it was added."}
                    else:
                        row["events"] = len(self.record(entries).event_ids)
                rows.append(row)
        return rows

    def verify(self, visit: Visit | None = None) -> Verdict:
        """It changes nothing in the store. A pass is remembered outside it, and a failure is recorded there."""
        self.require()
        return verify(self.store, self.witness, visit)

    def verified(self, visit: Visit | None = None) -> Verdict:
        """Likewise, but it raises unless the ledger is sound."""
        return self._sound(self.verify(visit))

    def checkpoint(self, session_id: str = "default", label: str = "", *, at: datetime | None = None) -> Checkpoint:
        """Sign all the events, if all that was signed before still holds."""
        self.require()
        with self.store.locked():
            return self.sign(self.verify(), session_id, label, at).checkpoints[-1]

    def sign(self, verdict: Verdict, session_id: str, label: str, at: datetime | None = None) -> Verdict:
        """For a caller who has held the lock since before `verdict`. Returns the verdict as it is afterwards."""
        session_id, label = (text.encode(errors="replace").decode() for text in (session_id, label))
        if not (self._sound(verdict).event_count and verdict.last_event_hash):
            raise WorkbenchError("The ledger is empty, so there is nothing to sign.")
        keys, pinned = Keys(self.store), self.witness.pins().signers
        is_new = not keys.has_anchor_key()
        signer = fingerprint_of(keys.anchor().public_key().public_bytes_raw())
        if pinned and signer not in pinned and not is_new:
            advice = f"If you put it there, run `workbench ledger trust {signer[:KEY_ID_LENGTH]}`."
            raise WorkbenchError(f"The store's key is not a pinned one, so nothing is signed. {advice}")
        self.witness.remember({signer})
        made = write_checkpoint(self.store, self._state(verdict), verdict.last_event_hash, session_id, label, at)
        self.witness.remember(set(), [made])
        if self.witness.pins().written:
            with self.witness.changing() as pins:
                pins.written = []
        return replace(
            verdict, ok=True, failures=[], warnings=[one for one in verdict.warnings if one.code != "unsigned_tail"],
            signed_events=verdict.event_count, checkpoints=[*verdict.checkpoints, made], state_variant=VARIANTS[0].name,
        )  # fmt: skip

    def trust(self, key_id: str) -> Verdict:
        """Accept a key that has signed this store, or that it now holds."""
        self.require()
        signatures = Signatures(self.store)
        seen = {one.signer for one in signatures.checkpoints if one.signer} | signatures.own_keys
        known = {signer[:KEY_ID_LENGTH]: signer for signer in seen}
        if not (signer := known.get(key_id.strip().lower())):
            raise UsageError(
                f'No key "{key_id}" has signed this ledger. Its keys: {", ".join(sorted(known)) or "none"}.'
            )
        self.witness.remember({signer} if self.witness.pins().signers else {signer} | signatures.own_keys)
        return self.verify()

    def reset(self) -> Verdict:
        """Accept the store as it is now, after a restore, if nothing else is wrong with it. The signers stay pinned."""
        self.require()
        if not (verdict := verify(self.store, self.witness, checks_head=False)).is_sound:
            return verdict
        self.witness.forget_head()
        return self.verify()

    def repair(self, *, dry_run: bool = False) -> "Repairs":
        from workbench.ledger.repair import repair

        self.require()
        return repair(self.store, dry_run=dry_run)

    def read(self, kind: str | None = None) -> tuple[Verdict, list[Event]]:
        """The verdict, and the events if it is sound."""
        events = []

        def visit(number: int, _line: int, record: Record, _encode: object) -> None:
            if kind is None or record.get("kind") == kind:
                events.append(Event.of(number, record))

        verdict = self.verify(visit)
        return verdict, _marked(events, verdict) if verdict.is_sound else []

    def events(self, kind: str | None = None) -> list[Event]:
        """With their text as it is stored, unmasked."""
        verdict, events = self.read(kind)
        self._sound(verdict)
        return events

    def search(
        self, text: str, *, session_id: str | None = None, scopes: Scopes = None, limit: int = 12,
        where: Callable[[Record], bool] | None = None,
    ) -> Record:  # fmt: skip
        """The events that have all the words, the best first. With no words, the newest."""
        from workbench.ledger.knowledge.reading import cited
        from workbench.ledger.searching import Ranking

        self.require()
        ranking = Ranking(text, limit, session_id, list(map(parse_scope, scopes or [])), where)
        verdict = self._sound(verify(self.store, self.witness, ranking.visit, is_quick=True))
        rows = [cited(event, None) for event in _marked(ranking.best(), verdict)]
        return {"total": ranking.total, "rows": [row | {"snippet": ranking.snippet(row["text"])} for row in rows]}

    def knowledge(self, at: datetime | None = None, *, scopes: Scopes = None) -> "Knowledge":
        from workbench.ledger.knowledge.knowledge import Knowledge

        return Knowledge(_within(self.events(), scopes), at)

    def rehydrate(
        self, session_id: str = "default", query: str | None = None, *, mode: str = "keyword", scopes: Scopes = None,
        max_characters: int = 8000,
    ) -> Record:  # fmt: skip
        """A `context_block` of the session's events that match `query` or, to `resume`, of its last turns."""
        from workbench.ledger import rehydrating
        from workbench.ledger.knowledge.knowledge import Knowledge

        if mode not in (modes := ("keyword", "resume")):
            raise UsageError(f'There is no mode "{mode}". {suggestion(mode, modes)}')
        verdict, events = self.read()
        if not verdict.ok:
            raise UnverifiedError(verdict)
        knowledge, lines = Knowledge(_within(events, scopes)), rehydrating.heading(verdict, session_id)
        left = max_characters - sum(len(line) + 1 for line in lines)
        if mode == "resume" and (packet := rehydrating.packet_of(knowledge, session_id))["recent_turns"]:
            rows, body = rehydrating.resumed(packet, left)
        else:
            mode, (rows, body) = "keyword", rehydrating.recalled(knowledge, session_id, query or "", left)
        return {"ok": True, "status": "PASS", "mode": mode, "context_block": "\n".join(lines + body), "rows": rows}

    def write_packet(self, session_id: str = "default") -> str:
        """Sign the ledger, and save a resume packet in it. Returns the packet's path."""
        from workbench.ledger import rehydrating
        from workbench.ledger.knowledge.knowledge import Knowledge

        self.require()
        with self.store.locked():
            self.checkpoint(session_id, "handoff_export")
            verdict, events = self.read()
            packet = rehydrating.packet_of(Knowledge(events), session_id)
            return rehydrating.save_packet(self.store, self._sound(verdict), session_id, packet)

    def promote_synthesis(self, proposal_id: str) -> str:
        """Add one of `knowledge().synthesis()` to the ledger. Returns the event's id."""
        from workbench.ledger.knowledge.truth import PROMOTED

        self.require()
        with self.store.locked():
            offered = {one["proposal_id"]: one for one in self.knowledge().synthesis()}
            if not (proposal := offered.get(proposal_id)):
                raise UsageError(
                    f'There is no proposal "{proposal_id}" now. {suggestion(proposal_id, offered, "Offered")}'
                )
            metadata = {"proposal_id": proposal_id, "citations": proposal["citations"], "owner_authorized": True}
            metadata["freshness_category"] = "summary"
            return self.ingest(
                proposal["text"], PROMOTED, source=f"knowledge:synthesis:{proposal_id}", metadata=metadata
            )

    def rebuild_index(self) -> int:
        """Write Total Recall's SQLite index anew. Returns how many events it holds."""
        from workbench.ledger import store_index

        self.require()
        with self.store.locked():
            verdict, events = self.read()
            store_index.rebuild(self.store, events, self._state(self._sound(verdict)).hexdigest())
        return len(events)

    @property
    def quarantine(self) -> "Quarantine":
        from workbench.ledger.quarantine import Quarantine

        return Quarantine(self)

    @property
    def vault(self) -> "Vault":
        from workbench.ledger.vault import Vault

        return Vault(self)

    def _heed_leases(self) -> None:
        if self.store.remotes.exists():
            from workbench.ledger.transfer.remotes import heed_leases

            heed_leases(self)

    def _state(self, verdict: Verdict) -> State:
        """Of all the events. The caller holds the lock."""
        state, last = State(verdict.event_count, verdict.last_event_hash), None
        with self.store.events.open("rb") as file:
            for _, event, encode in Chain(file, self.store.events.stat().st_size):
                state.add(event, encode)
                last = event["hash"]
        if last != verdict.last_event_hash:
            raise WorkbenchError("Something changed the ledger without taking its lock. Try again.")
        return state

    @staticmethod
    def _sound(verdict: Verdict) -> Verdict:
        if not verdict.is_sound:
            raise UnverifiedError(verdict)
        return verdict


def _marked(events: list[Event], verdict: Verdict) -> list[Event]:
    for event in events:
        event.is_signed = event.number <= verdict.signed_events
    return events


def _within(events: list[Event], scopes: Scopes) -> list[Event]:
    allowed = list(map(parse_scope, scopes or []))
    return [event for event in events if event.scope in allowed] if allowed else events
