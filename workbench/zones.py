"""Time zones and dates, as people type them."""

import os
import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache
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
    """That of `TZ`, which may be a name, a path, a rule such as `JST-9`, or empty. DuckDB takes only names."""
    if (value := os.environ.get("TZ")) is None:
        return None
    value = value.removeprefix(":") or "UTC"
    value = "/etc/localtime" if value == "localtime" else value  # Debian lists it among the zones.
    name = re.sub(r"^(.*/zoneinfo[^/]*/)?(posix/|right/)?", "", os.path.realpath(value) if value[0] == "/" else value)
    with suppress(UsageError):
        return parse_zone(name)
    if re.match(r"/|(\w{3,}|<.*>)[-+]?\d", name) and (zone := _zone_like_the_clock(value)):
        return zone
    raise UsageError(f'The variable TZ is "{value}", which is no known time zone. Set it to one such as Europe/Berlin.')


@cache
def _zone_like_the_clock(_variable: str) -> str | None:
    """The plainest zone that has agreed with the system's local time at every hour of the last two years."""
    now = int(time.time())
    offsets = {at: timedelta(seconds=time.localtime(at).tm_gmtoff) for at in range(now, now - 730 * 86400, -3600)}
    names = sorted(available_timezones() - {"localtime"}, key=lambda one: (not one.startswith("Etc/"), len(one), one))
    for zone in map(ZoneInfo, ["UTC", *names]):
        if all(datetime.fromtimestamp(at, zone).utcoffset() == offset for at, offset in offsets.items()):
            return zone.key
    return None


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
