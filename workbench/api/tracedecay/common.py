"""Which store a route reads, and what the server can do."""

from pathlib import Path
from typing import Any, NamedTuple

from workbench import __version__
from workbench.api.rows import Row, fetch
from workbench.errors import NotFoundError, suggestion
from workbench.history import History
from workbench.memory.plans import public_id
from workbench.sqltext import filled, named_queries, with_steps
from workbench.stores.tracedecay import project_of

PREVIEW_CHARACTERS = 200

_IDS = ("fact_id", "entity_id", "store_id", "last_store_id", "node_id", "key")
# For each table, the tables of a store of which one must have rows for it to be preferred.
_FILLED = {
    "facts": ("memory_facts", "memory_v2_facts", "facts"),
    "context_messages": ("lcm_raw_messages", "messages"),
    "symbols": ("nodes",),
    "savings": ("savings_ledger",),
}


class Chosen(NamedTuple):
    """The name is empty, and selects no rows, if there is no such store."""

    name: str = ""
    path: str | None = None

    @property
    def scope(self) -> str:
        return "global" if self.path and Path(self.path).name == "global.db" else "project_local"


def store_with(history: History, table: str, name: str | None = None) -> Chosen:
    """The working directory's project comes first in the list of stores."""
    found = {one.store: one for one in history.attachments.descriptions(table) if not one.error}
    if name and name not in found:
        raise NotFoundError(f'There is no store "{name}". {suggestion(name, found, "Found")}')
    ranked = sorted(
        found.values(), key=lambda one: (not any(map(one.row_counts.get, _FILLED[table])), "tracedecay" not in one.kind)
    )
    return next((Chosen(one.store, one.path) for one in ranked if name in (None, one.store)), Chosen())


class Queries:
    """The named queries of one file in `queries/api`, with the same values. A later one may read an earlier."""

    def __init__(self, history: History, file: str, **values: object) -> None:
        self._history, self._queries, self._values = history, named_queries(f"api/{file}"), values

    def rows(self, name: str, **more: object) -> list[Row]:
        query = filled(with_steps(f"from {name}", self._queries), **self._values | more)
        return [
            {key: _public(key, value) for key, value in row.items()} for row in fetch(self._history, query).records()
        ]

    def row(self, name: str, **more: object) -> Row:
        return self.rows(name, **more)[0]


def clamped(limit: int, most: int) -> int:
    return min(max(limit, 1), most)


def capabilities(history: History, *, may_write: bool) -> Row:
    memory, lcm, graph = (
        store_with(history, table) if history.scope.shows_text else Chosen()
        for table in ("facts", "context_messages", "symbols")
    )
    features = {"memory": bool(memory.name), "lcm": bool(lcm.name), "graph": bool(graph.name), "savings": True}
    can_curate = may_write and memory.name and not history.memory.refusals(memory.name)
    dashboards = {"holographic": "memory", "hermes-lcm": "lcm", "graph": "graph", "savings": "savings"}
    return {
        "name": "workbench", "version": __version__, "mode": "standalone",
        "project_root": memory.path and str(project_of(Path(memory.path))), "memory_db": memory.path,
        "lcm_db": lcm.path, "lcm_scope": lcm.scope,
        "features": features | {"curation": bool(can_curate), "llm_curation": False, "text": history.scope.shows_text},
        "dashboards": [name for name, feature in dashboards.items() if features[feature]],
    }  # fmt: skip


def _public(key: str, value: Any) -> Any:
    return public_id(value) if key in _IDS and isinstance(value, str) else value
