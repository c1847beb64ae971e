"""A panel: one card of a page, shown as a live widget or, where none can run, as plain HTML and Markdown."""

import os
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import anywidget
import polars as pl
import traitlets
from IPython.core.getipython import get_ipython
from markupsafe import Markup

from workbench.assets import STATIC, style_sheet, vega_bundle
from workbench.errors import ChangedError, RefusedError, WorkbenchError
from workbench.files import unique_name
from workbench.formatting import csv_text
from workbench.notebook_files import SUMMARY_TYPE
from workbench.scope import DASHBOARD_VARIABLE, VIEWING, WRITABLE
from workbench.views.rendering import markdown_text, render

if TYPE_CHECKING:
    from workbench.views.scenes import Scene

Width = Literal["full", "half", "wide", "narrow"]
Act = Callable[[], "str | Content"]  # Does something, and says what came of it.

# Holds the tables still while the dashboard first draws a page, which then looks for new rows only once.
FIRST_DRAWING = ExitStack()

_STATIC_CHART_WIDTHS: dict[Width, int] = {"full": 1100, "wide": 780, "half": 520, "narrow": 300}


@dataclass(frozen=True)
class Content:
    """What a panel shows for the page's present selection."""

    html: Callable[[bool], Markup]
    markdown: str = ""
    chart: dict[str, Any] | None = None
    frame: pl.DataFrame | None = None
    sql: str | None = None
    note: str = ""
    hint: str = ""  # How to use it, where it is live.
    choices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Setting, then value to label.
    chosen: Mapping[str, str] = field(default_factory=dict)
    sliders: Mapping[str, float] = field(default_factory=dict)  # Settings from 0.5 to 1.
    steps: Mapping[str, list[str]] = field(default_factory=dict)  # Settings that slide over a list of values.
    scene: "Scene | None" = None
    acts: Mapping[str, Act] = field(default_factory=dict)  # All that its buttons can do, by their keys.
    entries: Mapping[str, Callable[[str], None]] = field(default_factory=dict)  # What takes the text typed into a box.
    files: Mapping[str, tuple[str, Callable[[], str]]] = field(default_factory=dict)  # Downloads, each with its name.
    forms: Mapping[str, Callable[[dict[str, str]], "str | Content"]] = field(default_factory=dict)
    summary: str = ""  # A few lines of plain text, for a message that brings the report.
    is_hidden: bool = False


HIDDEN = Content(lambda _: Markup(), is_hidden=True)


def message(text: str, *, is_error: bool = False, is_notice: bool = False) -> Content:
    return Content(lambda _: render("message", text=text, is_error=is_error, is_notice=is_notice), markdown_text(text))


class PanelWidget(anywidget.AnyWidget):
    _esm = (STATIC / "panel.js").read_text(encoding="utf-8")
    view = traitlets.Dict().tag(sync=True)


