"""Hermes mounts this under /api/plugins/workbench. It passes reads on to Workbench, which it starts if need be."""

import json
import os
import secrets
import subprocess
from pathlib import Path
from threading import Lock
from urllib.parse import quote

import httpx
from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter()

_SETTINGS = json.loads((Path(__file__).parents[1] / "settings.json").read_text(encoding="utf-8"))
_PREFIXES = {name: f"plugins/{name}" for name in ("holographic", "graph", "savings")} | {"lcm": "plugins/hermes-lcm"}


class Dashboard:
    def __init__(self) -> None:
        given = os.environ.get("WORKBENCH_URL") or _SETTINGS["url"]
        self._is_spawned, self._lock = not given, Lock()
        self._process: subprocess.Popen[str] | None = None
        self.url = self.link = (given or "").rstrip("/")
        self.token = os.environ.get("WORKBENCH_TOKEN", "") if given else secrets.token_hex(24)

    def ensure(self) -> None:
        with self._lock:
            if self._is_spawned and not (self._process and self._process.poll() is None):
                command = [*_SETTINGS["command"], "dashboard", "--port=0", "--attached"]
                environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
                environment = {"WORKBENCH_HOME": _SETTINGS["home"], **environment, "WORKBENCH_TOKEN": self.token}
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
                )
                assert self._process.stdout
                address, link = (self._process.stdout.readline().split()[-1:] for _ in range(2))
                if not link:
                    raise HTTPException(502, "Workbench did not start. Hermes's log says why.")
                self.url, self.link = address[0].rstrip("/"), link[0]


_DASHBOARD = Dashboard()


def link() -> dict[str, str]:
    _DASHBOARD.ensure()
    return {"url": _DASHBOARD.link}


def read(path: str, request: Request) -> Response:
    _DASHBOARD.ensure()
    first, slash, rest = path.partition("/")
    if first == "events" or ".." in path.split("/"):
        raise HTTPException(404, "There is no such route.")
    address = f"{_DASHBOARD.url}/api/{quote(_PREFIXES.get(first, first) + slash + rest)}?{request.url.query}"
    headers = {"Authorization": f"Bearer {_DASHBOARD.token}"} if _DASHBOARD.token else {}
    try:
        answer = httpx.get(address, headers=headers, timeout=120, trust_env=False)
    except httpx.HTTPError as error:
        raise HTTPException(502, f"Cannot reach Workbench at {_DASHBOARD.url}: {error}") from None
    if answer.status_code == 401:  # Hermes would take that for the end of its own session.
        raise HTTPException(502, "Workbench wants a token. Give Hermes the same WORKBENCH_TOKEN.")
    body = (
        json.dumps(answer.json() | {"mode": "hermes"})
        if path == "capabilities" and answer.is_success
        else answer.content
    )
    return Response(body, answer.status_code, media_type="application/json")


router.add_api_route("/link", link)
router.add_api_route("/{path:path}", read)
