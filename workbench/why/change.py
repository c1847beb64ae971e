"""Why one period cost more or less than another."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from workbench.cost.selection import Selection
from workbench.errors import UsageError
from workbench.formatting import date_span
from workbench.sqltext import literal, query_file, with_steps
from workbench.why.asking import Row, rows_of, selecting
from workbench.why.factors import FACTORS, Volume, split

if TYPE_CHECKING:
    from workbench.tables.database import Database

_DEFAULT_DAYS = 30
_MOVERS = 5


class Change(NamedTuple):
    before: Row  # Its `since`, `until`, `requests`, `unpriced_requests` and `cost_usd`.
    after: Row
    change_usd: Decimal
    factors: dict[str, Decimal]
    projects: list[Row]
    sessions: list[Row]

    def steps(self) -> list[Row]:
        """From the earlier total to the later. With no earlier cost, there is nothing to explain."""
        if not self.before["cost_usd"]:
            return []
        first, last = (
            {"step": date_span(one["since"], one["until"]), "cost_usd": one["cost_usd"]}
            for one in (self.before, self.after)
        )
        return [
            first,
            *({"step": FACTORS[name].capitalize(), "cost_usd": usd} for name, usd in self.factors.items()),
            last,
        ]


def period_of(typed: str, base: Selection, now: datetime | None = None) -> Selection:
    """A range that has two ends."""
    period = Selection.parse(base.zone, range=typed, now=now, filters=base.filters)
    if not period.since:
        raise UsageError(f'"{typed}" cannot be compared with another period. Name one such as 2026-03 or last-week.')
    return period


def bounded(database: "Database", selection: Selection, days: int | None = None) -> Selection:
    """With both ends: an open one is the first or last day that has usage, or `days` from the other.

    Days that are still to come are left out.
    """
    today = datetime.now(ZoneInfo(selection.zone)).date()
    if selection.since and selection.until:
        return replace(selection, until=min(selection.until, max(today, selection.since)))
    query = "select min(day) as first, max(day) as last from selected"
    (used,) = rows_of(database, selecting(query, selection))
    until: date = (
        min(selection.until, today) if selection.until else used["last"] or max(today, selection.since or today)
    )
    first = until - timedelta(days=min(days - 1, until.toordinal() - 1)) if days else used["first"] or until
    return replace(selection, since=selection.since or first, until=until)


def beside(period: Selection, direction: int) -> Selection:
    """The period before or after: the same days of the next month if it is a month or the start of one."""
    assert period.since and period.until  # noqa: PT018
    is_month = period.since.day == 1 and period.until < period.since + relativedelta(months=1)
    is_whole = period.until == period.until + relativedelta(day=31)
    try:
        if is_month and (is_whole or period.until == datetime.now(ZoneInfo(period.zone)).date()):
            last = period.until + relativedelta(months=direction, day=31 if is_whole else period.until.day)
            return replace(period, since=last.replace(day=1), until=last)
        shift = direction * (period.until - period.since + timedelta(days=1))
        return replace(period, since=period.since + shift, until=period.until + shift)
    except (OverflowError, ValueError):
        raise UsageError("There is no period beside that one.") from None


def over_periods(query: str, before: Selection, after: Selection, table: str = "spend") -> str:
    """Define `before_rows` and `after_rows` for a query that reads them."""
    periods = {"before_rows": before, "after_rows": after}
    return with_steps(query, {name: replace(one, table=table).sql() for name, one in periods.items()})


def movers_query(key: str) -> str:
    return query_file("why/movers").format(key=key, limit=_MOVERS)


def explain(database: "Database", before: Selection | None, after: Selection) -> Change:
    """A period that is not given lies beside the other. With neither, `after` is the last 30 days that have usage."""
    if before and not (after.since or after.until):
        after = beside(before, 1)
    after = bounded(database, after, _DEFAULT_DAYS)
    before = bounded(database, before) if before else beside(after, -1)
    volumes, totals = [], list[Row]()
    for name, period in {"before_rows": before, "after_rows": after}.items():
        query = over_periods(query_file("why/volumes").format(period=name), before, after, "staging.rated_spend")
        volumes.append({cell: Volume(*figures) for cell, *figures in database.analyse(query).fetchall()})
        sums = ", ".join(f"coalesce(sum({one}), 0) as {one}" for one in ("requests", "unpriced_requests", "cost_usd"))
        (total,) = rows_of(database, over_periods(f"select {sums} from {name}", before, after))
        totals.append({"since": period.since, "until": period.until} | total)
    projects: list[Row] = rows_of(database, over_periods(movers_query("project"), before, after))
    sessions: list[Row] = rows_of(database, over_periods(movers_query("session"), before, after))
    listed = literal([row["session"] for row in sessions] or [""])
    known = dict(
        database.internal(
            f"select session_id, project from staging.session_facts where session_id in {listed}"
        ).fetchall()
    )
    factors = {name: Decimal(share).scaleb(-6) for name, share in split(*volumes).items()}
    sessions = [row | {"project": known.get(row["session"])} for row in sessions]
    return Change(totals[0], totals[1], totals[1]["cost_usd"] - totals[0]["cost_usd"], factors, projects, sessions)
