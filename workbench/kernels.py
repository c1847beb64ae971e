"""How Workbench starts the kernels of pages and reports."""

import os
from pathlib import Path

import zmq
from jupyter_client.kernelspec import KernelSpecManager
from traitlets.config import Config

KERNEL_ARGUMENTS = ["--HistoryManager.enabled=False"]
# Without it, any user of this machine can listen to all that a kernel shows on its TCP port.
ENCRYPTION = "auto" if zmq.has("curve") else "disabled"


class OwnPython(KernelSpecManager):
    """With no folders to search, `python3` is the Python that runs Workbench, whatever else is installed."""

    def _kernel_dirs_default(self) -> list[str]:
        return []


def kernel_config(folder: Path) -> Config:
    """Kernels listen on sockets in a private folder, or else on encrypted TCP ports. On macOS, its path is too long."""
    has_sockets = os.name == "posix" and len(os.fsencode(folder)) < 50
    return Config({"KernelManager": {"transport": "ipc"} if has_sockets else {"transport_encryption": ENCRYPTION}})


def kernel_environment(folder: Path, variables: dict[str, str]) -> dict[str, str]:
    """The user's IPython start-up files and the dashboard's token stay out of these kernels."""
    inherited = {name: value for name, value in os.environ.items() if name != "WORKBENCH_TOKEN"}
    return inherited | variables | {"IPYTHONDIR": str(folder / "ipython"), "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
