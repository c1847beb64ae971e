"""All that the dashboard serves. There is no route that creates a kernel, reads a file or opens a terminal."""

from asyncio import to_thread
from pathlib import Path
from typing import Any

from jupyter_server.auth.decorator import allow_unauthenticated
from jupyter_server.base.handlers import FileFindHandler, JupyterHandler
from jupyter_server.services.kernels.handlers import KernelHandler
from jupyter_server.services.kernels.websocket import KernelWebsocketHandler
from tornado import web
from voila.configuration import VoilaConfiguration
from voila.paths import collect_static_paths
from voila.shutdown_kernel_handler import VoilaShutdownKernelHandler
from voila.tornado.handler import TornadoVoilaHandler
from voila.utils import get_voila_labextensions_path

from workbench.assets import STATIC, vega_bundle
from workbench.notebook_files import GUIDE_TAG, PAGES, parameters_of, set_parameters

_KERNEL_ID = r"(?P<kernel_id>\w+-\w+-\w+-\w+-\w+)"
_TEMPLATES = Path(__file__).parent / "templates"
_WIDGET_EXTENSIONS = ["@jupyter-widgets/jupyterlab-manager", "@voila-dashboards/widgets-manager8", "anywidget"]
# Voila always loads MathJax, from a CDN unless told otherwise. No page has a formula.
_PAGE_CONFIG = {"fullMathjaxUrl": "/assets/no_mathjax.js", "pages": list(PAGES.items())}


class PageHandler(TornadoVoilaHandler):  # type: ignore[misc]
    @web.authenticated
    async def get(self, name: str) -> None:
        self.xsrf_token  # noqa: B018  Sets the cookie with which a closing page ends its kernel.
        await super().get(f"{name or next(iter(PAGES))}.ipynb")


class RefusalHandler(JupyterHandler):
    @allow_unauthenticated
    def get(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish("Open the link that Workbench printed in the terminal. It holds the token.\n")


class VegaHandler(JupyterHandler):
    @web.authenticated
    async def get(self) -> None:
        self.set_header("Content-Type", "text/javascript; charset=utf-8")
        await self.finish((await to_thread(vega_bundle)).read_bytes())


class KernelStatusHandler(KernelHandler):
    SUPPORTED_METHODS = ("GET",)


def routes(server: Any) -> list[tuple[Any, ...]]:
    voila = VoilaConfiguration(
        parent=server,
        allow_template_override="NO",
        allow_theme_override="NO",
        extension_allowlist=_WIDGET_EXTENSIONS,
        prelaunch_hook=_prepare_notebook,
        page_config_hook=lambda config, **_: config | _PAGE_CONFIG,
    )
    page = {"config": server.config, "template_paths": [str(_TEMPLATES)], "voila_configuration": voila}
    return [
        (f"/({'|'.join(PAGES)}|)", PageHandler, page),
        ("/assets/vega.js", VegaHandler),
        ("/assets/(.*)", FileFindHandler, {"path": [str(STATIC)]}),
        ("/voila/static/(.*)", FileFindHandler, {"path": collect_static_paths(["voila", "nbconvert"], "lab")}),
        ("/voila/labextensions/(.*)", FileFindHandler, {"path": get_voila_labextensions_path()}),
        (f"/voila/api/shutdown/{_KERNEL_ID}", VoilaShutdownKernelHandler),
        (f"/api/kernels/{_KERNEL_ID}", KernelStatusHandler),
        (f"/api/kernels/{_KERNEL_ID}/channels", KernelWebsocketHandler),
    ]


def _prepare_notebook(request: web.RequestHandler, notebook: Any, cwd: str) -> None:
    """The query string sets the parameters that are text. `demo` and the like are not the visitor's to set."""
    names = [name for name, default in parameters_of(notebook).items() if default is None or isinstance(default, str)]
    set_parameters(
        notebook, {name: request.get_query_argument(name) for name in names if name in request.request.query_arguments}
    )
    notebook.cells = [cell for cell in notebook.cells if GUIDE_TAG not in cell.metadata.get("tags", [])]
