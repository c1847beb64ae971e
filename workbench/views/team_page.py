"""The Team page."""

from dataclasses import replace
from typing import Any

from workbench.cost.selection import TEAM_FILTERS, Selection
from workbench.history import History
from workbench.sqltext import identifier, literal, rows_as_sql, typed_columns, with_steps
from workbench.views import tables
from workbench.views.filtered_page import FilteredPage
from workbench.views.forms import records
from workbench.views.panel import Content, Panel, message
from workbench.views.query_page import Tabs
from workbench.views.rendering import markdown_text, render
from workbench.why.budgets import client_of
from workbench.why.inputs import budgets_input

_NO_TEAM = (
    "This is one machine's history. Run `workbench push FOLDER` on each machine, and open them all with "
    "`workbench --team FOLDER`. A bucket works too."
)


class TeamPage(FilteredPage):
    """Beside `selected`, queries read `members`, the chosen rows of `machines`, and `clients`, which has the `client`
    of each `project`. On the demo history, the team is an invented one."""

    FILTERS = ("team", "user", "machine", "project", "agent")
    SETTINGS = ("period", "since", "until", "by", "tab", "more", *FILTERS)
    SERIES: tuple[str, ...] = ("team", "user", "project", "agent")
    COLUMNS = tables.Columns(keys=("machine", "user", "project", "team", "agent"), measures=("cost_usd", "people"))

    def __init__(self, history: History, title: str, **settings: Any) -> None:
        if history.scope.is_demo and not history.scope.team:
            from workbench.team.demo import demo_team

            history = History(*demo_team(history))
        if history.scope.team and not history.config.teams:
            self.SERIES = self.SERIES[1:]
            settings["by"] = settings.get("by") or "user"
        super().__init__(history, title, **settings)

    def budgets(self, title: str, *, tab: Tabs = None) -> Panel:
        """Those of config.toml, each in its own period, whatever the filters."""

        def build() -> Content:
            if not self.history.config.budgets:
                return message("config.toml has no [[budgets]]. Each has a limit_usd, and may name a team or a user.")
            rows = [
                {"budget": " · ".join(filter(None, map(row.get, ("team", "user", "project")))) or "Everyone"}
                | {"period": f"this {row['period']}", "status": row["status"]}
                | {name: self.look.text(f"{name}_usd", row[f"{name}_usd"]) for name in ("limit", "spent", "forecast")}
                for row in self.history.budgets(now=self._now)
            ]
            return replace(records(rows, self.history.zone, ""), sql=budgets_input(self.history.zone))

        return self.panel(title, build, "full", tab)

    def _is_blank(self) -> bool:
        return not self.history.scope.team

    def _expand(self, query: str, selection: Selection | None = None) -> str:
        chosen = (selection or self.selection).filters
        conditions = [f"{identifier(name)} = {literal(chosen[name])}" for name in TEAM_FILTERS if name in chosen]
        steps = {"members": f"select * from machines where {' and '.join(conditions) or 'true'}"}
        if "clients" in query:
            patterns, projects = self.history.config.client_patterns(), sorted(set(self._whole["projects"] or []))
            rows = [{"project": one, "path": None} for one in projects]
            rows = [row | {"client": client_of(row, patterns)} for row in rows]
            steps["clients"] = rows_as_sql(typed_columns("project client"), rows)
        return with_steps(super()._expand(query, selection), steps)

    def _filter_bar(self) -> Content:
        if self.history.scope.team:
            return super()._filter_bar()
        markdown = f"# {markdown_text(self.title)}\n\n{_NO_TEAM}"
        return Content(lambda _: render("no_team", page=self, pieces=_NO_TEAM.split("`")), markdown)
