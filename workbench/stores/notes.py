"""Memory in plain files: agents' Markdown instructions, and golemcore's items. Each file is a store."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from workbench.caches import stamp_of
from workbench.readers.contract import Position, Reader, Root, Source, Variables, Walk, folder_named
from workbench.readers.shapes import Shape, Time, decoded
from workbench.stores.facts import SEPARATOR, Fact, entities_in

MAX_FILE_BYTES = 64 * 2**20

_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md", ".cursorrules")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(?:[\w-]+:.*\n)(?:.*\n)*?---[ \t]*(?:\n|$)")


class NoteReader(Reader):
    holds_sessions = False

    def facts(self, path: str, *, is_fresh: bool = False) -> list[Fact]:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise ValueError(f"larger than {MAX_FILE_BYTES >> 20} MiB; skipped")
        return list(self._facts(Path(path))) if is_fresh else _cached_facts(self, path, stamp_of(Path(path)))

    def _facts(self, path: Path) -> Iterator[Fact]:
        raise NotImplementedError


@lru_cache(2**12)
def _cached_facts(reader: NoteReader, path: str, _stamp: str) -> list[Fact]:
    return reader.facts(path, is_fresh=True)


class Markdown(NoteReader):
    """A root is an agent's own folder, or a project."""

    name = "markdown"
    patterns = (*_NAMES, "rules", "projects/*/memory", ".claude/CLAUDE.md", ".claude/rules", ".cursor/rules")
    endings = (".md", ".mdc", ".cursorrules")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [
            folder_named(variable("CLAUDE_CONFIG_DIR"), home / ".claude"),
            folder_named(variable("CODEX_HOME"), home / ".codex"),
            folder_named(variable("GEMINI_CLI_HOME"), home) / ".gemini",
            folder_named(variable("XDG_CONFIG_HOME"), home / ".config") / "opencode",
        ]

    def matches(self, folder: str) -> list[str]:
        """A project may have folders named `rules` or `projects` for its own ends."""
        is_agents = os.path.basename(folder) == ".claude" or folder == os.environ.get("CLAUDE_CONFIG_DIR")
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
        if front := _FRONT_MATTER.match(text):
            text = "\n" * front[0].count("\n") + text[front.end() :]
        tree = SyntaxTreeNode(MarkdownIt("commonmark").enable("table").disable("inline").parse(text))
        contexts: dict[int, int] = {}
        category = path.name if path.name in _NAMES else "memory" if path.parent.name == "memory" else "rules"
        headings: list[tuple[str, str]] = []
        scope = "0"
        for node in tree.walk():
            if node.type == "heading" and node.map:
                headings = [*(one for one in headings if one[0] < node.tag), (node.tag, node.children[0].content)]
                scope = str(node.map[0] + 1)
            elif node.type == "paragraph" and node.map:
                content = re.sub(r"\s*\n\s*", " ", node.children[0].content)
                (start, end), context, is_anchor = _place_of(node, contexts)
                yield Fact(
                    str(start + 1), content, category, None, SEPARATOR.join(entities_in(content)) or None,
                    scope=scope, line=start + 1, heading=" › ".join(title for _, title in headings) or None,
                    end_line=end, context=context, is_anchor=is_anchor or content.rstrip("*_").endswith((":", "：")),
                )  # fmt: skip


def _place_of(paragraph: Any, contexts: dict[int, int]) -> tuple[tuple[int, int], int, bool]:
    """Its lines, the first line of its context, and whether others hang on it. `contexts` remembers runs."""
    holder = paragraph.parent
    if holder.type == "list_item":
        is_alone = len(holder.children) == 1 and holder.map[0] == paragraph.map[0]
        is_first_of_nested = holder.parent.parent.type != "root" and holder.parent.parent.map[0] == holder.map[0]
        return (
            paragraph.map,
            holder.parent.map[0],
            not is_alone or is_first_of_nested or holder.parent.type == "ordered_list",
        )
    siblings = holder.children
    place = bisect_left(siblings, paragraph.map[0], key=lambda node: node.map[0])
    before, after = siblings[place - 1] if place else None, siblings[place + 1 : place + 2]
    is_in_run = before is not None and before.type == "paragraph" and not _introduces(before)
    context = contexts[id(paragraph)] = contexts[id(before)] if is_in_run else paragraph.map[0]
    introduces_block = any(node.type not in ("paragraph", "heading", "hr") for node in after)
    return paragraph.map, context, holder.type != "root" or introduces_block


def _introduces(paragraph: Any) -> bool:
    """As "On Windows:" or a bold label does."""
    return bool(re.search(r"[:：][*_]*$|^\*\*[^*]+\*\*$", paragraph.children[0].content))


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
        return [folder_named(variable("STORAGE_PATH"), home / ".golemcore/workspace")]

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
