"""Your AI agents' history, as a database that you own."""

from typing import TYPE_CHECKING

from workbench.errors import UsageError, WorkbenchError

__version__ = "0.1.0"
__all__ = ["History", "UsageError", "WorkbenchError", "open"]

if TYPE_CHECKING:
    from workbench.history import History
    from workbench.opening import open  # noqa: A004
else:

    def __getattr__(name):
        # Loaded on first use, as sync workers import this package and need none of it.
        if name not in ("History", "open"):
            raise AttributeError(f"module 'workbench' has no attribute {name!r}")
        from workbench import opening

        return getattr(opening, name)
