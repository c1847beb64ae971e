"""The dashboard: a Jupyter Server that serves Voila pages and our API, and nothing else."""

import asyncio
import errno
import logging
import os
import signal
import ssl
import subprocess
import threading
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from socket import socket
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from jupyter_server.serverapp import ServerApp
from tornado.ioloop import PeriodicCallback
from tornado.netutil import bind_sockets
from traitlets.config import Config as JupyterConfig

from workbench.access.credentials import Level
from workbench.access.login import Login
from workbench.addresses import is_loopback
from workbench.automation.operations import Operations
from workbench.config import Config
from workbench.errors import UsageError, WorkbenchError
from workbench.files import shipped, workbench_home
from workbench.history import History
from workbench.kernels import OwnPython, kernel_config, kernel_environment
from workbench.processes import python_command, take_input
from workbench.server.answering import Answering
from workbench.server.background import keep_in_sync
from workbench.server.bodies import MAX_DRAINED_BYTES, CappedServer
from workbench.server.identity import Gate, Identity
from workbench.server.kernel_pool import KernelPool, PromptClient
from workbench.server.page_routes import variables_for
from workbench.server.routes import routes

_SHARED_TOKEN_CHARACTERS = 24
_SWEEP_MILLISECONDS = 500
_WIDGET_MESSAGES = ["comm_open", "comm_close", "comm_msg", "comm_info_request", "kernel_info_request"]
# The browser itself refuses any request to another host. Vega compiles expressions, and widgets load from blobs.
_CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'; base-uri 'none'; "
    "form-action 'self'"
)


class Listening(NamedTuple):
    host: str
    port: int
    may_move: bool = False  # To a free port, if that one is taken.
    certificate: str | None = None
    key: str | None = None

    def check(self, config: Config) -> None:
        """Refuse to share a dashboard that has no password, or whose pages would cross the network in clear."""
        if self.is_shared(config):
            if not Login(workbench_home()).has_password():
                where = config.dashboard.url if is_loopback(self.host) else self.host
                raise UsageError(
                    f'To be reached at "{where}", the dashboard needs a password. Run `workbench login password`.'
                )
            if 0 < len(os.environ.get("WORKBENCH_TOKEN", "")) < _SHARED_TOKEN_CHARACTERS:
                raise UsageError(f"A shared dashboard's WORKBENCH_TOKEN needs {_SHARED_TOKEN_CHARACTERS} characters.")
        if not (self.tls() or is_loopback(self.host) or config.dashboard.url):
            raise UsageError(
                f'At "{self.host}" the password and the pages would cross the network in clear. Add --certfile and '
                "--keyfile. Behind a proxy or a VPN, set `url` under [dashboard] in config.toml instead."
            )

    def is_shared(self, config: Config) -> bool:
        return bool(config.dashboard.url) or not is_loopback(self.host)

    def tls(self) -> ssl.SSLContext | None:
        if not (self.certificate or self.key):
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate or "", self.key)
        except OSError as error:
            raise UsageError(f"--certfile and --keyfile must be a certificate and its key, as PEM: {error}.") from None
        return context

    def bind(self) -> list[socket]:
        try:
            return bind_sockets(self.port, self.host)
        except OSError as error:
            if self.may_move and error.errno == errno.EADDRINUSE:
                return bind_sockets(0, self.host)
            cause = f"Cannot listen on port {self.port} of {self.host}: {error.strerror}"
            raise WorkbenchError(f"{cause}. Choose another with --port.") from None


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


