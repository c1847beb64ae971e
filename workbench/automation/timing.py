"""When a schedule fires."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from workbench.errors import UsageError

MANUAL = "manual"

_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_FORMS = 'Write such as "daily 09:00", "mon-fri 8:30", "monthly 15 6am", "hourly", or five cron fields.'
_NAMED = {
    "hourly": "0 * * * *", "every hour": "0 * * * *", "every minute": "* * * * *", "@hourly": "0 * * * *",
    "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}  # fmt: skip
_SPANS = {"": "*", "day": "*", "daily": "*", "weekday": "1-5", "weekend": "0,6", "week": "1", "weekly": "1"}
_FILLERS = ("", "every", "each", "on", "at", "and", "the", "of")
_INTERVAL = re.compile(r"every (\d{1,4}) ?(?:(m|mins?|minutes?)|h|hrs?|hours?)")
_TIME = re.compile(r"(?<!\d)(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d))?(?!\d|st|nd|rd|th\b) ?(?P<half>[ap]m\b)?")
_LAST_DAY_OF_ALL_MONTHS = 28


def cron_of(when: str) -> str | None:
    """None for one that runs only when it is asked to."""
    text = " ".join(when.lower().split())
    if text == MANUAL or text in _NAMED:
        return _NAMED.get(text)
    if re.match(r"([\d*,/-]+ ){2}", text) and len(text.split()) >= 5:
        if len(text.split()) > 5:
            raise UsageError(f'"{when}" has more than five fields: minute, hour, day, month and weekday.')
        return text
    if interval := _INTERVAL.fullmatch(text):
        step, (whole, unit) = int(interval[1]), (60, "minutes") if interval[2] else (24, "hours")
        if not step or whole % step:
            raise UsageError(f'"{when}" would be uneven. Choose a number of {unit} that divides {whole}.')
        return f"*/{step} * * * *" if interval[2] else f"0 */{step} * * *"
    if re.fullmatch(r"every \d+|\d\d?", text):
        raise UsageError(f'"{when}" could be a time or an interval. Write such as "daily 15:00" or "every 15 minutes".')
    text = re.sub(r"\b(12 ?)?midnight\b", "0:00", re.sub(r"\b(12 ?)?noon\b", "12:00", text))
    time = _time_in(text)
    days = _days(f"{text[: time.start()]} {text[time.end() :]}" if time else text, when, has_time=bool(time))
    if not time:
        raise UsageError(f'"{when}" does not say when in the day. Add a time, as in "{text or "daily"} 09:00".')
    hour, minute = int(time["hour"]), int(time["minute"] or 0)
    if hour > (12 if time["half"] else 23) or minute > 59:
        raise UsageError(f'"{when}" has no time of day. {_FORMS}')
    return f"{minute} {hour % 12 + 12 * (time['half'] == 'pm') if time['half'] else hour} {days}"


def next_after(when: str, zone: str, moment: float) -> float | None:
    """A time that the clocks skip fires when they have jumped, and one that they repeat fires once."""
    if not (cron := cron_of(when)):
        return None
    try:
        times = (one.timestamp() for one in CronSim(cron, datetime.fromtimestamp(moment, ZoneInfo(zone))))
        return next(one for one in times if one > moment)
    except (CronSimError, StopIteration) as error:
        raise UsageError(f'"{when}" is no cron schedule: {str(error).lower() or "it never comes"}.') from None


def _time_in(text: str) -> re.Match[str] | None:
    """A bare number is an hour, unless it could be a day of the month."""
    found = list(_TIME.finditer(text))
    plain = [one for one in found if one["minute"] or one["half"] or text[: one.start()].endswith("at ")]
    return next(iter(plain or ([] if "month" in text else found)), None)


def _days(text: str, when: str, *, has_time: bool) -> str:
    """The last three fields of cron."""
    text = re.sub(r" ?[-–] ?| (?:to|through) ", "-", text)
    words = [word for word in re.split(r"[\s,]+", text) if word not in _FILLERS]
    if {"monthly", "month"} & set(words):
        dates = [_date(word, when) for word in words if word not in ("monthly", "month", "day")]
        return f"{','.join(dates) or 1} * *"
    if span := _SPANS.get(" ".join(words).removesuffix("s")):
        return f"* * {span}"
    numbers: set[int] = set()
    for word in (word for word in words if word not in ("weekly", "week")):
        ends = [_weekday(end) for end in word.split("-", 1)]
        if (first := ends[0]) is None or (last := ends[-1]) is None:
            fault = f'has "{word}", which is no day' if has_time else "does not say when"
            raise UsageError(f'"{when}" {fault}. {_FORMS}')
        numbers.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return f"* * {','.join(map(str, sorted(numbers))) or 1}"


def _date(word: str, when: str) -> str:
    if word == "last":
        return "L"
    if not ((match := re.fullmatch(r"(\d\d?)(st|nd|rd|th)?", word)) and 0 < int(match[1]) <= _LAST_DAY_OF_ALL_MONTHS):
        raise UsageError(f'"{when}" has "{word}", which is no day of every month. Give 1 to 28, or "last".')
    return str(int(match[1]))


def _weekday(word: str) -> int | None:
    return next((number for number, day in enumerate(_DAYS) if len(word) > 2 and f"{day}s".startswith(word)), None)
