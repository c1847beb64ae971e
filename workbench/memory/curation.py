"""Carry out a reviewed plan, or explicit deletes and merges, and keep a record of it."""

import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from workbench.caches import fingerprint
from workbench.errors import WorkbenchError
from workbench.files import private_file
from workbench.formatting import counted
from workbench.ledger import Entry, Ledger
from workbench.masking import masked
from workbench.memory.operations import Operation, Outcome
from workbench.memory.patches import Patch
from workbench.memory.planner import Mask
from workbench.memory.plans import Plan, public_id
from workbench.memory.stores import MemoryStore, facts_in
from workbench.memory.writing import WRITERS, Writer, erase, writing
from workbench.readers.databases import DatabaseReader
from workbench.readers.sqlite import StoreError
from workbench.stores.facts import Fact

_NOT_ERASED = "the store is in use or its disk is full, so traces of the text may remain in its files"


def refusal_of(store: MemoryStore) -> str | None:
    """Why a store cannot be changed."""
    if isinstance(store.reader, DatabaseReader):
        try:
            with store.reader.opened(store.path) as database:
                return WRITERS[store.reader.name](database).refusal()
        except (StoreError, OSError) as error:
            return str(error)
    return None if store.reader.name == "markdown" else "golemcore rewrites this file at any time, so it is only read"


class Curator:
    def __init__(
        self, folder: Path, snapshots: Sequence[Path], mask: Mask, ledger: Ledger, warn: Callable[[str], None]
    ) -> None:
        self._ledger, self._warn = ledger, warn
        self.plan_file, self._activity = folder / "plan.json", folder / "activity.jsonl"
        self._folder, self._snapshots, self._mask = folder, snapshots, mask

    def activity(self) -> list[Outcome]:
        """Newest first."""
        outcomes = []
        for line in self._activity.read_bytes().splitlines() if self._activity.exists() else []:
            with suppress(ValueError):  # A line that a kill cut short.
                outcomes.append(msgspec.json.decode(line, type=Outcome))
        return outcomes[::-1]

    def carry_out(self, store: MemoryStore, operations: list[Operation], *, is_plan: bool) -> list[Outcome]:
        """A plan is carried out whole or not at all. Of explicit operations, one that is refused stops no other."""
        batch = _Batch(store, operations, self._mask, is_plan=is_plan)
        try:
            if refusal := refusal_of(store):
                raise WorkbenchError(refusal)
            if store.reader.name in WRITERS:
                self._write(store, batch)
            else:
                self._patch(store, batch)
        except (WorkbenchError, OSError) as error:
            for outcome in batch.outcomes:
                outcome.status, outcome.detail = "refused", str(error)
            batch.records.clear()
        try:
            with private_file(self._activity).open("ab") as file:
                file.write(b"\n" + msgspec.json.Encoder().encode_lines(batch.outcomes))
        except OSError as error:
            self._warn(f"This is not noted in {self._activity}: {error.strerror}.")
        if batch.records:
            self._record(store, batch)
        return batch.outcomes

    def _record(self, store: MemoryStore, batch: "_Batch") -> None:
        """A ledger forgets nothing, so it gets only hashes."""
        is_patch = store.reader.name not in WRITERS
        gone = counted(sum(len(one["deleted"]) for one in batch.records), "fact")
        text = f"{'Wrote a patch that deletes' if is_patch else 'Deleted'} {gone} of {store.name}."
        metadata = {"schema": "workbench-curation-v1", "store": store.name, "path": store.path, "is_patch": is_patch}
        metadata |= {"is_plan": batch.is_plan, "operations": batch.records}
        try:
            self._ledger.record([Entry(text, "curation", "curation", source="workbench", metadata=metadata)])
            self._ledger.checkpoint("curation", "curation")
        except (WorkbenchError, OSError) as error:
            self._warn(f"The change was made, but is not signed in the ledger. {error}")

    def _write(self, store: MemoryStore, batch: "_Batch") -> None:
        assert isinstance(store.reader, DatabaseReader)
        with writing(store.path, store.reader.name) as writer:
            facts = {fact.fact_id: fact for fact in facts_in(writer.database, store.reader)}
            texts = {key: facts[key].content for one in batch.operations for key in _losing_text(one) if key in facts}
            shown = dict(zip(texts, self._mask(list(texts.values())), strict=True))
            # An explicit delete may well be of a secret that we do not recognise.
            is_erased = not batch.is_plan or shown != texts

            def perform(operation: Operation) -> None:
                _perform(writer, operation, facts, is_erased=is_erased)

            if not (done := batch.run(facts, perform)):
                return
            deleted, merged = (sum(one.op == op for one in done) for op in ("delete", "merge"))
            explicit = {"mode": "ops", "merged": merged, "errors": len(batch.operations) - len(done)}
            planned = {"mode": "similarity_dedup", "skipped": 0}
            writer.finish({"deleted": deleted, **(planned if batch.is_plan else explicit)})
            if is_erased:
                writer.rebuild_index()
        # The change is made, so nothing from here on may fail.
        for folder in self._snapshots:
            shutil.rmtree(folder / fingerprint(store.path), ignore_errors=True)
        self._take_out_of_plan({shown[key] for one in done for key in _losing_text(one)})
        if is_erased and not erase(store.path):
            for outcome in batch.outcomes:
                outcome.detail = outcome.detail or _NOT_ERASED

    def _take_out_of_plan(self, texts: set[str]) -> None:
        """With no room to write it anew, the whole plan goes."""
        with suppress(WorkbenchError, OSError):
            (plan := Plan.load(self.plan_file)).forget(texts)
            try:
                plan.save(self.plan_file)
            except OSError:
                self.plan_file.unlink()

    def _patch(self, store: MemoryStore, batch: "_Batch") -> None:
        patch, facts = Patch(Path(store.path), self._folder), {fact.fact_id: fact for fact in store.facts}

        def perform(operation: Operation) -> None:
            if operation.content:
                raise WorkbenchError("to reword a line, edit the file itself")
            patch.delete([facts[key] for key in operation.fact_ids], facts.get(operation.kept_id or ""))

        if batch.run(facts, perform):
            target = patch.save()
            for outcome in batch.outcomes:
                if outcome.status == "done":
                    outcome.status, outcome.detail = "patch", str(target)


