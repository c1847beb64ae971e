"""Cost reports and syncs, beside ccusage, tokscale and agentsview."""

import json
import shutil
import sys
from collections.abc import Iterator

from corpus import AGENTSVIEW_FOLDER
from figures import Figure, listed, ratio
from measuring import WORKBENCH, Command, race, size_of
from page import time_cost_page
from setting import Setting


def measure(setting: Setting) -> Iterator[Figure]:
    corpus = setting.corpus
    yield from _against_peers(setting)
    for name, peak in corpus.peaks().items():
        yield Figure(f"Peak memory of a first `{name}`", peak, "MB", 600)
    yield from _with_agentsviews_store(setting)
    drawn, connected, change = time_cost_page(corpus.command("dashboard", "--port", "0"), setting.rounds(3))
    yield Figure("The Cost page is drawn", drawn, "s", 1.5, listed({"its controls answer after": connected}))
    yield Figure("A change of filter", change, "s", 0.3)


def _against_peers(setting: Setting) -> Iterator[Figure]:
    corpus, rounds = setting.corpus, setting.rounds(5)
    peers = {
        "ccusage": setting.ccusage_report,
        "tokscale": setting.peer("tokscale", "graph --no-spinner"),
        "agentsview": setting.peer("agentsview", "usage daily --all --offline --timezone UTC --json"),
    }
    once = {"agentsview": setting.agentsview_sync_seconds + peers["agentsview"].seconds()}
    once |= {"tokscale": peers["tokscale"].seconds()}
    first = race({"Workbench": corpus.cost, "ccusage": peers["ccusage"]}, rounds, corpus.empty_archive)
    corpus.check_totals()
    yield ratio("First report, over the fastest other tool's", first | once, 0.35)
    sync = race({"Workbench": corpus.sync, "ccusage": peers["ccusage"]}, rounds, corpus.empty_archive)
    yield ratio("Archiving all text, over ccusage's report", sync, 2.5)
    sizes = {"archive": size_of(corpus.home / "workbench") / 1e6, "transcripts": corpus.truth["bytes"] / 1e6}
    yield ratio("The archive's size, over the transcripts'", sizes, 0.2, "MB")
    corpus.cost.output()
    everyone = {"Workbench": corpus.cost} | peers
    yield ratio("Repeat report, over the fastest other tool's", race(everyone, rounds), 0.2)
    with corpus.growing() as grow:
        yield ratio("Report after one transcript grew, likewise", race(everyone, rounds, grow), 0.5)


def _with_agentsviews_store(setting: Setting) -> Iterator[Figure]:
    corpus = setting.corpus
    store, home = corpus.home / AGENTSVIEW_FOLDER / "sessions.db", corpus.home / "only-store"
    (home / ".agentsview").mkdir(parents=True)
    shutil.copy(store, home / ".agentsview")
    seconds, peak = Command([WORKBENCH, "sync", "--no-index"], home).seconds_and_megabytes()
    yield Figure("Taking in agentsview's store", seconds / store.stat().st_size * 1e9, "s per GB", 30, f"{peak:.0f} MB")
    for name in (".claude", ".codex"):
        (home / name).symlink_to(corpus.home / name)
    both = Command([WORKBENCH, "cost", "--json"], home)
    if json.loads(both.output())["totals"] != json.loads(corpus.cost.output())["totals"]:
        sys.exit("agentsview's store has changed the totals of its own transcripts.")
    repeat = race({"with": both, "without": corpus.cost}, setting.rounds(15))
    shutil.rmtree(home)
    yield ratio("Repeat report with that store, over one without", repeat, 1.1)
