"""Memory in plain files: agents' Markdown instructions, and golemcore's items. Each file is a store."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from workbench.caches import stamp_of
from workbench.readers.agents import golemcore
from workbench.readers.agents.claude import Claude
from workbench.readers.agents.codex import Codex
from workbench.readers.agents.gemini import Gemini
from workbench.readers.contract import Position, Reader, Root, Source, Variables, Walk, folder_named
from workbench.readers.shapes import Shape, Time, decoded
from workbench.regexes import regex
from workbench.stores.facts import SEPARATOR, Fact, entities_in
from workbench.stores.outlines import outline_facts

MAX_NESTING = 100  # A list within a list takes two levels.

_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md", ".cursorrules")
_FRONT_MATTER = regex(r"---[ \t]*\n(?:[\w-]+:.*\n)(?:.*\n)*?---[ \t]*(?:\n|$)")


class NoteReader(Reader):
    holds_sessions = False
    max_bytes = 16 * 2**20  # Each fact takes about 20 kB on its way into a table.

    def facts(self, path: str, *, is_fresh: bool = False) -> list[Fact]:
        if os.path.getsize(path) > self.max_bytes:
            raise ValueError(f"larger than {self.max_bytes >> 20} MiB; skipped")
        return list(self._facts(Path(path))) if is_fresh else _cached_facts(self, path, stamp_of(path))

    def _facts(self, path: Path) -> Iterator[Fact]:
        raise NotImplementedError


@lru_cache(2**12)
def _cached_facts(reader: NoteReader, path: str, _stamp: str) -> list[Fact]:
    return reader.facts(path, is_fresh=True)


class Markdown(NoteReader):
    """A root is an agent's own folder, or a project."""

    name = "markdown"
    max_bytes = 2 * 2**20
    patterns = (*_NAMES, "rules", "projects/*/memory", ".claude/CLAUDE.md", ".claude/rules", ".cursor/rules")
    endings = (".md", ".mdc", ".cursorrules")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [
            *(folder for agent in (Claude(), Codex(), Gemini()) for folder in agent.default_roots(home, variable)),
            folder_named(variable("XDG_CONFIG_HOME"), home / ".config") / "opencode",
        ]

    def matches(self, folder: str) -> list[str]:
        """A project may have folders named `rules` or `projects` for its own ends."""
        is_agents = Path(folder).name == ".claude" or Path(folder) in Claude().default_roots(Path.home(), os.getenv)
        own = (os.path.join(folder, "rules"), os.path.join(folder, "projects"))
        return [path for path in super().matches(folder) if is_agents or not path.startswith(own)]

    def claims(self, path: str, records: list[dict[str, Any]]) -> bool:
        file = Path(path)
        return (
            file.name in _NAMES
            or file.suffix == ".mdc"
            or (file.suffix == ".md" and not {"memory", "rules"}.isdisjoint(file.parts[-3:]))
        )

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        return (
            source for source in super().find(root, walk) if source.path == root.path or self.claims(source.path, [])
        )

    def _facts(self, path: Path) -> Iterator[Fact]:
        """One for each list item and paragraph. Code, tables, comments and front matter are none."""
        from markdown_it import MarkdownIt
        from markdown_it.tree import SyntaxTreeNode

        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError("not UTF-8 text; save it as UTF-8") from None
        text = re.sub(r"(?m)^([ \t]*(?:[-*+]|#+|\d+\.))\xa0", r"\1 ", text)  # As pasted from a web page.
        if front := _FRONT_MATTER.match(text):
            text = "\n" * front[0].count("\n") + text[front.end() :]
        tokens = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("table").disable("inline").parse(text)
        if any(
            token.nesting and token.level >= MAX_NESTING - 1 for token in tokens
        ):  # The parser drops the rest in silence.
            raise ValueError("nested too deeply; skipped")
        category = path.name if path.name in _NAMES else "memory" if path.parent.name == "memory" else "rules"
        yield from outline_facts(SyntaxTreeNode(tokens), text.split("\n"), category)


class Item(Shape, rename="camel"):
    id: str | None = None
    type: str | None = None
    content: str | None = None
    title: str | None = None
    scope: str | None = None
    tags: list[str] | None = None
    references: list[str] | None = None
    confidence: float | None = None
    created_at: Time = None
    updated_at: Time = None


class Golemcore(NoteReader):
    name = "golemcore-memory"
    patterns = ("memory/items", "memory/scopes")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return golemcore.Golemcore().default_roots(home, variable)

    def recognises(self, record: dict[str, Any]) -> bool:
        return "layer" in record and "content" in record

    def _facts(self, path: Path) -> Iterator[Fact]:
        items = {
            item.id or str(line): (line, item)
            for line, item in decoded(path.read_bytes().split(b"\n"), Item, Position())
        }
        for key, (line, item) in items.items():
            if item.content:
                names = SEPARATOR.join(dict.fromkeys([*(item.references or []), *entities_in(item.content)]))
                yield Fact(
                    key, item.content, item.type and item.type.lower(), ",".join(item.tags or []) or None,
                    names or None, item.confidence, created_at=item.created_at, updated_at=item.updated_at,
                    scope=item.scope, line=line, heading=item.title, metadata=item.title,
                )  # fmt: skip


MARKDOWN = Markdown()
KINDS = [MARKDOWN, Golemcore()]
