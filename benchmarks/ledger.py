"""Time a ledger's commands, beside a bare pass of `json.loads` and Total Recall, and check them against their targets.

    python benchmarks/ledger.py --work DIR [--total-recall COMMAND]

The exit status is 1 if a target is missed.
"""

import argparse
import json
import random
import shutil
import sys
from pathlib import Path
from pydoc_data.topics import topics

from measuring import WORKBENCH, Command, race, verdict

# The most that each figure may be.
TARGETS = {
    "Verify / a bare json.loads pass": 2.5,
    "Verify, MB": 100,
    "Append / append to an empty ledger": 1.5,
    "Append, s": 0.15,
    "Search / verify": 1,
    "Ten times the events: verify's time / (10 x its time)": 1,
    "Ten times the events: verify's memory / its memory": 1.1,
}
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="a scratch folder")
    parser.add_argument("--total-recall", metavar="COMMAND", help="the path of its command, to time that too")
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    shutil.rmtree(home := options.work.absolute() / "ledgers", ignore_errors=True)
    home.mkdir(parents=True)
    store, large, empty = make_ledger(home, options.events), make_ledger(home, 10 * options.events), home / "empty"
    print(f"{options.events:,} events have {(store / 'ledger/events.jsonl').stat().st_size / 1e6:.0f} MB")
    commands = {
        "bare": Command([sys.executable, "-c", _BARE, str(store / "ledger/events.jsonl")], home),
        "verify": ours(store, "verify"),
        **{text: ours(store, "search", text) for text in SEARCHES},
        "large": ours(large, "verify"),
    }
    times = race("Reading", commands, options.rounds)
    memory = {name: commands[name].peak_megabytes() for name in ("verify", "large")}
    if options.total_recall:
        copy = shutil.copytree(store, home / "copy")
        for action in ("verify", "search exception", "ingest --text Hello", "checkpoint"):
            theirs = Command([options.total_recall, "--home", str(copy), *action.split()], home)
            race(action, {"workbench": ours(store, *action.split()), "total-recall": theirs}, 1)
    ours(empty, "ingest", "--text", "This makes its keys.").output()
    appends = {
        name: ours(folder, "ingest", "--text", "Hello") for name, folder in {"full": store, "empty": empty}.items()
    }
    times |= race("Append", appends, 3 * options.rounds)
    figures = [
        times["verify"] / times["bare"],
        memory["verify"],
        times["full"] / times["empty"],
        times["full"],
        max(times[text] for text in SEARCHES) / times["verify"],
        times["large"] / times["verify"] / 10,
        memory["large"] / memory["verify"],
    ]
    return verdict(dict(zip(TARGETS, figures, strict=True)), TARGETS)


if __name__ == "__main__":
    sys.exit(main())
