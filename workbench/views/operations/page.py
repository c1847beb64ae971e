"""The page itself: the checklist, settings, logs and diagnostics."""

import platform
import shutil
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import entry_points, version
from textwrap import dedent
from typing import Any

from workbench import __version__
from workbench.access.links import Links
from workbench.access.login import Login
from workbench.automation.log import LEVELS, SOURCES
from workbench.automation.operations import Operations
from workbench.caches import fingerprint, stamp_of
from workbench.config import load_config
from workbench.discovery import registry
from workbench.errors import RefusedError, UsageError, suggestion
from workbench.extensions import extensions
from workbench.files import workbench_home
from workbench.formatting import counted
from workbench.history import History
from workbench.settings import change_settings
from workbench.sqltext import query_file
from workbench.views.buttons import Button
from workbench.views.forms import Field, Form, Link, Row, Values, records, with_forms
from workbench.views.panel import Content, Panel, Width, is_viewing
from workbench.views.query_page import QueryPage, Tabs
from workbench.views.rendering import render

_CHOICES = {
    "level": {"": "All levels", "warning": "Warnings and errors", "error": "Errors"},
    "source": {"": "All sources"} | {name: name.capitalize() for name in SOURCES},
}
_LAB = "http://127.0.0.1:8888/lab"


class OperationsPage(QueryPage):
    SETTINGS = ("tab", "level", "source", "search")

    def __init__(self, history: History, title: str, **settings: object) -> None:
        if is_viewing():
            raise RefusedError("Only the dashboard's owner may see this.")
        self.operations, self.login, self.links = Operations(history), Login(workbench_home()), Links(workbench_home())
        super().__init__(history, title, **settings)

    @property
    def poll_seconds(self) -> float:
        return 1

    def listing(
        self, title: str, rows: Callable[[], list[Row]], empty: str, tab: Tabs, *, width: Width = "full",
        buttons: Callable[[Row], list[Button] | list[Link] | list[Button | Link]] = lambda _: list[Button](),
    ) -> Panel:  # fmt: skip
        return self.panel(title, lambda: records(rows(), self.history.zone, empty, buttons), width, tab)

    def checklist(self, title: str, *, tab: Tabs = None) -> Panel:
        def rows() -> list[Row]:
            schedules, destinations = self.operations.schedules.listed(), self.operations.deliveries.destinations()
            unpriced = self._run("select distinct model from spend where unpriced_requests > 0 order by 1")["model"]
            models = ", ".join(one or "no model logged" for one in unpriced)
            config = "each machine's config.toml" if self.history.scope.team else "config.toml"
            pricing = f"Add [[prices]] to {config} for {models}."
            delivering = "Add a folder, e-mail, Slack or a webhook under Deliveries."
            shared = self.login.has_password() and self.login.described()
            return [
                *(self._team_steps() if self.history.scope.team else self._reading_steps()),
                _step("Price every model", not models and "All have a price.", pricing, "to do"),
                _step("Schedule a report", ", ".join(one["name"] for one in schedules), "Add one under Schedules."),
                _step("Have it delivered", ", ".join(one["name"] for one in destinations), delivering),
                _step("Share the dashboard", shared, "Set a password under Sharing, and make a link for each viewer."),
            ]

        return self.listing(title, rows, "", tab)

    def editor(self, title: str, *, tab: Tabs = None) -> Panel:
        row = {
            "editor": "JupyterLab",
            "how": f"Run “workbench lab”. A notebook in {workbench_home() / 'pages'} becomes a page.",
        }
        return self.listing(title, lambda: [row], "", tab, buttons=lambda _: [Link("Open JupyterLab", _LAB)])

    def config(self, title: str, *, tab: Tabs = None) -> Panel:
        """The plain settings of config.toml. Accounts, prices, budgets and clients are edited in the file."""

        def build() -> Content:
            config = load_config(workbench_home())
            is_usd = config.currency.code == "USD"
            fields = [
                Field("timezone", "Time zone", config.timezone or "", "Empty for the system's"),
                Field("currency.code", "Currency", "" if is_usd else config.currency.code, "USD"),
                Field(
                    "currency.per_usd", "That many to a US dollar", "" if is_usd else str(config.currency.per_usd), "1"
                ),
                Field("dashboard.url", "Shared address (needs a restart)", config.dashboard.url or "", "https://…"),
                Field("dashboard.max_pages", "Most open pages", str(config.dashboard.max_pages)),
            ]
            days = Field("retention_days", "Keep text for so many days", str(config.retention_days or ""), "For ever")
            question = "The text of older sessions will be erased for good, unless the field is empty. Go on?"
            return with_forms(
                None,
                Form("Save", fields, self._saving(fields)),
                Form("Set retention", [days], self._saving([days]), question),
            )

        return self.panel(title, build, "full", tab)

    def log(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            level, source, search = (self.settings[name] for name in ("level", "source", "search"))
            entries = self.operations.log.entries(level or LEVELS[0], source, search)
            rows = [
                {"time_at": one["at"]} | {name: one[name] for name in ("level", "source", "message")} for one in entries
            ]
            table = records(rows, self.history.zone, "Nothing like that was logged.")
            return Content(
                lambda is_live: render("log_search", search=search, is_live=is_live) + table.html(is_live),
                table.markdown,
                note="The newest 200.",
                choices=_CHOICES,
                chosen=self.settings,
            )

        return self.panel(title, build, "full", tab)

    def system(self, title: str, *, tab: Tabs = None) -> Panel:
        def rows() -> list[Row]:
            versions = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "voila", "genai-prices"))
            size, free = self.history.catalog.size(), shutil.disk_usage(self.history.scope.archive).free
            facts = {
                "Workbench": f"{__version__}, with {versions}",
                "Python": f"{platform.python_version()} on {platform.platform()}",
                "Settings": workbench_home() / "config.toml",
                "Archive": f"{self.history.scope.archive}: {size / 1e6:,.1f} MB, and {free / 1e9:,.0f} GB free",
                "Time zone": self.history.zone,
                "Places searched": f"{len(self.history.scope.roots)}. “workbench doctor” lists them.",
            }
            if self.history.scope.team:
                del facts["Archive"], facts["Places searched"]
                facts["Copy of the team's pushes"] = f"{self.history.scope.archive}, with {free / 1e9:,.0f} GB free"
            return [{"name": name, "value": str(value)} for name, value in facts.items()]

        return self.listing(title, rows, "", tab)

    def query(self, title: str, query: str, empty: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            frame = self._run(sql := dedent(query).strip())
            return replace(records(frame.head(200).to_dicts(), self.history.zone, empty), frame=frame, sql=sql)

        return self.panel(title, build, "full", tab)

    def plugins(self, title: str, *, tab: Tabs = None) -> Panel:
        def rows() -> list[Row]:
            found: list[tuple[str, str | None, list[str]]] = [
                (one.value, registry.BROKEN_PLUGINS.get(f"The reader {one.value}"), [f"the reader {one.name}"])
                for one in entry_points(group=registry.ENTRY_POINT_GROUP)
            ]
            for one in extensions():
                adds = [
                    *(f"the page {name}" for name in one.files("pages")),
                    *(f"the table {name}" for name in one.files("queries")),
                ]
                found += [(one.name, one.problem, adds)] if adds or one.problem else []
            return [
                {"plugin": name, "status": "broken" if problem else "active", "adds": problem or ", ".join(adds)}
                for name, problem, adds in found
            ]

        return self.listing(title, rows, "No package and no file of your own adds a reader, a page or a query.", tab)

    def _reading_steps(self) -> list[Row]:
        files, waiting, damaged = self._run(query_file("reports/checklist")).row(0)
        found, archived = files and counted(files, "file"), files and not waiting and "It outlives the transcripts."
        problems = f"Diagnostics lists problems in {counted(damaged, 'file')}."
        return [
            _step("Find your history", found, "“workbench doctor” lists the places searched.", "to do"),
            _step("Archive its text", archived, "It goes on while the dashboard runs.", "to do"),
            _step("Read every line", not damaged and "None is damaged.", problems),
        ]

    def _team_steps(self) -> list[Row]:
        machines, unread = self._run("select count(origin), count(problem) from machines").row(0)
        problems = f"Diagnostics lists problems with {counted(unread, 'machine')}."
        return [_step("Read the team's pushes", not unread and counted(machines, "machine"), problems, "to do")]

    def _saving(self, fields: list[Field]) -> Callable[[Values], str]:
        def save(values: Values) -> str:
            changes = {one.name: values[one.name] for one in fields if values[one.name].strip() != one.value}
            if changes.get("dashboard.url") and not self.login.has_password():
                raise UsageError("A shared dashboard needs a password. Set one under Sharing first.")
            change_settings(workbench_home(), changes)
            return "Saved. Pages that you open from now on follow it."

        return save

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        for name, known in _CHOICES.items():
            if settings[name] not in known:
                raise UsageError(f'"{settings[name]}" is no {name}. {suggestion(settings[name], filter(None, known))}')
        self._rows_key = self._key_of_rows()
        return settings

    def _key_of_rows(self) -> str:
        own: list[Any] = [workbench_home() / name for name in ("config.toml", "access.sqlite")]
        return fingerprint(list(map(stamp_of, [self.operations.book.path, self.operations.log.path, *own])))

    def _is_blank(self) -> bool:
        return False

    def _filter_bar(self) -> Content:
        summary = "Schedules run while a dashboard does, or when cron calls “workbench schedule run-due”."
        return Content(lambda _: render("header", page=self, summary=summary), self._heading(summary, {}))


def _step(name: str, done: object, how: str, status: str = "optional") -> Row:
    """`done` says how it stands, if it is."""
    return {"step": name, "status": "done" if done else status, "how": done or how}
