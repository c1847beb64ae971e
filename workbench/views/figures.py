"""Headline figures, each against the period before."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from workbench.errors import UsageError, suggestion
from workbench.formatting import counted
from workbench.views.panel import Content
from workbench.views.rendering import markdown_table, render
from workbench.views.theme import Look


class Figure(NamedTuple):
    label: str
    column: str
    rise_is: str = "neutral"  # Or "good", or "bad".


class _Card(NamedTuple):
    label: str
    value: str
    change: str = ""
    tone: str = "neutral"
    basis: str = ""


def headlines(
    figures: Sequence[Figure], frame: pl.DataFrame, before: pl.DataFrame | None, look: Look, basis: str
) -> Content:
    cards = [_card(figure, frame, before, look) for figure in figures]
    rows = [[card.label, card.value, f"{card.change} {card.basis}"] for card in cards]
    days = (look.span[1] - look.span[0]).days + 1 if look.span and before is not None else 0
    compared = f"Against the {'day' if days == 1 else counted(days, 'day')} before" if days else ""
    unpriced = frame["unpriced_requests"].sum() if "unpriced_requests" in frame.columns else 0
    remarks = [
        basis,
        f"{counted(int(unpriced), 'request')} without a price left out" if unpriced else "",
        compared,
    ]
    remark = " · ".join(filter(None, remarks))
    summary = "\n".join([*(f"{label}: {value}  {change.strip()}".strip() for label, value, change in rows), remark])
    markdown = markdown_table(["Figure", "Value", "Change"], rows, [False, True, False])
    return Content(lambda _: render("figures", cards=cards, remark=remark), f"{markdown}\n\n{remark}", summary=summary)


def _card(figure: Figure, frame: pl.DataFrame, before: pl.DataFrame | None, look: Look) -> _Card:
    if figure.column not in frame.columns:
        raise UsageError(f'The query has no column "{figure.column}". {suggestion(figure.column, frame.columns)}')
    now = frame[figure.column][0] if frame.height else None
    card = _Card(figure.label, look.text(figure.column, now))
    if before is None or now is None:
        return card
    then = before[figure.column][0] if before.height else None
    if not then:
        return card._replace(basis="none before") if now else card
    is_share = figure.column.endswith("share")
    change = float(now - then) if is_share else float(now) / float(then) - 1
    size = f"{abs(change) * 100:.1f} pts" if is_share else f"{abs(change):,.0%}"
    basis = f"from {look.text(figure.column, then)}"
    if size in ("0%", "0.0 pts"):
        return card._replace(change="Level", basis=basis)
    tone = figure.rise_is if change > 0 else {"good": "bad", "bad": "good"}.get(figure.rise_is, "neutral")
    return card._replace(change=f"{'↑' if change > 0 else '↓'} {size}", tone=tone, basis=basis)
