"""The demo's ledger: a small team's decisions and promises, some of them outdated."""

from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from workbench.ledger import Entry, Ledger
from workbench.ledger.transfer import Devices, back_up
from workbench.ledger.ways_in import source_entry

# Days ago, the type of source or kind of note, a title, and the text.
EVENTS = [
    (84, "meeting", "Launch planning", "Promise: Order delivery is two working days in every region."),
    (80, "decision", "", "Decision: The session cache is Redis, with one hour to live."),
    (77, "note", "", "Never deploy billing on a Friday."),
    (70, "ticket", "Refund window", "Policy: Refunds are accepted for 14 days."),
    (66, "email", "Export format", "Promise: The invoice export will keep its CSV columns until the end of the year."),
    (58, "note", "", "TODO: move the retry settings from src/net/retry.py into the config file."),
    (45, "slack", "Carrier change", "Promise: Order delivery is four working days. This supersedes the launch plan."),
    (38, "decision", "", "Decision: Database migrations must run before the new version starts."),
    (
        30,
        "github",
        "Cache review",
        "Decision: The session cache is in process, as Redis was the only single point of failure.",
    ),
    (21, "meeting", "Support review", "Policy: Refunds are accepted for 30 days, and above $500 need owner approval."),
    (
        9,
        "turn",
        "",
        "User: Why did the nightly import fail?\nAssistant: A date had no zone. Next: reject such rows early.",
    ),
    (6, "turn", "", "User: Add that check.\nAssistant: Done in src/imports/rows.py, with a test."),
    (2, "note", "", "Reminder: follow up on the carrier's new rates next week."),
    (1, "decision", "", "Decision: Search results are paged by cursor."),
]
SIGNED_AFTER = (70, 45, 21, 6)


def write_demo_ledger(home: Path, today: date) -> None:
    ledger = Ledger(home / ".total-recall", home=home / ".witness")
    if ledger.store.exists():
        return
    Devices(ledger).own("laptop")
    other = Devices(ledger.beside(home / ".workstation")).own()
    Devices(ledger).approve(public_key=other.public_key, x25519_public_key=other.x25519_public_key, label="workstation")
    for days_ago, kind, title, text in EVENTS:
        at = datetime.combine(today - timedelta(days=days_ago), time(10), UTC)
        ledger.append(
            [source_entry(kind, text, title=title, occurred_at=at) if title else Entry(text, kind, "main")], at=at
        )
        if days_ago in SIGNED_AFTER:
            ledger.checkpoint("main", "session_end", at=at)
        if days_ago in SIGNED_AFTER[-2:]:
            (home / "backups").mkdir(exist_ok=True)
            back_up(ledger, home / "backups", at=at)
    ledger.quarantine.add("The payment provider is said to raise its fees in spring.", "forum post")
    ledger.quarantine.reject(ledger.quarantine.add("Refunds no longer need approval.", "web page"), "not true")
