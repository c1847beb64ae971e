"""Buttons that do something."""

from collections.abc import Callable
from typing import NamedTuple

from workbench.caches import fingerprint
from workbench.views.panel import Act, Content
from workbench.views.rendering import render


class Button(NamedTuple):
    label: str
    question: str  # Asked before it acts.
    act: Act
    subject: object  # All that it acts on, so that a button from an earlier drawing does nothing else.

    @property
    def key(self) -> str:
        return fingerprint(self.label, self.subject)


def saying(perform: Callable[[], object], said: str = "") -> Act:
    """An act that says this, whatever `perform` returns."""

    def act() -> str:
        perform()
        return said

    return act


def button(label: str, perform: Callable[[], object], subject: object, said: str = "", *, question: str = "") -> Button:
    return Button(label, question, saying(perform, said), subject)


def offer(shown: Button) -> Content:
    return Content(lambda is_live: render("offer", is_live=is_live, button=shown), acts={shown.key: shown.act})
