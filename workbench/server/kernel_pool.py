"""Kernels that have done their imports before a page asks for one."""

import asyncio
from typing import Any

from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from traitlets import Dict

from workbench.kernels import KERNEL_ARGUMENTS

_SPARE_KERNELS = 2
_REFILL_AFTER_SECONDS = 2.5  # By then the page that took a kernel has been drawn.
_WARM_UP = "import workbench.views.warm_up"


class KernelPool(AsyncMappingKernelManager):
    environment = Dict().tag(config=True)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._spares: list[asyncio.Task[str]] = []
        self._unused: set[str] = set()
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
        self._unused.discard(kernel_id)
        return kernel_id

    async def cull_kernel_if_idle(self, kernel_id: str) -> None:
        if kernel_id not in self._unused:
            await super().cull_kernel_if_idle(kernel_id)  # type: ignore[no-untyped-call]

    async def shutdown_all(self, now: bool = False) -> None:  # type: ignore[override]
        self._is_closing = True
        await asyncio.gather(*self._spares, return_exceptions=True)
        await super().shutdown_all(now=True)

    async def _start_spare(self) -> str:
        # `independent` is off, so a kernel ends when the server does, even if that is killed.
        kernel_id = await super().start_kernel(
            kernel_name="python3", env=self.environment, extra_arguments=KERNEL_ARGUMENTS
        )
        self._unused.add(kernel_id)
        client = self.get_kernel(kernel_id).client()
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        try:
            await client.execute(_WARM_UP, silent=True, reply=True, timeout=120)
        finally:
            client.stop_channels()
        return kernel_id
