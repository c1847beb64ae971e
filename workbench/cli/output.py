"""Print tables as text, JSON or CSV."""

import re
import sys
import unicodedata
from argparse import Namespace
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import msgspec

from workbench.api.rows import Table, as_json, with_money
from workbench.errors import UsageError, WorkbenchError
from workbench.formatting import csv_text, money, plain, printable
from workbench.why.rows import Rows

if TYPE_CHECKING:
    from workbench.config import Currency


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


def say(line: str) -> None:
    print(printable(line))


def command(options: Namespace, *words: object) -> str:
    """A command to run next. It reads what this one read."""
    import shlex

    return shlex.join(["workbench", *map(str, words), *_sources(options)])


def session_command(options: Namespace, session_id: str, message_id: str | None = None) -> str:
    return command(options, "session", session_id, *(["--at", message_id] if message_id else []))


def in_scope(advice: str, options: Namespace) -> str:
    """Make the commands that our own advice names work on the same store. Not for text from a store."""
    if options.team_target:  # Its address may hold a password.
        return advice
    named = r"`workbench ((?:ledger(?! device init)|memory|doctor)[^`]*)`"
    return re.sub(named, lambda one: f"`{command(options, *one[1].split())}`", advice)


def _sources(options: Namespace) -> list[str]:
    stores = [word for store in options.store for word in ("--store", store)]
    named = {"--team": options.team_target, "--path": options.path}
    return ["--demo"] * options.demo + stores + [word for pair in named.items() if pair[1] for word in pair]


def require_terminal() -> None:
    if not sys.stdin.isatty():
        raise UsageError("This cannot be undone, and there is no terminal in which to confirm it. Add --yes.")


def confirm(question: str) -> None:
    print(printable(f"{question} [y/N] "), end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise WorkbenchError("Nothing was changed.")


def ask_secret(question: str) -> str:
    """Never an argument, which other users and the shell's history would see."""
    from getpass import getpass

    try:
        return getpass(f"{question}: ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    except EOFError:
        raise WorkbenchError("Nothing was typed, and nothing was changed.") from None


def print_json(value: object) -> None:
    text = msgspec.json.format(as_json(value), indent=2).decode()
    if not text.isascii():
        import json

        # Escaped, it reads the same in every locale and cannot steer a terminal.
        text = re.sub(r"[^\x00-\x7e]+", lambda match: json.dumps(match[0])[1:-1], text)
    print(text)


def print_csv(table: Table) -> None:
    text = csv_text(*table)
    if sys.stdout.isatty():
        print(*map(printable, text.split("\r\n")), sep="\n", end="")
    else:
        sys.stdout.buffer.write(text.encode())


def print_table(table: Table, shape: str) -> None:
    if shape == "json":
        print_json({"rows": table.records()})
    elif shape == "csv":
        print_csv(table)
    elif table.columns:
        numeric = [
            any(isinstance(row[index], int | float | Decimal) for row in table.rows)
            for index in range(len(table.columns))
        ]
        print_aligned(table.columns, [list(map(plain, row)) for row in table.rows], numeric)


def print_rows(
    rows: list[dict[str, Any]], shape: str, currency: "Currency", more: dict[str, Any] | None = None, *,
    nothing: str = "",
) -> None:  # fmt: skip
    """A column whose name ends in `_usd` is money, and in JSON loses that ending. `more` stands beside the rows
    there. Only as `Rows` does an empty list give a CSV its header."""
    names = list(rows[0] if rows else rows.columns if isinstance(rows, Rows) else ())
    if shape == "json":
        print_json(with_money({**(more or {}), "rows": rows}))
    elif shape == "csv":
        print_csv(Table(names, [tuple(row[name] for name in names) for row in rows]))
    elif names := [name for name in names if any(row[name] not in (None, "") for row in rows)]:
        numeric = [any(isinstance(row[name], int | float | Decimal) for row in rows) for name in names]
        header = [re.sub("_(usd|share|at)$", "", name).replace("_", " ").capitalize() for name in names]
        print_aligned(header, [[_shown(name, row[name], currency) for name in names] for row in rows], numeric)
    elif nothing:
        print(nothing)


def _shown(name: str, value: Any, currency: "Currency") -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if not isinstance(value, int | float | Decimal):
        return plain(value)
    if name.endswith("_usd"):
        return "+" * (name in ("change_usd", "difference_usd") and value > 0) + money(value, currency)
    return f"{value:.0%}" if name.endswith("_share") else f"{value:,.0f}" if value % 1 == 0 else f"{value:,}"


def print_aligned(
    header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool], footer: Sequence[str] = ()
) -> None:
    lines = [list(map(printable, row)) for row in [header, *rows, *([footer] if footer else [])]]
    widths = [min(max(map(_width, column)), 80) for column in zip(*lines, strict=True)]
    rule = ["-" * width for width in widths]
    for line in [lines[0], rule, *lines[1 : len(rows) + 1], *([*[rule] * bool(rows), lines[-1]] if footer else [])]:
        paddings = (" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (pad + cell if right else cell + pad for cell, pad, right in zip(line, paddings, numeric, strict=True))
        print("  ".join(cells).rstrip())


def _width(text: str) -> int:
    return len(text) + (0 if text.isascii() else sum(unicodedata.east_asian_width(letter) in "WF" for letter in text))
