"""Read a provider's CSV of usage or cost, as it was downloaded or as a spreadsheet has saved it again."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dateutil import parser

from workbench.errors import UsageError

MAX_BYTES = 200 * 2**20

# Headers of Anthropic's and OpenAI's exports, and plain ones, without their signs. The first that is there is taken.
_DAY = ("usagedateutc", "starttimeiso", "starttime", "usagedate", "date", "day", "timestamp", "createdat")
_MODEL = ("modelversion", "model", "lineitem")
_COST = ("costusd", "amountvalue", "totalcost", "totalusd", "cost", "amount")
_OUTPUT = ("usageoutputtokens", "outputtokens")
_UNKNOWN = ("", "null", "none", "n/a")
_NUMBER = re.compile(r"-?[.,]*\d[\d.,]*(?:[eE][-+]?\d{1,2})?")
_NUMERIC_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d(?:\d\d)?\b")

Lines = list[tuple[int, list[str]]]


class Billed(NamedTuple):
    day: date  # In UTC.
    model: str | None
    cost_usd: Decimal | None
    input_tokens: int | None  # With those of the cache.
    output_tokens: int | None


class Statement(NamedTuple):
    provider: str | None
    rows: list[Billed]


def read_statement(path: Path, order: str | None = None) -> Statement:
    """`order` is `dmy` or `mdy`, for dates that could be either."""
    header, lines, separator = _table(path)

    def place(names: tuple[str, ...]) -> int | None:
        return next((header.index(name) for name in names if name in header), None)

    day, model, cost, output = map(place, (_DAY, _MODEL, _COST, _OUTPUT))
    assert day is not None
    inputs = [at for at, name in enumerate(header) if name.startswith("usageinputtokens") or name == "inputtokens"]
    lines = [
        (number, cells)
        for number, cells in lines
        if not re.match(r"(?i)\W*(grand |sub)?(total|sum)\b", " ".join(cells))
    ]
    if cost is not None and all(cells[cost].lower() in _UNKNOWN for _, cells in lines):
        cost = None
    figures = [at for at in (cost, output, *inputs) if at is not None]
    day_of, number_of = _days(lines, day, order), _numbers(lines, figures, separator)
    currency, rows = place(("amountcurrency", "currency")), []
    for number, cells in lines:
        try:
            if any(cells[len(header) :]):
                raise ValueError(f"it has more cells than the header's {len(header)}")
            if currency is not None and cells[currency].lower() not in ("", "usd"):
                raise ValueError(f'its currency is "{cells[currency]}", and only US dollars can be compared')
            sent = sum(number_of(cells[at], True) for at in inputs) if inputs else None
            usd, written = (None if at is None else number_of(cells[at], at == output) for at in (cost, output))
            if (sent or written) and cost is not None and cells[cost].lower() in _UNKNOWN:
                raise ValueError("it has tokens and no cost, where other lines have one. Write 0 if they were free")
            if usd or sent or written:
                name = None if model is None else cells[model] or None
                counts = (None if one is None else int(one) for one in (sent, written))
                rows.append(Billed(day_of(cells[day]), name, usd, *counts))
        except (ValueError, ArithmeticError) as error:
            raise UsageError(f"{path}, line {number}: {error}.") from None
    if not rows:
        raise UsageError(f"{path} has no usage or cost in it.")
    return Statement("claude" if "usagedateutc" in header else "gpt" if "starttime" in header else None, rows)


def _table(path: Path) -> tuple[list[str], Lines, str]:
    """The header is the first line that names a date and a figure, by whichever separator makes it do so."""
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} has over {MAX_BYTES >> 20} MiB.")
    if "\0" in (text := path.read_text(encoding="utf-8-sig", errors="replace")):
        raise UsageError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    for separator in ",;\t|":
        reader, header = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), list[str]()
        try:
            for cells in reader:
                header = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in cells]
                if {*header} & {*_DAY} and {*header} & {*_COST, *_OUTPUT}:
                    rows = [
                        (reader.line_num, [cell.strip() for cell in row] + [""] * len(header))
                        for row in reader
                        if row != cells
                    ]
                    return header, [(number, row) for number, row in rows if any(row)], separator
                if reader.line_num > 50:
                    break
        except csv.Error as error:
            raise UsageError(f"{path}, line {reader.line_num}: {error}.") from None
    raise UsageError(f"{path} has no header with a date and with a cost or output tokens, such as date,model,cost_usd.")


def _days(lines: Lines, column: int, order: str | None) -> Callable[[str], date]:
    """Any one date that can only be read one way says how to read the others."""
    pairs = [(int(match[1]), int(match[2])) for _, cells in lines if (match := _NUMERIC_DATE.match(cells[column]))]
    seen = {"dmy" if first > 12 else "mdy" for first, second in pairs if max(first, second) > 12}
    order = order or (seen.pop() if len(seen) == 1 else None)

    def read(text: str) -> date:
        if re.fullmatch(r"\d{10}(\d{3})?(\.0+)?", text):
            return datetime.fromtimestamp(int(text[:10]), UTC).date()
        if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):  # A spreadsheet's number for a day.
            return date(1899, 12, 30) + timedelta(days=int(text[:5]))
        if (match := _NUMERIC_DATE.match(text)) and not order and int(match[1]) != int(match[2]):
            raise ValueError(f'"{text}" could have its day or its month first. Add --dates dmy or --dates mdy')
        with suppress(ValueError, OverflowError):
            # A part that the text lacks would differ between these two.
            first, second = (
                parser.parse(text, default=datetime(*day, tzinfo=UTC), dayfirst=bool(match) and order == "dmy")
                for day in ((2001, 1, 1), (2002, 3, 2))
            )
            if first == second:
                return first.astimezone(UTC).date()
        raise ValueError(f'"{text}" is not a date. Write it as YYYY-MM-DD')

    return cache(read)


def _numbers(lines: Lines, columns: list[int], separator: str) -> Callable[[str, bool], Decimal]:
    """Likewise for the decimal mark: any number that can only be read one way settles it."""

    def bare(text: str) -> str:
        return re.sub(r"(?i)[\s$'’_\ufffd]|usd?|^\+", "", re.sub(r"^\((.*)\)$", r"-\1", text)).replace("−", "-")

    def mark_in(text: str) -> str | None:
        if match := re.search(r"([.,])(?:\d{1,2}|\d{4,}|\d+[eE].*)$|(?:^-?0|\d{4})([.,])\d+$", text):
            return match[1] or match[2]
        marks = re.findall("[.,]", text)
        return None if len(marks) < 2 else marks[-1] if marks[0] != marks[-1] else ".,".replace(marks[0], "")

    seen = {mark_in(bare(cells[at])) for _, cells in lines for at in columns} - {None}
    usual = seen.pop() if len(seen) == 1 else "." if separator == "," and not seen else None

    def read(text: str, is_count: bool) -> Decimal:
        if (plain := bare(text)).lower() in (*_UNKNOWN, "-"):
            return Decimal(0)
        if not _NUMBER.fullmatch(plain):
            raise ValueError(f'"{text}" is not a number{"" if is_count else " of US dollars"}')
        mark = mark_in(plain) or (None if is_count else usual)
        if not (mark or is_count or plain.lstrip("-").isdecimal()):
            raise ValueError(
                f'"{text}" could have a decimal mark or a thousands separator. Write it with two decimals or four'
            )
        whole, _, rest = plain.rpartition(mark) if mark and plain.count(mark) == 1 else (plain, "", "0")
        value = Decimal(f"{re.sub('[.,]', '', whole)}.{rest}" if "e" not in whole.lower() else whole)
        if abs(value) > 10**15:
            raise ValueError(f'"{text}" is too large')
        return value

    return read
