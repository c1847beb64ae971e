"""The Explore page: an SQL box, and the panels that show its result."""

from dataclasses import replace
from textwrap import dedent

import polars as pl

from workbench.errors import UsageError, WorkbenchError
from workbench.formatting import counted
from workbench.history import History
from workbench.tables.guard import GuardedResult
from workbench.views import charts, tables
from workbench.views.page import Page
from workbench.views.paging import Paging
from workbench.views.panel import Content, Panel, in_dashboard, message
from workbench.views.rendering import markdown_table, markdown_text, render

_PAGE_SIZE = 25


class Explorer(Page):
    """Whatever is typed into the box runs through `History.guarded_sql`."""

    SETTINGS = ("query", "page", "x", "y")

    def __init__(self, history: History, title: str, query: str, **settings: object) -> None:
        self._result: GuardedResult | None = None
        self._failure = ""
        super().__init__(history, title, {"query": dedent(query).strip(), **settings})
        if self._failure and not in_dashboard():
            raise UsageError(self._failure)

    @property
    def frame(self) -> pl.DataFrame:
        """The result of the query in the box."""
        return self._result.frame if self._result else pl.DataFrame()

    def header(self) -> Panel:
        summary = "One SELECT at a time, in DuckDB's SQL. Secrets in text are masked."
        content = Content(lambda _: render("header", page=self, summary=summary), f"# {markdown_text(self.title)}")
        return self._add("header", None, lambda: content)

    def sql_box(self) -> Panel:
        def build() -> Content:
            query, failure = self.settings["query"], self._failure
            markdown = "\n".join(f"    {line}" for line in query.splitlines())
            return Content(lambda is_live: render("sql_box", query=query, failure=failure, is_live=is_live), markdown)

        return self._add("box", "Query", build, "wide")

    def schema(self) -> Panel:
        described = self.history.tables()
        markdown = markdown_table(["Table", "One row is"], [table[:2] for table in described], [False, False])
        content = Content(lambda is_live: render("schema", tables=described, is_live=is_live), markdown)
        return self._add("schema", "Tables", lambda: content, "narrow")

    def result(self) -> Panel:
        def build() -> Content:
            if self._result is None:
                return message("Run a query to see its rows.")
            frame, page = self.frame, self.settings["page"]
            note = counted(frame.height, "row")
            if self._result.is_truncated:
                note = f"Only the first {note}. `workbench sql --csv` has no limit."
            content = tables.grid(frame, Paging("", page, _PAGE_SIZE))
            return replace(content, frame=frame, note=note)

        return self._add("result", "Result", build)

    def chart(self) -> Panel:
        def build() -> Content:
            frame = self.frame
            numbers = [name for name in frame.columns if frame[name].dtype.is_numeric()]
            if not numbers or frame.width < 2 or frame.is_empty():
                return message("A chart needs rows with a label or a date, and a number.")
            x, y = self._axes(frame, numbers)
            chart, is_cut = charts.quick_chart(frame, x, y)
            choices = {"x": {name: name for name in frame.columns}, "y": {name: name for name in numbers}}
            note = f"Sum of {y} by {x}{', cut to the bars that fit' if is_cut else ''}"
            return replace(charts.content(lambda: chart), choices=choices, note=note, chosen={"x": x, "y": y})

        return self._add("chart", "Quick chart", build)

    def _axes(self, frame: pl.DataFrame, numbers: list[str]) -> tuple[str, str]:
        labels = [name for name in frame.columns if name not in numbers] or frame.columns
        costs = [name for name in numbers if name.endswith("cost_usd")]
        x, y = self.settings["x"], self.settings["y"]
        return x if x in frame.columns else labels[0], y if y in numbers else (costs or numbers[::-1])[0]

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if "query" not in changes:
            return settings
        self._result, self._failure = None, ""
        try:
            self._result = self.history.guarded_sql(settings["query"]) if settings["query"].strip() else None
        except WorkbenchError as error:
            self._failure = str(error)
        return settings | {"page": changes.get("page", "")}
