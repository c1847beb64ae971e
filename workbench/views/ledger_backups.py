"""The panels of the Ledger page on its backups, and on the devices that can open them."""

import shlex
from dataclasses import replace

import polars as pl

from workbench.formatting import compact, counted
from workbench.ledger.canonical import Record
from workbench.ledger.transfer import Devices, list_backups
from workbench.views import tables
from workbench.views.cards import Card
from workbench.views.ledger_page import LedgerPage
from workbench.views.panel import Content, Panel, message
from workbench.views.query_page import Tabs

_MARKS = {
    "current": ("up to date", "good"),
    "other": ("has other events", "warm"),
    "unknown": ("not compared", "neutral"),
    "unreachable": ("out of reach", "warm"),
    "damaged": ("damaged", "bad"),
}


class LedgerBackups:
    def __init__(self, page: LedgerPage) -> None:
        self._page = page

    def backups(self, title: str, *, tab: Tabs = None) -> Panel:
        """Those in every place that the ledger has used. No place beyond this machine is asked."""

        def build() -> Content:
            rows = list_backups(self._page.ledger, verdict=self._page.checked)
            store = shlex.quote(str(self._page.checked.path))
            empty = f"It has none. To make one, run `workbench ledger backup run --store {store} --out-dir FOLDER`."
            content = self._page.cards(title, list(map(_card, rows)), empty)
            return replace(content, note=_exposure(rows), frame=pl.DataFrame(rows).drop("devices")) if rows else content

        return self._page.panel(title, build, "wide", tab)

    def devices(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            rows = [
                {
                    "device": one["device_id"],
                    "name": one["label"],
                    "state": "this one" if one["is_this_device"] else one["status"],
                }
                for one in Devices(self._page.ledger).rows()
            ]
            if not rows:
                return message("None is listed.")
            content = tables.ranking(frame := pl.DataFrame(rows), self._page.look, tables.Columns(), is_long=True)
            return replace(content, note="An approved one can open the next backup.", frame=frame)

        return self._page.panel(title, build, "narrow", tab)


def _card(row: Record) -> Card:
    mark = _MARKS.get(row["status"]) or (f"{counted(row['events_behind'], 'event')} behind", "neutral")
    marks = [mark, *[("opens only on one device", "warm")] * (len(row["devices"]) == 1 and not row["has_passphrase"])]
    text = "Its manifest is missing."
    if row["event_count"] is not None:
        made = row["created_at"][:16].replace("T", " ")
        text = f"{counted(row['event_count'], 'event')} as of {made} UTC. It opens with {row['opens_with']}."
    return Card(text, f"{compact(row['bytes'])} bytes · {row['place']}/{row['name']}", marks)


def _exposure(rows: list[Record]) -> str:
    behind = min((row["events_behind"] for row in rows if row["events_behind"] is not None), default=None)
    if behind is None:
        return "None of these is known to hold this ledger's events."
    return f"Events that are in no backup: {behind:,}." if behind else "Every event is in a backup."
