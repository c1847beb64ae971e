"""A page whose panels are queries over the rows that its filter bar selects."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl

from workbench.errors import UsageError
from workbench.history import History
from workbench.views import charts, figures, tables
from workbench.views.figures import Figure
from workbench.views.page import Page
from workbench.views.panel import FIRST_DRAWING, HIDDEN, Content, Panel, Width, in_dashboard, is_viewing, message
from workbench.views.rendering import markdown_text, render
from workbench.views.theme import Look

Tabs = str | Sequence[str] | None
Result = TypeVar("Result")

_KEPT_RESULTS = 48
_QUICK_SECONDS, _VIEWERS_REST_SECONDS = 0.3, 60


def _rest_after(seconds: float) -> float:
    return 10 * (seconds - _QUICK_SECONDS) + _VIEWERS_REST_SECONDS * is_viewing()


class QueryPage(Page):
    """Queries read `selected`. Each kind of page says what that holds."""

    ROWS: str
    REMARK = ""
    READERS: tuple[str, ...] = ()  # Those that find its rows, unless all do.
    COLUMNS = tables.Columns()
    TYPED: Mapping[str, str] = {}  # The filters that are typed, each with its label.

    look: Look

    def __init__(self, history: History, title: str, **settings: object) -> None:
        self._rows_key, self._rests_until = "", time.monotonic() + _rest_after(0)
        self._tabs: dict[str, str] = {}
        self._results: dict[Hashable, Any] = {}
        if in_dashboard():
            FIRST_DRAWING.enter_context(history.database.frozen())
        try:
            super().__init__(history, title, settings)
        except UsageError as error:
            if not in_dashboard():
                raise
            # A mistyped link still opens the page, which says what was wrong.
            super().__init__(history, title, {})
            self.mistake = str(error)

    def sql(self, query: str) -> pl.DataFrame:
        """Run a query over `selected`."""
        return self._run(self._expand(query))

    @property
    def frame(self) -> pl.DataFrame:
        """The selected rows."""
        return self.sql("select * from selected")

    def filter_bar(self) -> Panel:
        return self._add("header", None, self._filter_bar)

    def figures(self, query: str, shown: Sequence[Figure]) -> Panel:
        """Headline figures, from a query of one row."""

        def build() -> Content:
            frame = self._run(sql := self._expand(query))
            cards = figures.headlines(shown, frame, self._before(query), self.look, self.REMARK)
            return replace(cards, frame=frame, sql=sql)

        return self._add("figures", None, lambda: HIDDEN if self._is_blank() else build())

    def tabs(self, labels: Mapping[str, str]) -> Panel:
        """A bar of tabs. In the dashboard, a panel that names a tab is built only while that is open."""
        self._tabs = dict(labels)

        def build() -> Content:
            values = {"tabs": labels, "chosen": self._open_tab()}
            return Content(lambda _: render("tabs", **values), is_hidden=not in_dashboard() or self._is_blank())

        return self._add("tabs", None, build)

    def chart(
        self,
        title: str,
        query: str,
        draw: Callable[[pl.DataFrame, Look], Any],
        *,
        note: str = "",
        empty: str | None = "",
        width: Width = "full",
        tab: Tabs = None,
    ) -> Panel:
        """A panel that shows the Altair chart which `draw` makes of a query's rows."""

        def show(frame: pl.DataFrame) -> Content:
            drawn = charts.content(lambda: draw(frame, self.look))
            return replace(drawn, choices=self._choices(query), chosen=self.settings)

        return self._query_panel(
            title, query, show, note, self._nothing_to_draw() if empty == "" else empty, width, tab
        )

    def table(
        self,
        title: str,
        query: str,
        *,
        details: str | None = None,
        note: str = "",
        empty: str | None = "",
        only_with: str | None = None,
        width: Width = "full",
        tab: Tabs = None,
    ) -> Panel:
        """A ranked table. A click on a row filters the page by what the row names.

        Args:
            details: A query for the rows that each `session` or `item` expands to, with the same names of columns.
            empty: What to say when there are no rows. With None, the panel is then left out.
            only_with: A setting without which the panel is left out.
        """

        def show(frame: pl.DataFrame) -> Content:
            return self.ranking(title, frame, self.sql(details) if details else None)

        return self._query_panel(title, query, show, note, empty, width, tab, only_with)

    def ranking(
        self, title: str, frame: pl.DataFrame, details: pl.DataFrame | None = None, roles: tables.Columns | None = None
    ) -> Content:
        """A frame's first rows, and more of them while the `more` setting names this title."""
        is_long = self.settings["more"] == title
        toggle = {"more": "" if is_long else title}
        return tables.ranking(frame, self.look, roles or self.COLUMNS, details, is_long=is_long, toggle=toggle)

    def kept(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Worked out once, until the page finds that what it rests on has changed."""
        result: Result = self._results.pop(key) if key in self._results else compute()
        self._results[key] = result
        if len(self._results) > _KEPT_RESULTS:
            del self._results[next(iter(self._results))]
        return result

    def _query_panel(
        self,
        title: str,
        query: str,
        show: Callable[[pl.DataFrame], Content],
        note: str,
        empty: str | None,
        width: Width,
        tab: Tabs,
        only_with: str | None = None,
    ) -> Panel:
        def build() -> Content:
            is_wanted = not only_with or self.settings[only_with]
            return self._query_content(query, show, note, empty) if is_wanted else HIDDEN

        return self.panel(title, build, width, tab)

    def _query_content(
        self, query: str, show: Callable[[pl.DataFrame], Content], note: str, empty: str | None
    ) -> Content:
        frame = self._run(sql := self._expand(query))
        if frame.is_empty():
            said = HIDDEN if empty is None else message(empty or f"No {self.ROWS} match these filters.")
            return replace(said, frame=frame, sql=sql)
        content = show(frame)
        return replace(content, frame=frame, sql=sql, note=note.replace("{period}", self.look.bucket) or content.note)

    def panel(self, title: str, build: Callable[[], Content], width: Width, tab: Tabs) -> Panel:
        """A panel that shows whatever `build` returns."""

        def is_shown() -> bool:
            is_open = not (tab and in_dashboard()) or self._open_tab() in ([tab] if isinstance(tab, str) else tab or ())
            return is_open and not self._is_blank()

        # Panels that stand side by side on a tab come one after another in a report.
        width = width if in_dashboard() or width == "half" else "full"
        return self._add(title, title, lambda: build() if is_shown() else HIDDEN, width)

    def _open_tab(self) -> str | None:
        return self.settings["tab"] if self.settings["tab"] in self._tabs else next(iter(self._tabs), None)

    def _follow_archive(self) -> None:
        """A redraw earns a rest, so that many open pages cannot take the whole machine."""
        if (started := time.monotonic()) >= self._rests_until and self._key_of_rows() != self._rows_key:
            self.set()
            self._rests_until = time.monotonic() + _rest_after(time.monotonic() - started)

    def _heading(self, summary: str, chosen: Mapping[str, str]) -> str:
        """The filter bar as Markdown."""
        said = [summary, *(f"{name}: {value}" for name, value in chosen.items())]
        said += [f"Cannot read {path}: {cause}" for path, cause in self._failures_shown().items()]
        demo = "This is the demo history, which is invented. " if self.history.scope.is_demo else ""
        return f"# {markdown_text(self.title)}\n\n{demo}{markdown_text(' · '.join(said))}"

    def _places(self) -> dict[str, list[str]] | None:
        """Where an empty page has looked, by reader."""
        places: dict[str, list[str]] = {}
        for root in self.history.scope.roots:
            if root.reader in self.READERS or not self.READERS:
                places.setdefault(root.reader, []).append(root.path)
        return places if self._shows_folders() else None

    def _failures_shown(self) -> dict[str, str]:
        failures = self._failures()
        return {"a store": "the dashboard's owner can see why."} if failures and not self._shows_folders() else failures

    def _shows_folders(self) -> bool:
        """Where the owner keeps things is not for viewers, or for a report without text."""
        return self.history.scope.shows_text and not is_viewing()

    def _run(self, sql: str) -> pl.DataFrame:
        return self.history.sql(sql)

    def _before(self, query: str) -> pl.DataFrame | None:
        """The same figures for the period before."""
        return None

    def _choices(self, query: str) -> dict[str, dict[str, str]]:
        return {}

    def _nothing_to_draw(self) -> str:
        return ""

    def _failures(self) -> dict[str, str]:
        """The stores that the page needs and cannot read, each with the cause."""
        return {}

    def _is_blank(self) -> bool:
        """Whether the filter bar's message is all that there is to show."""
        raise NotImplementedError

    def _key_of_rows(self) -> str:
        """Changes when the rows that the page selects from may have."""
        raise NotImplementedError

    def _expand(self, query: str) -> str:
        raise NotImplementedError

    def _filter_bar(self) -> Content:
        raise NotImplementedError
