"""Every reader by name: the agents', the stores', the exports', and those of installed packages."""

import os
import sys
from contextlib import suppress
from importlib import import_module

from workbench.readers import agents
from workbench.readers.contract import Reader
from workbench.readers.exports import Exports
from workbench.readers.own import OwnRequests
from workbench.stores import KINDS

ENTRY_POINT_GROUP = "workbench.readers"

READERS: dict[str, Reader] = {}
BROKEN_PLUGINS: dict[str, str] = {}  # Entry point to cause.


def _load() -> None:
    modules = sorted(name.removesuffix(".py") for name in os.listdir(agents.__path__[0]) if name[0].isalpha())
    own = [reader for module in modules for reader in import_module(f"{agents.__name__}.{module}").READERS]
    READERS.update((reader.name, reader) for reader in [*own, *KINDS, Exports(), OwnRequests()])
    if not _may_have_plugins():
        return
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            loaded = entry.load()
            reader = loaded() if isinstance(loaded, type) else loaded
            if not isinstance(reader, Reader):
                raise TypeError("it is not a workbench.readers.contract.Reader")
            if READERS.setdefault(reader.name, reader) is not reader:
                raise ValueError(f'there is a reader "{reader.name}" already')
        except Exception as error:  # One bad plugin never stops the rest.
            BROKEN_PLUGINS[f"The reader {entry.value}"] = f"cannot be loaded: {error}"


def _may_have_plugins() -> bool:
    """`importlib.metadata` takes 50 ms to say no, and this takes 2."""
    for folder in filter(os.path.isdir, sys.path):
        with suppress(OSError):
            for name in os.listdir(folder):
                if name.endswith("-info"):
                    with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb", 0) as file:
                        if ENTRY_POINT_GROUP.encode() in file.read():
                            return True
    return False


_load()
