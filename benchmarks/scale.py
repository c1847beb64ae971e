"""How time and memory grow with ten times the corpus."""

import shutil
from collections.abc import Iterator

from corpus import Corpus
from figures import Figure, listed, ratio
from measuring import race
from setting import Setting


def measure(setting: Setting) -> Iterator[Figure]:
    usual = setting.corpus
    large = Corpus(setting.work, 10 * usual.megabytes, 2)

    for name, peak in large.peaks().items():
        yield Figure(f"Peak memory of a first `{name}`", peak, "MB", 1500)
    for name in ("cost", "sync"):
        times = race({"large": getattr(large, name)}, 1, large.empty_archive)
        # The large corpus may have pushed this one out of the page cache. A median passes over that round.
        times |= race({"usual": getattr(usual, name)}, 3, usual.empty_archive)
        yield ratio(f"Time of a first `{name}`, as a multiple", times, 10)
    large.check_totals()
    yield Figure("Repeat report", race({"cost": large.cost}, 3)["cost"], "s")
    words = {"`explain`": "explain", "`sessions`": "sessions", "`attribution`": "attribution"}
    for name, word in words.items():
        first, peak = large.command(word).seconds_and_megabytes()
        beside = f"{peak:,.0f} MB; {listed({'a repeat': large.command(word).seconds()})}"
        yield Figure(f"First {name}", first, "s", None, beside)
    shutil.rmtree(large.home / "workbench")
