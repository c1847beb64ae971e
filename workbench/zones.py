"""Time zones and dates, as people type them."""

import os
import re
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from workbench.errors import UsageError, suggestion

Day = date | str | None


def parse_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
    typed = name.strip().lower().replace(" ", "_")
    if typed in zones:
        return zones[typed]
    in_city = [zone for key, zone in sorted(zones.items()) if key.endswith(f"/{typed}")]
    hint = f'Did you mean "{in_city[0]}"?' if in_city else suggestion(typed, zones.values())
    raise UsageError(
        f'There is no time zone "{name}". {hint if hint.endswith("?") else "Use a name such as Europe/Berlin or UTC."}'
    )


def zone_in_variable() -> str | None:
    """That of a `TZ` which is empty or the path of a zone. DuckDB takes neither as the system does."""
    if (value := os.environ.get("TZ")) == "":
        return "UTC"
    match = re.search(r"/zoneinfo[^/]*/(?:posix/|right/)?(.+)", value or "")
    return parse_zone(match[1]) if match else None


def parse_day(value: Day, *, is_end: bool = False) -> date | None:
    """A date with its year first. A bare month stands for its first day or, at the end of a period, its last."""
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    if not value:
        return None
    text = str(value).strip()
    match = re.fullmatch(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?", text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text)
    if not match:
        raise UsageError(f'"{value}" is not a date with its year first. Write it as YYYY-MM-DD.')
    try:
        day = date(int(match[1]), int(match[2]), int(match[3] or 1))
        return (day + timedelta(days=31)).replace(day=1) - timedelta(days=1) if is_end and not match[3] else day
    except (ValueError, OverflowError):
        raise UsageError(f'There is no day "{value}" in the calendar. Write it as YYYY-MM-DD.') from None
