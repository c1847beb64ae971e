"""One job of a sync: read some sources into segments. A worker process serves jobs over its pipes."""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.archive.catalog import Catalog, Reading, Segment
from workbench.archive.segments import SegmentWriter
from workbench.archive.tombstones import Sieve
from workbench.discovery.registry import READERS
from workbench.readers.contract import Position
from workbench.readers.records import Layer, Rows
from workbench.readers.sqlite import StoreError

# Source bytes between two flushes. This bounds a worker's memory, however large a file is.
_FLUSH_BYTES: dict[Layer, int] = {"usage": 160 * 2**20, "text": 16 * 2**20}
_FILES_AHEAD = 8
_PREFETCH_BYTES = 8 * 2**20


class Job(NamedTuple):
    archive: Path
    layer: Layer
    number: int
    readings: list[Reading]
    size: int


class Outcome(NamedTuple):
    segments: list[Segment]
    readings: list[Reading]
    problems: list[str]


def run(job: Job) -> Outcome:
    writer = SegmentWriter(job.archive, job.layer, job.number, Sieve(Catalog(job.archive).tombstones(), job.layer))
    outcome = Outcome(writer.segments, [], [])
    unflushed = 0
    upcoming = iter(job.readings[_FILES_AHEAD:])
    for reading in job.readings:
        # Opening and closing a SQLite file would drop this process's locks on it.
        if (later := next(upcoming, None)) and later.source.path.endswith(".jsonl"):
            _prefetch(later.source.path)
        reader = READERS[reading.source.root.reader]
        for size in _read(reading, writer.rows, outcome):
            unflushed += size
            if unflushed > _FLUSH_BYTES[job.layer]:
                writer.attribute_to(reading.source, reader)
                writer.flush()
                unflushed = 0
        writer.attribute_to(reading.source, reader)
    writer.flush()
    return outcome


def _prefetch(path: str) -> None:
    """Have the disk fetch the start of a file while others are parsed. A first sync finds few of them in memory."""
    if sys.platform == "linux":
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, _PREFETCH_BYTES, os.POSIX_FADV_WILLNEED)


def _read(reading: Reading, rows: Rows, outcome: Outcome) -> Iterator[int]:
    """Read one source and note how it went. Yields the size of each piece."""
    source = reading.source
    position = msgspec.msgpack.decode(reading.position, type=Position)
    known_problems = {problem.line for problem in position.problems}
    start = position.offset
    try:
        for offset in READERS[source.root.reader].read(source, position, rows):
            yield max(offset - start, 0)
            start = offset
    except FileNotFoundError:  # The agent has just moved or deleted it.
        return
    except Exception as error:  # One bad source never stops the rest.
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error) or type(error).__name__
        may_pass = error.may_pass if isinstance(error, StoreError) else isinstance(error, OSError | MemoryError)
        # With no stamp, the next sync tries again. Otherwise that waits until the file changes.
        outcome.readings.append(reading._replace(stamp="" if may_pass else reading.stamp, error=cause))
    else:
        outcome.readings.append(reading._replace(position=msgspec.msgpack.encode(position)))
        new_problems = (problem for problem in position.problems if problem.line not in known_problems)
        outcome.problems.extend(problem.at(source.path) for problem in new_problems)


def serve() -> None:
    """Answer jobs until the parent closes the pipe, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # Records hold no cycles.
    with suppress(EOFError, BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as parent:
        while True:
            job = pickle.load(sys.stdin.buffer)
            try:
                answer: Outcome | OSError = run(job)
            except OSError as error:
                answer = error
            pickle.dump(answer, parent)
            parent.flush()
