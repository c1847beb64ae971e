"""The slow path, for the rare line that the strict decoder refuses."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from workbench.regexes import regex

_MAX_FALSE_STARTS = 200
_MAX_MISFITS = 200
_RECORD_START = regex(r'\{\s*"')
_MISFIT_PATH = regex(r" - at `\$(.+)`$")
_BILLED_FIELD = regex(r"usage|timestamp|model|tokens|cost", re.IGNORECASE)
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)

Recogniser = Callable[[dict[str, Any]], bool]


def salvage(line: bytes, decoder: msgspec.json.Decoder[Any], recognises: Recogniser) -> tuple[list[Any], str | None]:
    """Every complete record on a line and, if the line is damaged, how."""
    try:
        return [decoder.decode(line)], None
    except (ValueError, RecursionError):
        pass
    text = str(line, "utf-8-sig", "replace").strip()
    try:
        whole = _LENIENT.decode(text) if text else None
        objects, cause = [whole] if isinstance(whole, dict) else [], None
    except (ValueError, RecursionError) as error:
        objects = _objects_within(text, recognises)
        fault = "nested too deeply" if isinstance(error, RecursionError) else "not valid JSON"
        cause = f"{fault}; {len(objects)} whole record{'' if len(objects) == 1 else 's'} recovered"
    records = []
    for value in objects:
        record, dropped = _fit(value, decoder)
        records += [] if record is None else [record]
        if record is None:
            cause = cause or "a record of an unknown shape; skipped"
        elif billed := [path for path in dropped if _BILLED_FIELD.search(path)]:
            cause = cause or f"unreadable value at {billed[0]}; the rest was read"
    return records, cause


def _objects_within(text: str, recognises: Recogniser) -> list[dict[str, Any]]:
    objects = []
    start = end_of_last = false_starts = 0
    while false_starts < _MAX_FALSE_STARTS and (match := _RECORD_START.search(text, start)):
        try:
            value, start = _LENIENT.raw_decode(text, match.start())
        except (ValueError, RecursionError):
            start, false_starts = match.start() + 1, false_starts + 1
            continue
        # After a cut, an object may be just a piece of the cut record.
        if match.start() == end_of_last or recognises(value):
            objects.append(value)
            end_of_last = start
    return objects


def _fit(value: dict[str, Any], decoder: msgspec.json.Decoder[Any]) -> tuple[Any, list[str]]:
    """Decode `value`, leaving out each field that has an unexpected type."""
    dropped: list[str] = []
    for _ in range(_MAX_MISFITS):
        try:
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            # The round trip turns each lone surrogate into U+FFFD.
            return decoder.decode(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")), dropped
        except msgspec.ValidationError as error:
            if not (match := _MISFIT_PATH.search(str(error))):
                break
            # The decoder does not name the key of a mapping, so there the whole mapping goes.
            path = match[1].partition("[...]")[0]
            *steps, last = [name or int(index) for name, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", path)]
            holder: Any = value
            for step in steps:
                holder = holder[step]
            if "timezone component" in str(error):
                holder[last] += "Z"
            else:
                del holder[last]
                dropped.append(path.lstrip("."))
        except (ValueError, RecursionError):
            break
    return None, dropped
