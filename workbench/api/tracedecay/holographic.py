"""`/api/plugins/holographic`: facts, their map and their similarity."""

import json
from contextlib import suppress

from workbench.api.arguments import Store
from workbench.api.rows import Row
from workbench.api.tracedecay.common import PREVIEW_CHARACTERS, Queries, clamped, store_with
from workbench.errors import NotFoundError
from workbench.history import History
from workbench.memory.wording import word_overlap, words_of

_PROVIDERS: Row = {
    "memory_provider": "tracedecay", "memory_options": [], "context_engine": "tracedecay", "context_options": [],
    "plugin_context_engine": None, "curator_tools": {"enabled": False, "count": 0, "available": 0, "tools": []},
}  # fmt: skip
_LISTS = ("categories", "entity_types", "hrr_coverage", "memory_banks", "trust_histogram", "growth")
_MOST_POINTS = 2000


def overview(
    history: History, q: str = "", limit: int = 25, graph_limit: int | None = None, store: Store = None
) -> Row:
    """A memory store's figures, its facts and entities, and the graph of those."""
    chosen, limit = store_with(history, "facts", store), clamped(limit, 100)
    queries = _queries(history, chosen.name, q, limit)
    holographic = {
        "path": chosen.path,
        "exists": bool(chosen.name),
        "overview": queries.row("totals") | {name: queries.rows(f"by_{name}") for name in _LISTS},
        "facts": [_brief(row) for row in queries.rows("found")],
        "entities": queries.rows("top_entities"),
        "graph": _graph(
            queries.rows("found", limit=clamped(graph_limit or limit, 1000)), queries.rows("by_memory_banks")
        ),
        "error": "",
    }
    return {"providers": _PROVIDERS, "query": q, "limit": limit, "holographic": holographic}


def fact(history: History, fact_id: str, store: Store = None) -> Row:
    """One fact in full, with its entities."""
    if not (rows := _queries(history, store_with(history, "facts", store).name).rows("by_id", ids=[fact_id])):
        raise NotFoundError(f"fact not found: {fact_id}")
    return {"fact": rows[0], "error": ""}


def projection(history: History, q: str = "", limit: int = 25, store: Store = None) -> Row:
    """The most trusted facts' places on the two leading axes of the whole store."""
    name, limit = store_with(history, "facts", store).name, clamped(limit, _MOST_POINTS)
    facts = [row for row in _queries(history, name, q, limit).rows("found") if row["has_hrr"]]
    places = {key: (x, y) for _, key, x, y in history.memory.map(name).frame.rows()} if facts else {}
    scale = max((abs(one) for place in places.values() for one in place), default=0) or 1
    points = [
        _brief(row) | {"x": round(place[0] / scale, 6), "y": round(place[1] / scale, 6), "bank_name": row["category"]}
        | dict.fromkeys(["entity_count", "connection_count"], len(row["entities"]))
        for row in facts
        if (place := places.get(str(row["fact_id"])))
    ]  # fmt: skip
    about = {"exists": bool(name), "dim": _dimensions(history, name), "limit": limit}
    return about | {"method": "pca" if len(places) > 1 else "none", "points": points, "error": ""}


def similarity(
    history: History, threshold: float = 0.85, min_similarity: float | None = None, limit: int = 25, store: Store = None
) -> Row:
    """The most similar pairs of facts, by the true cosine of their stored vectors."""
    name, limit = store_with(history, "facts", store).name, clamped(limit, _MOST_POINTS)
    threshold = min(max(threshold if min_similarity is None else min_similarity, -1), 1)
    count, total, found = history.memory.similar(threshold, name, stored_only=True, limit=limit) if name else (0, 0, [])
    ids = [str(key) for pair in found for key in (pair.a_id, pair.b_id)]
    categories = {row["fact_id"]: row["category"] for row in _queries(history, name).rows("by_id", ids=ids)}
    pairs = []
    for pair in found:
        shared, overlap, coefficient = word_overlap(words_of(pair.a_content), words_of(pair.b_content))
        pairs.append(
            pair._asdict()
            | {"a_content": pair.a_content[:PREVIEW_CHARACTERS], "b_content": pair.b_content[:PREVIEW_CHARACTERS]}
            | {"a_category": categories.get(pair.a_id), "b_category": categories.get(pair.b_id)}
            | {"token_overlap": round(overlap, 4), "overlap_coefficient": round(coefficient, 4)}
            | {"shared_tokens": shared[:10]}
        )
    about = {"exists": bool(name), "dim": _dimensions(history, name), "count": count, "limit": limit}
    return about | {
        "threshold": threshold,
        "min_similarity": threshold,
        "total_pairs": total,
        "pairs": pairs,
        "error": "",
    }


def oplog(history: History, limit: int = 50, store: Store = None) -> Row:
    """The store's own log of changes, the newest first."""
    events = _queries(history, store_with(history, "facts", store).name, limit=(limit := clamped(limit, 300))).rows(
        "log"
    )
    for event in events:
        with suppress(ValueError, TypeError):
            event["detail"] = json.loads(event["detail"])
    return {"events": events, "count": len(events), "limit": limit, "error": ""}


def _queries(history: History, store: str, search: str = "", limit: int = 1) -> Queries:
    return Queries(history, "holographic", store=store, search=search.strip().lower(), limit=limit)


def _dimensions(history: History, store: str) -> int:
    return int(history.memory.stores(store, with_vectors=True)[0].stored.shape[1]) if store else 0


def _brief(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "entities"} | {
        "content": row["content"][:PREVIEW_CHARACTERS]
    }


def _graph(facts: list[Row], banks: list[Row]) -> Row:
    nodes: dict[str, Row] = {}
    edges: dict[tuple[str, str], str] = {}
    bundled = {bank["bank_name"]: bank["bundled_fact_count"] for bank in banks}

    def node(kind: str, key: object, label: object, fields: Row) -> str:
        node_id = f"{kind}:{key}"
        nodes.setdefault(node_id, {"id": node_id, "kind": kind, "label": label} | fields)
        return node_id

    for row in facts:
        own, name = node("fact", row["fact_id"], f"#{row['fact_id']}", _brief(row)), row["category"]
        edges[(category := node("category", name, name, {"category": name, "fact_count": 0})), own] = "contains"
        nodes[category]["fact_count"] += 1
        if row["has_hrr"]:
            bank = node("bank", name, name, {"category": name, "fact_count": bundled.get(name)})
            edges |= {(bank, own): "bundles", (category, bank): "bank"}
        for entity in row["entities"]:
            edges[own, node("entity", entity["entity_id"], entity["name"], entity)] = "mentions"
    links = [{"source": source, "target": target, "kind": kind} for (source, target), kind in edges.items()]
    return {"nodes": list(nodes.values()), "edges": links}
