"""The answer of an analysis."""

from collections.abc import Iterable
from typing import Any


class Rows(list[dict[str, Any]]):
    """A list that knows its columns even when it is empty."""

    def __init__(self, rows: Iterable[dict[str, Any]] = (), columns: Iterable[str] = ()) -> None:
        super().__init__(rows)
        self.columns = list(columns)
