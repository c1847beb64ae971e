"""What the same history would have cost on other terms."""

from calendar import monthrange
from datetime import timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from workbench.cost.prices import Price, Priceable, PriceBook
from workbench.cost.selection import Selection
from workbench.errors import UsageError
from workbench.formatting import counted
from workbench.readers.records import LOCAL
from workbench.sqltext import columns_of_struct, literal, query_file, rows_as_sql
from workbench.why.asking import Row, ask, input_query, rows_of, selecting
from workbench.why.change import bounded

if TYPE_CHECKING:
    from workbench.tables.database import Database

LIFETIMES = ("5m", "1h")


class WhatIf(NamedTuple):
    question: str
    rows: list[Row]  # Each with its `cost_usd`, and the `other_usd` that it would have cost.
    assumptions: list[str]

    @property
    def cost_usd(self) -> Decimal:
        return sum((row["cost_usd"] for row in self.rows), Decimal(0))

    @property
    def other_usd(self) -> Decimal:
        return sum((row["other_usd"] for row in self.rows), Decimal(0))


def repriced_sql(database: "Database", prices: PriceBook, model: str, condition: str) -> str:
    """The requests that meet a condition, priced as if they had gone to `model`. Each keeps its
    `logged_microdollars`."""
    kinds = database.internal("select distinct tier, rates.region from staging.session_spend").fetchall()
    hosted = {(tier, "global") for tier, _ in [*kinds, ("standard", None)]}
    if not (rates := prices.prices(Priceable(model, *kind) for kind in {*kinds, *hosted})):
        raise UsageError(f'No price is known for "{model}". `workbench prices --model ID` shows how an id is read.')
    counts = "input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, web_searches"
    usage = f"""(
        select session_id, requested_at, tier, band_tokens, request_count, {counts}, {literal(model)} as model,
            case when region = {literal(LOCAL)} then 'global' else region end as region,
            model as logged_model, cost_microdollars as logged_microdollars
        from staging.priced_requests
        where {condition}
    )"""
    return query_file("staging/priced").format(usage=usage, prices=f"({rows_as_sql(columns_of_struct(Price), rates)})")


def on_model(database: "Database", prices: PriceBook, selection: Selection, model: str) -> WhatIf:
    priced = repriced_sql(database, prices, model := model.strip(), "request_id in (select request_id from billed)")
    rows = rows_of(database, selecting(query_file("why/repriced").format(priced=priced), selection))
    (total,) = rows_of(database, selecting("select coalesce(sum(requests), 0) as requests from selected", selection))
    assumptions = [
        "The other model makes the same requests with the same token counts. Its own tokenizer and habits "
        "would change them.",
        "It reads and writes the cache as logged, at its own rates on each request's date.",
    ]
    if left_out := total["requests"] - sum(row["requests"] for row in rows):
        assumptions.append(
            f"Both figures leave out {counted(left_out, 'request')} that one of the models has no price for."
        )
    return WhatIf(f"All on {model}", rows, assumptions)


def with_lifetime(database: "Database", selection: Selection, lifetime: str) -> WhatIf:
    if (lifetime := lifetime.strip().lower()) not in LIFETIMES:
        raise UsageError(f'There is no cache lifetime "{lifetime}". Choose from: {", ".join(LIFETIMES)}.')
    is_long = lifetime == "1h"
    assumptions = [
        "Every write costs the hour's rate, and what was lost after a gap of up to an hour is read instead."
        if is_long
        else "Every write costs the five-minute rate, and what was read after a longer gap is written again.",
        "Only models that offer both lifetimes are counted. A gap is the time between two logged replies of a thread.",
    ]
    question = f"With a cache that lasts {'an hour' if is_long else 'five minutes'}"
    return WhatIf(question, ask(database, "lifetimes", selection, is_long=is_long), assumptions)


def on_subscription(database: "Database", selection: Selection, monthly_usd: Decimal) -> WhatIf:
    if not (monthly_usd.is_finite() and 0 < monthly_usd < 10**9):
        raise UsageError("A subscription's price is a number of US dollars a month, above 0.")
    period = bounded(database, selection)
    assert period.since and period.until  # noqa: PT018
    months = database.internal(selecting(input_query("plan"), period)).fetchall()
    used = {month: figures for month, *figures in months}
    rows, day = [], period.since
    while True:
        days = monthrange(day.year, day.month)[1]
        last, (requests, cost) = min(day.replace(day=days), period.until), used.get(f"{day:%Y-%m}", (0, Decimal(0)))
        fee = round(monthly_usd * ((last - day).days + 1) / days, 6)
        rows.append({"month": f"{day:%Y-%m}", "requests": requests, "cost_usd": cost, "other_usd": fee})
        if last == period.until:
            break
        day = last + timedelta(days=1)
    assumptions = [
        "One subscription covers all the selected requests, and its usage limits are never reached.",
        "It is paid for every day of the period, used or not. A part of a month costs its share.",
    ]
    (total,) = rows_of(database, selecting("select sum(unpriced_requests) as unpriced from selected", period))
    if total["unpriced"]:
        assumptions.append(
            f"The cost leaves out {counted(total['unpriced'], 'request')} without a price, so it is too low."
        )
    return WhatIf(f"On a subscription of ${monthly_usd:,} a month", rows, assumptions)
