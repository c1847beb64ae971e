"""JupyterLab on the user's own copies of the notebooks."""

import json
import os
from pathlib import Path

from jupyterlab.labapp import LabApp

from workbench.files import replacing, workbench_home
from workbench.kernels import ENCRYPTION
from workbench.notebook_files import PAGES
from workbench.scope import Scope


def launch(scope: Scope, folder: Path, port: int, *, opens_browser: bool) -> None:
    state = workbench_home() / "lab"
    # Without this, Lab asks whether it may fetch news.
    notifications = state / "settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
    if not notifications.exists():
        with replacing(notifications) as draft:
            draft.write_text(json.dumps({"fetchNews": "false", "checkForUpdates": False}), encoding="utf-8")
    os.environ.update(scope.environment(is_synced_elsewhere=False))
    if token := os.environ.get("WORKBENCH_TOKEN"):
        os.environ["JUPYTER_TOKEN"] = token
    LabApp.launch_instance(  # type: ignore[no-untyped-call]
        [
            "--ServerApp.ip=127.0.0.1",
            f"--ServerApp.port={port}",
            f"--ServerApp.root_dir={folder}",
            f"--ServerApp.open_browser={opens_browser}",
            f"--LabApp.open_browser={opens_browser}",
            "--ServerApp.allow_root=True",
            "--ServerApp.allow_remote_access=False",
            "--ServerApp.jpserver_extensions=voila.server_extension=False",
            "--LanguageServerManager.autodetect=False",  # Its search runs npm, which may ask its registry for updates.
            f"--KernelManager.transport_encryption={ENCRYPTION}",
            f"--LabApp.default_url=/lab/tree/{next(iter(PAGES))}.ipynb",
            f"--LabApp.user_settings_dir={state / 'settings'}",
            f"--LabApp.workspaces_dir={state / 'workspaces'}",
            "--LabApp.extension_manager=readonly",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
    )
