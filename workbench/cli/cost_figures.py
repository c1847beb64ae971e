"""The figures of `workbench cost`. The last ones are kept, so that a repeat with nothing new never starts DuckDB."""

import os
import pickle
import time
from argparse import Namespace
from contextlib import suppress
from typing import Any, NamedTuple

from workbench import __version__
from workbench.caches import Cache, fingerprint
from workbench.cli.output import Table, fetch
from workbench.cost.report import cost_sql, price_sources_sql, unpriced_sql
from workbench.cost.selection import FILTERS, Selection
from workbench.history import History
from workbench.sqltext import query_rules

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
    asked = [getattr(options, name) for name in ("since", "until", "range", "format", *FILTERS)]
    # Every zone's day starts on a quarter-hour.
    clock = os.environ.get("TZ"), os.path.realpath("/etc/localtime"), time.tzname, options.range and time.time() // 900
    rules = __version__, query_rules(), history.price_book.key, history.config, history.scope
    cache = Cache(history.catalog.folder / "cache", "cost", ".pickle")
    key = fingerprint(history.catalog.segments(), rules, clock, by, asked, has_unread_text)
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        return Figures(*pickle.loads(cache.path(key).read_bytes()))
    figures = _computed(history, by, options, has_unread_text)
    with cache.writing(key) as draft:
        draft.write_bytes(pickle.dumps(tuple(figures)))
    return figures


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
