"""How Workbench starts the kernels of pages and reports."""

import os
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from traitlets.config import Config

KERNEL_ARGUMENTS = ["--HistoryManager.enabled=False"]


class OwnPython(KernelSpecManager):
    """With no folders to search, `python3` is the Python that runs Workbench, whatever else is installed."""

    def _kernel_dirs_default(self) -> list[str]:
        return []


def kernel_config(folder: Path) -> Config:
    """Where the system allows it, kernels listen on sockets in a private folder, and not on TCP ports."""
    return Config({"KernelManager": {"transport": "ipc"}} if os.name == "posix" and len(str(folder)) < 50 else {})


def kernel_environment(folder: Path, variables: dict[str, str]) -> dict[str, str]:
    """The user's IPython start-up files and the dashboard's token stay out of these kernels."""
    inherited = {name: value for name, value in os.environ.items() if name != "WORKBENCH_TOKEN"}
    return inherited | variables | {"IPYTHONDIR": str(folder / "ipython"), "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
