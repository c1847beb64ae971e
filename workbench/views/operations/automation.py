"""The panels of schedules, runs, destinations, deliveries and hooks."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from zoneinfo import ZoneInfo

from workbench.automation.deliveries import outcome_of
from workbench.automation.hooks import AUTHS
from workbench.automation.jobs import COMMANDS, FORMATS, Schedule, parameters_in
from workbench.automation.schedules import brief
from workbench.automation.senders import destination_at
from workbench.errors import NotFoundError, UsageError
from workbench.files import workbench_home
from workbench.notebook_files import all_pages, label_of
from workbench.views.buttons import Button, button
from workbench.views.forms import Field, Form, Link, Row, Values, number_in, records, shown_once, with_forms
from workbench.views.operations.page import OperationsPage
from workbench.views.panel import Content, Panel, in_dashboard, message
from workbench.views.query_page import Tabs

_SHOWN = 20
_OUTPUT_CHARACTERS = 600


class Automation:
    def __init__(self, page: OperationsPage) -> None:
        self._page, self._operations = page, page.operations

    def schedules(self, title: str, *, tab: Tabs = None) -> Panel:
        schedules = self._operations.schedules

        def buttons(row: Row) -> list[Button]:
            name, is_paused = row["name"], row["status"] == "paused"
            return [
                button("Run now", partial(self._operations.runs.request, name), name, "It is queued."),
                button(
                    "Resume" if is_paused else "Pause", partial(schedules.pause, name, is_paused=not is_paused), name
                ),
                button("Remove", partial(schedules.remove, name), name, question=f"Remove {name}, with its hooks?"),
            ]

        return self._page.listing(
            title, lambda: list(map(brief, schedules.listed())), "There are none yet.", tab, buttons=buttons
        )

    def new_schedule(self, title: str, *, tab: Tabs = None) -> Panel:
        """A page offers only the notebooks that are in Workbench's folder, and no path."""

        def jobs() -> dict[str, str]:
            own = {str(path): f"Your {path.name}" for path in sorted((workbench_home() / "notebooks").glob("*.ipynb"))}
            reports = {name: f"{label_of(name)} report" for name in all_pages() if name != "operations"}
            return reports | {name: label_of(name) for name in COMMANDS} | own

        def take(values: Values) -> str:
            if values["job"] not in jobs():
                raise UsageError("Choose one of the jobs.")
            try:
                words = shlex.split(values["parameters"].replace(os.sep, "/"))  # A backslash would be an escape.
            except ValueError as error:
                raise UsageError(f"The parameters cannot be read: {str(error).lower()}.") from None
            schedule = Schedule(
                name=values["name"].strip(), job=values["job"], zone=self._page.history.zone, when=values["when"],
                parameters=parameters_in(word.removesuffix(",") for word in words), format=values["format"],
                destinations=[values["to"]] * bool(values["to"]), with_text=bool(values["with_text"]),
                always=bool(values["always"]), minutes=number_in(values, "minutes", "The time limit"),
                retries=int(number_in(values, "retries", "Retries")),
                max_runs=int(number_in(values, "max_runs", "The run limit")) if values["max_runs"].strip() else None,
            )  # fmt: skip
            first = self._operations.schedules.add(schedule)["next_at"]
            return (
                f"It first runs on {first.astimezone(ZoneInfo(schedule.zone)):%A, %Y-%m-%d at %H:%M}."
                if first
                else "Added."
            )

        def build() -> Content:
            places = {row["name"]: row["name"] for row in self._operations.deliveries.destinations()}
            fields = [
                Field("name", "Name", hint="weekly-cost"),
                Field("job", "Job", options=jobs()),
                Field("when", "When", hint="mon 09:00, daily 8am, cron, or manual"),
                Field("parameters", "Parameters", hint="period=last-week project=shop"),
                Field("format", "Format", options={name: name.upper() for name in FORMATS}),
                Field("to", "Deliver to", options={"": "Nowhere: keep it here"} | places),
                Field("max_runs", "Run limit", hint="None"),
                Field("minutes", "Time limit, in minutes", "10"),
                Field("retries", "Retries", "2"),
                Field("with_text", "Include text: let it deliver what transcripts and errors say", kind="checkbox"),
                Field("always", "Deliver a check that finds nothing, too", kind="checkbox"),
            ]
            return with_forms(None, Form("Add the schedule", fields, take))

        return self._page.panel(title, build, "full", tab)

    def runs(self, title: str, *, tab: Tabs = None) -> Panel:
        reports: set[int] = set()

        def shown(run: Row) -> Row:
            output = ""
            with suppress(NotFoundError):
                said = self._operations.runs.message(run["run_id"])
                output = said.text[:_OUTPUT_CHARACTERS] + "…" * (len(said.text) > _OUTPUT_CHARACTERS)
                reports.update([run["run_id"]] * bool(said.report))
            by = run["cause"] + f", try {run['attempt']}" * (run["attempt"] > 1)
            about = {name: run[name] for name in ("run_id", "schedule", "status")}
            return about | {
                "by": by,
                "time_at": run["started_at"] or run["due_at"],
                "seconds": run["seconds"],
                "output": output,
            }

        def links(row: Row) -> list[Link]:
            return [Link("Report", f"/api/runs/{row['run_id']}/report")] * (row["run_id"] in reports and in_dashboard())

        return self._page.listing(
            title,
            lambda: list(map(shown, self._operations.runs.history(limit=_SHOWN))),
            "Nothing has run.",
            tab,
            buttons=links,
        )

    def destinations(self, title: str, *, tab: Tabs = None) -> Panel:
        deliveries = self._operations.deliveries

        def buttons(row: Row) -> list[Button]:
            name = row["name"]
            return [
                Button("Test", "", lambda: _sent(deliveries.test(name)), name),
                button("Remove", partial(deliveries.remove_destination, name), name, question=f"Remove {name}?"),
            ]

        def take(values: Values) -> str | Content:
            mail = {"to": values["to"], "sender": values["from"], "password": values["password"]}
            destination = destination_at(values["address"], **mail, is_slack=bool(values["slack"]))
            deliveries.add_destination(values["name"].strip(), destination)
            said = "Its receiver checks signatures with this secret. It is not shown again."
            return shown_once(said, destination.secret) if destination.kind == "webhook" else "Added. Test it."

        fields = [
            Field("name", "Name", hint="team"),
            Field("address", "Folder, webhook or mail server", hint="https://… or smtp://USER@HOST"),
            Field("to", "For mail: to"),
            Field("from", "For mail: from"),
            Field("password", "For mail: password", kind="password"),
            Field("slack", "The webhook takes Slack's format (Slack's own are recognised)", kind="checkbox"),
        ]
        return self._with_form(
            title, deliveries.destinations, buttons, lambda: Form("Add the destination", fields, take), tab
        )

    def deliveries(self, title: str, *, tab: Tabs = None) -> Panel:
        deliveries, zone = self._operations.deliveries, ZoneInfo(self._page.history.zone)

        def shown(row: Row) -> Row:
            attempts = "\n".join(
                f"{one['at'].astimezone(zone):%m-%d %H:%M:%S}  {one['outcome']}" for one in row["attempts"]
            )
            return {name: row[name] for name in ("delivery_id", "schedule", "destination", "status", "next_at")} | {
                "attempts": attempts
            }

        def buttons(row: Row) -> list[Button]:
            question = "It has arrived already. Send it again?" * (row["status"] == "delivered")
            return [Button("Retry", question, lambda: _sent(deliveries.retry(row["delivery_id"])), row["delivery_id"])]

        return self._page.listing(
            title, lambda: list(map(shown, deliveries.listed(_SHOWN))), "Nothing has been sent.", tab, buttons=buttons
        )

    def hooks(self, title: str, *, tab: Tabs = None) -> Panel:
        hooks = self._operations.hooks

        def take(values: Values) -> Content:
            secret = hooks.add(name := values["name"].strip(), values["schedule"], values["auth"])
            return shown_once(f"POST to /api/hooks/{name} with this secret. It is not shown again.", secret)

        def form() -> Form:
            names = {row["name"]: row["name"] for row in self._operations.schedules.listed()} or {
                "": "Add a schedule first"
            }
            auths = dict(zip(AUTHS, ("Bearer token", "HMAC signature"), strict=True))
            fields = [
                Field("name", "Name"),
                Field("schedule", "Starts", options=names),
                Field("auth", "Proof", options=auths),
            ]
            return Form("Add the hook", fields, take)

        def buttons(row: Row) -> list[Button]:
            return [
                button("Remove", partial(hooks.remove, row["name"]), row["name"], question=f"Remove {row['name']}?")
            ]

        return self._with_form(title, hooks.listed, buttons, form, tab)

    def _with_form(
        self,
        title: str,
        rows: Callable[[], list[Row]],
        buttons: Callable[[Row], list[Button]],
        form: Callable[[], Form],
        tab: Tabs,
    ) -> Panel:
        def build() -> Content:
            return with_forms(records(rows(), self._page.history.zone, "There are none yet.", buttons), form())

        return self._page.panel(title, build, "full", tab)


def _sent(delivery: Row) -> Content:
    is_delivered = delivery["status"] == "delivered"
    return message(outcome_of(delivery), is_notice=is_delivered, is_error=not is_delivered)
