"""Frames as tables."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from workbench.formatting import UNKNOWN, plain, short_store, shortened
from workbench.tables.schema import WITHHELD
from workbench.views.links import reader_link
from workbench.views.paging import Paging
from workbench.views.panel import Content, in_dashboard
from workbench.views.rendering import markdown_table, render
from workbench.views.theme import ACCENT, OTHER, Look

RANKED_ROWS = 10
LONG_RANKED_ROWS = 200
_CELL_CHARACTERS = 400
# These filter or link, and are not shown.
_IDS = ("session", "symbol", "summary", "instruction", "item", "read", "message")
_OVERLAPPING = ("degree", "people", "tokens_before", "source_tokens")  # Their sum would count some twice.
_MISSING = {"cost_usd": "unpriced", "branch": "No branch", "project": "No project", "model": "No model logged"}
_MISSING |= {"client": "No client", "team": "No team"}
_WITHHELD_THINGS = {"path": "files", "file": "files", "command": "commands", "server": "servers", "type": "types"}
_LABELS = {
    "cost_usd": "Cost",
    "other_usd": "Would be",
    "carried_tokens": "Carried",
    "cache_share": "Cached",
    "input_tokens": "Input",
    "output_tokens": "Output",
    "cache_read_tokens": "Cache read",
    "cache_write_tokens": "Cache write",
    "saved_usd": "Value",
    "family": "Kind",
    "degree": "Edges",
    "path": "File",
    "failure_share": "Failed",
    "wasted_usd": "Wasted",
    "active_seconds": "Active",
    "last_at": "Last",
    "each_usd": "Per person",
    "unlogged_tokens": "Not logged: tokens",
    "unlogged_usd": "Not logged: cost",
}
_BADGES = {
    "actual": "Usage that the agent logged",
    "tokenized": "No usage was logged, so the text was counted. A lower bound",
    "estimated": "No usage was logged, so the text was taken as four characters a token. A lower bound",
    "mixed": "Parts of it have different bases",
    "ready": "Its bank holds as many facts as have a vector",
    "stale_bank": "Its bank was built from another number of facts",
    "missing_bank": "Its store has no bank for it",
    "missing_vectors": "None of its facts has a stored vector, so they are encoded here",
}


class Columns(NamedTuple):
    keys: tuple[str, ...] = ()  # A click on a row filters by these. The narrowest comes first.
    measures: tuple[str, ...] = ()  # The first that a table has is drawn as a bar.


class _Cell(NamedTuple):
    text: str
    badge: str | None = None
    link: str | None = None


class _Row(NamedTuple):
    cells: list[_Cell]
    filters: dict[str, str] | None = None
    colour: str | None = None
    share: float | None = None
    details: Sequence[list[_Cell]] = ()


def ranking(
    frame: pl.DataFrame,
    look: Look,
    roles: Columns,
    details: pl.DataFrame | None = None,
    *,
    is_long: bool = False,
    toggle: Mapping[str, str] | None = None,
) -> Content:
    """The first rows, each with a bar."""
    count = LONG_RANKED_ROWS if is_long else RANKED_ROWS
    columns = [name for name in frame.columns if _is_shown(frame.head(count), name)] or frame.columns
    numeric = [frame[name].dtype.is_numeric() for name in columns]
    header = [
        _LABELS.get(name, re.sub("_(usd_per_mtok|usd|seconds|share)$", "", name).replace("_", " ").capitalize())
        for name in columns
    ]
    top, rest = frame.head(count).rows(named=True), frame.slice(count)
    measure = next((name for name in roles.measures if name in columns), "")
    largest = max((row.get(measure) or 0 for row in top), default=0)
    parts: dict[str, list[list[_Cell]]] = {}
    key = "item" if "item" in frame.columns else "session"
    if details is not None:
        names = [next(name for name in details.columns if name not in _IDS), *columns[1:]]
        for part in details.filter(pl.col(key).is_in([row[key] for row in top])).rows(named=True):
            parts.setdefault(part[key], []).append(_cells(part, names, look, roles))
    rows = [
        _Row(
            _cells(row, columns, look, roles),
            _filters_of(row, roles.keys),
            look.colours[columns[0]].get(row[columns[0]], OTHER) if look.colours.get(columns[0]) else None,
            float((row.get(measure) or 0) / largest) if largest else None,
            parts.get(row.get(key, ""), []),
        )
        for row in top
    ]
    more = f"{rest.height:,} more" if rest.height else ""
    if more and measure and measure not in _OVERLAPPING:
        more += f", together {look.text(measure, rest[measure].sum())}"
    values = {"header": header, "numeric": numeric, "rows": rows, "more": more, "accent": ACCENT, "badges": _BADGES}
    values |= {"toggle": toggle if frame.height > RANKED_ROWS else None, "is_long": is_long}
    values |= {"has_paths": columns[0] in ("path", "file", "folder") and look.shows_text}
    markdown = f"{markdown_table(header, [[cell.text for cell in row.cells] for row in rows], numeric)}\n\n{more}"
    return Content(lambda is_live: render("ranking", is_live=is_live, **values), markdown.strip())


def _is_shown(frame: pl.DataFrame, column: str) -> bool:
    is_unused = (
        column.startswith("unlogged_") and frame.get_column("unlogged_tokens", default=frame[column]).is_null().all()
    )
    return not is_unused and column not in (*_IDS, "is_approximate")


def _cells(row: dict[str, Any], columns: list[str], look: Look, roles: Columns) -> list[_Cell]:
    """In the dashboard, a row that has a `read` or a `session` leads to the Sessions page, at its `message`."""
    first, *others = (_cell(row, name, look) for name in columns)
    session_id = row.get("read") or (row.get("session") if "model" not in columns[:1] else None)
    is_linked = session_id and look.shows_text and in_dashboard() and "read" not in roles.keys
    return [first._replace(link=reader_link(str(session_id), row.get("message")) if is_linked else None), *others]


def _cell(row: dict[str, Any], column: str, look: Look) -> _Cell:
    if column not in row:
        return _Cell("")
    value = row[column]
    if not look.shows_text and value == WITHHELD:  # Rows that are grouped by such a name have merged.
        return _Cell(f"All {_WITHHELD_THINGS.get(column, 'of them')} together (names withheld)")
    if column in ("basis", "status") and value in _BADGES:
        return _Cell(value.replace("_", " ") + " ≈" * bool(row.get("is_approximate")), value)
    if value is None and column == "cost_usd" and "unlogged_tokens" in row and not row.get("requests"):
        return _Cell("not logged")
    if value is None:
        if column == "cost_usd" and row.get("requests") == 0:
            return _Cell(UNKNOWN)
        is_unpriced = column == "unlogged_usd" and row.get("unlogged_tokens")
        return _Cell("unpriced" if is_unpriced else _MISSING.get(column, UNKNOWN))
    text = shortened(short_store(value) if column == "store" else look.text(column, value), _CELL_CHARACTERS)
    return _Cell(f"≥ {text}" if column.startswith("unlogged_") and not text.startswith("<") else text)


def grid(frame: pl.DataFrame, paging: Paging) -> Content:
    """One page of any result, with its values as they are."""
    columns = [_in_full(column.to_list()) for column in frame[paging.shown(frame.height)]]
    rows = list(zip(*columns, strict=True))
    numeric = [kind.is_numeric() for kind in frame.dtypes]
    values = {"header": frame.columns, "numeric": numeric, "rows": rows} | paging.pager(frame.height)
    return Content(
        lambda is_live: render("grid", is_live=is_live, **values), markdown_table(frame.columns, rows, numeric)
    )


def _filters_of(row: dict[str, Any], known: Sequence[str]) -> dict[str, str] | None:
    keys = [name for name in known if name in row]
    if not keys or row[keys[0]] is None:
        return None
    if keys[0] == "read":
        return {"read": row["read"], "message": row.get("message", "")}
    return {name: row[name] for name in (keys[:1] if keys[0] in _IDS else keys) if row[name] is not None}


def _in_full(values: list[Any]) -> list[str]:
    """A column of years or other small numbers has no separators."""
    is_large = any(isinstance(value, int | Decimal) and abs(float(value)) >= 10_000 for value in values)
    return [
        f"{value:,}" if is_large and value is not None else shortened(plain(value), _CELL_CHARACTERS)
        for value in values
    ]
