"""How each source stands in the archive."""

import os

import msgspec

from workbench.archive.catalog import Catalog
from workbench.readers.contract import Position
from workbench.readers.records import Problem

SOURCE_COLUMNS = {
    "path": "VARCHAR",
    "reader": "VARCHAR",
    "account": "VARCHAR",
    "size_bytes": "BIGINT",
    "lines": "BIGINT",
    "bad_lines": "BIGINT",
    "unknown_records": "BIGINT",
    "problems": "STRUCT(line BIGINT, cause VARCHAR)[]",
    "error": "VARCHAR",
    "has_text": "BOOLEAN",
    "is_present": "BOOLEAN",
}


class SourceStatus(msgspec.Struct):
    """One row of the `sources` table."""

    path: str
    reader: str
    account: str
    size_bytes: int
    is_present: bool
    lines: int = 0
    bad_lines: int = 0
    unknown_records: int = 0
    problems: list[Problem] = []
    error: str | None = None
    has_text: bool = False


def source_statuses(catalog: Catalog) -> list[SourceStatus]:
    """Both layers read the same lines, so a problem that both met counts once."""
    statuses: dict[str, SourceStatus] = {}
    for key, layer, reader, account, path, size, error, encoded in catalog.sources():
        position = msgspec.msgpack.decode(encoded, type=Position)
        status = statuses.setdefault(key, SourceStatus(path, reader, account, size, os.path.exists(path)))
        problems = {problem.line: problem for problem in [*position.problems, *status.problems]}
        status.problems = [problems[line] for line in sorted(problems)]
        status.lines = max(status.lines, position.lines)
        status.bad_lines = max(status.bad_lines, position.bad_lines, len(problems))
        status.unknown_records = max(status.unknown_records, position.unknown_records)
        status.error = status.error or error
        status.has_text |= layer == "text" and not error
    return list(statuses.values())
