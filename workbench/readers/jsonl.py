"""Read a JSON Lines file from where the last read ended."""

import io
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, BinaryIO, ClassVar, cast

import msgspec
import xxhash

from workbench.readers.contract import Position
from workbench.readers.records import Problem, Rows
from workbench.readers.salvage import salvage

MAX_LINE_BYTES = 256 * 2**20
MAX_LISTED_PROBLEMS = 100
_PIECE_BYTES = 2**17  # Small enough to stay in the processor's cache while it is split and decoded.

# Larger figures are damage, and would overflow a cost.
Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
RunningCount = Annotated[int, msgspec.Meta(ge=0, le=3 * 10**10)]
SearchCount = Annotated[int, msgspec.Meta(ge=0, le=10**4)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=10**9)]
Instant = Annotated[datetime, msgspec.Meta(tz=True)]
Recogniser = Callable[[dict[str, object]], bool]


class LineParser(msgspec.Struct):
    """Turns decoded lines into records. Its fields are all that it remembers between syncs."""

    decoder: ClassVar[msgspec.json.Decoder[Any]]
    unknown_records: int = 0

    def feed(self, lines: Iterable[tuple[int, Any]], rows: Rows) -> None:
        """Take decoded lines, each with its number."""
        raise NotImplementedError

    def resume(self) -> None:
        """Note that the records of all the lines so far are archived."""

    def finish(self, rows: Rows) -> None:
        """Add the records that later lines could still have changed."""


class Shape(msgspec.Struct, gc=False):
    """The fields that we use of some JSON object. The decoder skips the rest without building it."""


def decoder_of(shape: type[Shape]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, strict=False)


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
            parser.feed(_decoded(lines, parser.decoder, recognises, position), rows)
            position.lines += len(lines)
            yield position.offset
        else:
            lines = []
        position.digest = digest.hexdigest()
        position.state = msgspec.msgpack.encode(parser)
        position.unknown_records = parser.unknown_records
        # The whole records of an unfinished last line count now. It is read again once it has ended.
        parser.feed(_decoded(lines, parser.decoder, recognises, Position(lines=position.lines)), rows)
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
            _note(position, position.lines + len(lines) + 1, f"longer than {MAX_LINE_BYTES >> 20} MiB; skipped")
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


def _decoded(
    lines: list[bytes], decoder: msgspec.json.Decoder[Any], recognises: Recogniser, position: Position
) -> Iterable[tuple[int, Any]]:
    try:
        return enumerate(list(map(decoder.decode, lines)), position.lines + 1)
    except (ValueError, RecursionError):
        pass
    numbered: list[tuple[int, Any]] = []
    for number, line in enumerate(lines, position.lines + 1):
        records, cause = salvage(line, decoder, recognises)
        numbered += [(number, record) for record in records]
        if cause:
            _note(position, number, cause)
    return numbered


def _note(position: Position, line: int, cause: str) -> None:
    position.bad_lines += 1
    if len(position.problems) < MAX_LISTED_PROBLEMS:
        position.problems.append(Problem(line, cause))
