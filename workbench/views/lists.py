"""Facts as lists: one to a row, or two side by side with their difference marked."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

from workbench.formatting import shortened
from workbench.memory.wording import WORD
from workbench.views.buttons import Button
from workbench.views.paging import Paging
from workbench.views.panel import Content
from workbench.views.rendering import markdown_table, render

Item = TypeVar("Item")

_SHOWN_CHARACTERS = 1500
_PIECE = re.compile(rf"{WORD.pattern}|\s+|.", re.DOTALL)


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


def listing(
    items: Sequence[Item], entry_of: Callable[[Item], Entry], paging: Paging, chosen: str, button: Button | None = None
) -> Content:
    """One page of items. `button` acts on them all."""
    entries = list(map(entry_of, items[paging.shown(len(items))]))
    pieces = [marked([side.text for side in entry.sides]) for entry in entries]
    values: dict[str, object] = {"entries": list(zip(entries, pieces, strict=True)), "chosen": chosen, "button": button}
    values |= paging.pager(len(items))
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
