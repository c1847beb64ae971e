"""Sign what a period cost, so that a report of it can later be shown to be unchanged."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from workbench.cost.selection import Selection
from workbench.errors import UsageError, suggestion
from workbench.ledger import Ledger
from workbench.ledger.canonical import Record, digest
from workbench.ledger.events import Event
from workbench.sqltext import filled, query_file

KIND = "cost_seal"

_SCHEMA = "workbench-cost-seal-v1"
_COLUMNS = ("requests", "microdollars", "usage_digest", "cost_digest")


class Seals:
    def __init__(self, ledger: Ledger, rows_of: Callable[[str], list[tuple[Any, ...]]]) -> None:
        self._ledger, self._rows_of = ledger, rows_of

    def seal(self, period: Selection, now: datetime | None = None) -> Record:
        """A period that has not ended is sealed up to this moment."""
        first, last = period.seconds()
        until = int((now or datetime.now(UTC)).timestamp() * 1e6)
        span = {"zone": period.zone, "first": -(2**62) if first is None else first * 10**6}
        span["last"] = until if last is None else min(until, last * 10**6 + 999_999)
        if not (days := self._days(span)):
            raise UsageError("That period has no requests to seal.")
        since, until_day = str(period.since or min(days)), str(period.until or max(days))
        metadata = {"schema": _SCHEMA, "since": since, "until": until_day, "span": span, "days": days}
        totals = _totals(days)
        text = f"Sealed {since} to {until_day}: {totals['requests']:,} requests, digest {totals['digest']}."
        with self._ledger.store.locked():
            if self._ledger.store.exists():
                self._ledger.events(KIND)  # Nothing is added to a ledger that could not then be signed.
            event_id = self._ledger.ingest(text, KIND, session_id="seals", source="workbench", metadata=metadata)
            self._ledger.checkpoint("seals", KIND)
        return {"event_id": event_id, "since": since, "until": until_day, "timezone": period.zone, **totals}

    def check(self, event_id: str | None = None) -> list[Record]:
        """Compare each seal, or one, with the history as it is now."""
        seals = {one.event_id: one for one in self._ledger.events(KIND) if one.metadata.get("schema") == _SCHEMA}
        if event_id and event_id not in seals:
            raise UsageError(f'There is no seal "{event_id}". {suggestion(event_id, seals, "Found")}')
        return [self._compared(one) for one in seals.values() if event_id in (None, one.event_id)]

    def _compared(self, seal: Event) -> Record:
        row = {"event_id": seal.event_id, "since": seal.metadata.get("since"), "until": seal.metadata.get("until")}
        if not seal.is_signed:
            return row | {"status": "unsigned", "changed_days": [], "sealed": None, "now": None}
        then, now = seal.metadata["days"], self._days(seal.metadata["span"])
        changed = sorted(day for day in then.keys() | now.keys() if then.get(day) != now.get(day))
        has_same_usage = all(
            then.get(day, {}).get("usage_digest") == now.get(day, {}).get("usage_digest") for day in changed
        )
        status = "unchanged" if not changed else "repriced" if has_same_usage else "changed"
        return row | {"status": status, "changed_days": changed, "sealed": _totals(then), "now": _totals(now)}

    def _days(self, span: Record) -> dict[str, Record]:
        rows = self._rows_of(filled(query_file("reports/seal"), **span))
        return {day: dict(zip(_COLUMNS, values, strict=True)) for day, *values in rows}


def _totals(days: dict[str, Record]) -> Record:
    priced = [day["microdollars"] for day in days.values() if day["microdollars"] is not None]
    cost = {"microdollars": sum(priced)} if priced else None
    return {"requests": sum(day["requests"] for day in days.values()), "cost": cost, "digest": digest(days)}
