"""What the usage and text passes share: a rollout's header, and where its own history starts."""

import os
import re
from typing import Any

from workbench.readers.jsonl import LineParser
from workbench.readers.shapes import Instant, Shape

_THREAD_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Git(Shape):
    branch: str | None = None


class HistoryBase(Shape):
    thread_id: str | None = None


class Payload(Shape):
    type: str | None = None
    turn_id: str | None = None
    cwd: str | None = None
    # The rest are fields of `session_meta`.
    id: str | None = None
    timestamp: Instant | None = None
    cli_version: str | None = None
    model_provider: str | None = None
    git: Git | None = None
    source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    history_base: HistoryBase | None = None
    subagent_history_start_ordinal: int | None = None


class RolloutParser(LineParser):
    session_id: str = ""
    has_header: bool = False
    ancestor_id: str | None = None
    own_history_start: int = 0
    turn_id: str | None = None

    def take_header(self, meta: Payload) -> bool:
        """Note a `session_meta`. Only the first is this thread's own; any others are its ancestors', nearest first."""
        is_own = not self.has_header
        if is_own:
            self.has_header = True
            self.session_id = session_of(meta.id) or self.session_id
            self.own_history_start = meta.subagent_history_start_ordinal or 0
        base = meta.history_base.thread_id if meta.history_base else None
        named = meta.forked_from_id or parent_of(meta) or base
        if is_own or session_of(meta.id) != self.session_id:
            self.ancestor_id = session_of(named if is_own else named or meta.id) or self.ancestor_id
        return is_own


def session_of(thread_id: str | None) -> str | None:
    return f"codex:{thread_id}" if thread_id else None


def session_in_name(path: str) -> str:
    """The session of a rollout whose header is missing."""
    name = os.path.basename(path)
    match = _THREAD_ID.search(name)
    return f"codex:{match[0] if match else name.partition('.')[0]}"


def part_in_name(path: str) -> str:
    """`rollout-TIME-THREAD_PART.jsonl` is a further file of a thread."""
    part = os.path.basename(path).partition(".")[0].partition("_")[2]
    return part and f"{part}:"


def parent_of(meta: Payload) -> str | None:
    """The thread that spawned a subagent."""
    value = meta.source
    for key in ("subagent", "thread_spawn", "parent_thread_id"):
        value = value.get(key) if isinstance(value, dict) else None
    return meta.parent_thread_id or (value if isinstance(value, str) else None)
