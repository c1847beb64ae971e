"""Numbers and text as people read them, the same in a terminal and on a page."""

import re
from datetime import date, datetime
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from typing import TYPE_CHECKING

from workbench.regexes import regex

if TYPE_CHECKING:
    from workbench.config import Currency

UNKNOWN = "–"

_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_CONTROL = regex("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def symbol(currency: "Currency") -> str:
    return _SYMBOLS.get(currency.code, f"{currency.code} ")


def money(usd: Decimal | float | None, currency: "Currency", *, is_bound: bool = False) -> str:
    """A lower bound is rounded down."""
    if usd is None:
        return UNKNOWN
    amount = Decimal(str(usd)) * (currency.per_usd or 1)
    cents = amount.quantize(Decimal("0.01"), ROUND_DOWN if is_bound else ROUND_HALF_UP)
    if amount > 0 and not cents:
        return f"<{symbol(currency)}0.01"
    return f"{'-' if cents < 0 else ''}{symbol(currency)}{abs(cents):,}"


def compact(number: float | Decimal | None) -> str:
    """1.2M for 1,234,567."""
    if number is None:
        return UNKNOWN
    for size, suffix in ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "K")):
        if abs(float(number)) >= size * 0.99995:
            return f"{float(number) / size:,.1f}{suffix}"
    return f"{number:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[:characters]}…"


def plain(value: object) -> str:
    """Any value of a table, in full."""
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return UNKNOWN if value is None else str(value)


def printable(text: str) -> str:
    """Spell out the characters with which a transcript could steer a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    """Likewise, but line breaks and tabs stay."""
    return _CONTROL.sub(
        lambda match: match[0] if match[0] in "\n\t" else printable(match[0]), text.replace("\r\n", "\n")
    )


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3600 else f"{seconds / 3600:,.1f} h"


def csv_text(columns: list[str], rows: list[tuple[object, ...]]) -> str:
    """CSV in which text that looks like a formula stays text in a spreadsheet."""
    import csv
    import io

    def cell(value: object) -> object:
        if isinstance(value, str):
            return f"'{value}" if value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else value
        return f"{value:f}" if isinstance(value, Decimal) else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in [columns, *rows])
    return text.getvalue()


def short_store(store: str) -> str:
    """A memory file's path from the last folder that tells it from others. Any other store's name as it is."""
    match = re.search(r"[^/\\]+([/\\](\.claude|\.cursor|memory|rules|items))*[/\\][^/\\]+$", store)
    return match[0] if match else store


def short_date(day: date) -> str:
    return f"{day:%b} {day.day}, {day.year}"


def date_span(first: date, last: date) -> str:
    if first == last:
        return short_date(last)
    return f"{f'{first:%b} {first.day}' if first.year == last.year else short_date(first)} – {short_date(last)}"
