"""Read the events in order, checking each one's hash and its link to the one before."""

import json
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any, BinaryIO

import msgspec

from workbench.ledger.canonical import Record, canonical, digest, escaped, without
from workbench.ledger.problems import Problem

MAX_LINE_BYTES = 64 * 2**20
REPAIR = "`workbench ledger repair`"

Encoder = Callable[[Any], bytes]

_BLOCK_BYTES = 2**18
_HASH_BYTES = len(',"hash":""') + 64


def _plain_float(text: str) -> float:
    if (value := float(text)) and not 1e-4 <= abs(value) < 1e16:
        raise ValueError
    return value


# msgspec is several times quicker, and spells all as Python does except NaN and floats with an exponent.
_decode = msgspec.json.Decoder(dict, float_hook=_plain_float).decode
_encode = msgspec.json.Encoder(order="sorted").encode


class Chain:
    """One pass over the first `size` bytes of a file. It ends at the first fault, which is then in `failure`."""

    def __init__(self, file: BinaryIO, size: int, known: int = 0) -> None:
        """The caller will see that the first `known` events end in a hash that has passed before.

        Only that chain's own bytes can lead there, so these are hashed as they stand, and not spelled anew.
        """
        self._file, self._size, self._known = file, size, known
        self.failure: Problem | None = None
        self.warnings: dict[str, Problem] = {}
        self._is_cut = False

    def __iter__(self) -> Iterator[tuple[int, Record, Encoder]]:
        """Each event with its line's number, and a function that gives its canonical form."""
        previous, number, known = None, 0, self._known
        for lines in self._blocks():
            for line in lines:
                number += 1
                try:
                    record, encode = _decode(line), _encode
                    stored = record.pop("hash")
                    body = _encode(record) if number > known else line.replace(f',"hash":"{stored}"'.encode(), b"", 1)
                    is_plain = sha256(body).hexdigest() == stored and len(line) == len(body) + _HASH_BYTES
                except (ValueError, KeyError, RecursionError):
                    is_plain = False
                if not is_plain:
                    if not line.strip():
                        continue
                    if isinstance(found := self._examine(line, number), Problem):
                        self.failure = found
                        return
                    record, stored, encode = found, found["hash"], canonical
                if record.get("prev_hash") != previous:
                    cause = "this event does not follow the one before it. One was removed, added, moved or changed."
                    self.failure = Problem("prev_hash_mismatch", cause, number)
                    return
                if number > known and not line.isascii() and len(escaped(line)) != len(line):
                    cause = f"Total Recall 1.3.0 cannot read its raw line separator. {REPAIR} escapes that."
                    self._warn("raw_line_separator", cause, number)
                record["hash"] = previous = stored
                yield number, record, encode
        if self._is_cut and line.strip():
            self._warn("missing_final_newline", f"the file ends without a line break. {REPAIR} adds one.", number)

    def _blocks(self) -> Iterator[list[bytes]]:
        """A last line that has no line break comes alone."""
        left = self._size
        while block := self._file.read(min(_BLOCK_BYTES, left)):
            block += self._file.readline(min(MAX_LINE_BYTES + 1, left - len(block)))
            left -= len(block)
            *lines, rest = block.split(b"\n")
            yield lines
            if rest:
                self._is_cut = True
                yield [rest]

    def _examine(self, line: bytes, number: int) -> Record | Problem:
        def as_object(pairs: list[tuple[str, Any]]) -> Record:
            if len(record := dict(pairs)) < len(pairs):
                self._warn("duplicate_key", "a key stands twice. Only the last counts, here and in the hash.", number)
            return record

        if len(line) > MAX_LINE_BYTES:
            return Problem("line_too_long", f"it has over {MAX_LINE_BYTES >> 20} MiB.", number)
        try:
            record = json.loads(line.decode(), object_pairs_hook=as_object)
            if is_whole(record):
                return dict(record)
        except (ValueError, RecursionError) as error:
            if getattr(error, "msg", "") == "Extra data":
                return Problem("glued_lines", f"more follows the event on this line. Try {REPAIR}.", number)
            if self._is_cut:
                cause = f"a write was cut short. The events before it are intact, and {REPAIR} sets it aside."
                return Problem("torn_line", cause, number)
            return Problem(
                "unreadable_line",
                f"it is not JSON in UTF-8. If it is the first line or the last, try {REPAIR}.",
                number,
            )
        return Problem(
            "hash_mismatch", "this event does not match its hash. It was changed, or written wrongly.", number
        )

    def _warn(self, code: str, cause: str, number: int) -> None:
        self.warnings.setdefault(code, Problem(code, cause, number))


def is_whole(record: object) -> bool:
    """Whether this is an event that matches its own hash."""
    if not isinstance(record, dict):
        return False

    return digest(without(record, "hash")) == record.get("hash")
