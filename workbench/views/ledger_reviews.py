"""The panels of the Ledger page that wait for a person's decision."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from workbench.errors import ChangedError
from workbench.formatting import counted
from workbench.ledger.canonical import Record
from workbench.masking import masked
from workbench.views import tables
from workbench.views.buttons import Button, saying
from workbench.views.cards import Card, of_event
from workbench.views.ledger_page import LedgerPage
from workbench.views.panel import Content, Panel, may_write
from workbench.views.query_page import Tabs

_FOR_GOOD = "Add this to the ledger? An event can never be removed."
_READ_ONLY = "To decide here, start the dashboard with --allow-writes."
_TONES = {"quarantine": "warm", "promoted": "good", "rejected": "neutral"}


class LedgerReviews:
    def __init__(self, page: LedgerPage) -> None:
        self._page = page

    def quarantine(self, title: str, *, tab: Tabs = None) -> Panel:
        """Text from outside, which no search finds until it is promoted."""

        def card(item: Record) -> Card:
            queue, key = self._page.ledger.quarantine, item["external_id"]
            buttons = [
                _button("Promote", _FOR_GOOD, partial(queue.promote, key, as_shown=item["text"]), item),
                _button("Reject", "", partial(queue.reject, key), item),
            ] * (item["status"] == "quarantine" and may_write())
            note = " · ".join(filter(None, [item["created_at"][:10], item["source"], item["reject_reason"], key]))
            return Card(item["text"], note, [(item["status"], _TONES[item["status"]])], buttons)

        def build() -> Content:
            return self._decisions(
                title, list(map(card, self._page.ledger.quarantine.items())), "Nothing has come from outside."
            )

        return self._page.panel(title, build, "full", tab)

    def proposals(self, title: str, *, tab: Tabs = None) -> Panel:
        """Summaries of the ledger, and previews of edited vault notes."""

        def build() -> Content:
            ledger, shown = self._page.ledger, []
            for one in self._page.kept(("synthesis", self._page.name), self._page.knowledge().synthesis):
                button = _button("Promote", _FOR_GOOD, partial(ledger.promote_synthesis, one["proposal_id"]), one)
                note = f"Cites {counted(len(one['citations']), 'signed event')} · {one['proposal_id']}"
                shown.append(Card(one["text"], note, [("summary", "neutral")], [button] * may_write()))
            for key, preview in ledger.vault.previews().items():
                if not preview.get("promoted_at") and isinstance(notes := preview.get("proposals"), list):
                    text = "\n\n".join(
                        f"{one.get('note')}:\n{one.get('text')}" for one in notes if isinstance(one, dict)
                    )
                    button = _button("Promote", _FOR_GOOD, partial(self._promote_notes, key, preview), preview)
                    shown.append(Card(masked(text), key, [("vault notes", "neutral")], [button] * may_write()))
            return self._decisions(title, shown, "Nothing is proposed.")

        return self._page.trusted_panel(title, build, "half", tab)

    def learning(self, title: str, *, tab: Tabs = None) -> Panel:
        """What the last events might change. It only suggests."""

        def build() -> Content:
            rows = self._page.kept(("review", self._page.name), self._page.knowledge().review)
            shown = [
                of_event(row)._replace(note=" ".join(filter(None, [row["advice"], row["target_page"]])))
                for row in reversed(rows)
                if row["layer"] != "archive"
            ]
            note = f"Of the last {counted(len(rows), 'event')}. It changes nothing."
            return replace(self._page.cards(title, shown, "They call for nothing."), note=note)

        return self._page.trusted_panel(title, build, "half", tab)

    def evaluation(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            frame = pl.DataFrame(self._page.kept(("evaluation", self._page.name), self._page.knowledge().evaluation))
            return replace(tables.ranking(frame, self._page.look, tables.Columns()), frame=frame)

        return self._page.trusted_panel(title, build, "full", tab)

    def _promote_notes(self, key: str, as_shown: Record) -> None:
        with self._page.ledger.store.locked():
            if self._page.ledger.vault.previews().get(key) != as_shown:
                raise ChangedError
            self._page.ledger.vault.promote(key)

    def _decisions(self, title: str, shown: list[Card], empty: str) -> Content:
        return replace(self._page.cards(title, shown, empty), hint="" if may_write() or not shown else _READ_ONLY)


def _button(label: str, question: str, perform: Callable[[], object], subject: Record) -> Button:
    said = "Rejected." if label == "Reject" else "Added. It is unsigned until the next checkpoint."
    return Button(label, question, saying(perform, said), str(subject))
