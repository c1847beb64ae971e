"""A page over other tools' stores, which has no period to choose."""

from collections.abc import Mapping
from textwrap import dedent

import numpy as np
import polars as pl

from workbench.errors import UsageError, suggestion
from workbench.history import History
from workbench.sqltext import filled, with_steps
from workbench.views.panel import Content
from workbench.views.query_page import QueryPage
from workbench.views.rendering import render
from workbench.views.scenes import Scene


class StorePage(QueryPage):
    """Results are kept until a store changes, so a click costs only what it changes."""

    CHOICES: Mapping[str, Mapping[str, str]]  # Setting, then value to label. The first is the default.
    UNSET: Mapping[str, str]  # Those that are chosen from a list, each with its label for no choice.
    FILTERS: tuple[str, ...]

    def __init__(self, history: History, title: str, **settings: object) -> None:
        self._options: dict[str, list[str]] = {}  # The values of the filters that are chosen from a list.
        self._has_rows = False
        super().__init__(history, title, **settings)

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        for name, known in self.CHOICES.items():
            settings[name] = settings[name] or next(iter(known))
            if settings[name] not in known:
                raise UsageError(f'"{settings[name]}" is no choice for {name}. {suggestion(settings[name], known)}')
        if (key := self._key_of_rows()) != self._rows_key:
            self._rows_key, self._results = key, {}
        self._survey(settings)
        for name, values in self._options.items():
            if changes.get(name) and changes[name] not in values:
                raise UsageError(f'There is no {name} "{changes[name]}". {suggestion(changes[name], values, "Found")}')
        return settings

    def _scene(self, scene: Scene, setting: str) -> Content:
        """A canvas with its legend, and the choices of one setting."""
        counts = np.bincount(scene.colouring.codes, minlength=len(scene.colouring.legend))
        legend = [(*one, None) for one, count in zip(scene.colouring.legend, counts, strict=True) if count]
        return Content(
            lambda is_live: render("legend", legend=legend, is_live=is_live),
            scene=scene,
            choices={setting: self.CHOICES[setting]},
            chosen={setting: self.settings[setting]},
        )

    def _run(self, sql: str) -> pl.DataFrame:
        return self.kept(sql, lambda: self.history.sql(sql))

    def _expand(self, query: str) -> str:
        return with_steps(filled(dedent(query).strip(), **self._placeholders()), self._steps())

    def _is_blank(self) -> bool:
        return not self._has_rows

    def _failures(self) -> dict[str, str]:
        return self.history.attachments.failures

    def _filter_bar(self) -> Content:
        chosen = {name: self.settings[name] for name in self.FILTERS if self.settings[name]}
        values = {
            "page": self,
            "summary": (summary := self._summary()),
            "chosen": chosen,
            "options": {name: known for name, known in self._options.items() if len(known) > 1 or name in chosen},
            "chips": {name: chosen[name] for name in chosen if name not in self.TYPED and name not in self._options},
            "places": self._places(),
            "failures": self._failures_shown(),
            "is_empty": not self._has_rows,
        }
        return Content(lambda is_live: render("store_bar", is_live=is_live, **values), self._heading(summary, chosen))

    def _survey(self, settings: dict[str, str]) -> None:
        """Work out `_has_rows`, `_options` and `look`."""
        raise NotImplementedError

    def _summary(self) -> str:
        raise NotImplementedError

    def _steps(self) -> dict[str, str]:
        """The tables that queries may read, each as SQL."""
        raise NotImplementedError

    def _placeholders(self) -> dict[str, object]:
        raise NotImplementedError
