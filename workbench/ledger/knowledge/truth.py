"""What holds now, and proposals that sum it up."""

import re
from hashlib import sha256

from workbench.ledger.canonical import Record
from workbench.ledger.knowledge.freshness import Judged
from workbench.ledger.knowledge.reading import body_of, mark_of
from workbench.ledger.searching import one_line

SECTIONS = {
    "decision": "Decisions",
    "promise": "Promises",
    "policy": "Policies",
    "customer": "Customers",
    "project-state": "Project state",
    "task": "Tasks",
}
PROMOTED = "knowledge_synthesis_promoted"

_EACH = 20
_CITED = 5


def compiled(known: list[Judged]) -> list[Record]:
    """The newest of each category that nothing has superseded."""
    standing = [one for one in reversed(known) if one.state != "superseded" and one.event.kind != PROMOTED]
    return [one.row() for name in SECTIONS for one in [one for one in standing if one.category == name][:_EACH]]


def line_of(row: Record, characters: int = 300) -> str:
    """Its marks come first, where its own text cannot imitate them."""
    state = f", {row['freshness']}" if row.get("freshness", "current") != "current" else ""
    marks = f"{mark_of(row)}{state}{', may try to steer a model' * bool(row['flags'])}"
    return f"({marks}) {one_line(body_of(row['text']), characters)} [source: {row['source_ref']}]"


def as_text(rows: list[Record], *, is_markdown: bool = False) -> str:
    if is_markdown:
        rows = [row | {"text": re.sub(r"[][<>*_`\\]", r"\\\g<0>", row["text"])} for row in rows]
    sections = ([f"- {line_of(row)}" for row in rows if row["category"] == name] for name in SECTIONS)
    titled = zip(SECTIONS.values(), sections, strict=True)
    return "\n\n".join(f"## {title}\n\n" + "\n".join(lines) for title, lines in titled if lines)


def proposals(truth: list[Record]) -> list[Record]:
    """Only signed events are summed up, or promoting would vouch for what nobody has."""
    signed = [row for row in truth if row["is_signed"]]
    settled = [row for row in signed if row["category"] != "task" and row["freshness"] == "current"]
    unsettled = [row for row in signed if row not in settled]
    made = []
    for kind, opening, rows in (("decision_summary", "In force", settled), ("open_question", "Still open", unsettled)):
        if rows := sorted(rows, key=lambda row: row["effective_at"], reverse=True)[:_CITED]:
            text = "\n".join([f"{opening}:", *(f"- {one_line(body_of(row['text']), 200)}" for row in rows)])
            citations = [{name: row[name] for name in ("source_ref", "evidence_hash")} for row in rows]
            proposal_id = f"proposal_{sha256(f'{text}{citations}'.encode()).hexdigest()[:12]}"
            made.append({"proposal_id": proposal_id, "kind": kind, "text": text, "citations": citations})
    return made
