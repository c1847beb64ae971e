"""The API's reads, and ten viewers at once while a transcript grows."""

import json
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import quantiles
from threading import Event, Thread

import httpx2
import psutil
from corpus import Corpus
from figures import Figure, ratio
from page import serving, wait_until_warm
from playwright.sync_api import Browser
from setting import Setting

_TOKEN = "a-token-only-for-this-benchmark"
_VIEWERS = 10
_PAGES = ("cost", "activity", "why", "sessions", "explore")
_QUERY = "select model, sum(cost_usd) from spend where started_at > '{}' group by 1"
_WORDS = ("exception", "deprecated socket", "urllib.parse", "serial*", "buffer", "wombat", "keyword argument")


def reads(client: httpx2.Client, rounds: int) -> float:
    """Every route of our own in equal shares, each time with other arguments."""
    draw = random.Random(1)
    days = [row["day"] for row in client.get("cost").json()["rows"]]
    sessions = [row["session_id"] for row in client.get("sessions?limit=1000").json()["rows"]]

    def period() -> str:
        return "since={}&until={}".format(*sorted(draw.sample(days, 2)))

    paths: dict[str, Callable[[], str]] = {
        "cost": lambda: f"cost?by={draw.choice(['day', 'model', 'day,model', 'project', 'month,agent'])}&{period()}",
        "explain": lambda: "explain?after={}..{}".format(*sorted(draw.sample(days, 2))),
        "sessions": lambda: f"sessions?sort={draw.choice(['recent', 'cost', 'waste'])}&{period()}",
        "session": lambda: f"sessions/{draw.choice(sessions)}",
        "search": lambda: f"search?q={draw.choice(_WORDS)}&{period()}",
        "sql": lambda: f"sql?query={_QUERY.format(draw.choice(days))}",
        "facts": lambda: f"facts?q={draw.choice(_WORDS)}",
    }
    times = defaultdict(list)
    for name, path in [*paths.items()] * (rounds + 4):
        times[name].append(client.get(path()).raise_for_status().elapsed.total_seconds())
    return quantiles([one for seconds in times.values() for one in seconds[4:]], n=20)[-1]


@contextmanager
def growing(corpus: Corpus) -> Iterator[None]:
    stop = Event()

    def keep_growing() -> None:
        with corpus.growing() as grow:
            while not stop.wait(5):
                grow()

    (thread := Thread(target=keep_growing)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def visit(browser: Browser, url: str, link: str, client: httpx2.Client, server: psutil.Process) -> Iterator[Figure]:
    errors: list[object] = []
    pages, started = [browser.new_page() for _ in range(_VIEWERS)], time.monotonic()
    for number, page in enumerate(pages):
        page.on("pageerror", lambda error: errors.append(error))
        page.on("response", lambda response: errors.extend([response.url] * (response.status >= 400)))
        page.request.get(url + link, max_redirects=0)
        page.goto(url + _PAGES[number % len(_PAGES)], wait_until="commit", timeout=120_000)
    for page in pages:
        page.wait_for_selector("main:has(.wb-live):not(:has(.wb-live:not([data-connected])))", timeout=180_000)
    yield Figure(
        "Ten pages, opened at once, all answer", time.monotonic() - started, "s", None, f"{megabytes(server):,.0f} MB"
    )
    for page in (page for page in pages if page.get_by_role("button", name="90 days").count()):
        page.get_by_role("button", name="90 days").click(timeout=120_000)
        page.wait_for_url("**period=90d**", timeout=120_000)
        client.get("cost").raise_for_status()
    for page in pages:
        errors += page.locator("[role=alert]:visible").all_inner_texts()
        page.context.close()
    yield Figure(
        "Errors that their viewers meet, while a transcript grows", len(errors), "", 0, "; ".join(map(str, errors))
    )


def settled(server: psutil.Process) -> float:
    """Its memory and its children's, once it has been idle for longer than any of those waits."""
    time.sleep(75)
    return megabytes(server)


def megabytes(server: psutil.Process) -> float:
    return float(sum(one.memory_info().rss for one in [server, *server.children(recursive=True)]) / 1e6)


def measure(setting: Setting) -> Iterator[Figure]:
    corpus = setting.corpus
    corpus.empty_archive()
    for word in ("sync", "sessions", "attribution"):
        corpus.command(word).output()
    replace(corpus.command("login", "password"), stdin="a password for a benchmark\n").output()
    made = json.loads(corpus.command("link", "add", "viewers", "--with-text", "--json").output())
    dashboard = corpus.command("dashboard", "--port", "0")
    dashboard.environment["WORKBENCH_TOKEN"] = _TOKEN
    with serving(dashboard) as (browser, url, pid):
        headers, server = {"Authorization": f"Bearer {_TOKEN}"}, psutil.Process(pid)
        client = httpx2.Client(base_url=f"{url}api/", headers=headers, timeout=120, trust_env=False)
        wait_until_warm(pid)
        yield Figure("API reads on seven routes, 95th percentile", reads(client, setting.rounds(40)), "s", 0.2)
        before = settled(server)
        with growing(corpus):
            yield from visit(browser, url, made["url"].split("/", 3)[3], client, server)
        memory = {"after": settled(server), "before": before}
    yield ratio("Memory after they have left, over that before", memory, 1.1, "MB")
    corpus.empty_archive()
