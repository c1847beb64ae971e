"""What these commands share."""

from argparse import Namespace
from datetime import datetime
from zoneinfo import ZoneInfo

from workbench.api.rows import Row
from workbench.automation.operations import Operations
from workbench.cli.opening import open_history
from workbench.cli.output import print_json, print_rows, say
from workbench.config import Currency, load_config
from workbench.errors import UsageError
from workbench.files import workbench_home
from workbench.history import History
from workbench.why.rows import Rows
from workbench.zones import parse_zone


def opened(options: Namespace) -> tuple[History, Operations]:
    if options.demo or options.store:
        raise UsageError("Schedules belong to your own history, so this cannot go with --demo or --store.")
    return (history := open_history(options)), Operations(history)


def tell(options: Namespace, value: Row, *lines: str) -> None:
    if options.format == "json":
        print_json(value)
    else:
        for line in lines:
            say(line)


def show(options: Namespace, rows: list[Row], nothing: str, columns: str) -> None:
    if options.format == "text":
        rows = [
            {name: local(options, one) if isinstance(one, datetime) else one for name, one in row.items()}
            for row in rows
        ]
    print_rows(Rows(rows, columns.split()), options.format, Currency(), nothing=nothing)


def local(options: Namespace, moment: datetime) -> datetime:
    zone = options.tz or load_config(workbench_home()).timezone
    return moment.astimezone(ZoneInfo(parse_zone(zone)) if zone else None)
