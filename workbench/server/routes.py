"""All that the dashboard serves. There is no route that creates a kernel, reads a file or opens a terminal."""

from asyncio import Future, to_thread
from typing import Any

from jupyter_server.base.handlers import FileFindHandler
from jupyter_server.services.kernels.handlers import KernelHandler
from jupyter_server.services.kernels.websocket import KernelWebsocketHandler
from tornado import web
from tornado.websocket import WebSocketClosedError
from voila.paths import collect_static_paths
from voila.shutdown_kernel_handler import VoilaShutdownKernelHandler
from voila.utils import get_voila_labextensions_path

from workbench.assets import STATIC, vega_bundle
from workbench.server.api_routes import api_routes
from workbench.server.handler import Handler
from workbench.server.login_routes import LinkHandler, LoginHandler, LogoutHandler
from workbench.server.page_routes import PageHandler, page_settings

_KERNEL_ID = r"(?P<kernel_id>\w+-\w+-\w+-\w+-\w+)"


class VegaHandler(Handler):
    @web.authenticated
    async def get(self) -> None:
        self.set_header("Content-Type", "text/javascript; charset=utf-8")
        await self.settings["vega_built"]
        await self.finish((await to_thread(vega_bundle)).read_bytes())


class OwnKernel:
    """A kernel answers only whoever opened its page."""

    async def prepare(self: Any, *arguments: Any, **options: Any) -> None:
        await super().prepare(*arguments, **options)  # type: ignore[misc]
        if not (self._finished or self.kernel_manager.belongs_to(self.path_kwargs["kernel_id"], self.current_user)):
            raise web.HTTPError(404)


class KernelStatusHandler(OwnKernel, KernelHandler):
    SUPPORTED_METHODS = ("GET",)


class ChannelsHandler(OwnKernel, KernelWebsocketHandler):
    def write_message(self, message: Any, binary: bool = False) -> Future[None]:
        """A page may be left at any moment, and nobody awaits what was being sent to it."""
        try:
            sent = super().write_message(message, binary)
        except WebSocketClosedError:
            sent = Future()
            sent.set_result(None)
        sent.add_done_callback(lambda done: done.cancelled() or done.exception())
        return sent


class ShutdownHandler(OwnKernel, VoilaShutdownKernelHandler):  # type: ignore[misc]
    pass


def routes(server: Any) -> list[tuple[Any, ...]]:
    return [
        ("/login", LoginHandler),
        ("/logout", LogoutHandler),
        ("/view/([^/]+)", LinkHandler),
        ("/assets/vega.js", VegaHandler),
        ("/assets/(.*)", FileFindHandler, {"path": [str(STATIC)]}),
        ("/voila/static/(.*)", FileFindHandler, {"path": collect_static_paths(["voila", "nbconvert"], "lab")}),
        ("/voila/labextensions/(.*)", FileFindHandler, {"path": get_voila_labextensions_path()}),
        (f"/voila/api/shutdown/{_KERNEL_ID}", ShutdownHandler),
        (f"/api/kernels/{_KERNEL_ID}", KernelStatusHandler),
        (f"/api/kernels/{_KERNEL_ID}/channels", ChannelsHandler),
        *api_routes(),
        ("/([a-z0-9_-]*)", PageHandler, page_settings(server)),
    ]
