"""`/api/plugins/graph`: a code graph. Lines count from 0 here, as tracedecay's do."""

from itertools import pairwise

import numpy as np
import polars as pl

from workbench.api.arguments import Offset, Store
from workbench.api.rows import Row
from workbench.api.tracedecay.common import Queries, clamped, store_with
from workbench.codegraph import CodeGraph
from workbench.errors import NotFoundError
from workbench.history import History

_TOP = 12


def overview(history: History, store: Store = None) -> Row:
    """A code graph's totals, hubs and largest files."""
    chosen = store_with(history, "symbols", store)
    queries = Queries(history, "graph", store=chosen.name, limit=_TOP)
    lists = {
        name: queries.rows(name) for name in ("nodes_by_kind", "edges_by_kind", "files_by_language", "largest_files")
    }
    hubs = _graph(history, store).symbols.sort(-pl.col("degree"), "qualified_name") if lists["nodes_by_kind"] else None
    top = [] if hubs is None else _nodes(hubs.head(_TOP))
    return {"path": chosen.path, "totals": queries.row("totals"), "top_connected": top} | lists


def search(history: History, q: str = "", limit: int = 50, offset: Offset = 0, store: Store = None) -> Row:
    """The symbols whose name, signature or path holds a text, the closest first."""
    found, limit = _matching(_graph(history, store), q), clamped(limit, 200)
    results = _nodes(found.slice(offset, limit))
    return {
        "query": q,
        "limit": limit,
        "offset": offset,
        "total": found.height,
        "count": len(results),
        "results": results,
    }


def node(history: History, node_id: str, store: Store = None) -> Row:
    """One symbol."""
    graph = _graph(history, store)
    return {"node": _nodes(graph.symbols[graph.index_of(_known(graph, node_id))])[0]}


def neighbors(history: History, node_id: str, limit: int = 50, store: Store = None) -> Row:
    """A symbol's callers, callees and other edges, one for each call site."""
    graph, limit = _graph(history, store), clamped(limit, 200)
    own = graph.symbols.row(graph.index_of(node_id := _known(graph, node_id)), named=True)
    around = graph.neighbours(node_id).sort("edge", "qualified_name", "line")
    around = around.rename({"edge": "edge_kind"}).with_columns(edge_line=pl.col("line") - 1).drop("line")
    calls = {
        name: _nodes(around.filter(edge_kind="calls", direction=direction).head(limit))
        for name, direction in (("callers", "in"), ("callees", "out"))
    }
    once = around.filter((pl.col("symbol_id") != node_id) | (pl.col("direction") == "out"))
    edges = [
        {
            "source": source["symbol_id"],
            "target": target["symbol_id"],
            "kind": row["edge_kind"],
            "line": row["edge_line"],
        }
        | {"source_name": source["name"], "target_name": target["name"]}
        for row in once.head(limit).iter_rows(named=True)
        for source, target in [(own, row) if row["direction"] == "out" else (row, own)]
    ]
    kinds = once.group_by(kind="edge_kind").len("count").sort("count", "kind", descending=[True, False])
    return {"node_id": node_id, "depth": 1, "limit": limit, "edges": edges, "edges_by_kind": kinds.to_dicts()} | calls


def subgraph(
    history: History, node_id: str | None = None, q: str = "", limit_nodes: int = 80, limit_edges: int = 120,
    store: Store = None,
) -> Row:  # fmt: skip
    """A symbol with its best-connected neighbours or, with none named, the hubs."""
    graph, limits = _graph(history, store), {"nodes": clamped(limit_nodes, 250), "edges": clamped(limit_edges, 500)}
    seeds = [_known(graph, node_id)] if node_id else _matching(graph, q)["symbol_id"].head(1 if q else 0).to_list()
    chosen = graph.around(seeds, limits["nodes"] + 1 if seeds or not q else 0)
    edges = _edges(graph, chosen[: limits["nodes"]].tolist())
    edges.sort(key=lambda edge: not {edge["source"], edge["target"]}.intersection(seeds))
    return {
        "seed_id": next(iter(seeds), None), "mode": "seeded" if node_id or q else "default", "limits": limits,
        "nodes": _nodes(graph.symbols[chosen[: limits["nodes"]]]), "edges": edges[: limits["edges"]],
        "capped": {"nodes": len(chosen) > limits["nodes"], "edges": len(edges) > limits["edges"]},
    }  # fmt: skip


def path(history: History, from_: str = "", to: str = "", max_depth: int = 6, store: Store = None) -> Row:
    """A shortest path between two symbols, over edges of any kind in either direction."""
    graph, max_depth = _graph(history, store), clamped(max_depth, 10)
    found = graph.path(from_, to) if graph.id_of(from_) and graph.id_of(to) else None
    nodes = _nodes(found) if found is not None and found.height <= max_depth + 1 else []
    ids = [one["id"] for one in nodes]
    links = {frozenset((one["source"], one["target"])): one for one in _edges(graph, list(map(graph.index_of, ids)))}
    steps = {"path": ids, "nodes": nodes, "edges": [links[frozenset(pair)] for pair in pairwise(ids)]}
    return {"from": from_, "to": to, "found": bool(ids), "max_depth": max_depth} | steps


def _graph(history: History, store: str | None) -> CodeGraph:
    if (name := store_with(history, "symbols", store).name) not in history.code_graphs.names():
        raise NotFoundError("No code graph was found.")
    return history.code_graph(name)


def _known(graph: CodeGraph, node_id: str) -> str:
    if not (found := graph.id_of(node_id)):
        raise NotFoundError(f"node not found: {node_id}")
    return found


def _matching(graph: CodeGraph, text: str) -> pl.DataFrame:
    def holds(column: str) -> pl.Expr:
        return pl.col(column).str.to_lowercase().str.contains(text.strip().lower(), literal=True).fill_null(False)

    found = graph.symbols.filter(pl.any_horizontal(map(holds, ("name", "qualified_name", "signature", "path"))))
    name, qualified = pl.col("name"), pl.col("qualified_name")
    return found.sort(
        name != text.strip(), qualified != text.strip(), ~holds("name"), qualified.str.len_chars(), qualified
    )


def _nodes(symbols: pl.DataFrame) -> list[Row]:
    named = symbols.rename({"symbol_id": "id", "path": "file_path"}).with_columns(pl.col("start_line", "end_line") - 1)
    return named.with_columns(span=pl.struct("start_line", "end_line")).to_dicts()


def _edges(graph: CodeGraph, indices: list[int]) -> list[Row]:
    return graph.links_among(np.array(indices, np.intp)).with_columns(pl.col("line") - 1).to_dicts()
