"""Decode JSON into typed shapes, and keep what is readable of a record that does not fit."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from workbench.readers.contract import Position
from workbench.readers.salvage import Recogniser, salvage

MAX_DOCUMENT_BYTES = 2**30

# Larger figures are damage, and would overflow a cost.
Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
RunningCount = Annotated[int, msgspec.Meta(ge=0, le=3 * 10**10)]
SearchCount = Annotated[int, msgspec.Meta(ge=0, le=10**4)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=10**9)]
Instant = Annotated[datetime, msgspec.Meta(tz=True)]
SmallInteger = Annotated[int, msgspec.Meta(ge=-(10**15), le=10**15)]
Time = str | float | None  # In any spelling that `moment` takes.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Shape(msgspec.Struct, gc=False):
    """The fields that we use of some JSON object. The decoder skips the rest without building it."""


AnyShape = TypeVar("AnyShape", bound=Shape)


@cache
def _decoder_of(shape: type[Shape]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, strict=False)


def decoded(
    texts: Sequence[Any], shape: type[AnyShape], position: Position, recognises: Recogniser = lambda _: False
) -> Iterable[tuple[int, AnyShape]]:
    """Each record in some JSON texts, numbered on from `position.lines`. Damage is noted in `position`."""
    decoder = _decoder_of(shape)
    try:
        return enumerate(list(map(decoder.decode, texts)), position.lines + 1)
    except (ValueError, RecursionError):
        pass
    numbered: list[tuple[int, AnyShape]] = []
    for number, text in enumerate(texts, position.lines + 1):
        records, cause = salvage(text.encode() if isinstance(text, str) else text, decoder, recognises)
        numbered += [(number, record) for record in records]
        if cause:
            position.note(number, cause)
    return numbered


def decoded_one(text: Any, shape: type[AnyShape], position: Position | None = None) -> AnyShape:
    """The record in one JSON text, or an empty one."""
    return next((record for _, record in decoded([text or b"{}"], shape, position or Position())), None) or shape()


def read_document(path: str | Path, shape: type[AnyShape], list_field: str = "") -> AnyShape:
    """A whole JSON file. If it is a list, it becomes that field. An empty file is still being written."""
    with open(path, "rb") as file:
        if file.seek(0, 2) > MAX_DOCUMENT_BYTES:
            raise ValueError(f"larger than {MAX_DOCUMENT_BYTES >> 20} MiB; skipped")
        file.seek(0)
        text = file.read().removeprefix(b"\xef\xbb\xbf")
    if list_field and text[:64].lstrip().startswith(b"["):
        text = b'{"%b":%b}' % (list_field.encode(), text)
    position = Position()
    document = decoded_one(text, shape, position)
    if position.problems and not position.problems[0].cause.startswith("unreadable value"):
        raise ValueError("not whole JSON; it is read again when it changes")
    return document


def read_companion(path: Path, shape: type[AnyShape], list_field: str = "") -> AnyShape:
    """A file that only adds to another's facts, so that it may be missing or damaged."""
    try:
        return read_document(path, shape, list_field)
    except (OSError, ValueError):
        return shape()


def moment(value: Time) -> datetime | None:
    """ISO text, or seconds, milliseconds or microseconds since 1970. Zero and nonsense are unknown."""
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            parsed = datetime.fromisoformat(value)
            time = parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        else:
            number = float(value or 0)
            time = _EPOCH + timedelta(microseconds=number * (1 if number > 1e14 else 1e3 if number > 1e11 else 1e6))
    except (ValueError, OverflowError):
        return None
    return time if time > _EPOCH else None


def revision_at(time: datetime | None) -> int:
    """A revision that grows with the time up to which a running total holds."""
    return int(time.timestamp() * 1000) if time else 0
