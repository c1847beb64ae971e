"""The progress bar of a sync."""

import sys
from typing import Any

from workbench.archive.sync import Progress
from workbench.readers.records import Layer


class ProgressBar(Progress):
    """Draws on standard error, in a terminal only, and only for a sync that is large enough to need workers."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._has_waited = False

    def waiting(self) -> None:
        if not self._has_waited:
            self._has_waited = True
            print("Waiting for another sync to finish.", file=sys.stderr)

    def started(self, layer: Layer, size: int) -> None:
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(desc=f"Reading {layer}", total=size, unit="B", unit_scale=True, leave=False)

    def advanced(self, size: int) -> None:
        if self._bar is not None:
            self._bar.update(size)

    def finished(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
