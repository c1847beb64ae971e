"""A ledger's commands, beside a bare pass of `json.loads` and Total Recall."""

import json
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

from figures import Figure, ratio
from measuring import WORKBENCH, Command, race
from setting import Setting

SEARCHES = ["the", "exception handler", "wombat"]  # In nearly every event, in some, and in none.

_BARE = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"


def make_ledger(home: Path, count: int) -> Path:
    """Events of about 800 bytes, from Python's own manual, with ten checkpoints."""
    store, notes, rng = home / f"ledger-{count}", home / "notes.jsonl", random.Random(count)
    prose = " ".join(" ".join(topics.values()).split())
    shutil.rmtree(store, ignore_errors=True)
    for _ in range(10):
        with notes.open("w") as file:
            for number in range(count // 10):
                start = rng.randrange(len(prose) - 700)
                note = {"kind": "turn", "session_id": f"s{number % 200}", "metadata": {"turn": number}}
                print(json.dumps(note | {"text": prose[start : start + rng.randint(30, 650)]}), file=file)
        ours(store, "ingest", "--jsonl", notes).output()
        ours(store, "checkpoint").output()
    return store


def ours(store: Path, *arguments: str | Path) -> Command:
    return Command([WORKBENCH, "ledger", *map(str, arguments), "--store", str(store)], store.parent)


def measure(setting: Setting) -> Iterator[Figure]:
    count, rounds = setting.size(100_000), setting.rounds(5)
    shutil.rmtree(home := setting.work / "ledgers", ignore_errors=True)
    home.mkdir()
    store, large, empty = make_ledger(home, count), make_ledger(home, 10 * count), home / "empty"
    verify, bare = ours(store, "verify"), Command([sys.executable, "-c", _BARE, f"{store}/ledger/events.jsonl"], home)
    yield ratio(
        f"`verify` of {count:,} events, over a bare parse", race({"verify": verify, "parse": bare}, rounds), 2.5
    )
    yield Figure("Its peak memory", peak := verify.peak_megabytes(), "MB", 100)
    times = race({"verify": verify, **{text: ours(store, "search", text) for text in SEARCHES}}, rounds)
    slowest = {"search": max(times[text] for text in SEARCHES), "verify": times["verify"]}
    yield ratio("The slowest of three searches, over `verify`", slowest, 1)
    both = {"large": ours(large, "verify"), "usual": verify}
    yield ratio("Ten times the events: time of `verify`, as a multiple", race(both, setting.rounds(3)), 10)
    yield ratio("Its peak memory, as a multiple", {"large": both["large"].peak_megabytes(), "usual": peak}, 1.1, "MB")
    if program := setting.options.total_recall:
        copy = shutil.copytree(store, home / "copy")
        for action, *rest in map(str.split, ("verify", "search exception", "ingest --text Hello", "checkpoint")):
            theirs = Command([program, "--home", str(copy), action, *rest], home)
            times = race({"Workbench": ours(store, action, *rest), "Total Recall": theirs}, 1)
            yield ratio(f"`{action}`, over Total Recall's", times, 0.5)
    ours(empty, "ingest", "--text", "This makes its keys.").output()
    appends = {name: ours(one, "ingest", "--text", "Hello") for name, one in {"full": store, "empty": empty}.items()}
    times = race(appends, 4 * rounds)
    yield Figure("An append", times["full"], "s", 0.15)
    yield ratio("That, over an append to an empty ledger", times, 1.5)
    shutil.rmtree(home)
