"""Workbench's own requests to models, which it logs without their text."""

from collections.abc import Iterable, Iterator
from typing import Any

from workbench.readers.contract import Position, Reader, Source
from workbench.readers.conversation import ConversationParser
from workbench.readers.jsonl import read_lines
from workbench.readers.records import Rows
from workbench.readers.shapes import Count, Instant, Shape

FOLDER = "requests"  # In the Workbench folder.


class Line(Shape):
    workbench_request: str | None = None
    session: str | None = None
    at: Instant | None = None
    model: str | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    is_cut: bool | None = None
    region: str | None = None


class Parser(ConversationParser):
    shape = Line

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows) -> None:
        for number, line in lines:
            if not (line.workbench_request and line.session):
                self.unknown_records += 1
                continue
            talk = self.conversation(rows, f"workbench:{line.session}")
            talk.describe(started_at=line.at)
            tokens = line.input_tokens, line.output_tokens, line.cache_read_tokens, line.cache_write_tokens
            request_id = f"workbench:{line.workbench_request}"
            talk.bill(
                request_id, number, line.at, line.model, tokens, is_output_partial=bool(line.is_cut), region=line.region
            )


class OwnRequests(Reader):
    name = "workbench"
    patterns = ("*.jsonl",)

    def recognises(self, record: dict[str, Any]) -> bool:
        return "workbench_request" in record

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        return read_lines(source.path, Parser(), self.recognises, position, rows)
