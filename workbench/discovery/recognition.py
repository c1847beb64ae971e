"""Tell by its content which reader a file is for."""

import json
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from workbench.discovery.registry import READERS
from workbench.readers.contract import Reader
from workbench.readers.databases import DatabaseReader
from workbench.readers.jsonl import MAX_LINE_BYTES, open_bytes
from workbench.readers.sqlite import reading
from workbench.regexes import regex
from workbench.stores import other

_LINES = 50
_DOCUMENT_BYTES = 64 * 2**20
_OPENING = regex(r"[\s\[]*")


@lru_cache(2**16)
def reader_of(path: str) -> Reader | None:
    """For a file that is not a database."""
    records = []
    with suppress(OSError, EOFError, ValueError):
        records = _first_records(path)
    return next((reader for reader in READERS.values() if reader.claims(path, records)), None)


def reader_of_database(path: str) -> DatabaseReader:
    """Raises StoreError if it cannot be read."""
    with reading(path) as database:
        readers = (reader for reader in READERS.values() if isinstance(reader, DatabaseReader))
        return next((reader for reader in readers if reader.claims_database(database)), other.KIND)


def _first_records(path: str) -> list[dict[str, Any]]:
    if not path.endswith((".json", ".jsonl", ".jsonl.zst")):
        return []
    with open_bytes(path) as file:
        lines = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
        texts = [file.read(_DOCUMENT_BYTES)] if path.endswith(".json") else list(islice(lines, _LINES))
    records = []
    for text in (text.decode("utf-8-sig", "replace") for text in texts):
        with suppress(ValueError, RecursionError):
            records.append(json.JSONDecoder(strict=False).raw_decode(text, len(_OPENING.findall(text[:999])[0]))[0])
    return [record for record in records if isinstance(record, dict)]