def serve(
    history: History, listening: Listening, announce: Callable[[str, str], None], *, opens_browser: bool = False,
    allows_writes: bool = False, is_attached: bool = False,
) -> None:  # fmt: skip
    """Serve until interrupted or, if it is attached, until standard input ends. `announce` gets the address and a
    link."""
    listening.check(history.config)
    given = take_input() if is_attached else None
    sockets, host, tls = listening.bind(), listening.host, listening.tls()
    listening = listening._replace(port=sockets[0].getsockname()[1])
    address = f"http{'s' * bool(tls)}://{f'[{host}]' if ':' in host else host}:{listening.port}/"

    with TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True) as folder:
        server = assemble(history, listening, Path(folder), allows_writes=allows_writes)
        gate, operations = server.web_app.settings["gate"], server.web_app.settings["operations"]

        # Without a token of its own choosing, a program that starts it only passes the link on.
        is_passed_on = is_attached and not gate.fixed_token

        def announce_link() -> str:
            token = gate.single_use_token() if is_passed_on else gate.token
            link = address if gate.wants_password() else f"{address}?token={quote(token, safe='')}"
            announce(address, history.config.dashboard.url or link)
            return link

        def start() -> None:
            # Only a proxy on this machine is believed about where a request came from.
            is_proxied = bool(history.config.dashboard.url) and is_loopback(host)
            http = CappedServer(server.web_app, max_body_size=MAX_DRAINED_BYTES, ssl_options=tls, xheaders=is_proxied)
            http.add_sockets(sockets)
            server.kernel_manager.fill()
            PeriodicCallback(lambda: server.kernel_manager.sweep(gate.still_admits), _SWEEP_MILLISECONDS).start()
            # Its first build would hold this interpreter for two seconds.
            command = python_command("workbench.assets:build_apart")
            build = partial(subprocess.run, command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            server.web_app.settings["vega_built"] = asyncio.ensure_future(asyncio.to_thread(build))
            operations.log.write("info", "server", f"Listening on {address}")
            link = announce_link()
            if opens_browser:
                once = link if is_passed_on else f"{address}?token={gate.single_use_token()}"
                threading.Thread(target=webbrowser.open, args=[once], daemon=True).start()
            if given is not None:
                threading.Thread(target=_follow_input, args=[given, server, announce_link], daemon=True).start()

        with keep_in_sync(history), operations.in_background():
            server.io_loop.add_callback(start)
            server.start_ioloop()


def assemble(history: History, listening: Listening, folder: Path, *, allows_writes: bool) -> Any:
    """The server with all its routes, before it listens."""
    os.environ["JUPYTER_RUNTIME_DIR"] = str(folder)
    server: Any = Dashboard.instance(config=_config(history, listening, folder))
    server.initialize(argv=[], find_extensions=False, new_httpserver=False)
    server.log.setLevel(logging.ERROR)  # Jupyter sets only its handler's, and so makes a record of every message.
    server.web_app.settings.update(
        gate=Gate(is_shared=listening.is_shared(history.config)),
        session_cookie=f"workbench-{listening.port}",
        operations=Operations(history),
        scope=history.scope,
        catalog=history.catalog,
        answering=Answering(history.scope),
        sql_answering=Answering(history.scope),
        allows_writes=allows_writes,
        log_function=lambda _: None,  # Jupyter's would print a viewer's link.
    )
    server.web_app.add_handlers(".*", routes(server))
    return server


def _follow_input(descriptor: int, server: Any, announce_link: Callable[[], object]) -> None:
    """Each line asks for a link, and the end stops the server."""
    while typed := os.read(descriptor, 1024):
        for _ in range(typed.count(b"\n")):
            server.io_loop.add_callback(announce_link)
    server.io_loop.add_callback(server.stop)


def _config(history: History, listening: Listening, folder: Path) -> JupyterConfig:
    config: Any = kernel_config(folder)
    config.ServerApp.update(
        ip=listening.host,
        port=listening.port,
        root_dir=str(shipped("notebooks")),
        allow_remote_access=not is_loopback(listening.host),
        local_hostnames=["localhost", urlsplit(history.config.dashboard.url or "//localhost").hostname],
        allow_unauthenticated_access=False,
        cookie_secret=os.urandom(32),
        log_level=logging.ERROR,
        identity_provider_class=Identity,
        kernel_manager_class=KernelPool,
        kernel_spec_manager_class=OwnPython,
        tornado_settings={"headers": {"Content-Security-Policy": _CONTENT_POLICY, "Referrer-Policy": "same-origin"}},
    )
    # A kernel may do least, until its page says who is looking.
    variables = variables_for(history.scope, Level.FIGURES)
    config.KernelPool.update(environment=kernel_environment(folder, variables), allowed_message_types=_WIDGET_MESSAGES)
    config.ContentsManager.files_handler_class = None
    config.KernelManager.autorestart = False
    config.AsyncKernelManager.client_factory = PromptClient
    return JupyterConfig(config)
