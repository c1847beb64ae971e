"""Texts as a list, each with its marks and buttons."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from workbench.formatting import printable_lines
from workbench.ledger.canonical import Record
from workbench.ledger.knowledge.reading import body_of
from workbench.views.buttons import Button
from workbench.views.paging import Paging
from workbench.views.panel import Content
from workbench.views.rendering import markdown_table, render

_TONES = {"current": "good", "stale": "warm", "superseded": "bad"}


class Card(NamedTuple):
    text: str
    note: str
    badges: Sequence[tuple[str, str]] = ()  # Each with its tone.
    buttons: Sequence[Button] = ()
    title: str = ""
    sources: Sequence[tuple[str, str]] = ()  # Quotations, each with any address.


def of_event(row: Record) -> Card:
    badges = [("signed", "neutral") if row["is_signed"] else ("unsigned", "warm")]
    if (state := row.get("freshness")) and (state != "current" or row["category"] != "memory"):
        badges.append((f"{state} {row['category']}", _TONES[state]))
    badges += [("may try to steer a model", "bad")] * bool(row["flags"])
    badges += [(f"written down on {row['timestamp'][:10]}", "warm")] * bool(row.get("is_backdated"))
    reasons = ", ".join(row.get("reasons", ())).replace("_", " ")
    note = [row["effective_at"][:10], row["kind"].replace("_", " "), reasons, row["event_id"]]
    text = body_of(row["text"])
    return Card(text if len(text) <= 700 else row.get("snippet", text), " · ".join(filter(None, note)), badges)


def cards(items: Sequence[Any], paging: Paging, card_of: Callable[[Any], Card] = lambda card: card) -> Content:
    shown, values = list(map(card_of, items[paging.shown(len(items))])), paging.pager(len(items))
    rows = [[", ".join(label for label, _ in one.badges), f"{one.title} {one.text}", one.note] for one in shown]
    return Content(
        lambda is_live: render("cards", is_live=is_live, cards=shown, as_text=printable_lines, **values),
        markdown_table(["Marks", "Text", "Source"], rows, [False] * 3),
        acts={button.key: button.act for one in shown for button in one.buttons},
    )
