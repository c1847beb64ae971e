"""The panels of the Memory page that review Recall's entries."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

from workbench.recall import ranking
from workbench.recall.entries import Entry
from workbench.recall.recall import Checked
from workbench.views.buttons import Button, button
from workbench.views.cards import Card, cards
from workbench.views.links import reader_link
from workbench.views.memory_page import MemoryPage
from workbench.views.panel import HIDDEN, Content, Panel, in_dashboard, message

_HOW = "Add one under a session's messages, or with “workbench recall import” or “workbench recall extract”."
_ALIKE = 2


class RecallReview:
    """Its panels follow the page's `search`, and show even where there are no facts."""

    def __init__(self, page: MemoryPage) -> None:
        self._page, self._recall = page, page.history.recall

    def queue(self, title: str, *, tab: str | None = None) -> Panel:
        """The unreviewed, and the approved that have lost their trust."""

        def card(checked: Checked) -> Card:
            entry = checked.entry
            others = (one.entry for one in self._all() if one.entry is not entry)
            approved = [one for one in others if (one.status, one.project) == ("approved", entry.project)]
            buttons = [self._approving("Approve", entry), self._button("Reject", self._recall.reject, entry)]
            for old in ranking.by_words(approved, entry.title)[:_ALIKE]:
                question = f"Approve this in place of:\n\n{old.text}"
                buttons.append(self._approving(f"Supersede “{old.title[:32]}”", entry, old.entry_id, question))
            return _card(checked, buttons)

        note = "A trusted read gives none of these until you approve it. An approval is signed in the ledger."
        return self._list(title, tab, _is_waiting, card, "Nothing waits for a review.", note)

    def trusted(self, title: str, *, tab: str | None = None) -> Panel:
        def card(checked: Checked) -> Card:
            return _card(checked, [self._button("Reject", self._recall.reject, checked.entry, "Withdraw this entry?")])

        note = "Approved, signed, and their messages unchanged. An agent's brief has only these."
        return self._list(title, tab, lambda one: not one.doubt, card, f"There is none yet. {_HOW}", note)

    def retired(self, title: str, *, tab: str | None = None) -> Panel:
        def card(checked: Checked) -> Card:
            erasing = self._button("Erase", self._recall.delete, checked.entry, "Erase its text for good?")
            return _card(checked, [self._approving("Approve", checked.entry), erasing])

        return self._list(title, tab, lambda one: one.entry.status in ("rejected", "superseded"), card, "", "")

    def _all(self) -> list[Checked]:
        return self._page.kept(("recall", self._recall.key(with_messages=True)), self._recall.entries)

    def _list(
        self, title: str, tab: str | None, is_wanted: Callable[[Checked], bool], card: Callable[[Checked], Card],
        empty: str, note: str,
    ) -> Panel:  # fmt: skip
        def build() -> Content:
            words = self._page.settings["search"].strip().lower()
            found = [one for one in self._all() if is_wanted(one) and words in one.entry.text.lower()]
            if not found:
                return message("None matches the search." if words else empty) if empty else HIDDEN
            content = cards(found, self._page.paging(title), card)
            return replace(content, note=f"{len(found):,} of {len(self._all()):,}. {note}")

        return self._page.panel_beside_facts(title, build, tab, lambda: bool(self._all()))

    def _approving(self, label: str, entry: Entry, old: str | None = None, question: str = "") -> Button:
        return self._button(label, partial(self._recall.approve, supersedes=old), entry, question, old)

    def _button(
        self, label: str, change: Callable[[str], object], entry: Entry, question: str = "", other: str | None = None
    ) -> Button:
        return button(label, partial(change, entry.entry_id), (entry.digest, entry.status, other), question=question)


def _is_waiting(checked: Checked) -> bool:
    return checked.entry.status == "unreviewed" or (checked.entry.status == "approved" and bool(checked.doubt))


def _card(checked: Checked, buttons: list[Button]) -> Card:
    entry, doubt = checked
    is_doubted = entry.status == "approved" and doubt
    state = (cast("str", doubt), "bad") if is_doubted else (entry.status, "warm") if doubt else ("trusted", "good")
    origin = {"hand": "added by hand", "import": "imported"}.get(entry.origin, f"extracted by {entry.origin}")
    note = [f"{entry.created_at:%Y-%m-%d}", entry.project, origin, entry.entry_id]
    note += [f"superseded by {entry.superseded_by}"] * bool(entry.superseded_by)
    text = "\n".join(
        filter(None, [entry.body * (entry.body != entry.title), entry.trigger and f"When: {entry.trigger}"])
    )
    sources = [
        (one.snippet[:160] or "The message", reader_link(one.session_id, one.message_id) * in_dashboard())
        for one in entry.citations[:3]
    ]
    badges = [(entry.kind.replace("_", " "), "neutral"), state]
    return Card(text, " · ".join(filter(None, note)), badges, buttons, entry.title, sources)
