"""`workbench search`."""

import os
import sys
from argparse import Namespace
from zoneinfo import ZoneInfo

from msgspec.structs import astuple

import workbench
from workbench.api.rows import Table
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import print_csv, print_json, say, session_command, warn
from workbench.config import load_config
from workbench.cost.selection import Selection
from workbench.errors import UsageError
from workbench.files import workbench_home
from workbench.formatting import counted, printable
from workbench.history import History
from workbench.search.results import FACETS, Hit, Mode, Results

_FACET_VALUES_SHOWN = 8


def search(options: Namespace) -> None:
    mode: Mode = options.mode or "words"
    is_text = options.format == "text"
    usual = 10 if is_text else 100 if mode in ("exact", "regex") else 20
    history, results = _found(options, mode, options.limit or usual)
    if results.note:
        warn(results.note)
    if options.format == "json":
        print_json(results)
        return
    if options.format == "csv":
        print_csv(Table(list(Hit.__struct_fields__[:-1]), [astuple(hit)[:-1] for hit in results.rows]))
        return
    zone = ZoneInfo(history.chosen_zone) if history.chosen_zone else None
    for hit in results.rows:
        when = f"{hit.created_at.astimezone(zone):%Y-%m-%d %H:%M}" if hit.created_at else None
        place = " ".join(filter(None, [hit.tool, hit.role.removeprefix("tool_")]))
        say(" · ".join(filter(None, [when, hit.project, (hit.title or "")[:60], place])))
        print(f"  {_marked(hit)}")
        command = session_command(options, hit.session_id, hit.message_id)
        command = command if options.team_target is None or history.scope.team else hit.session_id
        say(f"  The summary {hit.summary}, on the Context page" if hit.summary else f"  {command}")
        print()
    for name, counts in results.facets.items():
        if shown := [f"{value} {count:,}" for value, count in counts.items()][:_FACET_VALUES_SHOWN]:
            say(f"{name}: {', '.join(shown)}{', …' * (len(counts) > len(shown))}")
    if mode in ("semantic", "hybrid") and results.rows:
        print(f"These are the {len(results.rows):,} nearest; --limit shows more.")
        return
    cut = f" These are the first {len(results.rows):,}; --limit shows more." * (len(results.rows) < results.total)
    print(f"{'' if results.is_total else 'At least '}{counted(results.total, 'hit')}.{cut}")
    if mode == "words" and not results.total and len(" ".join(options.text).split()) > 1:
        print("A hit has all the words in one message. Try fewer, or the start of one, such as fix*.")


def _found(options: Namespace, mode: Mode, limit: int) -> tuple[History, Results]:
    text, filters = " ".join(options.text), {name: getattr(options, name) for name in FACETS}
    dates = {name: getattr(options, name) for name in ("since", "until", "range")}
    if options.team_target and (address := _database_at(options.team_target)):
        from workbench.team.postgres.searching import search

        if options.facets or options.demo or options.store or options.path:
            raise UsageError("A search in PostgreSQL takes no --facets, --demo, --store or --path.")
        history = workbench.open(tz=options.tz, sync=False)
        period = Selection.parse(history.zone, **dates).seconds() if any(dates.values()) else (None, None)
        return history, search(address, history.models, text, mode, filters, period, limit)
    sync_aloud(history := open_history(options), text=True, will_query=False)
    choices = {"ignore_case": options.ignore_case, "facets": options.facets}
    return history, history.search(text, mode, limit=limit, **choices, **dates, **filters)


def _database_at(target: str) -> str | None:
    from workbench.team.postgres import database_at

    return database_at(load_config(workbench_home()), target)


def _marked(hit: Hit) -> str:
    before, after = ("\x1b[1;33m", "\x1b[0m") if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else ("«", "»")
    return "".join(before + printable(text) + after if is_hit else printable(text) for text, is_hit in hit.pieces())
