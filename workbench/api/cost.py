"""What the agents cost, and why that changed."""

from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta

from workbench.api.arguments import Day, Exact, Range
from workbench.api.rows import Row, Table, fetch, with_money
from workbench.cost.report import DIMENSIONS, cost_sql, parse_dimensions, price_sources_sql, unpriced_sql
from workbench.cost.selection import Selection
from workbench.errors import UsageError
from workbench.history import History

if TYPE_CHECKING:
    from workbench.why.change import Change

Period = Annotated[str, Meta(description="Such as 2026-03-01..2026-03-07, 2026-03, 7d or last-week.")] | None


class Figures(NamedTuple):
    selection: Selection
    table: Table
    totals: Row
    unpriced: list[Row]
    price_sources: list[Row]
    not_logged: list[Row]
    not_logged_totals: Row | None

    def as_answer(self) -> Row:
        logged = {"rows": self.table.records(), "totals": self.totals, "basis": "actual", "unpriced": self.unpriced}
        answer: Row = with_money(logged | {"not_logged": {"rows": self.not_logged, "totals": self.not_logged_totals}})
        return answer | period_answer(self.selection)


def period_answer(selection: Selection) -> Row:
    return {"timezone": selection.zone, "since": selection.since, "until": selection.until}


def figures_of(history: History, by: list[str], selection: Selection, *, with_sources: bool = False) -> Figures:
    def rows(query: str, is_needed: object) -> list[Row]:
        return fetch(history, query).records() if is_needed else []

    with history.database.frozen():
        history.check_filters(selection, by)
        (totals,) = rows(cost_sql([], selection), True)
        has_unlogged = history.database.count("given.message_sizes")
        return Figures(
            selection,
            fetch(history, cost_sql(by, selection)),
            totals,
            rows(unpriced_sql(selection), totals["unpriced_requests"]),
            rows(price_sources_sql(selection), with_sources),
            rows(cost_sql(by, selection, "not_logged"), has_unlogged),
            next(iter(rows(cost_sql([], selection, "not_logged"), has_unlogged)), None),
        )


def cost(
    history: History, by: Annotated[str, Meta(description=f"Any of {', '.join(DIMENSIONS)}, with commas.")] = "day",
    since: Day = None, until: Day = None, range_: Range = None, tz: str | None = None, agent: Exact = None,
    account: Exact = None, model: Exact = None, project: Exact = None, branch: Exact = None, session: Exact = None,
    user: Exact = None, machine: Exact = None, team: Exact = None,
) -> Row:  # fmt: skip
    """Requests, tokens and API list price for each group. Money is in micro-dollars."""
    filters = {"agent": agent, "account": account, "model": model, "project": project, "branch": branch}
    filters |= {"session": session, "user": user, "machine": machine, "team": team}
    selection = Selection.parse(tz or history.zone, since, until, range_, filters=filters)
    return figures_of(history, parse_dimensions(by), selection).as_answer()


def explained_period(zone: str, after: str | None, since: Day, until: Day, range_: Range) -> Selection:
    from workbench.why.change import period_of

    if sum(map(bool, [after, range_, since or until])) > 1:
        raise UsageError("Name the period to explain once: by after, by a range, or by since and until.")
    named = after or range_
    return period_of(named, Selection(zone)) if named else Selection.parse(zone, since, until)


def change_of(history: History, before: str | None, period: Selection, filters: Row) -> "Change":
    return history.why(since=period.since, until=period.until, **filters).change(before)


def explanation(history: History, change: "Change") -> Row:
    from workbench.why.wording import of_change

    rows = [{"factor": name, "cost_usd": usd} for name, usd in change.factors.items()]
    rest = {name: value for name, value in change._asdict().items() if name != "factors"}
    return rest | {"summary": " ".join(of_change(change, history.config.currency)), "rows": rows}


def explain(
    history: History, before: Period = None, after: Period = None, since: Day = None, until: Day = None,
    range_: Range = None, agent: Exact = None, account: Exact = None, model: Exact = None, project: Exact = None,
) -> Row:  # fmt: skip
    """Why the period `after`, or that of the dates, cost more or less than the period `before`. By default, the last
    30 days of use against the 30 before."""
    filters = {"agent": agent, "account": account, "model": model, "project": project}
    change = change_of(history, before, explained_period(history.zone, after, since, until, range_), filters)
    answer: Row = with_money(explanation(history, change))
    return answer
