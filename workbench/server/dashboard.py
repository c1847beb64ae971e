"""The dashboard: a Jupyter Server that serves Voila pages and nothing else."""

import errno
import ipaddress
import logging
import os
import secrets
import signal
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from jupyter_server.auth.identity import IdentityProvider, User
from jupyter_server.serverapp import ServerApp
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import RequestHandler
from traitlets.config import Config

from workbench.assets import vega_bundle
from workbench.errors import UsageError, WorkbenchError
from workbench.files import shipped
from workbench.history import History
from workbench.kernels import OwnPython, kernel_config, kernel_environment
from workbench.scope import DASHBOARD_VARIABLE, READ_ONLY, WRITABLE
from workbench.server.background import keep_in_sync
from workbench.server.kernel_pool import KernelPool
from workbench.server.routes import RefusalHandler, routes

_WIDGET_MESSAGES = ["comm_open", "comm_close", "comm_msg", "comm_info_request", "kernel_info_request"]
# The browser itself refuses any request to another host. Vega compiles expressions, and widgets load from blobs.
_CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'; base-uri 'none'"
)


class TokenIdentity(IdentityProvider):
    """Takes the server's token, and once only the token in the link that was handed to the browser.

    Other users of a machine can read a browser's command line.
    """

    single_use_token = ""

    def get_handlers(self) -> list[tuple[str, object]]:
        return [("/login", RefusalHandler)]

    async def get_user_token(self, handler: RequestHandler) -> User | None:
        given = handler.get_argument("token", "").encode()
        if self.single_use_token and secrets.compare_digest(given, self.single_use_token.encode()):
            self.single_use_token = ""
            return self.generate_anonymous_user(handler)
        return await super().get_user_token(handler)


class Dashboard(ServerApp):
    default_services = ()  # type: ignore[assignment]

    def load_config_file(self, *_: Any, **__: Any) -> None:
        """The user's Jupyter settings must not loosen this server."""

    def init_signal(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stop(from_signal=True))

    def write_server_info_file(self) -> None:
        """Other Jupyter tools have no use for this server or its token."""

    write_browser_open_files = write_server_info_file


def check_host(host: str) -> None:
    try:
        is_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    if not is_loopback:
        raise UsageError(f'The dashboard listens on loopback only, not on "{host}". From afar, use an SSH tunnel.')


def serve(
    history: History,
    host: str,
    port: int,
    *,
    may_move: bool,
    opens_browser: bool,
    allows_writes: bool,
    announce: Callable[[str, str], None],
) -> None:
    """Serve until interrupted. `announce` gets the address, and the link with its token."""
    check_host(host)
    try:
        sockets = bind_sockets(port, host)
    except OSError as error:
        if not (may_move and error.errno == errno.EADDRINUSE):
            raise WorkbenchError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            ) from None
        sockets = bind_sockets(0, host)
    port = sockets[0].getsockname()[1]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    token = os.environ.get("WORKBENCH_TOKEN") or secrets.token_hex(24)

    with TemporaryDirectory(prefix="workbench-") as folder:
        os.environ["JUPYTER_RUNTIME_DIR"] = folder
        variables = history.scope.environment(is_synced_elsewhere=True)
        variables[DASHBOARD_VARIABLE] = WRITABLE if allows_writes else READ_ONLY
        server: Any = Dashboard.instance(config=_config(variables, Path(folder), host, port, token))
        server.initialize(argv=[], find_extensions=False, new_httpserver=False)
        server.web_app.add_handlers(".*", routes(server))

        def start() -> None:
            HTTPServer(server.web_app, max_body_size=2**20).add_sockets(sockets)
            server.kernel_manager.fill()
            # The first build holds the interpreter for two seconds, so the kernel and the browser start before it.
            threading.Timer(0.5, vega_bundle).start()
            announce(address, f"{address}?token={quote(token, safe='')}")
            if opens_browser:
                server.identity_provider.single_use_token = single_use = secrets.token_hex(24)
                threading.Thread(target=webbrowser.open, args=[f"{address}?token={single_use}"], daemon=True).start()

        with keep_in_sync(history):
            server.io_loop.add_callback(start)
            server.start_ioloop()


def _config(variables: dict[str, str], folder: Path, host: str, port: int, token: str) -> Config:
    config: Any = kernel_config(folder)
    config.ServerApp.update(
        ip=host,
        port=port,
        root_dir=str(shipped("notebooks")),
        allow_remote_access=False,
        allow_unauthenticated_access=False,
        cookie_secret=os.urandom(32),
        log_level=logging.ERROR,
        identity_provider_class=TokenIdentity,
        kernel_manager_class=KernelPool,
        kernel_spec_manager_class=OwnPython,
        tornado_settings={"headers": {"Content-Security-Policy": _CONTENT_POLICY, "Referrer-Policy": "same-origin"}},
    )
    config.IdentityProvider.update(token=token, cookie_options={"samesite": "Lax", "expires_days": None})
    config.KernelPool.update(
        environment=kernel_environment(folder, variables),
        allowed_message_types=_WIDGET_MESSAGES,
        cull_idle_timeout=120,  # Only once its page has gone without saying so.
        cull_interval=60,
    )
    config.ContentsManager.files_handler_class = None
    config.KernelManager.autorestart = False
    return Config(config)
