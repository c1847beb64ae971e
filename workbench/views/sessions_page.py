"""The Sessions page: a list, a search, or one session to read."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, cast
from zoneinfo import ZoneInfo

import polars as pl
from markupsafe import Markup

from workbench.cost.selection import SESSION_FILTERS, TEAM_FILTERS, Selection
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.formatting import counted, printable
from workbench.history import History
from workbench.search.results import Hit, Mode
from workbench.sessions.describing import SORTS
from workbench.sessions.listing import coverage_of, with_sessions
from workbench.sessions.transcript import Transcript
from workbench.sqltext import filled
from workbench.views import tables
from workbench.views.filtered_page import FilteredPage
from workbench.views.paging import Paging
from workbench.views.panel import HIDDEN, Content, Panel, Width, in_dashboard, message
from workbench.views.query_page import Tabs
from workbench.views.rendering import markdown_table, render
from workbench.views.theme import Look

_MODES = {"words": "Words", "exact": "Exact", "regex": "Regex", "semantic": "Meaning", "hybrid": "Both"}
_PAGE_ROWS = 20
_FACET_VALUES = 6
_RUNNING = timedelta(minutes=10)
_READING_POLL_SECONDS = 0.15


class SessionsPage(FilteredPage):
    """`selected` and `previous` hold the rows of `session_health` that were at work in their period, with its
    part of their messages, prompts, calls, failures and money.

    `{label}` and `{is_starred}` stand for those settings.
    """

    SETTINGS = (
        "period", "since", "until", "by", "tab", "more", *SESSION_FILTERS, "search", "mode", "role", "tool", "label",
        "starred", "sort", "page", "read", "message", "nested",
    )  # fmt: skip
    TABLE = "session_health"
    OVERVIEW = "reports/sessions_overview"
    SERIES = ("project", "agent")
    ROWS = "sessions"
    REMARK = "Wasted is what it cost to make the calls that failed or only repeated another"
    COLUMNS = tables.Columns(keys=("read",), measures=())
    TYPED = {"search": "Search prompts, replies, thinking and tool calls"}
    DEFAULT_PERIOD = "all"

    def __init__(self, history: History, title: str, **settings: Any) -> None:
        self.transcript: Transcript | None = None
        self.look = Look(history.config.currency)
        super().__init__(history, title, **settings)

    @property
    def poll_seconds(self) -> float:
        return _READING_POLL_SECONDS if self.transcript else super().poll_seconds

    def sessions(self, title: str, query: str, *, tab: Tabs = None) -> Panel:
        """A list that sorts by its columns. A click on a session opens it."""

        def show(frame: pl.DataFrame) -> Content:
            column, is_descending = SORTS[self.settings["sort"] or "recent"]
            frame = frame.sort([column, "session_id"], descending=[is_descending, False], nulls_last=True)
            paging = Paging(title, self.settings["page"], _PAGE_ROWS)
            values, rows = paging.pager(frame.height), frame[paging.shown(frame.height)].rows(named=True)
            shown = ("last_at", "project", "messages", "failure_share", "grade", "wasted_usd", "cost_usd")
            cells = [[row["title"] or "Untitled", *(self.look.text(name, row[name]) for name in shown)] for row in rows]
            header = ["Session", "Last", "Project", "Messages", "Failed", "Grade", "Wasted", "Cost"]
            values |= {"rows": rows, "look": self.look, "sort": self.settings["sort"] or "recent"}
            return Content(
                lambda is_live: render("session_list", is_live=is_live, **values),
                markdown_table(header, cells, [False] * 3 + [True] * 5),
            )

        def build() -> Content:
            labels = sorted({value for _, kind, value in self.history.catalog.marks() if kind == "label"})
            choices = {"starred": {"": "All", "yes": "Starred"}}
            choices |= {"label": {"": "Any label"} | {label: label for label in labels}} if labels else {}
            content = self._query_content(query, show, coverage_of(self.selection), "")
            return replace(content, choices=choices, chosen=self.settings)

        return self.panel(title, build, "full", tab)

    def hits(self, title: str) -> Panel:
        """What the `search` setting finds, with its facets."""

        def build() -> Content:
            if self.transcript or not self.settings["search"]:
                return HIDDEN
            if any(self.settings[name] for name in TEAM_FILTERS):
                return message("A search covers the whole team. Clear the user, machine and team first.")
            try:
                content = self._hits(title)
            except WorkbenchError as error:
                content = message(str(error), is_error=isinstance(error, UsageError))
            return replace(content, choices={"mode": _MODES}, chosen={"mode": self.settings["mode"] or "words"})

        return self._add(title, title, build)

    def reading_panel(self, key: str, title: str | None, build: Callable[[Transcript], Content], width: Width) -> Panel:
        return self._add(key, title, lambda: build(self.transcript) if self.transcript else HIDDEN, width)

    def _hits(self, title: str) -> Content:
        settings, paging = self.settings, Paging(title, self.settings["page"], _PAGE_ROWS)
        results = self.history.search(
            settings["search"], cast("Mode", settings["mode"] or "words"), since=self.selection.since,
            until=self.selection.until, limit=_PAGE_ROWS, offset=paging.shown(10**5).start, facets=True,
            role=settings["role"], tool=settings["tool"], agent=settings["agent"], project=settings["project"],
            session=settings["session"],
        )  # fmt: skip
        facets = {
            name: [
                (value, (self.history.searcher.title_of(value) or value) if name == "session" else value, count)
                for value, count in list(counts.items())[:_FACET_VALUES]
            ]
            or [(settings[name], settings[name], 0)] * bool(settings[name])
            for name, counts in results.facets.items()
        }
        zone = ZoneInfo(self.history.zone)
        days = [self.look.text("day", hit.created_at and hit.created_at.astimezone(zone)) for hit in results.rows]
        values = paging.pager(results.total) | {"facets": facets, "chosen": settings, "in_dashboard": in_dashboard()}
        values |= {"hits": [(hit, day, _marked(hit)) for hit, day in zip(results.rows, days, strict=True)]}
        cells = [
            (day, hit.title or hit.session_id, hit.role, hit.snippet)
            for hit, day in zip(results.rows, days, strict=True)
        ]
        order = "the newest first" if settings["mode"] in ("exact", "regex") else "the best first"
        noun = "candidate" if settings["mode"] in ("semantic", "hybrid") else "hit"
        return Content(
            lambda is_live: render("hits", is_live=is_live, **values),
            markdown_table(["Day", "Session", "Role", "Text"], cells, [False] * 4),
            frame=results.frame,
            note=f"{counted(results.total, noun)}{f', {order}' * (results.total > 1)}. {results.note}".strip(),
            hint='Put a phrase in "quotes", and end a prefix with *.' * (settings["mode"] in ("", "words")),
        )

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if self._is_open and changes.keys() - {"page", "nested", "message"}:
            settings |= {name: changes.get(name, "") for name in ("page", "message", "nested")}
        if self._is_open and "page" in changes:
            settings["message"] = ""
        if self._is_open and changes.get("search") == "":
            settings |= {"role": "", "tool": ""}
        if (sort := settings["sort"]) not in ("", *SORTS):
            raise UsageError(f'Cannot sort by "{sort}". {suggestion(sort, SORTS)}')
        if not settings["read"]:
            self.transcript = None
            return super()._apply(settings, changes)
        is_other = not self.transcript or self.transcript.session_id != settings["read"]
        if is_other or (self.transcript and self.transcript.is_outdated()):
            self.transcript, self._results = self.history.sessions.read(settings["read"]), {}
        assert self.transcript
        last_at = self.transcript.session["last_at"]
        if (
            is_other
            and not (settings["page"] or settings["message"])
            and last_at
            and datetime.now(UTC) - last_at < _RUNNING
        ):
            settings["page"] = "end"
        return settings | {"read": self.transcript.session_id}

    def _follow_archive(self) -> None:
        if not self.transcript:
            super()._follow_archive()
        elif self.transcript.is_outdated():
            self._take_input({})

    def _is_blank(self) -> bool:
        return bool(self.transcript or self.settings["search"]) or not self._whole["has_rows"]

    def _expand(self, query: str, selection: Selection | None = None) -> str:
        marks = {"label": self.settings["label"], "is_starred": bool(self.settings["starred"])}
        return super()._expand(filled(query, **marks), selection)

    def _with_rows(self, query: str, selection: Selection, derived: list[str]) -> str:
        return with_sessions(query, selection, derived)

    def _filter_bar(self) -> Content:
        return HIDDEN if self.transcript else super()._filter_bar()


def _marked(hit: Hit) -> Markup:
    marked = Markup("<mark>{}</mark>").format
    return Markup().join(marked(printable(text)) if is_hit else printable(text) for text, is_hit in hit.pieces())
