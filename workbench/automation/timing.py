"""When a schedule fires."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from workbench.errors import UsageError

MANUAL = "manual"

_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_FORMS = 'Write such as "daily 09:00", "weekdays 8:30", "mon,thu 17:00", "monthly 6am", "hourly", or five cron fields.'
_TIME = re.compile(r"(?P<days>\D*?)\s*(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d))?\s*(?P<half>[ap]m)?")
_SPANS = {"": "* * *", "day": "* * *", "daily": "* * *", "weekday": "* * 1-5", "monthly": "1 * *", "weekly": "* * 1"}


def cron_of(when: str) -> str | None:
    """None for one that runs only when it is asked to."""
    text = " ".join(when.lower().split())
    if text in (MANUAL, "hourly"):
        return None if text == MANUAL else "0 * * * *"
    if text[:1] in "*0123456789" and len(text.split()) >= 5:
        if len(text.split()) > 5:
            raise UsageError(f'"{when}" has more than five fields: minute, hour, day, month and weekday.')
        return text
    if not (match := _TIME.fullmatch(text)):
        raise UsageError(f'"{when}" does not say when. {_FORMS}')
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if hour > (12 if match["half"] else 23) or minute > 59:
        raise UsageError(f'"{when}" has no time of day. {_FORMS}')
    hour = hour % 12 + 12 * (match["half"] == "pm") if match["half"] else hour
    words = [word for word in re.split(r"[\s,]+", match["days"]) if word not in ("", "every", "on", "at", "and")]
    if span := _SPANS.get(" ".join(words).removesuffix("s")):
        return f"{minute} {hour} {span}"
    return f"{minute} {hour} * * {','.join(sorted({_weekday(word, when) for word in words if word != 'weekly'}))}"


def next_after(when: str, zone: str, moment: float) -> float | None:
    """A time that the clocks skip fires when they have jumped, and one that they repeat fires once."""
    if not (cron := cron_of(when)):
        return None
    try:
        times = (one.timestamp() for one in CronSim(cron, datetime.fromtimestamp(moment, ZoneInfo(zone))))
        return next(one for one in times if one > moment)
    except (CronSimError, StopIteration) as error:
        raise UsageError(f'"{when}" is no cron schedule: {str(error).lower() or "it never comes"}.') from None


def _weekday(word: str, when: str) -> str:
    for number, day in enumerate(_DAYS):
        if len(word) > 2 and f"{day}s".startswith(word):
            return str(number)
    raise UsageError(f'"{when}" has "{word}", which is no day. {_FORMS}')
