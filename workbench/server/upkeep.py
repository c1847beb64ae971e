"""The dashboard's helper process. It does ahead of time what a page would otherwise wait for."""

import os
import signal
import sys

import workbench
from workbench.formatting import printable


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(10)
    try:
        history = workbench.open(sync=False)
        history.relation("from session_health, cost_attribution")
        history.keep_up()
    except (workbench.WorkbenchError, OSError) as error:
        sys.exit(printable(f"Cannot renew the index: {error}"))
