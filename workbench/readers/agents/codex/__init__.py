"""Codex (CLI, desktop app and IDE extension): its rollouts, and the files that name its threads."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from workbench.readers.contract import Position, Reader, Root, Source, Variables, Walk, folder_named
from workbench.readers.jsonl import read_lines
from workbench.readers.records import Rows
from workbench.readers.sqlite import database_stamp

_INDEX = "session_index.jsonl"


class Codex(Reader):
    name = "codex"
    patterns = ("sessions", "archived_sessions")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [folder_named(variable("CODEX_HOME"), home / ".codex")]

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        # Codex moves and compresses a rollout, so its name is its key. Active beats archived; plain beats compressed.
        rollouts: dict[str, Source] = {}
        for folder in [""] if root.is_loose else self.patterns:
            for source in sorted(walk(os.path.join(root.path, folder), root)):
                name = source.path.rpartition(os.sep)[2].removesuffix(".zst")
                if name.endswith(".jsonl") and (name.startswith("rollout-") or source.path == root.path):
                    rollouts.setdefault(name, replace(source, key=f"{root.path}{os.sep}{name}"))
        yield from rollouts.values()

        yield from walk(os.path.join(root.path, _INDEX), root)
        for database in Path(root.path).glob("state_*.sqlite"):
            yield from (replace(source, stamp=database_stamp(source.path)) for source in walk(str(database), root))

    def recognises(self, record: dict[str, Any]) -> bool:
        return "type" in record and "payload" in record

    def usage_lines(self, path: str) -> Iterator[tuple[int, str, bool]]:
        from workbench.readers.usage_lines import of_codex

        return of_codex(path)

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        from workbench.readers.agents.codex.lines import part_in_name, session_in_name

        path = source.path
        if path.endswith((_INDEX, ".sqlite")):
            from workbench.readers.agents.codex.titles import IndexParser, read_database_titles

            if rows.layer == "text" and path.endswith(_INDEX):
                yield from read_lines(path, IndexParser(), lambda record: "thread_name" in record, position, rows)
            elif rows.layer == "text":
                read_database_titles(path, position, rows)
        elif rows.layer == "usage":
            from workbench.readers.agents.codex.usage import UsageParser

            parser = UsageParser(session_id=session_in_name(path), part=part_in_name(path))
            yield from read_lines(path, parser, self.recognises, position, rows)
        else:
            from workbench.readers.agents.codex.text import TextParser

            yield from read_lines(path, TextParser(session_id=session_in_name(path)), self.recognises, position, rows)


READERS = [Codex()]
