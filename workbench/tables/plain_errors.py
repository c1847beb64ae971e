"""Our own queries too can meet Ctrl-C, a full disk or a damaged file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def plain_errors() -> Iterator[None]:
    """`mistakes.explained`, for code that may never start DuckDB. It is a decorator too."""
    try:
        yield
    except Exception:
        if "_duckdb" not in sys.modules:
            raise
        from workbench.tables.mistakes import explained

        with explained():
            raise
