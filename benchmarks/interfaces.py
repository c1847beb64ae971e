"""Each feature through each interface that offers it, on a small and a large corpus that no other part uses.

A time is the median of repeats with other arguments, so that no whole answer comes from a cache.
"""

import asyncio
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import urljoin

import httpx2
import mcp
from corpus import Corpus
from figures import Figure, listed, spelled
from measuring import WORKBENCH, Command
from memory_and_graph import store_of_facts
from page import serving, time_pages, wait_until_warm
from setting import Setting

_TOKEN = "a-token-only-for-this-benchmark"
_IN_PYTHON = """
import json, sys, timeit, workbench
history = workbench.open(sync=False)
print(json.dumps([timeit.timeit(call, number=1, globals=globals()) for call in sys.argv[1:]]))
"""
_SQL = "select name, count(*) from tool_calls where is_error and called_at > '{day}' group by 1"

Times = dict[str, dict[str, float]]  # By feature, and then by interface.


class Feature(NamedTuple):
    """In each text, `{day}`, `{word}` and `{session}` are filled in."""

    command: list[str]
    python: str = ""
    tool: str = ""  # Of MCP. The API has the same arguments.
    arguments: dict[str, str] = {}
    route: str = ""


def _searching(mode: str, text: str) -> Feature:
    flags = [] if mode == "words" else [f"--{mode}"]
    return Feature(["search", *flags, text], f"history.search({text!r}, {mode!r})", "search", {"q": text, "mode": mode})


def _analysis(command: str, call: str, *options: str) -> Feature:
    return Feature([command, *options, "--since", "{day}"], f"history.why(since='{{day}}').{call}")


FEATURES = {
    "Cost": Feature(["cost", "--since", "{day}"], "history.cost(since='{day}')", "cost", {"since": "{day}"}),
    "Explain": Feature(
        ["explain", "--after", "{day}..{day}"],
        "history.why(since='{day}', until='{day}').change()",
        "explain",
        {"after": "{day}..{day}"},
    ),
    "Attribution": _analysis("attribution", "attribution()"),
    "Cache misses": _analysis("cache-misses", "cache_misses()"),
    "Findings": _analysis("findings", "findings()"),
    "What if": _analysis("what-if", "on_model('claude-haiku-4-5')", "--to", "claude-haiku-4-5"),
    "ccusage's blocks": Feature(["blocks", "--since", "{day}"]),
    "List sessions": Feature(["sessions", "--since", "{day}"], "", "sessions", {"since": "{day}"}),
    "Read a session": Feature(
        ["session", "{session}"],
        "history.sessions.read('{session}').messages()",
        "session",
        {"session_id": "{session}"},
        "sessions/{session}",
    ),
    "Search by words": _searching("words", "{word}"),
    "Search for a substring": _searching("exact", "{word}("),
    "Search for a pattern": _searching("regex", r"{word}\w*\("),
    "SQL on all tool calls": Feature(["sql", _SQL], f"history.sql({_SQL!r})", "sql", {"query": _SQL}),
    "Find facts": Feature([], "", "facts", {"q": "{word}"}),
    "Similar facts": Feature(["memory", "similar"], "history.memory.similar()"),
    "Plan a clean-up": Feature(["memory", "plan"], "history.memory.plan()"),
    "List secrets": Feature(["secrets"]),
    "Save a report": Feature(["report", "cost", "--out", "report.html"]),
    "Doctor": Feature(["doctor"]),
    "Audit": Feature(["audit"]),
}
_ONCE = ("Doctor", "Audit", "List secrets", "Save a report")  # They take no arguments, and keep nothing.


