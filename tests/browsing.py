"""A real server and a real browser, for the tests of pages."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from tempfile import TemporaryDirectory
from unittest.mock import patch
from urllib.parse import urlsplit

from conftest import AGENT_VARIABLES
from playwright.sync_api import expect, sync_playwright

from workbench.assets import vega_bundle
from workbench.files import private_file

TOKEN = "a-token-that-is-only-for-tests"
WORKBENCH = (
    [os.environ["WORKBENCH_COMMAND"]] if "WORKBENCH_COMMAND" in os.environ else [sys.executable, "-m", "workbench"]
)

# Most tests open one page or none, so two spare kernels would double their time.
_WITHOUT_SPARES = """
import gc; gc.disable()
from workbench import cli
from workbench.server import kernel_pool
assert kernel_pool._SPARE_KERNELS
kernel_pool._SPARE_KERNELS = 0
cli.main()
"""
# Chromium's own toolbar takes half a second for each window. Those after it are from Playwright's list, which is lost.
_DISABLED_FEATURES = [
    "InitialWebUI", "PreloadTopChromeWebUI", "SpareRendererForSitePerProcess", "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup", "WebUIOmniboxPopup", "WebUIReloadButton",
    "AimEnabled", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "HttpsUpgrades",
    "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints", "PaintHolding", "PreconnectToSearch",
]  # fmt: skip

expect.set_options(timeout=60_000)


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    link: str


@cache
def _built_bundle():
    with TemporaryDirectory() as folder, patch.dict(os.environ, WORKBENCH_HOME=folder):
        return (path := vega_bundle()).relative_to(folder), path.read_bytes()


@contextmanager
def serving(folder, *arguments, is_first_run=False, **variables):
    """Run a command that serves the dashboard, with `folder` holding its home and its archive.

    Only a first run builds its own Vega bundle and keeps spare kernels.
    """
    command = WORKBENCH if is_first_run else [sys.executable, "-c", _WITHOUT_SPARES]
    if not is_first_run:
        name, content = _built_bundle()
        private_file(folder / "workbench" / name).write_bytes(content)
    environment = os.environ | {"HOME": str(folder / "home"), "WORKBENCH_HOME": str(folder / "workbench")}
    environment = {name: value for name, value in environment.items() if not name.startswith(AGENT_VARIABLES)}
    environment |= {"WORKBENCH_TOKEN": TOKEN, **variables}
    with subprocess.Popen(
        [*command, *arguments], stdout=subprocess.PIPE, text=True, env=environment, cwd=folder
    ) as process:
        try:
            url = re.fullmatch(
                r"workbench dashboard listening on (https?://127\.0\.0\.1:\d+/)\n", process.stdout.readline()
            )[1]
            link = process.stdout.readline().split()[-1]
            yield Server(process, url, link)
        finally:
            process.terminate()
    assert process.returncode == 0


def fetch(server, path, method="GET", body=None, **headers):
    connection = HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    connection.request(method, path, body=body or ("{}" if method in ("POST", "PUT") else None), headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode(errors="replace")


def ask(server, path, body=None, secret=TOKEN):
    """The status and the JSON of a route of the API."""
    status, text = fetch(
        server,
        f"/api/{path}",
        "GET" if body is None else "POST",
        body and json.dumps(body),
        Authorization=f"Bearer {secret}",
    )
    return status, json.loads(text)


@contextmanager
def browser_page(chromium, ignored=None, **options):
    """A page that fails the test on any script error, failed request, or request to another host."""
    faults = []

    def check_request(request):
        if urlsplit(request.url).scheme.startswith("http") and urlsplit(request.url).hostname != "127.0.0.1":
            faults.append(f"outside request: {request.url}")

    with sync_playwright() as playwright:
        # No name resolves, so a faulty page is caught without reaching anything.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        switches = [offline, f"--disable-features={','.join(_DISABLED_FEATURES)}"]
        page = playwright.chromium.launch(executable_path=chromium, args=switches).new_page(**options)
        page.set_default_timeout(60_000)
        page.on("request", check_request)
        page.on("pageerror", lambda error: faults.append(f"page error: {error}"))
        page.on(
            "console",
            lambda message: (
                message.type == "error" and faults.append(f"console: {message.text} {message.location['url']}")
            ),
        )
        yield page
        page.close(run_before_unload=True)
    faults = [fault for fault in faults if not (ignored and re.search(ignored, fault))]
    assert not faults, faults


def visit(page, server, path):
    page.goto(f"{server.url}{path}{'&' if '?' in path else '?'}token={TOKEN}")
    expect(page.locator(".wb-live").first).to_be_visible()
    expect(page.locator(".wb-live:not([data-connected][data-revision])")).to_have_count(0)


@contextmanager
def dashboard(folder, chromium, path, *options):
    window = {"viewport": {"width": 1300, "height": 1100}}
    with serving(folder, "dashboard", "--port", "0", *options) as server, browser_page(chromium, **window) as page:
        visit(page, server, path)
        yield page


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def bars(page, title):
    return panel(page, title).locator(".mark-rect.role-mark path")


def total(page):
    return page.locator(".wb-value").first
