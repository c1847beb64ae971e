"""A page: a notebook, run by Voila in a kernel that knows who is looking."""

from typing import Any, cast

import nbformat
from tornado import web
from voila.configuration import VoilaConfiguration
from voila.tornado.handler import TornadoVoilaHandler

from workbench.access.credentials import Level
from workbench.config import load_config
from workbench.errors import UsageError, WorkbenchError
from workbench.files import workbench_home
from workbench.notebook_files import (
    GUIDE_TAG,
    PAGES,
    PAGES_WITHOUT_TEXT,
    all_pages,
    label_of,
    parameters_of,
    set_parameters,
)
from workbench.scope import DASHBOARD_VARIABLE, READ_ONLY, VIEWING, WRITABLE, Scope
from workbench.server.handler import TEMPLATES, Handler, Refusal
from workbench.server.kernel_pool import KernelPool

_WIDGET_EXTENSIONS = ["@jupyter-widgets/jupyterlab-manager", "@voila-dashboards/widgets-manager8", "anywidget"]


class PageHandler(Handler, TornadoVoilaHandler):  # type: ignore[misc]
    _has_left = False

    def on_connection_close(self) -> None:
        self._has_left = True

    @web.authenticated
    async def get(self, name: str) -> None:
        name, pages = name or next(iter(PAGES)), all_pages()
        if name not in pages:
            raise Refusal(404, "There is no such page.")
        visitor = self.require(level_of(name))
        try:
            notebook, config = nbformat.read(pages[name], 4), load_config(workbench_home())
            self._take_parameters(notebook)
        except (WorkbenchError, ValueError, AttributeError, SyntaxError, nbformat.ValidationError) as error:
            is_told = visitor.level == Level.OWNER
            raise Refusal(
                400 if isinstance(error, UsageError) else 422, f"This page cannot run. {str(error) * is_told}"
            ) from None
        variables = variables_for(self.settings["scope"], visitor.level, allows_writes=self.settings["allows_writes"])
        notebook.cells.insert(0, nbformat.v4.new_code_cell(f"__import__('os').environ.update({variables!r})"))
        notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
        own = {
            "page": name,
            "pages": [(one, label_of(one)) for one in pages if level_of(one) <= visitor.level],
            "isViewer": visitor.level < Level.OWNER,
            "canLogOut": self.gate.wants_password(),
            "xsrf": self.xsrf_token.decode(),  # Its cookie also lets a closing page end its kernel.
            "fullMathjaxUrl": "/assets/no_mathjax.js",  # Voila always loads MathJax, by default from a CDN.
        }
        self.notebook, self.page_config_hook = notebook, lambda config, **_: config | own
        with cast(KernelPool, self.kernel_manager).seating(visitor, config.dashboard.max_pages, lambda: self._has_left):
            await TornadoVoilaHandler.get(
                self, f"{next(iter(PAGES))}.ipynb"
            )  # Voila wants a file, which the hook then replaces.

    def _take_parameters(self, notebook: Any) -> None:
        """The query string sets those that are text. `demo` and the like are not the visitor's to set."""
        names = (name for name, default in parameters_of(notebook).items() if isinstance(default, str | None))
        given = (name for name in names if name in self.request.query_arguments)
        set_parameters(notebook, {name: self.get_query_argument(name) for name in given})
        notebook.cells = [cell for cell in notebook.cells if GUIDE_TAG not in cell.metadata.get("tags", [])]


def level_of(page: str) -> Level:
    """An added page runs its author's code, which may show anything."""
    if page in PAGES_WITHOUT_TEXT:
        return Level.FIGURES
    return Level.TEXT if page in PAGES and page not in ("operations", "ask") else Level.OWNER


def variables_for(scope: Scope, level: Level, *, allows_writes: bool = False) -> dict[str, str]:
    role = VIEWING if level < Level.OWNER else WRITABLE if allows_writes else READ_ONLY
    return scope.environment(is_synced_elsewhere=True, shows_text=level >= Level.TEXT) | {DASHBOARD_VARIABLE: role}


def page_settings(server: Any) -> dict[str, Any]:
    voila = VoilaConfiguration(
        parent=server,
        allow_template_override="NO",
        allow_theme_override="NO",
        extension_allowlist=_WIDGET_EXTENSIONS,
        prelaunch_hook=lambda handler, **_: handler.notebook,
    )
    return {"config": server.config, "template_paths": [str(TEMPLATES)], "voila_configuration": voila}
