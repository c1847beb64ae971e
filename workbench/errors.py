"""Errors whose message is written for the user."""

from collections.abc import Iterable

IF_DAMAGED = "If the archive is damaged, restore it from a backup or run `workbench doctor --repair`."


class WorkbenchError(Exception):
    """Something failed; the message names the cause and what to do."""

    def _render_traceback_(self) -> list[str]:
        """Make IPython show the message alone."""
        return [f"{type(self).__name__}: {self}"]


class UsageError(WorkbenchError, ValueError):
    """An option, a name or a query was mistyped."""


class NotFoundError(UsageError):
    """Nothing has that id."""


class RefusedError(WorkbenchError):
    """Whoever asks may not see or do that."""


class ChangedError(WorkbenchError):
    """What a page showed is not what is there now."""

    def __init__(self) -> None:
        super().__init__("That has changed since it was shown, so nothing was done. Look again.")


def suggestion(typed: str, known: Iterable[str], label: str = "Choose from") -> str:
    """A sentence that offers the nearest known name, or else lists them, first those that hold what was typed."""
    from difflib import get_close_matches

    names = {name.lower(): name for name in known}
    if nearest := get_close_matches(typed.lower(), names, n=1, cutoff=0.75):
        return f'Did you mean "{names[nearest[0]]}"?'
    holding = [name for lower, name in names.items() if typed.lower() in lower]
    if len(holding) == 1 and len(typed) > 2:
        return f'Did you mean "{holding[0]}"?'
    shown = list(dict.fromkeys([*holding, *names.values()]))
    return f"{label}: {', '.join(shown[:12]) or 'none'}{', …' if len(shown) > 12 else '.'}"
