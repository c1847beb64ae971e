"""A page: some settings, and the panels that follow them."""

from collections.abc import Callable, Mapping
from urllib.parse import urlencode

from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.history import History
from workbench.views.panel import FIRST_DRAWING, Content, Panel, Width

_MAX_URL_VALUE = 4000


class Page:
    """Settings are text, as in a URL, and an empty one is unset."""

    SETTINGS: tuple[str, ...] = ()

    def __init__(self, history: History, title: str, settings: Mapping[str, object]) -> None:
        self.history, self.title = history, title
        self.settings = dict.fromkeys(self.SETTINGS, "")
        self.panels: dict[str, Panel] = {}
        self.mistake = ""
        self._revision, self._is_open = 0, False
        self._change(settings)
        self._is_open = True

    @property
    def poll_seconds(self) -> float:
        """How often the dashboard asks whether the page has anything new."""
        return 3

    def set(self, /, **changes: object) -> None:
        """Change settings as the page's controls do, and redraw every panel."""
        FIRST_DRAWING.close()
        with self.history.database.frozen():
            self._change(changes)
            self._redraw(is_new_address=bool(changes))

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        """Check the changed settings, work out what follows from them, and return them all."""
        raise NotImplementedError

    def _change(self, changes: Mapping[str, object]) -> None:
        for name in changes.keys() - self.settings.keys():
            raise UsageError(f'This page has no setting "{name}". {suggestion(name, self.settings)}')
        texts = {name: "" if value is None else str(value) for name, value in changes.items()}
        self.settings.update(self._apply(self.settings | texts, texts))
        self.mistake = ""

    def _take_input(self, changes: dict[str, str]) -> None:
        try:
            self.set(**changes)
        except WorkbenchError as error:
            self.mistake = str(error)
            self._redraw(is_new_address=False)

    def _follow_archive(self) -> None:
        """Called every few seconds while the page is on show in the dashboard."""

    def _redraw(self, *, is_new_address: bool) -> None:
        self._revision += 1
        url_query = urlencode({name: value for name, value in self.settings.items() if 0 < len(value) < _MAX_URL_VALUE})
        for panel in self.panels.values():
            panel.poll_seconds = self.poll_seconds
            panel.refresh(self._revision, url_query if is_new_address else "")

    def _add(self, key: str, title: str | None, build: Callable[[], Content], width: Width = "full") -> Panel:
        """Running a cell again replaces its panel."""
        panel = self.panels[key] = Panel(title, build, self._take_input, self._follow_archive, width)
        panel.is_first, panel.poll_seconds = key == "header", self.poll_seconds
        return panel
