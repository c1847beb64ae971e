"""What readers hand to the archive: plain observations, before deduplication across files.

Every record is keyed, so observing it again does no harm; `queries/staging` picks among repeats.
"""

from datetime import datetime
from enum import IntEnum
from typing import Literal

from msgspec import Struct

Layer = Literal["usage", "text"]
MessageKind = Literal["prompt", "command", "shell", "reply", "error", "delegation", "injected", "summary", "result"]

KINDS_OF_ROLES: dict[str | None, MessageKind] = {"user": "prompt", "assistant": "reply", "tool": "result"}

LOCAL = "local"  # The region of a model that the user runs. No list price applies to it, whatever its name.
# `oss` is Codex's name for the first two.
_LOCAL_PROVIDERS = ("ollama", "lmstudio", "lm-studio", "llama.cpp", "llama-cpp", "llamacpp", "vllm", "oss")


def region_of(provider: str | None) -> str | None:
    return LOCAL if provider in _LOCAL_PROVIDERS else None


class SourceRank(IntEnum):
    """Of the sources that hold a session, the one with the lowest rank wins. Segments store these numbers."""

    TRANSCRIPT = 0
    SECOND_COPY = 10  # The poorer of two records that an agent keeps itself.
    AGENTSVIEW = 20
    HERMES_STATE = 30
    TRACEDECAY = 40
    HERMES_LCM = 50


class CopyRank(IntEnum):
    """How likely a line is to be a copy. Among equal keys, the lowest rank is the original."""

    ORIGINAL = 0
    BACKGROUND = 1
    SIDECHAIN = 2
    PROGRESS = 3
    UNPLACED = 4  # Its source does not tell for sure which session it belongs to.


class TitleRank(IntEnum):
    """The lowest rank names the session."""

    CHOSEN = 0
    GENERATED = 1
    LABEL = 2
    SUMMARY = 3
    PROMPT = 4
    OTHER_INPUT = 5


class Thread(Struct, gc=False):
    """How a session began, by one file. It does not change as the file grows, so neither does its cache."""

    session_id: str
    parent_session_id: str | None = None
    forked_from_session_id: str | None = None
    ancestor_session_id: str | None = None  # The oldest ancestor that this file names.
    cwd: str | None = None
    repository: str | None = None  # The main checkout, when `cwd` lies in a linked git worktree.
    branch: str | None = None
    agent_version: str | None = None
    started_at: datetime | None = None
    is_guess: bool = False  # It may be empty, or another under a wrong id. It is listed only if it owns something.


class Request(Struct, gc=False):
    """One sighting of a billed request. The four token buckets are disjoint."""

    request_id: str
    session_id: str
    line: int
    requested_at: datetime | None
    model: str | None
    input_tokens: int | None  # None if only the output was logged.
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cache_write_1h_tokens: int = 0
    branch: str | None = None
    tier: str | None = None
    region: str | None = None
    copy_rank: int = 0
    is_output_partial: bool = False
    reported_cost_usd: float | None = None
    web_searches: int = 0
    tool_searches: int = 0  # Searches that a tool result reports; charged only when the counter is 0.
    reasoning_tokens: int | None = None
    # Where an agent logs no request id, a copy in another session is known by one of these.
    line_fingerprint: str | None = None
    counter_fingerprint: str | None = None
    counter_turn_id: str | None = None
    may_be_inherited: bool = False
    is_aggregate: bool = False
    request_count: int | None = 1
    revision: int = 0  # A higher one replaces a lower, as a running total does. Among equals, the fullest counts.
    has_provider_id: bool = False  # Every source knows it by this id, so it counts even from an outranked one.


class MessagePart(Struct, gc=False):
    """The text of one line. A reply may have many parts."""

    part_id: str
    message_id: str
    session_id: str
    line: int
    created_at: datetime | None
    kind: MessageKind
    text: str | None
    thinking: str | None = None
    model: str | None = None
    request_id: str | None = None
    copy_rank: int = 0
    revision: int = 0
    is_unlogged: bool | None = None  # Whether a reply's usage is missing. None: only if its session has none.
    omitted_characters: int | None = None  # The length of text that the source did not keep.


class Call(Struct, gc=False):
    tool_call_id: str
    part_id: str
    session_id: str
    line: int
    name: str | None
    input: str | None


class Result(Struct, gc=False):
    """A call's output, or an event that tells how the call ended."""

    tool_call_id: str
    session_id: str
    finished_at: datetime | None
    output: str | None
    is_error: bool | None
    exit_code: int | None = None
    child_session_id: str | None = None
    is_event: bool = False
    omitted_characters: int | None = None


class Edit(Struct, gc=False):
    tool_call_id: str
    session_id: str
    edited_at: datetime | None
    path: str
    operation: str | None
    lines_added: int | None
    lines_removed: int | None
    is_confirmed: bool  # Taken from the result of the call, and not from its input.


class Title(Struct, gc=False):
    session_id: str | None
    rank: int
    line: int
    title: str
    part_id: str | None = None  # The line that it quotes or, when `session_id` is unknown, any line of the session.


class Image(Struct, gc=False):
    image_id: str
    part_id: str
    session_id: str
    name: str | None
    media_type: str | None
    content: bytes | None


class OwnTotal(Struct, gc=False):
    """The agent's own running total for a session."""

    session_id: str
    line: int
    cost_usd: float


class Notice(Struct, gc=False):
    """What an agent logs beside the conversation: a `pull_request`, a `rate_limit`, or a `skill` or `mcp` that it
    loaded."""

    session_id: str
    logged_at: datetime | None
    kind: str
    name: str
    text: str | None = None
    percent: float | None = None
    ends_at: datetime | None = None
    part_id: str | None = None


class Problem(Struct, gc=False):
    """A line that could not be read as it stood. The cause never quotes the line."""

    line: int  # In a source that has no lines, the record's place; 0 for the whole source.
    cause: str

    def at(self, path: str) -> str:
        return f"{path}:{self.line}: {self.cause}" if self.line else f"{path}: {self.cause}"


class Rows:
    """The records read so far, by table. A reader adds only to the tables of the layer."""

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self.threads: list[Thread] = []
        self.requests: list[Request] = []
        self.parts: list[MessagePart] = []
        self.calls: list[Call] = []
        self.results: list[Result] = []
        self.edits: list[Edit] = []
        self.titles: list[Title] = []
        self.images: list[Image] = []
        self.own_totals: list[OwnTotal] = []
        self.notices: list[Notice] = []


RECORD_TYPES: dict[str, type[Struct]] = {
    "threads": Thread,
    "requests": Request,
    "parts": MessagePart,
    "calls": Call,
    "results": Result,
    "edits": Edit,
    "titles": Title,
    "images": Image,
    "own_totals": OwnTotal,
    "notices": Notice,
}
TABLES: dict[Layer, tuple[str, ...]] = {
    "usage": ("threads", "requests"),
    "text": ("parts", "calls", "results", "edits", "titles", "images", "own_totals", "notices"),
}
