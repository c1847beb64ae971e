"""The commands that people know from ccusage."""

import sys
from argparse import Namespace
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import print_aligned, print_json, print_rows, say, warn
from workbench.cli.remembering import remembered
from workbench.cost import ccusage
from workbench.cost.blocks import Block, blocks_of, with_limit
from workbench.cost.ccusage import Row, Usage, usage_of
from workbench.cost.selection import FILTERS, Selection
from workbench.errors import UsageError
from workbench.formatting import compact, money
from workbench.history import History
from workbench.sqltext import filled, query_file

_COUNTS = {"inputTokens": "Input", "outputTokens": "Output", "cacheCreationTokens": "Cache create"}
_COUNTS |= {"cacheReadTokens": "Cache read", "totalTokens": "Total tokens"}
_RECENT = timedelta(days=3)


def periodic(options: Namespace) -> None:
    if options.mode == "display":
        raise UsageError(
            "Cost is always computed from tokens. `workbench audit` sets it beside the agents' own figures."
        )
    history, report = _opened(options), options.report
    usage = _usage(
        history,
        options,
        [name for name in FILTERS if name != "project"],
        by_session=bool(options.instances or options.project),
    )
    if options.project:
        usage = [one for one in usage if options.project in (ccusage.project_of(one), one.project)]
        if not usage:
            warn(f'No project "{options.project}" has usage in that period.')
    result = ccusage.by_period(usage, report, options.agent, options.start_of_week, by_project=options.instances)
    lists = list(result["projects"].values()) if options.instances else [result[report]]
    for rows in lists if options.order == "desc" else ():
        rows.reverse()
    if options.format == "json":
        print_json(result)
    else:
        _print_table([row for rows in lists for row in rows], result["totals"], history, has_models=options.breakdown)


def sessions(options: Namespace) -> None:
    """`workbench cost --format ccusage`."""
    history = _opened(options)
    reports = {"day": "daily", "week": "weekly", "month": "monthly", "session": "session"}
    if not (report := reports.get(options.by.strip().lower())):
        raise UsageError(f"ccusage has reports by {', '.join(reports)} only.")
    usage = _usage(history, options, FILTERS, by_session=report == "session")
    print_json(
        ccusage.by_session(usage, options.agent)
        if report == "session"
        else ccusage.by_period(usage, report, options.agent)
    )


def blocks(options: Namespace) -> None:
    if not (0 < options.session_length <= 24 * 7 and options.session_length % 0.25 == 0):
        raise UsageError("--session-length is a number of hours, in quarters, up to a week.")
    if options.token_limit not in (None, "max") and not options.token_limit.isdecimal():
        raise UsageError("--token-limit is a number of tokens, or max.")
    history, now = _opened(options), datetime.now(UTC)
    # A block may have begun before the first day.
    whole = Namespace(
        **vars(options) | {"since": None, "until": None, "range": None, "agent": options.agent or "claude"}
    )
    usage = _usage(history, whole, FILTERS, by_quarter=True)
    found = blocks_of(usage, now, options.session_length)
    period = Selection.parse(history.zone, options.since, options.until, options.range)
    found = [
        one
        for one in found
        if (period.since or _day(one, period)) <= _day(one, period) <= (period.until or _day(one, period))
    ]
    if options.token_limit:
        found = with_limit(found, None if options.token_limit == "max" else int(options.token_limit))
    found = [
        one
        for one in found
        if one["isActive"] or not (options.active or (options.recent and _start(one) < now - _RECENT))
    ]
    found = found[::-1] if options.order == "desc" else found
    if unpriced := _unpriced_in(found, usage):
        warn(f"Not in the cost, for want of a price: {unpriced}.")
    if options.format == "json":
        print_json({"blocks": found})
        return
    rows = [
        {"start": f"{_start(one).astimezone(ZoneInfo(period.zone)):%Y-%m-%d %H:%M}", "models": ", ".join(one["models"])}
        | {"requests": one["entries"], "tokens": one["totalTokens"], "cost_usd": one["costUSD"]}
        | {"now": _burning(one, history, now) if one["isActive"] else ""}
        for one in found
        if not one["isGap"]
    ]
    print_rows(rows, "text", history.config.currency, nothing="There is no such block.")


