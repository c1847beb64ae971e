"""A pytest plugin for nbmake. A kernel's TCP ports are picked before it starts, and another test can take one first."""

import os
from tempfile import TemporaryDirectory

from jupyter_client.manager import KernelManager

_FOLDER = TemporaryDirectory()

if os.name == "posix":
    KernelManager.transport.default_value = "ipc"
    KernelManager._ip_default = lambda _: os.path.join(_FOLDER.name, "kernel")
