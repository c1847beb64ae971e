"""A pytest plugin for nbmake. A kernel's TCP ports are picked before it starts, and another test can take one first."""

import os
from functools import partialmethod
from tempfile import TemporaryDirectory

from jupyter_client.manager import KernelManager

_FOLDER = TemporaryDirectory()

if os.name == "posix":
    KernelManager.__init__ = partialmethod(KernelManager.__init__, transport="ipc", ip=f"{_FOLDER.name}/kernel")
