"""`workbench ledger seal`."""

from argparse import Namespace
from decimal import Decimal

from workbench.cli.ledger.opening import open_ledger, report
from workbench.cli.opening import open_history, sync_aloud
from workbench.config import Currency
from workbench.cost.selection import Selection
from workbench.errors import UsageError
from workbench.formatting import counted, money
from workbench.ledger.canonical import Record

_STATUSES = {
    "unchanged": "unchanged",
    "repriced": "the requests are unchanged, but their prices are not",
    "changed": "the requests have changed",
    "unsigned": "no checkpoint covers this seal, so it proves nothing",
}
_DAYS_SHOWN = 5


def seal(options: Namespace) -> int:
    if options.check is not None and (options.since or options.until or options.range):
        raise UsageError("A seal is checked for its own period, so --check takes no dates.")
    history = open_history(Namespace(**vars(options) | {"store": []}))  # Here --store names the ledger.
    seals = history.seals(None if options.demo and not options.store else open_ledger(options))
    sync_aloud(history, text=False)
    if options.check is None:
        made = seals.seal(Selection.parse(history.zone, options.since, options.until, options.range))
        return report(
            options, made, [f"Sealed {made['since']} to {made['until']}: {_figures(made)}.", made["event_id"]]
        )
    rows, lines = seals.check(options.check or None), []
    for row in rows:
        lines.append(f"{row['since']} to {row['until']} ({row['event_id']}): {_STATUSES[row['status']]}.")
        lines += [f"  Sealed: {_figures(row['sealed'])}"] if row["sealed"] else []
        if days := row["changed_days"]:
            lines += [
                f"  Now:    {_figures(row['now'])}",
                f"  Days:   {', '.join(days[:_DAYS_SHOWN])}{', …' * (len(days) > _DAYS_SHOWN)}",
            ]
    is_ok = bool(rows) and all(row["status"] == "unchanged" for row in rows)
    return report(options, {"ok": is_ok, "rows": rows}, lines or ["Nothing has been sealed."])


def _figures(totals: Record) -> str:
    cost = totals["cost"] and Decimal(totals["cost"]["microdollars"]) / 10**6
    return f"{counted(totals['requests'], 'request')}, {money(cost, Currency())}"
