"""Answer the API's questions in a few threads, each with histories of its own."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from workbench.api.rows import as_json
from workbench.config import load_config
from workbench.files import workbench_home
from workbench.history import History
from workbench.scope import Scope
from workbench.server.handler import Refusal

_THREADS = 2
_MOST_WAITING = 64


class Answering:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._own, self._waiting = scope, threading.local(), 0
        self._threads = ThreadPoolExecutor(_THREADS)

    async def answer(self, ask: Callable[[History], object], *, shows_text: bool) -> bytes:
        if self._waiting >= _MOST_WAITING:
            raise Refusal(429, f"{_MOST_WAITING} requests are waiting already. Send fewer at a time.")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._threads.submit(lambda: as_json(ask(self._history(shows_text)))))
        finally:
            self._waiting -= 1

    def _history(self, shows_text: bool) -> History:
        config, held = load_config(workbench_home()), vars(self._own).setdefault("histories", {})
        if shows_text not in held or held[shows_text].config != config:
            held[shows_text] = History(replace(self._scope, shows_text=shows_text), config)
        history: History = held[shows_text]
        return history
