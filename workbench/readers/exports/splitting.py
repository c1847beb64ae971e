"""Split a JSON list into the texts of its objects, without holding the whole of it."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO

MAX_CONVERSATION_CHARACTERS = 256 * 2**20
_PIECE_CHARACTERS = 2**22
_BETWEEN = re.compile(r"[\s,\[]*")


def objects_in(file: IO[bytes], name: str) -> Iterator[tuple[bytes, set[str]]]:
    """Each text with its keys. Unlike streaming parsers, the standard decoder takes lone surrogates and NaN."""
    reader, decoder = io.TextIOWrapper(file, "utf-8-sig", "replace"), json.JSONDecoder(strict=False)
    text, start, count = "", 0, 0
    while True:
        start = _BETWEEN.match(text, start).end()  # type: ignore[union-attr]
        if text.startswith("]", start):
            return
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise ValueError(f"conversation {count + 1} of {name} is nested too deeply") from None
        except ValueError:
            text, start = text[start:], 0
            if len(text) <= MAX_CONVERSATION_CHARACTERS and (more := reader.read(max(_PIECE_CHARACTERS, len(text)))):
                text += more
                continue
            if not text and count:
                return
            limit = f"over {MAX_CONVERSATION_CHARACTERS >> 20} MiB"
            raise ValueError(f"conversation {count + 1} of {name} is cut short, not JSON, or {limit}") from None
        yield text[start:end].encode(), set(value) if isinstance(value, dict) else set()
        start, count = end, count + 1
