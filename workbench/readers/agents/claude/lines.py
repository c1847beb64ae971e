"""What the usage and text passes share: a line's envelope, its session and its request."""

from typing import TypeVar

from workbench.readers.jsonl import LineParser
from workbench.readers.records import CopyRank
from workbench.readers.shapes import Count, Instant, Shape

SYNTHETIC_MODEL = "<synthetic>"


class Envelope(Shape, rename="camel"):
    # Fields are in the order that Claude Code writes them, which is the fastest to decode.
    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    cwd: str | None = None
    session_id: str | None = None
    version: str | None = None
    git_branch: str | None = None
    agent_id: str | None = None
    type: str | None = None
    request_id: str | None = None
    uuid: str | None = None
    timestamp: Instant | None = None
    session_kind: str | None = None


AnyLine = TypeVar("AnyLine", bound=Envelope)


class InputCounts(Shape):
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None


class ClaudeParser(LineParser):
    file_session: str = ""
    sidechains: dict[str, str] = {}  # Line uuid to subagent, for 1.0 files, in which subagents have no id.

    def session_of(self, line: Envelope) -> tuple[str, str | None]:
        """The session that a line belongs to, and that session's parent."""
        session = f"claude:{line.session_id or self.file_session}"
        if not line.is_sidechain:
            return session, None
        agent = line.agent_id
        if not agent:
            agent = self.sidechains.get(line.parent_uuid or "") or line.uuid or "sidechain"
            self.sidechains[line.uuid or agent] = agent
        return f"{session}:{agent}", session


def adopt(nested: AnyLine, progress: Envelope, agent_id: str | None) -> AnyLine:
    """Give a subagent's line, as repeated inside a progress line, the envelope that it lacks."""
    nested.session_id = progress.session_id
    nested.is_sidechain = bool(agent_id)
    nested.agent_id = agent_id
    nested.session_kind = "progress"
    nested.timestamp = nested.timestamp or progress.timestamp
    nested.cwd = progress.cwd
    nested.git_branch = progress.git_branch
    nested.version = progress.version
    return nested


def copy_rank(line: Envelope) -> int:
    if line.session_kind == "progress":
        return CopyRank.PROGRESS
    if line.is_sidechain:
        return CopyRank.SIDECHAIN
    return CopyRank.BACKGROUND if line.session_kind == "bg" else CopyRank.ORIGINAL


def gateway_request_id(line: Envelope, message_id: str | None, usage: InputCounts) -> str:
    """A key for a reply behind a gateway, which may give every reply the same id."""
    if line.request_id:
        return f"claude:{line.request_id}"
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    return f"claude:{line.session_id}:{message_id or line.uuid}:{usage.input_tokens or 0}-{read}-{written}"
