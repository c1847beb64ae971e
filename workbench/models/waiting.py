"""Wait for a client's coroutine from ordinary code, also in a notebook, whose own loop is running."""

from collections.abc import Awaitable, Callable
from concurrent.futures import wait
from threading import Event
from typing import TypeVar

from anyio.from_thread import start_blocking_portal

from workbench.errors import WorkbenchError

Result = TypeVar("Result")


class Stopped(WorkbenchError):
    """The user did not want to wait."""


def waited_for(work: Callable[[], Awaitable[Result]], stop: Event | None = None) -> Result:
    """Ctrl-C or `stop` cancels it."""
    with start_blocking_portal() as portal:
        future = portal.start_task_soon(work)
        while not wait([future], 0.05).done:
            if stop and stop.is_set():
                raise Stopped("Stopped.")
        return future.result()
