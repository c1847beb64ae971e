"""Frames as tables."""

from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from workbench.formatting import UNKNOWN, plain
from workbench.views.panel import Content
from workbench.views.rendering import markdown_table, render
from workbench.views.theme import ACCENT, Look

RANKED_ROWS = 10
_CELL_CHARACTERS = 400
_KEYS = ("session", "branch", "project", "model", "agent", "account")  # The narrowest first.
_MISSING = {"cost_usd": "unpriced", "branch": "No branch", "project": "No project", "model": "No model logged"}
_LABELS = {"cost_usd": "Cost", "cache_share": "Cached"}


class _Row(NamedTuple):
    cells: list[str]
    filters: dict[str, str] | None = None
    colour: str | None = None
    share: float | None = None


def ranking(frame: pl.DataFrame, look: Look) -> Content:
    """The first rows, with a bar for each one's cost. A `session` column is used for filtering, and is not shown."""
    columns = [name for name in frame.columns if name != "session" or frame.width == 1]
    numeric = [frame[name].dtype.is_numeric() for name in columns]
    header = [_LABELS.get(name, name.replace("_", " ").capitalize()) for name in columns]
    top = frame.head(RANKED_ROWS).rows(named=True)
    largest = max((row.get("cost_usd") or 0 for row in top), default=0)
    rows = [
        _Row(
            [
                _cut(look.text(name, row[name])) if row[name] is not None else _MISSING.get(name, UNKNOWN)
                for name in columns
            ],
            _filters_of(row),
            look.colours.get(columns[0], {}).get(row[columns[0]]),
            float((row.get("cost_usd") or 0) / largest) if largest else None,
        )
        for row in top
    ]
    rest = frame.slice(RANKED_ROWS)
    more = f"{rest.height:,} more" if rest.height else ""
    if more and "cost_usd" in frame.columns:
        more += f", together {look.text('cost_usd', rest['cost_usd'].sum())}"
    values = {"header": header, "numeric": numeric, "rows": rows, "more": more, "accent": ACCENT}
    markdown = f"{markdown_table(header, [row.cells for row in rows], numeric)}\n\n{more}"
    return Content(lambda is_live: render("ranking", is_live=is_live, **values), markdown.strip())


def grid(frame: pl.DataFrame, page: int, page_size: int) -> Content:
    """One page of any result, with its values as they are."""
    page = max(min(page, -(-frame.height // page_size)), 1)
    start = (page - 1) * page_size
    rows = [[_cut(_in_full(value)) for value in row] for row in frame.slice(start, page_size).rows()]
    numeric = [kind.is_numeric() for kind in frame.dtypes]
    values = {
        "header": frame.columns,
        "numeric": numeric,
        "rows": rows,
        "page": page,
        "start": start,
        "total": frame.height,
    }
    return Content(
        lambda is_live: render("grid", is_live=is_live, **values), markdown_table(frame.columns, rows, numeric)
    )


def _filters_of(row: dict[str, Any]) -> dict[str, str] | None:
    keys = [name for name in _KEYS if name in row]
    if not keys or row[keys[0]] is None:
        return None
    return {name: row[name] for name in (keys[:1] if keys[0] == "session" else keys) if row[name] is not None}


def _in_full(value: object) -> str:
    """Years and other small numbers have no separator."""
    is_large = isinstance(value, int | Decimal) and abs(float(value)) >= 10_000
    return f"{value:,}" if is_large else plain(value)


def _cut(text: str) -> str:
    return text if len(text) <= _CELL_CHARACTERS else f"{text[:_CELL_CHARACTERS]}…"
