"""Bring a folder or a bucket up to date: new files first, then the manifest, and last delete what that does not list.

Killed at any point, the target has the whole of the last push or the whole of this one.
"""

import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import groupby

import msgspec
from msgspec.structs import replace

from workbench.caches import fingerprint
from workbench.errors import UsageError, WorkbenchError
from workbench.sqltext import rows_as_sql
from workbench.team import layout
from workbench.team.allowed import TABLES, Layer, tables_of
from workbench.team.layout import Manifest, Marker, Part
from workbench.team.origins import OwnState, TakenError
from workbench.team.outgoing import BATCH_SIZES, Outgoing, Pushed, Rejection, Share, batches
from workbench.team.targets import Target
from workbench.team.withdrawing import token_of, withdraw

_PART_SIZES: dict[Layer, int] = {"figures": 200_000, "text": 8 * 2**20}  # What one changed session sends again.


class Publisher:
    def __init__(self, outgoing: Outgoing, state: OwnState, target: Target, is_demo: bool) -> None:
        self._outgoing, self._state, self._target, self._is_demo = outgoing, state, target, is_demo
        self._origin, self._drafts = outgoing.origin, outgoing.catalog.folder / "cache/push"
        self._pushed = Pushed(target.address, outgoing.origin)
        self._present: dict[str, int] = {}

    def push(self, *, dry_run: bool = False, full: bool = False, now: datetime | None = None) -> Pushed:
        self._claim(dry_run)
        if not dry_run:
            self._state.keep_origin()
        name, forgotten = layout.manifest_name(self._origin.id), len(self._outgoing.catalog.forgotten())
        content = self._target.read(name)
        old = None if content is None else self._own(content, full)
        found = self._target.files_under(layout.data_folder(self._origin.id))
        self._present = {} if full else {name: one.size for name, one in found.items()}
        if old and not (dry_run or full) and self._is_current(old):
            parts, rejected, settles_at = old.parts, old.rejected, old.settles_at
        else:
            parts, rejected = self._send(None if full else old, dry_run)
            settles_at = self._outgoing.settles_at
        if not dry_run:
            new = Manifest(
                layout.FORMAT_VERSION, *self._origin, now or datetime.now(UTC), self._state.begin(),
                self._outgoing.key, settles_at, forgotten, parts, rejected,
            )  # fmt: skip
            if not self._target.swap(name, content, msgspec.json.encode(new)):
                raise TakenError(self._origin, self._target.address)
            for unlisted in found.keys() - new.files().keys():
                self._target.delete(unlisted)
            former = partial(token_of, self._target), partial(withdraw, self._target, self._drafts)
            self._state.clear_former(self._target.address, self._outgoing, *former)
        self._pushed.sessions = sum(part.sessions for part in parts if part.layer == "figures")
        self._pushed.text_sessions = sum(part.sessions for part in parts if part.layer == "text")
        self._pushed.text_projects, self._pushed.rejected = self._outgoing.text_projects, rejected
        return self._pushed

    def _claim(self, dry_run: bool) -> None:
        """Mark a new target as one, and refuse a folder that is for something else."""
        target = self._target
        if (content := target.read(layout.MARKER)) is None:
            marker = msgspec.json.encode(Marker(is_demo=self._is_demo))
            if target.is_empty() and (dry_run or target.swap(layout.MARKER, None, marker)):
                self._pushed.notes.append(f"{target.address} is a new target: nobody has pushed there before.")
                return
            if (content := target.read(layout.MARKER)) is None:  # Another machine may have just begun.
                raise UsageError(f"{target.address} holds other files. Push to a new or empty folder.")
        if layout.parse_marker(content, f"{target.address}/{layout.MARKER}").is_demo != self._is_demo:
            raise UsageError(f"{target.address} would mix the demo with real history. Push to another folder.")

    def _own(self, content: bytes, full: bool) -> Manifest | None:
        try:
            old = layout.parse_manifest(content, self._origin.id)
        except layout.DamagedError as error:
            if full:
                return None
            raise WorkbenchError(f"{self._target.address}: {error} Run the push again with --full.") from None
        self._state.check_own(self._origin, self._target.address, old.token, (old.user, old.machine), full=full)
        return old

    def _is_current(self, old: Manifest) -> bool:
        is_same = old.key == self._outgoing.key and time.time() < (old.settles_at or float("inf"))
        return is_same and old.files().items() <= self._present.items()

    def _send(self, old: Manifest | None, dry_run: bool) -> tuple[list[Part], list[Rejection]]:
        whole = {
            part.version: part
            for part in (old.parts if old else [])
            if layout.files_of(self._origin.id, part).items() <= self._present.items()
        }
        known = {(one.session_id, one.layer, one.version): one for one in (old.rejected if old else [])}
        parts, rejected = [], []
        for layer in BATCH_SIZES:
            changed: dict[Share, list[Share]] = {}  # A share that stands for each part, with those in it.
            for shares in self._cut(layer):
                if part := whole.get(version := fingerprint(shares)):
                    parts.append(part)
                else:
                    changed[Share("", layer, shares[0].month, version, sum(one.size for one in shares))] = shares
                rejected += [known[key] for one in shares if (key := (one.session_id, layer, one.version)) in known]
            for batch in batches(changed):
                left_out = {one.session_id for one in rejected if one.layer == layer}
                wanted = [one for whole_part in batch for one in changed[whole_part] if one.session_id not in left_out]
                rejected += (failed := self._outgoing.load(layer, wanted))
                left_out |= {one.session_id for one in failed}
                for one in batch:
                    sessions = [share.session_id for share in changed[one] if share.session_id not in left_out]
                    parts.append(self._write(Part(layer, one.month, one.version, len(sessions), {}), sessions, dry_run))
        return parts, rejected

    def _cut(self, layer: Layer) -> Iterator[list[Share]]:
        """In order of time, so that a new session changes only its month's last part."""
        shares = (one for one in self._outgoing.shares if one.layer == layer)
        for _, of_month in groupby(shares, lambda one: one.month):
            yield from batches(of_month, _PART_SIZES[layer])

    def _write(self, part: Part, sessions: list[str], dry_run: bool) -> Part:
        times = dict.fromkeys(sessions, 0) if dry_run else self._state.first_pushes(sessions)
        columns = {"session_id": "VARCHAR", "first_pushed_at": "BIGINT"}
        listed = rows_as_sql(columns, [dict(zip(columns, one, strict=True)) for one in times.items()])
        self._outgoing.database.connection.execute(f"create or replace table working.part as {listed}")
        files, before = {}, self._pushed.sent_bytes
        try:
            for table in tables_of(part.layer):
                draft = self._drafts / f"{table}.parquet"
                if written := layout.write_file(self._outgoing.database.connection, _rows_of(table), draft):
                    digest, size = files[table] = written
                    if self._present.get(name := layout.file_name(self._origin.id, table, part.month, digest)) != size:
                        self._pushed.sent_bytes += size
                        if not dry_run:
                            self._target.upload(draft, name)
        finally:
            shutil.rmtree(self._drafts, ignore_errors=True)
        self._pushed.sent_sessions += len(sessions) * (part.layer == "figures" and self._pushed.sent_bytes > before)
        return replace(part, files=files)


def _rows_of(table: str) -> str:
    """Sorted, so that the same rows give the same file."""
    added = f", {layout.ADDED[table][1]} as {layout.ADDED[table][0]}" if table in layout.ADDED else ""
    order = ", ".join(f"rows.{column}" for column in dict.fromkeys(["session_id", *TABLES[table].columns[:8]]))
    return f"select rows.*{added} from working.{table} as rows join working.part using (session_id) order by {order}"
