"""Time the API, let ten viewers in while transcripts grow, and check both against their targets.

    python benchmarks/sharing.py --work DIR

The exit status is 1 if a target is missed.
"""

import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median, quantiles
from threading import Event, Thread

import httpx2
import psutil
from corpus import Corpus, parse_options
from measuring import WORKBENCH, Command, verdict
from page import serving
from playwright.sync_api import Browser

# The most that each figure may be.
TARGETS = {"API reads, 95th percentile, s": 0.2, "Errors with ten viewers": 0, "Memory after them / before": 1.1}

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
    for name, seconds in times.items():
        print(f"{name}: first {seconds[0]:.2f} s, then median {median(seconds[4:]):.3f}, most {max(seconds[4:]):.3f}")
    return quantiles([one for seconds in times.values() for one in seconds[4:]], n=20)[-1]


@contextmanager
def growing(corpus: Corpus) -> Iterator[None]:
    stop = Event()

    def grow() -> None:
        while not stop.wait(5):
            corpus.grow()

    (thread := Thread(target=grow)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def visit(browser: Browser, url: str, link: str, client: httpx2.Client, measure: Callable[[], float]) -> int:
    """Returns how many errors the viewers met."""
    errors: list[object] = []
    pages, started = [browser.new_page() for _ in range(_VIEWERS)], time.monotonic()
    for number, page in enumerate(pages):
        page.on("pageerror", lambda error: errors.append(error))
        page.on("response", lambda response: errors.extend([response.url] * (response.status >= 400)))
        page.request.get(url + link, max_redirects=0)
        page.goto(url + _PAGES[number % len(_PAGES)], wait_until="commit", timeout=120_000)
    for page in pages:
        page.wait_for_selector("main:has(.wb-live):not(:has(.wb-live:not([data-connected])))", timeout=180_000)
    print(f"All their pages answer after {time.monotonic() - started:.0f} s", flush=True)
    for page in (page for page in pages if page.get_by_role("button", name="90 days").count()):
        page.get_by_role("button", name="90 days").click(timeout=120_000)
        page.wait_for_url("**period=90d**", timeout=120_000)
        client.get("cost").raise_for_status()
    print(f"With them, the server and its kernels hold {measure():,.0f} MB")
    for page in pages:
        errors += page.locator("[role=alert]:visible").all_inner_texts()
        page.context.close()
    print(*errors, sep="\n", end="")
    return len(errors)


def settled(server: psutil.Process) -> float:
    """Its memory and its children's, once it has been idle for longer than any of those waits."""
    time.sleep(75)
    return megabytes(server)


def megabytes(server: psutil.Process) -> float:
    return float(sum(one.memory_info().rss for one in [server, *server.children(recursive=True)]) / 1e6)


def main() -> int:
    corpus, options = parse_options(__doc__, rounds=40)
    for words in ("sync", "sessions", "attribution"):
        Command([WORKBENCH, words], corpus.home).output()
    Command([WORKBENCH, "login", "password"], corpus.home, stdin="a password for a benchmark\n").output()
    made = Command([WORKBENCH, "link", "add", "viewers", "--with-text", "--json"], corpus.home).output()
    dashboard = Command([WORKBENCH, "dashboard", "--port", "0"], corpus.home)
    dashboard.environment["WORKBENCH_TOKEN"] = _TOKEN
    try:
        with serving(dashboard) as (browser, url, pid):
            client = httpx2.Client(
                base_url=f"{url}api/", headers={"Authorization": f"Bearer {_TOKEN}"}, timeout=120, trust_env=False
            )
            time.sleep(10)
            slowest, before = reads(client, options.rounds), settled(server := psutil.Process(pid))
            with growing(corpus):
                link = json.loads(made)["url"].split("/", 3)[3]
                errors = visit(browser, url, link, client, lambda: megabytes(server))
            after = settled(server)
    finally:
        corpus.shrink_back()
    print(f"Memory: {before:,.0f} MB before, {after:,.0f} MB after")
    return verdict(dict(zip(TARGETS, (slowest, errors, after / before), strict=True)), TARGETS)


if __name__ == "__main__":
    sys.exit(main())
