"""`workbench cost`."""

import sys
from argparse import Namespace
from typing import Any

from workbench.api.cost import Figures, figures_of
from workbench.archive.sync import keep_expiring
from workbench.cli.opening import open_history, sync_aloud, tell_expiry
from workbench.cli.output import print_aligned, print_csv, print_json, warn
from workbench.cli.remembering import remembered
from workbench.cost.report import parse_dimensions
from workbench.cost.selection import FILTERS, Selection
from workbench.formatting import counted, date_span, money, plain, printable
from workbench.history import History

_COUNTS = {
    "requests": "Requests",
    "input_tokens": "Input",
    "output_tokens": "Output",
    "cache_read_tokens": "Cache read",
    "cache_write_tokens": "Cache write",
}


def cost(options: Namespace) -> None:
    if options.format == "ccusage":
        from workbench.cli.ccusage import sessions

        sessions(options)
        return
    by = parse_dimensions(options.by)
    Selection.parse("UTC", options.since, options.until, options.range)  # Refuse a mistake before a long sync.
    history = open_history(options)
    report = sync_aloud(history, text=False, tells_expiry=False)
    asked = [
        by,
        report.has_unread_text,
        *(getattr(options, name) for name in ("since", "until", "range", "format", *FILTERS)),
    ]
    figures, unread = remembered(
        history,
        "cost",
        asked,
        lambda: _computed(history, by, options, report.has_unread_text),
        is_timed=bool(options.range),
    )
    if unread:
        warn(f"Run `workbench sync` to measure the text of {counted(unread, 'session')} with no logged usage.")

    if options.format == "json":
        print_json(figures.as_answer())
    elif options.format == "csv":
        print_csv(figures.table)
    else:
        _print_report(history, by, figures.table.records() if by else [], figures.totals)
        _print_basis(history, figures)
        if figures.not_logged_totals:
            _print_not_logged(history, by, figures.not_logged if by else [], figures.not_logged_totals)

    sys.stdout.flush()
    # Only a sync applies the retention rule.
    if not (history.scope.is_disposable or history.config.retention_days):
        keep_expiring(history.catalog, report)
    tell_expiry(history, report)


def _computed(history: History, by: list[str], options: Namespace, has_unread_text: bool) -> tuple[Figures, int]:
    """With how many sessions have no usage, and their text in a store that is too large to read for a report."""
    unread = history.database.count("staging.unread_sessions") if has_unread_text else 0
    if unread and history.scope.is_disposable:
        unread, _ = 0, history.sync()
    filters = {name: getattr(options, name) for name in FILTERS}
    selection = Selection.parse(history.zone, options.since, options.until, options.range, filters=filters)
    return figures_of(history, by, selection, with_sources=options.format == "text"), unread


def _print_report(history: History, by: list[str], rows: list[dict[str, Any]], totals: dict[str, Any]) -> None:
    def figures(row: dict[str, Any]) -> list[str]:
        amount = money(row["cost_usd"], history.config.currency)
        if row["unpriced_requests"]:
            amount = "unpriced" if row["cost_usd"] is None else f"{amount}+"
        return [*(f"{row[name]:,}" for name in _COUNTS), amount]

    keys = [name.capitalize() for name in by] or [""]
    print_aligned(
        [*keys, *_COUNTS.values(), "Cost"],
        [[*(plain(row[name]) for name in by), *figures(row)] for row in rows],
        [False] * len(keys) + [True] * (len(_COUNTS) + 1),
        ["Total", *[""] * (len(keys) - 1), *figures(totals)],
    )


def _print_not_logged(history: History, by: list[str], rows: list[dict[str, Any]], totals: dict[str, Any]) -> None:
    def figures(row: dict[str, Any]) -> list[str]:
        amount = (
            "unpriced" if row["cost_usd"] is None else money(row["cost_usd"], history.config.currency, is_bound=True)
        )
        counts = (f"{row[name]:,}" for name in ("messages", "input_tokens", "output_tokens"))
        return [row["basis"] + " ≈" * row["is_approximate"], *counts, amount]

    print("\nNot logged, and not in the total above. This counts each message's text once, so it is a lower bound:\n")
    keys = [name.capitalize() for name in by] or [""]
    print_aligned(
        [*keys, "Basis", "Messages", "Input", "Output", "At least"],
        [[*(plain(row[name]) for name in by), *figures(row)] for row in rows],
        [False] * (len(keys) + 1) + [True] * 4,
        ["Total", *[""] * (len(keys) - 1), *figures(totals)],
    )


def _print_basis(history: History, figures: Figures) -> None:
    currency, selection, unpriced = history.config.currency, figures.selection, figures.unpriced
    converted = f", at {currency.per_usd} {currency.code} per US dollar" if currency.code != "USD" else ""
    print(f"\nCost is the API list price of logged usage on its date{converted}. Days are in {selection.zone}.")
    if selection.since and selection.until:
        print(f"The period is {date_span(selection.since, selection.until)}.")
    for row in figures.price_sources:
        if row["source"].endswith("rate is known"):
            print(printable(f"At standard rates, as {row['source'].rpartition('; ')[2]}: {row['models']}."))
    if unpriced:
        models = ", ".join(
            f"{row['model'] or 'no model logged'} ({counted(row['requests'], 'request')})" for row in unpriced
        )
        print(printable(f"Not in the total, for want of a price: {models}."))
        print("Run `workbench prices update`, or add a price to config.toml.")
