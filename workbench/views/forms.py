"""Forms, and tables whose rows have buttons."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from markupsafe import Markup

from workbench.caches import fingerprint
from workbench.errors import UsageError
from workbench.formatting import plain, printable_lines
from workbench.views.buttons import Button
from workbench.views.panel import Content, message
from workbench.views.rendering import markdown_table, render

Values = dict[str, str]
Row = dict[str, Any]

_TONES = dict.fromkeys(("ok", "delivered", "active", "done"), "good") | dict.fromkeys(
    ("failed", "error", "broken", "over"), "bad"
)
_TONES |= dict.fromkeys(("alert", "pending", "warning", "running", "to do", "at risk"), "warm")
_BADGES = ("status", "last", "level")
_LONG = ("message", "attempts", "output", "how", "value", "cause", "adds", "job", "target", "path")


class Field(NamedTuple):
    name: str
    label: str
    value: str = ""
    hint: str = ""
    kind: str = "text"  # Or `password`, `checkbox`, `textarea` or `search`.
    options: Mapping[str, str] = {}  # Value to label.


class Form(NamedTuple):
    button: str
    fields: Sequence[Field]
    take: Callable[[Values], str | Content]
    question: str = ""

    @property
    def key(self) -> str:
        return fingerprint(self.button)


class Link(NamedTuple):
    label: str
    address: str


def with_forms(above: Content | None, *forms: Form) -> Content:
    def html(is_live: bool) -> Markup:
        return (above.html(is_live) if above else Markup()) + render("forms", forms=forms * is_live)

    return Content(
        html,
        above.markdown if above else "",
        acts=above.acts if above else {},
        forms={one.key: one.take for one in forms},
    )


def records(
    rows: Sequence[Row], zone: str, empty: str, buttons: Callable[[Row], Sequence[Button | Link]] = lambda _: ()
) -> Content:
    if not rows:
        return message(empty)

    def text(value: object) -> str:
        if isinstance(value, datetime):
            return f"{value.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
        return "" if value is None else printable_lines(value) if isinstance(value, str) else plain(value)

    names = [name for name in rows[0] if any(row[name] not in (None, "") for row in rows)]
    header = [name.removesuffix("_at").removesuffix("_id").replace("_", " ").capitalize() for name in names]
    cells, actions = [[text(row[name]) for name in names] for row in rows], list(map(buttons, rows))
    kinds = ["badge" if name in _BADGES else "long" if name in _LONG else "" for name in names]
    values = {"header": header, "rows": list(zip(cells, actions, strict=True)), "kinds": kinds, "tones": _TONES}
    return Content(
        lambda is_live: render("records", is_live=is_live, **values),
        markdown_table(header, cells, [False] * len(names)),
        acts={one.key: one.act for row in actions for one in row if isinstance(one, Button)},
    )


def shown_once(said: str, secret: str, svg: str = "") -> Content:
    return Content(lambda _: render("secret", said=said, secret=secret, svg=Markup(svg)))


def number_in(values: Values, name: str, label: str) -> float:
    try:
        if abs(number := float(values[name].replace(",", "."))) < 10**9:
            return number
    except ValueError:
        pass
    raise UsageError(f'{label} must be a number, and not "{values[name]}".')
