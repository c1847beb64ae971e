"""The Why page."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from textwrap import dedent
from typing import Any

import polars as pl

from workbench.cost.selection import SESSION_FILTERS, Selection
from workbench.formatting import money
from workbench.history import History
from workbench.sqltext import filled, literal, query_file, with_steps
from workbench.views import charts, tables
from workbench.views.filtered_page import FilteredPage
from workbench.views.links import reader_link
from workbench.views.panel import HIDDEN, Content, Panel, Width, in_dashboard, message
from workbench.views.query_page import Tabs
from workbench.views.rendering import markdown_text, render
from workbench.views.theme import Look
from workbench.why import wording
from workbench.why.asking import Row, selecting
from workbench.why.change import Change, beside, period_of
from workbench.why.findings import SMALL_MODELS
from workbench.why.inputs import input_of
from workbench.why.what_if import WhatIf
from workbench.why.why import Why

_PLANS = ("20", "100", "200")


class WhyPage(FilteredPage):
    """Beside `selected`, queries read the chosen rows of `cost_attribution` as `attribution`, of `context_items` as
    `items`, of `cache_misses` as `misses` and of `timeline` as `messages_chosen`. `rollups` sums the first two.

    `page.why` has the analyses of the same selection.
    """

    SETTINGS = ("period", "since", "until", "by", "tab", "more", "before", "to", "cache", "plan", *SESSION_FILTERS)
    FILTERS = SESSION_FILTERS
    SERIES = ("project", "agent")
    COLUMNS = tables.Columns(("session", "project"), ("cost_usd", "wasted_usd", "spent_usd"))

    why: Why

    def __init__(self, history: History, title: str, **settings: Any) -> None:
        self._quick_forms: dict[str, str] = {}  # Of the queries that read `rollups`.
        self._results_of: object = None
        self._rollups = f"rollups_{id(self)}"
        super().__init__(history, title, **settings)

    def summary(self) -> Panel:
        """A few sentences to forward."""

        def build() -> Content:
            currency, findings = self.look.currency, self.kept("findings", self.why.findings)
            said = wording.summary(
                self.why.total(), self.change(), self.kept("kinds", self.why.attribution), findings, currency
            )
            markdown = "\n\n".join(map(markdown_text, said))
            return Content(lambda _: render("sentences", lead=said, lines=[]), markdown, summary=" ".join(said))

        return self._add("summary", None, lambda: HIDDEN if self._is_blank() else build())

    def change(self) -> Change:
        return self.kept(
            ("change", self.settings["before"]), partial(self.why.change, self.settings["before"], self._now)
        )

    def titled(self, rows: list[Row]) -> list[Row]:
        """Rows that have a `session`, with its title in front. A team has no titles unless it pushes text."""
        titles = dict(
            self.history.sql(
                "select session_id, title from sessions where session_id in "
                f"{literal([row['session'] for row in rows] or [''])}"
            ).rows()
        )
        return [
            {"title": titles.get(row["session"]) or ", in ".join(filter(None, ["Untitled", row.get("project")]))}
            | {name: row[name] for name in row if name != "project"}
            for row in rows
        ]

    def result(
        self, title: str, compute: Callable[[], list[Row]], draw: Callable[[pl.DataFrame, Look], Any] | None = None, *,
        source: str | None = None, hidden: Sequence[str] = (), note: str = "", empty: str = "",
        offers_before: bool = False, width: Width = "full", tab: Tabs = None,
    ) -> Panel:  # fmt: skip
        """A table or a chart of the rows that a function returns, with a choice of the `before` setting if wanted.

        `source` names the analysis whose query the function starts from, which the panel then offers.
        """

        def build() -> Content:
            choices = {"before": self._earlier_periods()} if offers_before else {}
            return replace(show(), choices=choices, chosen=self.settings, sql=source and self._input(source))

        def show() -> Content:
            if not (rows := self.kept((title, self.settings["before"]), compute)):
                return message(empty or "There is nothing to show.")
            frame = pl.DataFrame(rows, infer_schema_length=None)
            return replace(
                charts.content(lambda: draw(frame, self.look)) if draw else self.ranking(title, frame.drop(hidden)),
                frame=frame,
                note=note,
            )

        return self.panel(title, build, width, tab)

    def findings(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            if not (found := self.kept("findings", self.why.findings)):
                return replace(message("Nothing was found that would save a cent."), sql=self._input("findings"))
            amount, is_linked = partial(money, currency=self.look.currency), in_dashboard() and self.look.shows_text
            saving = partial(wording.of_saving, currency=self.look.currency)
            lines = [f"**{one.title}: {saving(one)}.** {markdown_text(one.change)}" for one in found]
            values = {"found": found, "amount": amount, "saving": saving}
            return Content(
                lambda is_live: render("findings", link=is_live and is_linked and reader_link, **values),
                "\n\n".join(lines),
                frame=pl.DataFrame([one._asdict() for one in found]).drop("evidence"),
                note="The most that each could save. They overlap, so they do not add up.",
                sql=self._input("findings"),
            )

        return self.panel(title, build, "full", tab)

    def trends(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            lines = [wording.of_trend(one, self.look.currency) for one in self.kept("trends", self.why.trends)]
            note = "Each range is a 95% interval, from resampling sessions."
            markdown, sql = "\n\n".join(map(markdown_text, lines)), self._input("trends")
            return Content(lambda _: render("sentences", lead=[], lines=lines), markdown, sql=sql, note=note)

        return self.panel(title, build, "full", tab)

    def what_if(self, title: str, setting: str, *, width: Width = "half", tab: Tabs = None) -> Panel:
        """The answer for the page's `to`, `cache` or `plan` setting, with its assumptions."""

        def build() -> Content:
            models = [*SMALL_MODELS.values(), *sorted(self._whole["models"] or [])]
            choices = {"to": {one: one for one in models}, "cache": {"1h": "An hour", "5m": "Five minutes"}}
            choices["plan"] = {one: f"${one}" for one in _PLANS}
            ask: Callable[[str], WhatIf] = {"to": self.why.on_model, "cache": self.why.with_cache}.get(
                setting, self.why.on_subscription
            )
            chosen = self.settings[setting] or next(iter(choices[setting]))
            answer = self.kept((setting, chosen), lambda: ask(chosen))
            said, frame = wording.of_what_if(answer, self.look.currency), pl.DataFrame(answer.rows)
            table = self.ranking(title, frame) if answer.rows else HIDDEN
            return Content(
                lambda is_live: render("sentences", lead=[said], lines=answer.assumptions) + table.html(is_live),
                "\n\n".join([*map(markdown_text, [said, *answer.assumptions]), table.markdown]),
                frame=frame, sql=self._input(setting), choices={setting: {chosen: chosen} | choices[setting]},
                chosen={setting: chosen},
            )  # fmt: skip

        return self.panel(title, build, width, tab)

    def _earlier_periods(self) -> dict[str, str]:
        """The history's months that begin before the selection does, the latest first."""
        periods, first = {"": "Against the period before"}, self._whole["first_day"]
        day = self.selection.since or (self._whole["last_day"] or date.min).replace(day=1)
        while first and day > first:
            day = (day - timedelta(days=1)).replace(day=1)
            periods[f"{day:%Y-%m}"] = f"Against {day:%B %Y}"
        chosen = self.settings["before"]
        return periods | {chosen: periods.get(chosen, f"Against {chosen}")}

    def _input(self, name: str) -> str:
        return input_of(name, self.selection, self.change)

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if changes.get("period") and "before" not in changes:
            settings["before"] = ""
        before = settings["before"] and period_of(settings["before"], Selection(self.history.zone), self._now)
        settings = super()._apply(settings, changes)
        if before and not (self.selection.since or self.selection.until):
            # The whole history cannot be set against a part of it, so the period that follows is.
            dates = {"since": str((after := beside(before, 1)).since), "until": str(after.until)}
            settings = super()._apply(settings | dates, dates)
        self.why = Why(self.history.database, self.history.price_book, self.history.config, self.selection)
        if (of := (self.selection, self._rows_key)) != self._results_of:
            self._results, self._quick_forms, self._results_of = {}, {}, of
        return settings

    def _expand(self, query: str, selection: Selection | None = None) -> str:
        query = super()._expand(filled(dedent(query), bucket=self.look.bucket), selection)
        whole, quick = (
            selecting(with_steps(query, {"rollups": rollups}), selection or self.selection)
            for rollups in (query_file("why/rollup").strip(), f"from {self._rollups}")
        )
        if whole != quick and in_dashboard() and not self.history.scope.engine:
            self._quick_forms[whole] = quick
        return whole

    def _run(self, sql: str) -> pl.DataFrame:
        """Nine tables read `rollups`. Each offers SQL that works them out, but that is done once for them all."""
        if sql not in self._quick_forms:
            return super()._run(sql)
        self.kept("rollups", self._store_rollups)
        return super()._run(self._quick_forms[sql])

    def _store_rollups(self) -> None:
        self.history.database.prepare(query := selecting(query_file("why/rollup"), self.selection))
        self.history.database.connection.execute(f"create or replace temp table {self._rollups} as {query}")
