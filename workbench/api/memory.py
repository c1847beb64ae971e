"""What the agents remember."""

from typing import Annotated, Literal

from msgspec import Meta

from workbench.api.arguments import Exact, Limit, Offset
from workbench.api.rows import Row, fetch
from workbench.errors import NotFoundError, suggestion
from workbench.history import History
from workbench.sqltext import filled, query_file


def facts(
    history: History, q: Annotated[str, Meta(description="Words that a fact, its tags or its heading must hold.")] = "",
    store: Exact = None, category: Exact = None, limit: Limit = 30, offset: Offset = 0,
) -> Row:  # fmt: skip
    """Facts in the agents' memory stores and instruction files, the most trusted first. Nobody has verified them."""
    values = {"words": q.lower().split(), "store": store, "category": category, "limit": limit, "offset": offset}
    rows = fetch(history, filled(query_file("api/facts"), **values)).records()
    return {"total": max((row.pop("total") for row in rows), default=0), "rows": rows}


def rehydrate(
    history: History, session_id: str = "default",
    q: Annotated[str, Meta(description="Only the events that bear on these words.")] | None = None,
    mode: Literal["keyword", "resume"] = "keyword",
    store: Annotated[str, Meta(description="A ledger's name. The default is Workbench's own.")] | None = None,
    max_characters: Annotated[int, Meta(ge=500, le=20_000)] = 8000,
) -> Row:  # fmt: skip
    """Context from a signed ledger, with each citation marked as signed or not. It fails unless the ledger verifies."""
    if store and store not in (found := history.ledgers.found()):
        raise NotFoundError(f'There is no ledger "{store}". {suggestion(store, found, "Found")}')
    return history.ledger(store or None).rehydrate(session_id, q, mode=mode, max_characters=max_characters)


def recall(
    history: History, q: str = "", mode: Literal["words", "semantic", "hybrid"] = "words", project: Exact = None,
    trusted: Annotated[bool, Meta(description="If false, the unreviewed and the doubted come too.")] = True,
    limit: Limit = 10,
) -> Row:  # fmt: skip
    """Facts, decisions, procedures and warnings from earlier sessions, each with the messages that it came from."""
    return {
        "rows": [one.row() for one in history.recall.search(q, mode, trusted=trusted, project=project, limit=limit)]
    }


def brief(
    history: History, q: str = "", mode: Literal["words", "semantic", "hybrid"] = "words", project: Exact = None,
    max_bytes: Annotated[int, Meta(ge=200, le=10_000)] = 4000,
) -> Row:  # fmt: skip
    """The trusted Recall entries that bear on a task, as Markdown of a bounded size."""
    return {"brief": history.recall.brief(q, mode, project=project, max_bytes=max_bytes)}
