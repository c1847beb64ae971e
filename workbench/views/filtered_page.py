"""A page whose panels are queries over the requests that its filter bar selects."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from textwrap import dedent
from typing import Any

import polars as pl

from workbench.cost.report import with_selection
from workbench.cost.selection import FILTERS, Selection
from workbench.errors import UsageError, suggestion
from workbench.formatting import date_span, money
from workbench.history import History
from workbench.sqltext import query_file
from workbench.views import charts, figures, tables
from workbench.views.figures import Figure
from workbench.views.page import Page
from workbench.views.panel import Content, Panel, Width, in_dashboard, message
from workbench.views.rendering import markdown_text, render
from workbench.views.theme import Look, colours_of

_RANGES = {"today": "Today", "7d": "7 days", "30d": "30 days", "90d": "90 days", "all": "All"}
_SERIES = {"model": "Model", "agent": "Agent", "project": "Project"}
_NOTHING = "No requests match these filters."


class FilteredPage(Page):
    """Queries read `selected`, the chosen rows of `spend`, and `previous`, those of the period before.

    Both also have `day`, `session` (the root session), `period` (the first day of a bar of the chart) and
    `series` (the column named by the `by` setting).
    """

    SETTINGS = ("period", "since", "until", "by", *FILTERS)

    selection: Selection
    look: Look

    def __init__(self, history: History, title: str, *, now: datetime | None = None, **settings: object) -> None:
        self._now, self._rows_key = now, ""
        try:
            super().__init__(history, title, settings)
        except UsageError as error:
            if not in_dashboard():
                raise
            # A mistyped link still opens the page, which says what was wrong.
            super().__init__(history, title, {})
            self.mistake = str(error)

    def sql(self, query: str) -> pl.DataFrame:
        """Run a query over `selected` and `previous`."""
        return self.history.sql(self._expand(query))

    @property
    def frame(self) -> pl.DataFrame:
        """The selected rows of `spend`."""
        return self.sql("select * from selected")

    def filter_bar(self) -> Panel:
        return self._add("header", None, self._filter_bar)

    def figures(self, query: str, shown: Sequence[Figure]) -> Panel:
        """Headline figures, from a query of one row over `selected`, each against the period before."""

        def build() -> Content:
            sql, previous = self._expand(query), self.selection.previous()
            frame = self.history.sql(sql)
            before = self.history.sql(self._expand(query, previous)) if previous else None
            return replace(figures.headlines(shown, frame, before, self.look), frame=frame, sql=sql)

        return self._add("figures", None, build)

    def chart(
        self,
        title: str,
        query: str,
        draw: Callable[[pl.DataFrame, Look], Any],
        *,
        note: str = "",
        width: Width = "full",
    ) -> Panel:
        """A panel that shows the Altair chart which `draw` makes of a query's rows."""
        choices = {"by": _SERIES} if "series" in query else {}

        def show(frame: pl.DataFrame) -> Content:
            return replace(
                charts.content(lambda: draw(frame, self.look)), choices=choices, chosen={"by": self.look.series}
            )

        return self._query_panel(title, query, show, note, "No priced requests match these filters.", width)

    def table(self, title: str, query: str, *, note: str = "", empty: str = _NOTHING, width: Width = "full") -> Panel:
        """A ranked table. A click on a row filters the page by the row's model, project, branch or session."""
        return self._query_panel(title, query, lambda frame: tables.ranking(frame, self.look), note, empty, width)

    def _query_panel(
        self, title: str, query: str, show: Callable[[pl.DataFrame], Content], note: str, empty: str, width: Width
    ) -> Panel:
        def build() -> Content:
            frame = self.history.sql(sql := self._expand(query))
            if frame.is_empty():
                return replace(message(empty), frame=frame, sql=sql)
            return replace(show(frame), frame=frame, sql=sql, note=note.replace("{period}", self.look.bucket))

        return self._add(title, title, build, width)

    def _expand(self, query: str, selection: Selection | None = None) -> str:
        bucket = self.look.bucket
        start = "day" if bucket == "day" else f"cast(date_trunc('{bucket}', day) as date)"
        derived = [f"{start} as period"] * ("period" in query) + [f"{self.look.series} as series"] * ("series" in query)
        return with_selection(dedent(query).strip(), selection or self.selection, derived)

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if changes.get("since") or changes.get("until"):
            settings["period"] = ""
        elif changes.get("period"):
            settings["since"] = settings["until"] = ""
        if (by := settings["by"] or "model") not in _SERIES:
            raise UsageError(f'Cannot split by "{by}". {suggestion(by, _SERIES)}')
        settings["by"] = by

        zone, filters = self.history.zone, {name: settings[name] for name in FILTERS}
        with self.history.database.frozen() as rows_key:
            if rows_key != self._rows_key:
                overview = self.history.sql(with_selection(query_file("reports/overview"), Selection(zone)))
                self._rows_key, self._whole = rows_key, overview.row(0, named=True)
        if not (settings["period"] or settings["since"] or settings["until"]):
            recent = Selection.parse(zone, range="30d", now=self._now)
            last_day = self._whole["last_day"]
            settings["period"] = "30d" if last_day and recent.since <= last_day <= recent.until else "all"
        selection = Selection.parse(zone, settings["since"], settings["until"], settings["period"], self._now, filters)
        self.history.check_filters(
            replace(selection, filters={name: changes[name] for name in selection.filters if name in changes})
        )
        first, last = selection.since or self._whole["first_day"], selection.until or self._whole["last_day"]
        colours = {name: colours_of(self._whole[f"{name}s"] or []) for name in _SERIES}
        span = (first, last) if first and last and first <= last else None
        self.selection, self.look = selection, Look(self.history.config.currency, span, by, colours)
        return settings

    def _follow_archive(self) -> None:
        with self.history.database.frozen() as rows_key:
            if rows_key != self._rows_key:
                self.set()

    def _filter_bar(self) -> Content:
        span = self.look.span
        summary = [date_span(*span) if span else "", self.selection.zone]
        if self.selection != Selection(self.selection.zone):
            summary.append(f"{money(self._whole['cost_usd'], self.look.currency)} in the whole history")
        if (currency := self.look.currency).code != "USD":
            summary.append(f"{currency.per_usd} {currency.code} per US dollar")
        summary_text = " · ".join(filter(None, summary))
        chosen = dict(self.selection.filters)
        options = {
            name: sorted(set(self._whole[f"{name}s"] or []), key=str.lower)
            for name in ("agent", "account", "model", "project")
        }
        options["branch"] = sorted(set(self._whole["branches"] or []), key=str.lower)
        values = {
            "page": self,
            "summary": summary_text,
            "ranges": _RANGES,
            "span": span,
            "chosen": chosen,
            "options": {name: known for name, known in options.items() if len(known) > 1 or name in chosen},
            "is_empty": not self._whole["has_rows"],
        }
        filters = "".join(f" · {name}: {value}" for name, value in chosen.items())
        demo = "This is the demo history, which is invented. " if self.history.scope.is_demo else ""
        markdown = f"# {markdown_text(self.title)}\n\n{demo}{markdown_text(summary_text + filters)}"
        return Content(lambda is_live: render("filter_bar", is_live=is_live, **values), markdown)
