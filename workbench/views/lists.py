"""Facts as lists: one to a row, or two side by side with their difference marked."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

from workbench.caches import fingerprint
from workbench.formatting import shortened
from workbench.memory.wording import WORD
from workbench.views.panel import Act, Content
from workbench.views.rendering import markdown_table, render

Item = TypeVar("Item")

_SHOWN_CHARACTERS = 1500
_PIECE = re.compile(rf"{WORD.pattern}|\s+|.", re.DOTALL)


class Button(NamedTuple):
    label: str
    question: str  # Asked before it acts.
    act: Act
    subject: object  # All that it acts on, so that a button from an earlier drawing does nothing else.

    @property
    def key(self) -> str:
        return fingerprint(self.label, self.subject)


class Side(NamedTuple):
    label: str
    text: str
    fact: str | None = None  # The value of the `fact` setting that opens it.
    button: Button | None = None


class Entry(NamedTuple):
    sides: Sequence[Side]
    badge: str = ""
    tone: str = "neutral"
    note: str = ""
    remark: str = ""  # Under the sides, with the button.
    button: Button | None = None


class Paging(NamedTuple):
    """The `page` setting holds a panel's title and a number."""

    title: str
    setting: str
    size: int

    def number(self, total: int) -> int:
        title, _, number = self.setting.rpartition(" ")
        wanted = int(number) if title == self.title and number.isdecimal() and len(number) < 9 else 1
        return max(min(wanted, -(-total // self.size)), 1)


def listing(
    items: Sequence[Item], entry_of: Callable[[Item], Entry], paging: Paging, chosen: str, button: Button | None = None
) -> Content:
    """One page of items. `button` acts on them all."""
    page = paging.number(len(items))
    start = (page - 1) * paging.size
    entries = [entry_of(items[index]) for index in range(start, min(start + paging.size, len(items)))]
    pieces = [marked([side.text for side in entry.sides]) for entry in entries]
    values: dict[str, object] = {"entries": list(zip(entries, pieces, strict=True)), "chosen": chosen, "button": button}
    values |= {"page": page, "start": start, "count": len(entries), "total": len(items), "prefix": f"{paging.title} "}
    rows = [
        [
            " ".join(filter(None, [entry.badge, entry.note])) * (side is entry.sides[0]),
            side.label,
            shortened(side.text, _SHOWN_CHARACTERS),
        ]
        for entry in entries
        for side in entry.sides
    ]
    rest = f"\n\n{len(items) - len(entries):,} more" * (len(items) > len(entries))
    buttons = [button, *(one.button for one in entries), *(side.button for one in entries for side in one.sides)]
    return Content(
        lambda is_live: render("listing", is_live=is_live, **values),
        markdown_table(["Note", "Fact", "Text"], rows, [False] * 3) + rest,
        acts={one.key: one.act for one in buttons if one},
    )


def offer(button: Button) -> Content:
    return Content(lambda is_live: render("offer", is_live=is_live, button=button), acts={button.key: button.act})


def marked(texts: list[str]) -> list[list[tuple[str, bool]]]:
    """Each text in pieces, with whether the other text lacks that piece."""
    if len(texts) != 2:
        return [[(shortened(text, _SHOWN_CHARACTERS), False)] for text in texts]
    a, b = (_PIECE.findall(shortened(text, _SHOWN_CHARACTERS)) for text in texts)
    steps = SequenceMatcher(str.isspace, a, b, autojunk=False).get_opcodes()
    return [
        [("".join(a[start:end]), step != "equal") for step, start, end, _, _ in steps if start < end],
        [("".join(b[start:end]), step != "equal") for step, _, _, start, end in steps if start < end],
    ]
