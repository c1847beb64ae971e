"""`workbench audit`, `budget` and `chargeback`."""

from argparse import Namespace
from pathlib import Path

from workbench.cli.output import print_rows, warn
from workbench.cli.why import opened
from workbench.errors import UsageError
from workbench.formatting import counted, money
from workbench.sqltext import query_file
from workbench.why.asking import rows_of
from workbench.why.budgets import chosen_budgets

_OWN_SHOWN = 5
_SAME = "The totals agree."
_MORE = "Your history has {}more. A subscription, a discount or another account may cover some of it: try --account."
_LESS = (
    "Your history has {}less. The provider also bills other machines, other programs, and calls that are not logged."
)


def audit(options: Namespace) -> int:
    if options.against:
        return _reconcile(options)
    if options.agent or options.account or options.dates:
        raise UsageError("--agent, --account and --dates go with --against.")
    history, _ = opened(options)
    found, currency = history.audit(), history.config.currency
    if options.lines is not None:
        print_rows(found.lines(options.lines), options.format, currency, nothing="There are none.")
        return int(bool(found.lines("unexplained")))
    rows, own = found.summary(), rows_of(history.database, query_file("why/own_figures"))
    totals = {name: sum(row[name] or 0 for row in rows) for name in ("lines", "requests", "cost_usd")}
    damaged = history.database.internal("select coalesce(sum(bad_lines), 0) from sources").fetchall()[0][0]
    status = int(any(row["fate"] == "unexplained" for row in rows))
    if options.format != "text":
        more = {"totals": totals, "damaged_lines": damaged, "own_figures": own}
        print_rows(rows, options.format, currency, more)
        return status
    shown = [{name: row[name] for name in ("fate", "meaning", *totals)} for row in rows]
    print_rows([*shown, {"fate": "Total", "meaning": "", **totals}], "text", currency)
    print("\n`workbench audit --lines FATE` gives each file and line.")
    if damaged:
        print(f"{counted(damaged, 'line')} could not be read as written; `workbench doctor` lists those.")
    if own:
        ours, theirs = (money(sum(row[name] or 0 for row in own), currency) for name in ("cost_usd", "reported_usd"))
        print(
            f"\nFor {counted(len(own), 'session')} the agents logged a cost of their own: {theirs}, beside our {ours}."
        )
        print("Theirs may include side calls that they do not log. The largest differences:\n")
        print_rows(own[:_OWN_SHOWN], "text", currency)
    return status


def budget(options: Namespace) -> int:
    history, _ = opened(Namespace(**vars(options) | {"project": None}), text=False)
    rows = history.budgets(chosen_budgets(history.config.budgets, options.limit, options.project, options.period))
    shown = [
        {name: row[name] for name in row if name != "unpriced_requests" or any(one[name] for one in rows)}
        for row in rows
    ]
    print_rows(
        rows if options.format != "text" else [row | {"project": row["project"] or "all"} for row in shown],
        options.format,
        history.config.currency,
    )
    if options.format == "text":
        print("\nFour periods in five end between low and high. A forecast needs a week of history.")
    return int(any(row["status"] != "ok" and (options.strict or row["status"] != "at risk") for row in rows))


def chargeback(options: Namespace) -> None:
    history, why = opened(options, text=False)
    rows = why.chargeback()
    if not history.config.clients:
        warn("config.toml has no [clients], so no project has one.")
    print_rows(rows, options.format, history.config.currency, nothing="Nothing was spent.")


def _reconcile(options: Namespace) -> int:
    from workbench.why.reconciling import reconcile
    from workbench.why.statements import read_statement

    statement = read_statement(Path(options.against).expanduser(), options.dates)
    history, why = opened(options, text=False)
    rows, currency = reconcile(history.database, statement, dict(why.selection.filters)), history.config.currency
    totals = {name: sum(row[name] for row in rows) for name in rows[0] if name not in ("day", "model")}
    is_text = options.format == "text"
    print_rows(
        [*rows, *[{"day": "Total", "model": "", **totals}] * is_text], options.format, currency, {"totals": totals}
    )
    if is_text:
        name = next(name for name in totals if name.startswith("billed_")).removeprefix("billed_")
        ours, theirs = totals[name], totals[f"billed_{name}"]
        size = f"{abs(ours / theirs - 1):.1%} " if theirs else ""
        print(f"\nDays are in UTC. {_SAME if ours == theirs else (_MORE if ours > theirs else _LESS).format(size)}")
    return 0
