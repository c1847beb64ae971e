"""A dashboard in a process of its own, which ends with this one."""

import os
import subprocess

from workbench.api.rows import Row
from workbench.errors import WorkbenchError
from workbench.processes import workbench_command
from workbench.scope import Scope


class SpawnedDashboard:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._process: subprocess.Popen[str] | None = None

    def start(self, port: int) -> Row:
        if self._process and self._process.poll() is None:
            print(file=self._process.stdin, flush=True)  # That asks for a new link.
            return {"status": "already running", "url": self._link()}
        # Its link goes into a transcript. With no token fixed, it works once.
        environment = {name: value for name, value in os.environ.items() if name != "WORKBENCH_TOKEN"}
        self._process = subprocess.Popen(
            workbench_command("dashboard", f"--port={port}", "--attached"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | self._scope.environment(),
            text=True,
        )
        return {"status": "started", "url": self._link()}

    def _link(self) -> str:
        assert self._process
        assert self._process.stdout
        self._process.stdout.readline()
        if not (words := self._process.stdout.readline().split()):
            raise WorkbenchError("The dashboard did not start. Its port may be taken: 0 picks a free one.")
        return words[-1]

    def stop(self) -> Row:
        process, self._process = self._process, None
        if not process or process.poll() is not None:
            return {"status": "not running"}
        process.communicate()
        return {"status": "stopped"}
