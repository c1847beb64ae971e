"""The three ways to use a notebook: `workbench dashboard`, `workbench lab` and `workbench report`."""

import gc
from argparse import Namespace
from pathlib import Path

import workbench
from workbench.cli.opening import nothing_found, open_history, sync_aloud
from workbench.cli.options import DEFAULT_PORT
from workbench.cli.output import warn
from workbench.errors import UsageError
from workbench.history import History


def start(options: Namespace) -> None:
    history = _ready_to_serve(open_history(options))
    if not (history.scope.is_disposable or history.catalog.segments() or history.attachments.stores()):
        warn(f"{nothing_found()} Showing the demo history instead.")
        history = _ready_to_serve(workbench.open(demo=True, tz=options.tz, sync=False))
    _serve(history, "127.0.0.1", DEFAULT_PORT, may_move=True, opens_browser=True)


def dashboard(options: Namespace) -> None:
    from workbench.server.dashboard import check_host

    check_host(options.host)
    history = _ready_to_serve(open_history(options))
    _serve(
        history,
        options.host,
        options.port,
        may_move=False,
        opens_browser=options.open,
        allows_writes=options.allow_writes,
    )


def _ready_to_serve(history: History) -> History:
    """Archive the usage. The server does the text, and reports any problems; the demo is small enough to wait for."""
    history.sync(text=history.scope.is_demo)
    return history


def _serve(
    history: History, host: str, port: int, *, may_move: bool, opens_browser: bool, allows_writes: bool = False
) -> None:
    from workbench.server.dashboard import serve

    def announce(address: str, link: str) -> None:
        print(f"workbench dashboard listening on {address}\nOpen {link}", flush=True)

    gc.enable()
    serve(
        history,
        host,
        port,
        may_move=may_move,
        opens_browser=opens_browser,
        allows_writes=allows_writes,
        announce=announce,
    )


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
    from workbench.automation.reports import Report

    parameters = {}
    for parameter in options.parameters:
        name, has_value, value = parameter.partition("=")
        if not has_value:
            raise UsageError(f'"{parameter}" has no value. Write -p {parameter}=VALUE.')
        parameters[name.strip()] = value
    planned = Report(options.name, Path(options.out), parameters)
    history = open_history(options)
    sync_aloud(history, text=True, will_query=False)
    gc.enable()
    planned.write(history.scope)
    print(f"Wrote {options.out}")
