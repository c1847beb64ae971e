"""The kernels of pages: ready before they are asked for, few, and gone once their visitor is."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from queue import Empty
from typing import Any

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from tornado.web import HTTPError
from traitlets import Dict

from workbench.access.credentials import Level
from workbench.kernels import KERNEL_ARGUMENTS
from workbench.server.handler import Refusal
from workbench.server.identity import Visitor

_SPARE_KERNELS = 2
_REFILL_AFTER_SECONDS = 2.5  # By then the page that took a kernel has been drawn.
_WARM_UP = "import gc; gc.disable(); import workbench.views.warm_up; gc.freeze(); gc.enable()"
_CONNECT_SECONDS, _RECONNECT_SECONDS = 180, 15
_ASK_AGAIN_SECONDS = 0.1
_LAST_ANSWER_SECONDS = 3  # Turning the second factor on ends the session, and its answer has the recovery codes.
_OWNERS_SHARE = 1 / 6  # Viewers cannot take these places.


@dataclass(eq=False)
class _Seat:
    visitor: Visitor
    kernel_id: str | None = None
    until: float = float("inf")  # When it is given up, unless its page is connected.
    ends_at: float = float("inf")  # When it is given up in any case.


_SEAT: ContextVar[_Seat] = ContextVar("seat")


class PromptClient(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Until the kernel's output arrives. Jupyter's own client then waits for 0.2 s of silence."""
        async with asyncio.timeout(timeout):
            while await self.is_alive():
                self.kernel_info()
                with suppress(Empty):
                    await self.get_iopub_msg(timeout=_ASK_AGAIN_SECONDS)
                    return
        raise RuntimeError("The page's kernel has died.")


class KernelPool(AsyncMappingKernelManager):
    environment = Dict().tag(config=True)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._spares: list[asyncio.Task[str]] = []
        self._seats: set[_Seat] = set()
        self._is_closing = False

    def fill(self) -> None:
        """Start the missing spare kernels, one after another."""
        if len(self._spares) < _SPARE_KERNELS and not self._is_closing:
            self._spares.append(task := asyncio.create_task(self._start_spare()))
            task.add_done_callback(self._fill_after)

    def _fill_after(self, started: asyncio.Task[str]) -> None:
        if not (started.cancelled() or started.exception()):
            self.fill()

    async def start_kernel(self, **_: Any) -> str:  # type: ignore[override]
        """Nothing of the request reaches the kernel's command line or environment."""
        asyncio.get_running_loop().call_later(_REFILL_AFTER_SECONDS, self.fill)
        kernel_id = await (self._spares.pop(0) if self._spares else self._start_spare())
        _SEAT.get().kernel_id = kernel_id
        return kernel_id

    @contextmanager
    def seating(self, visitor: Visitor, most: int, has_left: Callable[[], bool]) -> Iterator[None]:
        """Hold a place while a page is drawn, and then until its scripts have connected."""
        viewers = sum(seat.visitor.level < Level.OWNER for seat in self._seats)
        if len(self._seats) >= most or (visitor.level < Level.OWNER and viewers >= int(most * (1 - _OWNERS_SHARE))):
            raise Refusal(
                503,
                f"{len(self._seats)} pages of this dashboard are open, and it can hold no more. Close one, and try "
                "again. Its owner can raise max_pages in the settings.",
            )
        self._seats.add(seat := _Seat(visitor))
        _SEAT.set(seat)
        try:
            yield
        finally:
            seat.until = time.monotonic() + _CONNECT_SECONDS * (not has_left())

    def belongs_to(self, kernel_id: str, visitor: Visitor | None) -> bool:
        return any(seat.kernel_id == kernel_id and seat.visitor == visitor for seat in self._seats)

    async def sweep(self, admits: Callable[[Visitor], bool]) -> None:
        """End the kernels of pages that have gone without saying so, and of visitors who are no longer let in."""
        for seat in list(self._seats):
            if self._kernel_connections.get(seat.kernel_id or ""):
                seat.until = time.monotonic() + _RECONNECT_SECONDS
            is_running = seat.kernel_id in self._kernels
            if seat.kernel_id and not admits(seat.visitor):
                grace = _LAST_ANSWER_SECONDS * (seat.visitor.level == Level.OWNER)
                seat.ends_at = min(seat.ends_at, time.monotonic() + grace)
            if time.monotonic() >= min(seat.until, seat.ends_at) or (seat.kernel_id and not is_running):
                self._seats.discard(seat)
                if seat.kernel_id and is_running:
                    with suppress(KeyError, HTTPError):
                        await self.shutdown_kernel(seat.kernel_id, now=True)  # type: ignore[no-untyped-call]

    async def shutdown_all(self, now: bool = False) -> None:  # type: ignore[override]
        self._is_closing = True
        await asyncio.gather(*self._spares, return_exceptions=True)
        await super().shutdown_all(now=True)

    async def _start_spare(self) -> str:
        # `independent` is off, so a kernel ends when the server does, even if that is killed.
        kernel_id = await super().start_kernel(
            kernel_name="python3", env=self.environment, extra_arguments=KERNEL_ARGUMENTS
        )
        client = self.get_kernel(kernel_id).client()
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        try:
            await client.execute(_WARM_UP, silent=True, reply=True, timeout=120)
        finally:
            client.stop_channels()
        return kernel_id
