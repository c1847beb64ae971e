"""What every fixture tells: sessions in which each turn is a prompt, one request, and an edit with its result."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

MODEL = "claude-sonnet-4-6"
CWD = "/code/app"
FILE, OLD, NEW = "/code/app/fares.py", "a\nb\n", "a\nc\nd\n"

Record = dict[str, Any]


@dataclass
class Turn:
    id: str
    at: datetime
    prompt: str
    thinking: str
    reply: str
    result: str
    has_failed: bool
    input: int
    output: int
    cache_read: int
    cache_write: int

    @property
    def iso(self) -> str:
        return self.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    @property
    def ms(self) -> int:
        return int(self.at.timestamp() * 1000)

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def anthropic_usage(self) -> Record:
        cache = {"cache_read_input_tokens": self.cache_read, "cache_creation_input_tokens": self.cache_write}
        return {"input_tokens": self.input, "output_tokens": self.output} | cache

    @property
    def camel_usage(self) -> Record:
        """With the cache inside the input."""
        cache = {"cacheReadTokens": self.cache_read, "cacheWriteTokens": self.cache_write}
        return {"inputTokens": self.context, "outputTokens": self.output} | cache

    @property
    def edit(self) -> Record:
        return {"file_path": FILE, "old_string": OLD, "new_string": NEW}

    @property
    def blocks(self) -> list[Record]:
        call = {"type": "tool_use", "id": f"call-{self.id}", "name": "Edit", "input": self.edit}
        return [{"type": "thinking", "thinking": self.thinking}, {"type": "text", "text": self.reply}, call]

    @property
    def result_block(self) -> Record:
        return {
            "type": "tool_result",
            "tool_use_id": f"call-{self.id}",
            "content": self.result,
            "is_error": self.has_failed,
        }

    @property
    def function_calls(self) -> list[Record]:
        return [{"id": f"call-{self.id}", "function": {"name": "edit", "arguments": json.dumps(self.edit)}}]


@dataclass
class Session:
    id: str
    turns: list[Turn]

    def total(self, count: str) -> int:
        return sum(getattr(turn, count) for turn in self.turns)


class Fixture(NamedTuple):
    reader: str
    agent: str
    write: Callable[[Path, Session], Path]  # Adds a session under a home, or brings it up to date. Returns its file.
    lacks: str = ""  # Any of: usage, cache, cache-writes, thinking, results, failures, edits, project, model.


def write_text(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_json(path: Path, value: object) -> Path:
    return write_text(path, json.dumps(value, ensure_ascii=False))


def write_lines(path: Path, records: Iterable[Record]) -> Path:
    return write_text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))


@contextmanager
def store(path: Path, schema: str) -> Iterator[Callable[..., None]]:
    """Yields a function that puts a row into a table, given the table's name and the row's values."""
    is_new = not path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"pragma journal_mode = wal; pragma synchronous = off; {schema * is_new}")

        def put(table: str, *values: object) -> None:
            row = [json.dumps(value) if isinstance(value, dict | list) else value for value in values]
            database.execute(f"insert or replace into {table} values ({', '.join('?' * len(row))})", row)

        yield put


def row_id(session: str, index: int) -> int:
    """For a store whose rows are numbered: the same for the same row, and in order within a session."""
    return crc32(session.encode()) * 10**5 + index
