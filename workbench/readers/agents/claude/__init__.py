"""Claude Code: `projects/**/*.jsonl`, from version 1.0 on."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workbench.readers.contract import Position, Reader, Root, Source, Variables, Walk, folder_named
from workbench.readers.jsonl import read_lines
from workbench.readers.records import Rows

_WORKFLOW_JOURNAL = f"{os.sep}journal.jsonl"


class Claude(Reader):
    name = "claude"
    patterns = ("projects",)
    endings = (".jsonl", ".meta.json")
    keeps_days = 30

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        if chosen := variable("CLAUDE_CONFIG_DIR"):
            folders = [chosen] if os.path.isdir(chosen) else chosen.split(",")
            return [folder_named(folder.strip(), home) for folder in folders if folder.strip()]
        return [home / ".claude", folder_named(variable("XDG_CONFIG_HOME"), home / ".config") / "claude"]

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        return (source for source in super().find(root, walk) if not source.path.endswith(_WORKFLOW_JOURNAL))

    def recognises(self, record: dict[str, Any]) -> bool:
        is_qwen = "systemPayload" in record or (
            isinstance(message := record.get("message"), dict) and "parts" in message
        )
        return "type" in record and ("sessionId" in record or "leafUuid" in record) and not is_qwen

    def usage_lines(self, path: str) -> Iterator[tuple[int, str, bool]]:
        from workbench.readers.usage_lines import of_claude

        return of_claude(path)

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        path, session = source.path, Path(source.path).stem
        if rows.layer == "usage":
            from workbench.readers.agents.claude.usage import UsageParser

            if not path.endswith(".meta.json"):
                yield from read_lines(path, UsageParser(file_session=session), self.recognises, position, rows)
        else:
            from workbench.readers.agents.claude.text import TextParser, read_subagent_title

            if path.endswith(".meta.json"):
                read_subagent_title(Path(path), rows)
            else:
                yield from read_lines(path, TextParser(file_session=session), self.recognises, position, rows)


READERS = [Claude()]
