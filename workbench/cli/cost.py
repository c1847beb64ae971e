"""`workbench cost`."""

import os
from argparse import Namespace
from typing import Any

from workbench.cli.opening import nothing_found, open_history, sync_aloud
from workbench.cli.output import fetch, print_aligned, print_csv, print_json, warn
from workbench.cost.report import cost_sql, parse_dimensions, price_sources_sql, unpriced_sql
from workbench.cost.selection import FILTERS, Selection
from workbench.formatting import counted, money, plain, printable
from workbench.history import History
from workbench.stores import agentsview

_COUNTS = {
    "requests": "Requests",
    "input_tokens": "Input",
    "output_tokens": "Output",
    "cache_read_tokens": "Cache read",
    "cache_write_tokens": "Cache write",
}


def cost(options: Namespace) -> None:
    by = parse_dimensions(options.by)
    filters = {name: getattr(options, name) for name in FILTERS}
    Selection.parse("UTC", options.since, options.until, options.range)  # Refuse a mistake before a long sync.
    history = open_history(options)
    report = sync_aloud(history, text=False)
    _mind_unread_text(history)
    selection = Selection.parse(history.zone, options.since, options.until, options.range, filters=filters)
    history.check_filters(selection)
    with history.database.frozen():
        table = fetch(history, cost_sql(by, selection))
        (totals,) = fetch(history, cost_sql([], selection)).records()
        unpriced = fetch(history, unpriced_sql(selection)).records() if totals["unpriced_requests"] else []
        not_logged, not_logged_totals = _not_logged(history, by, selection)
    if not (totals["requests"] or report.files_found or history.scope.is_disposable):
        warn(f"{nothing_found()} `workbench cost --demo` shows an example.")

    if options.format == "json":
        rows = [_with_money(row) for row in table.records()]
        period = {"timezone": selection.zone, "since": selection.since, "until": selection.until}
        beside = {
            "rows": list(map(_with_money, not_logged)),
            "totals": not_logged_totals and _with_money(not_logged_totals),
        }
        print_json({"rows": rows, "totals": _with_money(totals), "unpriced": unpriced, "not_logged": beside, **period})
    elif options.format == "csv":
        print_csv(table)
    else:
        _print_report(history, by, table.records() if by else [], totals)
        _print_basis(history, selection, unpriced)
        if not_logged_totals:
            _print_not_logged(history, by, not_logged if by else [], not_logged_totals)


def _mind_unread_text(history: History) -> None:
    """The text of agentsview's store is too large to read for a report, but some of its sessions may have no usage."""
    stores = [root for root in history.scope.roots if root.reader == agentsview.KIND.name and os.path.exists(root.path)]
    if stores and (count := history.database.count("staging.unread_sessions")):
        if history.scope.is_disposable:
            history.sync()
        else:
            warn(f"Run `workbench sync` to measure the text of {counted(count, 'session')} with no logged usage.")


def _not_logged(
    history: History, by: list[str], selection: Selection
) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    if not history.database.count("given.message_sizes"):
        return [], None
    rows, totals = (fetch(history, cost_sql(keys, selection, "not_logged")).records() for keys in (by, []))
    return rows, totals[0] if totals else None


def _with_money(row: dict[str, Any]) -> dict[str, Any]:
    usd = row.pop("cost_usd")
    return row | {"cost": None if usd is None else {"microdollars": int(usd * 1_000_000)}}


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
        amount = "unpriced" if row["cost_usd"] is None else money(row["cost_usd"], history.config.currency)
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


def _print_basis(history: History, selection: Selection, unpriced: list[dict[str, Any]]) -> None:
    currency = history.config.currency
    converted = f", at {currency.per_usd} {currency.code} per US dollar" if currency.code != "USD" else ""
    print(
        f"\nCost is the API list price of logged usage, on each request's date{converted}. Days are in {selection.zone}."
    )
    for row in fetch(history, price_sources_sql(selection)).records():
        if row["source"].endswith("rate is known"):
            print(printable(f"At standard rates, as {row['source'].rpartition('; ')[2]}: {row['models']}."))
    if unpriced:
        models = ", ".join(
            f"{row['model'] or 'no model logged'} ({counted(row['requests'], 'request')})" for row in unpriced
        )
        print(printable(f"Not in the total, for want of a price: {models}."))
        print("Run `workbench prices update`, or add a price to config.toml.")
