"""Time Workbench beside ccusage, tokscale and agentsview, and check it against its targets.

    python benchmarks/compare.py --peers DIR --work DIR [--large]

docs/benchmarks.md says how to install the other tools. The exit status is 1 if a target is missed.
"""

import json
import shutil
import sys
from pathlib import Path

from corpus import AGENTSVIEW_FOLDER, CCUSAGE_REPORT, Corpus, parse_options
from measuring import WORKBENCH, Command, race, size_of, verdict
from page import time_cost_page

# The most that each figure may be.
TARGETS = {
    "First cost report / ccusage": 0.5,
    "Repeat report / fastest peer": 1 / 3,
    "Report after one transcript grew / fastest peer": 0.5,
    "Full sync / ccusage's report": 2.5,
    "Archive / source": 0.2,
    "Peak memory of cost, MB": 600,
    "Peak memory of sync, MB": 600,
    "Taking in agentsview's store, s per GB": 30,
    "Report with that store unchanged / without it": 1.1,
    "Cost page drawn, s": 2,
    "Filter change, s": 0.3,
    "Ten times the corpus: time of cost, as a multiple": 10,
    "Ten times the corpus: time of sync, as a multiple": 10,
    "Ten times the corpus: peak memory of cost, MB": 1500,
    "Ten times the corpus: peak memory of sync, MB": 1500,
}


def against_peers(corpus: Corpus, folder: Path, rounds: int) -> dict[str, float]:
    peers = {
        "ccusage": corpus.peer(folder, "ccusage", CCUSAGE_REPORT),
        "tokscale": corpus.peer(folder, "tokscale", "graph --no-spinner"),
        "agentsview": corpus.peer(folder, "agentsview", "usage daily --all --offline --timezone UTC --json"),
    }
    race("First sync", {"agentsview": corpus.peer(folder, "agentsview", "sync")}, 1)
    race("First report", {name: peers[name] for name in ("tokscale", "agentsview")}, 1)
    sync = race("Full sync", {"workbench": corpus.sync, "ccusage": peers["ccusage"]}, rounds, corpus.empty_archive)
    archive_bytes = size_of(corpus.home / "workbench")
    first = race("First report", {"workbench": corpus.cost, "ccusage": peers["ccusage"]}, rounds, corpus.empty_archive)
    corpus.check_totals()
    corpus.sync.output()
    repeat = race("Repeat", {"workbench": corpus.cost} | peers, rounds)
    try:
        grown = race("One transcript grew", {"workbench": corpus.cost} | peers, rounds, corpus.grow)
    finally:
        corpus.shrink_back()
    return {
        "First cost report / ccusage": first["workbench"] / first["ccusage"],
        "Repeat report / fastest peer": repeat["workbench"] / min(repeat[name] for name in peers),
        "Report after one transcript grew / fastest peer": grown["workbench"] / min(grown[name] for name in peers),
        "Full sync / ccusage's report": sync["workbench"] / sync["ccusage"],
        "Archive / source": archive_bytes / corpus.truth["bytes"],
    }


def with_agentsviews_store(corpus: Corpus, rounds: int) -> dict[str, float]:
    """On the store that agentsview has made of the corpus."""
    store = corpus.home / AGENTSVIEW_FOLDER / "sessions.db"
    home = corpus.home / "only-store"
    (home / ".agentsview").mkdir(parents=True)
    shutil.copy(store, home / ".agentsview")
    sync, gigabytes = Command([WORKBENCH, "sync", "--no-index"], home), store.stat().st_size / 1e9

    def empty_archive() -> None:
        shutil.rmtree(home / "workbench", ignore_errors=True)

    print(f"agentsview's store has {gigabytes:.2f} GB; taking it in needs {sync.peak_megabytes():.0f} MB")
    seconds = race("Taking it in", {"workbench": sync}, 3, empty_archive)["workbench"]
    race("Sync with it unchanged", {"workbench": sync}, rounds)
    for name in (".claude", ".codex"):
        (home / name).symlink_to(corpus.home / name)
    both = Command([WORKBENCH, "cost", "--json"], home)
    if json.loads(both.output())["totals"] != json.loads(corpus.cost.output())["totals"]:
        sys.exit("agentsview's store has changed the totals of its own transcripts.")
    repeat = race("Repeat", {"with the store": both, "without": corpus.cost}, 3 * rounds)
    shutil.rmtree(home)
    return {
        "Taking in agentsview's store, s per GB": seconds / gigabytes,
        "Report with that store unchanged / without it": repeat["with the store"] / repeat["without"],
    }


def at_scale(usual: Corpus, large: Corpus) -> dict[str, float]:
    def empty_archives() -> None:
        usual.empty_archive()
        large.empty_archive()

    peaks = dict(zip(("cost", "sync"), large.peaks(), strict=True))
    figures = {f"Ten times the corpus: peak memory of {name}, MB": peak for name, peak in peaks.items()}
    for name in peaks:
        commands = {"usual": getattr(usual, name), "large": getattr(large, name)}
        times = race(f"First {name}", commands, 3, empty_archives)
        figures[f"Ten times the corpus: time of {name}, as a multiple"] = times["large"] / times["usual"]
    large.check_totals()
    race("Repeat", {"large": large.cost}, 3)
    return figures


def main() -> int:
    corpus, options = parse_options(__doc__, large="also run on ten times the corpus")
    large = Corpus(options.work.absolute(), options.mb * 10, options.seed + 1) if options.large else None

    figures = against_peers(corpus, options.peers.absolute(), options.rounds)
    figures["Peak memory of cost, MB"], figures["Peak memory of sync, MB"] = corpus.peaks()
    figures |= with_agentsviews_store(corpus, options.rounds)
    page = time_cost_page(Command([WORKBENCH, "dashboard", "--port", "0"], corpus.home), options.rounds)
    figures["Cost page drawn, s"], connected, figures["Filter change, s"] = page
    print(f"The page's controls answer after {connected:.2f} s")
    figures |= at_scale(corpus, large) if large else {}

    return verdict(figures, TARGETS)


if __name__ == "__main__":
    sys.exit(main())
