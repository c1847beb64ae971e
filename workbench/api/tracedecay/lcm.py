"""`/api/plugins/hermes-lcm`: the messages and summaries of a context store."""

import re
import unicodedata
from typing import Annotated, Literal

from msgspec import Meta

from workbench.api.arguments import Offset, Store
from workbench.api.rows import Row
from workbench.api.tracedecay.common import Queries, clamped, store_with
from workbench.errors import NotFoundError
from workbench.history import History
from workbench.memory.plans import public_id
from workbench.search.results import snippet_of

Seconds = Annotated[float, Meta(ge=-1e12, le=1e12, description="Seconds since 1970, inclusive.")] | None

_MOST_WORDS = 30


def overview(history: History, q: str = "", limit: int = 25, store: Store = None) -> Row:
    """A context store's figures, its latest sessions and summaries, and any matches."""
    about, queries = _opened(history, store, limit=(limit := clamped(limit, 200)))
    counts = {f"{name}_counts": queries.rows(f"{name}_counts") for name in ("role", "source", "depth")}
    latest = {name: queries.rows(name) for name in ("latest_sessions", "latest_summary_nodes")}
    figures = queries.row("totals") | counts | {"compression": queries.row("overall")}
    matches = search(history, q, limit, store=store)["matches"]
    return about | latest | {"overview": figures, "matches": matches, "query": q, "limit": limit}


def search(
    history: History, q: str = "", limit: int = 25, offset: Offset = 0, role: str | None = None,
    source: str | None = None, session_id: str | None = None, since: Seconds = None, until: Seconds = None,
    store: Store = None,
) -> Row:  # fmt: skip
    """The newest messages and summaries that have all the words. The last word may be the start of one."""
    limit, words = clamped(limit, 200), re.findall(r"[^\W_]+", _plain(q))[:_MOST_WORDS]
    filters = {"role": role, "source": source, "session_id": session_id, "since": since, "until": until}
    bounds = {name: None if value is None else int(value) for name, value in (("since", since), ("until", until))}
    patterns = [word if not word.isascii() else rf"\b{word}" + r"\b" * (word is not words[-1]) for word in words]
    patterns = patterns or [re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", _plain(q).strip().replace("_", " "))]
    about, queries = _opened(history, store, **filters | bounds, patterns=patterns, limit=limit, offset=offset)
    matches = {name: queries.rows(f"matching_{name}") if q.strip() else [] for name in ("messages", "summary_nodes")}
    totals = {name: max((row.pop("total") for row in rows), default=0) for name, rows in matches.items()}
    for row in (row for rows in matches.values() for row in rows):
        row["snippet"] = _marked(row.get("content") or row.get("summary") or "", patterns)
    engine = "fts" if words else "like" if q.strip() else "none"
    asked = {"query": q, "limit": limit, "offset": offset, "filters": filters}
    return (
        about
        | asked
        | {"engine": engine, "engine_detail": dict.fromkeys(matches, engine), "total": totals, "matches": matches}
    )


def session(
    history: History, session_id: str, limit: int = 200, offset: Offset = 0, order: Literal["asc", "desc"] = "desc",
    store: Store = None,
) -> Row:  # fmt: skip
    """One session's messages and summaries."""
    asked = {"session_id": session_id, "limit": clamped(limit, 1000), "offset": offset}
    about, queries = _opened(history, store, **asked, direction=1 if order == "asc" else -1)
    if not any((counts := queries.row("session_counts")).values()):
        raise NotFoundError(f"session not found: {session_id}")
    rows = {name: queries.rows(f"paged_{name}") for name in ("messages", "summary_nodes")}
    more = {f"has_more_{name}": offset + len(found) < counts[f"{name[:-1]}_count"] for name, found in rows.items()}
    return about | asked | rows | more | {"order": order, "counts": counts, "has_more": any(more.values())}


def node(history: History, node_id: str, store: Store = None) -> Row:
    """One summary, with what it stands for."""
    about, queries = _opened(history, store, node_id=node_id)
    if not (found := queries.rows("one_node")):
        raise NotFoundError(f"summary node not found: {node_id}")
    sources = {"type": found[0]["source_type"], "ids": [public_id(row["source_id"]) for row in queries.rows("links")]}
    sources |= {"messages": queries.rows("source_messages"), "nodes": queries.rows("source_nodes")}
    return about | {"node_id": node_id, "node": found[0], "sources": sources}


def timeline(
    history: History, bucket: Literal["hour", "day"] = "day", session_id: str | None = None, limit: int = 400,
    store: Store = None,
) -> Row:  # fmt: skip
    """Messages and summaries by the hour or day in UTC. The limit keeps the newest."""
    spelling = "%Y-%m-%dT%H:00" if bucket == "hour" else "%Y-%m-%d"
    about, queries = _opened(history, store, session_id=session_id, spelling=spelling, limit=clamped(limit, 2000))
    buckets = {name: queries.rows(name)[::-1] for name in ("buckets", "node_buckets")}
    return about | buckets | {"bucket": bucket, "session_id": session_id, "undated": queries.row("undated")}


def compression(
    history: History, by: Literal["session", "node"] = "session", limit: int = 50, store: Store = None
) -> Row:
    """How much the summaries shrank their sources."""
    about, queries = _opened(history, store, limit=(limit := clamped(limit, 500)))
    return about | {"by": by, "limit": limit, "overall": queries.row("overall"), "groups": queries.rows(f"by_{by}")}


def _opened(history: History, store: str | None, **values: object) -> tuple[Row, Queries]:
    chosen = store_with(history, "context_messages", store)
    queries = Queries(history, "lcm", **{"session_id": None, "store": chosen.name} | values)
    return {"path": chosen.path, "storage_scope": chosen.scope, "exists": bool(chosen.name)}, queries


def _plain(text: str) -> str:
    """As long as the text, in lower case and without the accents of Latin letters."""
    return re.sub(r"[À-ɏ]", lambda match: unicodedata.normalize("NFD", match[0])[0], text).lower()


def _marked(text: str, patterns: list[str]) -> str:
    snippet, marks = snippet_of(text, [match.span() for match in re.finditer("|".join(patterns), _plain(text))])
    for start, end in reversed(marks):
        snippet = f"{snippet[:start]}[{snippet[start:end]}]{snippet[end:]}"
    return snippet
