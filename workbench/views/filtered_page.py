"""A page whose panels are queries over the requests that its filter bar selects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from textwrap import dedent
from typing import Any

import polars as pl

from workbench.cost.report import with_selection
from workbench.cost.selection import FILTERS, FILTERS_OF, Selection
from workbench.errors import UsageError, suggestion
from workbench.formatting import date_span, money
from workbench.history import History
from workbench.readers.shapes import moment
from workbench.sqltext import query_file
from workbench.views import charts, figures, tables
from workbench.views.figures import Figure
from workbench.views.page import Page
from workbench.views.panel import HIDDEN, Content, Panel, Width, in_dashboard, message
from workbench.views.rendering import markdown_text, render
from workbench.views.theme import Look, colours_of

_RANGES = {"today": "Today", "7d": "7 days", "30d": "30 days", "90d": "90 days", "all": "All"}


class FilteredPage(Page):
    """Queries read `selected`, the chosen rows of `spend`, and `previous`, those of the period before.

    Both also have `day`, `session` (the root session), `period` (the first day of a bar of the chart) and
    `series` (the column named by the `by` setting). `unlogged` has the chosen rows of `message_tokens`, and
    `tiers` has those of both tables. `{now}` stands for the present, in seconds since 1970.
    """

    SETTINGS: tuple[str, ...] = ("period", "since", "until", "by", "tab", "more", *FILTERS)
    TABLE = "spend"
    OVERVIEW = "reports/overview"
    SERIES: tuple[str, ...] = ("model", "agent", "project")
    ROWS = "requests"
    REMARK = "Actual, logged usage at the API list price on each request's date"

    selection: Selection
    look: Look

    def __init__(self, history: History, title: str, *, now: datetime | str | None = None, **settings: object) -> None:
        self._now, self._rows_key = moment(now) if isinstance(now, str) else now, ""
        if now and not self._now:
            raise UsageError(f'"{now}" is not a time. Write it as 2026-06-10T12:00Z.')
        self._tabs: dict[str, str] = {}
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
        """The selected rows."""
        return self.sql("select * from selected")

    def filter_bar(self) -> Panel:
        return self._add("header", None, self._filter_bar)

    def figures(self, query: str, shown: Sequence[Figure]) -> Panel:
        """Headline figures, from a query of one row over `selected`, each against the period before."""

        def build() -> Content:
            if self._failures() and not self._whole["has_rows"]:
                return HIDDEN
            sql, previous = self._expand(query), self.selection.previous()
            frame = self.history.sql(sql)
            before = self.history.sql(self._expand(query, previous)) if previous else None
            return replace(figures.headlines(shown, frame, before, self.look, self.REMARK), frame=frame, sql=sql)

        return self._add("figures", None, build)

    def tabs(self, labels: Mapping[str, str]) -> Panel:
        """A bar of tabs. In the dashboard, a panel that names a tab is built only while that is open."""
        self._tabs = dict(labels)

        def build() -> Content:
            values = {"tabs": labels, "chosen": self._open_tab()}
            return Content(lambda _: render("tabs", **values), is_hidden=not in_dashboard())

        return self._add("tabs", None, build)

    def chart(
        self,
        title: str,
        query: str,
        draw: Callable[[pl.DataFrame, Look], Any],
        *,
        note: str = "",
        width: Width = "full",
        tab: str | None = None,
    ) -> Panel:
        """A panel that shows the Altair chart which `draw` makes of a query's rows."""
        choices = {"by": {name: name.capitalize() for name in self.SERIES}} if "series" in query else {}

        def show(frame: pl.DataFrame) -> Content:
            drawn = charts.content(lambda: draw(frame, self.look))
            return replace(drawn, choices=choices, chosen={"by": self.look.series})

        empty = f"No {'priced ' * (self.TABLE == 'spend')}{self.ROWS} match these filters."
        return self._query_panel(title, query, show, note, empty, width, tab)

    def table(
        self,
        title: str,
        query: str,
        *,
        details: str | None = None,
        note: str = "",
        empty: str | None = "",
        width: Width = "full",
        tab: str | None = None,
    ) -> Panel:
        """A ranked table. A click on a row filters the page by the row's model, project, branch or session.

        Args:
            details: A query for the rows that each `session` expands to. Its other columns are matched by name.
            empty: What to say when there are no rows. With None, the panel is then left out.
        """

        def show(frame: pl.DataFrame) -> Content:
            is_long = self.settings["more"] == title
            toggle = {"more": "" if is_long else title}
            return tables.ranking(
                frame, self.look, self.sql(details) if details else None, is_long=is_long, toggle=toggle
            )

        empty = f"No {self.ROWS} match these filters." if empty == "" else empty
        return self._query_panel(title, query, show, note, empty, width, tab)

    def _query_panel(
        self,
        title: str,
        query: str,
        show: Callable[[pl.DataFrame], Content],
        note: str,
        empty: str | None,
        width: Width,
        tab: str | None,
    ) -> Panel:
        def build() -> Content:
            if (tab and in_dashboard() and tab != self._open_tab()) or (
                self._failures() and not self._whole["has_rows"]
            ):
                return HIDDEN
            frame = self.history.sql(sql := self._expand(query))
            if frame.is_empty():
                return replace(HIDDEN if empty is None else message(empty), frame=frame, sql=sql)
            return replace(show(frame), frame=frame, sql=sql, note=note.replace("{period}", self.look.bucket))

        return self._add(title, title, build, width)

    def _open_tab(self) -> str | None:
        return self.settings["tab"] if self.settings["tab"] in self._tabs else next(iter(self._tabs), None)

    def _expand(self, query: str, selection: Selection | None = None) -> str:
        bucket = self.look.bucket
        start = "day" if bucket == "day" else f"cast(date_trunc('{bucket}', day) as date)"
        derived = [f"{start} as period"] * ("period" in query) + [f"{self.look.series} as series"] * ("series" in query)
        query = query.replace("{now}", str(int((self._now or datetime.now(UTC)).timestamp())))
        return with_selection(dedent(query).strip(), selection or self.selection, derived)

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if changes.get("since") or changes.get("until"):
            settings["period"] = ""
        elif changes.get("period"):
            settings["since"] = settings["until"] = ""
        if (by := settings["by"] or self.SERIES[0]) not in self.SERIES:
            raise UsageError(f'Cannot split by "{by}". {suggestion(by, self.SERIES)}')
        settings["by"] = by

        zone, filters = self.history.zone, {name: settings[name] for name in FILTERS_OF[self.TABLE]}
        if (rows_key := self._key_of_rows()) != self._rows_key:
            overview = self.history.sql(with_selection(query_file(self.OVERVIEW), Selection(zone, table=self.TABLE)))
            self._rows_key, self._whole = rows_key, overview.row(0, named=True)
        if not (settings["period"] or settings["since"] or settings["until"]):
            recent = Selection.parse(zone, range="30d", now=self._now)
            last_day = self._whole["last_main_day"]
            settings["period"] = "30d" if last_day and recent.since <= last_day <= recent.until else "all"
        selection = Selection.parse(
            zone, settings["since"], settings["until"], settings["period"], self._now, filters, self.TABLE
        )
        self.history.check_filters(
            replace(selection, filters={name: changes[name] for name in selection.filters if name in changes})
        )
        first, last = selection.since or self._whole["first_day"], selection.until or self._whole["last_day"]
        colours = {name: colours_of(self._whole[f"{name}s"] or []) for name in self.SERIES}
        span = (first, last) if first and last and first <= last else None
        self.selection, self.look = selection, Look(self.history.config.currency, span, by, colours)
        return settings

    def _key_of_rows(self) -> str:
        """Changes when the rows that the page selects from may have."""
        with self.history.database.frozen() as key:
            return key

    def _follow_archive(self) -> None:
        if self._key_of_rows() != self._rows_key:
            self.set()

    def _failures(self) -> dict[str, str]:
        """The stores that the page needs and cannot read, each with the cause."""
        return {}

    def _places(self) -> dict[str, list[str]]:
        """Where an empty page has looked, by reader."""
        places: dict[str, list[str]] = {}
        for root in self.history.scope.roots:
            places.setdefault(root.reader, []).append(root.path)
        return places

    def _filter_bar(self) -> Content:
        span = self.look.span
        summary = [date_span(*span) if span else "", self.selection.zone]
        if self.selection != Selection(self.selection.zone, table=self.TABLE):
            summary.append(f"{money(self._whole['total_usd'], self.look.currency)} in the whole history")
        if (currency := self.look.currency).code != "USD":
            summary.append(f"{currency.per_usd} {currency.code} per US dollar")
        summary_text = " · ".join(filter(None, summary))
        chosen = dict(self.selection.filters)
        options = {
            name: sorted(set(self._whole[plural] or []), key=str.lower)
            for name in FILTERS_OF[self.TABLE]
            if (plural := "branches" if name == "branch" else f"{name}s") in self._whole
        }
        values = {
            "page": self,
            "summary": summary_text,
            "ranges": _RANGES,
            "span": span,
            "chosen": chosen,
            "options": {name: known for name, known in options.items() if len(known) > 1 or name in chosen},
            "places": self._places(),
            "failures": self._failures(),
            "is_empty": not self._whole["has_rows"],
        }
        filters = "".join(f" · {name}: {value}" for name, value in chosen.items())
        demo = "This is the demo history, which is invented. " if self.history.scope.is_demo else ""
        filters += "".join(f" · Cannot read {path}: {cause}" for path, cause in self._failures().items())
        markdown = f"# {markdown_text(self.title)}\n\n{demo}{markdown_text(summary_text + filters)}"
        return Content(lambda is_live: render("filter_bar", is_live=is_live, **values), markdown)
