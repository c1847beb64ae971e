"""Which requests a report covers: a period in the user's zone, and filters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from math import floor
from zoneinfo import ZoneInfo

from workbench.errors import UsageError, suggestion
from workbench.sqltext import literal
from workbench.zones import Day, parse_day, parse_zone

RANGES = "today, yesterday, last-week, last-month, all, days up to today (7d), 2026-03 or 2026-03-01..2026-03-07"

TEAM_FILTERS = ("user", "machine", "team")  # Only a team's tables have these.
FILTERS = ("agent", "account", "model", "project", "branch", "session", *TEAM_FILTERS)

SESSION_FILTERS = ("agent", "project", "session", *TEAM_FILTERS)

FILTERS_OF = {"spend": FILTERS, "savings": ("project", "tool", "store")}
FILTERS_OF |= dict.fromkeys(("timeline", "session_health"), SESSION_FILTERS)
_TIMES = {"staging.rated_spend": "started_at", "cache_misses": "requested_at", "requests": "requested_at"}
_TIMES |= {"context_steps": "requested_at"}
_TIMES |= {"spend": "started_at", "savings": "called_at", "call_signals": "called_at", "session_health": "last_at"}


@dataclass(frozen=True)
class Selection:
    """Both dates are inclusive. A missing one leaves that side open."""

    zone: str
    since: date | None = None
    until: date | None = None
    filters: Mapping[str, str] = field(default_factory=dict)
    table: str = "spend"

    @classmethod
    def parse(
        cls,
        zone: str,
        since: Day = None,
        until: Day = None,
        range: str | None = None,  # noqa: A002
        now: datetime | None = None,
        filters: Mapping[str, str | None] | None = None,
        table: str = "spend",
    ) -> "Selection":
        zone = parse_zone(zone)
        first, last = parse_day(since), parse_day(until, is_end=True)
        if range and range.strip().lower() != "all":
            if first or last:
                raise UsageError("Give either a range, or since and until, not both.")
            now = now or datetime.now(UTC)
            first, last = _days_of(range.strip(), now.astimezone(ZoneInfo(zone)).date() if now.tzinfo else now.date())
        if first and last and first > last:
            raise UsageError(f"The period starts on {first}, after its end on {last}. Swap the two dates.")
        for name in (filters or {}).keys() - FILTERS_OF[table]:
            raise UsageError(f'There is no filter "{name}". {suggestion(name, FILTERS_OF[table])}')
        return cls(zone, first, last, {name: value for name, value in (filters or {}).items() if value}, table)

    def previous(self) -> "Selection | None":
        """The equally long period just before this one, if this one has two ends."""
        if (
            not (self.since and self.until)
            or (length := self.until - self.since + timedelta(days=1)) > self.since - date.min
        ):
            return None
        return replace(self, since=self.since - length, until=self.since - timedelta(days=1))

    def seconds(self) -> tuple[int | None, int | None]:
        """The period's first and last second, since 1970."""
        first, last = (
            floor(datetime.combine(day, at, ZoneInfo(self.zone)).timestamp()) if day else None
            for day, at in ((self.since, time.min), (self.until, time.max))
        )
        return first, last

    def sql(self, derived: Sequence[str] = ()) -> str:
        """The selected rows of the table, each with its local `day`, its root `session` and any `derived` columns."""
        conditions = [f"day {sign} {literal(day)}" for sign, day in ((">=", self.since), ("<=", self.until)) if day]
        moment = _TIMES.get(self.table, "created_at")
        # No zone moves a day this far. These add nothing but that the files of other months are skipped.
        conditions += [
            f"{moment} {sign} timestamptz '{day + timedelta(days=margin)} 00:00:00+00'"
            for sign, day, margin in ((">=", self.since, -1), ("<", self.until, 2))
            if day and date.min.year < day.year < date.max.year
        ]
        conditions += [f"{name} = {literal(value)}" for name, value in self.filters.items()]
        return (
            f"select {', '.join(['*', *derived])}\n"
            "from (\n"
            f"    select *,{' root_session_id as session,' * (self.table != 'savings')}\n"
            f"        cast({moment} at time zone {literal(self.zone)} as date) as day\n"
            f"    from {self.table}\n"
            ")" + ("\nwhere " + "\n    and ".join(conditions) if conditions else "")
        )


def _days_of(name: str, today: date) -> tuple[date | None, date | None]:
    if dates := re.fullmatch(r"(\d{4}[-/.\d]*?\d)(?: *\.{2,} *(\d[-/.\d]*))?", name):
        return parse_day(dates[1]), parse_day(dates[2] or dates[1], is_end=True)
    if days := re.fullmatch(r"today|([1-9]\d{0,3})d", plain := re.sub("[ _]", "-", name.lower())):
        return today - timedelta(days=int(days[1] or 1) - 1), today
    back = {"yesterday": 1, "last-week": today.isoweekday(), "last-month": today.day}
    if plain not in back:
        raise UsageError(f'"{name}" is not a range. Use {RANGES}.')
    last = today - timedelta(days=back[plain])
    return last - timedelta(days={"yesterday": 0, "last-week": 6, "last-month": last.day - 1}[plain]), last
