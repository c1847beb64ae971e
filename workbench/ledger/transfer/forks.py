"""Events of another branch of a ledger, which wait in quarantine as they cannot join its chain."""

from itertools import islice

from workbench.ledger.canonical import Record, new_id
from workbench.ledger.chain import Chain
from workbench.ledger.ledger import Ledger
from workbench.ledger.problems import DeclinedError
from workbench.ledger.store import Store

MAX_FORK_EVENTS = 10_000


def quarantine_branch(ledger: Ledger, branch: Store, name: str, common: int, count: int) -> list[str]:
    """Its events after the `common` ones, up to `count`. None goes in twice. Returns the new items' ids."""
    if count - common > MAX_FORK_EVENTS:
        raise DeclinedError(
            "TOO_MANY",
            f"{count - common:,} events are past the fork, and quarantine takes {MAX_FORK_EVENTS:,} at once.",
        )
    quarantine, ids, base = ledger.quarantine, [], None
    held = set(map(_original_hash, quarantine.records().values()))
    with branch.events.open("rb") as file:
        events = islice(Chain(file, branch.events.stat().st_size), common, count)
        for place, (_, event, _) in enumerate(events):
            base = base if place else event.get("prev_hash")
            if event["hash"] not in held:
                origin = event.get("origin")
                fork = {
                    "fork_base_hash": base, "archive_bundle": name, "original_event_hash": event["hash"],
                    "origin_device": origin.get("device_id") if isinstance(origin, dict) else None,
                    "original_event_id": event.get("event_id"), "original_event": event,
                }  # fmt: skip
                # The place takes the random part's start, so that they are listed in their order.
                ids.append(external_id := f"{new_id('fork')[:-8]}{place:04x}{event['hash'][:4]}")
                text = str(event.get("text") or "")
                quarantine.hold(external_id, text, f"fork-import:{name}", "ledger_fork", {"fork_import": fork})
    return ids


def _original_hash(item: Record) -> str | None:
    try:
        return str(item["metadata"]["fork_import"]["original_event_hash"])
    except (KeyError, TypeError):
        return None
