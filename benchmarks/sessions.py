"""Time search beside agentsview, and the reader on a long session, and check them against their targets.

    python benchmarks/sessions.py --peers DIR --work DIR

docs/benchmarks.md says how to install the other tools. The exit status is 1 if a target is missed.
"""

import json
import sys
import time
import uuid
from dataclasses import replace
from pathlib import Path
from statistics import median

import make_corpus
from corpus import AGENTSVIEW_FOLDER, CCUSAGE_REPORT, Corpus, parse_options
from measuring import WORKBENCH, Command, race, size_of, verdict
from page import time_reader

# The most that each figure may be.
TARGETS = {
    "Exact search / agentsview": 0.5,
    "Regex search / agentsview": 0.5,
    "Ranked search in process, ms": 20,
    "Ranked search as a command, s": 0.2,
    "Full sync with the index / ccusage's report": 6,
    "Disk / agentsview's": 0.4,
    "A session of 10,000 messages opens, s": 1,
    "A new message shows, s": 2,
}
# Beside a needle: something frequent, something rare, and something absent.
WORDS = ["exception", "deprecated socket", '"keyword argument"', "urllib.parse", "serial*", "wombat"]
SUBSTRINGS = ["raise ValueError(", "RFC 2822", "no such wombat"]
PATTERNS = [r"def _?get_\w+\(self", r"RFC \d{4}", r"wombat\d+"]
LONG_SESSION_MESSAGES = 10_000

_SERVER_START_SECONDS = 60
_IN_PROCESS = """
import json, statistics, sys, timeit, workbench
history = workbench.open(sync=False)
times = [timeit.repeat(lambda: history.search(text), number=1, repeat=9) for text in sys.argv[1:]]
print(json.dumps([1000 * statistics.median(one) for one in times]))
"""


def syncing(corpus: Corpus, peers: Path, rounds: int) -> dict[str, float]:
    sync, ccusage = Command([WORKBENCH, "sync"], corpus.home), corpus.peer(peers, "ccusage", CCUSAGE_REPORT)
    print(f"A full sync with the index needs {sync.peak_megabytes():.0f} MB")
    times = race("Full sync", {"workbench": sync, "ccusage": ccusage}, rounds, corpus.empty_archive)
    ours, theirs = (size_of(corpus.home / name) for name in ("workbench", AGENTSVIEW_FOLDER))
    print(f"Disk: workbench {ours / 1e6:.0f} MB, agentsview {theirs / 1e6:.0f} MB")
    return {
        "Full sync with the index / ccusage's report": times["workbench"] / times["ccusage"],
        "Disk / agentsview's": ours / theirs,
    }


def searching(corpus: Corpus, peers: Path, rounds: int) -> dict[str, float]:
    """Each figure is of all its queries together, except that in process, which is of the slowest."""
    needle = corpus.truth["needles"][0]
    server = corpus.peer(peers, "agentsview", "serve --no-browser")
    theirs = corpus.peer(peers, "agentsview", "session search --include-children --include-one-shot --json")
    for command in (server, theirs):
        del command.environment["AGENTSVIEW_NO_DAEMON"]

    def compare(texts: list[str], our_options: list[str], their_options: list[str]) -> tuple[float, float]:
        times = []
        for text in texts:
            commands = {
                "workbench": Command([WORKBENCH, "search", "--json", *our_options, text], corpus.home),
                "agentsview": replace(theirs, arguments=[*theirs.arguments, *their_options, text], isolation=beside),
            }
            commands["agentsview"].environment = theirs.environment
            if text == texts[0] and not all(needle in command.output() for command in commands.values()):
                sys.exit("A search has missed the needle.")
            times.append(race(" ".join([*our_options, text]), commands, rounds))
        return sum(one["workbench"] for one in times) / len(times), sum(one["agentsview"] for one in times) / len(times)

    with server.serving() as beside:
        time.sleep(_SERVER_START_SECONDS)
        exact = compare([needle[1:], *SUBSTRINGS], ["--exact"], [])
        regex = compare([rf"{needle[:7]}\w{{5}}", *PATTERNS], ["--regex"], ["--regex"])
        ranked = compare([needle, *WORDS], [], ["--fts"])
    milliseconds = json.loads(Command([sys.executable, "-c", _IN_PROCESS, needle, *WORDS], corpus.home).output())
    print("In process, ms:", ", ".join(f"{one:.1f}" for one in milliseconds), f"(median {median(milliseconds):.1f})")
    return {
        "Exact search / agentsview": exact[0] / exact[1],
        "Regex search / agentsview": regex[0] / regex[1],
        "Ranked search in process, ms": max(milliseconds),
        "Ranked search as a command, s": ranked[0],
    }


def reading(corpus: Corpus, rounds: int) -> dict[str, float]:
    """With one long session added to the corpus."""
    writer, session = make_corpus.Corpus(corpus.home, 0), str(uuid.uuid4())
    common = {"isSidechain": False, "cwd": make_corpus.PROJECTS[0], "sessionId": session}
    records = writer.claude_thread(common, make_corpus.CLAUDE_MODELS[0], LONG_SESSION_MESSAGES * 9 // 10)
    path = corpus.home / f".claude/projects/long/{session}.jsonl"

    def add_message() -> str:
        text = str(uuid.uuid4())
        record = common | {"type": "user", "uuid": text, "timestamp": writer.tick(60)}
        with path.open("a") as file:
            print(json.dumps(record | {"message": {"role": "user", "content": text}}), file=file)
        return text

    try:
        writer.write(path, records)
        Command([WORKBENCH, "sync"], corpus.home).output()
        listing = Command([WORKBENCH, "sessions", "--sort", "messages", "--json"], corpus.home)
        print(f"The long session has {json.loads(listing.output())['rows'][0]['messages']:,} messages")
        dashboard = Command([WORKBENCH, "dashboard", "--port", "0"], corpus.home)
        click, link, arrival = time_reader(dashboard, session, add_message, rounds)
    finally:
        path.unlink()
    print(f"By its link, with the whole page to load, it opens in {link:.2f} s")
    return {"A session of 10,000 messages opens, s": click, "A new message shows, s": arrival}


def main() -> int:
    corpus, options = parse_options(__doc__, rounds=3)
    peers = options.peers.absolute()
    race("First sync", {"agentsview": corpus.peer(peers, "agentsview", "sync")}, 1)
    figures = syncing(corpus, peers, options.rounds) | searching(corpus, peers, options.rounds)
    return verdict(figures | reading(corpus, options.rounds), TARGETS)


if __name__ == "__main__":
    sys.exit(main())
