"""The cost report, as SQL over the `spend` table."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.cost.selection import FILTERS, Selection
from workbench.errors import UsageError, suggestion
from workbench.sqltext import query_file, with_steps

PERIODS = {
    "day": "day",
    "week": "cast(date_trunc('week', day) as date)",
    "month": "substr(cast(day as varchar), 1, 7)",
}
DIMENSIONS = PERIODS | {name: name for name in FILTERS}


def parse_dimensions(by: str | Sequence[str]) -> list[str]:
    names = [name.strip().lower() for name in (by.split(",") if isinstance(by, str) else by) if name.strip()]
    for name in names:
        if name not in DIMENSIONS:
            raise UsageError(f'Cannot group by "{name}". {suggestion(name, DIMENSIONS)}')
    return list(dict.fromkeys(names))


def with_selection(query: str, selection: Selection, derived: Sequence[str] = ()) -> str:
    """Define `selected`, `previous`, `unlogged` and `tiers` for a query that reads them."""
    previous = selection.previous()
    definitions = {
        "selected": selection.sql(derived),
        "previous": previous.sql(derived) if previous else "select * from selected where false",
        "unlogged": replace(selection, table="message_tokens").sql(derived),
        "tiers": query_file("reports/tiers").strip(),
    }
    return with_steps(query, definitions)


def cost_sql(by: Sequence[str], selection: Selection, report: str = "cost") -> str:
    """Periods come in order of time, and whatever else is grouped comes dearest first."""
    order = (
        [name for name in by if name in PERIODS]
        + ["cost_usd desc nulls last"]
        + [name for name in by if name not in PERIODS]
    )
    query = query_file(f"reports/{report}").format(
        keys="".join(f"{name if DIMENSIONS[name] == name else f'{DIMENSIONS[name]} as {name}'}, " for name in by),
        grouping=f"group by {', '.join(DIMENSIONS[name] for name in by)}" if by else "",
        order=", ".join(order),
    )
    return with_selection(query, selection)


def unpriced_sql(selection: Selection) -> str:
    return with_selection(query_file("reports/unpriced"), selection)


def price_sources_sql(selection: Selection) -> str:
    return with_selection(query_file("reports/price_sources"), selection)
