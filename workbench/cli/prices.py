"""`workbench prices`."""

import os
from argparse import Namespace
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from workbench.api.rows import Table, fetch
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import print_aligned, print_json, print_table, warn
from workbench.cost.prices import Price, Priceable, PriceBook
from workbench.cost.report import unpriced_sql
from workbench.cost.selection import Selection
from workbench.errors import UsageError
from workbench.formatting import counted
from workbench.stores import tracedecay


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
    if options.action == "import":
        _import_list(book, options)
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


def _import_list(book: PriceBook, options: Namespace) -> None:
    from workbench.cost.lists import import_list

    path = Path(options.file).expanduser() if options.file else tracedecay.price_list(Path.home(), os.environ.get)
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Name an OpenRouter or LiteLLM price list.")
    imported = import_list(path, book.lists)
    if options.format == "json":
        print_json({"origin": imported.origin, "models": len(imported.models), "path": str(book.lists)})
    else:
        print(
            f"Imported {counted(len(imported.models), 'model')} from the {imported.origin} list. It has no dates, "
            "so it prices only the models that have no other price."
        )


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
