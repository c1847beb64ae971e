"""The Ledger page: whether a ledger can be trusted, and what it holds."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from workbench.caches import fingerprint
from workbench.formatting import counted, short_store
from workbench.ledger import Ledger
from workbench.ledger.knowledge.knowledge import Knowledge
from workbench.ledger.times import parse_time
from workbench.ledger.transfer.backups import PLACES
from workbench.ledger.verifying import Verdict
from workbench.sqltext import literal
from workbench.tables.ledgers import stamps_of
from workbench.views import tables
from workbench.views.cards import Card, cards, of_event
from workbench.views.paging import Paging
from workbench.views.panel import HIDDEN, Content, Panel, Width, message
from workbench.views.query_page import Tabs
from workbench.views.rendering import markdown_text, render
from workbench.views.store_page import StorePage
from workbench.views.theme import Look

_PAGE_ROWS = 12
_MOST_ROWS = 600
_REASONS_SHOWN = 6
_MOST_DAYS = 1000


class LedgerPage(StorePage):
    """It shows one ledger: the chosen one, or else the first that fails, or else the largest.

    `selected` holds its rows of `events`, `signatures` those of `checkpoints`, and `reports` those of `incidents`.
    """

    SETTINGS = ("tab", "store", "search", "state", "at", "page", "more")
    ROWS = "ledgers"
    REMARK = "Only what a checkpoint signs is proved"
    READERS = ("ledger",)
    COLUMNS = tables.Columns((), ("events",))
    CHOICES = {"state": {"all": "All", "stale": "Stale", "superseded": "Superseded", "current": "Current"}}
    UNSET = {"store": "Choose a ledger"}
    TYPED = {"search": "Search the events"}
    FILTERS = ("store", "search")

    name: str
    ledger: Ledger
    _verdicts: dict[str, Verdict]

    def verdict(self) -> Panel:
        """Whether it passes and why, and how the other ledgers stand."""

        def build() -> Content:
            verdict = self._verdicts[self.name]
            reasons = [*verdict.failures, *verdict.warnings]
            values = {"verdict": verdict, "name": self.name, "heading": (heading := _heading_of(verdict))}
            values |= {
                "reasons": reasons[:_REASONS_SHOWN],
                "more": len(reasons) - _REASONS_SHOWN,
                "about": _about(verdict),
            }
            values |= {"others": {name: one for name, one in self._verdicts.items() if name != self.name}}
            lines = [
                f"**{heading}.** {_about(verdict)}",
                *(f"- {markdown_text(str(one))}" for one in reasons[:_REASONS_SHOWN]),
            ]
            return Content(lambda is_live: render("verdict", is_live=is_live, **values), "\n\n".join(lines))

        return self._add("verdict", None, lambda: build() if self._has_rows else HIDDEN)

    def events(self, title: str, *, tab: Tabs = None) -> Panel:
        """The best matches of the `search` setting, or else the newest events."""

        def build() -> Content:
            text = self.settings["search"]
            found = self.kept(("search", self.name, text), lambda: self.ledger.search(text, limit=_MOST_ROWS))
            shown = [of_event(row) for row in found["rows"]]
            order = "the best first" if text else "the newest first"
            content = self.cards(title, shown, "No event has all those words.")
            return replace(content, note=f"{counted(found['total'], 'event')}, {order}.", frame=_frame(found["rows"]))

        return self.trusted_panel(title, build, "full", tab)

    def freshness(self, title: str, *, tab: Tabs = None) -> Panel:
        """Decisions, promises, policies and tasks, and whether they still hold."""

        def build() -> Content:
            state, entity = self.settings["state"], self.settings["search"]
            found = self.kept(
                ("freshness", self.name, state, entity),
                lambda: self.knowledge().freshness(
                    entity=entity, state=None if state == "all" else state, limit=_MOST_ROWS
                ),
            )
            counts = ", ".join(f"{count:,} {name}" for name, count in sorted(found["counts"].items()))
            content = self.cards(title, list(map(of_event, found["rows"])), "Nothing is in that state.")
            choices = {"state": self.CHOICES["state"]}
            return replace(content, note=counts, frame=_frame(found["rows"]), choices=choices, chosen=self.settings)

        return self.trusted_panel(title, build, "full", tab)

    def timeline(self, title: str, when: str, *, tab: Tabs = None) -> Panel:
        """What was in effect `then`, at the end of the day in the `at` setting, or what came `later`."""

        def build() -> Content:
            days = self._days()
            day, entity = self.settings["at"] or days[-1], self.settings["search"]
            at, events = parse_time(day, is_end=True), self.knowledge().events
            found = self.kept(
                ("timeline", self.name, day, entity), lambda: Knowledge(events, at).timeline(entity, limit=120)
            )
            rows = [row for row in found["rows"] if row["when"] == when][:: -1 if when == "then" else 1]
            empty = "Nothing was known yet." if when == "then" else "Nothing since. Move the slider back."
            content = replace(self.cards(title, list(map(of_event, rows)), empty), frame=_frame(rows))
            note = f"{counted(found['counts'][when], 'event')} {'up to' if when == 'then' else 'after'} {day}, in UTC."
            steps = {"at": sorted({*days, day})} if when == "then" else {}
            return replace(content, note=note, steps=steps, chosen={"at": day})

        return self.trusted_panel(title, build, "half", tab)

    @property
    def checked(self) -> Verdict:
        return self._verdicts[self.name]

    def knowledge(self) -> Knowledge:
        return self.kept(("knowledge", self.name), self.ledger.knowledge)

    def cards(self, title: str, shown: list[Card], empty: str) -> Content:
        return cards(shown, Paging(title, self.settings["page"], _PAGE_ROWS)) if shown else message(empty)

    def trusted_panel(self, title: str, build: Callable[[], Content], width: Width, tab: Tabs) -> Panel:
        """One that shows nothing of a ledger that fails its check."""
        withheld = message("This is withheld until the ledger passes its check.")
        return self.panel(title, lambda: build() if self._verdicts[self.name].is_sound else withheld, width, tab)

    def _days(self) -> list[str]:
        """The slider's stops: the days on which something took effect, and today."""

        def find() -> list[str]:
            found = {event.effective_at.date() for event in self.knowledge().events} | {datetime.now(UTC).date()}
            return [str(day) for day in sorted(found)[-_MOST_DAYS:]]

        return self.kept(("days", self.name), find)

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        parse_time(settings["at"])
        if changes.get("search") and settings["tab"] not in ("freshness", "timeline"):
            settings["tab"] = "events"
        return super()._apply(settings, changes)

    def _survey(self, settings: dict[str, str]) -> None:
        found, self.look = self.history.ledgers.found(), Look()
        self._verdicts = self.kept(
            "verdicts", lambda: {name: self.history.ledgers.checked(found[name])[0] for name in found}
        )
        self._options, self._has_rows = {"store": list(self._verdicts)}, bool(self._verdicts)
        by_interest = sorted(self._verdicts.items(), key=lambda one: (one[1].is_sound, -one[1].event_count))
        self.name = settings["store"] if settings["store"] in found else by_interest[0][0] if found else ""
        self.ledger = found.get(self.name) or self.history.ledgers.at(None)

    def _summary(self) -> str:
        return short_store(self.name) if self.name else "No ledger yet"

    def _key_of_rows(self) -> str:
        def stamps(ledger: Ledger) -> object:
            names = ("external-memory", "reviews/obsidian", "incidents", "devices", PLACES)
            folders = (ledger.store.folder / name for name in names)
            return (
                stamps_of(ledger, *folders),
                ledger.witness.pins(),
                [one.get("status") for one in ledger.witness.incidents()],
            )

        return fingerprint([stamps(ledger) for ledger in self.history.ledgers.found().values()])

    def _steps(self) -> dict[str, str]:
        tables = {"selected": "events", "signatures": "checkpoints", "reports": "incidents"}
        return {name: f"select * from {table} where store = {literal(self.name)}" for name, table in tables.items()}

    def _placeholders(self) -> dict[str, object]:
        return {}


def _heading_of(verdict: Verdict) -> str:
    return "Verified" if verdict.ok else "Not signed yet" if verdict.is_new else "Do not rely on this ledger"


def _about(verdict: Verdict) -> str:
    if verdict.ok:
        events = counted(verdict.signed_events, "signed event")
        return f"The chain is whole, and nobody has changed its {events}."
    if verdict.is_new:
        return "The chain is whole, but anyone who can write the file could have rewritten it."
    return "Search, knowledge and rehydration give nothing out until it passes."


def _frame(rows: list[dict[str, object]]) -> pl.DataFrame:
    return pl.DataFrame(
        [{name: value for name, value in row.items() if not isinstance(value, list)} for row in rows],
        infer_schema_length=None,
    )