class Panel:
    def __init__(
        self,
        title: str | None,
        build: Callable[[], Content],
        on_change: Callable[[dict[str, str]], None],
        on_poll: Callable[[], None],
        width: Width = "full",
    ) -> None:
        """A panel with no title is drawn bare, without its card."""
        self.title, self.width = title, width
        self._build, self._on_change, self._on_poll = build, on_change, on_poll
        self.content = build()
        self.widget: PanelWidget | None = None
        self.is_first, self.poll_seconds = False, 0.0
        self.notice: Content | None = None  # What came of its last act.
        self._key = unique_name()
        self._revision, self._url_query = 0, ""

    @property
    def frame(self) -> pl.DataFrame | None:
        """The rows on show."""
        return self.content.frame

    def refresh(self, revision: int, url_query: str) -> None:
        try:
            self.content = self._build()
        except WorkbenchError as error:
            self.content = message(str(error), is_error=True)
        self._revision, self._url_query = revision, url_query
        self.notice = None if url_query else self.notice
        if self.widget:
            self.widget.view = self._view()

    def act(self, key: str) -> None:
        """Do what one of the buttons on show does."""
        self._perform(self.content.acts.get(key, _refuse))

    def submit(self, key: str, values: Mapping[str, object]) -> None:
        """Send one of the forms on show."""
        take, texts = self.content.forms.get(key), defaultdict[str, str](str)
        texts |= {name: str(value).encode(errors="replace").decode() for name, value in values.items()}
        self._perform(lambda: take(texts) if take else _refuse())

    def _perform(self, act: Act) -> None:
        try:
            if is_viewing():
                raise RefusedError("A viewer can only look.")
            said = act()
            self.notice = said if isinstance(said, Content) else message(said, is_notice=True) if said else None
        except (WorkbenchError, OSError) as error:
            self.notice = message(str(error), is_error=True)
        self._on_change({})

    def html(self, *, is_live: bool, svg: str = "") -> Markup:
        if self.content.is_hidden:
            return Markup('<section class="wb-hidden" hidden></section>')
        return render("panel", panel=self, content=self.content, is_live=is_live, svg=Markup(svg))

    def _view(self) -> dict[str, object]:
        view: dict[str, object] = {
            "key": self._key,
            "width": self.width,
            "html": str(self.html(is_live=True)),
            "chart": self.content.chart,
            "scene": self.content.scene and self.content.scene.for_browser(),
            "revision": self._revision,
        }
        if self.is_first and in_dashboard():
            view |= {"pollSeconds": self.poll_seconds, "urlQuery": self._url_query}
        return view

    def _receive(self, widget: PanelWidget, request: object, _buffers: object) -> None:
        FIRST_DRAWING.close()
        scene = self.content.scene
        match request:
            case {"set": dict(changes)}:
                self._on_change({str(name): str(value or "") for name, value in changes.items()})
            case {"poll": True}:
                try:
                    self._on_poll()
                finally:
                    widget.send({"polled": True})
            case {"describe": int(index)} if scene and 0 <= index < len(scene.points):
                widget.send({"index": index, "text": scene.describe(index)})
            case {"choose": int(index), "isDouble": bool(is_double)} if scene and 0 <= index < len(scene.points):
                self._on_change(scene.choose(index, is_double))
            case {"act": str(key)}:
                self.act(key)
            case {"form": str(key), "values": dict(values)}:
                self.submit(key, values)
            case {"entry": str(name), "text": str(text)} if name in self.content.entries:
                self._perform(lambda: self.content.entries[name](text) or "")
            case {"file": str(name)} if name in self.content.files:
                file_name, write = self.content.files[name]
                widget.send({"name": file_name, "file": write()})
            case {"download": True} if self.frame is not None:
                name = "-".join((self.title or "figures").lower().split())
                # The byte order mark makes spreadsheets read the file as UTF-8.
                widget.send({"name": f"{name}.csv", "file": f"\ufeff{csv_text(self.frame.columns, self.frame.rows())}"})

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        bundle: dict[str, object] = {"text/plain": f"<Panel {self.title or ''}>"}
        if in_dashboard() or _has_front_end():
            if not in_dashboard():
                _load_assets()
            if self.widget is None:
                self.widget = PanelWidget(view=self._view())
                self.widget.on_msg(self._receive)
            view = {"version_major": 2, "version_minor": 1, "model_id": self.widget.model_id}
            bundle["application/vnd.jupyter.widget-view+json"] = view
        if self.widget and in_dashboard():
            return bundle | {"application/vnd.workbench.panel+json": self.widget.view}
        return bundle | self._static_forms()

    def _static_forms(self) -> dict[str, str]:
        svg, markdown = "", [f"## {markdown_text(self.title)}"] if self.title and not self.content.is_hidden else []
        markdown += [markdown_text(self.content.note), self.content.markdown]
        if chart := self.content.scene.as_chart() if self.content.scene else self.content.chart:
            import vl_convert

            chart = chart | {"width": _STATIC_CHART_WIDTHS[self.width]}
            svg = vl_convert.vegalite_to_svg(chart, allowed_base_urls=[])
            markdown.insert(2, f"![Chart](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})")
        style = f"<style>{style_sheet()}</style>" if self.is_first else ""
        return {
            "text/html": style + str(self.html(is_live=False, svg=svg)),
            "text/markdown": "\n\n".join(filter(None, markdown)),
            SUMMARY_TYPE: self.content.summary,
        }


def _refuse() -> str:
    raise ChangedError


def in_dashboard() -> bool:
    return DASHBOARD_VARIABLE in os.environ


def may_write() -> bool:
    """Whether buttons may change other tools' stores. In a notebook, its user could do so anyway."""
    return os.environ.get(DASHBOARD_VARIABLE, WRITABLE) == WRITABLE


def is_viewing() -> bool:
    return os.environ.get(DASHBOARD_VARIABLE) == VIEWING


def _has_front_end() -> bool:
    """nbconvert would keep a widget and drop its static form. Unlike a person, it allows no input."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))


@cache
def _load_assets() -> list[anywidget.AnyWidget]:
    """Send the scripts and the style sheet once per kernel, in widgets that are never shown."""

    class Assets(anywidget.AnyWidget):
        _esm = vega_bundle().read_text(encoding="utf-8")
        _css = style_sheet()

    class Canvas(anywidget.AnyWidget):
        _esm = (STATIC / "scene.js").read_text(encoding="utf-8")

    return [Assets(), Canvas()]
