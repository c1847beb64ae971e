"""The files, words and decisions that each session speaks of."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from workbench.ledger.canonical import Record
from workbench.ledger.events import Event
from workbench.ledger.knowledge.reading import (
    CONFLICT,
    DECISION,
    STOP_WORDS,
    body_of,
    evidence_hash,
    first_sentence,
    normalised,
    redacted,
)
from workbench.masking import masked

_PATH = re.compile(r"(?<![\w.-])[\w.-]+(?:/[\w.-]+)+", re.ASCII)
_WORD = re.compile(r"[^\W\d_][\w-]{3,}")
_WORDS_EACH = 10
_WORD_TYPES = dict.fromkeys(["decision", "decided", "must", "promise", "promises", "supersedes"], "decision")
_WORD_TYPES |= dict.fromkeys(["todo", "next", "implement", "blocker"], "task")


class Entity(NamedTuple):
    type: str
    name: str
    confidence: float

    @property
    def entity_id(self) -> str:
        return _id("ent", f"{self.type}:{normalised(self.name)}")


class Edge(NamedTuple):
    """From an event's session to something that it speaks of."""

    event: Event
    relation: str
    target: Entity

    @property
    def source(self) -> Entity:
        return Entity("session", masked(self.event.session_id), 0.95)

    def row(self) -> Record:
        source, target = self.source.entity_id, self.target.entity_id
        return {
            "edge_id": _id("edge", f"{source}:{self.relation}:{target}:{self.event.ref}"), "source_id": source,
            "source": self.source.name, "relation": self.relation, "target_id": target, "target": self.target.name,
            **_citation(self.event),
        }  # fmt: skip


def edges_of(event: Event) -> Iterator[Edge]:
    text = masked(redacted(body_of(event.text)))
    for path in dict.fromkeys(
        [*_PATH.findall(masked(str(event.metadata.get("document_path", "")))), *_PATH.findall(text)]
    ):
        yield Edge(event, "references", Entity("file", path, 0.9))
    lowered = text.lower()
    words = [word for word in dict.fromkeys(_WORD.findall(lowered)) if word not in STOP_WORDS]
    for word in words[:_WORDS_EACH]:
        yield Edge(
            event, "about", Entity(kind := _WORD_TYPES.get(word, "concept"), word, 0.65 if kind == "concept" else 0.8)
        )
    for relation, pattern, confidence in (("decided", DECISION, 0.85), ("supersedes", CONFLICT, 0.8)):
        if pattern.search(lowered):
            yield Edge(event, relation, Entity("decision", first_sentence(text), confidence))


def inspect(events: list[Event], name: str, limit: int) -> list[Edge]:
    """The newest edges with an end whose name holds `name`."""
    wanted = normalised(name)
    parts = wanted.split()
    found: list[Edge] = []
    for event in reversed(events):
        text = f"{event.session_id} {event.text}".lower()
        if all(part in text for part in parts):
            is_session = wanted in normalised(event.session_id)
            found += [edge for edge in edges_of(event) if is_session or wanted in normalised(edge.target.name)]
            if len(found) >= limit:
                break
    return found[:limit]


def traverse(events: list[Event], name: str, depth: int, limit: int) -> list[tuple[int, Edge]]:
    """Breadth first, each edge with its distance. Those of an event that has been reached come before others."""
    found = dict.fromkeys(map(_key, first := inspect(events, name, limit)))
    reached, frontier = [(1, edge) for edge in first], first
    for distance in range(2, depth + 1):
        sessions, targets = {edge.event.session_id for edge in frontier}, {edge.target for edge in frontier}
        names, near, frontier = {one.name.lower() for one in targets}, [edge.event for edge in frontier], []
        for event in [*near, *reversed(events)]:
            if len(found) >= limit:
                break
            if event.session_id in sessions or any(map(event.text.lower().__contains__, names)):
                for edge in edges_of(event):
                    if (event.session_id in sessions or edge.target in targets) and _key(edge) not in found:
                        found[_key(edge)] = None
                        frontier.append(edge)
        reached += [(distance, edge) for edge in frontier]
    return reached[:limit]


def entity_rows(edges: Iterable[Edge]) -> list[Record]:
    """The ends of some edges, each citing the oldest of them, the surest first."""
    rows: dict[str, Record] = {}
    for edge in sorted(edges, key=lambda edge: edge.event.number):
        for entity in (edge.source, edge.target):
            if entity.entity_id not in rows:
                rows[entity.entity_id] = {"entity_id": entity.entity_id, **entity._asdict(), **_citation(edge.event)}
    return sorted(rows.values(), key=lambda row: -row["confidence"])


def _key(edge: Edge) -> tuple[int, str, Entity]:
    return edge.event.number, edge.relation, edge.target


def _citation(event: Event) -> Record:
    return {"source_ref": event.ref, "is_signed": event.is_signed, "evidence_hash": evidence_hash(event)}


def _id(prefix: str, text: str) -> str:
    return f"{prefix}_{sha256(text.encode()).hexdigest()[:16]}"
