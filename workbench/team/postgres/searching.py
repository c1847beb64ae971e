"""Search the text that a team has pushed, by words, by meaning or both. Only the query is embedded here."""

from collections.abc import Mapping
from typing import Any

from workbench import terms
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.masking import masked
from workbench.models.models import Models
from workbench.search.fusion import FUSED_HITS, fused
from workbench.search.results import Hit, Mode, Results, snippet_of
from workbench.search.searcher import MAX_QUERY_CHARACTERS
from workbench.search.semantic.passages import CHARACTERS
from workbench.sessions.names import resolve
from workbench.sqltext import filled, named_queries
from workbench.team.postgres import schema, vectors
from workbench.team.postgres.server import Connection, Server

_MOST = 1000  # Hits of each kind. HNSW gives no more.
_ROLES = ("user", "assistant", "system", "title")
_FILTERS = ("role", "agent", "project", "session")


def search(
    address: str, models: Models, text: str, mode: Mode, filters: Mapping[str, str | None],
    period: tuple[int | None, int | None], limit: int,
) -> Results:  # fmt: skip
    if mode in ("exact", "regex") or any(filters[name] for name in filters.keys() - _FILTERS):
        raise UsageError("PostgreSQL serves words, --semantic and --hybrid over prompts, replies and titles.")
    if len(text) > MAX_QUERY_CHARACTERS or limit > _MOST:
        raise UsageError(f"A search there may have {MAX_QUERY_CHARACTERS:,} characters and {_MOST:,} hits at most.")
    server, text = Server(address), text.encode(errors="replace").decode().replace("\0", " ")
    typed, depth = terms.parse(text), max(limit, FUSED_HITS) if mode != "words" else limit
    with server.connected() as connection:
        if not schema.check(connection, server.name):
            raise UsageError(f"Nothing has been pushed to {server.name}.")
        values = _checked(connection, filters) | {"first": period[0], "last": period[1], "depth": depth}
        rankings, total, note = [], 0, ""
        if typed and mode != "semantic":
            words = {"terms": [one.text for one in typed], "prefixes": [one.is_prefix for one in typed]}
            rankings.append(rows := connection.execute(_query("words"), values | words).fetchall())
            total = rows[0][-1] if rows else 0
        if typed and mode != "words":
            rows, note = _nearest(connection, models, text, values)
            rankings.append(rows)
        keys = fused(*(dict.fromkeys(row[0] for row in ranking) for ranking in rankings))
        best = {row[0]: row for ranking in reversed(rankings) for row in reversed(ranking)}
        hits = [_hit(connection, best[key], typed) for key in keys[:limit]]
    return Results(total if mode == "words" else len(keys), hits, note=note)


def _query(name: str) -> str:
    queries = named_queries("postgresql/search")
    return queries[name].replace("{within}", queries["within"])


def _checked(connection: Connection, filters: Mapping[str, str | None]) -> dict[str, Any]:
    chosen = {name: filters.get(name) or None for name in _FILTERS}
    for name, value in chosen.items():
        if value:
            query = f"select distinct {name.replace('session', 'session_id')} from sessions order by 1"
            known = _ROLES if name == "role" else [one for (one,) in connection.execute(query) if one]
            if name == "session":
                chosen[name] = resolve(value, known)
            elif value not in known:
                raise UsageError(f'There is no {name} "{value}". {suggestion(value, known, "Found")}')
    return chosen


def _nearest(
    connection: Connection, models: Models, text: str, values: dict[str, Any]
) -> tuple[list[tuple[Any, ...]], str]:
    """With what it leaves out. Only vectors of one model can be compared."""
    counts = dict[str | None, int](connection.execute(_query("models")).fetchall())
    if not (vectors.use_pgvector(connection) and counts.keys() - {None}):
        raise WorkbenchError("No embeddings are there. With pgvector, run `workbench embed` and push with --text.")
    embedder = models.fetch_embedder()
    if (model := embedder.model_id) not in counts:
        names = ", ".join(name for (name,) in connection.execute("select distinct model from passages order by 1"))
        raise WorkbenchError(f"The embeddings there are of {names}, and this machine's model is {embedder.name}.")
    (vector,) = embedder.embed([masked(text)[:CHARACTERS]])
    connection.execute(_query("depth"), [str(min(2 * values["depth"], _MOST))])
    query = filled(_query("meaning"), model=model, size=len(vector))
    rows = connection.execute(query, values | {"vector": str(vector.tolist())}).fetchall()
    others = sum(counts.values()) - counts[model]
    return rows, f"Sessions with no embeddings of {embedder.name}, and so not found by meaning: {others:,}." * bool(
        others
    )


def _hit(connection: Connection, row: tuple[Any, ...], typed: list[terms.Term]) -> Hit:
    _, origin, session_id, message_id, role, created_at, text, *_ = row
    ((root, agent, project, title),) = connection.execute(_query("about"), [origin, session_id]).fetchall()
    snippet, marks = snippet_of(text, terms.spans_of(typed, text))
    return Hit(session_id, root, message_id, None, role, None, created_at, agent, project, title, snippet, marks)
