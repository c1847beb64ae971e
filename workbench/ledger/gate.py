"""A ledger's health, and the trust gate, which also wants every event signed."""

from typing import TYPE_CHECKING

from workbench.ledger import store_index
from workbench.ledger.canonical import Record
from workbench.ledger.knowledge.knowledge import Knowledge

if TYPE_CHECKING:
    from workbench.ledger.ledger import Ledger


def checks_of(ledger: "Ledger", *, is_gate: bool) -> list[Record]:
    """One that is not required only advises."""
    verdict, events = ledger.read()

    def check(name: str, is_ok: object, summary: object, *, is_required: bool = True) -> Record:
        return {"name": name, "ok": bool(is_ok), "is_required": is_required, "summary": str(summary)}

    def of_failures(name: str, summary: str, *files: str) -> Record:
        failure = next((one for one in verdict.failures if one.file.startswith(files)), None)
        return check(name, not failure, failure or summary)

    receipts = sum(one.has_receipt for one in verdict.checkpoints)
    checks = [
        of_failures("hash_chain", f"Events that follow one another: {verdict.event_count:,}.", "ledger"),
        of_failures(
            "checkpoints", f"With a trusted signature: {len(verdict.checkpoints):,}.", "checkpoints", "anchors/c"
        ),
        of_failures("receipts", f"Agreeing with their checkpoints: {receipts:,}.", "anchors/receipts"),
    ]
    if not verdict.ok:
        return [*checks, check("verdict", False, "Nothing is served until the ledger passes.")]
    tail, index = verdict.event_count - verdict.signed_events, store_index.status(ledger.store, events)
    incidents = sum(one.get("status") == "OPEN" for one in ledger.witness.incidents())
    checks += [
        check("all_signed", not tail, f"Events after the last checkpoint: {tail:,}.", is_required=is_gate),
        check("index", index["status"] != "wrong", index["detail"], is_required=is_gate),
        check("incidents", not incidents, f"Open: {incidents:,}.", is_required=False),
    ]
    if is_gate:
        repeated = len(events) - len({event.event_id for event in events})
        has_receipt = verdict.checkpoints[-1].has_receipt
        cited = Knowledge(events).citation_matches()
        checks += [
            check(
                "last_receipt", has_receipt, f"The last checkpoint has {'one' if has_receipt else 'none. Sign again'}."
            ),
            check("event_ids", not repeated, f"Repeated: {repeated:,}."),
            check("citations", all(cited), f"In summaries, matching their events: {sum(cited):,} of {len(cited):,}."),
        ]
    return checks
