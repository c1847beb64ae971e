"""A second, plain look at which lines of a transcript have usage. An audit checks the readers against it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from workbench.readers.jsonl import MAX_LINE_BYTES, open_bytes

_ODD = (KeyError, TypeError, AttributeError)


def of_claude(path: str) -> Iterator[tuple[int, str, bool]]:
    for number, record in _records(path, b'"usage"'):
        with suppress(*_ODD):
            line = record["data"]["message"] if record.get("type") == "progress" else record
            message = line["message"]
            if line["type"] == "assistant" and isinstance(usage := message["usage"], dict):
                is_empty = message.get("model") == "<synthetic>" or not _has_tokens(usage)
                yield number, json.dumps(message.get("id") or line.get("requestId") or number), is_empty


def of_codex(path: str) -> Iterator[tuple[int, str, bool]]:
    for number, record in _records(path, b"token_usage"):
        with suppress(*_ODD):
            if record["type"] == "token_usage_record":
                yield number, str(number), not _has_tokens(record["payload"]["usage"])
            elif record["payload"]["type"] == "token_count" and (info := record["payload"]["info"]):
                total = info.get("total_token_usage")
                yield number, json.dumps(total or number), not _has_tokens(info.get("last_token_usage") or total)


def _records(path: str, sign: bytes) -> Iterator[tuple[int, Any]]:
    if not path.endswith((".jsonl", ".jsonl.zst")):
        return
    with open_bytes(path) as file:
        number = 1
        while line := file.readline(MAX_LINE_BYTES):
            if sign in line:
                with suppress(ValueError, RecursionError):
                    yield number, msgspec.json.decode(line)
            number += line.endswith(b"\n")


def _has_tokens(usage: dict[str, Any]) -> bool:
    return any(value for name, value in usage.items() if name.endswith("put_tokens"))
