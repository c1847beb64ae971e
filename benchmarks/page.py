"""Time pages in Chromium, against a running server."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from statistics import median, quantiles

import psutil
from measuring import Command
from playwright.sync_api import Browser, sync_playwright

from workbench.notebook_files import PAGES

_PAUSE_SECONDS = 4  # Lets the server start its spare kernels, as it would between a person's visits.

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
_OPEN_FIRST = """async () => {
    const started = performance.now();
    document.querySelector("tbody .wb-link").click();
    while (!document.querySelector("article") || document.querySelector(`.wb-live:not([data-revision="1"])`))
        await new Promise(requestAnimationFrame);
    return (performance.now() - started) / 1000;
}"""
_UNTIL_SHOWN = """async (text) => {
    while (!document.querySelector("article:last-child").textContent.includes(text))
        await new Promise((resolve) => setTimeout(resolve, 20));
}"""
_ZOOM_AND_HOVER = """async () => {
    const canvas = document.querySelector("canvas"), { x, y } = canvas.getBoundingClientRect(), frames = [];
    let last = await new Promise(requestAnimationFrame);
    for (let step = 0; step < 240; step++) {
        const at = { clientX: x + 200 + step, clientY: y + 250 };
        canvas.dispatchEvent(new WheelEvent("wheel", { ...at, deltaY: step % 80 < 40 ? -15 : 15 }));
        canvas.dispatchEvent(new PointerEvent("pointermove", at));
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""


@contextmanager
def serving(dashboard: Command) -> Iterator[tuple[Browser, str, int]]:
    server = subprocess.Popen(
        dashboard.arguments, env=dashboard.environment, cwd=dashboard.home, stdout=subprocess.PIPE, text=True
    )
    try:
        assert server.stdout
        link = [server.stdout.readline() for _ in range(2)][1].split()[-1]
        with sync_playwright() as playwright:
            yield playwright.chromium.launch(executable_path=shutil.which("chromium")), link, server.pid
    finally:
        server.terminate()
        server.wait()


def time_cost_page(dashboard: Command, visits: int) -> tuple[float, float, float]:
    """Median seconds until every panel is drawn, until the controls answer, and for a change of filter."""
    drawn, connected, changes = [], [], []
    with serving(dashboard) as (browser, link, _):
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
    return median(drawn), median(connected), median(changes)


def time_pages(dashboard: Command, rounds: int) -> dict[str, float]:
    """Median seconds until every panel is drawn, for each page as its link in the navigation bar opens it."""
    drawn: dict[str, list[float]] = {name: [] for name in PAGES}
    with serving(dashboard) as (browser, link, server_id):
        for _ in range(rounds):
            for name, seconds in drawn.items():
                page = browser.new_page()  # Each has an empty cache.
                wait_until_warm(server_id)
                page.goto(link.replace("/?", f"/{name}?"), wait_until="commit")
                seconds.append(page.evaluate(_UNTIL, ".wb-live:not([data-revision])"))
                if page.get_by_text("A part of this page failed").count():
                    raise RuntimeError(f"The page {name} failed.")
                page.goto("about:blank")
                page.close()
    return {name: median(seconds) for name, seconds in drawn.items()}


def wait_until_warm(server_id: int) -> None:
    """Until the server has its spare kernels, and has done what it does ahead of time."""
    time.sleep(_PAUSE_SECONDS)
    for child in psutil.Process(server_id).children():
        with suppress(psutil.NoSuchProcess):
            while "server.upkeep" in " ".join(child.cmdline()):  # One that has ended has no command line.
                time.sleep(0.5)


def time_map(dashboard: Command) -> tuple[float, float]:
    """Seconds until the map is drawn, and the 95th percentile of a frame's milliseconds under zooming and hovering."""
    with serving(dashboard) as (browser, link, _):
        page = browser.new_page(viewport={"width": 1360, "height": 1100})
        time.sleep(_PAUSE_SECONDS)
        page.goto(link.replace("/?", "/memory?tab=map&"), wait_until="commit")
        drawn = page.evaluate(_UNTIL, ".wb-live:not([data-revision])")
        time.sleep(_PAUSE_SECONDS)
        return drawn, quantiles(page.evaluate(_ZOOM_AND_HOVER), n=20)[-1]


def time_reader(
    dashboard: Command, session_id: str, add_message: Callable[[], str], visits: int
) -> tuple[float, float, float]:
    """Median seconds to open a session from the list, to open it by its link, and for a new message to show."""
    clicks, links, arrivals = [], [], []
    with serving(dashboard) as (browser, link, _):
        for _ in range(visits):
            page = browser.new_page()
            time.sleep(_PAUSE_SECONDS)
            page.goto(link.replace("/?", "/sessions?sort=messages&"), wait_until="commit")
            page.evaluate(_UNTIL, ".wb-live:not([data-connected])")
            time.sleep(_PAUSE_SECONDS)
            clicks.append(page.evaluate(_OPEN_FIRST))
            page.goto(link.replace("/?", f"/sessions?read={session_id}&page=end&"), wait_until="commit")
            links.append(page.evaluate(_UNTIL, ".wb-live:not([data-revision])"))
            for _ in range(3):
                time.sleep(_PAUSE_SECONDS / 2)
                started = time.perf_counter()
                page.evaluate(_UNTIL_SHOWN, add_message())
                arrivals.append(time.perf_counter() - started)
            page.goto("about:blank")
    return median(clicks), median(links), median(arrivals)
