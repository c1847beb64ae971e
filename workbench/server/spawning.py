"""A dashboard in a process of its own, which ends with this one."""

import os
import subprocess

from workbench.api.rows import Row
from workbench.errors import WorkbenchError
from workbench.processes import workbench_command
from workbench.scope import Scope


class SpawnedDashboard:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._url = scope, ""
        self._process: subprocess.Popen[str] | None = None

    def start(self, port: int) -> Row:
        if self._process and self._process.poll() is None:
            return {"status": "already running", "url": self._url}
        # Its link goes into a transcript, so it must not hold a token that lasts.
        environment = {name: value for name, value in os.environ.items() if name != "WORKBENCH_TOKEN"}
        self._process = subprocess.Popen(
            workbench_command("dashboard", f"--port={port}", "--attached"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | self._scope.environment(),
            text=True,
        )
        assert self._process.stdout
        self._process.stdout.readline()
        if not (words := self._process.stdout.readline().split()):
            raise WorkbenchError("The dashboard did not start. Its port may be taken: 0 picks a free one.")
        self._url = words[-1]
        return {"status": "started", "url": self._url}

    def stop(self) -> Row:
        process, self._process = self._process, None
        if not process or process.poll() is not None:
            return {"status": "not running"}
        process.communicate()
        return {"status": "stopped"}
