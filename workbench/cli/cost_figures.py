"""The figures of `workbench cost`."""

from argparse import Namespace
from typing import Any, NamedTuple

from workbench.cli.output import Table, fetch
from workbench.cli.remembering import remembered
from workbench.cost.report import cost_sql, price_sources_sql, unpriced_sql
from workbench.cost.selection import FILTERS, Selection
from workbench.history import History

Row = dict[str, Any]


class Figures(NamedTuple):
    selection: Selection
    table: Table
    totals: Row
    unpriced: list[Row]
    price_sources: list[Row]
    not_logged: list[Row]
    not_logged_totals: Row | None
    unread_sessions: int  # They have no usage, and their text is in a store that is too large to read for a report.


def figures_of(history: History, by: list[str], options: Namespace, has_unread_text: bool) -> Figures:
    asked = [by, has_unread_text, *(getattr(options, name) for name in ("since", "until", "range", "format", *FILTERS))]
    return remembered(
        history, "cost", asked, lambda: _computed(history, by, options, has_unread_text), is_timed=bool(options.range)
    )


def _computed(history: History, by: list[str], options: Namespace, has_unread_text: bool) -> Figures:
    unread = history.database.count("staging.unread_sessions") if has_unread_text else 0
    if unread and history.scope.is_disposable:
        unread, _ = 0, history.sync()
    filters = {name: getattr(options, name) for name in FILTERS}
    selection = Selection.parse(history.zone, options.since, options.until, options.range, filters=filters)
    history.check_filters(selection)

    def rows(query: str, is_needed: object) -> list[Row]:
        return fetch(history, query).records() if is_needed else []

    with history.database.frozen():
        (totals,) = rows(cost_sql([], selection), True)
        has_unlogged = history.database.count("given.message_sizes")
        return Figures(
            selection,
            fetch(history, cost_sql(by, selection)),
            totals,
            rows(unpriced_sql(selection), totals["unpriced_requests"]),
            rows(price_sources_sql(selection), options.format == "text"),
            rows(cost_sql(by, selection, "not_logged"), has_unlogged),
            next(iter(rows(cost_sql([], selection, "not_logged"), has_unlogged)), None),
            unread,
        )
