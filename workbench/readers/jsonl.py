"""Read a JSON Lines file from where the last read ended."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, ClassVar, cast

import msgspec
import xxhash

from workbench.readers.contract import Position
from workbench.readers.records import Rows
from workbench.readers.salvage import Recogniser
from workbench.readers.shapes import Shape, decoded

MAX_LINE_BYTES = 256 * 2**20
_PIECE_BYTES = 2**17  # Small enough to stay in the processor's cache while it is split and decoded.


class LineParser(msgspec.Struct):
    """Turns decoded lines into records. Its fields are all that it remembers between syncs."""

    shape: ClassVar[type[Shape]]
    unknown_records: int = 0

    def feed(self, lines: Iterable[tuple[int, Any]], rows: Rows) -> None:
        """Take decoded lines, each with its number."""
        raise NotImplementedError

    def resume(self) -> None:
        """Note that the records of all the lines so far are archived."""

    def finish(self, rows: Rows) -> None:
        """Add the records that later lines could still have changed."""


def open_bytes(path: str) -> BinaryIO:
    if not path.endswith(".zst"):
        return open(path, "rb")
    import pyzstd

    return cast(BinaryIO, pyzstd.ZstdFile(path))


def read_lines(path: str, parser: LineParser, recognises: Recogniser, position: Position, rows: Rows) -> Iterator[int]:
    """Feed the new lines of a file to `parser`, or all of them if the part already read has changed."""
    file, digest = _open_at(path, position)
    if position.offset:
        parser = msgspec.msgpack.decode(position.state, type=type(parser))
        parser.resume()
    try:
        for lines in _pieces(file, digest, position):
            if not lines[-1].endswith(b"\n"):
                break
            parser.feed(decoded(lines, parser.shape, position, recognises), rows)
            position.lines += len(lines)
            yield position.offset
        else:
            lines = []
        position.digest = digest.hexdigest()
        position.state = msgspec.msgpack.encode(parser)
        position.unknown_records = parser.unknown_records
        # The whole records of an unfinished last line count now. It is read again once it has ended.
        parser.feed(decoded(lines, parser.shape, Position(lines=position.lines), recognises), rows)
    finally:
        file.close()
        parser.finish(rows)


def _open_at(path: str, position: Position) -> tuple[BinaryIO, xxhash.xxh3_64]:
    """Open a file at `position`, which goes back to the start if the file was rewritten."""
    file, digest = open_bytes(path), xxhash.xxh3_64()
    remaining = position.offset
    while remaining and (piece := file.read(min(remaining, _PIECE_BYTES))):
        digest.update(piece)
        remaining -= len(piece)
    if not position.offset or digest.hexdigest() == position.digest:
        return file, digest
    file.close()
    position.offset = position.lines = position.bad_lines = 0
    position.problems = []
    return _open_at(path, position)


def _pieces(file: BinaryIO, digest: xxhash.xxh3_64, position: Position) -> Iterator[list[bytes]]:
    """Lists of whole lines, which `digest` and `position` take in; then an unfinished last line, alone."""

    def take(data: bytes | memoryview) -> None:
        digest.update(data)
        position.offset += len(data)

    while piece := file.read(_PIECE_BYTES):
        lines = io.BytesIO(piece).readlines()
        last = lines.pop()
        take(memoryview(piece)[: -len(last)])
        if not last.endswith(b"\n"):
            last += file.readline(MAX_LINE_BYTES)
        if len(last) > MAX_LINE_BYTES:
            position.note(position.lines + len(lines) + 1, f"longer than {MAX_LINE_BYTES >> 20} MiB; skipped")
            take(last)
            while not last.endswith(b"\n") and (last := file.readline(_PIECE_BYTES)):
                take(last)
            yield [*lines, b"\n"]
        elif last.endswith(b"\n"):
            take(last)
            yield [*lines, last]
        else:
            yield from filter(None, [lines, [last]])
            return
