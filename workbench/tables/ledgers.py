"""Ledgers as DuckDB sees them. Each is checked again whenever any of its files has changed."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from workbench.caches import Cache, fingerprint
from workbench.discovery.walking import Discovery
from workbench.errors import WorkbenchError
from workbench.files import OWN_LEDGER
from workbench.ledger import Ledger, UnverifiedError
from workbench.ledger.canonical import Record, canonical, moment_of
from workbench.ledger.events import Event
from workbench.ledger.keys import KEY_ID_LENGTH
from workbench.ledger.verifying import Verdict
from workbench.parquet import record_batch, streaming
from workbench.readers.contract import Root
from workbench.sqltext import literal, read_parquet, rows_as_sql, typed_columns
from workbench.stores import ledgers

OWN_NAME = "workbench"

_EVENT = typed_columns(
    "number:BIGINT line:BIGINT created_at:TIMESTAMPTZ effective_at:TIMESTAMPTZ event_id kind session_id scope source "
    "text metadata device_id hash"
)
COLUMNS = {
    "events": typed_columns("store is_sound:BOOLEAN signed_events:BIGINT") | _EVENT,
    "checkpoints": typed_columns(
        "store checkpoint_id created_at:TIMESTAMPTZ session_id label event_count:BIGINT last_event_hash state_hash "
        "algorithm key_id has_receipt:BOOLEAN problem"
    ),
    "incidents": typed_columns(
        "store incident_id recorded_by status severity title summary created_at:TIMESTAMPTZ updated_at:TIMESTAMPTZ"
    ),
}
_BATCH_ROWS = 4096


class Ledgers:
    def __init__(self, roots: Iterable[Root], home: Path, cache: Path, warn: Callable[[str], None]) -> None:
        self._roots = [root for root in roots if root.reader == ledgers.KIND.name]
        self._home, self._cache, self._warn = home, cache, warn

    def found(self) -> dict[str, Ledger]:
        """By name: `workbench` for its own, which comes first, and else the folder."""
        own = os.path.realpath(self._home / OWN_LEDGER)
        all_found = (self.at(source.path) for source in Discovery().find(self._roots))
        by_folder = {str(one.store.folder): one for one in all_found}
        return {
            OWN_NAME if path == own else path: by_folder[path]
            for path in sorted(by_folder, key=lambda path: (path != own, path))
        }

    def at(self, path: str | Path | None) -> Ledger:
        return Ledger(path, home=self._home, warn=self._warn)

    def queries(self, tables: list[str]) -> dict[str, str]:
        """The SQL of `stored.TABLE` for each."""
        branches = {table: [rows_as_sql(COLUMNS[table], [])] for table in tables}
        for name, ledger in self.found().items():
            try:
                verdict, file = self.checked(ledger)
            except (WorkbenchError, OSError) as error:
                self._warn(f"{ledger.store.folder}: {error}")
                continue
            if not verdict.is_sound and "events" in tables:
                self._warn(f"{UnverifiedError(verdict)} Its events are listed without their text.")
            known = f"{literal(name)}, {literal(verdict.is_sound)}, {verdict.signed_events}"
            for table in tables:
                rows = (
                    _checkpoints(verdict)
                    if table == "checkpoints"
                    else _incidents(ledger)
                    if table == "incidents"
                    else []
                )
                listed = rows_as_sql(COLUMNS[table], [row | {"store": name} for row in rows])
                branches[table].append(
                    f"select {known}, * from {read_parquet([file])}" if table == "events" else listed
                )
        return {f"stored.{table}": " union all ".join(selects) for table, selects in branches.items()}

    def checked(self, ledger: Ledger) -> tuple[Verdict, Path]:
        """The verdict, and a Parquet file of the events that it is about."""
        folder, stamps = self._cache / fingerprint(str(ledger.store.folder)), stamps_of(ledger)
        verdicts, files = Cache(folder, "verdict", ".json"), Cache(folder, "events", ".parquet")
        file = files.path(fingerprint(stamps, _EVENT))
        with suppress(OSError, ValueError):
            verdict = msgspec.json.decode(
                verdicts.path(fingerprint(stamps, ledger.witness.pins())).read_bytes(), type=Verdict
            )
            if file.exists():
                return verdict, file
        rows: list[tuple[Any, ...]] = []
        with files.writing(fingerprint(stamps, _EVENT)) as draft, streaming(draft, _EVENT) as write:

            def flush() -> None:
                write(record_batch(_EVENT, list(zip(*rows, strict=True)) or [[]] * len(_EVENT)))
                rows.clear()

            def visit(number: int, line: int, record: Record, _encode: object) -> None:
                event, origin = Event.of(number, record), record.get("origin")
                device_id = str(origin["device_id"]) if isinstance(origin, dict) and origin.get("device_id") else None
                rows.append((
                    number, line, moment_of(event.timestamp), event.effective_at, event.event_id, event.kind,
                    event.session_id, event.scope, event.source, event.text, canonical(event.metadata).decode(),
                    device_id, event.hash,
                ))  # fmt: skip
                if len(rows) == _BATCH_ROWS:
                    flush()

            verdict = ledger.verify(visit)
            flush()
        with verdicts.writing(fingerprint(stamps, ledger.witness.pins())) as draft:
            draft.write_bytes(msgspec.json.encode(verdict))
        return verdict, file


def stamps_of(ledger: Ledger, *folders: Path) -> list[tuple[str, str]]:
    """Of all that a verdict rests on. A stamp has the time of the last change, which no program can set back."""
    store, discovery = ledger.store, Discovery()
    tops = (store.events, store.checkpoints, store.anchors, store.keys, *folders)
    return sorted((one.path, one.stamp) for top in tops for one in discovery.walk(str(top), Root("", "")))


def _checkpoints(verdict: Verdict) -> list[Record]:
    def problem_of(checkpoint_id: str) -> str | None:
        return next((one.code for one in verdict.failures if checkpoint_id in f"{one.file} {one.cause}"), None)

    return [
        msgspec.structs.asdict(one)
        | {"created_at": moment_of(one.created_at), "key_id": one.signer and one.signer[:KEY_ID_LENGTH]}
        | {"problem": problem_of(one.checkpoint_id)}
        for one in verdict.checkpoints
    ]


def _incidents(ledger: Ledger) -> list[Record]:
    return [
        {
            name: moment_of(one.get(name)) if kind == "TIMESTAMPTZ" else one.get(name)
            for name, kind in COLUMNS["incidents"].items()
        }
        for one in ledger.witness.incidents()
    ]
