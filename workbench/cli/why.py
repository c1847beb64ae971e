"""The commands that explain the bill."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from workbench.api.cost import change_of, explained_period, explanation
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import print_rows, say, session_command, warn
from workbench.cli.remembering import remembered
from workbench.cost.selection import FILTERS, Selection
from workbench.formatting import counted, money
from workbench.history import History
from workbench.why import wording
from workbench.why.change import Change, period_of
from workbench.why.factors import FACTORS
from workbench.why.why import Why


def opened(options: Namespace, *, text: bool = True) -> tuple[History, Why]:
    dates: dict[str, Any] = {name: getattr(options, name, None) for name in ("since", "until", "range")}
    Selection.parse("UTC", **dates)  # Refuse a mistake before a long sync.
    sync_aloud(history := open_history(options), text=text)
    return history, history.why(**dates, **_filters(options))


def explain(options: Namespace) -> None:
    before, filters = options.before, _filters(options)
    dates = options.after, options.since, options.until, options.range
    explained_period("UTC", *dates)  # Refuse a mistake before a long sync.
    if before:
        period_of(before, Selection("UTC"))
    sync_aloud(history := open_history(options), text=False)

    def compute() -> Change:
        return change_of(history, before, explained_period(history.zone, *dates), filters)

    change = remembered(history, "explain", (before, dates, filters), compute, is_timed=any([before, *dates]))
    answer, currency = explanation(history, change), history.config.currency
    rows = answer.pop("rows")
    if options.format != "text":
        print_rows(rows, options.format, currency, answer)
        return
    _say_all(wording.of_change(change, currency))
    if not change.steps():
        return
    print()
    print_rows(
        [{"factor": FACTORS[row["factor"]].capitalize(), "change_usd": row["cost_usd"]} for row in rows],
        "text",
        currency,
    )
    for moved in filter(None, (change.projects, change.sessions)):
        print()
        print_rows(moved, "text", currency)


def attribution(options: Namespace) -> None:
    history, why = opened(options)
    rows = why.attribution(options.by, options.limit or (25 if options.format == "text" else None))
    if options.format == "text" and options.by.strip().lower() == "kind":
        rows = [row | {"name": f"{row['name']}: {wording.KINDS[row['name']]}"} for row in rows]
    print_rows(rows, options.format, history.config.currency, nothing="The selected sessions have none of those.")
    if unpriced := why.total()["unpriced_requests"]:
        warn(f"This leaves out {counted(unpriced, 'request')} without a price.")


def cache_misses(options: Namespace) -> None:
    history, why = opened(options)
    print_rows(
        why.cache_misses(), options.format, history.config.currency, nothing="No request paid twice for its context."
    )


def what_if(options: Namespace) -> None:
    history, why = opened(options, text=bool(options.cache))
    if options.to is not None:
        answer = why.on_model(options.to)
    else:
        answer = why.with_cache(options.cache) if options.cache else why.on_subscription(options.subscription)
    more = {name: getattr(answer, name) for name in ("question", "cost_usd", "other_usd", "assumptions")}
    if options.format == "text":
        _say_all([wording.of_what_if(answer, history.config.currency), *(f"- {one}" for one in answer.assumptions), ""])
    print_rows(answer.rows, options.format, history.config.currency, more)


def findings(options: Namespace) -> None:
    history, why = opened(options)
    found, currency = why.findings(), history.config.currency
    if options.format == "json":
        print_rows([one._asdict() for one in found], "json", currency)
        return
    for number, one in enumerate(found, 1):
        say(f"{number}. {one.title}: {wording.of_saving(one, currency)}")
        say(f"   {one.change}")
        say(f"   {one.basis} Places: {one.places:,}. {one.mostly_in}".rstrip())
        for place in one.evidence[:3]:
            say(f"   {money(place['saving_usd'], currency):>8}  {place['detail']}")
            say(f"{'':13}{session_command(options, place['session_id'], place['message_id'])}")
        print()
    print("These overlap, so they do not add up." if found else "Nothing was found that would save a cent.")


def trends(options: Namespace) -> None:
    history, why = opened(options)
    found = why.trends()
    if options.format == "json":
        levels = (
            {name: (level := getattr(one, name)) and level._asdict() for name in ("before", "after")} for one in found
        )
        print_rows(
            [one._asdict() | both for one, both in zip(found, levels, strict=True)], "json", history.config.currency
        )
    else:
        _say_all(wording.of_trend(one, history.config.currency) for one in found)
        print("Each range is a 95% interval.")


def instructions(options: Namespace) -> None:
    from workbench.why.asking import rows_of

    history, _ = opened(options)
    columns = "name, kind, agent, tokens, carried_tokens, sessions, uses, last_used_at, carrying_usd, path"
    where = "uses = 0" if options.unused else "true"
    query = f"select {columns} from instructions where {where} order by carrying_usd desc nulls last, name, path"
    print_rows(rows_of(history.database, query), options.format, history.config.currency, nothing="None were found.")


def _filters(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name, None) for name in FILTERS}


def _say_all(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)
