"""Reviews as events in the ledger. It forgets nothing, so it gets only ids and digests."""

from collections.abc import Iterable

from workbench.ledger import Ledger
from workbench.ledger.appending import Entry as Event
from workbench.recall.entries import Entry

_KIND = "recall_review"


def record(ledger: Ledger, entries: Iterable[Entry]) -> None:
    """Sign each entry's present status."""
    events = [
        Event(
            f"The Recall entry {one.entry_id} is {one.status}.", _KIND, "recall", source="workbench",
            metadata={"entry_id": one.entry_id, "digest": one.digest, "status": one.status},
        )
        for one in entries
    ]  # fmt: skip
    with ledger.store.locked():
        if is_begun(ledger):
            ledger.events(_KIND)  # It fails before anything is added to a broken one.
        ledger.append(events)
        ledger.checkpoint("recall", "recall")


def approved_digests(ledger: Ledger) -> dict[str, object]:
    """By entry, where the last word on it is a signed approval. It fails unless the ledger verifies."""
    last = {str(one.metadata.get("entry_id")): one for one in (ledger.events(_KIND) if is_begun(ledger) else [])}
    return {
        entry_id: event.metadata.get("digest")
        for entry_id, event in last.items()
        if event.is_signed and event.metadata.get("status") == "approved"
    }


def is_begun(ledger: Ledger) -> bool:
    return ledger.store.exists() or ledger.store.is_signed() or bool(ledger.witness.pins().event_count)
