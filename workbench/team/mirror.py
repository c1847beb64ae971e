"""Bring a mirror up to date with a team's target. Queries read only the mirror, so no push can disturb them."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Lock

from msgspec.structs import replace

from workbench.archive.catalog import Catalog, Segment
from workbench.archive.erasing import alone, erase_derived, erase_unlisted
from workbench.archive.sync import Progress, SyncReport
from workbench.archive.upkeep import GRACE_SECONDS
from workbench.caches import checksum, fingerprint
from workbench.errors import WorkbenchError
from workbench.files import private_folder, replacing, unique_name
from workbench.team import layout, snapshots
from workbench.team.allowed import tables_of
from workbench.team.layout import DamagedError, Manifest, Part
from workbench.team.snapshots import Member, Snapshot
from workbench.team.targets import Target, no_team_at, target_at

_THREADS = 8
_ATTEMPTS = 4  # A push deletes the files of the one before.


def pull(catalog: Catalog, address: str, progress: Progress) -> SyncReport:
    """An origin that cannot be read is named, stays as it was, and stops no other."""
    target = target_at(address)
    if (marker := target.read(layout.MARKER)) is None:
        raise no_team_at(address)
    layout.parse_marker(marker, f"{address}/{layout.MARKER}")
    with catalog.writing("pull", progress.waiting):
        return _Pull(catalog, target).run(progress)


class _Pull:
    def __init__(self, catalog: Catalog, target: Target) -> None:
        self._catalog, self._target, self._segments = catalog, target, catalog.segments()
        self._old = snapshots.load(catalog, self._segments)
        self._drafts, self._duties = catalog.folder / "drafts", catalog.folder / "withdrawn.json"
        self._archiving = Lock()

    def run(self, progress: Progress) -> SyncReport:
        self._erase_withdrawn()
        self._erase_leftovers()
        listed = self._target.files_under(layout.MANIFESTS)
        stamps = {origin: one.stamp for name, one in listed.items() if (origin := layout.origin_of(name))}
        new = {origin: self._old.get(origin, Member()) for origin in sorted(stamps)}
        behind = [origin for origin, member in new.items() if member.stamp != stamps[origin]]
        pool = ThreadPoolExecutor(_THREADS)
        try:
            for origin, member in zip(behind, pool.map(self._member, behind, map(stamps.get, behind)), strict=True):
                new[origin] = member
                progress.advanced(0)
        finally:
            pool.shutdown(cancel_futures=True)
        changed = {origin for origin in {*self._old, *new} if self._old.get(origin) != new.get(origin)}
        if changed:
            self._publish(new, changed)
        if not any(one.problem for one in new.values()):
            shutil.rmtree(self._drafts, ignore_errors=True)
        problems = [f"{self._target.address}: {one.problem}" for one in new.values() if one.problem]
        return SyncReport(len(new), changed, problems)

    def _member(self, origin: str, stamp: str | None) -> Member:
        old, name = self._old.get(origin, Member()), layout.manifest_name(origin)
        content, problem = None, f"{name} has gone."
        for _ in range(_ATTEMPTS):
            try:
                if (latest := self._target.read(name)) is None or latest == content:
                    break
                manifest = layout.parse_manifest(content := latest, origin)
                old = old if old.user else replace(old, user=manifest.user, machine=manifest.machine)
                return self._fetch(manifest, old, stamp or "")
            except PermissionError as error:
                return replace(old, problem=f"{error.filename} cannot be read: {error.strerror}.")
            except WorkbenchError as error:
                problem = str(error)
        return replace(old, problem=problem)

    def _fetch(self, manifest: Manifest, old: Member, stamp: str) -> Member:
        files: dict[str, list[str]] = {}
        text, sessions = {}, {"figures": 0, "text": 0}
        for part in manifest.parts:
            if unknown := part.files.keys() - tables_of(part.layer):
                raise DamagedError(f"{layout.manifest_name(manifest.origin)} lists an unknown table, {min(unknown)}.")
            sessions[part.layer] += part.sessions
            if part.layer == "text":
                key = fingerprint(part.files)
                text[key] = old.text[key] if key in old.text else self._archive(manifest.origin, part)
                continue
            for table, (digest, _) in part.files.items():
                path = snapshots.path_of(self._catalog, manifest.origin, table, digest)
                if digest not in old.files.get(table, ()) and not path.exists():
                    private_folder(path.parent)
                    self._download(manifest.origin, part, table).replace(path)
                files.setdefault(table, []).append(digest)
        counts = sessions["figures"], sessions["text"], len(manifest.rejected), manifest.forgotten
        return Member(
            stamp, manifest.user, manifest.machine, manifest.pushed_at, *counts, None, files, text, old.has_copies
        )

    def _download(self, origin: str, part: Part, table: str) -> Path:
        name = layout.file_name(origin, table, part.month, digest := part.files[table][0])
        draft = private_folder(self._drafts) / unique_name()
        if not self._target.download(name, draft):
            raise DamagedError(f"{name} is missing. The next push of its machine sends it again.")
        if checksum(draft) != digest:
            draft.unlink()
            raise DamagedError(f"{name} is damaged. Push from its machine with --full.")
        return draft

    def _archive(self, origin: str, part: Part) -> list[str]:
        from workbench.team import texts

        files = {}
        try:
            for table in part.files:
                files[table] = self._download(origin, part, table)
            with self._archiving:
                return [segment.name for segment in texts.archive(self._catalog, files)]
        finally:
            for path in files.values():
                path.unlink()

    def _publish(self, new: Snapshot, changed: set[str]) -> None:
        from workbench.team import copies, texts

        catalog, old = self._catalog, self._old
        gone, come, lost, forgetful = set[str](), set[str](), list[str](), set[str]()
        for origin in changed:
            before, after = (one.get(origin, Member()) for one in (old, new))
            was, now = ({name for names in one.text.values() for name in names} for one in (before, after))
            lost += texts.withdrawn(catalog, was - now, now - was) if was - now else []
            gone, come = gone | was - now, come | now - was
            if origin in old and (origin not in new or before.forgotten != after.forgotten):
                forgetful.add(origin)
        if lost or forgetful:
            with replacing(self._duties) as draft:
                draft.write_text(json.dumps([lost, sorted(forgetful)]))
        renewed = copies.renew(catalog, self._segments, old, new)
        outdated = {snapshots.SNAPSHOT, *(copies.TABLES if renewed else ())}
        added = [Segment(name, catalog.path_of(name).stat().st_size) for name in come]
        catalog.replace(
            [one for one in self._segments if one.name in gone or one.table in outdated],
            [*added, *(renewed or []), snapshots.save(catalog, new)],
        )
        self._erase_withdrawn()
        catalog.delete_retired(before=time.time() - GRACE_SECONDS)
        for origin in changed:
            self._sweep(origin, new.get(origin), old.get(origin))

    def _erase_leftovers(self) -> None:
        """A pull that was killed, or that gave up on an origin, may have archived text which nothing lists."""
        if (self._drafts / "text").exists():
            with alone(self._catalog):
                erase_unlisted(self._catalog)
        shutil.rmtree(self._drafts, ignore_errors=True)

    def _erase_withdrawn(self) -> None:
        """What a machine has forgotten goes from here at once, with all that was made of it."""
        if not self._duties.exists():
            return
        lost, forgetful = json.loads(self._duties.read_bytes())
        snapshot = snapshots.load(self._catalog, self._catalog.segments())
        with alone(self._catalog):
            if lost:
                erase_derived(self._catalog, lost, has_usage=True)
            erase_unlisted(self._catalog)
            for report in self._catalog.folder.glob("cache/*.pickle"):
                report.unlink()
            for origin in forgetful:
                self._sweep(origin, snapshot.get(origin))
        self._duties.unlink()

    def _sweep(self, origin: str, *kept: Member | None) -> None:
        """Delete an origin's other files. Those of its push before the last stay, for a query that is under way."""
        used = {
            snapshots.path_of(self._catalog, origin, table, digest)
            for member in filter(None, kept)
            for table, digests in member.files.items()
            for digest in digests
        }
        for path in set((self._catalog.folder / snapshots.FOLDER / origin).glob("*")) - used:
            path.unlink()
