"""`workbench cost` and `workbench prices`."""

from argparse import Namespace
from decimal import Decimal
from typing import Any

import msgspec

from workbench.cli.opening import open_history, places_searched, sync_aloud
from workbench.cli.output import Table, fetch, print_aligned, print_csv, print_json, print_table, warn
from workbench.cost.prices import Price, Priceable
from workbench.cost.report import cost_sql, parse_dimensions, price_sources_sql, unpriced_sql
from workbench.cost.selection import FILTERS, Selection
from workbench.errors import UsageError
from workbench.formatting import counted, money, plain, printable
from workbench.history import History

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
    selection = Selection.parse(history.zone, options.since, options.until, options.range, filters=filters)
    history.check_filters(selection)
    with history.database.frozen():
        table = fetch(history, cost_sql(by, selection))
        (totals,) = fetch(history, cost_sql([], selection)).records()
        unpriced = fetch(history, unpriced_sql(selection)).records() if totals["unpriced_requests"] else []
    if not totals["requests"] and not report.files_found:
        warn(f"No transcripts were found in {places_searched(history)}. `workbench cost --demo` shows an example.")

    if options.format == "json":
        rows = [_with_money(row) for row in table.records()]
        period = {"timezone": selection.zone, "since": selection.since, "until": selection.until}
        print_json({"rows": rows, "totals": _with_money(totals), "unpriced": unpriced, **period})
    elif options.format == "csv":
        print_csv(table)
    else:
        _print_report(history, by, table.records() if by else [], totals)
        _print_basis(history, selection, unpriced)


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


def _print_basis(history: History, selection: Selection, unpriced: list[dict[str, Any]]) -> None:
    currency = history.config.currency
    converted = f", at {currency.per_usd} {currency.code} per US dollar" if currency.code != "USD" else ""
    print(f"\nCost is the API list price on each request's date{converted}. Days are in {selection.zone}.")
    for row in fetch(history, price_sources_sql(selection)).records():
        if row["source"].endswith("rate is known"):
            print(printable(f"At standard rates, as {row['source'].rpartition('; ')[2]}: {row['models']}."))
    if unpriced:
        models = ", ".join(
            f"{row['model'] or 'no model logged'} ({counted(row['requests'], 'request')})" for row in unpriced
        )
        print(printable(f"Not in the total, for want of a price: {models}."))
        print("Run `workbench prices update`, or add a price to config.toml.")


def prices(options: Namespace) -> None:
    history = open_history(options)
    book = history.price_book
    if options.action == "update":
        from workbench.cost.catalogue import update

        models = update(book.download, options.url)
        if options.format == "json":
            print_json({"models": models, "path": str(book.download)})
        else:
            print(f"Saved the prices of {models:,} models to {book.download}. They now price all history.")
        return
    if options.model:
        found = book.prices([Priceable(options.model)])
        if not found:
            raise UsageError(
                f'There is no price for "{options.model}". Add one to config.toml, or run `workbench prices update`.'
            )
        table = Table(list(Price.__struct_fields__), list(map(msgspec.structs.astuple, found)))
    else:
        sync_aloud(history, text=False)
        table = fetch(
            history, "select * from prices order by model, tier desc, region, valid_from nulls first, above_context"
        )
        for row in fetch(history, unpriced_sql(Selection("UTC"))).records():
            warn(f"No price for {row['model'] or 'requests with no model'} ({counted(row['requests'], 'request')}).")
    if options.format != "text":
        print_table(table, options.format)
        return
    rates = [name for name in table.columns if name.endswith("_per_mtok")]
    print_aligned(
        ["Model", "Applies", "Input", "Output", "Cache read", "Write 5m", "Write 1h", "Source"],
        [
            [row["model"], _conditions(row), *(_rate(row[name]) for name in rates), row["source"]]
            for row in table.records()
        ],
        [False, False, *[True] * len(rates), False],
    )
    print("\nRates are US dollars per million tokens, and dates are in UTC. A web search costs $0.01.")


def _rate(rate: Decimal) -> str:
    return f"{rate.normalize():f}"


def _conditions(price: dict[str, Any]) -> str:
    start, end = price["from_minute"], price["to_minute"]
    conditions = [
        price["tier"] != "standard" and price["tier"],
        price["region"] != "global" and price["region"].upper(),
        price["valid_from"] and f"from {price['valid_from']}",
        price["valid_to"] and f"to {price['valid_to']}",
        end - start < 24 * 60 and "{:02}:{:02}-{:02}:{:02}".format(*divmod(start, 60), *divmod(end, 60)),
        price["above_context"] and f"over {price['above_context']:,}",
        price["up_to_context"] and f"up to {price['up_to_context']:,}",
    ]
    return ", ".join(filter(None, conditions)) or "always"
