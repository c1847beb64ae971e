"""Pages and queries that the user's own folder or an installed package adds."""

import re
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple

from workbench.files import workbench_home

ENTRY_POINT_GROUP = "workbench.extensions"


class Extension(NamedTuple):
    name: str
    folder: Path | None
    problem: str | None = None

    def files(self, kind: str) -> dict[str, Path]:
        """Its `pages` or `queries`, by name. A query's name is that of its table."""
        pattern, name = ("*.ipynb", r"[a-z][a-z0-9_-]*") if kind == "pages" else ("*.sql", r"[a-z][a-z0-9_]*")
        paths = sorted((self.folder / kind).glob(pattern)) if self.folder else []
        named = {re.sub(r"\s" if kind == "pages" else r"[\s-]", "_", path.stem.lower()): path for path in paths}
        return {stem: path for stem, path in named.items() if re.fullmatch(name, stem)}


def extensions() -> list[Extension]:
    """The user's own comes last, and wins."""
    return [*_installed(), Extension("Your own folder", workbench_home())]


def added(kind: str) -> dict[str, Path]:
    return {name: path for one in extensions() for name, path in one.files(kind).items()}


@cache
def _installed() -> list[Extension]:
    found = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            found.append(Extension(entry.name, Path(entry.load().__file__).parent))
        except Exception as error:  # One bad plugin never stops the rest.
            found.append(Extension(entry.name, None, f"It cannot be loaded: {error}"))
    return found
