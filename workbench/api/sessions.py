"""List, read and search sessions."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, to_builtins

from workbench.api.arguments import Day, Exact, Limit, Offset, Range
from workbench.api.cost import period_answer
from workbench.api.rows import Row, Table, fetch, with_money
from workbench.cost.selection import Selection
from workbench.history import History
from workbench.search.results import ROLES, Mode
from workbench.sessions.describing import SORTS
from workbench.sessions.listing import with_sessions
from workbench.sqltext import filled, literal, query_file

if TYPE_CHECKING:
    from workbench.sessions.transcript import Transcript

Sort = Literal["recent", "cost", "waste", "failures", "score", "messages"]


def session_table(
    history: History, selection: Selection, sort: str, label: str | None, *, is_starred: bool, limit: int | None,
    offset: int = 0,
) -> Table:  # fmt: skip
    history.check_filters(selection)
    query = query_file("reports/sessions")
    if not history.scope.shows_text:  # Labels are text too.
        query = query.replace("from marks", "from (select '' as session_id, '' as kind, '' as value)")
    column, is_descending = SORTS[sort]
    order = f"order by {column} {'desc' * is_descending} nulls last, session_id limit {literal(limit)} offset {offset}"
    return fetch(
        history, with_sessions(f"{filled(query, label=label or '', is_starred=is_starred)} {order}", selection)
    )


def sessions_answer(table: Table, selection: Selection) -> Row:
    return {"rows": with_money(table.records())} | period_answer(selection)


def sessions(
    history: History, sort: Sort = "recent", since: Day = None, until: Day = None, range_: Range = None,
    agent: Exact = None, project: Exact = None, label: Exact = None, starred: bool = False, limit: Limit = 30,
    offset: Offset = 0,
) -> Row:  # fmt: skip
    """The sessions that a person started, with their health, and their cost with that of their subagents. With dates,
    those that were at work then, and only the messages, calls and money of those days."""
    filters = {"agent": agent, "project": project}
    selection = Selection.parse(history.zone, since, until, range_, None, filters, "session_health")
    table = session_table(history, selection, sort, label, is_starred=starred, limit=limit, offset=offset)
    return sessions_answer(table, selection)


def transcript_answer(transcript: "Transcript", first: int, count: int | None) -> Row:
    about = {"resume_command": transcript.resume_command, "penalties": transcript.penalties}
    about |= {"subagents": [row["session_id"] for row in transcript.subagents]}
    rows = [
        {name: getattr(message, name) for name in message.__struct_fields__}
        | {"images": [{"name": image.name, "media_type": image.media_type} for image in message.images]}
        for message in transcript.messages(first, count)
    ]
    return {"session": with_money(transcript.session) | about, "rows": with_money(rows)}


def session(
    history: History,
    session_id: Annotated[str, Meta(description="Its id, the agent's own id, or the start of either.")],
    first: Annotated[int, Meta(ge=1, le=10**9, description="The ordinal of the first message to return.")] = 1,
    at: Annotated[str, Meta(description="Or a message's id, to start just before it.")] | None = None,
    count: Limit = 20,
) -> Row:
    """One session's figures, and some of its messages with their tool calls. Secrets are masked."""
    with history.sessions.glancing(session_id) as transcript:
        return transcript_answer(transcript, max(transcript.find(at) - 1, 1) if at else first, count)


def alike(history: History, session_id: str, limit: Limit = 10) -> Row:
    """The sessions that are most like one, by meaning. It needs the semantic index."""
    return {"rows": history.meaning.alike(session_id, limit)}


def search(
    history: History,
    q: Annotated[str, Meta(description='Words, "a phrase" or a prefix*; for exact or regex, a substring or pattern.')],
    mode: Mode = "words", role: Annotated[str, Meta(description=f"One of {', '.join(ROLES)}.")] | None = None,
    tool: Exact = None, agent: Exact = None, project: Exact = None, session: Exact = None, since: Day = None,
    until: Day = None, range_: Range = None, ignore_case: bool = False, facets: bool = False, limit: Limit = 20,
    offset: Offset = 0,
) -> Row:  # fmt: skip
    """Find text in every session's prompts, replies, thinking, tool calls and summaries. The mode words wants all the
    words in one text; semantic and hybrid go by meaning, where the user has built that index."""
    results = history.search(
        q, mode, since=since, until=until, range=range_, ignore_case=ignore_case, limit=limit, offset=offset,
        facets=facets, role=role, tool=tool, agent=agent, project=project, session=session,
    )  # fmt: skip
    answer: Row = to_builtins(results)
    return answer
