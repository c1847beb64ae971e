"""A session by what a person types for it, and the command that takes it up again."""

import re
import shlex
from collections.abc import Collection

from workbench.errors import NotFoundError, UsageError

_RESUMING = {
    "amp": "amp threads continue",
    "claude": "claude --resume",
    "codex": "codex resume",
    "copilot": "copilot --resume",
    "gemini": "gemini --resume",
    "hermes": "hermes --resume",
    "opencode": "opencode --session",
    "pi": "pi --session",
    "qwen": "qwen --resume",
    "vibe": "vibe --resume",
}


def resolve(typed: str, known: Collection[str]) -> str:
    """A whole id, the agent's own id, or the start of either if only one session has that."""
    if (typed := typed.strip()) in known:
        return typed
    lowered = typed.lower()
    found = sorted(one for one in known if lowered and f":{lowered.removeprefix('agent-')}" in f":{one.lower()}")
    # The id of one of Claude Code's subagents starts with its parent's.
    found = [one for one in found if one.lower().endswith(f":{lowered}")] or [
        one for one in found if one.rpartition(":")[0] not in found
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f'{len(found):,} sessions start with "{typed}", such as {found[0]} and {found[1]}.')
    raise NotFoundError(f'There is no session "{typed}". `workbench sessions` lists them.')


def resume_command(session_id: str, folder: str | None) -> str | None:
    agent, _, own_id = session_id.partition(":")
    if agent not in _RESUMING or not re.fullmatch(r"\w[\w.-]*", own_id):
        return None
    is_plain = folder and folder.isprintable() and re.match(r"/|\w:", folder)
    return f"{f'cd {shlex.quote(str(folder))} && ' if is_plain else ''}{_RESUMING[agent]} {own_id}"
