"""Budgets with a forecast, and what each client is to be charged."""

from calendar import monthrange
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from statistics import fmean, variance
from typing import TYPE_CHECKING
from unicodedata import normalize
from zoneinfo import ZoneInfo

import msgspec

from workbench.config import Budget
from workbench.cost.selection import Selection
from workbench.errors import UsageError, suggestion
from workbench.why.asking import Row, rows_of, selecting
from workbench.why.rows import Rows

if TYPE_CHECKING:
    from workbench.tables.database import Database

_BASIS_DAYS, _MIN_BASIS_DAYS = 28, 7
_PERIODS = ("day", "week", "month")
_SPREADS = 1.28  # Four months in five end within this many standard deviations.
_DAILY = """
    select day, project{keys}, any_value(project_path) as path, sum(cost_usd) as cost_usd, sum(requests) as requests,
        sum(unpriced_requests) as unpriced
    from selected
    left join (select session_id, project_path from staging.session_facts) using (session_id)
    where day is not null
    group by day, project{keys}
"""


def chosen_budgets(
    known: list[Budget], limit: str | None = None, project: str | None = None, period: str | None = None, *,
    limit_option: str = "--limit",
) -> list[Budget]:  # fmt: skip
    """One with that limit, or else those known for that project and period."""
    if period and period not in _PERIODS:
        raise UsageError(f'A budget has no period "{period}". {suggestion(period, _PERIODS)}')
    given = {name: value for name, value in (("project", project), ("period", period)) if value}
    if limit is not None:
        try:
            return [msgspec.convert(given | {"limit_usd": limit.removeprefix("$")}, Budget)]
        except ValueError:
            raise UsageError(f'"{limit}" is not a number of US dollars above 0.') from None
    if not (chosen := [one for one in known if all(getattr(one, name) == given[name] for name in given)]):
        raise UsageError(f"There is no such budget. Give {limit_option}, or add [[budgets]] to config.toml.")
    return chosen


def standing(database: "Database", budgets: list[Budget], zone: str, now: datetime | None = None) -> list[Row]:
    """Each one's `status` is `over`, `at risk` if the forecast or its unpriced requests would take it over,
    `ok`, or such as `no such project`."""
    now = (now or datetime.now(UTC)).astimezone(ZoneInfo(zone))
    today, rows = now.date(), []
    owners = [name for name in ("team", "user") if any(getattr(one, name) for one in budgets)]
    query = _DAILY.format(keys="".join(f", {name}" for name in owners))
    daily: list[Row] = rows_of(database, selecting(query, Selection(zone, until=today)))
    for budget in budgets:
        first, last = _period(budget.period, today)
        own, missing = daily, None
        for name in (*owners, "project"):
            if wanted := getattr(budget, name):
                own = [row for row in own if _fits(row, name, wanted)]
                missing = missing or (None if own else name)
        current = [row for row in own if row["day"] >= first]
        spent = Decimal(sum(row["cost_usd"] or 0 for row in current))
        forecast = _forecast(own, spent, now, last)
        unpriced = sum(row["unpriced"] for row in current)
        is_at_risk = (forecast[0] or spent) + _guess(unpriced, daily) > budget.limit_usd
        status = "over" if spent > budget.limit_usd else "at risk" if is_at_risk else "ok"
        status = f"no such {missing}" if missing else status
        rows.append(
            {name: getattr(budget, name) for name in owners}
            | {"project": budget.project, "period": budget.period, "since": first, "until": last, "status": status}
            | {"limit_usd": budget.limit_usd, "spent_usd": spent}
            | dict(zip(("forecast_usd", "low_usd", "high_usd"), forecast, strict=True))
            | {"unpriced_requests": unpriced}
        )
    return rows


def chargeback(database: "Database", clients: dict[str, list[str]], selection: Selection) -> list[Row]:
    """One row per project. The first client with a pattern that fits takes it, and no other does."""
    query = """
        select project, any_value(project_path) as path, sum(requests) as requests,
            sum(unpriced_requests) as unpriced_requests, sum(cost_usd) as cost_usd
        from selected
        left join (select session_id, project_path from staging.session_facts) using (session_id)
        group by project
        order by cost_usd desc nulls last, project
    """
    rows = [
        {"client": client_of(row, clients)} | {name: value for name, value in row.items() if name != "path"}
        for row in rows_of(database, selecting(query, selection))
    ]
    rows.sort(key=lambda row: (row["client"] is None, row["client"]))
    return Rows(rows, ["client", "project", "requests", "unpriced_requests", "cost_usd"])


def client_of(row: Row, clients: dict[str, list[str]]) -> str | None:
    return next((name for name, patterns in clients.items() if any(matches(row, one) for one in patterns)), None)


def matches(row: Row, pattern: str) -> bool:
    """By a project's name, its path or a folder above that, in any case. `*` fits what has no project too."""
    path, pattern = map(_plain, (row["path"] or "", pattern))
    names = [row["project"], *(map(str, [folder := PurePosixPath(path), *folder.parents]) if path else ())]
    return pattern == "*" or any(name and fnmatchcase(_plain(name), pattern.rstrip("/")) for name in names)


def _plain(path: str) -> str:
    """macOS may keep a folder's accents apart from their letters."""
    return normalize("NFC", path).replace("\\", "/").lower()


def _guess(unpriced: int, rows: list[Row]) -> Decimal:
    """What so many requests cost at the mean of the priced ones. With none priced, it could be anything."""
    if not (priced := sum(row["requests"] - row["unpriced"] for row in rows)):
        return Decimal("inf" if unpriced else 0)
    return Decimal(sum(row["cost_usd"] or 0 for row in rows)) * unpriced / Decimal(priced)


def _fits(row: Row, name: str, wanted: str) -> bool:
    return matches(row, wanted) if name == "project" else (row[name] or "").lower() == wanted.lower()


def _period(kind: str, today: date) -> tuple[date, date]:
    if kind == "month":
        return today.replace(day=1), today.replace(day=monthrange(today.year, today.month)[1])
    monday = today - timedelta(days=today.weekday())
    return (monday, monday + timedelta(days=6)) if kind == "week" else (today, today)


def _forecast(rows: list[Row], spent: Decimal, now: datetime, last: date) -> tuple[Decimal | None, ...]:
    """With its low and high end. The days that are left go like the last four weeks', weekdays and weekends apart."""
    today, costs = now.date(), dict[date, float]()
    for row in rows:
        costs[row["day"]] = costs.get(row["day"], 0) + float(row["cost_usd"] or 0)
    if (known := min((today - min(costs, default=today)).days, _BASIS_DAYS)) < _MIN_BASIS_DAYS:
        return None, None, None
    left = {today + timedelta(days=number): 1.0 for number in range((last - today).days + 1)}
    left[today] -= (now.hour * 60 + now.minute) / 1440
    mean = spread = 0.0
    for is_weekend in (False, True):
        past = (today - timedelta(days=number + 1) for number in range(known))
        alike = [costs.get(day, 0) for day in past if (day.weekday() >= 5) == is_weekend]
        days = sum(share for day, share in left.items() if (day.weekday() >= 5) == is_weekend)
        mean += days * fmean(alike)
        spread += variance(alike) * (days + days**2 / len(alike))  # The days vary, and so does their estimated mean.
    margin = _SPREADS * spread**0.5
    return tuple(spent + round(Decimal(max(more, 0)), 2) for more in (mean, mean - margin, mean + margin))
