"""Find the agents' instructions on disk, and measure them."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from workbench.cost.tokens import measure
from workbench.readers.contract import Root

MAX_FILE_BYTES = 2**20

_CLAUDE = {
    "rules/**/*.md": "rule",
    "skills/*/SKILL.md": "skill",
    "commands/**/*.md": "prompt",
    "agents/*.md": "subagent",
}
# For each agent, the kind of each file in its own folder, and in a project.
_OWN = {
    "claude": {"CLAUDE.md": "rule", ".claude.json": "mcp", "../.claude.json": "mcp", **_CLAUDE},
    "codex": {"AGENTS.md": "rule", "skills/*/SKILL.md": "skill", "prompts/*.md": "prompt", "config.toml": "mcp"}
    | {"../.agents/skills/*/SKILL.md": "skill"},
    "gemini": {"GEMINI.md": "rule", "skills/*/SKILL.md": "skill", "settings.json": "mcp"},
    "golemcore": {"prompts/*.md": "rule", "skills/**/SKILL.md": "skill"},
}
_IN_PROJECT = {
    "claude": {"CLAUDE.md": "rule", "CLAUDE.local.md": "rule", ".claude/CLAUDE.md": "rule", ".mcp.json": "mcp"}
    | {f".claude/{pattern}": kind for pattern, kind in _CLAUDE.items()},
    "codex": {"AGENTS.md": "rule", ".agents/skills/*/SKILL.md": "skill", ".codex/skills/*/SKILL.md": "skill"},
    "gemini": {"GEMINI.md": "rule", ".gemini/settings.json": "mcp"},
}
_IMPORT, _IMPORT_DEPTH = re.compile(r"(?<!\S)@((?!//)[\w~./-]+\.md)\b"), 3
_FRONT_MATTER = re.compile(r"(?s)---\n(.*?)\n---")


class Instruction(Struct):
    agent: str
    kind: str
    name: str
    path: str
    project_path: str | None
    text: str | None = None
    tokens: int | None = None
    carried_tokens: int | None = None


def instructions_in(roots: Iterable[Root], projects: Iterable[str]) -> list[Instruction]:
    places: list[tuple[str, str, dict[str, str], str | None]] = [
        (root.reader, root.path, _OWN[root.reader], None) for root in roots if root.reader in _OWN and not root.is_loose
    ]
    local = [folder for folder in projects if os.path.isabs(folder) and folder[:2] not in ("//", "\\\\")]
    # An agent also loads the rules of the folders above its own.
    above = sorted({str(parent) for folder in local for parent in Path(folder).parents} - {*local})
    rules = {
        agent: {name: "rule" for name in kinds if "/" not in name and name.endswith(".md")}
        for agent, kinds in _IN_PROJECT.items()
    }
    places += [(agent, folder, kinds, folder) for folder in above for agent, kinds in rules.items()]
    places += [(agent, folder, kinds, folder) for folder in local for agent, kinds in _IN_PROJECT.items()]
    found: dict[tuple[str, str, str], Instruction] = {}
    for agent, folder, kinds, project in places:
        for pattern, kind in kinds.items() if os.path.isdir(folder) else ():
            for path in sorted(Path(folder).glob(pattern)):
                with suppress(OSError, ValueError):  # It is gone, or is not what its name says.
                    for one in _read(Instruction(agent, kind, path.name, os.path.normpath(path), project), path):
                        found.setdefault((agent, one.path, f"{one.name} {one.kind == 'mcp' and one.project_path}"), one)
    return list(found.values())


def measured(one: Instruction) -> Instruction:
    """With its own name and its sizes."""
    if one.text is None:
        return one
    front, path = _front_matter(one.text), Path(one.path)
    if one.kind != "rule":
        one.name = str(front.get("name") or (path.parent.name if path.name == "SKILL.md" else path.stem))
    # A rule with `paths` is loaded only when one of those files is read.
    is_always = one.kind == "rule" and "paths" not in front and str(front.get("enabled")).lower() != "false"
    announced = f"{one.name}: {front['description']}" if one.kind != "rule" and front.get("description") else ""
    one.tokens = _tokens(one.text)
    one.carried_tokens = one.tokens if is_always else _tokens(announced)
    return one


def _read(one: Instruction, path: Path, depth: int = 0) -> Iterator[Instruction]:
    if one.kind == "mcp":
        yield from _servers(one, path)
        return
    if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
        one.text = path.read_text(encoding="utf-8-sig", errors="replace")
        yield one
        if one.kind == "rule" and one.agent in ("claude", "gemini") and depth < _IMPORT_DEPTH:
            for name in dict.fromkeys(_IMPORT.findall(re.sub(r"(?s)```.*?```|`[^`\n]*`", "", one.text))):
                imported = os.path.normpath(path.parent / os.path.expanduser(name))
                yield from _read(
                    Instruction(one.agent, "rule", Path(name).name, imported, one.project_path),
                    Path(imported),
                    depth + 1,
                )


def _servers(one: Instruction, path: Path) -> Iterator[Instruction]:
    """Only their names: the rest may be credentials."""
    content = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    settings = tomllib.loads(content) if path.suffix == ".toml" else json.loads(content)
    for project, own in [(one.project_path, settings), *_table(settings, "projects").items()]:
        for name in [*_table(own, "mcpServers"), *_table(own, "mcp_servers")]:
            yield Instruction(one.agent, "mcp", re.sub(r"[^\w-]", "_", name), one.path, project)


def _table(settings: object, key: str) -> dict[str, Any]:
    value = settings.get(key) if isinstance(settings, dict) else None
    return value if isinstance(value, dict) else {}


def _front_matter(text: str) -> dict[str, Any]:
    """Agents take a description with a colon in it, which YAML does not."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}
    with suppress(yaml.YAMLError, RecursionError):
        if isinstance(front := yaml.load(match[1], yaml.BaseLoader), dict):
            return {name: value if isinstance(value, str) else "" for name, value in front.items()}
    return dict(re.findall(r"(?m)^([\w-]+): *(.*)", match[1]))


def _tokens(text: str) -> int:
    return measure([text], 0, "o200k_base").tokens
