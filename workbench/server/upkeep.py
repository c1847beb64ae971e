"""The dashboard's helper process. It does ahead of time what a page would otherwise wait for."""

import os
import signal
import sys

import workbench
from workbench.formatting import counted, printable


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(10)
    try:
        history = workbench.open(sync=False)
        history.relation("from session_health, cost_attribution")
        if expired := history.keep_up():
            print(
                f"By retention_days in config.toml, the text of {counted(expired, 'session')} was erased.",
                file=sys.stderr,
            )
    except (workbench.WorkbenchError, OSError) as error:
        sys.exit(printable(f"Cannot renew the index: {error}"))