def measure(setting: Setting) -> Iterator[Figure]:
    sizes = {setting.size(30): setting.size(200), setting.size(1000): setting.size(5000)}
    corpora = [Corpus(setting.work, megabytes, 3) for megabytes in sizes]
    for corpus, facts in zip(corpora, sizes.values(), strict=True):
        shutil.copytree(store_of_facts(setting.work, facts) / ".tracedecay", corpus.home / ".tracedecay")
        corpus.command("sync").output()
    (small, _), (large, firsts) = (_sweep(corpus, setting.rounds(3)) for corpus in corpora)
    for name, times in large.items():
        first = f"; the first time {spelled(firsts[name], 's')}" * (firsts[name] > 2 * max(times.values()))
        beside = f"{listed(times)}{first}; on the small corpus {spelled(max(small[name].values()), 's')}"
        yield Figure(name, max(times.values()), "s", None, beside)
    small_pages, large_pages = (time_pages(one.command("dashboard", "--port", "0"), 1) for one in corpora)
    for name, drawn in large_pages.items():
        yield Figure(f"The {name} page is drawn", drawn, "s", 1.5, listed({"on the small corpus": small_pages[name]}))
    corpora[1].empty_archive()


def _sweep(corpus: Corpus, rounds: int) -> tuple[Times, dict[str, float]]:
    """With the time of each feature's first use as a command, which fills the caches."""
    days = [row["day"] for row in json.loads(corpus.cost.output())["rows"]][::2]
    sessions = [path.stem for path in sorted(corpus.home.glob(".claude/projects/*/*.jsonl"))]
    words = ("socket", "encode", "buffer", "thread")
    fillings = [
        {"day": days[number % len(days)], "word": words[number], "session": sessions[number % len(sessions)]}
        for number in range(rounds + 1)
    ]
    times: Times = {name: {} for name in FEATURES}
    firsts = dict.fromkeys(FEATURES, 0.0)

    def take(interface: str, name: str, each: list[float]) -> None:
        times[name][interface] = median(each[1:] or each)

    for name, feature in FEATURES.items():
        if feature.command:
            some = fillings[: 1 if name in _ONCE else None]
            each = [corpus.command(*(word.format(**one) for word in feature.command)).seconds() for one in some]
            firsts[name] = each[0]
            take("command", name, each)
        if feature.python:
            calls = [feature.python.format(**one) for one in fillings]
            take("Python", name, json.loads(Command([sys.executable, "-c", _IN_PYTHON, *calls], corpus.home).output()))
    asked = {name: feature for name, feature in FEATURES.items() if feature.tool}
    _through_api(corpus, asked, fillings, partial(take, "API"))
    asyncio.run(_through_mcp(corpus, asked, fillings, partial(take, "MCP")))
    return times, firsts


Take = Callable[[str, list[float]], None]


def _arguments(feature: Feature, filling: dict[str, str]) -> dict[str, Any]:
    return {name: value.format(**filling) for name, value in feature.arguments.items()}


def _through_api(corpus: Corpus, features: dict[str, Feature], fillings: list[dict[str, str]], take: Take) -> None:
    dashboard = corpus.command("dashboard", "--port", "0")
    dashboard.environment["WORKBENCH_TOKEN"] = _TOKEN
    with serving(dashboard) as (_, link, server_id):
        headers = {"Authorization": f"Bearer {_TOKEN}"}
        client = httpx2.Client(base_url=urljoin(link, "api/"), headers=headers, timeout=120, trust_env=False)
        wait_until_warm(server_id)
        for name, feature in features.items():
            answers = (
                client.get(feature.route.format(**one))
                if feature.route
                else client.get(feature.tool, params=_arguments(feature, one))
                for one in fillings
            )
            take(name, [answer.raise_for_status().elapsed.total_seconds() for answer in answers])


async def _through_mcp(
    corpus: Corpus, features: dict[str, Feature], fillings: list[dict[str, str]], take: Take
) -> None:
    server = mcp.StdioServerParameters(command=WORKBENCH, args=["mcp"], env=corpus.cost.environment, cwd=corpus.home)
    async with mcp.Client(server) as client:
        for name, feature in features.items():
            each = []
            for one in fillings:
                started = time.perf_counter()
                result = await client.call_tool(feature.tool, _arguments(feature, one))
                each.append(time.perf_counter() - started)
                assert not result.is_error, result
            take(name, each)
