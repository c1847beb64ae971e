"""A time as a person types it."""

import re
from datetime import UTC, datetime, time

from workbench.errors import UsageError
from workbench.zones import parse_day, parse_zone


def parse_time(typed: str | None, zone: str | None = None, *, is_end: bool = False) -> datetime | None:
    """A day with its year first, and perhaps a time. Unless it or `zone` says otherwise, it is in UTC."""
    if not (typed and typed.strip()):
        return None
    day, _, rest = re.sub(r"(?i)(?<=\d)(?:t|,?\s+)(?=\d\d?:|\d{6})", "\n", typed.strip(), count=1).partition("\n")
    date = parse_day(day, is_end=is_end)
    assert date
    try:
        clock = re.sub(r"^(?=\d:)", "0", rest.upper().replace("UTC", "Z").replace(" ", ""))
        at = datetime.combine(date, time.fromisoformat(clock) if rest else time.max if is_end else time.min)
        if zone and not at.tzinfo:
            from zoneinfo import ZoneInfo

            at = at.replace(tzinfo=ZoneInfo(parse_zone(zone)))
        return (at if at.tzinfo else at.replace(tzinfo=UTC)).astimezone(UTC)
    except UsageError:
        raise
    except (ValueError, OverflowError):
        raise UsageError(f'"{typed}" is not a time. Write it as 2026-03-01 14:30, or 2026-03-01T14:30+01:00.') from None
