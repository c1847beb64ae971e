"""What a search asks for, and what it finds."""

from collections.abc import Mapping
from datetime import datetime
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct, structs

if TYPE_CHECKING:
    import polars as pl

Mode = Literal["words", "exact", "regex", "semantic", "hybrid"]
Span = tuple[int, int]

ROLES = ("user", "assistant", "thinking", "tool_input", "tool_result", "summary", "title", "system")
FACETS = ("role", "agent", "project", "session", "tool")
COUNTED = ("session_id", "role", "tool")  # The facets follow from these.
UNDATED = -(2**62)

_SNIPPET_CHARACTERS = 220


class Bounds(NamedTuple):
    """Which texts to search. None leaves that open."""

    sessions: list[str] | None
    roles: list[str] | None
    tool: str | None
    start: int | None  # Seconds since 1970.
    end: int | None


class Found(Struct, array_like=True):
    """One text, before it is read. Its `key` is four times its row's id, plus its field."""

    key: int
    session_id: str
    message_id: str | None
    role: str
    tool: str | None
    second: int | None
    text: str | None


class Matches(NamedTuple):
    total: int
    found: list[Found]
    counts: Mapping[str, Mapping[str, int]]  # By each of COUNTED, if they were asked for.
    is_total: bool = True


class Hit(Struct):
    session_id: str
    root_session_id: str
    message_id: str | None  # None for a title or an LCM summary.
    summary: str | None  # An LCM summary's store and id, with # between.
    role: str
    tool: str | None
    created_at: datetime | None
    agent: str
    project: str | None
    title: str | None
    snippet: str
    marks: list[Span]  # Where the matches start and end in the snippet.

    def pieces(self) -> list[tuple[str, bool]]:
        """The snippet, cut at its marks, with whether each piece is a match."""
        cuts = [0, *chain.from_iterable(self.marks), len(self.snippet)]
        return [(self.snippet[start:end], bool(index % 2)) for index, (start, end) in enumerate(pairwise(cuts))]


class Results(Struct):
    total: int
    rows: list[Hit]
    facets: dict[str, dict[str, int]] = {}
    is_total: bool = True  # False if the search stopped early, and there may be more hits than `total`.
    note: str = ""  # What a search by meaning has left out.

    @property
    def frame(self) -> "pl.DataFrame":
        import polars as pl

        schema = dict.fromkeys(Hit.__struct_fields__[:-1], pl.String) | {"created_at": pl.Datetime("us", "UTC")}
        return pl.DataFrame([structs.astuple(hit)[:-1] for hit in self.rows], schema, orient="row")


def newest_first(found: Found) -> tuple[int, int]:
    return -(UNDATED if found.second is None else found.second), -found.key


def snippet_of(text: str, spans: list[Span]) -> tuple[str, list[Span]]:
    """One line around the place where most different matches lie together."""

    def variety(first: Span) -> int:
        return len(
            {text[start:end].lower() for start, end in spans if 0 <= start - first[0] < _SNIPPET_CHARACTERS - 70}
        )

    left = max(max(spans[:40], key=variety)[0] - 60, 0) if spans else 0
    right = min(left + _SNIPPET_CHARACTERS, len(text))
    snippet, marks, done = "…" * bool(left), [], left
    for start, end in spans:
        if done <= start < min(end, right):
            snippet += _one_line(text[done:start])
            done = min(end, right)
            marks.append((len(snippet), len(snippet := snippet + _one_line(text[start:done]))))
    return snippet + _one_line(text[done:right]) + "…" * (right < len(text)), marks


def _one_line(text: str) -> str:
    return " ".join(f"<{text}>".split())[1:-1]
