"""Search beside agentsview's, and the reader on a long session."""

import json
import sys
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from statistics import mean, median

import make_corpus
from corpus import AGENTSVIEW_FOLDER
from figures import Figure, listed, ratio
from measuring import Command, race, size_of
from page import time_reader
from setting import Setting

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


def measure(setting: Setting) -> Iterator[Figure]:
    yield from _syncing(setting)
    yield from _searching(setting)
    yield from _reading(setting)


def _syncing(setting: Setting) -> Iterator[Figure]:
    corpus, theirs = setting.corpus, {"agentsview": setting.agentsview_sync_seconds}
    commands = {"Workbench": corpus.command("sync"), "ccusage": setting.ccusage_report}
    times = race(commands, setting.rounds(3), corpus.empty_archive)
    yield ratio(
        "Archiving and indexing all text, over agentsview's sync", {"Workbench": times["Workbench"]} | theirs, 0.5
    )
    yield ratio("The same, over ccusage's report", times, 6)
    folders = {"Workbench": "workbench", "agentsview": AGENTSVIEW_FOLDER}
    yield ratio(
        "Disk, over agentsview's", {n: size_of(corpus.home / one) / 1e6 for n, one in folders.items()}, 0.4, "MB"
    )


def _searching(setting: Setting) -> Iterator[Figure]:
    """Each figure is the mean of its queries, except that in process."""
    corpus, needle = setting.corpus, setting.corpus.truth["needles"][0]
    server = setting.peer("agentsview", "serve --no-browser")
    theirs = setting.peer("agentsview", "session search --include-children --include-one-shot --json")
    for command in (server, theirs):
        del command.environment["AGENTSVIEW_NO_DAEMON"]

    def compare(texts: list[str], our_options: list[str], their_options: list[str]) -> dict[str, float]:
        times = []
        for text in texts:
            commands = {
                "Workbench": corpus.command("search", "--json", *our_options, text),
                "agentsview": replace(theirs, arguments=[*theirs.arguments, *their_options, text], isolation=beside),
            }
            commands["agentsview"].environment = theirs.environment
            if text == texts[0] and not all(needle in command.output() for command in commands.values()):
                sys.exit("A search has missed the needle.")
            times.append(race(commands, setting.rounds(3)))
        return {name: mean(one[name] for one in times) for name in times[0]}

    with server.serving() as beside:
        time.sleep(_SERVER_START_SECONDS)
        yield ratio("`--exact`, over agentsview's", compare([needle[1:], *SUBSTRINGS], ["--exact"], []), 0.25)
        patterns = [rf"{needle[:7]}\w{{5}}", *PATTERNS]
        yield ratio("`--regex`, over agentsview's", compare(patterns, ["--regex"], ["--regex"]), 0.5)
        ranked = compare([needle, *WORDS], [], ["--fts"])
    yield Figure("Ranked search as a command", ranked.pop("Workbench"), "s", 0.2, listed(ranked))
    each = json.loads(Command([sys.executable, "-c", _IN_PROCESS, needle, *WORDS], corpus.home).output())
    yield Figure(
        "Ranked search in process, the slowest query", max(each), "ms", 20, listed({"median": median(each)}, "ms")
    )


def _reading(setting: Setting) -> Iterator[Figure]:
    """With one long session added to the corpus."""
    corpus = setting.corpus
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
        corpus.command("sync").output()
        longest = json.loads(corpus.command("sessions", "--sort", "messages", "--json").output())["rows"][0]
        dashboard = corpus.command("dashboard", "--port", "0")
        click, link, arrival = time_reader(dashboard, session, add_message, setting.rounds(2))
    finally:
        path.unlink()
    yield Figure(f"A session of {longest['messages']:,} messages opens", click, "s", 1, listed({"by its link": link}))
    yield Figure("A new message shows", arrival, "s", 2)
