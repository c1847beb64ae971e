"""A page over a period of requests."""

from dataclasses import replace
from datetime import UTC, datetime
from textwrap import dedent

import polars as pl

from workbench.cost.report import with_selection
from workbench.cost.selection import FILTERS, FILTERS_OF, Selection
from workbench.errors import UsageError, suggestion
from workbench.formatting import date_span, money
from workbench.history import History
from workbench.readers.shapes import moment
from workbench.sqltext import filled, query_file
from workbench.views import tables
from workbench.views.panel import Content, in_dashboard
from workbench.views.query_page import QueryPage
from workbench.views.rendering import render
from workbench.views.theme import Look, colours_of

_RANGES = {"today": "Today", "7d": "7 days", "30d": "30 days", "90d": "90 days", "all": "All"}


class FilteredPage(QueryPage):
    """Queries read `selected`, the chosen rows of `spend`, and `previous`, those of the period before.

    Both also have `day`, `session` (the root session), `period` (the first day of a bar of the chart) and
    `series` (the column named by the `by` setting). `unlogged` has the chosen rows of `message_tokens`, and
    `tiers` has those of both tables. `{now}` stands for the present, in seconds since 1970.
    """

    SETTINGS: tuple[str, ...] = ("period", "since", "until", "by", "tab", "more", *FILTERS)
    TABLE = "spend"
    FILTERS: tuple[str, ...] = ()  # Unless it has all those of its table.
    OVERVIEW = "reports/overview"
    SERIES: tuple[str, ...] = ("model", "agent", "project")
    ROWS = "requests"
    DEFAULT_PERIOD = "30d"
    REMARK = "Actual, logged usage at the API list price on each request's date"
    COLUMNS = tables.Columns(
        keys=("session", "branch", "project", "model", "agent", "account", "tool"),
        measures=("cost_usd", "saved_tokens"),
    )

    selection: Selection

    def __init__(self, history: History, title: str, *, now: datetime | str | None = None, **settings: object) -> None:
        self._now = moment(now) if isinstance(now, str) else now
        if now and not self._now:
            raise UsageError(f'"{now}" is not a time. Write it as 2026-06-10T12:00Z.')
        self._has_people = bool(history.scope.team) and "user" in FILTERS_OF[self.TABLE]
        self.SERIES = tuple(dict.fromkeys([*self.SERIES, *("user", "team") * self._has_people]))
        super().__init__(history, title, **settings)

    def _before(self, query: str) -> pl.DataFrame | None:
        previous = self.selection.previous()
        return self._run(self._expand(query, previous)) if previous else None

    def _choices(self, query: str) -> dict[str, dict[str, str]]:
        return {"by": {name: name.capitalize() for name in self.SERIES}} if "series" in query else {}

    def _nothing_to_draw(self) -> str:
        return f"No {'priced ' * (self.TABLE == 'spend')}{self.ROWS} match these filters."

    def _is_blank(self) -> bool:
        return not self._whole["has_rows"] and (in_dashboard() or bool(self._failures()))

    def _expand(self, query: str, selection: Selection | None = None) -> str:
        bucket = self.look.bucket
        start = "day" if bucket == "day" else f"cast(date_trunc('{bucket}', day) as date)"
        derived = [f"{start} as period"] * ("period" in query) + [f"{self.look.series} as series"] * ("series" in query)
        query = filled(query, now=int((self._now or datetime.now(UTC)).timestamp()))
        return self._with_rows(dedent(query).strip(), selection or self.selection, derived)

    def _with_rows(self, query: str, selection: Selection, derived: list[str]) -> str:
        return with_selection(query, selection, derived)

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if changes.get("since") or changes.get("until"):
            settings["period"] = ""
        elif changes.get("period"):
            settings["since"] = settings["until"] = ""
        if (by := settings["by"] or self.SERIES[0]) not in self.SERIES:
            raise UsageError(f'Cannot split by "{by}". {suggestion(by, self.SERIES)}')
        settings["by"] = by

        zone, filters = self.history.zone, {name: settings[name] for name in self.FILTERS or FILTERS_OF[self.TABLE]}
        if (rows_key := self._key_of_rows()) != self._rows_key:
            overview = self.history.sql(with_selection(query_file(self.OVERVIEW), Selection(zone, table=self.TABLE)))
            self._rows_key, self._whole = rows_key, overview.row(0, named=True)
            self._whole |= self.history.sql(query_file("team/names")).row(0, named=True) if self._has_people else {}
        if not (settings["period"] or settings["since"] or settings["until"]):
            recent = Selection.parse(zone, range="30d", now=self._now)
            last_day = self._whole["last_main_day"]
            settings["period"] = self.DEFAULT_PERIOD if last_day and recent.since <= last_day <= recent.until else "all"
        selection = Selection.parse(
            zone, settings["since"], settings["until"], settings["period"], self._now, filters, self.TABLE
        )
        self.history.check_filters(
            replace(selection, filters={name: changes[name] for name in selection.filters if name in changes})
        )
        first, last = selection.since or self._whole["first_day"], selection.until or self._whole["last_day"]
        colours = {name: colours_of(self._whole.get(f"{name}s") or []) for name in self.SERIES}
        span = (first, last) if first and last and first <= last else None
        self.selection = selection
        self.look = Look(self.history.config.currency, span, by, colours, self.history.scope.shows_text)
        return settings

    def _key_of_rows(self) -> str:
        """Changes when the rows that the page selects from may have."""
        with self.history.database.frozen() as key:
            return key

    def _filter_bar(self) -> Content:
        span = self.look.span
        summary = [date_span(*span) if span else "", self.selection.zone]
        if self.selection != Selection(self.selection.zone, table=self.TABLE) and self.TABLE != "timeline":
            summary.append(f"{money(self._whole['total_usd'], self.look.currency)} in the whole history")
        if (currency := self.look.currency).code != "USD":
            summary.append(f"{currency.per_usd} {currency.code} per US dollar")
        summary_text = " · ".join(filter(None, summary))
        chosen = dict(self.selection.filters)
        options = {
            name: sorted(set(self._whole[plural] or []), key=str.lower)
            for name in self.FILTERS or FILTERS_OF[self.TABLE]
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
            "failures": self._failures_shown(),
            "is_empty": not self._whole["has_rows"],
        }
        markdown = self._heading(summary_text, chosen)
        return Content(
            lambda is_live: render("filter_bar", is_live=is_live, **values),
            markdown,
            summary=" · ".join([*filter(None, summary[:2]), *chosen.values()]),
        )