class _Batch:
    """Some operations on one store, each with its outcome."""

    def __init__(self, store: MemoryStore, operations: list[Operation], mask: Mask, *, is_plan: bool) -> None:
        self.operations, self.is_plan, self._mask = operations, is_plan, mask
        self.records: list[dict[str, Any]] = []  # For the ledger, of those that were done.
        now = datetime.now(UTC)
        self.outcomes = [
            Outcome(now, op, store.name, list(map(public_id, gone)), kept and public_id(kept), "done")
            for op, gone, kept in ((one.op, one.fact_ids, one.kept_id) for one in operations)
        ]

    def run(self, facts: dict[str, Fact], perform: Callable[[Operation], None]) -> list[Operation]:
        """Returns those that were done."""
        done, keepers, reviewed = [], {one.kept_id for one in self.operations}, dict(facts)
        for operation, outcome in zip(self.operations, self.outcomes, strict=True):
            try:
                operation.check(reviewed)
                if not keepers.isdisjoint(operation.fact_ids):
                    raise WorkbenchError("it deletes a fact that another operation keeps")
                if operation.content and self._mask([operation.content]) != [operation.content]:
                    raise WorkbenchError("the new text holds what looks like a secret")
                perform(operation)
            except WorkbenchError as error:
                if self.is_plan:
                    raise
                outcome.status, outcome.detail = "refused", str(error)
            else:
                done.append(operation)
                self.records.append(self._hashed(operation, reviewed))
                for key in operation.fact_ids:
                    del reviewed[key]
        return done

    def _hashed(self, operation: Operation, facts: dict[str, Fact]) -> dict[str, Any]:
        """Of masked text, as a short secret could be guessed from its hash."""
        keys = [*operation.fact_ids, *filter(None, [operation.kept_id])]
        texts = [*(masked(facts[key].content) for key in keys), operation.content]
        *hashes, new_hash = (text and sha256(text.encode(errors="replace")).hexdigest() for text in texts)
        named = [{"fact_id": key, "sha256": one} for key, one in zip(keys, hashes, strict=True)]
        kept = named.pop() if operation.kept_id else None
        return {"op": operation.op, "deleted": named, "kept": kept, "new_sha256": new_hash}


def _losing_text(operation: Operation) -> list[str]:
    return [*operation.fact_ids, *([operation.kept_id] if operation.kept_id and operation.content else [])]


def _perform(writer: Writer, operation: Operation, facts: dict[str, Fact], *, is_erased: bool) -> None:
    """The others go first, so that the one that stays may take the text of one of them."""
    kept, gone = facts[operation.kept_id] if operation.kept_id else None, [facts[key] for key in operation.fact_ids]
    writer.execute("savepoint operation")
    try:
        for fact in gone:
            writer.delete(fact, kept, is_erased=is_erased)
        if kept and (operation.op == "merge" or any(set(fact.tag_names) - set(kept.tag_names) for fact in gone)):
            facts[kept.fact_id] = writer.absorb(kept, gone, (operation.content or "").strip() or None)
    except sqlite3.IntegrityError:
        writer.execute("rollback to operation")
        raise WorkbenchError("another fact has that text already") from None
    writer.execute("release operation")
