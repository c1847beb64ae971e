"""Time the analyses of the bill, and the status line beside ccusage's, and check them against their targets.

    python benchmarks/why.py --peers DIR --work DIR

docs/benchmarks.md says how to install the other tools. The exit status is 1 if a target is missed.
"""

import json
import shutil
import sys
from pathlib import Path

from corpus import Corpus, parse_options
from measuring import WORKBENCH, Command, race, verdict

# The most that each figure may be.
TARGETS = {
    "explain / repeat cost report": 2,
    "explain / cost report, each on a new question": 2,
    "All attribution, s": 3,
    "Attribution after one transcript grew / all of it": 0.5,
    "Status line / ccusage's": 0.5,
    "Status line after one transcript grew / ccusage's": 0.5,
}


def forget(corpus: Corpus, *caches: str) -> None:
    for path in (path for name in caches for path in corpus.home.glob(f"workbench/archive/cache/{name}*")):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def explaining(corpus: Corpus, rounds: int) -> dict[str, float]:
    commands = {"explain": Command([WORKBENCH, "explain", "--json"], corpus.home), "cost": corpus.cost}
    repeat = race("Repeat", commands, rounds)
    new = race("A new question", commands, rounds, lambda: forget(corpus, "explain", "cost"))
    return {
        "explain / repeat cost report": repeat["explain"] / repeat["cost"],
        "explain / cost report, each on a new question": new["explain"] / new["cost"],
    }


def attributing(corpus: Corpus, rounds: int) -> dict[str, float]:
    command = {"workbench": Command([WORKBENCH, "attribution", "--json"], corpus.home)}
    whole = race("All attribution", command, rounds, lambda: forget(corpus, "attribution"))["workbench"]
    race("Repeat", command, rounds)
    grown = race("One transcript grew", command, rounds, corpus.grow)["workbench"]
    return {"All attribution, s": whole, "Attribution after one transcript grew / all of it": grown / whole}


def status_line(corpus: Corpus, peers: Path, rounds: int) -> dict[str, float]:
    """ccusage keeps its line for a second, unless the transcript has changed; that is turned off."""
    commands = {
        "workbench": Command([WORKBENCH, "statusline"], corpus.home),
        "ccusage": corpus.peer(peers, "ccusage", "statusline --offline --no-cache"),
    }
    hook = {"session_id": corpus.growing.stem, "transcript_path": str(corpus.growing), "cwd": str(corpus.home)}
    for command in commands.values():
        command.stdin = json.dumps(hook | {"model": {"id": "claude-opus-4-8", "display_name": "Opus"}})
        print(command.output(), end="")
    same, grown = race("Status line", commands, rounds), race("One transcript grew", commands, rounds, corpus.grow)
    return {
        "Status line / ccusage's": same["workbench"] / same["ccusage"],
        "Status line after one transcript grew / ccusage's": grown["workbench"] / grown["ccusage"],
    }


def main() -> int:
    corpus, options = parse_options(__doc__)
    corpus.sync.output()
    try:
        figures = explaining(corpus, options.rounds) | attributing(corpus, options.rounds)
        return verdict(figures | status_line(corpus, options.peers.absolute(), options.rounds), TARGETS)
    finally:
        corpus.shrink_back()


if __name__ == "__main__":
    sys.exit(main())
