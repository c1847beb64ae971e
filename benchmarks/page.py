"""Time the Cost page in Chromium, against a running server."""

import shutil
import subprocess
import time
from statistics import median

from measuring import Command
from playwright.sync_api import sync_playwright

_PAUSE_SECONDS = 8  # Lets the server start its spare kernels, as it would between a person's visits.

# Both return the page's own clock, which starts at the request.
_UNTIL = """async (unfinished) => {
    const has = (selector) => document.querySelector(selector);
    while (document.readyState == "loading" || !has(".wb-live") || has(unfinished))
        await new Promise(requestAnimationFrame);
    return performance.now() / 1000;
}"""
_CLICK = """async ([label, revision]) => {
    const started = performance.now();
    [...document.querySelectorAll("button")].find((button) => button.textContent == label).click();
    while (document.querySelector(`.wb-live:not([data-revision="${revision}"])`))
        await new Promise(requestAnimationFrame);
    return (performance.now() - started) / 1000;
}"""


def time_cost_page(dashboard: Command, visits: int) -> tuple[float, float, float]:
    """Median seconds until every panel is drawn, until the controls answer, and for a change of filter."""
    drawn, connected, changes = [], [], []
    server = subprocess.Popen(dashboard.arguments, env=dashboard.environment, stdout=subprocess.PIPE, text=True)
    try:
        assert server.stdout
        link = [server.stdout.readline() for _ in range(2)][1].split()[-1]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for _ in range(visits):
                page = browser.new_page()  # Each has an empty cache.
                time.sleep(_PAUSE_SECONDS)
                page.goto(f"{link}&period=all", wait_until="commit")
                drawn.append(page.evaluate(_UNTIL, ".wb-live:not([data-revision])"))
                connected.append(page.evaluate(_UNTIL, ".wb-live:not([data-connected])"))
                for revision, label in enumerate(["Project", "billing", "Model", "Clear"], 1):
                    time.sleep(1)
                    changes.append(page.evaluate(_CLICK, [label, revision]))
                page.goto("about:blank")
    finally:
        server.terminate()
        server.wait()
    return median(drawn), median(connected), median(changes)
