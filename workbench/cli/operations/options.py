"""The commands that run Workbench unattended and share it."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from workbench.cli.actions import with_arguments

GROUPS = {
    "schedule": "run reports and checks unattended",
    "destination": "where their results go",
    "delivery": "what was sent there",
    "hook": "let another program start a job",
    "login": "the dashboard's password and second factor",
    "link": "let colleagues look at the dashboard",
    "hermes": "Workbench in Hermes",
}
_TABLE = ["json", "csv"]


def add_operations_commands(
    groups: dict[str, Any], command: Callable[..., ArgumentParser], positive: Callable[[str], int]
) -> None:
    def action(words: str, summary: str, formats: list[str] | None = None) -> ArgumentParser:
        """From such as `hook add NAME SCHEDULE`."""
        group, name, *arguments = words.split()
        module = "sharing" if group in ("login", "link") else "schedules" if group == "schedule" else "deliveries"
        handler = f"operations.{module}:{group}_{name.replace('-', '_')}"
        parser = command(name, handler, summary, formats or ["json"], groups[group])
        return with_arguments(parser, arguments)

    add = action(
        "schedule add NAME JOB",
        "add a page, a notebook, sync, push, budget-check, ledger-check or learning-review",
    )
    add.add_argument("--when", required=True, help='such as "mon 09:00", "weekdays 8am", "0 9 1 * *", or manual')
    add.add_argument(
        "-p", dest="parameters", action="append", default=[], metavar="KEY=VALUE", help="such as period=last-week"
    )
    add.add_argument("--as", dest="ending", default="html", metavar="FORMAT", help="html, pdf, md or ipynb")
    add.add_argument("--to", action="append", default=[], metavar="DESTINATION", help="deliver it there; repeatable")
    add.add_argument("--with-text", action="store_true", help="let it deliver text of transcripts, and of errors")
    add.add_argument("--always", action="store_true", help="deliver a check that finds nothing, too")
    add.add_argument("--max-runs", type=positive, metavar="N", help="stop after so many")
    add.add_argument("--minutes", type=float, default=10, help="the time limit of a run")
    add.add_argument("--retries", type=int, default=2, metavar="N", help="after a failure")
    action("schedule list", "the schedules, and when each runs next", _TABLE)
    for name, summary in {
        "remove": "with its hooks",
        "pause": "until it is resumed",
        "resume": "from its next time",
    }.items():
        action(f"schedule {name} NAME", f"{name} one, {summary}")
    action("schedule run NAME", "run one now, and deliver it")
    action("schedule run-due", "run and deliver all that is due; for the system's cron")
    history = action("schedule history [NAME]", "the runs, the newest first", _TABLE)
    action("schedule output RUN", "what a run printed, and where its report is")

    destination = action(
        "destination add NAME ADDRESS", "add one: ADDRESS is a folder, a webhook, smtp://USER@HOST, or - to be asked"
    )
    destination.add_argument("--to", action="append", default=[], metavar="EMAIL", help="who gets the mail")
    destination.add_argument("--from", dest="sender", default="", metavar="EMAIL", help="who sends it")
    destination.add_argument("--slack", action="store_true", help="the webhook takes Slack's format")
    for parser in (add, destination):
        parser.add_argument("--replace", action="store_true", help="in place of the one with that name")
    action("destination list", "the destinations, without their secrets", _TABLE)
    action("destination remove NAME", "remove one")
    action("destination test NAME", "send it a short message")
    for parser in (history, action("delivery list", "the deliveries, each with its attempts")):
        parser.add_argument("--limit", type=positive, default=30, help="how many to show")
    action("delivery retry ID", "send one again, now")

    hook = action("hook add NAME SCHEDULE", "let a POST to /api/hooks/NAME start a schedule's job")
    hook.add_argument("--auth", choices=["bearer", "hmac"], default="bearer", help="how a caller proves itself")
    action("hook list", "the hooks", _TABLE)
    action("hook remove NAME", "remove one")

    action("login password", "set the password, from the terminal or standard input; it ends every session")
    totp = action("login totp", "set up a second factor, with a QR code and recovery codes")
    totp.add_argument("--off", action="store_true", help="remove it")
    action("login off", "remove the password, the second factor and every link")
    action("login status", "what is set")
    link = action("link add NAME", "make a link with which someone can look")
    link.add_argument("--days", type=float, default=30, help="until it expires")
    link.add_argument("--with-text", action="store_true", help="show messages, titles and memory too")
    action("link list", "the links", _TABLE)
    action("link revoke NAME", "end one, and its open pages")

    install = command("install", "pages:install_in_hermes", "add its tab and memory provider", [], groups["hermes"])
    install.add_argument("--url", help="of a running dashboard; without it, Hermes starts one")
    install.add_argument("--profile", help="one of Hermes's profiles")