def statusline(options: Namespace) -> None:
    """One line for Claude Code's status bar, from the JSON that it sends."""
    try:
        hook = {} if sys.stdin.isatty() else msgspec.json.decode(sys.stdin.buffer.read().strip() or b"{}", type=dict)
    except ValueError as error:
        raise UsageError(f"Standard input is not the JSON that Claude Code sends: {error}.") from None
    history, now = open_history(options), datetime.now(UTC)
    history.sync(text=False)
    session_id = f"claude:{hook.get('session_id')}".encode(errors="replace").decode()

    def compute() -> tuple[Any, ...]:
        figures = history.database.internal(
            filled(query_file("reports/statusline"), session=session_id, zone=history.zone)
        ).fetchall()[0]
        # Blocks follow one another, so they are counted from the last long pause.
        since = figures[-1] and figures[-1].date() - timedelta(days=1)
        return *figures[:-1], usage_of(
            history.database, Selection("UTC", since, filters={"agent": "claude"}), by_quarter=True
        )

    own, context, today, usage = remembered(history, "statusline", session_id, compute, is_timed=True)
    currency, theirs = history.config.currency, _field(hook, "cost", "total_cost_usd")
    costs = {"ccusage": [own], "cc": [theirs], "both": [theirs, own]}.get(
        options.cost_source, [own if theirs is None else theirs]
    )
    active = next((one for one in blocks_of(usage, now) if one["isActive"]), None)
    block = (
        f"{money(active['costUSD'], currency)} block ({_burning(active, history, now)})"
        if active
        else "No active block"
    )
    window = _field(hook, "context_window", "context_window_size") or (10**6 if (context or 0) > 200_000 else 200_000)
    model = (
        hook["model"].get("display_name") or hook["model"].get("id") if isinstance(hook.get("model"), dict) else None
    )
    session = " / ".join(money(one, currency) for one in costs)
    parts = [model, f"{session} session / {money(today or 0, currency)} today / {block}"]
    parts += [f"no price for {unpriced}"] if active and (unpriced := _unpriced_in([active], usage)) else []
    say(
        " | ".join(map(str, filter(None, [*parts, context and f"{compact(context)} context ({context / window:.0%})"])))
    )


def limits(options: Namespace) -> None:
    from workbench.why.asking import rows_of

    sync_aloud(history := open_history(options), text=True)
    rows = rows_of(history.database, query_file("reports/limits"))
    print_rows(rows, options.format, history.config.currency, nothing="Codex has logged no rate limits.")


def _opened(options: Namespace) -> History:
    Selection.parse("UTC", options.since, options.until, options.range)
    sync_aloud(history := open_history(options), text=False)
    return history


def _usage(history: History, options: Namespace, names: Any, **grouping: bool) -> list[Usage]:
    """As in ccusage, an agent with no data gives an empty report, and no error."""
    asked: list[Any] = [
        options.since,
        options.until,
        options.range,
        {name: getattr(options, name, None) for name in names},
    ]

    def compute() -> list[Usage]:
        selection = Selection.parse(history.zone, options.since, options.until, options.range, filters=asked[3])
        unknown = {name: value for name, value in selection.filters.items() if value not in ("claude", "codex")}
        history.check_filters(replace(selection, filters=unknown))
        return usage_of(history.database, selection, **grouping)

    return remembered(history, "usage", [asked, grouping], compute, is_timed=bool(options.range))


def _print_table(rows: list[Row], totals: Row, history: History, *, has_models: bool) -> None:
    def cells(label: str, models: str, row: Row) -> list[str]:
        counts = {"totalTokens": sum(row.get(name, 0) for name in _COUNTS)} | row
        cost = next((row[name] for name in ("totalCost", "costUSD", "cost") if name in row), None)
        return [label, models, *(f"{counts[name]:,}" for name in _COUNTS), money(cost, history.config.currency)]

    lines = []
    for row in rows:
        label = " ".join(row[name] for name in ("project", "period", "date", "week", "month") if name in row)
        parts = row.get("modelBreakdowns") or [one | {"modelName": name} for name, one in row["models"].items()]
        lines.append(cells(label, ", ".join(one["modelName"].removeprefix("claude-") for one in parts)[:60], row))
        lines += [cells("", f"  {one['modelName']}", one) for one in parts if has_models]
    print_aligned(
        ["Period", "Models", *_COUNTS.values(), "Cost"], lines, [False] * 2 + [True] * 6, cells("Total", "", totals)
    )
    if unpriced := totals.get("unpricedModels"):
        say(f"Not in the cost, for want of a price: {', '.join(unpriced)}.")


def _unpriced_in(shown: list[Block], usage: list[Usage]) -> str:
    unpriced = {one.model for one in usage if one.microdollars is None}
    return ", ".join(sorted({model for block in shown for model in block["models"] if model in unpriced}))


def _burning(block: Block, history: History, now: datetime) -> str:
    hours, minutes = divmod((datetime.fromisoformat(block["endTime"]) - now) // timedelta(minutes=1), 60)
    rate = f", {money(block['burnRate']['costPerHour'], history.config.currency)}/h" if block["burnRate"] else ""
    limit = (
        f", on course for {status['percentUsed']:.0f}% of the limit"
        if (status := block.get("tokenLimitStatus"))
        else ""
    )
    return f"{hours}h {minutes}m left{rate}{limit}"


def _start(block: Block) -> datetime:
    return datetime.fromisoformat(block["startTime"])


def _day(block: Block, period: Selection) -> Any:
    return _start(block).astimezone(ZoneInfo(period.zone)).date()


def _field(hook: Row, group: str, name: str) -> Any:
    value = hook[group].get(name) if isinstance(hook.get(group), dict) else None
    return value if isinstance(value, int | float) and 0 <= value < 1e12 else None
