"""Every route of the JSON API that answers a question, and who may ask it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from workbench.access.credentials import Level
from workbench.api import cost, memory, sessions, tables
from workbench.api.questions import Question
from workbench.api.rows import Row
from workbench.api.tracedecay import curation, graph, holographic, lcm, savings


class Endpoint(NamedTuple):
    method: str
    path: str
    question: Question
    level: Level

    @property
    def path_names(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    def writes(self, arguments: dict[str, object]) -> bool:
        """Whether it changes another tool's store."""
        return self.level == Level.OWNER and not arguments.get("dry_run")


_Listed = list[tuple[str, str, Callable[..., Row], Level]]
_OWN: _Listed = [
    ("GET", "cost", cost.cost, Level.FIGURES),
    ("GET", "explain", cost.explain, Level.FIGURES),
    ("GET", "sessions", sessions.sessions, Level.FIGURES),
    ("GET", "sessions/{session_id}", sessions.session, Level.TEXT),
    ("GET", "sessions/{session_id}/alike", sessions.alike, Level.TEXT),
    ("GET", "search", sessions.search, Level.TEXT),
    ("GET", "schema", tables.schema, Level.FIGURES),
    ("GET", "sql", tables.sql, Level.FIGURES),
    ("POST", "sql", tables.sql, Level.FIGURES),
    ("GET", "facts", memory.facts, Level.TEXT),
    ("GET", "rehydrate", memory.rehydrate, Level.TEXT),
    ("GET", "recall", memory.recall, Level.TEXT),
    ("GET", "recall/brief", memory.brief, Level.TEXT),
]
_TRACEDECAYS: _Listed = [
    ("GET", "holographic/", holographic.overview, Level.TEXT),
    ("GET", "holographic/fact/{fact_id}", holographic.fact, Level.TEXT),
    ("GET", "holographic/projection", holographic.projection, Level.TEXT),
    ("GET", "holographic/similarity", holographic.similarity, Level.TEXT),
    ("GET", "holographic/oplog", holographic.oplog, Level.TEXT),
    ("GET", "holographic/curation/status", curation.status, Level.TEXT),
    ("GET", "holographic/curation/activity", curation.activity, Level.TEXT),
    ("GET", "holographic/curation/preview", curation.preview, Level.TEXT),
    ("POST", "holographic/curate", curation.curate, Level.OWNER),
    ("POST", "holographic/curate/apply", curation.apply, Level.OWNER),
    ("GET", "hermes-lcm/overview", lcm.overview, Level.TEXT),
    ("GET", "hermes-lcm/search", lcm.search, Level.TEXT),
    ("GET", "hermes-lcm/session/{session_id}", lcm.session, Level.TEXT),
    ("GET", "hermes-lcm/node/{node_id}", lcm.node, Level.TEXT),
    ("GET", "hermes-lcm/timeline", lcm.timeline, Level.TEXT),
    ("GET", "hermes-lcm/compression", lcm.compression, Level.TEXT),
    ("GET", "graph/overview", graph.overview, Level.TEXT),
    ("GET", "graph/search", graph.search, Level.TEXT),
    ("GET", "graph/node/{node_id}", graph.node, Level.TEXT),
    ("GET", "graph/node/{node_id}/neighbors", graph.neighbors, Level.TEXT),
    ("GET", "graph/subgraph", graph.subgraph, Level.TEXT),
    ("GET", "graph/path", graph.path, Level.TEXT),
    ("GET", "savings/overview", savings.overview, Level.FIGURES),
    ("GET", "savings/ledger", savings.ledger, Level.FIGURES),
    ("GET", "savings/sessions", savings.sessions, Level.FIGURES),
    ("GET", "savings/models", savings.models, Level.FIGURES),
    ("GET", "savings/pricing", savings.pricing, Level.FIGURES),
]
ENDPOINTS = [
    Endpoint(method, prefix + path, Question(function, is_lenient=listed is _TRACEDECAYS), level)
    for prefix, listed in (("/api/", _OWN), ("/api/plugins/", _TRACEDECAYS))
    for method, path, function, level in listed
]
