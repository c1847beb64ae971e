"""A ledger as linked Markdown pages, for Obsidian. An event's text stands in a fence, so that it stays text."""

import json
import re
from collections import Counter, defaultdict
from hashlib import sha256

from workbench.ledger.canonical import Record, safe
from workbench.ledger.knowledge import graph, truth
from workbench.ledger.knowledge.knowledge import Knowledge
from workbench.ledger.knowledge.reading import body_of, mark_of, shown
from workbench.ledger.searching import one_line

SCHEMA = "total-recall-obsidian-vault-v1"

_ENTITIES = 100
_GUIDE = """These pages are made from the ledger, which alone is the record. Edit one or add your own, and run
`workbench ledger vault import-preview` to see what would be added to the ledger."""


def pages_of(knowledge: Knowledge, limit: int) -> dict[str, str]:
    """By their paths, for the last `limit` events."""
    pages, labels, folders = {}, dict[str, str](), defaultdict[str, list[str]](list)
    recent = sorted(knowledge.known, key=lambda one: one.event.number)[-limit:]
    edges = {one.event.number: list(graph.edges_of(one.event)) for one in recent}
    mentions = Counter(entity for some in edges.values() for entity in {edge.target for edge in some})
    entities = {one: f"Entities/{_name(one.name, one.entity_id)}" for one, _ in mentions.most_common(_ENTITIES)}
    for one in recent:
        event, row = one.event, one.row()
        path = f"Sources/ledger_{safe(event.event_id)[:80]}"
        link = _link(path, body_of(row["text"]))
        about = dict.fromkeys(edge.target for edge in edges[event.number] if edge.target in entities)
        cited = {
            name: row[name] for name in ("source_ref", "event_id", "scope", "session_id", "timestamp", "is_signed")
        }
        fence = "`" * (max(map(len, re.findall("`+", text := shown(event.text, None))), default=2) + 1)
        related = " · ".join(_link(entities[entity], entity.name) for entity in about)
        body = f"{fence:`<3}text\n{text}\n{fence:`<3}\n\n{related}"
        pages[path] = _page("source", row["subject"], body, cited | {"event_hash": event.hash, "freshness": one.state})
        lists = {f"Timeline/{row['effective_at'][:10]}": row["effective_at"][:10]}
        lists |= {entities[entity]: entity.name for entity in about}
        if document := shown(str(event.metadata.get("document_path") or "")):
            lists[f"Documents/{_name(document, document)}"] = document
        if one.category in truth.SECTIONS and one.state != "superseded":
            lists[f"Compiled Truth/{truth.SECTIONS[one.category]}"] = truth.SECTIONS[one.category]
        labels |= lists
        for name in lists:
            folders[name].append(f"- {link} ({mark_of(row)}, {one.state})")
    pages |= {path: _page("index", labels[path], "\n".join(lines)) for path, lines in folders.items()}
    sections = (
        f"## {folder}\n\n" + "\n".join(f"- {_link(path, labels[path])}" for path in sorted(paths))
        for folder in ("Compiled Truth", "Documents", "Timeline", "Entities")
        if (paths := [path for path in folders if path.startswith(f"{folder}/")])
    )
    pages["Index"] = _page("index", "Ledger", "\n\n".join([_GUIDE, *sections]))
    return {f"{path}.md": text for path, text in pages.items()}


def _page(kind: str, title: str, body: str, fields: Record | None = None) -> str:
    front = sorted(({"type": kind, "schema": SCHEMA} | (fields or {})).items())
    lines = ["---", *(f"{name}: {json.dumps(value)}" for name, value in front), "---", "", f"# {_label(title)}"]
    return "\n".join([*lines, "", body.rstrip(), ""])


def _link(path: str, label: str) -> str:
    return f"[[{path}|{_label(label)}]]"


def _label(text: str) -> str:
    return one_line(re.sub(r"[][|<>`*#!$%^~\\\x00-\x1f\x7f]|://", " ", text), 90) or "Untitled"


def _name(text: str, key: str) -> str:
    return f"{'-'.join(re.findall('[A-Za-z0-9]+', text))[:60] or 'untitled'}-{sha256(key.encode()).hexdigest()[:8]}"
