"""The three ways to use a notebook: `workbench dashboard`, `workbench lab` and `workbench report`."""

import gc
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import workbench
from workbench.addresses import DEFAULT_PORT, is_loopback
from workbench.cli.opening import nothing_found, open_history, sync_aloud
from workbench.cli.output import warn
from workbench.formatting import printable_lines
from workbench.history import History

if TYPE_CHECKING:
    from workbench.server.dashboard import Listening


def start(options: Namespace) -> None:
    from workbench.server.dashboard import Listening

    history = _ready_to_serve(open_history(options))
    if not (history.scope.is_disposable or history.catalog.segments() or history.attachments.stores()):
        warn(f"{nothing_found()} Showing the demo history instead.")
        history = _ready_to_serve(workbench.open(demo=True, tz=options.tz, sync=False))
    _serve(history, Listening("127.0.0.1", DEFAULT_PORT, may_move=True), opens_browser=True)


def dashboard(options: Namespace) -> None:
    from workbench.server.dashboard import Listening

    history = open_history(options)
    listening = Listening(options.host, options.port, certificate=options.certfile, key=options.keyfile)
    listening.check(history.config)
    if not (is_loopback(options.host) or options.certfile):
        warn(f"Port {options.port} has no TLS, so let only your proxy or private network reach it.")
    choices = {"opens_browser": options.open, "allows_writes": options.allow_writes, "is_attached": options.attached}
    _serve(_ready_to_serve(history), listening, **choices)


def mcp(options: Namespace) -> None:
    from workbench.server.mcp_server import serve

    gc.enable()
    serve(open_history(options))


def install_in_hermes(options: Namespace) -> None:
    from workbench.hermes.installing import install

    tab, provider = install(options.profile, options.url, options.path)
    hermes = f"hermes -p {options.profile}" if options.profile else "hermes"
    print(f"Wrote {tab} and {provider}")
    print(f"For the tab in its dashboard, run: {hermes} plugins enable {tab.name}")
    print(f"To keep its memory in a signed ledger, run: {hermes} memory setup {provider.name}")


def _ready_to_serve(history: History) -> History:
    """Archive the usage. The server does the text, and reports any problems; the demo is small enough to wait for."""
    history.sync(text=history.scope.is_demo)
    return history


def _serve(history: History, listening: "Listening", **choices: bool) -> None:
    from workbench.server.dashboard import serve

    def announce(address: str, link: str) -> None:
        print(f"workbench dashboard listening on {address}\nOpen {link}", flush=True)

    gc.enable()
    serve(history, listening, announce, **choices)


def lab(options: Namespace) -> None:
    from workbench.notebook_files import own_copies
    from workbench.server.lab import launch

    history = open_history(options)
    sync_aloud(history, text=True, will_query=False)
    folder, outdated = own_copies()
    warn(f"Your notebooks are in {folder}.")
    if outdated:
        warn(f"There is a newer version of {', '.join(outdated)}. To get it, rename or delete your copy.")
    gc.enable()
    launch(history.scope, folder, options.port, opens_browser=not options.no_browser)


def report(options: Namespace) -> None:
    from workbench.automation.jobs import parameters_in
    from workbench.automation.reports import Report

    planned = Report(options.name, Path(options.out), parameters_in(options.parameters))
    history = open_history(options)
    sync_aloud(history, text=True, will_query=False, needs_sessions=False)
    gc.enable()
    planned.write(history.scope)
    print(printable_lines(planned.summary()) if options.summary else f"Wrote {options.out}")
