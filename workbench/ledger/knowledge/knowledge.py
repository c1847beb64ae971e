"""`Ledger.knowledge()`."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property

from workbench.errors import UsageError, suggestion
from workbench.ledger.canonical import Record, safe, timestamp
from workbench.ledger.events import Event
from workbench.ledger.knowledge import answers, graph, learning, truth
from workbench.ledger.knowledge.freshness import MAX_DAYS, STATES, Judged, category_of, is_about, judge
from workbench.ledger.knowledge.reading import body_of, cited, evidence_hash

MAX_DEPTH = 4

_REVIEWED = 80
_PROBED = 20
_PROBED_AMONG = 2000


class Knowledge:
    """The events of a ledger that has passed its check, as things stood at one moment."""

    def __init__(self, events: list[Event], at: datetime | None = None) -> None:
        self.events, self.at, self._is_now = events, at or datetime.now(UTC), at is None

    @cached_property
    def known(self) -> list[Judged]:
        return judge(self.events, self.at)

    def query(self, question: str, *, mode: str = "normal", limit: int = 8) -> Record:
        if mode not in answers.MODES:
            raise UsageError(f'There is no mode "{mode}". {suggestion(mode, answers.MODES)}')
        coming = [event for event in self.events if self._is_now and event.effective_at > self.at]
        planned = [
            Judged(event, event.effective_at, category_of(event), reasons=["not_yet_in_effect"]) for event in coming
        ]
        return answers.answer(self.known + planned, question, limit, is_strict=mode == "strict")

    def freshness(
        self, *, category: str | None = None, entity: str | None = None, state: str | None = None, limit: int = 200
    ) -> Record:
        """The stale come first, then the superseded. `counts` is of all, whatever the limit."""
        chosen = self.known
        if category:
            category, categories = safe(category.lower()).replace("_", "-"), {one.category for one in chosen}
            if category not in (categories := categories | {*MAX_DAYS, "memory"}):
                raise UsageError(f'There is no category "{category}". {suggestion(category, sorted(categories))}')
            chosen = [one for one in chosen if one.category == category]
        chosen = [one for one in chosen if not entity or is_about(one.event, entity)]
        newest = [one for one in reversed(chosen) if state in (None, one.state)]
        first = sorted(newest, key=lambda one: (STATES.index(one.state), one.category == "memory"))[:limit]
        rows = [one.row() for one in reversed(first)]
        rows.sort(key=lambda row: (STATES.index(row["freshness"]), row["category"], row["subject"]))
        return {"as_of": timestamp(self.at), "counts": dict(Counter(one.state for one in chosen)), "rows": rows}

    def timeline(self, entity: str = "", *, limit: int = 40) -> Record:
        """What was known of something then, and what came later: up to `limit` of each, nearest to that moment.

        An event `is_backdated` if it was in effect then, but was not written down until later.
        """
        then = [one for one in self.known if not entity or is_about(one.event, entity)]
        later = [one for one in self.events if one.effective_at > self.at and (not entity or is_about(one, entity))]
        later.sort(key=lambda event: event.effective_at)
        rows = [one.row() | {"when": "then", "is_backdated": one.event.recorded_at > self.at} for one in then[-limit:]]
        rows += [cited(event) | {"when": "later", "is_backdated": False} for event in later[:limit]]
        return {"as_of": timestamp(self.at), "counts": {"then": len(then), "later": len(later)}, "rows": rows}

    def inspect(self, entity: str, *, limit: int = 40) -> Record:
        edges = graph.inspect(self._in_effect(), entity, limit)
        return {"entities": graph.entity_rows(edges), "rows": [edge.row() for edge in edges]}

    def traverse(self, entity: str, *, depth: int = 2, limit: int = 40) -> Record:
        if not 1 <= depth <= MAX_DEPTH:
            raise UsageError(f"The depth is from 1 to {MAX_DEPTH}.")
        found = graph.traverse(self._in_effect(), entity, depth, limit)
        rows = [edge.row() | {"depth": distance} for distance, edge in found]
        return {"entities": graph.entity_rows(edge for _, edge in found), "rows": rows}

    def truth(self) -> list[Record]:
        return truth.compiled(self.known)

    def synthesis(self) -> list[Record]:
        """Proposals that have not been promoted. The same events always give the same ones."""
        promoted = [event.metadata.get("proposal_id") for event in self.events if event.kind == truth.PROMOTED]
        return [one for one in truth.proposals(self.truth()) if one["proposal_id"] not in promoted]

    def review(self, *, since: datetime | None = None, limit: int = _REVIEWED) -> list[Record]:
        """A card for each of the events that were written last."""
        recent = (one for one in self.known if not since or one.event.recorded_at >= since)
        return [learning.card_of(one) for one in sorted(recent, key=lambda one: one.event.number)[-limit:]]

    def evaluation(self) -> list[Record]:
        """Measures of this ledger's own knowledge: of each kind of thing, how many pass."""
        standing, by_ref = self.truth(), {one.event.ref: one for one in self.known}
        sources = [by_ref.get(str(one.get("source_ref"))) for one in self._citations()]
        refs = [*list(by_ref)[-_PROBED_AMONG:], *(row["source_ref"] for row in standing)]
        recent = [by_ref[ref] for ref in dict.fromkeys(refs)]
        probes = [(row["event_id"], " ".join(body_of(row["text"]).split()[:12])) for row in standing[:_PROBED]]
        measures: dict[str, Iterable[object]] = {
            "Citations of summaries match their events": self.citation_matches(),
            "What summaries cite is not superseded": (one.state != "superseded" for one in sources if one),
            "Compiled truth is signed": (row["is_signed"] for row in standing),
            "Compiled truth is not stale": (row["freshness"] == "current" for row in standing),
            "Compiled truth has no steering phrase": (not row["flags"] for row in standing),
            "Asking in its own words finds it": (
                any(row["event_id"] == event_id for row in answers.answer(recent, words, 8, is_strict=False)["rows"])
                for event_id, words in probes
            ),
        }
        results = {name: list(map(bool, values)) for name, values in measures.items()}
        return [{"measure": name, "passed": sum(values), "of": len(values)} for name, values in results.items()]

    def citation_matches(self) -> list[bool]:
        """For each citation in a promoted summary, whether the ledger has that very event."""
        by_ref = {event.ref: event for event in self.events}
        cited_events = ((by_ref.get(str(one.get("source_ref"))), one.get("evidence_hash")) for one in self._citations())
        return [event is not None and evidence_hash(event) == held for event, held in cited_events]

    def _in_effect(self) -> list[Event]:
        return [event for event in self.events if event.effective_at <= self.at]

    def _citations(self) -> list[Record]:
        lists = (event.metadata.get("citations") for event in self.events if event.kind == truth.PROMOTED)
        return [one for listed in lists if isinstance(listed, list) for one in listed if isinstance(one, dict)]
