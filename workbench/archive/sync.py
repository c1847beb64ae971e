"""Bring one layer of the archive up to date with the agents' files."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from workbench.archive import jobs, upkeep
from workbench.archive.catalog import Catalog, Reading
from workbench.archive.jobs import Job, Outcome
from workbench.archive.segments import last_job_number
from workbench.discovery.registry import READERS
from workbench.errors import WorkbenchError
from workbench.files import await_disk
from workbench.readers.contract import Position, Source
from workbench.readers.records import Layer

_MAX_WORKERS = 6  # More would pass 600 MB between them.
_BYTES_PER_WORKER = 16 * 2**20  # Less than this is read sooner than a process starts.
_MAX_JOB_BYTES = 128 * 2**20
_MIN_JOB_BYTES = 8 * 2**20
_MAX_REPORT_TEXT_BYTES = 32 * 2**20
_WARNING_DAYS = 10


class Progress:
    """Told how a sync is going. This one keeps quiet."""

    def waiting(self) -> None:
        """Another sync holds the lock."""

    def started(self, layer: Layer, size: int) -> None:
        """Workers have begun on `size` bytes."""

    def advanced(self, size: int) -> None:
        """That many more bytes are archived."""

    def finished(self) -> None:
        """The layer is done."""


@dataclass
class SyncReport:
    """What a sync found. `problems` are the new ones and the unreadable files, each as `FILE:LINE: cause`."""

    files_found: int = 0
    files_read: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    failed_files: set[str] = field(default_factory=set)
    has_unread_text: bool = False  # In a large source, some of whose sessions may have no usage.
    sources: list[Source] = field(default_factory=list, repr=False)
    expiring: list[Source] = field(default_factory=list, repr=False)  # Will soon be deleted, with unarchived text.


def sync_layer(catalog: Catalog, layer: Layer, sources: list[Source], report: SyncReport, progress: Progress) -> None:
    if _changed(catalog.stamps(layer), sources):
        _read_changed(catalog, layer, sources, report, progress)
    errors = catalog.errors(layer)
    failures = {source.path: errors[source.key] for source in sources if source.key in errors} if errors else {}
    report.failed_files.update(failures)
    report.problems = sorted({*report.problems, *(f"{path}: {cause}" for path, cause in failures.items())})


def _read_changed(
    catalog: Catalog, layer: Layer, sources: list[Source], report: SyncReport, progress: Progress
) -> None:
    with catalog.writing(layer, progress.waiting):
        upkeep.delete_drafts(catalog, layer)
        planned, worker_count = _plan(catalog, layer, sources)
        outcomes: Iterable[tuple[Job, Outcome]] = ((job, jobs.run(job)) for job in planned)
        if worker_count:
            from workbench.archive.workers import run_in_parallel

            size = sum(job.size for job in planned)
            outcomes = run_in_parallel(planned, worker_count, lambda: progress.started(layer, size))
        try:
            for job, outcome in outcomes:
                for segment in outcome.segments:  # Here, so that no worker waits for the disk.
                    await_disk(catalog.path_of(segment.name))
                catalog.publish(layer, outcome.segments, outcome.readings)
                report.files_read.update(reading.source.key for reading in outcome.readings)
                report.problems += outcome.problems
                progress.advanced(job.size)
        finally:
            progress.finished()
        upkeep.tidy(catalog, layer)


def sync_for_report(catalog: Catalog, sources: list[Source], report: SyncReport, progress: Progress) -> None:
    """Where no usage is logged, text is all that a cost report has to go on. It waits only for a small source's."""
    needed = [source for source in sources if not READERS[source.root.reader].logs_usage]
    if small := [source for source in needed if source.size <= _MAX_REPORT_TEXT_BYTES]:
        sync_layer(catalog, "text", small, report, progress)
    if large := [source for source in needed if source.size > _MAX_REPORT_TEXT_BYTES]:
        report.has_unread_text = bool(_changed(catalog.stamps("text"), large))
    report.expiring = _expiring(catalog, sources)


class _Impatient(Progress):
    def waiting(self) -> None:
        raise BlockingIOError


def keep_expiring(catalog: Catalog, report: SyncReport) -> None:
    """Archive the text that an agent will soon delete, if it is little and no other sync is at it."""
    if report.expiring and sum(source.size for source in report.expiring) <= _MAX_REPORT_TEXT_BYTES:
        with suppress(OSError, WorkbenchError):  # They stay listed, and the report is good without them.
            sync_layer(catalog, "text", report.expiring, report, _Impatient())
            report.expiring = _changed(catalog.stamps("text"), report.expiring)


def _expiring(catalog: Catalog, sources: list[Source]) -> list[Source]:
    """The files that hold text that is not archived, and that their agent will soon delete."""
    now = time.time()
    at_risk_before = {
        name: (now - (reader.keeps_days - _WARNING_DAYS) * 86400) * 1e9 if reader.keeps_days else 0
        for name, reader in READERS.items()
    }
    old = [source for source in sources if source.modified_ns < at_risk_before[source.root.reader]]
    return _changed(catalog.stamps("text"), old) if old else []


def _stamp(source: Source) -> str:
    return f"{READERS[source.root.reader].version} {source.stamp}"


def _changed(stamps: dict[str, str], sources: list[Source]) -> list[Source]:
    return [source for source in sources if stamps.get(source.key) != _stamp(source)]


def _plan(catalog: Catalog, layer: Layer, sources: list[Source]) -> tuple[list[Job], int]:
    """Share the changed sources out among jobs, and say how many worker processes they are worth."""
    stamps = catalog.stamps(layer)
    changed = _changed(stamps, sources)
    positions = catalog.positions(layer, (one.key for one in changed if one.key in stamps))
    start = msgspec.msgpack.encode(Position())
    work = []
    for source in changed:
        position = positions.get(source.key, start)
        known = msgspec.msgpack.decode(position, type=Position)
        if stamps.get(source.key, "").partition(" ")[0] != _stamp(source).partition(" ")[0]:
            position = msgspec.msgpack.encode(known := Position(past=known.past))
        unread = source.size - known.offset
        work.append((unread if unread >= 0 else source.size, Reading(source, _stamp(source), position)))
    work.sort(key=lambda item: -item[0])

    remaining = sum(size for size, _ in work)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    worker_count = min(cores, _MAX_WORKERS, remaining // _BYTES_PER_WORKER)
    planned: list[Job] = []
    number = last_job_number(catalog.folder, layer)
    readings, job_size = [], 0
    for index, (size, reading) in enumerate(work, 1):
        readings.append(reading)
        job_size += size
        # Jobs shrink toward the end, so that the workers finish together.
        target = min(max(remaining // (2 * worker_count or 1), _MIN_JOB_BYTES), _MAX_JOB_BYTES)
        if job_size >= target or index == len(work):
            planned.append(Job(catalog.folder, layer, number + len(planned) + 1, readings, job_size))
            remaining -= job_size
            readings, job_size = [], 0
    return planned, min(worker_count, len(planned))
